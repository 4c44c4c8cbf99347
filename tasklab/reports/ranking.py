"""Runs side by side: seeds pooled, the settings that differ, and tests against the best."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import comb
from pathlib import Path
from typing import Any, cast

import numpy as np
from msgspec.structs import replace

from tasklab.benchmarks.semeval import leaderboard
from tasklab.benchmarks.semeval.paper import paper_method, published
from tasklab.errors import UserError, require
from tasklab.evaluation.significance import holm, over_seeds
from tasklab.record.run import RESULT, Run
from tasklab.record.schema import SCORED_SPLITS, Data, Record, run_hash
from tasklab.reports.scored import Scored, difference
from tasklab.util.console import printable, say
from tasklab.util.hashing import digest

TRAIN_ROWS = "train_rows"


def find_runs(folder: Path) -> list[Run]:
    """The runs in a results folder, in its runs/, or the one run that `folder` is."""
    folder = folder.expanduser()
    require(folder.is_dir(), f"{folder} is not a folder. Name the results_dir of your runs.")
    files = [file for at in ("", "*/", "runs/*/") for file in sorted(folder.glob(at + RESULT))]
    require(files, f"There is no finished run in {folder}. Name the results_dir of your runs.")
    runs, problems = {}, []
    for file in files:
        try:
            run = Run(file.parent)
            run.check_rows()
        except UserError as problem:
            problems.append(str(problem))
        else:
            runs[run.record.hash] = run  # A copied run is no second seed.
    require(runs, "\n".join(problems))
    for message in problems:
        say(printable(f"Left out: {message}"))
    return list(runs.values())


@dataclass
class Entry:
    """Runs that differ only in `seed`."""

    runs: list[Run]
    p_values: dict[str, float] = field(default_factory=dict)
    is_better: dict[str, bool] = field(default_factory=dict)
    """By split: than the row that it is tested against."""

    @property
    def record(self) -> Record:
        return self.runs[0].record

    @cached_property
    def settings(self) -> dict[str, Any]:
        """With `version`, which stands for the code, model revisions and vector files."""
        detector = self.record.detector
        parts = [(part.code, part.resolved) for part in detector.all_parts()]
        around = [detector.deciding()[2], detector.augment, self.record.protocol.code]
        more = {"seed": None, TRAIN_ROWS: self.record.dataset.splits["train"].rows}
        return self.record.settings() | more | {"version": digest([parts, around])[:6]}

    def scored(self, split: str) -> list[Scored]:
        return [Scored.of_split(run, split) for run in self.runs if split in run.metrics]

    def means(self, split: str) -> dict[str, float]:
        """Each metric's mean over the seeds. Empty if the split was not scored."""
        names = [
            n
            for n in self.record.metrics.get(split, {})
            if all(n in r.metrics[split] for r in self.runs)
        ]
        return {n: float(np.mean([run.metrics[split][n] for run in self.runs])) for n in names}

    def objectives(self, split: str) -> list[float]:
        return [run.record.objective(split) for run in self.runs]

    def scores(self, split: str) -> dict[str, float]:
        if not (means := self.means(split)):
            return {}
        main = self.record.dataset.evaluation().headline
        by_seed = [run.metrics[split][main.name] for run in self.runs]
        bounds = [run.record.intervals[split][main.name] for run in self.runs]
        low, high = over_seeds(by_seed, bounds, main.highest)
        scores = {main.name: means[main.name], "low": low, "high": high} | means
        if len(by_seed) > 1:
            scores["sd"] = float(np.std(by_seed, ddof=1))
        if split in self.p_values:
            scores["p"] = self.p_values[split]
        return {f"{split}_{name}": value for name, value in scores.items()}

    def references(self) -> dict[str, Any]:
        data, found = self.record.dataset, dict[str, Any]()
        if not (data.track and data.official):
            return {}
        if figures := published(data.track, paper_method(self.settings)):
            if self.settings["cv"] == "stratified":
                found["paper_cv"] = figures[0] / 100
            found["paper_test"] = figures[1] / 100
        if means := self.means("test"):
            found["rank"] = leaderboard.rank(data.track, means)
        return found


@dataclass
class Comparison:
    """The entries on one dataset, best first. Their training rows may be samples of any size."""

    entries: list[Entry]
    chosen_on: str | None
    """The split that decided the order: never test."""
    reference: Entry | None = None
    """The one that the others are tested against."""
    tested: str = ""
    """The metric of those tests."""

    @property
    def dataset(self) -> Data:
        return max((e.record.dataset for e in self.entries), key=lambda d: d.splits["train"].rows)

    def is_unbalanced(self, split: str) -> bool:
        counts = self.dataset.split_of(split).class_counts or {}
        return len({count for count in counts.values() if count}) > 1

    def differing_settings(self) -> list[str]:
        return differing_settings(self.entries)

    def records(self) -> list[dict[str, Any]]:
        keys = self.differing_settings()
        return [
            {
                "dataset": self.dataset.name,
                "data_hash": _data_hash(entry.runs[0])[:8],
                "official": self.dataset.official,
                "name": entry.record.title,
                "method": entry.record.method,
                **{key: entry.settings.get(key) for key in keys},
                "seeds": len(entry.runs),
                "best": self.chosen_on is not None and entry is self.entries[0],
                **{k: v for split in SCORED_SPLITS for k, v in entry.scores(split).items()},
                **entry.references(),
                "seconds": float(np.mean([run.record.seconds["total"] for run in entry.runs])),
                "run": str(entry.runs[0].path),
            }
            for entry in self.entries
        ]


