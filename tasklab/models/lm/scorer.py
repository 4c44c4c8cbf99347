"""From texts to scored tokens: tokenising, windows and the cache."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch

from tasklab.cache import Encoder, TextCache
from tasklab.context import current
from tasklab.errors import require
from tasklab.models.devices import arithmetic_of, devices, matrix_products, memory_of, shard_size
from tasklab.models.hub import Snapshot
from tasklab.models.lm import engine
from tasklab.models.lm.engine import MaskedModel, is_masked
from tasklab.models.lm.statistics import ScoredTokens
from tasklab.models.pretrained import Model, cached_model, config_of, special_tokens, tokenizer_of
from tasklab.util.settings import whole

_TOKENISED_AT_ONCE = 256
_CPU_SHARD = 128
# Beyond this share of a GPU's memory, weights leave too little room for batches.
_CROWDED = 0.8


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
        is_causal = (
            type(config) in MODEL_FOR_CAUSAL_LM_MAPPING
            and not config.is_encoder_decoder
            and (not is_encoder or getattr(config, "is_decoder", False))
        )
        require(
            is_causal or is_masked(config),
            f"{self.key}: this {config.model_type} model does not predict the next token, or a "
            "masked one. Name a language model, such as openai-community/gpt2.",
        )
        require(
            is_causal or len(self.models) == 1,
            f"{self.key}: a masked model cannot be one of a pair. Choose statistics of one model.",
        )
        limit = getattr(config.get_text_config(), "max_position_embeddings", None)
        if not is_causal:  # It also reads a closing token.
            limit = (
                min(limit or self.max_tokens + 1, tokenizer_of(model, self.key).model_max_length)
                - 1
            )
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
        by_text = _per_text(layouts, self._cache(self.models), self._score, self._width())
        return [
            ScoredTokens(text, layout.offsets, values)
            for text, layout, values in zip(texts, layouts, by_text, strict=True)
        ]

    def states(self, texts: Sequence[str]) -> list[np.ndarray]:
        """The first model's last hidden state at each token of `read`, which shares the pass."""

        def compute(windows: list[str]) -> list[np.ndarray]:
            scored, width = self._score(windows, with_states=True), self._width()
            self._cache(self.models).put(windows, [values[:, :width] for values in scored])
            return [values[:, width:].astype(np.float16) for values in scored]

        size = config_of(self.models[0], self.key).get_text_config().hidden_size
        cache = self._cache(self.models[:1], "states")
        return _per_text(list(self._lay_out(texts)), cache, compute, size)

    def _width(self) -> int:
        cross = len(engine.CROSS_COLUMNS) if len(self.models) == 2 else 0
        return len(self.models) * len(engine.COLUMNS) + cross

    def _lay_out(self, texts: Sequence[str]) -> Iterator[_Layout]:
        tokenizer = tokenizer_of(self.models[0], self.key)
        start_tokens, _ = special_tokens(tokenizer)
        remaining = iter(texts)
        while block := list(islice(remaining, _TOKENISED_AT_ONCE)):
            encoded = tokenizer(block, add_special_tokens=False, return_offsets_mapping=True)
            for tokens, offsets in zip(
                encoded["input_ids"], encoded["offset_mapping"], strict=True
            ):
                yield self._windows(start_tokens, tokens, offsets)

    def _windows(self, start_tokens: list[int], tokens: list[int], offsets: Any) -> _Layout:
        room = self.max_tokens - len(start_tokens)
        first = done = 0 if start_tokens else 1
        windows, counts = [], []
        for start in range(0, len(tokens), self.stride) if self.stride else [0]:
            end = min(start + room, len(tokens))
            if end > done:
                windows.append(" ".join(map(str, start_tokens + tokens[start:end])))
                counts.append(end - done)
                done = end
        spans = np.array(offsets[first:done], dtype=np.int32).reshape(-1, 2)
        return _Layout(windows, counts, spans, len(tokens) > room)

    def _count_long(self, texts: Sequence[str], layouts: Sequence[_Layout]) -> None:
        treatment = "cut" if self.stride is None else "read in overlapping windows"
        current().tally(
            f"{self.key}: texts longer than {self.max_tokens} tokens, and so {treatment}",
            [text for text, layout in zip(texts, layouts, strict=True) if layout.is_long],
        )

    def _cache(self, models: Sequence[Snapshot], kind: str = "lm") -> TextCache:
        identity = [[model.revision for model in models], arithmetic_of(self.precision)]
        return TextCache(kind, identity, shard_size(_CPU_SHARD))

    def _cards(self) -> list[torch.device]:
        """A partner takes a second card if the run has one. Outside a run, only if it must."""
        allowed = devices()
        weights = sum(model.weight_bytes() for model in self.models)
        if "devices" not in current().trainer and weights < _CROWDED * memory_of(allowed[0]):
            allowed = allowed[:1]
        return (allowed * 2)[: len(self.models)]

    def _loaded(self, kind: Callable[..., Model], model: Snapshot, card: torch.device) -> Model:
        load = partial(kind, model, self.precision, self.key, card)
        return cached_model((model, self.precision, card), load, "language model")

    def _score(self, windows: list[str], *, with_states: bool = False) -> list[np.ndarray]:
        tokens = [np.array(window.split(), np.int64) for window in windows]
        with matrix_products(self.precision):
            if is_masked(config_of(self.models[0], self.key)):
                require(not with_states, f"{self.key}: hidden states need a causal model.")
                masked = self._loaded(MaskedModel, self.models[0], self._cards()[0])
                scored = masked.score_windows(tokens)
            else:
                placed = zip(self.models, self._cards(), strict=True)
                models = [self._loaded(engine.CausalModel, *pair) for pair in placed]
                scored = engine.score_windows(models, tokens, with_states=with_states)
        require(
            all(np.isfinite(values).all() for values in scored),
            f"{self.key}: the model returned NaN or infinity. Check its weights and precision.",
        )
        # Either model of a pair then needs no pass of its own.
        for number, model in enumerate(self.models if len(self.models) == 2 else ()):
            half = slice(number * len(engine.COLUMNS), (number + 1) * len(engine.COLUMNS))
            self._cache([model]).put(windows, [values[:, half] for values in scored])
        return scored


def _per_text(
    layouts: Sequence[_Layout], cache: TextCache, compute: Encoder, width: int
) -> list[np.ndarray]:
    """Each text's rows, from those of its windows."""
    scored = iter(cache.get([window for layout in layouts for window in layout.windows], compute))
    by_text = []
    for layout in layouts:
        parts = [next(scored)[-count:] for count in layout.new_tokens]
        parts = parts or [np.empty((0, width), np.float32)]
        by_text.append(parts[0] if len(parts) == 1 else np.concatenate(parts))
    return by_text
