"""A token tagger that learns from whole texts, by splicing them, and from texts with `spans`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from tasklab.contracts import Tokens
from tasklab.data.rows import Dataset, column, spans_of, take
from tasklab.data.task import HUMAN
from tasklab.errors import require
from tasklab.heads.tagger import Network, TokenTagger
from tasklab.heads.transformer import add_lora
from tasklab.models.hub import fetch_model
from tasklab.models.pretrained import MAX_LENGTH, load_snapshot, save_snapshot
from tasklab.text.segments import sentence_spans
from tasklab.training.heads import BATCH_SIZE, LEARNING_RATE, VALIDATION_SHARE, FineTuned
from tasklab.training.tagging import tagging_totals
from tasklab.util.settings import number, setting, whole

_KEY, _FILE = "head.model", "adapters.safetensors"
# Of the splices of a text that has others in its group: the share that stay on its topic.
_WITHIN_GROUP = 0.5


class Spliced:
    """One window of each text. Some windows run on into another text of its group or source.

    The second text may have either label, so a change of topic says nothing of the writer.
    """

    def __init__(self, rows: Dataset, texts: Sequence[Tokens], window: int, share: float) -> None:
        self.window, self.share = window, share
        self.in_group, self.in_source = (_alike(column(rows, key)) for key in ("group", "source"))
        self.has_group = [group is not None for group in column(rows, "group")]
        self.spans = spans_of(rows)
        self.texts, self.breaks = [], []
        for text, label, spans, (offsets, tokens) in zip(
            column(rows, "text"), column(rows, "label"), self.spans, texts, strict=True
        ):
            by_machine = np.full(len(text), label != HUMAN and not spans)
            for start, end in spans or ():
                by_machine[start:end] = True
            self.texts.append(np.stack([tokens, by_machine[offsets[:, 1] - 1]]))
            ends = [end for _, end in sentence_spans(text)] or [0]
            self.breaks.append(offsets[:, 1].searchsorted(ends, "right"))

    def __len__(self) -> int:
        return len(self.texts)

    def totals(self, model: Any, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        # The trainer seeds torch for each step. Validation must see the same windows each time.
        random = np.random.default_rng(int(torch.randint(2**31, ())) if model.training else 0)
        inputs, is_machine = zip(*(self.example(row, random) for row in rows), strict=True)
        return tagging_totals(model(inputs), is_machine)

    def example(self, row: int, random: np.random.Generator) -> np.ndarray:
        """A window's tokens, above whether a machine wrote each."""
        text, joins = self.texts[row], []
        if self.spans[row]:
            joins = np.flatnonzero(np.diff(text[1])).tolist()
        elif random.random() < self.share:
            group = self.in_group[row]
            on_topic = self.has_group[row] and len(group) > 1 and random.random() < _WITHIN_GROUP
            other = random.choice(group[group != row] if on_topic else self.in_source[row])
            # Not from its first token, which has no space before it.
            starts = self.breaks[other][:-1]
            end, start = (
                random.choice(self.breaks[row]),
                random.choice(starts) if len(starts) else 0,
            )
            text, joins = np.hstack([text[:, :end], self.texts[other][:, start:]]), [end]
        length = text.shape[1]
        inside = random.choice(joins) if joins else random.integers(length + 1)
        first = max(0, min(inside - random.integers(self.window), length - self.window))
        return text[:, first : first + self.window]


def _alike(values: Sequence[str | None]) -> list[np.ndarray]:
    """For each row, all rows with its value."""
    rows = defaultdict(list)
    for row, value in enumerate(values):
        rows[value].append(row)
    arrays = {value: np.array(own) for value, own in rows.items()}
    return [arrays[value] for value in values]


@dataclass
class PassageTagger(TokenTagger):
    """Finds a machine's passages anywhere in a text. It trains and saves only LoRA adapters."""

    max_length: int = MAX_LENGTH(100)
    _: KW_ONLY
    learning_rate: float = LEARNING_RATE(7e-4)
    batch_size: int = BATCH_SIZE(16)
    validation_share: float = VALIDATION_SHARE(0.02)
    lora_rank: int = setting(24, "The rank of the adapters.", whole())
    spliced_share: float = setting(
        0.4, "The share of training examples that join two texts.", number(0, 1)
    )

    is_binary: ClassVar[bool] = True
    finds_passages: ClassVar[bool] = True
    predicts_in_bfloat16: ClassVar[bool] = True
    trainer_defaults: ClassVar[Mapping[str, Any]] = {"max_epochs": 4, "gradient_clip_val": 1.0}
    version: ClassVar[int] = 1

    def fit(self, features: Sequence[str], rows: Dataset) -> None:
        self._base = fetch_model(self.model, self.revision, _KEY)
        self._open(self._base.folder, num_labels=2)
        texts, reading = self._tokenise(features), (self._room(), self.spliced_share)
        parts = self.hold_out(rows)
        self._fit_examples(
            *(Spliced(take(rows, p), [texts[n] for n in p], *reading) for p in parts)
        )
        for weights in self._adapters().values():
            # They are saved at half the size, and must score as they will when they are loaded.
            weights.copy_(weights.bfloat16())
        self._merge_adapters()

    def save(self, folder: Path) -> None:
        FineTuned.save(self, folder)
        save_snapshot(self._base, folder)
        save_file({name: w.bfloat16() for name, w in self._adapters().items()}, folder / _FILE)

    def load(self, folder: Path) -> None:
        FineTuned.load(self, folder)
        self._base = load_snapshot(self.model, folder, _KEY)
        self._open(self._base.folder, num_labels=2)
        adapters = load_file(folder / _FILE)
        require(
            adapters.keys() == self._adapters().keys(),
            f"{folder} does not fit the model {self.model} as it is now.",
        )
        self._network.load_state_dict(adapters, strict=False)
        self._merge_adapters()

    def _merge_adapters(self) -> None:
        """Into the frozen weights, so that predicting costs no more than without them."""
        from peft.tuners.lora import LoraLayer

        for layer in self._network.float().modules():
            if isinstance(layer, LoraLayer):
                layer.merge()

    def _open(self, folder: Path, **options: Any) -> None:
        from transformers import AutoModelForTokenClassification as Tagging

        classifier, missing = self._load_model(Tagging, folder, dtype=torch.float32, **options)
        add_lora(classifier, self.lora_rank, missing)
        for layer in classifier.modules():
            # Few windows are seen twice, so dropout would only cost time.
            if isinstance(layer, torch.nn.Dropout):
                layer.p = 0
        self._network = Network(classifier, self._tokenizer)

    def _adapters(self) -> dict[str, Tensor]:
        return {name: w.data for name, w in self._network.named_parameters() if w.requires_grad}
