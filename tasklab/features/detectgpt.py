"""DetectGPT (Mitchell et al., 2023): how far a text's likelihood falls when it is reworded."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise, zip_longest
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tasklab.context import Context, using
from tasklab.errors import require
from tasklab.features.pretrained import Measured, Wanted
from tasklab.models.devices import device, in_batches, send, token_budget
from tasklab.models.hub import REVISION
from tasklab.models.pretrained import FrozenModel
from tasklab.models.statistics import ScoredTokens, log_likelihood
from tasklab.text.segments import Span, replace_spans
from tasklab.util.hashing import text_key
from tasklab.util.settings import number, setting, whole

_FILLER = "detectgpt.filler"
_SPAN_WORDS = 2
# T5 has 100 masks and reads 512 tokens, so a longer text is refilled chunk by chunk.
_CHUNK_WORDS = 100
_NEW_TOKENS_A_MASK = 8
_ATTEMPTS = 3
# About three texts with ten copies each.
_CPU_TOKENS = 4096


@dataclass
class DetectGpt(Measured):
    filler: str = setting("google-t5/t5-small", "The model that rewrites masked words.", shown=True)
    filler_revision: str | None = REVISION()
    perturbations: int = setting(10, "The number of reworded copies of each text.", whole(2))
    masked_share: float = setting(
        0.15, "The share of words masked in each copy.", number(0.01, 0.6)
    )

    machine_is = "higher"
    node = "detectgpt"
    version = 1

    def prepare(self) -> dict[str, Any]:
        filler = self._refiller()
        require(
            filler.config.is_encoder_decoder and "<extra_id_0>" in filler.tokenizer.get_vocab(),
            f"{_FILLER} must be a model that fills masked spans, such as google-t5/t5-small.",
        )
        return super().prepare()

    def feature_names(self) -> list[str]:
        return ["discrepancy"]

    def _wanted(self) -> Wanted:
        return super()._wanted() | {_FILLER: (self.filler, self.filler_revision)}

    def _refiller(self) -> "Refiller":
        return Refiller(self._snapshots()[_FILLER], _FILLER, self.perturbations, self.masked_share)

    def _measure(self, texts: list[str]) -> list[np.ndarray]:
        originals = self._scorer().read(texts)
        # Only the part that the model reads is worth rewording.
        copies = self._refiller().perturb([tokens.passage() for tokens in originals])
        with using(tally=Context.tally):
            scored = iter(self._scorer().read(list(chain(*copies))))
        by_text = ([next(scored) for _ in own] for own in copies)
        return [np.array([value]) for value in map(_discrepancy, originals, by_text)]


def _discrepancy(original: ScoredTokens, copies: list[ScoredTokens]) -> float:
    likelihoods = [log_likelihood(copy) for copy in copies if len(copy)]
    if not len(original) or len(set(likelihoods)) < 2:
        return np.nan
    return float((log_likelihood(original) - np.mean(likelihoods)) / np.std(likelihoods, ddof=1))


@dataclass(frozen=True)
class _Chunk:
    """Part of a text, masked differently in each copy. It draws that text's own random numbers."""

    masks: list[list[Span]]
    prompts: list[list[int]]
    fills: list[dict[int, str]]
    """For each copy, what T5 has written so far, by the number of the mask."""
    sentinels: list[int]
    generator: torch.Generator

    @property
    def unfilled(self) -> list[int]:
        return [copy for copy, fills in enumerate(self.fills) if len(fills) < len(self.masks[0])]

    @property
    def max_tokens(self) -> int:
        return _NEW_TOKENS_A_MASK * len(self.masks[0]) + 2

    def edits(self, copy: int) -> list[tuple[Span, str]]:
        return [(self.masks[copy][n], fill) for n, fill in sorted(self.fills[copy].items())]


