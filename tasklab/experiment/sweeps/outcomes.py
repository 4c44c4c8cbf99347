"""How each job of a sweep ended, and the account that the sweep gives at its end."""

import shlex
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tasklab.errors import require
from tasklab.experiment.configs import own_overrides
from tasklab.util.console import printable
from tasklab.util.files import read_json, write_json

_FILE = "outcome.json"


@dataclass
class Outcome:
    overrides: list[str]
    error: str | None = None
    run: str | None = None
    """Its folder. A pruned trial has neither a run nor an error."""
    cv: dict[str, float] = field(default_factory=dict)
    folds: list[dict[str, float]] = field(default_factory=list)

    def write(self, job_folder: Path) -> None:
        write_json(job_folder / _FILE, asdict(self))

    def words(self) -> str:
        """The overrides that run this job alone, quoted for a shell."""
        return shlex.join(own_overrides(self.overrides))


def read_outcomes(folder: Path) -> dict[int, Outcome]:
    """Those of the sweep in `folder`, by job number."""
    found = {int(f.parent.name): Outcome(**read_json(f)) for f in folder.glob(f"*/{_FILE}")}
    return dict(sorted(found.items()))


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
