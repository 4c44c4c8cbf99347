"""A threshold from known-human documents, by split conformal prediction, and its file."""

import base64
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from fractions import Fraction
from itertools import compress
from pathlib import Path
from typing import Any, Self

from tasklab.detectors.description import Abstention, Scope
from tasklab.detectors.loading import Probes
from tasklab.errors import UserError, first_line, require
from tasklab.text.duplicates import Sketches
from tasklab.text.segments import common_languages, languages_in
from tasklab.tools.detector import NamedDetector
from tasklab.tools.scan.windows import Document, VerdictRules, score_documents
from tasklab.util.console import say
from tasklab.util.files import read_json, write_json
from tasklab.util.settings import number

FORMAT = 2
# The rate holds for the documents as a whole, which says little of a language that few are in.
_LANGUAGE_SHARE = 0.1
# A detector with a target FPR scales its scores so that this threshold gives that rate.
_OWN_THRESHOLD = 0.5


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
    rules: VerdictRules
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
            f"{len(self.texts):,} human documents in {self.source}, so that at most "
            f"{100 * self.fpr:g}% of similar ones are flagged, on average"
        )

    def save(self, path: Path, detector: NamedDetector) -> None:
        probes = asdict(Probes.of(detector.run.detector)) if detector.run else None
        write_json(path, {"format": FORMAT, **asdict(self), "probes": probes})

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            saved = read_json(path)
            is_known = saved.pop("format") <= FORMAT
            require(is_known, f"{path} was written by a newer tasklab. Upgrade to open it.")
            calibration = cls(**saved | {"rules": VerdictRules(**saved["rules"])})
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise UserError(
                f"--calibration: {path} is not a saved calibration ({first_line(error)}). To make "
                "one, use --calibrate HUMAN_FILE --save-calibration FILE."
            ) from error
        number(-math.inf).check(f"The threshold in {path}", calibration.threshold)
        return calibration

    def check(self, detector: NamedDetector, path: Path) -> None:
        require(
            self.detector == detector.digest(),
            f"{path} was made for another detector, that of {self.run}. A threshold does not "
            "carry over: use --calibrate again.",
        )
        require(
            not (self.probes and detector.run)
            or Probes(**self.probes).match(detector.run.detector),
            f"The detector no longer gives the scores that it gave when {path} was made: its code, "
            "or a library, has changed since. Use --calibrate again.",
        )


def calibrate(
    detector: NamedDetector,
    documents: Sequence[Document],
    rules: VerdictRules,
    scope: Scope,
    reasons: Sequence[Abstention | None],
    fpr: float,
    source: str,
) -> Calibration:
    """On those of the documents that can serve. `reasons` say why each would not be judged."""
    pairs = [pair for pair in zip(documents, reasons, strict=True) if not pair[0].machine_spans]
    human = [document for document, _ in pairs]
    prose = [document for document, reason in pairs if reason != "not_prose"]
    long = [document for document, reason in pairs if reason not in ("not_prose", "too_short")]
    named = [(document, languages_in(document.prose.text)) for document in long]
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
        "without running prose": len(human) - len(prose),
        f"under {scope.min_words} words": len(prose) - len(long),
        "in a language that the detector did not learn": len(long) - len(learnt),
        "in a language that few of the others are in": len(learnt) - len(common),
        "that the detector was trained on": len(common) - is_unseen.sum(),
        "repeated": is_unseen.sum() - len(distinct),
    }
    left_out = ", ".join(f"{count:,} {why}" for why, count in dropped.items() if count)
    aside = f" Left out: {left_out}." if left_out else ""
    percent = -(-100 // (len(distinct) + 1))
    lenient = f", or accept {percent}% with --fpr {percent / 100:g}" if percent <= 10 else ""
    require(
        len(distinct) >= documents_needed(fpr),
        f"A threshold that flags at most {100 * fpr:g}% of human documents needs at least "
        f"{documents_needed(fpr):,} of them, and '{source}' has {len(distinct):,}.{aside} Add "
        f"documents{lenient}.",
    )
    say(f"Calibrating on {len(distinct):,} documents.{aside}")
    scanned = score_documents(detector, distinct, [None] * len(distinct), rules)
    threshold = conformal_threshold([one.score or 0.0 for one in scanned], fpr)
    if detector.finds_passages and detector.target_fpr and threshold < _OWN_THRESHOLD:
        # Known essays are often rougher than new ones, and the ablest writers would pay for that.
        say("These documents would allow a lower threshold than the detector's own, which is kept.")
        threshold = _OWN_THRESHOLD
    require(
        threshold < 1 or not detector.output.has_probabilities,
        f"The detector is certain that a machine wrote some of the documents in {source}, so "
        "no threshold could flag anything. Check that they are human, or use another detector.",
    )
    sketches, digest = Sketches.of([document.text for document in distinct]), detector.digest()
    texts = [key.hex() for key in sketches.keys]
    signatures = base64.b64encode(sketches.signatures.tobytes()).decode()
    return Calibration(
        threshold, fpr, source, texts, rules, detector.name, digest, languages, signatures
    )