@dataclass(frozen=True)
class Refiller(FrozenModel):
    """DetectGPT's perturbations: short spans of a text, masked and written anew by T5."""

    copies: int
    share: float

    def perturb(self, texts: Sequence[str]) -> list[list[str]]:
        """`copies` of each text. They follow from the text alone, and are cached."""
        return self.cached("refills", [self.copies, self.share], texts, self._perturbed)

    def _perturbed(self, texts: list[str]) -> Iterator[list[str]]:
        """A mask that T5 leaves empty in every attempt keeps its words."""
        by_text = [list(self._chunks(text)) for text in texts]
        # A text's chunks draw in turn, so a batch holds at most one of each text.
        for chunks in zip_longest(*by_text):
            for _ in range(_ATTEMPTS):
                self._fill([chunk for chunk in chunks if chunk and chunk.unfilled])
        for text, own in zip(texts, by_text, strict=True):
            edits = ([e for chunk in own for e in chunk.edits(copy)] for copy in range(self.copies))
            yield [replace_spans(text, of_copy) for of_copy in edits]

    def _chunks(self, text: str) -> Iterator[_Chunk]:
        chooser = np.random.default_rng(list(text_key(text)))
        generator = torch.Generator(device()).manual_seed(int(chooser.integers(2**62)))
        words = [word.span() for word in re.finditer(r"\S+", text)]
        for chunk in np.array_split(np.array(words), max(1, -(-len(words) // _CHUNK_WORDS))):
            if len(chunk) > _SPAN_WORDS:
                masks = [choose_masks(chunk, self.share, chooser) for _ in range(self.copies)]
                names = [f"<extra_id_{n}>" for n in range(len(masks[0]) + 1)]
                sentinels = self.tokenizer.convert_tokens_to_ids(names)
                prompts = [_prompt(self.tokenizer, text, chunk, own, sentinels) for own in masks]
                yield _Chunk(masks, prompts, [{} for _ in masks], sentinels, generator)

    def _fill(self, chunks: list[_Chunk]) -> None:
        from transformers import LogitsProcessorList

        tokenizer, states = self.tokenizer, [chunk.generator.get_state() for chunk in chunks]

        def fill(positions: list[int]) -> list[int]:
            network, batch = self.network("AutoModelForSeq2SeqLM"), [chunks[p] for p in positions]
            for position in positions:  # A batch that ran out of memory may have drawn already.
                chunks[position].generator.set_state(states[position])
            rows = [(chunk, copy) for chunk in batch for copy in chunk.unfilled]
            prompts = {"input_ids": [chunk.prompts[copy] for chunk, copy in rows]}
            outputs = network.generate(
                **tokenizer.pad(prompts, return_tensors="pt").to(network.device),
                do_sample=False,
                max_new_tokens=max(chunk.max_tokens for chunk in batch),
                eos_token_id=tokenizer.eos_token_id,
                logits_processor=LogitsProcessorList(_samplers(batch, tokenizer.eos_token_id)),
            )
            for (chunk, copy), output in zip(rows, outputs.tolist(), strict=True):
                chunk.fills[copy] = _fills(tokenizer, output, chunk.sentinels) | chunk.fills[copy]
            return positions

        lengths = [len(chunk.unfilled) * max(map(len, chunk.prompts)) for chunk in chunks]
        in_batches(lengths, token_budget(_CPU_TOKENS), fill)


def _samplers(batch: list[_Chunk], end: int) -> list[Any]:
    """A chunk draws just what it would in a batch of its own."""
    from transformers import TopKLogitsWarper, TopPLogitsWarper

    sizes = [len(chunk.unfilled) for chunk in batch]
    stops = np.repeat([(one.sentinels[-1], one.max_tokens) for one in batch], sizes, axis=0)
    closers, limits = send(stops, device()).unbind(dim=1)

    def draw(written: Tensor, scores: Tensor) -> Tensor:
        has_ended = ((written[:, 1:] == closers[:, None]) | (written[:, 1:] == end)).any(dim=1)
        is_done = has_ended | (limits < written.shape[1])
        noise = torch.ones_like(scores)
        parts = zip(batch, noise.split(sizes), is_done.cpu().split(sizes), strict=True)
        for chunk, rows, done in parts:
            if not done.all():
                rows.exponential_(generator=chunk.generator)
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
    tokenizer: Any, text: str, words: np.ndarray, masks: list[Span], sentinels: list[int]
) -> list[int]:
    bounds = [words[0, 0], *(bound for mask in masks for bound in mask), words[-1, 1]]
    unmasked = [text[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True)]
    # The limit matters only for enormous "words".
    parts = tokenizer(unmasked, add_special_tokens=False, truncation=True, max_length=_CHUNK_WORDS)
    closers = [*sentinels[: len(masks)], tokenizer.eos_token_id]
    pairs = zip(parts["input_ids"], closers, strict=True)
    return [token for part, closer in pairs for token in (*part, closer)]


def _fills(tokenizer: Any, output: list[int], sentinels: list[int]) -> dict[int, str]:
    """Only a fill that the next sentinel closes is whole."""
    marks = [(at, sentinels.index(token)) for at, token in enumerate(output) if token in sentinels]
    fills = {
        number: tokenizer.decode(output[start + 1 : end], skip_special_tokens=True).strip()
        for (start, number), (end, following) in pairwise(marks)
        if following == number + 1
    }
    return {number: fill for number, fill in fills.items() if fill}
