"""tasklab from Python. These raise `UserError` where the command line exits."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from tasklab.context import using
from tasklab.errors import disk_errors, require, suggestion
from tasklab.tools import build, fields_of
from tasklab.util.console import say

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from tasklab.contracts import Extractor
    from tasklab.record.run import Run
    from tasklab.tools.naming import Named, Trust

Data = Any
"""A path, a list of `Path`s, of texts or of rows, a Series or a DataFrame."""
Command = TypeVar("Command")


def run(
    overrides: Sequence[str] = (),
    *,
    features: Extractor | Sequence[Extractor | str] | None = None,
    head: Any = None,
    train: Data | None = None,
    dev: Data | None = None,
    test: Data | None = None,
    config_dir: str | Path | None = None,
) -> Run:
    """Run one experiment, given the overrides that the command line takes.

    `features` and `head` replace those of the config. A list of features may mix objects with the
    names of configs; the named ones come first in the concatenation. `head` may be a scikit-learn
    classifier. `train`, `dev` and `test` stand for the files of `dataset=files`.
    """
    from tasklab.experiment.configs import command_line, compose_config
    from tasklab.experiment.start import run_config

    require(not isinstance(overrides, str), 'Pass a list of overrides: ["+experiment=sbert"].')
    objects: list[Extractor] = []
    if features is not None:
        listed: Sequence[Any] = features if isinstance(features, list | tuple) else [features]
        names = [part for part in listed if isinstance(part, str)]
        objects = [part for part in listed if not isinstance(part, str)]
        overrides = [*overrides, f"features=[{','.join(names)}]"]
    if hasattr(head, "get_params") and not hasattr(head, "accepts"):
        from tasklab.heads.sklearn import Sklearn

        head = Sklearn.of(head)
    splits = {"train": train, "dev": dev, "test": test}
    given = {split: _locations(data, split) for split, data in splits.items() if data is not None}
    overrides = ["dataset=files", *overrides] if given else overrides
    folder = None if config_dir is None else Path(config_dir)
    config, command = compose_config(overrides, folder), command_line(overrides, folder)
    if not objects and head is None and not given:
        return run_config(config, folder, command)

    from tasklab.experiment.plan import make_plan
    from tasklab.experiment.run import run_experiment

    plan = make_plan(config, objects, head, config_dir=folder, command=command)
    done = run_experiment(plan.with_splits(given) if given else plan)
    done.given = {split: locations[0] for split, locations in given.items()}
    return done


def load_run(path: str | Path, *, trust: Trust = ()) -> Run:
    """Open a run's folder. `trust` names the modules of your own that its detector may import."""
    from tasklab.record.run import Run

    return Run(path, trust)


def predict(run: Named, data: Data, **options: Any) -> pd.DataFrame:
    """A row for each text. `options` are those of the command, such as `judge_all`."""
    from tasklab.tools.predict import Predict

    with _command(Predict, options, run=run, files=_locations(data), output=None) as command:
        rows = [
            command.flat_row(row)
            | {key: row[key] for key in ("passages", "left_out") if key in row}
            for piece in command.pieces()
            for row in piece
        ]
    return _frame(rows, command.files, command.positions).astype({"score": float})


def evaluate(
    runs: Named | Sequence[Named] | Mapping[str, Named],
    on: Data | Mapping[str, Data],
    **options: Any,
) -> pd.DataFrame:
    """A row for each detector and corpus. `on` is a corpus, a list of paths, or corpora by name.

    `options` are those of the command, such as `binary`, `human`, `by` and `force`.
    """
    from tasklab.tools.evaluate import Evaluate

    if isinstance(on, Mapping):
        on = {str(name): _location(data, str(name)) for name, data in on.items()}
    else:
        are_paths = isinstance(on, list | tuple) and all(isinstance(d, str | Path) for d in on)
        on = list(map(_location, on if are_paths else [on]))
    with _command(Evaluate, options, runs=runs, on=on, json=False) as command:
        pairs = command()
        command.log()
    return _frame(
        [
            {"name": one.title, "trained_on": one.training_data}
            | {key: getattr(e.record, key) for key in ("data", "rows", "left_out")}
            | e.record.metrics
            | {"run": one.run and str(one.run.path), "path": str(e.path)}
            for one, e in pairs
        ]
    )


