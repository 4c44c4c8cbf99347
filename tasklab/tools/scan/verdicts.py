"""What is said of each scanned document, and how often that is right where labels are known."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
from scipy.stats import binomtest

from tasklab.evaluation.intervals import resampled
from tasklab.text.duplicates import Sketches
from tasklab.tools.scan.conformal import Calibration
from tasklab.tools.scan.windows import Scanned


def verdict_row(scanned: Scanned, calibration: Calibration | None) -> dict[str, Any]:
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
    sketches = Sketches.of([one.document.text for one in found])
    is_seen = np.any([sketches.found_in(known) for known in seen], axis=0)
    return list(compress(found, ~is_seen))


def error_rates(scanned: Sequence[Scanned], threshold: float) -> list[dict[str, Any]]:
    """A document is a machine's if any of it is, and a sentence if most of it is."""
    is_machine = np.array([own.document.is_machine for own in scanned])
    is_flagged = np.array([own.score > threshold for own in scanned])
    truths = [np.mean(own.sentences, axis=1) > own.document.machine_from for own in scanned]
    rates = []
    for name, side in (("recall", True), ("false-positive rate", False)):
        on_side = is_machine == side
        rates.append(_rate("documents", name, is_flagged[on_side], np.ones(on_side.sum())))
        pairs = zip(scanned, truths, strict=True)
        flags = [own.scores[truth == side] > threshold for own, truth in pairs]
        counts = np.array([(own.sum(), len(own)) for own in flags]).reshape(-1, 2)
        rates.append(_rate("sentences", name, *counts[counts[:, 1] > 0].T))
    return sorted(rates, key=lambda rate: rate["of"])


def _rate(of: str, name: str, flagged: np.ndarray, totals: np.ndarray) -> dict[str, Any]:
    """From each document's counts. Its sentences err together, so whole documents are resampled."""
    found = {"of": of, "name": name, "flagged": int(flagged.sum()), "total": int(totals.sum())}
    if not len(totals):
        return found | {"rate": None, "interval": None}
    low, high = binomtest(int(flagged.sum()), int(totals.sum())).proportion_ci(method="exact")
    if of == "sentences":
        units = np.arange(len(totals))
        bounds = resampled(lambda drawn: {name: drawn @ flagged / (drawn @ totals)}, units)[name]
        low, high = min(low, bounds[0]), max(high, bounds[1])
    return found | {"rate": float(flagged.sum() / totals.sum()), "interval": [low, high]}
