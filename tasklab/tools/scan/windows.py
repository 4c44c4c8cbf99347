"""Scoring sentences by the windows that slide over them, as Turnitin (2023) describes.

A threshold for those scores comes from known-human documents, by split conformal prediction.
"""

import base64
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from fractions import Fraction
from itertools import compress, groupby, pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np

from tasklab.context import current, using
from tasklab.detectors.description import Abstention, Scope
from tasklab.detectors.loading import Probes
from tasklab.errors import UserError, first_line, require
from tasklab.text.duplicates import Sketches
from tasklab.text.segments import (
    WORD,
    Span,
    common_languages,
    count_words,
    languages_in,
    sentence_spans,
)
from tasklab.tools.detector import NamedDetector
from tasklab.util.console import progress, say
from tasklab.util.files import read_json, write_json
from tasklab.util.settings import check_settings, number, setting, whole

FORMAT = 2
# Enough to fill the detector's batches, and few enough that their windows fit in memory.
_CHARACTERS_AT_ONCE = 500_000
_LONGEST_SENTENCE = 100
# The rate holds for the documents as a whole, which says little of a language that few are in.
_LANGUAGE_SHARE = 0.1


@dataclass(frozen=True)
class Document:
    id: int | str
    file: str
    text: str
    machine_from: int | None = None
    """Where labelled: the character at which a machine takes over, or past the end for none."""
    group: str | None = None
    position: int | None = None

    @property
    def is_machine(self) -> bool:
        return self.machine_from is not None and self.machine_from <= len(self.text)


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

    def fewest_words(self, scope: Scope) -> int:
        return max(self.min_words, scope.min_words)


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
        """A percentile of its sentences' scores: the 80th, where `share` is 0.2."""
        may_pass = int(Fraction(str(self.rules.share)) * len(self.scores))
        return float(np.sort(self.scores)[::-1][may_pass])


def score_documents(
    detector: NamedDetector, documents: Sequence[Document], rules: Rules, scope: Scope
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
    detector: NamedDetector, documents: list[Document], rules: Rules, scope: Scope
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
    for index, scores in enumerate(detector.scorer().score_spans(texts, spans)):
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


def documents_needed(fpr: float) -> int:
    return math.ceil(1 / Fraction(str(fpr))) - 1


def conformal_threshold(scores: Sequence[float], fpr: float) -> float:
    """A further score of the same kind exceeds it with a probability of at most `fpr`."""
    return sorted(scores)[math.ceil((len(scores) + 1) * (1 - Fraction(str(fpr)))) - 1]


@dataclass(frozen=True)
class Calibration:
    """What `--save-calibration` stores."""

    threshold: float
    fpr: float
    source: str
    """The known-human text, as the user named it."""
    texts: list[str]
    """A digest of each document, by which one that is scanned again is known. No text is kept."""
    rules: Rules
    run: str
    detector: str
    """A digest of the saved detector. A forced rerun has the same name, and maybe other weights."""
    # Format 1 has none of these.
    languages: list[str] | None = None
    signatures: str = ""
    """In Base64. By these, a document is known again after small changes."""
    probes: dict[str, Any] | None = None
    """How the detector scored the probe texts when it was saved."""

    def sketches(self) -> Sketches:
        return Sketches.stored(self.texts, list(base64.b64decode(self.signatures)))

    def basis(self) -> str:
        return (
            f"{len(self.texts):,} human documents in {self.source}, for a false-positive rate of "
            f"{100 * self.fpr:g}%"
        )

    def save(self, path: Path, detector: NamedDetector) -> None:
        probes = asdict(Probes.of(detector.scorer()))
        write_json(path, {"format": FORMAT, **asdict(self), "probes": probes})

    @classmethod
    def load(cls, path: Path, detector: NamedDetector) -> Self:
        try:
            saved = read_json(path)
            is_known = saved.pop("format") <= FORMAT
            require(is_known, f"{path} was written by a newer tasklab. Upgrade to open it.")
            calibration = cls(**saved | {"rules": Rules(**saved["rules"])})
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise UserError(
                f"--calibration: {path} is not a saved calibration ({first_line(error)}). To make "
                "one, use --calibrate HUMAN_FILE --save-calibration FILE."
            ) from error
        number(0).check(f"The threshold in {path}", calibration.threshold)
        require(
            calibration.detector == detector.digest(),
            f"{path} was made for another detector, that of {calibration.run}. A threshold does "
            "not carry over: use --calibrate again.",
        )
        require(
            calibration.probes is None or Probes(**calibration.probes).match(detector.scorer()),
            f"The detector no longer gives the scores that it gave when {path} was made: its code, "
            "or a library, has changed since. Use --calibrate again.",
        )
        return calibration


def calibrate(
    detector: NamedDetector,
    documents: Sequence[Document],
    rules: Rules,
    scope: Scope,
    fpr: float,
    source: str,
) -> Calibration:
    """On those of the documents that can serve. It refuses if they are too few."""
    min_words = rules.fewest_words(scope)
    human = [document for document in documents if not document.is_machine]
    long = [document for document in human if count_words(document.text) >= min_words]
    named = [(document, languages_in(document.text)) for document in long]
    learnt = [(document, codes) for document, codes in named if scope.covers(codes)]
    languages = common_languages((c for _, c in learnt), _LANGUAGE_SHARE, documents_needed(fpr))
    common = [document for document, codes in learnt if scope.within(languages).covers(codes)]
    # A detector is surer of the texts that it learnt from, so they would set the threshold too low.
    sketches = Sketches.of([document.text for document in common])
    is_unseen = ~sketches.occur_in(detector.trained_on())
    by_unit = zip(sketches.units()[is_unseen], compress(common, is_unseen), strict=True)
    distinct = list(dict(by_unit).values())
    dropped = {
        "labelled as a machine's": len(documents) - len(human),
        f"under {min_words} words": len(human) - len(long),
        "in a language that the detector did not learn": len(long) - len(learnt),
        "in a language that few of the others are in": len(learnt) - len(common),
        "that the detector was trained on": len(common) - is_unseen.sum(),
        "repeated": is_unseen.sum() - len(distinct),
    }
    left_out = ", ".join(f"{count:,} {why}" for why, count in dropped.items() if count)
    aside = f" Left out: {left_out}." if left_out else ""
    require(
        len(distinct) >= documents_needed(fpr),
        f"--fpr {fpr:g} needs at least {documents_needed(fpr):,} human documents, and {source} has "
        f"{len(distinct):,}.{aside} Add documents, or raise --fpr.",
    )
    say(f"Calibrating on {len(distinct):,} documents.{aside}")
    scores = [one.score for one in score_documents(detector, distinct, rules, scope)]
    threshold = conformal_threshold(scores, fpr)
    require(
        threshold < 1,
        f"The detector is certain that a machine wrote some of the documents in {source}, so "
        "no threshold could flag anything. Check that they are human, or use another detector.",
    )
    sketches, digest = Sketches.of([document.text for document in distinct]), detector.digest()
    texts = [key.hex() for key in sketches.keys]
    signatures = base64.b64encode(sketches.signatures.tobytes()).decode()
    return Calibration(
        threshold, fpr, source, texts, rules, detector.name, digest, languages, signatures
    )
