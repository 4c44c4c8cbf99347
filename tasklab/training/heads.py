"""What the heads that Lightning trains share, whether they label texts or tag tokens."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, cast

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn
from torch.nn import functional

from tasklab.context import current, using
from tasklab.contracts import Form, Tokens
from tasklab.data.corpus import hold_out
from tasklab.data.rows import Dataset, numbers
from tasklab.errors import require
from tasklab.models.devices import (
    device,
    in_batches,
    precision,
    predicting,
    reuse_freed_memory,
    send,
    token_budget,
)
from tasklab.models.hub import Snapshot, fetch_model
from tasklab.models.onednn import use_fast_linear
from tasklab.models.pretrained import check_length, class_layer, open_pretrained, placed
from tasklab.training.batches import Examples
from tasklab.util.console import progress
from tasklab.util.files import read_json, write_json
from tasklab.util.settings import POSITIVE, number, setting, whole

# The keys that these heads share, each waiting for a head's default.
LEARNING_RATE = partial(setting, meaning="AdamW's learning rate.", rule=POSITIVE)
BATCH_SIZE = partial(setting, meaning="The number of texts in a batch.", rule=whole())
WIDTH = partial(setting, meaning="The width of the hidden layers.", rule=whole())
DROPOUT = partial(setting, meaning="The dropout rate.", rule=number(0, 1))
VALIDATION_SHARE = partial(
    setting, meaning="The share of training rows kept for early stopping.", rule=number(0.001, 1)
)
PATIENCE = partial(
    setting, meaning="Stop after this many epochs without improvement.", rule=whole()
)
_KEY, _FILE = "head.model", "trained_with.json"


class Standardising(nn.Module):
    """A network that stores the mean and the scale of its inputs with its weights."""

    mean: Tensor
    scale: Tensor

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("scale", torch.ones(inputs))

    def fit_scale(self, values: np.ndarray) -> None:
        scaler = StandardScaler().fit(values)
        self.mean, self.scale = (torch.tensor(v).float() for v in (scaler.mean_, scaler.scale_))


@dataclass(kw_only=True)
class TorchHead:
    """A head with one network, which Lightning trains until the validation loss stops falling."""

    learning_rate: float = LEARNING_RATE(1e-3)
    weight_decay: float = setting(0.01, "AdamW's weight decay.", number(0))
    batch_size: int = BATCH_SIZE(16)
    validation_share: float = VALIDATION_SHARE(0.1)
    patience: int = PATIENCE(3)

    accepts: ClassVar[tuple[Form, ...]] = ("tokens",)
    uses_trainer: ClassVar[bool] = True
    uses_gpu: ClassVar[bool] = True
    runs_pretrained: ClassVar[bool] = False
    trainer_defaults: ClassVar[Mapping[str, Any]] = {"max_epochs": 10, "gradient_clip_val": 1.0}
    unusable_trainer_keys: ClassVar[tuple[str, ...]] = ()
    _network = cast(Any, None)

    def prepare(self) -> dict[str, Any]:
        from tasklab.training.trainer import check_trainer

        name = type(self).__name__.lower()
        for key in self.unusable_trainer_keys:
            require(key not in current().trainer, f"trainer.{key} does not apply to head={name}.")
        check_trainer()
        return {}

    def hold_out(self, rows: Dataset) -> tuple[np.ndarray, np.ndarray]:
        """The positions to train on, and those to validate on."""
        labels, units, seed = numbers(rows, "label"), numbers(rows, "unit"), current().seed
        return hold_out(labels, units, self.validation_share, seed, "head.validation_share")

    def _fit_module(self, module: Any) -> None:
        from tasklab.training.trainer import fit_module

        is_long = self.runs_pretrained
        fit_module(module, self.trainer_defaults, patience=self.patience, is_long=is_long)

    def _fit_examples(self, train: Examples, validation: Examples) -> None:
        from tasklab.training.trainer import FineTuning

        self._fit_module(FineTuning(self, self._network, train, validation))

    def _network_for(self, weights: dict[str, Tensor]) -> Any:
        """An untrained one of the size that these weights have."""
        raise NotImplementedError

    def save(self, folder: Path) -> None:
        save_file(self._network.state_dict(), folder / "network.safetensors")

    def load(self, folder: Path) -> None:
        weights = load_file(folder / "network.safetensors")
        self._network = self._network_for(weights)
        self._network.load_state_dict(weights)


@dataclass(frozen=True)
class _LabelledTokens:
    texts: list[np.ndarray]
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def totals(self, model: nn.Module, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        logits = model([self.texts[row] for row in rows])
        labels = send(self.labels[rows], logits.device)
        loss = functional.cross_entropy(logits, labels, reduction="sum")
        return loss, (logits.argmax(dim=1) == labels).sum().float()


@dataclass(kw_only=True)
class TokenClassifier(TorchHead):
    """Labels a text from its tokens' values."""

    batch_size: int = BATCH_SIZE(32)

    def _untrained(self, inputs: int, classes: int) -> nn.Module:
        """It turns a list of texts, each a row of values for each token, into logits."""
        raise NotImplementedError

    def fit(self, features: Sequence[Tokens], rows: Dataset) -> None:
        labels, texts = numbers(rows, "label"), list(map(_values, features))
        torch.manual_seed(current().seed)
        self._network = self._untrained(texts[0].shape[1], int(labels.max()) + 1)
        parts = self.hold_out(rows)
        self._fit_examples(
            *(_LabelledTokens([texts[n] for n in part], labels[part]) for part in parts)
        )

    @torch.no_grad()
    def predict_proba(self, features: Sequence[Tokens]) -> np.ndarray:
        network = self._network.to(device(), torch.float32).eval()
        texts = list(map(_values, features))
        of_texts = in_batches(
            [len(text) for text in texts],
            token_budget(),
            lambda batch: network([texts[position] for position in batch]).cpu(),
        )
        logits = torch.stack(of_texts)
        # Without a token there is no evidence, and a tie goes to human.
        logits[[not len(text.values) for text in features]] = 0
        return logits.double().softmax(dim=1).numpy()


