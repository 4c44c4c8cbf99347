"""A fine-tuned Hugging Face model. The defaults are the organisers' baseline."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from tasklab.contracts import Features, Form
from tasklab.data.rows import Dataset, numbers
from tasklab.data.task import HUMAN
from tasklab.errors import require
from tasklab.models.hub import MODEL, REVISION, Snapshot, fetch_model
from tasklab.models.pretrained import (
    MAX_LENGTH,
    PRECISIONS,
    class_layer,
    config_of,
    load_snapshot,
    save_snapshot,
)
from tasklab.training.heads import LEARNING_RATE, PATIENCE, VALIDATION_SHARE, FineTuned
from tasklab.training.text_network import (
    NO_DOMAIN,
    WAYS,
    Pieces,
    TextExamples,
    TextNetwork,
    Truncation,
    add_lora,
)
from tasklab.training.weights import GROUP_COLUMNS, Weighted, groups_of
from tasklab.util.settings import choice, number, setting, whole

_KEY = "head.model"


@dataclass
class Transformer(Weighted, FineTuned):
    model: str = MODEL("FacebookAI/roberta-base")
    revision: str | None = REVISION()
    max_length: int = MAX_LENGTH(512)
    reading: str = setting(
        "head", "Of a long text: its start, its start and end, or several chunks.", choice(*WAYS)
    )
    max_chunks: int = setting(4, "For `reading=chunks`. Their logits are averaged.", whole())
    _: KW_ONLY
    learning_rate: float = LEARNING_RATE(2e-5)
    validation_share: float = VALIDATION_SHARE(0.2)
    patience: int = PATIENCE(2)
    adversary: str | None = setting(
        None, "Train the pooled vector to hide this column.", choice(*GROUP_COLUMNS)
    )
    adversary_weight: float = setting(0.1, "Of the adversary's reversed gradient.", number(0))
    lora_rank: int | None = setting(
        None, "Train and save only LoRA adapters of this rank.", whole()
    )
    lora_base_precision: str = setting("float32", "Of LoRA's frozen weights.", choice(*PRECISIONS))

    accepts: ClassVar[tuple[Form, ...]] = ("text", "text+dense")
    trainer_defaults: ClassVar[Mapping[str, Any]] = {"max_epochs": 3, "gradient_clip_val": 1.0}
    version: ClassVar[int] = 1

    def _check_model(self, snapshot: Snapshot) -> None:
        from transformers import MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING

        is_plain = self.lora_base_precision == "float32"
        require(self.lora_rank or is_plain, "head.lora_base_precision needs a head.lora_rank.")
        config = config_of(snapshot, _KEY)
        require(
            type(config) in MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING,
            f"head.model: {self.model} is a {config.model_type} model, which cannot classify text.",
        )

    def fit(self, features: Features, rows: Dataset) -> None:
        labels, (train, held) = numbers(rows, "label"), self.hold_out(rows)
        weights = self.row_weights(rows)
        domains = groups_of(rows, self.adversary, "head.adversary") if self.adversary else None
        if domains is not None and self.adversary == "model":
            # Were "human" one of the generators to hide, the label would be hidden with it.
            domains[labels == HUMAN] = NO_DOMAIN
        self._base = fetch_model(self.model, self.revision, _KEY)
        classifier = self._open(self._base.folder, int(labels.max()) + 1)
        pieces, extras = self._inputs(features)
        self._network = TextNetwork(
            classifier,
            extras=0 if extras is None else extras.shape[1],
            domains=0 if domains is None else int(domains.max()) + 1,
        )
        if extras is not None:
            self._network.added["beside"].fit_scale(extras)

        def examples(part: np.ndarray, opposed: np.ndarray | None) -> TextExamples:
            return TextExamples(
                [pieces[row] for row in part],
                labels[part],
                weights[part],
                None if extras is None else extras[part],
                None if opposed is None else opposed[part],
                self.adversary_weight,
            )

        # The best epoch is the one that classifies best, whatever the adversary makes of it.
        self._train(
            [features[row] for row in train], examples(train, domains), examples(held, None)
        )
        if domains is not None:
            del self._network.added["adversary"]

    @torch.no_grad()
    def predict_proba(self, features: Features) -> np.ndarray:
        pieces, extras = self._inputs(features)
        network = self._network
        if self.lora_base_precision == "float32":
            network.float()

        def predict(rows: list[int]) -> Any:
            beside = None if extras is None else extras[rows]
            return network([pieces[row] for row in rows], beside)[0].cpu()

        lengths = [sum(map(len, text)) for text in pieces]
        logits = torch.stack(self._predicted(lengths, predict))
        return logits.double().softmax(dim=1).numpy()

    def save(self, folder: Path) -> None:
        super().save(folder)
        network = self._network
        state = {f"added.{name}": value for name, value in network.added.state_dict().items()}
        if self.lora_rank:
            save_snapshot(self._base, folder)
            state |= {n: w.data for n, w in network.named_parameters() if w.requires_grad}
        else:
            network.classifier.save_pretrained(folder)
            self._tokenizer.save_pretrained(folder)
        classes = {"classes": torch.tensor(class_layer(network.classifier).out_features)}
        save_file(state | classes, folder / "added.safetensors")

    def load(self, folder: Path) -> None:
        super().load(folder)
        state = load_file(folder / "added.safetensors")
        classes = int(state.pop("classes"))
        if self.lora_rank:
            self._base = load_snapshot(self.model, folder, _KEY)
            classifier = self._open(self._base.folder, classes)
        else:
            classifier = self._open(folder, classes, use_safetensors=True)
        self._network = TextNetwork(classifier, len(state.get("added.beside.mean", ())))
        unexpected = self._network.load_state_dict(state, strict=False).unexpected_keys
        require(not unexpected, f"{folder} does not fit the model {self.model} as it is now.")

    def _train(self, features: Features, train: TextExamples, validation: TextExamples) -> None:
        self._fit_examples(train, validation)

    def _open(self, folder: Path, classes: int, **options: Any) -> Any:
        from transformers import AutoModelForSequenceClassification as Classifying

        options |= {"dtype": PRECISIONS[self.lora_base_precision], "num_labels": classes}
        classifier, missing = self._load_model(Classifying, folder, **options)
        if classifier.config.pad_token_id is None:
            classifier.config.pad_token_id = self._tokenizer.eos_token_id
        if self.lora_rank:
            add_lora(classifier, self.lora_rank, missing)
        return classifier

    def _inputs(self, features: Features) -> tuple[list[Pieces], np.ndarray | None]:
        reading = Truncation(self._tokenizer, self.max_length, self.reading, self.max_chunks)
        if isinstance(features[0], str):
            return reading.pieces(features), None
        texts, extras = zip(*features, strict=True)
        return reading.pieces(texts), np.stack(extras)
