"""What is said of each scanned document, and how often that is right where labels are known."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np

from tasklab.evaluation.intervals import Rate, rate, rate_of, resampled, widest
from tasklab.text.duplicates import Sketches
from tasklab.tools.scan.conformal import Conformal
from tasklab.tools.scan.windows import Scanned


def verdict_row(scanned: Scanned, calibration: Conformal | None) -> dict[str, Any]:
    """Without a verdict there is no `share`, and no sentence is `flagged`."""
    verdict: str = scanned.abstained or "uncalibrated"
    flags: list[bool | None] = [None] * len(scanned.scores)
    share = None
    if calibration and not scanned.abstained:
        passes = scanned.scores > calibration.threshold
        flags, share = passes.tolist(), float(passes.mean())
        # A calibration bounds false alarms and not misses, so it can clear no one.
        verdict = "machine" if scanned.score > calibration.threshold else "not_flagged"
    sentences = zip(scanned.sentences, scanned.scores.tolist(), flags, strict=True)
    return {
        "id": scanned.document.id,
        "file": scanned.document.file,
        "verdict": verdict,
        "abstained": scanned.abstained,
        "share": share,
        "score": None if scanned.abstained else scanned.score,
        "words": scanned.words,
        "threshold": calibration and calibration.threshold,
        "calibrated_on": calibration and calibration.basis(),
        "sentences": [
            {"start": start, "end": end, "score": score, "flagged": flag}
            for (start, end), score, flag in sentences
        ],
    }


def flat_verdict(row: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in row.items() if key != "sentences"}


def judged(scanned: Sequence[Scanned], *seen: Sketches) -> list[Scanned]:
    """Those with a label and a verdict. One that was learnt from would flatter the rates."""
    found = [one for one in scanned if one.document.machine_from is not None and not one.abstained]
    if not found:
        return []
    sketches = Sketches.of([one.document.text for one in found])
    is_seen = np.any([sketches.found_in(known) for known in seen], axis=0)
    return list(compress(found, ~is_seen))


def error_rates(scanned: Sequence[Scanned], threshold: float) -> dict[str, Rate]:
    """A document is a machine's if any of it is, and a sentence if most of it is."""
    is_machine = np.array([one.document.is_machine for one in scanned])
    is_flagged = np.array([one.score > threshold for one in scanned])
    truths = [np.mean(one.sentences, axis=1) > one.document.machine_from for one in scanned]
    sides = {"recall": True, "false-positive rate": False}
    rates = {f"documents: {k}": rate_of(is_flagged[is_machine == v]) for k, v in sides.items()}
    for name, side in sides.items():
        pairs = zip(scanned, truths, strict=True)
        flags = [one.scores[truth == side] > threshold for one, truth in pairs]
        rates[f"sentences: {name}"] = _clustered_rate([f for f in flags if len(f)])
    return rates


def _clustered_rate(flags: list[np.ndarray]) -> Rate:
    """A document's sentences err together, so whole documents are resampled."""
    flagged, totals = np.array([f.sum() for f in flags]), np.array([len(f) for f in flags])
    found = rate(flagged.sum(), totals.sum())
    if flags:
        units = np.arange(len(flags))
        bounds = resampled(lambda drawn: {"rate": drawn @ flagged / (drawn @ totals)}, units)
        found["interval"] = widest(found["interval"], bounds["rate"])
    return found
