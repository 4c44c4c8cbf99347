"""Scoring a document and its sentences.

A detector that scores words gives both. Any other scores the windows that slide over the
sentences, as Turnitin (2023) describes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from scipy.special import expit

from tasklab.context import current, using
from tasklab.detectors.description import Abstention
from tasklab.text.prose import Prose
from tasklab.text.segments import WORD, Span, count_words, sentence_spans
from tasklab.tools.detector import NamedDetector
from tasklab.tools.judging import judged_rows
from tasklab.util.console import progress
from tasklab.util.settings import check_settings, number, setting, whole

# Enough to fill the detector's batches, and few enough that their windows fit in memory.
_CHARACTERS_AT_ONCE = 500_000
_LONGEST_SENTENCE = 100


@dataclass(frozen=True)
class Document:
    id: int | str
    file: str
    prose: Prose
    machine_spans: Sequence[Sequence[int]] | None = None
    """Where it is labelled: the start and the end of each passage that a machine wrote."""
    group: str | None = None
    position: int | None = None

    @property
    def text(self) -> str:
        return self.prose.whole


@dataclass(frozen=True)
class VerdictRules:
    """All that decides a verdict besides the detector and the threshold."""

    min_sentences: int = setting(5, "The fewest sentences in a window (not for general).", whole())
    max_sentences: int = setting(10, "The most sentences in a window (not for general).")
    window_words: int = setting(
        200, "The words that a window should have (not for general).", whole()
    )
    share: float = setting(
        0.2,
        "Flag a document if over this share of its sentences score high (not for general).",
        number(0, below=1),
    )
    min_words: int = setting(
        300, "A shorter document gets no verdict (for general, only if you set it).", whole()
    )

    def check(self) -> None:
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

    def document_score(self, sentence_scores: np.ndarray) -> float:
        """Their 80th percentile, where `share` is 0.2."""
        may_pass = int(Fraction(str(self.share)) * len(sentence_scores))
        return float(np.sort(sentence_scores)[::-1][may_pass])


@dataclass(frozen=True)
class Scanned:
    document: Document
    abstained: Abstention | None
    score: float | None
    sentences: list[Span]
    """In the text that was judged."""
    scores: np.ndarray
    predicted: dict[str, Any] | None = None
    """What `predict` gives, from a detector that finds passages."""


def score_documents(
    detector: NamedDetector,
    documents: Sequence[Document],
    reasons: Sequence[Abstention | None],
    rules: VerdictRules,
    threshold: float | None = None,
) -> list[Scanned]:
    """`reasons` say why each is not judged. `threshold` replaces the detector's own."""
    sizes = np.cumsum([len(document.text) for document in documents]) // _CHARACTERS_AT_ONCE
    scanned: list[Scanned] = []
    with progress(total=len(documents), desc="Scanning", unit=" documents") as bar:
        for _, block in groupby(zip(sizes, documents, reasons, strict=True), lambda one: one[0]):
            _, own, why = zip(*block, strict=True)
            # What extractors memoised of each window is of no use to the next block.
            with using(memo=dict(current().memo)):
                if detector.finds_passages:
                    scanned += _by_words(detector, own, why, threshold)
                else:
                    scanned += _by_windows(detector, own, why, rules)
            bar.update(len(scanned) - bar.n)
    return scanned


def _by_words(
    detector: NamedDetector,
    documents: Sequence[Document],
    reasons: Sequence[Abstention | None],
    threshold: float | None,
) -> Iterator[Scanned]:
    rows = judged_rows(detector.scorer(), [one.prose for one in documents], reasons, threshold)
    for document, reason, row in zip(documents, reasons, rows, strict=True):
        sentences, means = [] if reason else sentence_spans(document.prose.text), []
        if sentences:
            (words,) = detector.scorer().score_words([document.prose.text]) or []
            means = [(own := words.within(*span)).sum() / max(1, len(own)) for span in sentences]
        yield Scanned(document, reason, row["score"], sentences, expit(means), row)


def _by_windows(
    detector: NamedDetector,
    documents: Sequence[Document],
    reasons: Sequence[Abstention | None],
    rules: VerdictRules,
) -> Iterator[Scanned]:
    """The sentences of a document that is only too short are still scored."""
    texts = [document.prose.text for document in documents]
    sentences = [
        _sentences(text) if reason in (None, "too_short") else []
        for text, reason in zip(texts, reasons, strict=True)
    ]
    windows = [
        rules.windows([count_words(text[start:end]) for start, end in bounds])
        for text, bounds in zip(texts, sentences, strict=True)
    ]
    spans = [
        [(bounds[window[0]][0], bounds[window[-1]][1]) for window in slid]
        for bounds, slid in zip(sentences, windows, strict=True)
    ]
    for at, scores in enumerate(detector.scorer().score_spans(texts, spans)):
        by_sentence = sentence_scores(windows[at], scores)
        score = None if reasons[at] else rules.document_score(by_sentence)
        yield Scanned(documents[at], reasons[at], score, sentences[at], by_sentence)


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
