"""DetectGPT's perturbations: short spans of a text, masked and written anew by T5."""

import json
import re
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tasklab.cache import TextCache
from tasklab.errors import require
from tasklab.models.devices import device, in_batches, send, shard_size, token_budget
from tasklab.models.hub import Snapshot
from tasklab.models.pretrained import config_of, frozen_model, tokenizer_of
from tasklab.text.segments import Span, replace_spans
from tasklab.util.hashing import text_key

KEY = "detectgpt.filler"
_SPAN_WORDS = 2
# T5 has 100 masks and reads 512 tokens, so a longer text is refilled piece by piece.
_PIECE_WORDS = 100
_NEW_TOKENS_A_MASK = 8
_ATTEMPTS = 3
_CPU_SHARD = 8
# About three texts with ten copies each.
_CPU_TOKENS = 4096


@dataclass(frozen=True)
class _Request:
    """Copies of one piece of a text. They draw from that text's own random numbers."""

    prompts: list[list[int]]
    sentinels: list[int]
    generator: torch.Generator

    @property
    def max_tokens(self) -> int:
        return _NEW_TOKENS_A_MASK * (len(self.sentinels) - 1) + 2


_Work = Generator[_Request, list[list[int]], list[str]]
"""It pauses at each request for T5's outputs, so that many texts' requests share a batch."""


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
        cache = TextCache("refills", identity, shard_size(_CPU_SHARD))
        stored = cache.get(texts, lambda new: list(map(_as_bytes, self._perturbed(new))))
        return [json.loads(array.tobytes()) for array in stored]

    def _perturbed(self, texts: list[str]) -> list[list[str]]:
        works, copies = list(map(self._copies_of, texts)), {}
        outputs: dict[int, Any] = dict.fromkeys(range(len(texts)))
        while outputs:
            requests = {}
            for number, output in outputs.items():
                try:
                    requests[number] = works[number].send(output)
                except StopIteration as finished:
                    copies[number] = finished.value
            outputs = dict(zip(requests, self._answer(list(requests.values())), strict=True))
        return [copies[number] for number in range(len(texts))]

    def _copies_of(self, text: str) -> _Work:
        """A mask that T5 leaves empty in every attempt keeps its words."""
        tokenizer = tokenizer_of(self.model, KEY)
        chooser = np.random.default_rng(list(text_key(text)))
        generator = torch.Generator(device()).manual_seed(int(chooser.integers(2**62)))
        words = [word.span() for word in re.finditer(r"\S+", text)]
        edits: list[list[tuple[Span, str]]] = [[] for _ in range(self.copies)]
        for piece in np.array_split(np.array(words), max(1, -(-len(words) // _PIECE_WORDS))):
            if len(piece) <= _SPAN_WORDS:
                continue
            masks = [choose_masks(piece, self.share, chooser) for _ in edits]
            count, bounds = len(masks[0]), (piece[0, 0], piece[-1, 1])
            sentinels = tokenizer.convert_tokens_to_ids(
                [f"<extra_id_{n}>" for n in range(count + 1)]
            )
            prompts = [_prompt(tokenizer, text, bounds, spans, sentinels) for spans in masks]
            fills: list[dict[int, str]] = [{} for _ in masks]
            for _ in range(_ATTEMPTS):
                if short := [copy for copy, filled in enumerate(fills) if len(filled) < count]:
                    outputs = yield _Request([prompts[c] for c in short], sentinels, generator)
                    for copy, output in zip(short, outputs, strict=True):
                        fills[copy] = _read_fills(tokenizer, output, sentinels) | fills[copy]
            for changes, spans, written in zip(edits, masks, fills, strict=True):
                changes += [(spans[number], written[number]) for number in sorted(written)]
        return [replace_spans(text, changes) for changes in edits]

    def _answer(self, requests: list[_Request]) -> list[list[list[int]]]:
        from transformers import AutoModelForSeq2SeqLM, LogitsProcessorList

        tokenizer = tokenizer_of(self.model, KEY)
        states = [request.generator.get_state() for request in requests]

        def write(positions: list[int]) -> list[list[list[int]]]:
            model = frozen_model(AutoModelForSeq2SeqLM, self.model, KEY, None)
            batch = [requests[position] for position in positions]
            for position in positions:  # A batch that ran out of memory may have drawn already.
                requests[position].generator.set_state(states[position])
            prompts = {"input_ids": [prompt for request in batch for prompt in request.prompts]}
            outputs = model.generate(
                **tokenizer.pad(prompts, return_tensors="pt").to(model.device),
                do_sample=False,
                max_new_tokens=max(request.max_tokens for request in batch),
                eos_token_id=tokenizer.eos_token_id,
                logits_processor=LogitsProcessorList(_samplers(batch, tokenizer.eos_token_id)),
            )
            rows = iter(outputs.tolist())
            return [[next(rows) for _ in request.prompts] for request in batch]

        lengths = [len(r.prompts) * max(map(len, r.prompts)) for r in requests]
        return in_batches(lengths, token_budget(_CPU_TOKENS), write)


def _samplers(batch: list[_Request], end: int) -> list[Any]:
    """A request draws just what it would in a batch of its own."""
    from transformers import TopKLogitsWarper, TopPLogitsWarper

    sizes = [len(request.prompts) for request in batch]
    stops = np.repeat([(r.sentinels[-1], r.max_tokens) for r in batch], sizes, axis=0)
    closers, limits = send(stops, device()).unbind(dim=1)

    def draw(written: Tensor, scores: Tensor) -> Tensor:
        has_ended = ((written[:, 1:] == closers[:, None]) | (written[:, 1:] == end)).any(dim=1)
        is_done = has_ended | (limits < written.shape[1])
        noise = torch.ones_like(scores)
        for request, rows, done in zip(
            batch, noise.split(sizes), is_done.cpu().split(sizes), strict=True
        ):
            if not done.all():
                rows.exponential_(generator=request.generator)
        chosen = (scores.softmax(dim=1) / noise).argmax(dim=1).masked_fill(is_done, end)
        return torch.full_like(scores, -torch.inf).scatter_(1, chosen[:, None], 0)

    return [TopKLogitsWarper(50), TopPLogitsWarper(0.96), draw]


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
    unmasked = [text[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True)]
    # The limit matters only for enormous "words".
    parts = tokenizer(unmasked, add_special_tokens=False, truncation=True, max_length=_PIECE_WORDS)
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
