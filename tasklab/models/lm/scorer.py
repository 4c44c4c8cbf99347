"""From texts to scored tokens: tokenising, windows and the cache."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from tasklab.cache import TextCache
from tasklab.context import current
from tasklab.errors import require
from tasklab.models.devices import arithmetic_of, device
from tasklab.models.hub import Snapshot
from tasklab.models.lm import engine
from tasklab.models.lm.tokens import ScoredTokens
from tasklab.models.pretrained import config_of, special_tokens, tokenizer_of
from tasklab.models.store import stored
from tasklab.util.settings import whole

_TOKENISED_AT_ONCE = 256
# A window costs a second or more on a laptop, so progress and a kill's loss go in smaller steps.
_CPU_SHARD = 128


@dataclass(frozen=True)
class _Layout:
    windows: list[str]
    """Token numbers, spelt out. They are the cache's keys, so any two readings share windows."""
    new_tokens: list[int]
    """How many tokens at the end of each window no earlier window has scored."""
    offsets: np.ndarray
    is_long: bool


@dataclass(frozen=True)
class Scorer:
    models: tuple[Snapshot, ...]
    """One model, or a pair with one vocabulary."""
    key: str
    """The config node to name in messages."""
    precision: str = "float32"
    max_tokens: int = 256
    stride: int | None = None
    """How far each window moves on. None cuts a text after the first."""

    def check(self) -> None:
        if self.stride is not None:
            # A window may need a start token, and needs a token before the first that it scores.
            whole(1, self.max_tokens - 2).check(f"{self.key}.stride", self.stride)
        for model in self.models:
            self._check_model(model)
        vocabularies = [tokenizer_of(model, self.key).get_vocab() for model in self.models]
        require(
            vocabularies[0] == vocabularies[-1],
            f"{self.key}.model and {self.key}.partner have different vocabularies, so their "
            "predictions cannot be compared. Name two of one family, such as a model and its "
            "instruction-tuned twin.",
        )

    def _check_model(self, model: Snapshot) -> None:
        from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, MODEL_FOR_MASKED_LM_MAPPING

        config = config_of(model, self.key)
        is_encoder = type(config) in MODEL_FOR_MASKED_LM_MAPPING
        require(
            type(config) in MODEL_FOR_CAUSAL_LM_MAPPING
            and not config.is_encoder_decoder
            and (not is_encoder or getattr(config, "is_decoder", False)),
            f"{self.key}: a {config.model_type} model does not predict the next token. Name a "
            "causal model, such as openai-community/gpt2.",
        )
        limit = getattr(config.get_text_config(), "max_position_embeddings", None)
        require(
            self.max_tokens <= (limit or self.max_tokens),
            f"{self.key}.max_tokens is {self.max_tokens}, but the model reads at most {limit} "
            f"tokens. Lower it; {self.key}.stride reads the rest of a long text.",
        )
        require(
            tokenizer_of(model, self.key).is_fast,
            f"{self.key}: the model's tokenizer gives no character offsets. Use one "
            "that has a tokenizer.json.",
        )

    def whole(self) -> Scorer:
        """A scorer that cuts nothing."""
        return replace(
            self, stride=self.stride or min(self.max_tokens * 3 // 4, self.max_tokens - 2)
        )

    def read(self, texts: Sequence[str]) -> list[ScoredTokens]:
        layouts = list(self._lay_out(texts))
        self._count_long(texts, layouts)
        windows = [window for layout in layouts for window in layout.windows]
        is_pair = len(self.models) == 2
        singles = [self._cache([model]) for model in self.models if is_pair]
        scored = iter(self._cache(self.models).get(windows, lambda new: self._score(new, singles)))
        width = len(self.models) * len(engine.COLUMNS) + is_pair * len(engine.CROSS_COLUMNS)
        found = []
        for text, layout in zip(texts, layouts, strict=True):
            parts = [next(scored)[-count:] for count in layout.new_tokens]
            parts = parts or [np.empty((0, width), np.float32)]
            values = parts[0] if len(parts) == 1 else np.concatenate(parts)
            found.append(ScoredTokens(text, layout.offsets, values))
        return found

    def _lay_out(self, texts: Sequence[str]) -> Iterator[_Layout]:
        tokenizer = tokenizer_of(self.models[0], self.key)
        opening, _ = special_tokens(tokenizer)
        remaining = iter(texts)
        while block := list(islice(remaining, _TOKENISED_AT_ONCE)):
            encoded = tokenizer(block, add_special_tokens=False, return_offsets_mapping=True)
            for tokens, offsets in zip(
                encoded["input_ids"], encoded["offset_mapping"], strict=True
            ):
                yield self._windows(opening, tokens, offsets)

    def _windows(self, opening: list[int], tokens: list[int], offsets: Any) -> _Layout:
        room = self.max_tokens - len(opening)
        first = done = 0 if opening else 1
        windows, counts = [], []
        for start in range(0, len(tokens), self.stride) if self.stride else [0]:
            end = min(start + room, len(tokens))
            if end > done:
                windows.append(" ".join(map(str, opening + tokens[start:end])))
                counts.append(end - done)
                done = end
        kept = np.array(offsets[first:done], dtype=np.int32).reshape(-1, 2)
        return _Layout(windows, counts, kept, len(tokens) > room)

    def _count_long(self, texts: Sequence[str], layouts: Sequence[_Layout]) -> None:
        treatment = "cut" if self.stride is None else "read in overlapping windows"
        current().tally(
            f"{self.key}: texts longer than {self.max_tokens} tokens, and so {treatment}",
            [text for text, layout in zip(texts, layouts, strict=True) if layout.is_long],
        )

    def _cache(self, models: Sequence[Snapshot]) -> TextCache:
        arithmetic = arithmetic_of(self.precision)
        identity = [[model.revision for model in models], arithmetic]
        return TextCache("lm", identity, _CPU_SHARD if device().type == "cpu" else None)

    def _loaded(self, model: Snapshot) -> engine.CausalModel:
        identity = engine.CausalModel, model, self.precision
        return stored(identity, lambda: engine.CausalModel(model, self.precision, self.key))

    def _score(self, windows: list[str], singles: list[TextCache]) -> list[np.ndarray]:
        models = [self._loaded(model) for model in self.models]
        scored = engine.score_windows(models, [np.array(w.split(), np.int64) for w in windows])
        require(
            all(np.isfinite(values).all() for values in scored),
            f"{self.key}: the model returned NaN or infinity. Check its weights and precision.",
        )
        # Either model of a pair then needs no pass of its own.
        for number, cache in enumerate(singles):
            half = slice(number * len(engine.COLUMNS), (number + 1) * len(engine.COLUMNS))
            cache.put(windows, [values[:, half] for values in scored])
        return scored
