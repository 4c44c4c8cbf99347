"""The assessment of labelled rows, with a benchmark's own metrics among the usual ones."""

import numpy as np

from tasklab.benchmarks import BENCHMARKS
from tasklab.benchmarks.semeval.tracks import LANGUAGES
from tasklab.evaluation.assessment import Assessment, assess
from tasklab.evaluation.facts import Facts
from tasklab.evaluation.intervals import resampled
from tasklab.evaluation.tasks.base import Evaluation


def assess_on(
    benchmark: str | None, evaluation: Evaluation, facts: Facts, probabilities: np.ndarray
) -> Assessment:
    found = assess(evaluation, facts, probabilities, LANGUAGES)
    if benchmark and evaluation.task.is_binary:
        weighted = BENCHMARKS[benchmark].scores(
            facts, evaluation.task.machine_scores(probabilities)
        )
        if values := weighted(None):
            found.scores.values |= values
            found.intervals.update(resampled(weighted, facts.units))
        for name in set(BENCHMARKS[benchmark].official) - found.scores.values.keys():
            found.scores.undefined.setdefault(name, "too few human or machine rows")
    return found
