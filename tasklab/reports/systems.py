"""The rows of tables: finding runs and evaluations, grouping them into systems, naming those."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from tasklab.errors import UserError, require
from tasklab.record.evaluation import EVALUATIONS, Evaluated
from tasklab.record.run import SHIPPED, Run
from tasklab.record.schema import DatasetRecord, RunRecord, run_hash
from tasklab.reports.table import numbered
from tasklab.util.console import printable, say
from tasklab.util.files import RESULT, short_name
from tasklab.util.hashing import digest
from tasklab.util.settings import choice

TRAIN_ROWS = "train_rows"
Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


@dataclass(eq=False)
class System:
    """Runs that differ only in `seed`, or a detector that no run made."""

    name: str
    method: str
    runs: list[Run] = field(default_factory=list)
    evaluations: list[Evaluated] = field(default_factory=list)
    trained_on: str = ""
    """The title of its dataset, which no other dataset in the table has."""

    @property
    def record(self) -> RunRecord:
        return self.runs[0].record

    @property
    def is_ready_made(self) -> bool:
        return not self.runs or self.runs[0].is_shipped

    @cached_property
    def settings(self) -> dict[str, Any]:
        """With `version`, which stands for the code, model revisions and vector files."""
        if not self.runs:
            return {"head": self.method}
        detector = self.record.detector
        parts = [(part.code, part.resolved) for part in detector.all_parts()]
        around = [detector.deciding()[2], detector.augment, self.record.protocol.code]
        more = {"seed": None, TRAIN_ROWS: self.record.dataset.splits["train"].rows}
        return self.record.settings() | more | {"version": digest([parts, around])[:6]}


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """In the order of first appearance. A key that is absent has an empty list."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def run_folders(folder: Path) -> list[Path]:
    """Those in a results folder, in its runs/, or the one that `folder` is."""
    require(folder.is_dir(), f"{folder} is not a folder. Name the results_dir of your runs.")
    return [
        file.parent for at in ("", "*/", "runs/*/") for file in sorted(folder.glob(at + RESULT))
    ]


def find_runs(*folders: Path) -> list[Run]:
    runs, problems = {}, []
    paths = [path for folder in folders for path in run_folders(folder)]
    where = ", ".join(map(str, folders))
    require(paths, f"There is no finished run in {where}. Name the results_dir of your runs.")
    for path in paths:
        try:
            run = Run(path)
            run.check_rows()
        except UserError as problem:
            problems.append(str(problem))
        else:
            runs[run.record.hash] = run  # A copied run is no second seed.
    require(runs, "\n".join(problems))
    for message in problems:
        say(printable(f"Left out: {message}"))
    return list(runs.values())


def find_evaluations(*folders: Path) -> list[Evaluated]:
    """Of one detector on one corpus, the evaluation that was last asked for counts."""
    evaluations = []
    for path in (p for folder in folders for p in sorted((folder / EVALUATIONS).glob("[!.]*"))):
        try:
            evaluations.append(Evaluated.open(path))
        except UserError as problem:
            say(printable(f"Left out: {problem}"))

    # `data_hash` also covers the columns that a command happened to read, as for --by.
    same_rows = {
        one.record.data_hash: one.record.rows_hash for one in evaluations if one.record.rows_hash
    }
    for record in (one.record for one in evaluations):
        record.data_hash = same_rows.get(record.data_hash, record.data_hash)

    def detector(evaluated: Evaluated) -> str:
        return evaluated.record.run_hash or evaluated.record.title or evaluated.record.run

    # A corpus is the same one if its file has changed, and also if the file has moved.
    for identity in (lambda one: os.path.abspath(one.origin), lambda one: one.data_hash):
        evaluations.sort(key=lambda evaluated: evaluated.record.finished)
        latest = {(detector(e), e.record.data, identity(e.record)): e for e in evaluations}
        evaluations = sorted(latest.values(), key=lambda evaluated: evaluated.record.finished)
    # One row must not mix two versions of a function. Files of scores differ by corpus anyway.
    versions = {detector(e): _version(e) for e in evaluations}
    for stale in (e for e in evaluations if _version(e) != versions[detector(e)]):
        name, data = detector(stale), stale.record.data
        say(printable(f"Left out: {data}, which an earlier {name} scored. Evaluate it again."))
    return [e for e in evaluations if _version(e) == versions[detector(e)]]


