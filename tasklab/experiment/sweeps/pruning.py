"""Stopping a trial whose first folds are worse than those of earlier trials.

The bars are fixed before a batch is launched, so a search does not depend on which job is quickest,
and a job needs nothing of the study.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import fmean, quantiles

from tasklab.util.files import read_json, write_json

Folds = Sequence[Mapping[str, float]]

_FILE = "bars.json"
_FEWEST_TRIALS = 4
# A trial goes on while it is in the best third.
_PARTS = 3


class Pruned(Exception):
    def __init__(self, folds: list[dict[str, float]]) -> None:
        self.folds = folds


@dataclass(frozen=True)
class Bars:
    metric: str
    sign: int
    """1 if higher is better."""
    heights: list[float] = field(default_factory=list)
    """What the mean of the first fold, the first two and so on must reach, times `sign`."""

    def set_by(self, trials: Sequence[Folds]) -> "Bars":
        means, heights = list(map(self.running_means, trials)), []
        for fold in range(max(map(len, means), default=0)):
            if (
                len(rivals := [found[fold] for found in means if len(found) > fold])
                < _FEWEST_TRIALS
            ):
                break
            heights.append(quantiles(rivals, n=_PARTS, method="inclusive")[-1])
        return replace(self, heights=heights)

    def running_means(self, folds: Folds) -> list[float]:
        """Empty if a fold is too small for the metric."""
        if not all(self.metric in scores for scores in folds):
            return []
        values = [self.sign * scores[self.metric] for scores in folds]
        return [fmean(values[: count + 1]) for count in range(len(values))]

    def is_hopeless(self, folds: Folds) -> bool:
        means = self.running_means(folds)
        return 0 < len(means) <= len(self.heights) and means[-1] < self.heights[len(means) - 1]

    def write(self, job_folder: Path) -> None:
        write_json(job_folder / _FILE, asdict(self))

    @classmethod
    def read(cls, job_folder: Path) -> "Bars":
        """A job outside a search has none to reach."""
        file = job_folder / _FILE
        return cls(**read_json(file)) if file.exists() else cls("", 1)
