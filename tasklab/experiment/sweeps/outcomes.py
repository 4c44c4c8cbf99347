"""What a sweep and its jobs tell each other in files: when to prune, and how each job ended."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import fmean, quantiles
from typing import Any

from tasklab.errors import require
from tasklab.experiment.configs import own_overrides
from tasklab.util.console import printable
from tasklab.util.files import read_json, write_json

Folds = Sequence[Mapping[str, float]]

_OUTCOME, _THRESHOLDS = "outcome.json", "thresholds.json"
_FEWEST_TRIALS = 4
# A trial goes on while it is in the best third.
_PARTS = 3


@dataclass
class Outcome:
    overrides: list[str]
    error: str | None = None
    run: str | None = None
    """Its folder. A pruned trial has neither a run nor an error."""
    cv: dict[str, float] = field(default_factory=dict)
    folds: list[dict[str, float]] = field(default_factory=list)

    def write(self, job_folder: Path) -> None:
        write_json(job_folder / _OUTCOME, asdict(self))

    def words(self) -> str:
        """The overrides that run this job alone, quoted for a shell."""
        return shlex.join(own_overrides(self.overrides))


def read_outcomes(folder: Path) -> dict[int, Outcome]:
    """Those of the sweep in `folder`, by job number."""
    files = {int(file.parent.name): file for file in folder.glob(f"*/{_OUTCOME}")}
    return {number: Outcome(**read_json(files[number])) for number in sorted(files)}


def report_grid(config: Any) -> None:
    outcomes = read_outcomes(Path(config.hydra.sweep.dir))
    finished = sum(not outcome.error for outcome in outcomes.values())
    print(f"\n{finished} of {len(outcomes)} jobs finished.")
    if finished:
        print(f"Compare them: tasklab table {shlex.quote(str(config.results_dir))}")
    require(finished == len(outcomes), failures(outcomes))


def failures(outcomes: Mapping[int, Outcome]) -> str:
    lines = [
        f"  job {number} ({outcome.words()}): {printable(outcome.error)}"
        for number, outcome in outcomes.items()
        if outcome.error
    ]
    advice = "The same command runs only what is unfinished."
    return "\n".join([f"{len(lines)} of {len(outcomes)} jobs failed:", *lines, advice])


class Pruned(Exception):
    def __init__(self, folds: list[dict[str, float]]) -> None:
        self.folds = folds


@dataclass(frozen=True)
class PruningThresholds:
    """They stop a trial whose first folds are worse than those of earlier trials.

    They are fixed before a batch is launched, so a search does not depend on which job is quickest,
    and a job needs nothing of the study.
    """

    metric: str
    sign: int
    """1 if higher is better."""
    thresholds: list[float] = field(default_factory=list)
    """What the mean of the first fold, the first two and so on must reach, times `sign`."""

    def from_trials(self, trials: Sequence[Folds]) -> "PruningThresholds":
        means, thresholds = list(map(self.running_means, trials)), []
        for fold in range(max(map(len, means), default=0)):
            earlier_trials = [trial[fold] for trial in means if len(trial) > fold]
            if len(earlier_trials) < _FEWEST_TRIALS:
                break
            thresholds.append(quantiles(earlier_trials, n=_PARTS, method="inclusive")[-1])
        return replace(self, thresholds=thresholds)

    def running_means(self, folds: Folds) -> list[float]:
        """Empty if a fold is too small for the metric."""
        if not all(self.metric in scores for scores in folds):
            return []
        values = [self.sign * scores[self.metric] for scores in folds]
        return [fmean(values[: count + 1]) for count in range(len(values))]

    def should_prune(self, folds: Folds) -> bool:
        means = self.running_means(folds)
        return (
            0 < len(means) <= len(self.thresholds) and means[-1] < self.thresholds[len(means) - 1]
        )

    def write(self, job_folder: Path) -> None:
        write_json(job_folder / _THRESHOLDS, asdict(self))

    @classmethod
    def read(cls, job_folder: Path) -> "PruningThresholds":
        """A job outside a search has none to reach."""
        file = job_folder / _THRESHOLDS
        return cls(**read_json(file)) if file.exists() else cls("", 1)