def _values(tokens: Tokens) -> np.ndarray:
    """A text without a token gets one of zeros."""
    return tokens.values if len(tokens.values) else np.zeros((1, tokens.values.shape[1]), "f4")


class FineTuned(TorchHead):
    """Its network holds a Hugging Face model, as `classifier`."""

    model: str
    revision: str | None
    max_length: int

    accepts: ClassVar[tuple[Form, ...]] = ("text",)
    runs_pretrained: ClassVar[bool] = True
    predicts_in_bfloat16: ClassVar[bool] = False
    """On a CPU too. Older heads do not, so that stored detectors keep their scores."""
    # Format 1 always predicted in float32.
    _trained_with = "32-true"

    def method_title(self, features: str) -> str | None:
        return Path(self.model).name if features == "text" else None

    def prepare(self) -> dict[str, Any]:
        super().prepare()
        self._check_model(snapshot := fetch_model(self.model, self.revision, _KEY))
        check_length(snapshot, self.max_length, "head")
        return snapshot.identity()

    def _check_model(self, snapshot: Snapshot) -> None:
        raise NotImplementedError

    def _load_model(self, auto_class: Any, folder: Path, **options: Any) -> tuple[Any, list[str]]:
        """The model, and the weights that its files lack. It sets the tokenizer too."""
        from transformers import AutoTokenizer

        self._tokenizer = open_pretrained(AutoTokenizer, folder, _KEY, split_special_tokens=True)
        torch.manual_seed(current().seed)
        reuse_freed_memory()
        options |= {"ignore_mismatched_sizes": True, "output_loading_info": True}
        classifier, loading = open_pretrained(auto_class, folder, _KEY, **options)
        use_fast_linear(classifier)
        return classifier, loading["missing_keys"]

    def save(self, folder: Path) -> None:
        write_json(folder / _FILE, {"precision": self._trained_with})

    def load(self, folder: Path) -> None:
        if (folder / _FILE).exists():
            self._trained_with = read_json(folder / _FILE)["precision"]

    def _fit_module(self, module: Any) -> None:
        classifier = self._network.classifier
        attention = classifier.config._attn_implementation
        arithmetic = precision(fine_tuning=True)
        if device().type == "cpu" and arithmetic.startswith("bf16"):
            # There torch's fused attention has a slow backward pass.
            classifier.set_attn_implementation("eager")
        with using(trainer={**current().trainer, "precision": arithmetic}):
            super()._fit_module(module)
        classifier.set_attn_implementation(attention)
        self._network.zero_grad()
        asked = str(current().trainer.get("precision", "auto"))
        self._trained_with = arithmetic if arithmetic.startswith("bf16") else asked

    def _predicted(
        self, lengths: Sequence[int], predict: Callable[[list[int]], Iterable[Any]]
    ) -> list[Any]:
        """What `predict` gives for each position."""
        placed(self._network, _KEY).eval()
        bar = progress(total=len(lengths), desc="Predicting")

        def counted(batch: list[int]) -> Iterable[Any]:
            outputs = predict(batch)
            bar.update(len(batch))
            return outputs

        output = class_layer(self._network.classifier)
        with bar, predicting(self._trained_with, output, on_cpu=self.predicts_in_bfloat16):
            return in_batches(lengths, token_budget(), counted)
