"""A threshold from known-human documents, by split conformal prediction."""

from __future__ import annotations

import base64
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from fractions import Fraction
from itertools import compress
from pathlib import Path
from typing import Any

from tasklab.detectors.probes import Probes
from tasklab.detectors.scope import Scope
from tasklab.errors import UserError, first_line, require
from tasklab.record.run import Run
from tasklab.text.duplicates import Sketches
from tasklab.text.language import common_languages, languages_in
from tasklab.tools.scan.collection import Document
from tasklab.tools.scan.windows import Rules, Scanned, count_words
from tasklab.util.console import say
from tasklab.util.files import read_json, write_json
from tasklab.util.settings import number

FORMAT = 2
# The rate holds for the documents as a whole, which says little of a language that few are in.
_LANGUAGE_SHARE = 0.1


def documents_needed(fpr: float) -> int:
    return math.ceil(1 / Fraction(str(fpr))) - 1


def conformal_threshold(scores: Sequence[float], fpr: float) -> float:
    """A further score of the same kind exceeds it with a probability of at most `fpr`."""
    return sorted(scores)[math.ceil((len(scores) + 1) * (1 - Fraction(str(fpr)))) - 1]


def usable(
    documents: Sequence[Document],
    rules: Rules,
    fpr: float,
    name: str,
    trained_on: Sketches,
    scope: Scope,
) -> tuple[list[Document], list[str] | None]:
    """Those that can calibrate and their languages, or a refusal if they are too few."""
    min_words = rules.fewest_words(scope)
    human = [document for document in documents if not document.is_machine]
    long = [document for document in human if count_words(document.text) >= min_words]
    named = [(document, languages_in(document.text)) for document in long]
    learnt = [(document, codes) for document, codes in named if scope.covers(codes)]
    languages = common_languages((c for _, c in learnt), _LANGUAGE_SHARE, documents_needed(fpr))
    common = [document for document, codes in learnt if scope.within(languages).covers(codes)]
    # A detector is surer of the texts that it learnt from, so they would set the threshold too low.
    sketches = Sketches.of([document.text for document in common])
    is_unseen = ~sketches.found_in(trained_on)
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
        f"--fpr {fpr:g} needs at least {documents_needed(fpr):,} human documents, and {name} has "
        f"{len(distinct):,}.{aside} Add documents, or raise --fpr.",
    )
    say(f"Calibrating on {len(distinct):,} documents.{aside}")
    return distinct, languages


@dataclass(frozen=True)
class Conformal:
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

    @classmethod
    def fit(
        cls,
        scanned: Sequence[Scanned],
        fpr: float,
        source: str,
        languages: list[str] | None,
        run: Run,
    ) -> Conformal:
        threshold = conformal_threshold([one.score for one in scanned], fpr)
        require(
            threshold < 1,
            f"The detector is certain that a machine wrote some of the documents in {source}, so "
            "no threshold could flag anything. Check that they are human, or use another detector.",
        )
        sketches = Sketches.of([one.document.text for one in scanned])
        return cls(
            threshold,
            fpr,
            source,
            [key.hex() for key in sketches.keys],
            scanned[0].rules,
            run.path.name,
            run.detector_digest(),
            languages,
            base64.b64encode(sketches.signatures.tobytes()).decode(),
        )

    def sketches(self) -> Sketches:
        return Sketches.stored(self.texts, list(base64.b64decode(self.signatures)))

    def basis(self) -> str:
        return (
            f"{len(self.texts):,} human documents in {self.source}, for a false-positive rate of "
            f"{100 * self.fpr:g}%"
        )

    def save(self, path: Path, run: Run) -> None:
        probes = asdict(Probes.of(run.detector))
        write_json(path, {"format": FORMAT, **asdict(self), "probes": probes})

    @classmethod
    def load(cls, path: Path, run: Run) -> Conformal:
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
            calibration.detector == run.detector_digest(),
            f"{path} was made for another detector, that of {calibration.run}. A threshold does "
            "not carry over: use --calibrate again.",
        )
        require(
            calibration.probes is None or Probes(**calibration.probes).match(run.detector),
            f"The detector no longer gives the scores that it gave when {path} was made: its code, "
            "or a library, has changed since. Use --calibrate again.",
        )
        return calibration
