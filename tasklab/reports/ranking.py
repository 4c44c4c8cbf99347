"""Runs side by side: seeds pooled, the settings that differ, and tests against the best."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import comb
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from tasklab.benchmarks.semeval import leaderboard
from tasklab.benchmarks.semeval.paper import paper_method, published
from tasklab.errors import UserError, require
from tasklab.evaluation.significance import holm, over_seeds, paired_p_value, seeds_p_value
from tasklab.record.run import RESULT, Run
from tasklab.record.schema import SCORED_SPLITS, Data, Record, run_hash
from tasklab.util.console import printable, say
from tasklab.util.hashing import digest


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

    @property
    def record(self) -> Record:
        return self.runs[0].record

    @cached_property
    def settings(self) -> dict[str, Any]:
        """With `version`, which stands for the code, model revisions and vector files."""
        detector = self.record.detector
        parts = [(part.code, part.resolved) for part in detector.all_parts()]
        around = [detector.deciding()[2], detector.augment, self.record.protocol.code]
        return self.record.settings() | {"seed": None, "version": digest([parts, around])[:6]}

    def means(self, split: str) -> dict[str, float]:
        """Each metric's mean over the seeds. Empty if the split was not scored."""
        names = self.record.metrics.get(split, {})
        return {n: float(np.mean([run.metrics[split][n] for run in self.runs])) for n in names}

    def objectives(self, split: str) -> list[float]:
        return [run.record.objective(split) for run in self.runs]

    def row_objectives(self, split: str) -> np.ndarray:
        """For each row, the mean over the seeds of how well it was predicted."""
        labels = np.array([[row["label"] for row in run.predictions(split)] for run in self.runs])
        truth = np.array([row["label"] for row in self.runs[0].truth(split)])
        return np.asarray(
            self.record.dataset.evaluation().row_objectives(truth, labels).mean(axis=0)
        )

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
    """The entries on one dataset, best first."""

    entries: list[Entry]
    chosen_on: str | None
    """The split that decided the order: never test."""

    @property
    def dataset(self) -> Data:
        return self.entries[0].record.dataset

    def is_unbalanced(self, split: str) -> bool:
        counts = self.dataset.split_of(split).class_counts or {}
        return len({count for count in counts.values() if count}) > 1

    def differing_settings(self) -> list[str]:
        values = defaultdict(set)
        for entry in self.entries:
            settings = entry.settings
            for key in self._optional_keys() | settings.keys():
                # Two kinds of head differ in everything, which their names already say.
                scope = (
                    settings["head"] if key.startswith(("head.", "ensemble.", "trainer.")) else None
                )
                values[key, scope].add(repr(settings.get(key)))
        differing = {key for (key, _), seen in values.items() if len(seen) > 1}
        # The version is worth a column only where nothing else tells two rows apart.
        distinct = {digest(entry.settings | {"version": None}) for entry in self.entries}
        needs_version = len(distinct) < len(self.entries)
        keys = sorted(differing - {"features", "head", "cv.column", "version"})
        return [*keys, "version"] if needs_version else keys

    def _optional_keys(self) -> set[str]:
        """Those that a run lacks where they are not set."""
        keys = {key for entry in self.entries for key in entry.settings}
        optional = ("trainer.", "calibration.method", "augment.attacks")
        return {key for key in keys if key.startswith(optional)}

    def records(self) -> list[dict[str, Any]]:
        keys = self.differing_settings()
        return [
            {
                "dataset": self.dataset.name,
                "data_hash": _data_hash(entry.runs[0])[:8],
                "official": self.dataset.official,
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


def compare(runs: Sequence[Run]) -> list[Comparison]:
    """A comparison for each dataset. Datasets are the same only if all their rows are."""
    grouped: dict[tuple[str, str], dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in sorted(runs, key=lambda run: run.record.protocol.seed):
        record = run.record
        unseeded = run_hash(record.dataset, record.detector, replace(record.protocol, seed=0))
        grouped[record.dataset.name, _data_hash(run)][unseeded].append(run)
    return [_ranked([Entry(seeds) for seeds in grouped[key].values()]) for key in sorted(grouped)]


def _data_hash(run: Run) -> str:
    return digest({name: split.hash for name, split in run.record.dataset.splits.items()})


def _ranked(entries: list[Entry]) -> Comparison:
    scored = [split for split in SCORED_SPLITS if all(entry.means(split) for entry in entries)]
    if len({entry.record.protocol.cv.name for entry in entries}) > 1:
        # A random split flatters, so its score cannot compete with a held-out one.
        scored = [split for split in scored if split != "cv"]
    chosen_on = next((split for split in scored if split != "test"), None)
    entries.sort(key=lambda entry: entry.record.name)
    if chosen_on is None:
        return Comparison(entries, None)
    entries.sort(key=lambda entry: -np.mean(entry.objectives(chosen_on)).round(12))
    best, *others = entries
    for split in scored if others else ():
        units = np.array([row["unit"] for row in best.runs[0].truth(split)])
        right = best.row_objectives(split)
        # A difference must show beyond the choice of rows, and beyond that of seeds.
        raw = [
            max(
                paired_p_value(right, other.row_objectives(split), units),
                seeds_p_value(best.objectives(split), other.objectives(split)),
            )
            for other in others
        ]
        # Where these same rows chose the best, any pair of entries might have been tested.
        family = comb(len(entries), 2) if split == chosen_on else len(others)
        for other, corrected in zip(others, holm(raw, family), strict=True):
            other.p_values[split] = corrected
    return Comparison(entries, chosen_on)
