"""tasklab from Python. These raise `UserError` where the command line exits."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tasklab.context import using
from tasklab.errors import disk_errors, require, suggestion
from tasklab.util.console import say

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from tasklab.contracts import Extractor
    from tasklab.data.labels import Human
    from tasklab.data.reader import Columns
    from tasklab.record.evaluation import Evaluated
    from tasklab.record.run import Run

Data = Any
"""A path, a list of `Path`s, of texts or of rows, a Series or a DataFrame."""
Trust = Collection[str | type] | str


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


def predict(
    run: Run | str | Path,
    data: Data,
    *,
    trust: Trust = (),
    **options: Any,
) -> pd.DataFrame:
    """A row for each text. `options` are those of the verb: `judge_all` and `column`."""
    from tasklab.tools.predict import Prediction

    opened, locations = _opened(run, trust), _locations(data)
    prediction = Prediction(opened, locations, **_checked(options, Prediction))
    task = opened.record.dataset.evaluation().task
    with _verb():
        rows = [task.flat_row(row) for piece in prediction.pieces() for row in piece]
    say("\n".join(prediction.summary))
    return _frame(rows, locations, prediction.positions).astype({"score": float})


def evaluate(
    runs: Run | str | Path | Sequence[Run | str | Path],
    on: Data | Mapping[str, Data],
    **options: Any,
) -> pd.DataFrame:
    """A row for each run and corpus. `on` is a corpus, a list of paths, or corpora by name.

    `options` are those of the verb: `binary`, `human`, `by`, `column`, `force`, `trust` and so on.
    """
    import pandas as pd

    from tasklab.tools.evaluate.corpora import named

    given: list[tuple[str | None, str]]
    if isinstance(on, Mapping):
        given = [(str(name), _location(data, str(name))) for name, data in on.items()]
    elif isinstance(on, str | Path) or (
        isinstance(on, list | tuple) and all(isinstance(d, str | Path) for d in on)
    ):
        given = [named(_location(path)) for path in (on if isinstance(on, list | tuple) else [on])]
    else:
        given = [(None, _location(on))]
    listed = runs if isinstance(runs, list | tuple) else [runs]
    evaluated = evaluations(listed, given, **_checked(options, evaluations))
    return pd.DataFrame(
        {"name": run.record.title, "trained_on": run.record.dataset.title, "data": e.cell.data}
        | {"rows": e.cell.rows, "left_out": e.cell.left_out, **e.cell.metrics}
        | {"run": str(run.path), "path": str(e.path)}
        for run, e in evaluated
    )


def evaluations(
    runs: Sequence[Any],
    on: Sequence[tuple[str | None, str]],
    *,
    binary: bool = False,
    human: Human = None,
    by: Sequence[str] = (),
    column: Columns = (),
    force: bool = False,
    trust: Trust = (),
    results_dir: str | Path | None = None,
    project: str = "tasklab",
) -> list[tuple[Run, Evaluated]]:
    """The work of `evaluate`, for the function and the verb."""
    from tasklab.data.formats.records import column_name
    from tasklab.experiment.tracking import Tracker, Tracking
    from tasklab.reports.systems import find_runs
    from tasklab.tools.evaluate.corpora import find_corpora
    from tasklab.tools.evaluate.evaluate import Evaluate

    listed = []
    for one in runs:
        holds_runs = (
            isinstance(one, str | Path)
            and Path(one).is_dir()
            and not Path(one, "result.json").exists()
            and one != "general"
        )
        listed += [found.path for found in find_runs(Path(one))] if holds_runs else [one]
    opened = {run.record.hash: run for run in (_opened(one, trust) for one in listed)}
    require(opened and on, "Name at least one run and one corpus.")
    with _verb():
        corpora = find_corpora(on, column, list(map(column_name, by)), human)
        folder = None if results_dir is None else Path(results_dir)
        work = Evaluate(list(opened.values()), corpora, binary, force, folder)
        found = work()
    if new := [(run.record, one.cell) for run, one in found if one in work.new]:
        Tracker(Tracking(project=project), work.folder_of(found[0][0])).log_evaluations(new)
    return found


def scan(
    run: Run | str | Path,
    documents: Data,
    *,
    calibrate: Data | None = None,
    trust: Trust = (),
    **options: Any,
) -> pd.DataFrame:
    """A row for each document, with its `sentences`. `options` are those of the verb."""
    from dataclasses import fields

    from tasklab.tools.scan.scan import Scan
    from tasklab.tools.scan.windows import Rules

    options = _checked(options, Scan, Rules)
    rules = {f.name: options.pop(f.name) for f in fields(Rules) if f.name in options}
    for key in options.keys() & {"html", "output", "calibration", "save_calibration"}:
        options[key] = Path(options[key])
    known = None if calibrate is None else _location(calibrate, "calibrate")
    locations = _locations(documents)
    with _verb():
        findings = Scan(calibrate=known, rules=rules, **options)(_opened(run, trust), locations)
    require(not findings.problems, "\n".join(findings.problems))
    say("\n".join(findings.notes))
    return _frame(findings.rows, locations, [one.document.position for one in findings.scanned])


def audit(
    run: Run | str | Path,
    data: Data,
    output: str | Path | None = None,
    *,
    trust: Trust = (),
    **options: Any,
) -> pd.DataFrame:
    """A row for each attack and strength. All of audit.json is in the frame's `attrs`."""
    from tempfile import TemporaryDirectory

    import pandas as pd

    from tasklab.tools.audit.audit import Audit

    with _verb(), TemporaryDirectory() as scratch:
        work = Audit(**_checked(options, Audit))
        found = work(_opened(run, trust), _location(data), Path(output or scratch))
    humans = found["false_accusations"]
    frame = pd.json_normalize(found["attacks"] or [{"attack": "none", "false_accusations": humans}])
    frame.attrs = found
    return frame