def _version(evaluated: Evaluated) -> str | None:
    outside = evaluated.record.outside
    return outside.version if outside and outside.kind != outside.FILE else None


def evaluated_runs(evaluations: Iterable[Evaluated]) -> list[Run]:
    """A run is in the same results folder, where it was, or in tasklab. A deleted one is not."""
    runs: dict[str, Run] = {}
    for evaluated in (one for one in evaluations if not one.record.outside):
        one = evaluated.record
        beside = evaluated.path.parents[1] / "runs" / one.run
        for place in (beside, Path(one.run_path), *SHIPPED.values()):
            with suppress(UserError):
                if one.run_hash not in runs and (run := Run(place)).record.hash == one.run_hash:
                    runs[one.run_hash] = run
    return list(runs.values())


def systems_of(runs: Sequence[Run], evaluations: Sequence[Evaluated] = ()) -> list[System]:
    """In the order of their datasets and names, and then the detectors that no run made."""
    systems = []
    by_seed = sorted(runs, key=lambda run: run.record.protocol.seed)
    for seeds in grouped(by_seed, _hash_without_seed).values():
        hashes, record = {run.record.hash for run in seeds}, seeds[0].record
        own = [one for one in evaluations if one.record.run_hash in hashes]
        names = [seeds[0].title, *filter(None, (one.record.title for one in own))]
        systems.append(System(names[-1], record.method, seeds, own))
    groups = _by_dataset(sorted(systems, key=lambda system: (system.name, system.record.name)))
    titles = _dataset_titles([group[0].record.dataset for group in groups])
    for group, title in zip(groups, titles, strict=True):
        for system in group:
            system.trained_on = title
    outside = grouped(
        (one for one in evaluations if one.record.outside),
        lambda e: (e.record.title or e.record.run, e.record.outside and e.record.outside.kind),
    )
    others = [System(name, str(kind), [], own) for (name, kind), own in sorted(outside.items())]
    return [*(system for group in groups for system in group), *others]


def chosen(systems: Sequence[System], names: Sequence[str]) -> list[System]:
    """Those that `--names` gives, in its order. Without it, all."""
    for name in names:
        choice(*sorted({system.name for system in systems})).check("Each of --names", name)
    return [s for name in names for s in systems if s.name == name] or list(systems)


def _hash_without_seed(run: Run) -> str:
    return run_hash(run.record.dataset, run.record.detector, replace(run.record.protocol, seed=0))


def data_hash(data: DatasetRecord) -> str:
    return digest({name: split.hash for name, split in data.splits.items()})


def _by_dataset(systems: Sequence[System]) -> list[list[System]]:
    """Datasets are the same only if all their rows are, or if only a training sample differs."""

    def held_out(data: DatasetRecord) -> str:
        return digest([data.origin, {n: s.hash for n, s in data.splits.items() if n != "train"}])

    datasets = (system.record.dataset for system in systems)
    unsampled = grouped((data for data in datasets if not data.splits["train"].limited), held_out)

    def identity(system: System) -> tuple[str, str]:
        data = system.record.dataset
        if not data.splits["train"].limited:
            return data.name, data_hash(data)
        sampled_from = set(map(data_hash, unsampled[held_out(data)]))
        return data.name, min(sampled_from) if len(sampled_from) == 1 else held_out(data)

    return [group for _, group in sorted(grouped(systems, identity).items())]


def _dataset_titles(datasets: Sequence[DatasetRecord]) -> list[str]:
    """Where two have one name, a test file's name may tell them apart."""
    pairs = [
        (data.title, short_name(data.splits["test"].file) if "test" in data.splits else "")
        for data in datasets
    ]
    tests = grouped(set(pairs), lambda pair: pair[0])
    return numbered(
        f"{title} to {test}" if test not in ("", title) and len(tests[title]) > 1 else title
        for title, test in pairs
    )


