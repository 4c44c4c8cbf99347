"""Scoring sentences by the windows that slide over them, as Turnitin (2023) describes."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby, pairwise

import numpy as np

from tasklab.context import current, using
from tasklab.detectors.base import Detector
from tasklab.detectors.scope import Abstention, Scope
from tasklab.text.segments import WORD, Span, count_words, sentence_spans
from tasklab.tools.scan.collection import Document
from tasklab.util.console import progress
from tasklab.util.settings import check_settings, number, setting, whole

# Enough to fill the detector's batches, and few enough that their windows fit in memory.
_CHARACTERS_AT_ONCE = 500_000
_LONGEST_SENTENCE = 100


@dataclass(frozen=True)
class Rules:
    """All that decides a verdict besides the detector and the threshold."""

    min_sentences: int = setting(5, "The fewest sentences in a window.", whole())
    max_sentences: int = setting(10, "The most sentences in a window.")
    window_words: int = setting(200, "Between those, a window grows to this many words.", whole())
    share: float = setting(
        0.2, "Flag a document in which a larger share of sentences is flagged.", number(0, below=1)
    )
    min_words: int = setting(300, "A shorter document gets no verdict.", whole())

    def __post_init__(self) -> None:
        check_settings(self, "--")
        whole(self.min_sentences, 100).check(
            "--max-sentences, given --min-sentences,", self.max_sentences
        )

    def windows(self, lengths: Sequence[int]) -> list[range]:
        """Each starts a sentence later, and grows until it has enough words or sentences."""
        before = np.cumsum([0, *lengths])
        enough = np.searchsorted(before, before[:-1] + self.window_words)
        windows = []
        for start, end in enumerate(enough.tolist()):
            size = min(max(end - start, self.min_sentences), self.max_sentences)
            windows.append(range(start, min(start + size, len(lengths))))
            if windows[-1].stop == len(lengths):
                break
        return windows

    def fewest_words(self, scope: Scope) -> int:
        return max(self.min_words, scope.min_words)

    def allowed(self, sentences: int) -> int:
        """The most sentences that may pass the threshold in a document that is not flagged."""
        return int(Fraction(str(self.share)) * sentences)


@dataclass(frozen=True)
class Scanned:
    document: Document
    rules: Rules
    words: int
    sentences: list[Span]
    scores: np.ndarray
    abstained: Abstention | None = None

    @property
    def score(self) -> float:
        """The lowest threshold that leaves the document unflagged."""
        return float(np.sort(self.scores)[::-1][self.rules.allowed(len(self.scores))])


def score_documents(
    detector: Detector, documents: Sequence[Document], rules: Rules, scope: Scope
) -> list[Scanned]:
    """A document in a language outside `scope` is not scored at all."""
    sizes = np.cumsum([len(document.text) for document in documents]) // _CHARACTERS_AT_ONCE
    scanned: list[Scanned] = []
    with progress(total=len(documents), desc="Scanning", unit=" documents") as bar:
        for _, block in groupby(zip(sizes, documents, strict=True), key=lambda pair: pair[0]):
            # What extractors memoised of each window is of no use to the next block.
            with using(memo=dict(current().memo)):
                scanned += _scan_block(detector, [document for _, document in block], rules, scope)
            bar.update(len(scanned) - bar.n)
    return scanned


def _scan_block(
    detector: Detector, documents: list[Document], rules: Rules, scope: Scope
) -> list[Scanned]:
    texts = [document.text for document in documents]
    is_foreign = [scope.is_foreign(text) for text in texts]
    sentences = [
        [] if foreign else _sentences(text) for text, foreign in zip(texts, is_foreign, strict=True)
    ]
    windows = [
        rules.windows([count_words(text[start:end]) for start, end in bounds])
        for text, bounds in zip(texts, sentences, strict=True)
    ]
    spans = [
        [(bounds[window[0]][0], bounds[window[-1]][1]) for window in slid]
        for bounds, slid in zip(sentences, windows, strict=True)
    ]
    scanned = []
    for index, scores in enumerate(detector.score_spans(texts, spans)):
        words = count_words(texts[index])
        reason: Abstention | None = "language" if is_foreign[index] else None
        if words < rules.fewest_words(scope):
            reason = reason or "too_short"
        by_sentence = sentence_scores(windows[index], scores)
        scanned.append(
            Scanned(documents[index], rules, words, sentences[index], by_sentence, reason)
        )
    return scanned


def _sentences(text: str) -> list[Span]:
    """A list or a transcript without full stops is cut evenly, so that windows stay bounded."""
    spans = []
    for start, end in sentence_spans(text):
        starts = [word.start() for word in WORD.finditer(text, start, end)]
        parts = -(-len(starts) // _LONGEST_SENTENCE)
        cuts = [starts[len(starts) * part // parts] for part in range(1, parts)]
        spans += [(a, a + len(text[a:b].rstrip())) for a, b in pairwise([start, *cuts, end])]
    return spans


def sentence_scores(windows: Sequence[range], scores: np.ndarray) -> np.ndarray:
    """A window counts most for the sentence at its middle, and least for those at its ends."""
    totals, weights = np.zeros((2, windows[-1].stop if windows else 0))
    for window, score in zip(windows, scores, strict=True):
        centrality = np.bartlett(len(window) + 2)[1:-1]
        totals[window.start : window.stop] += centrality * score
        weights[window.start : window.stop] += centrality
    return np.asarray(totals / weights)
