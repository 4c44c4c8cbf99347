"""The runs and evaluations in some folders, as tables or as a figure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tasklab.data.rows import column, ids_of
from tasklab.errors import require, suggestion
from tasklab.evaluation.tasks import BoundaryEvaluation, ClassEvaluation
from tasklab.record.evaluation import EVALUATIONS
from tasklab.record.schema import SCORED_SPLITS
from tasklab.reports import views
from tasklab.reports.appendix import appendix
from tasklab.reports.mistakes import by_slice, mistakes
from tasklab.reports.ranked import Ranked
from tasklab.reports.results import SPLIT_TITLES, OnDataset, Results, on_corpora, on_datasets
from tasklab.reports.systems import System, require_called, run_folders
from tasklab.reports.table import Table
from tasklab.tools import argument, option
from tasklab.tools.outputs import BIBLIOGRAPHY, FIGURE, TableCommand, check_output
from tasklab.util.console import printable, say
from tasklab.util.files import atomic, write_text
from tasklab.util.settings import check_settings, choice, setting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

METRIC = choice(*{**ClassEvaluation.metrics, **BoundaryEvaluation.metrics})
_KINDS = ("roc", "length", "confusion", "learning", "transfer")
_several = partial(option, default=(), nargs="+", action="extend", metavar="NAME")


@dataclass(kw_only=True)
class Selection:
    folders: Sequence[Path] = argument("DIR", "default: results", (), nargs="*")
    names: Sequence[str] = _several("only the rows with these names, in this order")
    split: Sequence[str] = _several(f"among {', '.join(SCORED_SPLITS)}")
    metric: Sequence[str] = _several(f"what to show; the first is the one tested.{METRIC.hint}")

    def __post_init__(self) -> None:
        # Any iterable of folders will do, such as a glob, but not a table of results.
        require(not hasattr(self.folders, "columns"), "Pass the folder of the runs, not a frame.")
        check_settings(self, "--")
        self.folders = [Path(folder).expanduser() for folder in self.folders] or [Path("results")]
        self.names, self.split, self.metric = map(_listed, (self.names, self.split, self.metric))
        for name in self.metric:
            METRIC.check("--metric", name)
        for name in self.split:
            choice(*SCORED_SPLITS).check("--split", name)

    def on_splits(self, datasets: Sequence[OnDataset]) -> Results:
        """Those that were asked for, or else the last that each dataset scores."""
        splits: Sequence[str | None] = self.split or [None]
        results = Results(s for one in datasets for split in splits for s in one.on_split(split))
        titles = ", ".join(dataset.title for dataset in datasets)
        require(results, f"No run on {titles} scored {' or '.join(self.split) or 'any split'}.")
        return results


def _listed(words: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(part.strip() for word in words for part in word.split(",")))


@dataclass(kw_only=True)
class Tables(TableCommand, Selection):
    columns: Sequence[str] = _several("also show these settings, such as head.c", metavar="KEY")
    against: str | None = setting(None, "Show each row's difference from this name or hash.")
    transfer: bool = setting(False, "Each detector on each corpus that `evaluate` has scored.")
    side_by_side: bool = setting(False, "One table, with a column for each dataset.")
    by: str | None = setting(None, "A column for each model, source, length or other slice.")
    errors: bool = setting(False, "A row for each text that some detector gets wrong.")
    appendix: bool = setting(False, "Settings, data, hardware and versions, with BibTeX.")
    intervals: bool = setting(False, "Add intervals to --transfer, --side-by-side and --by.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.columns, self._bibtex = _listed(self.columns), ""
        kinds = [self.side_by_side, self.by, self.errors, self.appendix]
        require(
            sum(map(bool, kinds)) < 2,
            "Choose one of --side-by-side, --by, --errors and --appendix.",
        )
        require(not (self.transfer and self.side_by_side), "Choose --transfer or --side-by-side.")
        require(
            not (self.transfer and self.split), "--transfer shows corpora, which have no --split."
        )
        require(
            not (self.columns and (self.transfer or any(kinds))), "--columns is for the main table."
        )
        has_runs = any([run_folders(folder) for folder in self.folders])  # noqa: C419
        has_evaluations = any((folder / EVALUATIONS).is_dir() for folder in self.folders)
        self.transfer |= has_evaluations and not has_runs and not self.side_by_side

    def main(self) -> None:
        is_beside = self.appendix and self.output and self.output.suffix.casefold() == ".tex"
        if bibliography := self.output.with_suffix(".bib") if is_beside and self.output else None:
            check_output(bibliography, BIBLIOGRAPHY)
        super().main()
        if bibliography:
            write_text(bibliography, self._bibtex)
            say(f"Wrote {printable(bibliography)}")
        elif self._bibtex and self.format != "csv":
            print(f"\n{self._bibtex}", end="")

    def tables(self) -> list[Table]:
        datasets = [] if self.transfer else on_datasets(self.folders, self.names)
        systems = list(dict.fromkeys(system for one in datasets for system in one.systems))
        if self.transfer:
            systems = (results := on_corpora(self.folders, self.names)).distinct("detector")
        if self.against:
            require_called(systems, self.against)
        if self.appendix:
            tables, self._bibtex = appendix(systems)
            return tables
        if not (self.transfer or self.side_by_side or self.by or self.errors):
            return list(self._ranked(datasets, systems))
        results = results if self.transfer else self.on_splits(datasets)
        if self.errors:
            parts = results.by("data").items()
            return [mistakes(data, part, _texts(datasets, data)) for data, part in parts]
        if self.by:
            return [self._sliced(data, part, self.by) for data, part in results.by("data").items()]
        title = "Detectors on other corpora" if self.transfer else "Datasets side by side"
        notes = [
            f"{dataset.title}: {line}"
            for dataset in datasets
            for line in views.warnings_of(dataset.trained)
        ]
        return [self._matrix(results, title, notes, self.metric)]

    def _ranked(self, datasets: list[OnDataset], systems: list[System]) -> Iterator[Table]:
        keys = sorted({key for system in systems for key in system.settings})
        for key in self.columns:
            require(key in keys, f"--columns: no row has the setting {key}.{suggestion(key, keys)}")
        for dataset in datasets:
            is_ordered = bool(self.names)
            ranked = Ranked(dataset, self.metric, self.split, self.against, is_ordered=is_ordered)
            yield ranked.table(self.columns, is_for_print=self.style() == "latex")

    def _sliced(self, data: str, results: Results, by: str) -> Table:
        metrics = self.metric or ["auroc"]
        intervals = [*metrics, "fpr", "accuracy", "mae"] if self.intervals else []
        sliced = by_slice(results, by, intervals)
        note = "Where a column has no human texts, its AUROC is against all human texts."
        has_ranking = "auroc" in metrics and "auroc" in sliced.defined_metrics()
        return self._matrix(sliced, f"{data} by {by}", [note] if has_ranking else [], metrics)

    def _matrix(
        self, results: Results, title: str, notes: list[str], metrics: Sequence[str]
    ) -> Table:
        matrix = views.Matrix(results, metrics, by_name=not self.transfer, is_sorted=not self.by)
        notes = [*notes, *views.unofficial_notes(matrix.systems)]
        return matrix.table(title, notes, self.against, with_intervals=self.intervals)


def _texts(datasets: Sequence[OnDataset], data: str) -> dict[str, str]:
    """By id, while the files of that split are at hand."""
    for dataset in datasets:
        for split in (s for s, title in SPLIT_TITLES.items() if data == f"{dataset.title} {title}"):
            whole = (s.runs[0] for s in dataset.trained if s.record.dataset == dataset.data)
            if (run := next(whole, None)) and run.corpus:
                rows = run.corpus.rows_of(split)
                return dict(zip(map(str, ids_of(rows)), column(rows, "text"), strict=True))
    return {}


@dataclass(kw_only=True)
class _PlotKind:
    kind: str = argument("KIND", ", ".join(_KINDS), choices=_KINDS)


@dataclass(kw_only=True)
class Plot(Selection, _PlotKind):
    output: Path = option(".pdf, .svg or .png", None, required=True, metavar="FILE")
    on: str | None = setting(None, "A corpus that `evaluate` has scored, by its name.")
    dataset: str | None = setting(None, "The dataset to draw, if the runs have several.")

    def main(self) -> None:
        from tasklab.reports import figures

        check_output(self.output, FIGURE)
        figure = self.figure()
        with figures.styled(), atomic(self.output) as draft:
            figure.savefig(draft, format=self.output.suffix.casefold()[1:])
        say(f"Wrote {printable(self.output)}")

    def figure(self) -> "Figure":
        from tasklab.reports import figures

        choice(*_KINDS).check("The kind of plot", self.kind)
        require(not (self.split[1:] or self.metric[1:]), "A figure shows one split and one metric.")
        with figures.styled():
            if self.kind == "transfer":
                results = on_corpora(self.folders, self.names)
                return figures.transfer(views.Matrix(results, self.metric))
            title, results = self._on_corpus(self.on) if self.on else self._on_split()
            if self.kind == "learning":
                return figures.learning(title, results, next(iter(self.metric), None))
            for scoring in results.distinct("scoring"):
                scoring.evaluation.task.require_classes(f"`plot {self.kind}` needs classes.")
            draw = {"roc": figures.roc, "length": figures.length, "confusion": figures.confusion}
            return draw[self.kind](title, results)

    def _on_corpus(self, name: str) -> tuple[str, Results]:
        corpora = on_corpora(self.folders, self.names).by("data")
        choice(*sorted(corpora)).check("--on", name)
        scored = [part for part in corpora[name].by("scoring").values() if part.defined_metrics()]
        require(scored, f"Each detector was trained on all rows of {name}.")
        return name, Results(score for part in scored for score in part)

    def _on_split(self) -> tuple[str, Results]:
        datasets = {dataset.title: dataset for dataset in on_datasets(self.folders, self.names)}
        choices = "--dataset chooses among:" + "".join(
            "\n  " + printable(f"{name!r} for {views.dataset_text(dataset.data)}")
            for name, dataset in datasets.items()
        )
        title = self.dataset or max(datasets, key=lambda title: len(datasets[title].systems))
        require(title in datasets, f"No dataset is called {title!r}. {choices}")
        if len(datasets) > 1 and not self.dataset:
            say(f"Plotting {printable(title)}. {choices}")
        results = self.on_splits([datasets[title]])
        is_caveated = views.is_unofficial(datasets[title].data)
        return results[0].data + (" (not SemEval scores)" if is_caveated else ""), results
