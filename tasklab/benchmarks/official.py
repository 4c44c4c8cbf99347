"""The assessment of labelled rows, with a benchmark's own metrics among the usual ones."""

import numpy as np

from tasklab.benchmarks import BENCHMARKS
from tasklab.benchmarks.semeval.tracks import LANGUAGES
from tasklab.evaluation.assessment import Assessment, assess
from tasklab.evaluation.gold import GoldRows
from tasklab.evaluation.intervals import resampled, widest, wilson
from tasklab.evaluation.tasks.base import Evaluation


def assess_on(
    benchmark: str | None, evaluation: Evaluation, facts: GoldRows, probabilities: np.ndarray
) -> Assessment:
    found = assess(evaluation, facts, probabilities, LANGUAGES)
    if benchmark and evaluation.task.is_binary:
        weighted = BENCHMARKS[benchmark].scores(
            facts, evaluation.task.machine_scores(probabilities)
        )
        if values := weighted(None):
            found.scores.values |= values
            for name, (low, high) in resampled(weighted, facts.units).items():
                # A perfect score is the same in every resample, and is no more certain for that.
                share = wilson(round(values[name] * len(facts.units)), len(facts.units))
                found.intervals[name] = widest([low, high], share if low == high else None)
        for name in set(BENCHMARKS[benchmark].official) - found.scores.values.keys():
            found.scores.undefined.setdefault(name, "too few human or machine rows")
    return found
