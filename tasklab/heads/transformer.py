"""A fine-tuned Hugging Face model. The defaults are the organisers' baseline."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from sklearn.preprocessing import StandardScaler

from tasklab.context import current
from tasklab.contracts import Features, Form
from tasklab.data.rows import numbers
from tasklab.data.splitting import hold_out
from tasklab.data.task import HUMAN
from tasklab.errors import require, require_choice, require_number, require_whole
from tasklab.models.devices import device, use_fast_linear
from tasklab.models.hub import fetch_model
from tasklab.models.pretrained import check_length, config_of, keep, kept, open_pretrained
from tasklab.models.store import PRECISIONS
from tasklab.training.finetuning import FineTuning, check_training
from tasklab.training.lora import add_lora
from tasklab.training.text_network import NO_DOMAIN, TextExamples, TextNetwork, output_layer
from tasklab.training.trainer import fit_module
from tasklab.training.truncation import WAYS, Pieces, Reading
from tasklab.training.weights import GROUP_COLUMNS, check_weights, groups_of, row_weights
from tasklab.util.console import progress

if TYPE_CHECKING:
    from datasets import Dataset

_TRAINER_DEFAULTS = {"max_epochs": 3, "gradient_clip_val": 1.0}
_PREDICTED_AT_ONCE = 64
_KEY = "head.model"


@dataclass
class Transformer:
    model: str = "FacebookAI/roberta-base"
    revision: str | None = None
    max_length: int = 512
    reading: str = "head"
    max_chunks: int = 4
    learning_rate: float = 2e-5
    weight_decay: float = 0.01
    batch_size: int = 16
    validation_share: float = 0.2
    patience: int = 2
    class_weights: str | list[float] | None = None
    group_weights: str | None = None
    adversary: str | None = None
    adversary_weight: float = 0.1
    lora_rank: int | None = None
    lora_base_precision: str = "float32"

    accepts: ClassVar[tuple[Form, ...]] = ("text", "text+dense")
    version: ClassVar[int] = 1
    uses_trainer: ClassVar[bool] = True

    def prepare(self) -> dict[str, Any]:
        from transformers import MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING

        check_training(self)
        check_weights(self.class_weights, self.group_weights)
        require_choice("head.reading", self.reading, *WAYS)
        require_whole("head.max_chunks", self.max_chunks)
        require_choice("head.adversary", self.adversary, None, *GROUP_COLUMNS)
        require_number("head.adversary_weight", self.adversary_weight, 0)
        require_choice("head.lora_base_precision", self.lora_base_precision, *PRECISIONS)
        if self.lora_rank is not None or self.lora_base_precision != "float32":
            require_whole("head.lora_rank", self.lora_rank)
        snapshot = fetch_model(self.model, self.revision, _KEY)
        config = config_of(snapshot, _KEY)
        require(
            type(config) in MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING,
            f"head.model: {self.model} is a {config.model_type} model, which cannot classify text.",
        )
        check_length(snapshot, self.max_length, "head")
        return snapshot.identity()

    def fit(self, features: Features, rows: Dataset) -> None:
        labels, units = numbers(rows, "label"), numbers(rows, "unit")
        seed = current().seed
        train, held = hold_out(labels, units, self.validation_share, seed, "head.validation_share")
        weights = row_weights(rows, self.class_weights, self.group_weights)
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
            scaler, beside = StandardScaler().fit(extras), self._network.added["beside"]
            beside.mean, beside.scale = (
                torch.tensor(v).float() for v in (scaler.mean_, scaler.scale_)
            )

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
        self._network.zero_grad()
        if domains is not None:
            del self._network.added["adversary"]

    @torch.no_grad()
    def predict_proba(self, features: Features) -> np.ndarray:
        # Not the training precision, so that a saved detector predicts the same on any machine.
        dtype = torch.float32 if self.lora_base_precision == "float32" else None
        network = self._network.to(device(), dtype).eval()
        pieces, extras = self._inputs(features)
        order = np.argsort([len(own[0]) for own in pieces], kind="stable")
        logits = torch.empty(len(pieces), network.classifier.config.num_labels)
        for start in progress(range(0, len(order), _PREDICTED_AT_ONCE), desc="Predicting"):
            rows = order[start : start + _PREDICTED_AT_ONCE]
            own = None if extras is None else extras[rows]
            logits[rows] = network([pieces[row] for row in rows], own)[0].cpu()
        return logits.double().softmax(dim=1).numpy()

    def save(self, folder: Path) -> None:
        network = self._network
        state = {f"added.{name}": value for name, value in network.added.state_dict().items()}
        if self.lora_rank:
            keep(self._base, folder)
            state |= {n: w.data for n, w in network.named_parameters() if w.requires_grad}
        else:
            network.classifier.save_pretrained(folder)
            self._tokenizer.save_pretrained(folder)
        classes = {"classes": torch.tensor(output_layer(network.classifier).out_features)}
        save_file(state | classes, folder / "added.safetensors")

    def load(self, folder: Path) -> None:
        state = load_file(folder / "added.safetensors")
        classes = int(state.pop("classes"))
        if self.lora_rank:
            self._base = kept(self.model, folder, _KEY)
            classifier = self._open(self._base.folder, classes)
        else:
            classifier = self._open(folder, classes, use_safetensors=True)
        self._network = TextNetwork(classifier, len(state.get("added.beside.mean", ())))
        unexpected = self._network.load_state_dict(state, strict=False).unexpected_keys
        require(not unexpected, f"{folder} does not fit the model {self.model} as it is now.")

    def _train(self, features: Features, train: TextExamples, validation: TextExamples) -> None:
        module = FineTuning(self, self._network, train, validation)
        fit_module(module, _TRAINER_DEFAULTS, patience=self.patience, is_long=True)

    def _open(self, folder: Path, classes: int, **options: Any) -> Any:
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        self._tokenizer = open_pretrained(AutoTokenizer, folder, _KEY, split_special_tokens=True)
        torch.manual_seed(current().seed)
        classifier, loading = open_pretrained(
            AutoModelForSequenceClassification,
            folder,
            _KEY,
            dtype=PRECISIONS[self.lora_base_precision],
            num_labels=classes,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
            **options,
        )
        if classifier.config.pad_token_id is None:
            classifier.config.pad_token_id = self._tokenizer.eos_token_id
        use_fast_linear(classifier)
        if self.lora_rank:
            add_lora(classifier, self.lora_rank, loading["missing_keys"])
        return classifier

    def _inputs(self, features: Features) -> tuple[list[Pieces], np.ndarray | None]:
        reading = Reading(self._tokenizer, self.max_length, self.reading, self.max_chunks)
        if isinstance(features[0], str):
            return reading.pieces(features), None
        texts, extras = zip(*features, strict=True)
        return reading.pieces(texts), np.stack(extras)