def check(data: Data, **options: Any) -> pd.DataFrame:
    """Print the report, and return a row for each text: its label as read, length and copies.

    `options` are those of the verb: `human`, `binary` and `column`.
    """
    from tasklab.tools.check import Check

    locations = _locations(data)
    with _verb():
        checked = Check(locations, **_checked(options, Check))
        print("\n".join(checked.lines()))
        return _frame(checked.rows(), locations, checked.positions)


def table(
    folder: str | Path = "results", *, metric: str | Sequence[str] = (), **options: Any
) -> pd.DataFrame:
    """The runs under `folder`, a row for each configuration, with scores as fractions.

    `options` are those of the verb: `against`, `transfer`, `side_by_side` and `split`.
    """
    import pandas as pd

    from tasklab.tools.table import Tables

    metrics = [metric] if isinstance(metric, str) else list(metric)
    return pd.DataFrame(
        Tables(folder=Path(folder), metric=metrics, **_checked(options, Tables)).records()
    )


def plot(kind: str, folder: str | Path = "results", **options: Any) -> Figure:
    """A matplotlib figure. `options` are those of the verb."""
    from tasklab.tools.plot import Plot

    return Plot(kind=kind, folder=Path(folder), **_checked(options, Plot)).figure()


@contextmanager
def _verb() -> Iterator[None]:
    from tasklab.util.seeds import generators_restored

    with disk_errors(), generators_restored(), using():
        yield


def _opened(run: Any, trust: Trust) -> Run:
    return load_run(run, trust=trust) if isinstance(run, str | Path) else run


def _checked(options: Mapping[str, Any], *takers: Callable[..., Any]) -> dict[str, Any]:
    """Refuse an unknown keyword, and let one value stand for a list of one."""
    known = {n: p for one in takers for n, p in inspect.signature(one).parameters.items()}
    checked = {}
    for name, value in options.items():
        require(name in known, f"There is no option {name!r}.{suggestion(name, list(known))}")
        annotation = str(known[name].annotation).removeprefix("collections.abc.")
        is_single = isinstance(value, str) or not isinstance(value, Iterable)
        takes_list = annotation.startswith(("list[", "Sequence["))
        if value is not None:
            checked[name] = [value] if takes_list and is_single else value
    return checked


def _locations(data: Data, name: str = "data") -> list[str]:
    """A list of strings is texts, so several files are given as `Path`s."""
    from tasklab.data.formats.in_memory import InMemory

    are_files = isinstance(data, list | tuple) and data and all(isinstance(d, Path) for d in data)
    return [InMemory.or_path(one, name) for one in (data if are_files else [data])]


def _location(data: Data, name: str = "data") -> str:
    first, *others = _locations(data, name)
    require(not others, f"{name} takes one file, and got {len(others) + 1}. Join them.")
    return first


def _frame(
    rows: Sequence[Mapping[str, Any]], locations: Sequence[str], positions: Sequence[int | None]
) -> pd.DataFrame:
    """Under the index of the frame that the rows came from, by their `positions` in it."""
    import pandas as pd

    given = getattr(locations[0], "frame", None)
    return pd.DataFrame(rows, index=None if given is None else given.index[list(positions)])
