"""A figure of the runs in a folder."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from tasklab.errors import require
from tasklab.record.schema import SCORED_SPLITS
from tasklab.reports import figures, matrix, wording
from tasklab.reports.ranking import TRAIN_ROWS, Entry, by_dataset, find_runs
from tasklab.reports.runs_table import title_of
from tasklab.reports.scored import Seeds
from tasklab.tools.outputs import FIGURE, FIGURE_MARK, check_output
from tasklab.tools.table import METRIC
from tasklab.util.console import printable, say
from tasklab.util.files import atomic
from tasklab.util.settings import check_settings, choice, setting

KINDS = ("roc", "length", "confusion", "learning", "transfer")


@dataclass(kw_only=True)
class Plot:
    kind: str
    folder: Path
    on: str | None = setting(None, "A corpus that `evaluate` has scored, by its name.")
    dataset: str | None = setting(None, "If the runs have several: the one to draw.")
    split: str | None = setting(None, "Default: test, or else dev or CV.", choice(*SCORED_SPLITS))
    names: list[str] = setting([], "Only the runs with these names.")
    metric: str | None = setting(None, "For `learning` and `transfer`.", METRIC)

    def write(self, output: Path) -> None:
        check_output(output, FIGURE)
        figure, suffix = self.figure(), output.suffix.casefold()[1:]
        mark = {"Software" if suffix == "png" else "Creator": FIGURE_MARK}
        with figures.styled(), atomic(output) as partial:
            figure.savefig(partial, format=suffix, metadata=mark)

    def figure(self) -> Figure:
        choice(*KINDS).check("The kind of plot", self.kind)
        check_settings(self, "--")
        with figures.styled():
            if self.kind == "transfer":
                found = matrix.transfer_in(self.folder, self.names)
                return figures.transfer(found, [self.metric] if self.metric else [])
            title, scored = self._on_corpus(self.on) if self.on else self._on_split()
            if self.kind == "learning":
                return self._learning(title, scored)
            for _, _, seeds in scored:
                seeds[0].evaluation.task.require_classes(f"`plot {self.kind}` needs classes.")
            draw = {"roc": figures.roc, "length": figures.length, "confusion": figures.confusion}
            return draw[self.kind](title, {label: seeds for _, label, seeds in scored})

    def _on_corpus(self, name: str) -> tuple[str, list[tuple[Entry, str, Seeds]]]:
        found = matrix.transfer_in(self.folder, self.names)
        columns = {column.data: column for column in found.columns}
        choice(*columns).check("--on", name)
        trained = found.labels["trained on"]
        labels = self._labels(found.entries, trained)
        cells = columns[name].cells.items()
        scored = [(found.entries[r], labels[r], seeds) for r, seeds in cells if seeds[0].metrics]
        require(scored, f"Each detector was trained on all rows of {name}.")
        return name, list(scored)

    def _on_split(self) -> tuple[str, list[tuple[Entry, str, Seeds]]]:
        groups = by_dataset(matrix.only_named(find_runs(self.folder), self.names))
        titled = dict(zip(matrix.dataset_titles(groups), groups, strict=True))
        choices = "--dataset chooses among:" + "".join(
            "\n  " + printable(f"{name!r} for {title_of(group[0].record.dataset)}")
            for name, group in titled.items()
        )
        title = self.dataset or max(titled, key=lambda title: len(titled[title]))
        require(title in titled, f"No dataset is called {title!r}. {choices}")
        if len(titled) > 1 and not self.dataset:
            say(f"Plotting {printable(title)}. {choices}")
        entries = sorted(titled[title], key=lambda entry: (entry.record.title, entry.record.name))
        split = self.split or matrix.last_split(entries)
        require(
            entries := [e for e in entries if e.scored(split)], f"No run on {title} scored {split}."
        )
        data = entries[0].record.dataset
        caveat = " (not SemEval scores)" if (data.demo or data.track) and not data.official else ""
        labelled = zip(entries, self._labels(entries, [title] * len(entries)), strict=True)
        where = f"{title}, {'CV' if split == 'cv' else split}{caveat}"
        return where, [(entry, label, entry.scored(split)) for entry, label in labelled]

    def _labels(self, entries: list[Entry], trained: list[str]) -> list[str]:
        labels: dict[int, str] = {}
        for on in trained:
            group = [entry for entry, theirs in zip(entries, trained, strict=True) if theirs == on]
            short = wording.short_labels(
                group, without=[TRAIN_ROWS] if self.kind == "learning" else []
            )
            ending = f" | {on}" if len(set(trained)) > 1 else ""
            labels |= {id(entry): label + ending for entry, label in zip(group, short, strict=True)}
        return [labels[id(entry)] for entry in entries]

    def _learning(self, title: str, scored: list[tuple[Entry, str, Seeds]]) -> Figure:
        curves: dict[str, dict[int, Seeds]] = defaultdict(dict)
        for entry, label, seeds in scored:
            curves[label][entry.settings[TRAIN_ROWS]] = seeds
        require(
            any(len(points) > 1 for points in curves.values()),
            "A learning curve needs runs of several sizes: sweep dataset.train_limit=100,300,1000.",
        )
        evaluation = scored[0][2][0].evaluation
        name = self.metric or evaluation.headline.name
        return figures.learning(title, curves, name, evaluation.metric(name, "--metric"))
