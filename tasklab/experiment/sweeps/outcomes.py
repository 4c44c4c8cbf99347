"""How each job of a sweep ended, and the account that the sweep gives at its end."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from tasklab.errors import UserError
from tasklab.util.console import printable
from tasklab.util.files import read_json, write_json

_FILE = "outcome.json"
_SWEEP_ONLY_KEYS = ("search=", "hydra.", "hydra/", "force=")


@dataclass
class Outcome:
    overrides: list[str]
    error: str | None = None
    run: str | None = None
    objective: float | None = None
    """The CV score, with higher being better."""
    score: str = ""

    def write(self, job_folder: Path) -> None:
        write_json(job_folder / _FILE, asdict(self))

    def command(self) -> str:
        """The overrides that run this job alone, quoted for a shell."""
        words = [
            word for word in self.overrides if not word.lstrip("+").startswith(_SWEEP_ONLY_KEYS)
        ]
        return shlex.join(words)


@dataclass(frozen=True)
class _Sweep:
    folder: Path
    results_dir: str
    is_search: bool


_started: list[_Sweep] = []


class SweepStart(Callback):
    """Learns the sweep's folder, which only Hydra knows."""

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        is_search = "optuna" in config.hydra.sweeper._target_
        if is_search and config.hydra.runtime.choices.get("cv") == "none":
            # Hydra swallows a callback's other exceptions.
            raise SystemExit("Error: a search maximises the CV score, so it cannot use cv=none.")
        _started.append(_Sweep(Path(config.hydra.sweep.dir), str(config.results_dir), is_search))


@contextmanager
def reporting_sweeps(flags: Sequence[str]) -> Iterator[None]:
    """If a sweep runs inside, print how it went, and fail if any of its jobs did."""
    _started.clear()
    try:
        yield
    except ValueError:
        # Optuna has no best trial to give when every one has failed.
        outcomes = read_outcomes(_started[0].folder) if _started else {}
        if not outcomes or not all(outcome.error for outcome in outcomes.values()):
            raise
    if _started:
        _report(_started[0], flags)


def read_outcomes(folder: Path) -> dict[int, Outcome]:
    """Those of the sweep in `folder`, by job number."""
    found = {int(f.parent.name): Outcome(**read_json(f)) for f in folder.glob(f"*/{_FILE}")}
    return dict(sorted(found.items()))


def _report(sweep: _Sweep, flags: Sequence[str]) -> None:
    outcomes = read_outcomes(sweep.folder)
    finished = [outcome for outcome in outcomes.values() if not outcome.error]
    print(f"\n{len(finished)} of {len(outcomes)} jobs finished.")
    if finished:
        print(f"Compare them: tasklab table {shlex.quote(sweep.results_dir)}")
    scored = [outcome for outcome in finished if outcome.objective is not None]
    if sweep.is_search and scored:
        best = max(scored, key=lambda outcome: outcome.objective or 0)
        print(f"Best CV {best.score} (optimistic, being the best):")
        print("  python -m tasklab", *map(shlex.quote, flags), best.command())
    failures = [
        f"  job {number} ({outcome.command()}): {printable(outcome.error)}"
        for number, outcome in outcomes.items()
        if outcome.error
    ]
    if failures:
        advice = "The same command runs only what is unfinished."
        raise UserError(
            "\n".join([f"{len(failures)} of {len(outcomes)} jobs failed:", *failures, advice])
        )
