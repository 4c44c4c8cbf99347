"""A fine-tuned Hugging Face model. The defaults are the organisers' baseline."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import torch

from tasklab.context import current, remember
from tasklab.contracts import Form
from tasklab.data.rows import numbers
from tasklab.data.splitting import hold_out
from tasklab.errors import UserError, first_line, require, require_number, require_whole
from tasklab.heads.finetuning import Examples, FineTuning, logits_of, passes_over
from tasklab.heads.training import check_trainer, fit_module
from tasklab.support.compute import device, use_fast_linear
from tasklab.support.console import progress, quiet_transformers
from tasklab.support.hashing import text_key
from tasklab.support.hub import Snapshot, fetch_model

if TYPE_CHECKING:
    from datasets import Dataset

_TRAINER_DEFAULTS = {"max_epochs": 3, "gradient_clip_val": 1.0}
_TOKENISED_AT_ONCE = 256


@dataclass
class Transformer:
    model: str = "FacebookAI/roberta-base"
    revision: str | None = None
    max_length: int = 512
    learning_rate: float = 2e-5
    weight_decay: float = 0.01
    batch_size: int = 16
    validation_share: float = 0.2
    patience: int = 2

    accepts: ClassVar[tuple[Form, ...]] = ("text",)

    def prepare(self) -> dict[str, Any]:
        from transformers import MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING, AutoConfig

        require_whole("head.max_length", self.max_length, 4)
        require_whole("head.batch_size", self.batch_size)
        require_whole("head.patience", self.patience)
        require_number("head.learning_rate", self.learning_rate, 1e-12)
        require_number("head.weight_decay", self.weight_decay, 0)
        require_number("head.validation_share", self.validation_share, 0.001, below=1)
        check_trainer()
        snapshot = self._fetch()
        config = self._open(AutoConfig, snapshot.folder)
        require(
            type(config) in MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING,
            f"head.model: {self.model} is a {config.model_type} model, which cannot classify text.",
        )
        limit = min(
            self._open_tokenizer(snapshot.folder).model_max_length,
            getattr(config, "max_position_embeddings", self.max_length),
        )
        require(
            self.max_length <= limit,
            f"head.max_length is {self.max_length}, but {self.model} reads at most {limit} "
            f"tokens. Set head.max_length={limit}.",
        )
        return snapshot.identity()

    def fit(self, features: Sequence[str], rows: Dataset) -> None:
        labels, units = numbers(rows, "label"), numbers(rows, "unit")
        seed = current().seed
        parts = hold_out(labels, units, self.validation_share, seed, "head.validation_share")
        folder = self._fetch().folder
        self._read(folder, num_labels=int(labels.max()) + 1, ignore_mismatched_sizes=True)
        tokens = self._tokenise(features)
        train, validation = (
            Examples([tokens[row] for row in part], labels[part]) for part in parts
        )
        module = FineTuning(
            self._classifier,
            train,
            validation,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
            seed=seed,
        )
        fit_module(module, _TRAINER_DEFAULTS, patience=self.patience, is_long=True)
        self._classifier.zero_grad()

    @torch.no_grad()
    def predict_proba(self, features: Sequence[str]) -> np.ndarray:
        # Always float32, so that a saved detector predicts the same on any machine.
        classifier = self._classifier.to(device(), torch.float32).eval()
        tokens = self._tokenise(features)
        logits = torch.empty(len(tokens), classifier.config.num_labels)
        with progress(total=len(tokens), desc="Predicting", unit=" texts") as bar:
            for positions in passes_over(tokens, device()):
                logits[positions] = logits_of(classifier, [tokens[p] for p in positions]).cpu()
                bar.update(len(positions))
        return logits.double().softmax(dim=1).numpy()

    def save(self, folder: Path) -> None:
        self._classifier.save_pretrained(folder)
        self._tokenizer.save_pretrained(folder)

    def load(self, folder: Path) -> None:
        self._read(folder, use_safetensors=True)

    def _fetch(self) -> Snapshot:
        return fetch_model(self.model, self.revision, "head.model")

    def _read(self, folder: Path, **options: Any) -> None:
        from transformers import AutoModelForSequenceClassification

        self._folder = folder
        self._tokenizer = self._open_tokenizer(folder)
        torch.manual_seed(current().seed)
        self._classifier = self._open(
            AutoModelForSequenceClassification, folder, dtype=torch.float32, **options
        )
        config = self._classifier.config
        if config.pad_token_id is None:
            config.pad_token_id = self._tokenizer.eos_token_id
        use_fast_linear(self._classifier)

    def _open_tokenizer(self, folder: Path) -> Any:
        from transformers import AutoTokenizer

        return self._open(AutoTokenizer, folder)

    def _open(self, auto_class: Any, folder: Path, **options: Any) -> Any:
        quiet_transformers()
        try:
            return auto_class.from_pretrained(
                folder, local_files_only=True, trust_remote_code=False, **options
            )
        except (OSError, ValueError) as error:
            raise UserError(
                f"head.model: cannot load {self.model} ({first_line(error)})."
            ) from error

    def _tokenise(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Each text is tokenised once, however many folds read it."""
        known: dict[bytes, np.ndarray] = remember(("tokens", self._folder, self.max_length), dict)
        keys = [text_key(text) for text in texts]
        new = [position for position, key in enumerate(keys) if key not in known]
        for start in progress(range(0, len(new), _TOKENISED_AT_ONCE), desc="Tokenising"):
            block = new[start : start + _TOKENISED_AT_ONCE]
            encoded = self._tokenizer(
                [texts[position] for position in block],
                truncation=True,
                max_length=self.max_length,
            )
            for position, ids in zip(block, encoded["input_ids"], strict=True):
                # A decoder's tokenizer adds no special tokens, so an empty text would have none.
                known[keys[position]] = np.array(ids or [self._tokenizer.eos_token_id], np.int32)
        return [known[key] for key in keys]
