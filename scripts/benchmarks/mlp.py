"""An MLP epoch, beside Lightning fed by a DataLoader over a TensorDataset."""

from collections.abc import Iterator

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.common import Inputs, Timing, timed
from tasklab.context import using
from tasklab.data.rows import Row, to_dataset
from tasklab.heads.mlp import Mlp, default_batch_size
from tasklab.models.devices import device, precision
from tasklab.util.console import quiet_lightning

ROWS, UNSEEN = 100_000, 10_000
EPOCHS = 5  # Early stopping cannot end a fit sooner.
WIDTH = 384  # That of all-MiniLM-L6-v2.


class UsualModule(pl.LightningModule):
    def __init__(self, settings: Mlp) -> None:
        super().__init__()
        self.settings = settings
        self.network = nn.Sequential(
            nn.Linear(WIDTH, settings.hidden_size),
            nn.ReLU(),
            nn.Dropout(settings.dropout),
            nn.Linear(settings.hidden_size, 2),
        )

    def training_step(self, batch: list[Tensor], _: int) -> Tensor:
        loss = functional.cross_entropy(self.network(batch[0]), batch[1])
        self.log("train_loss", loss)
        return loss

    def validation_step(self, batch: list[Tensor], _: int) -> None:
        self.log("val_loss", functional.cross_entropy(self.network(batch[0]), batch[1]))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        rate, decay = self.settings.learning_rate, self.settings.weight_decay
        return torch.optim.AdamW(self.parameters(), lr=rate, weight_decay=decay)


def measure(_: Inputs) -> Iterator[Timing]:
    torch.manual_seed(0)
    features = torch.randn(ROWS + UNSEEN, WIDTH)
    labels = (features[:, :20].sum(dim=1) + 2 * torch.randn(len(features)) > 0).long()
    rows = to_dataset([Row(n, str(n), label) for n, label in enumerate(labels[:ROWS].tolist())])
    head, batch_size = Mlp(), default_batch_size(ROWS)
    quiet_lightning()

    def usual() -> np.ndarray:
        module, kept = UsualModule(head), round(ROWS * (1 - head.validation_share))
        train, validation = (
            DataLoader(TensorDataset(features[part], labels[part]), batch_size, shuffle=True)
            for part in (slice(kept), slice(kept, ROWS))
        )
        pl.Trainer(
            accelerator=device().type,
            devices=1,
            precision=precision(),
            max_epochs=EPOCHS,
            num_sanity_val_steps=0,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        ).fit(module, train, validation)
        return module.network.eval()(features[ROWS:]).argmax(dim=1).numpy()

    def ours() -> np.ndarray:
        with using(trainer={"max_epochs": EPOCHS}):
            head.fit(features[:ROWS].numpy(), rows)
        return head.predict_proba(features[ROWS:].numpy()).argmax(axis=1)

    (usual_seconds, expected), (our_seconds, found) = timed(usual, 3), timed(ours, 3)
    theirs, score = (100 * (p == labels[ROWS:].numpy()).mean() for p in (expected, found))
    work = f"{EPOCHS} epochs of {ROWS:,} random rows, batch {batch_size}"
    check = f"accuracy {score:.1f} against {theirs:.1f}"
    yield Timing(work, usual_seconds, our_seconds, check, abs(score - theirs) < 1)
