"""tasklab from Python. These raise `UserError` where the command line exits."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tasklab.errors import require

if TYPE_CHECKING:
    import pandas as pd

    from tasklab.contracts import Extractor, Head
    from tasklab.record.run import Run


def run(
    overrides: Sequence[str] = (),
    *,
    features: Extractor | Sequence[Extractor | str] | None = None,
    head: Head | None = None,
    config_dir: str | Path | None = None,
) -> Run:
    """Run one experiment, given the overrides that the command line takes.

    `features` and `head` replace those of the config. A list of features may mix objects with the
    names of configs; the named ones come first in the concatenation.
    """
    from tasklab.experiment.configs import command_line, compose_config
    from tasklab.experiment.plan import make_plan
    from tasklab.experiment.run import run_experiment

    require(not isinstance(overrides, str), 'Pass a list of overrides: ["+experiment=sbert"].')
    objects: list[Extractor] = []
    if features is not None:
        listed: Sequence[Any] = features if isinstance(features, list | tuple) else [features]
        names = [part for part in listed if isinstance(part, str)]
        objects = [part for part in listed if not isinstance(part, str)]
        overrides = [*overrides, f"features=[{','.join(names)}]"]
    folder = None if config_dir is None else Path(config_dir)
    config, command = compose_config(overrides, folder), command_line(overrides, folder)
    return run_experiment(make_plan(config, objects, head, config_dir=folder, command=command))


def load_run(path: str | Path, *, trust: Collection[str | type] | str = ()) -> Run:
    """Open a run's folder. `trust` names the modules of your own that its detector may import."""
    from tasklab.record.run import Run

    return Run(path, trust)


def table(folder: str | Path = "results") -> pd.DataFrame:
    """The runs under `folder`, a row for each configuration, with scores as fractions."""
    import pandas as pd

    from tasklab.reports.ranking import compare, find_runs

    comparisons = compare(find_runs(Path(folder)))
    return pd.DataFrame([row for comparison in comparisons for row in comparison.records()])