def differing_settings(systems: Sequence[System]) -> list[str]:
    systems = [system for system in systems if system.runs]
    keys = {key for system in systems for key in system.settings}
    # A run lacks these where they are not set.
    optional = {
        k for k in keys if k.startswith(("trainer.", "calibration.method", "augment.attacks"))
    }
    values = defaultdict(set)
    for settings in (system.settings for system in systems):
        for key in optional | settings.keys():
            # Two kinds of head differ in everything, which their names already say.
            head = settings["head"] if key.startswith(("head.", "ensemble.", "trainer.")) else None
            values[key, head].add(repr(settings.get(key)))
    differing = {key for (key, _), seen in values.items() if len(seen) > 1}
    # Two models differ in their revisions too.
    differing -= {key.removesuffix("model") + "revision" for key in differing}
    differing -= {f"{key}_revision" for key in differing}
    # The version is worth a column only where nothing else tells two rows apart.
    distinct = {digest(system.settings | {"version": None}) for system in systems}
    shown = sorted(differing - {"features", "head", "cv.column", "version"})
    return [*shown, "version"] if len(distinct) < len(systems) else shown


def label_columns(systems: Sequence[System], keys: Iterable[str] = ()) -> dict[str, list[str]]:
    """The name, what tells two rows of one name apart, and the settings in `keys`."""
    namesakes = grouped(systems, lambda system: system.name).values()
    columns = {"name": [system.name for system in systems]}
    if any(len({system.method for system in group}) > 1 for group in namesakes):
        columns["method"] = [system.method for system in systems]
    for key in [*keys, *(key for group in namesakes for key in differing_settings(group))]:
        texts = [setting_text(key, system.settings.get(key)) for system in systems]
        columns["train rows" if key == TRAIN_ROWS else key] = texts
    return columns


def short_labels(systems: Sequence[System], without: str = "") -> dict[System, str]:
    """Each one's name, with what tells it from the others of that name and dataset."""
    labels, trained = {}, {system.name for system in systems if not system.is_ready_made}
    for (_, name), namesakes in grouped(systems, lambda s: (s.trained_on, s.name)).items():
        columns = label_columns(namesakes)
        for row, system in enumerate(namesakes):
            details = ", ".join(
                cells[row] if key == "method" else f"{key.rpartition('.')[2]}={cells[row]}"
                for key, cells in columns.items()
                if cells[row] and len(set(cells)) > 1 and key != without
            )
            labels[system] = f"{name} ({details})" if details else name
            if system.is_ready_made and name in trained:
                labels[system] += " (not trained here)"
    # Settings are shortened, so two that differ may look alike.
    for group in grouped(systems, lambda s: (s.trained_on, s.settings.get(TRAIN_ROWS))).values():
        labels.update(zip(group, numbered(map(labels.__getitem__, group)), strict=True))
    return labels


def full_labels(systems: Sequence[System], without: str = "") -> dict[System, str]:
    """`short_labels`, with the dataset where there are several."""
    labels = short_labels(systems, without)
    if len({system.trained_on for system in systems} - {""}) > 1:
        labels |= {s: f"{name} ({s.trained_on})" for s, name in labels.items() if s.trained_on}
    return labels


def setting_text(key: str, value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3g}"
    if isinstance(value, str) and key.endswith("revision"):
        return value[:8]
    if isinstance(value, str) and Path(value).is_absolute():
        return Path(value).name
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def called(systems: Sequence[System], name: str) -> System | None:
    """The one that `--against` names. A name counts before a method, a run's folder or a hash."""
    matches = [system for system in systems if system.name == name] or [
        system
        for system in systems
        if any(Path(name).name in (r.record.name, r.record.hash) for r in system.runs)
        or system.method == name
    ]
    hashes = ", ".join(system.record.hash for system in matches if system.runs)
    require(not matches[1:], f"--against: several rows are called {name}. Give a hash: {hashes}.")
    return next(iter(matches), None)


def require_called(systems: Sequence[System], name: str) -> None:
    groups = grouped(systems, lambda system: system.trained_on).values()
    names = ", ".join(sorted({system.name for system in systems}))
    is_known = any(called(group, name) for group in groups)
    require(is_known, f"--against: no row is called {name}. There are: {names}.")
