"""A threshold from known-human documents, by split conformal prediction."""

from __future__ import annotations

import math
from collections.abc import Container, Sequence
from dataclasses import asdict, dataclass
from fractions import Fraction
from pathlib import Path

from tasklab.documents.collection import Document
from tasklab.documents.windows import Rules, Scanned, count_words
from tasklab.errors import UserError, first_line, require, require_number
from tasklab.support.console import say
from tasklab.support.files import read_json, write_json

FORMAT = 1


def documents_needed(fpr: float) -> int:
    return math.ceil(1 / Fraction(str(fpr))) - 1


def conformal_threshold(scores: Sequence[float], fpr: float) -> float:
    """A further score of the same kind exceeds it with a probability of at most `fpr`."""
    return sorted(scores)[math.ceil((len(scores) + 1) * (1 - Fraction(str(fpr)))) - 1]


def usable(
    documents: Sequence[Document], rules: Rules, fpr: float, name: str, trained_on: Container[str]
) -> list[Document]:
    """Those that can calibrate, or a refusal if they are too few."""
    require_number("--fpr", fpr, 1e-6, below=1)
    human = [document for document in documents if not document.is_machine]
    long = [document for document in human if count_words(document.text) >= rules.min_words]
    # A detector is surer of the texts that it learnt from, so they would set the threshold too low.
    unseen = [document for document in long if document.key not in trained_on]
    distinct = list({document.key: document for document in unseen}.values())
    dropped = {
        "labelled as a machine's": len(documents) - len(human),
        f"under {rules.min_words} words": len(human) - len(long),
        "that the detector was trained on": len(long) - len(unseen),
        "repeated": len(unseen) - len(distinct),
    }
    left_out = ", ".join(f"{count:,} {why}" for why, count in dropped.items() if count)
    aside = f" Left out: {left_out}." if left_out else ""
    require(
        len(distinct) >= documents_needed(fpr),
        f"--fpr {fpr:g} needs at least {documents_needed(fpr):,} human documents, and {name} has "
        f"{len(distinct):,}.{aside} Add documents, or raise --fpr.",
    )
    say(f"Calibrating on {len(distinct):,} documents.{aside}")
    return distinct


@dataclass(frozen=True)
class Calibration:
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

    @classmethod
    def fit(
        cls, scanned: Sequence[Scanned], fpr: float, source: str, run: str, detector: str
    ) -> Calibration:
        threshold = conformal_threshold([own.score for own in scanned], fpr)
        require(
            threshold < 1,
            f"The detector is certain that a machine wrote some of the documents in {source}, so "
            "no threshold could flag anything. Check that they are human, or use another detector.",
        )
        texts = [own.document.key for own in scanned]
        return cls(threshold, fpr, source, texts, scanned[0].rules, run, detector)

    def basis(self) -> str:
        return (
            f"{len(self.texts):,} human documents in {self.source}, for a false-positive rate of "
            f"{100 * self.fpr:g}%"
        )

    def save(self, path: Path) -> None:
        write_json(path, {"format": FORMAT, **asdict(self)})

    @classmethod
    def load(cls, path: Path, detector: str) -> Calibration:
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
        require_number(f"The threshold in {path}", calibration.threshold, 0)
        require(
            calibration.detector == detector,
            f"{path} was made for another detector, that of {calibration.run}. A threshold does "
            "not carry over: use --calibrate again.",
        )
        return calibration
