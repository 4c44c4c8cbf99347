"""The attacks that need a model: paraphrase, and blind or guided substitution of words."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from tasklab.attacks.edits import QueryScores, choose
from tasklab.errors import require
from tasklab.models.devices import in_batches, send, token_budget
from tasklab.models.pretrained import FrozenModel
from tasklab.models.writer import Decoding, Writer, Written
from tasklab.text.segments import Span, replace_spans, sentence_spans
from tasklab.util.seeds import random_for

# A longer "sentence" is a list or a table, of which a paraphrase would keep little.
_LONGEST_SENTENCE = 600
_DECODING = Decoding(max_tokens=192, top_p=0.9, top_k=50)
# Left free, a small model copies most sentences, and the attack would flatter every detector.
_LONGEST_COPY = 5
# About 32 sentences with their replies.
_CPU_TOKENS = 7500

_WORD = re.compile(r"(?<![\w'\u2019-])[a-z]{3,}(?![\w'\u2019-])")
_CONTEXT_TOKENS = 254
_CANDIDATES = 20

Swap = tuple[Span, str]


@dataclass(frozen=True)
class Paraphraser(Writer):
    """Sentence by sentence, since a small model that is given a whole text summarises it."""

    prompt: str

    def __call__(self, texts: Sequence[str], strength: float, seed: int) -> list[str]:
        settings = ["paraphrase", self.prompt, strength, seed]
        return self.cached(
            "attacks", settings, texts, lambda new: self._reword(new, strength, seed)
        )

    def _reword(self, texts: list[str], strength: float, seed: int) -> Iterator[str]:
        chosen = {}
        for text in texts:
            spans = [(a, b) for a, b in sentence_spans(text) if b - a <= _LONGEST_SENTENCE]
            chosen[text] = [spans[n] for n in choose(len(spans), strength, random_for(text, seed))]
        written = self._written({text[a:b] for text in texts for a, b in chosen[text]}, seed)
        for text in texts:
            yield replace_spans(text, [((a, b), written[text[a:b]]) for a, b in chosen[text]])

    def _written(self, sentences: set[str], seed: int) -> dict[str, str]:
        """A sentence that does not fit, or comes back empty or unfinished, stays as it was."""
        written, room = {sentence: sentence for sentence in sentences}, self.room(_DECODING)
        prompts = {
            sentence: self.encode(self.prompt.replace("{text}", sentence), as_chat=True)
            for sentence in sorted(sentences, key=lambda sentence: (len(sentence), sentence))
        }
        ordered = [sentence for sentence, tokens in prompts.items() if len(tokens) <= room]
        require(ordered or not sentences, f"{self.key}: the model's context is too short.")

        def write(batch: list[int]) -> list[Written]:
            seeds = [random_for(ordered[position], seed).getrandbits(63) for position in batch]
            tokens = [prompts[ordered[position]] for position in batch]
            return self.write(tokens, seeds, _DECODING, _LONGEST_COPY)

        lengths = [len(prompts[sentence]) + _DECODING.max_tokens for sentence in ordered]
        replies = in_batches(lengths, token_budget(_CPU_TOKENS), write)
        for sentence, reply in zip(ordered, replies, strict=True):
            words = [] if reply.is_cut else reply.text.split()
            written[sentence] = " ".join(words) or sentence
        return written


class Substitution(FrozenModel):
    """Lower-case words other than stop words are replaced, so names and grammar stay."""

    def check(self) -> None:
        from transformers import MODEL_FOR_MASKED_LM_MAPPING

        require(
            type(self.config) in MODEL_FOR_MASKED_LM_MAPPING,
            f"{self.key} must be a masked language model, such as FacebookAI/roberta-base.",
        )

    def __call__(self, texts: Sequence[str], strength: float, seed: int) -> list[str]:
        return [
            replace_spans(
                text, [own[n] for n in choose(len(own), strength, random_for(text, seed))]
            )
            for text, own in zip(texts, self.swaps(texts), strict=True)
        ]

    def swaps(self, texts: Sequence[str]) -> list[list[Swap]]:
        """Cached, so that every strength, seed and detector shares one pass of the model."""
        return self.cached("attacks", "swaps", texts, self._offered)

    @torch.inference_mode()
    def _offered(self, texts: list[str]) -> list[list[Swap]]:
        """For each word that is one token, the likeliest other word.

        The model reads the word unmasked (Li et al., 2020), which keeps more of the meaning than
        a mask does, and takes one pass for all words.
        """
        tokenizer, network = self.tokenizer, self.network("AutoModelForMaskedLM")
        windows = [(n, *window) for n, text in enumerate(texts) for window in self._windows(text)]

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

    def _windows(self, text: str) -> Iterator[tuple[list[int], dict[int, re.Match[str]]]]:
        """Each window's tokens, and by their places the words that may be replaced."""
        encoded = self.tokenizer(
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
class Guided(Substitution):
    """Tries the swaps a handful at a time, and keeps a handful if the score falls.

    It sees only scores, at most `queries` for a text, and changes no more words than the blind
    attack of the same strength.
    """

    score: QueryScores
    scorer: str
    """What identifies `score`, for the cache."""
    queries: int

    def __call__(self, texts: Sequence[str], strength: float, seed: int) -> list[str]:
        settings = ["guided", self.scorer, self.queries, strength, seed]
        return self.cached(
            "attacks", settings, texts, lambda new: self._search(new, strength, seed)
        )

    def _search(self, texts: list[str], strength: float, seed: int) -> list[str]:
        untried = self.swaps(texts)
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
