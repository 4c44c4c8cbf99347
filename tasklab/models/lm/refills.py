"""DetectGPT's perturbations: short spans of a text, masked and written anew by T5."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from tasklab.cache import TextCache
from tasklab.errors import require
from tasklab.models.devices import device
from tasklab.models.hub import Snapshot
from tasklab.models.pretrained import config_of, tokenizer_of
from tasklab.models.store import frozen_model
from tasklab.text.sentences import Span, replace_spans
from tasklab.util.hashing import text_key

KEY = "detectgpt.filler"
_SPAN_WORDS = 2
# T5 has 100 masks and reads 512 tokens, so a longer text is refilled piece by piece.
_PIECE_WORDS = 100
_NEW_TOKENS_A_MASK = 8
_ATTEMPTS = 3
_SHARD = 8


@dataclass(frozen=True)
class Refiller:
    model: Snapshot
    copies: int
    share: float

    def check(self) -> None:
        require(
            config_of(self.model, KEY).is_encoder_decoder
            and "<extra_id_0>" in tokenizer_of(self.model, KEY).get_vocab(),
            f"{KEY} must be a model that fills masked spans, such as google-t5/t5-small.",
        )

    def perturb(self, texts: Sequence[str]) -> list[list[str]]:
        """`copies` of each text. They follow from the text alone, and are cached."""
        identity = [self.model.revision, self.copies, self.share, device().type]
        cache = TextCache("refills", identity, _SHARD)
        stored = cache.get(texts, lambda new: [_as_bytes(self._copies_of(text)) for text in new])
        return [json.loads(array.tobytes()) for array in stored]

    def _copies_of(self, text: str) -> list[str]:
        generator = np.random.default_rng(list(text_key(text)))
        words = [word.span() for word in re.finditer(r"\S+", text)]
        edits: list[list[tuple[Span, str]]] = [[] for _ in range(self.copies)]
        with torch.random.fork_rng():
            torch.manual_seed(int(generator.integers(2**62)))
            for piece in np.array_split(np.array(words), max(1, -(-len(words) // _PIECE_WORDS))):
                if len(piece) <= _SPAN_WORDS:
                    continue
                masks = [choose_masks(piece, self.share, generator) for _ in edits]
                fills = self._fill(text, (piece[0, 0], piece[-1, 1]), masks)
                for changes, spans, written in zip(edits, masks, fills, strict=True):
                    changes += [(spans[number], written[number]) for number in sorted(written)]
        return [replace_spans(text, changes) for changes in edits]

    def _fill(self, text: str, piece: Span, masks: list[list[Span]]) -> list[dict[int, str]]:
        """A mask that T5 leaves empty in every attempt keeps its words."""
        from transformers import AutoModelForSeq2SeqLM

        tokenizer = tokenizer_of(self.model, KEY)
        model = frozen_model(AutoModelForSeq2SeqLM, self.model, KEY, None)
        count = len(masks[0])
        sentinels = tokenizer.convert_tokens_to_ids([f"<extra_id_{n}>" for n in range(count + 1)])
        prompts = [_prompt(tokenizer, text, piece, spans, sentinels) for spans in masks]
        fills: list[dict[int, str]] = [{} for _ in masks]
        for _ in range(_ATTEMPTS):
            if not (short := [copy for copy, found in enumerate(fills) if len(found) < count]):
                break
            batch = tokenizer.pad({"input_ids": [prompts[c] for c in short]}, return_tensors="pt")
            outputs = model.generate(
                **batch.to(model.device),
                do_sample=True,
                top_p=0.96,
                max_new_tokens=_NEW_TOKENS_A_MASK * count + 2,
                eos_token_id=[sentinels[-1], tokenizer.eos_token_id],
            )
            for copy, output in zip(short, outputs.tolist(), strict=True):
                fills[copy] = _read_fills(tokenizer, output, sentinels) | fills[copy]
        return fills


def choose_masks(words: np.ndarray, share: float, generator: np.random.Generator) -> list[Span]:
    """Spans that cover about `share` of the words, no two of them touching."""
    count = max(1, round(share * len(words) / _SPAN_WORDS))
    places = np.sort(generator.choice(len(words) - _SPAN_WORDS * count + 1, count, replace=False))
    starts = places + _SPAN_WORDS * np.arange(count)
    return [(int(words[first, 0]), int(words[first + _SPAN_WORDS - 1, 1])) for first in starts]


def _prompt(
    tokenizer: Any, text: str, piece: Span, masks: list[Span], sentinels: list[int]
) -> list[int]:
    bounds = [piece[0], *(bound for mask in masks for bound in mask), piece[1]]
    kept = [text[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True)]
    # The limit matters only for enormous "words".
    parts = tokenizer(kept, add_special_tokens=False, truncation=True, max_length=_PIECE_WORDS)
    closers = [*sentinels[: len(masks)], tokenizer.eos_token_id]
    pairs = zip(parts["input_ids"], closers, strict=True)
    return [token for part, closer in pairs for token in (*part, closer)]


def _read_fills(tokenizer: Any, output: list[int], sentinels: list[int]) -> dict[int, str]:
    """Only a fill that the next sentinel closes is whole."""
    marks = [(at, sentinels.index(token)) for at, token in enumerate(output) if token in sentinels]
    fills = {
        number: tokenizer.decode(output[start + 1 : end], skip_special_tokens=True).strip()
        for (start, number), (end, following) in pairwise(marks)
        if following == number + 1
    }
    return {number: fill for number, fill in fills.items() if fill}


def _as_bytes(texts: list[str]) -> np.ndarray:
    return np.frombuffer(json.dumps(texts).encode(), np.uint8)