def explain(run: Named, data: Data | None = None, **options: Any) -> pd.DataFrame:
    """The features that a detector relies on or, with `data`, what moves each text's score."""
    from tasklab.tools.explain import Explain

    files = [] if data is None else _locations(data)
    with _command(Explain, options, run=run, files=files, format=None, output=None) as command:
        return _frame(command.records())


def scan(
    run: Named, documents: Data, *, calibrate: Data | None = None, **options: Any
) -> pd.DataFrame:
    """A row for each document, with its `sentences`. `options` are those of the command."""
    from tasklab.tools.scan import Scan

    options["calibrate"] = None if calibrate is None else _location(calibrate, "calibrate")
    with _command(Scan, options, run=run, documents=_locations(documents)) as command:
        command.scan()
    require(not command.problems, "\n".join(command.problems))
    say("\n".join(command.notes))
    positions = [one.document.position for one in command.scanned]
    return _frame(command.rows, command.documents, positions)


def audit(
    run: Named | Sequence[Named] | Mapping[str, Named],
    data: Data,
    output: str | Path | None = None,
    **options: Any,
) -> pd.DataFrame:
    """A row for each attack and strength. All of audit.json is in the frame's `attrs`.

    With several detectors, a column `detector` names each, and `attrs` has an audit by each name.
    """
    import pandas as pd

    from tasklab.tools.audit import Audit

    with _command(Audit, options, runs=run, file=_location(data), output=output) as command:
        reports = command()
    rows = [
        ({"detector": name} if len(reports) > 1 else {}) | row
        for name, one in reports.items()
        for row in one["attacks"]
        or [{"attack": "none", "false_accusations": one["false_accusations"]}]
    ]
    frame = pd.json_normalize(rows)
    frame.attrs = next(iter(reports.values())) if len(reports) == 1 else reports
    return frame


def check(data: Data, **options: Any) -> pd.DataFrame:
    """Print the report, and return a row for each text: its label as read, length and copies.

    `options` are those of the command: `human`, `binary` and `column`.
    """
    from tasklab.tools.check import Check

    with _command(Check, options, files=_locations(data)) as command:
        command.main()
        return _frame(command.rows(), command.files, command.positions)


def table(folder: str | Path | Sequence[str | Path] = "results", **options: Any) -> pd.DataFrame:
    """The runs under `folder`, a row for each configuration, with scores as fractions.

    `options` are those of the command: `metric`, `names`, `against`, `by`, `errors` and so on.
    """
    from tasklab.tools.table import Tables

    with _command(Tables, options, folders=folder, format=None, output=None) as command:
        return _frame(command.records())


def plot(
    kind: str, folder: str | Path | Sequence[str | Path] = "results", **options: Any
) -> Figure:
    """A matplotlib figure. `options` are those of the command."""
    from tasklab.tools.table import Plot

    with _command(Plot, options, kind=kind, folders=folder, output=None) as command:
        return command.figure()


@contextmanager
def _command(kind: type[Command], options: Mapping[str, Any], /, **own: Any) -> Iterator[Command]:
    """`own` are the fields that the function sets itself, and that no keyword may name."""
    from tasklab.util.seeds import generators_restored

    known = [declared.name for declared in fields_of(kind) if declared.name not in own]
    for name in options:
        require(name in known, f"There is no option {name!r}.{suggestion(name, known)}")
    with disk_errors(), generators_restored(), using():
        yield build(kind, {**options, **own})


def _locations(data: Data, name: str = "data") -> list[str]:
    """A list of strings is texts, so several files are given as `Path`s."""
    from tasklab.data.formats.records import InMemory

    are_files = isinstance(data, list | tuple) and data and all(isinstance(d, Path) for d in data)
    return [InMemory.or_path(one, name) for one in (data if are_files else [data])]


def _location(data: Data, name: str = "data") -> str:
    first, *others = _locations(data, name)
    require(not others, f"{name} takes one file, and got {len(others) + 1}. Join them.")
    return first


def _frame(
    rows: Sequence[Any], locations: Sequence[str] = (), positions: Sequence[int | None] = ()
) -> pd.DataFrame:
    """Under the index of the frame that the rows came from, by their `positions` in it."""
    import pandas as pd

    given = getattr(locations[0], "frame", None) if locations else None
    return pd.DataFrame(rows, index=None if given is None else given.index[list(positions)])
