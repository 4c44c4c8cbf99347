"""What is said of each scanned document, and how often that is right where labels are known."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np

from tasklab.data.task import BINARY
from tasklab.evaluation.assessment import assess
from tasklab.evaluation.gold import GoldRows, Predictions
from tasklab.evaluation.intervals import Rate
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
    labelled = [
        one for one in scanned if one.document.machine_from is not None and not one.abstained
    ]
    if not labelled:
        return []
    sketches = Sketches.of([one.document.text for one in labelled])
    is_seen = np.any([sketches.found_in(known) for known in seen], axis=0)
    return list(compress(labelled, ~is_seen))


def error_rates(scanned: Sequence[Scanned], threshold: float) -> dict[str, Rate]:
    """A document is a machine's if any of it is, and a sentence if most of it is."""
    documents = [one.document for one in scanned]
    units = Sketches.of([d.text for d in documents]).units([d.group for d in documents])
    truths = [np.mean(one.sentences, axis=1) > one.document.machine_from for one in scanned]
    levels = {
        "documents": (
            GoldRows(1 * np.array([document.is_machine for document in documents]), units),
            np.array([one.score for one in scanned]),
        ),
        "sentences": (
            GoldRows(1 * np.concatenate(truths), units.repeat(list(map(len, truths)))),
            np.concatenate([one.scores for one in scanned]),
        ),
    }
    rates = {}
    for level, (gold, scores) in levels.items():
        result = assess(BINARY, gold, Predictions(labels=1 * (scores > threshold)))
        rates[f"{level}: recall"] = result.rate("recall")
        rates[f"{level}: false-positive rate"] = result.rate("fpr")
    return rates