def differing_settings(entries: Sequence[Entry], *, by_name: bool = False) -> list[str]:
    """With `by_name`, only those that tell apart entries of one name."""
    keys = {key for entry in entries for key in entry.settings}
    # A run lacks these where they are not set.
    optional = {
        k for k in keys if k.startswith(("trainer.", "calibration.method", "augment.attacks"))
    }
    values = defaultdict(set)
    for entry in entries:
        settings = entry.settings
        for key in optional | settings.keys():
            # Two kinds of head differ in everything, which their names already say.
            head = settings["head"] if key.startswith(("head.", "ensemble.", "trainer.")) else None
            values[key, head, by_name and entry.record.title].add(repr(settings.get(key)))
    differing = {key for (key, *_), seen in values.items() if len(seen) > 1}
    # The version is worth a column only where nothing else tells two rows apart.
    distinct = {
        digest([e.settings | {"version": None}, by_name and e.record.title]) for e in entries
    }
    shown = sorted(differing - {"features", "head", "cv.column", "version"})
    return [*shown, "version"] if len(distinct) < len(entries) else shown


def entries_of(runs: Sequence[Run]) -> list[Entry]:
    grouped: dict[str, list[Run]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: run.record.protocol.seed):
        record = run.record
        grouped[run_hash(record.dataset, record.detector, replace(record.protocol, seed=0))].append(
            run
        )
    return [Entry(seeds) for seeds in grouped.values()]


def by_dataset(runs: Sequence[Run]) -> list[list[Entry]]:
    """Datasets are the same only if all their rows are, or if only a training sample differs."""
    grouped: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    whole: dict[str, set[str]] = defaultdict(set)
    entries = entries_of(runs)
    for entry in entries:
        if not entry.record.dataset.splits["train"].limited:
            whole[_pool(entry.record.dataset)].add(_data_hash(entry.runs[0]))
    for entry in entries:
        data, key = entry.record.dataset, _data_hash(entry.runs[0])
        if data.splits["train"].limited:
            key = min(found) if len(found := whole[_pool(data)]) == 1 else _pool(data)
        grouped[data.name, key].append(entry)
    return [grouped[key] for key in sorted(grouped)]


def compare(
    runs: Sequence[Run], against: str | None = None, metric: str | None = None
) -> list[Comparison]:
    """A comparison for each dataset. `metric` is the one to test."""
    groups = by_dataset(runs)
    references = [named(entries, against) for entries in groups]
    require_named(against, references, runs)
    return [_ranked(*pair, metric, bool(against)) for pair in zip(groups, references, strict=True)]


def named(entries: Sequence[Entry], name: str | None) -> Entry | None:
    """By its name, its method, or a run's folder or hash."""
    for names in (
        lambda record: [record.title],
        lambda record: [record.method, record.name, record.hash],
    ):
        wanted = (name, Path(name or "").name)
        found = [
            e for e in entries if any(n in wanted for run in e.runs for n in names(run.record))
        ]
        hashes = ", ".join(entry.record.hash for entry in found)
        require(
            len(found) < 2, f"--against: several rows are called {name}. Give a hash: {hashes}."
        )
        if found:
            return found[0]
    return None


def require_named(name: str | None, found: Sequence[Entry | None], runs: Sequence[Run]) -> None:
    names = ", ".join(sorted({run.record.title for run in runs}))
    require(not name or any(found), f"--against: no row is called {name}. There are: {names}.")


def _pool(data: Data) -> str:
    return digest(
        [data.origin, {name: s.hash for name, s in data.splits.items() if name != "train"}]
    )


def _data_hash(run: Run) -> str:
    return digest({name: split.hash for name, split in run.record.dataset.splits.items()})


def _ranked(
    entries: list[Entry], reference: Entry | None, metric: str | None, is_asked: bool
) -> Comparison:
    scored = [split for split in SCORED_SPLITS if all(entry.means(split) for entry in entries)]
    kinds = {(e.record.protocol.cv.name, e.record.dataset.splits["train"].hash) for e in entries}
    if len(kinds) > 1:
        # A random split flatters, so it cannot compete with a held-out one. Nor can other rows.
        scored = [split for split in scored if split != "cv"]
    chosen_on = next((split for split in scored if split != "test"), None)
    entries.sort(key=lambda entry: (entry.settings[TRAIN_ROWS], entry.record.name))
    if chosen_on:
        entries.sort(key=lambda entry: -np.mean(entry.objectives(chosen_on)).round(12))
    evaluation = entries[0].record.dataset.evaluation()
    tested = metric if metric in evaluation.metrics else evaluation.headline.objective
    reference = reference or (entries[0] if chosen_on and not is_asked else None)
    others = [entry for entry in entries if entry is not reference]
    for split in scored if reference and others else ():
        theirs = cast(Entry, reference).scored(split)
        tests = [difference(other.scored(split), theirs, str(tested)) for other in others]
        made = [(other, test) for other, test in zip(others, tests, strict=True) if test]
        # Where these same rows chose the best, any pair of entries might have been tested.
        family = comb(len(entries), 2) if split == chosen_on and not is_asked else len(others)
        for (other, test), p in zip(made, holm([test[0] for _, test in made], family), strict=True):
            other.p_values[split], other.is_better[split] = p, test[1]
    return Comparison(entries, chosen_on, reference, str(tested))
