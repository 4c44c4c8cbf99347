"""Replacing words with what a masked language model offers: blindly, or guided by a detector."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from tasklab.attacks.edits import Scorer, choose
from tasklab.attacks.stored import cached_attack
from tasklab.errors import require
from tasklab.models.devices import in_batches, send, token_budget
from tasklab.models.hub import Snapshot
from tasklab.models.pretrained import config_of, frozen_model, tokenizer_of
from tasklab.text.segments import Span, replace_spans
from tasklab.util.seeds import random_for

_WORD = re.compile(r"(?<![\w'\u2019-])[a-z]{3,}(?![\w'\u2019-])")
_CONTEXT_TOKENS = 254
_CANDIDATES = 20

Swap = tuple[Span, str]


@dataclass(frozen=True)
class Substitution:
    """Lower-case words other than stop words are replaced, so names and grammar stay."""

    model: Snapshot
    key: str

    def check(self) -> None:
        from transformers import MODEL_FOR_MASKED_LM_MAPPING

        require(
            type(config_of(self.model, self.key)) in MODEL_FOR_MASKED_LM_MAPPING,
            f"{self.key} must be a masked language model, such as FacebookAI/roberta-base.",
        )

    def __call__(self, texts: Sequence[str], strength: float, seed: int) -> list[str]:
        if not strength:
            return list(texts)
        attacked = []
        for text, swaps in zip(texts, self.swaps(texts), strict=True):
            chosen = choose(len(swaps), strength, random_for(text, seed))
            attacked.append(replace_spans(text, [swaps[number] for number in chosen]))
        return attacked

    def swaps(self, texts: Sequence[str]) -> list[list[Swap]]:
        """Cached, so that every strength, seed and detector shares one pass of the model."""

        def offered(new: list[str]) -> list[str]:
            return [json.dumps(swaps) for swaps in self._offered(new)]

        of_texts = map(json.loads, cached_attack(["swaps", self.model.revision], texts, offered))
        return [[((start, end), word) for (start, end), word in text] for text in of_texts]

    @torch.inference_mode()
    def _offered(self, texts: list[str]) -> list[list[Swap]]:
        """For each word that is one token, the likeliest other word.

        The model reads the word unmasked (Li et al., 2020), which keeps more of the meaning than
        a mask does, and takes one pass for all words.
        """
        from transformers import AutoModelForMaskedLM

        tokenizer = tokenizer_of(self.model, self.key)
        network = frozen_model(AutoModelForMaskedLM, self.model, self.key, None)
        windows = [
            (n, *window) for n, text in enumerate(texts) for window in _windows(tokenizer, text)
        ]

        def rank(batch: list[int]) -> list[list[list[int]]]:
            tokens = {"input_ids": [windows[position][1] for position in batch]}
            inputs = tokenizer.pad(tokens, padding_side="right", return_tensors="pt")
            logits = network(**inputs.to(network.device)).logits
            places = [(row, at) for row, p in enumerate(batch) for at in windows[p][2]]
            rows, columns = send(places, network.device).unbind(dim=1)
            ranked = iter(logits[rows, columns].topk(_CANDIDATES).indices.tolist())
            return [[next(ranked) for _ in windows[position][2]] for position in batch]

        # A token's logits take about eight times the memory of its other activations.
        ranks = in_batches([len(tokens) for _, tokens, _ in windows], token_budget(4096) // 8, rank)
        swaps: list[list[Swap]] = [[] for _ in texts]
        for (number, _, places), ranked in zip(windows, ranks, strict=True):
            for word, candidates in zip(places.values(), ranked, strict=True):
                offered = (tokenizer.decode([token]).strip() for token in candidates)
                if other := next((offer for offer in offered if _is_other(offer, word[0])), None):
                    swaps[number].append((word.span(), other))
        return swaps


def _windows(tokenizer: Any, text: str) -> Iterator[tuple[list[int], dict[int, re.Match[str]]]]:
    """Each window's tokens, and by their places the words that may be replaced."""
    encoded = tokenizer(
        text,
        truncation=True,
        max_length=_CONTEXT_TOKENS,
        return_overflowing_tokens=True,
        return_offsets_mapping=True,
    )
    words = {w.end(): w for w in _WORD.finditer(text) if w[0] not in ENGLISH_STOP_WORDS}
    for tokens, offsets in zip(encoded["input_ids"], encoded["offset_mapping"], strict=True):
        places = {
            place: words[end]
            for place, (start, end) in enumerate(offsets)
            if end in words and start <= words[end].start()
        }
        if places:
            yield tokens, places


def _is_other(candidate: str, word: str) -> bool:
    """Not a stop word, and not the same word with another ending."""
    is_word = _WORD.fullmatch(candidate) and candidate not in ENGLISH_STOP_WORDS
    return bool(is_word) and candidate[:4] != word[:4] and not candidate.startswith(word)


@dataclass(frozen=True)
class Guided:
    """Tries the swaps a handful at a time, and keeps a handful if the score falls.

    It sees only scores, at most `queries` for a text, and changes no more words than the blind
    attack of the same strength.
    """

    substitution: Substitution
    score: Scorer
    scorer: str
    """What identifies `score`, for the cache."""
    queries: int

    def __call__(self, texts: Sequence[str], strength: float, seed: int) -> list[str]:
        if not strength:
            return list(texts)
        settings = [self.substitution.model.revision, self.scorer, self.queries, strength, seed]
        return cached_attack(
            ["guided", *settings], texts, lambda new: self._search(new, strength, seed)
        )

    def _search(self, texts: list[str], strength: float, seed: int) -> list[str]:
        untried = self.substitution.swaps(texts)
        for text, swaps in zip(texts, untried, strict=True):
            random_for(text, seed).shuffle(swaps)
        allowed = [math.ceil(round(strength * len(swaps), 9)) for swaps in untried]
        # Twice the even share, since about half of the handfuls are given back.
        handfuls = [-(-2 * count // (self.queries - 1)) for count in allowed]
        accepted: list[list[Swap]] = [[] for _ in texts]
        lowest = self.score(texts).copy()
        for _ in range(self.queries - 1):
            trials = {}
            for row, swaps in enumerate(untried):
                if size := min(handfuls[row], allowed[row] - len(accepted[row]), len(swaps)):
                    trials[row] = sorted(accepted[row] + [swaps.pop() for _ in range(size)])
            if not trials:
                break
            scores = self.score([replace_spans(texts[row], edits) for row, edits in trials.items()])
            for (row, swaps), score in zip(trials.items(), scores, strict=True):
                if score < lowest[row]:
                    accepted[row], lowest[row] = swaps, score
        return [replace_spans(text, swaps) for text, swaps in zip(texts, accepted, strict=True)]
