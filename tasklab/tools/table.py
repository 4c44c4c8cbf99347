"""The runs in a folder, as tables or as a figure."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tasklab.data.formats.writing import ROW_SUFFIXES, as_csv, write_rows
from tasklab.errors import require
from tasklab.evaluation.tasks import BoundaryEvaluation, ClassEvaluation
from tasklab.record.schema import SCORED_SPLITS
from tasklab.reports.results import (
    Results,
    evaluations_in,
    find_runs,
    grouped,
    named_systems,
    systems_of,
)
from tasklab.reports.table import as_html, as_latex, as_markdown, as_terminal
from tasklab.reports.views import Matrix, Ranked, dataset_text, is_unofficial, on_split
from tasklab.tools import argument, option
from tasklab.tools.outputs import FIGURE, TABLE, check_output
from tasklab.util.console import printable, say
from tasklab.util.files import atomic, write_text
from tasklab.util.settings import check_settings, choice, setting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

METRIC = choice(*ClassEvaluation.metrics, *BoundaryEvaluation.metrics)
_RENDERERS = {"terminal": as_terminal, "markdown": as_markdown, "latex": as_latex, "html": as_html}
_BY_SUFFIX = {".md": "markdown", ".csv": "csv", ".tex": "latex", ".html": "html"}
_KINDS = ("roc", "length", "confusion", "learning", "transfer")


@dataclass(kw_only=True)
class Tables:
    folder: Path = argument("DIR", "default: results", "results", nargs="?")
    format: str | None = option(
        "for standard output or a .txt file (default terminal)", None, choices=(*_RENDERERS, "csv")
    )
    output: Path | None = option(".md, .tex, .html, .txt, .csv, .xlsx and the like", None)
    metric: Sequence[str] = option(
        f"what to show; the first is the one tested.{METRIC.hint}",
        default=(),
        nargs="+",
        action="extend",
        metavar="NAME",
    )
    against: str | None = setting(None, "Test the other rows against this name or hash.")
    transfer: bool = setting(False, "Each detector on each corpus that `evaluate` has scored.")
    side_by_side: bool = setting(False, "One table, with a column for each dataset.")
    split: str | None = setting(
        None, "For --side-by-side. Default: test, or else dev or CV.", choice(*SCORED_SPLITS)
    )
    intervals: bool = setting(False, "Show them in --transfer and --side-by-side too.")

    def __post_init__(self) -> None:
        check_settings(self, "--")
        self.metric = list(dict.fromkeys(part for name in self.metric for part in name.split(",")))
        for name in self.metric:
            METRIC.check("--metric", name)
        require(not (self.transfer and self.side_by_side), "Choose --transfer or --side-by-side.")
        require(self.side_by_side or not self.split, "--split needs --side-by-side.")

    def main(self) -> None:
        if not (output := self.output):
            print(self.text(self.format), end="")
            return
        check_output(output, TABLE)
        named = _BY_SUFFIX.get(suffix := output.suffix.casefold())
        require(
            self.format in (None, named) or suffix == ".txt",
            f"--format {self.format} is not what the name {output} says. Change one of them.",
        )
        if output.name.casefold().endswith(ROW_SUFFIXES):
            write_rows(output, self.records())
        else:
            write_text(output, self.text(self.format or named))
        say(f"Wrote {printable(output)}")

    def records(self) -> list[dict[str, Any]]:
        return [row for view in self._views() for row in view.records()]

    def text(self, style: str | None) -> str:
        if style == "csv":
            return as_csv(self.records())
        tables = [
            view.table(is_for_print=style == "latex")
            if isinstance(view, Ranked)
            else view.table(self.against, with_intervals=self.intervals)
            for view in self._views()
        ]
        return _RENDERERS[style or "terminal"](tables)

    def _views(self) -> list[Ranked] | list[Matrix]:
        if self.transfer:
            return [Matrix(evaluations_in(self.folder), self.metric)]
        systems = systems_of(find_runs(self.folder))
        if self.side_by_side:
            return [Matrix(on_split(systems, self.split), self.metric, side_by_side=True)]
        named = named_systems(systems, self.against)
        datasets = grouped(systems, lambda system: system.trained_on)
        return [Ranked(group, self.metric, named) for group in datasets.values()]


@dataclass(kw_only=True)
class Plot:
    kind: str = argument("KIND", ", ".join(_KINDS), choices=_KINDS)
    folder: Path = argument("DIR", "default: results", "results", nargs="?")
    output: Path = option(".pdf, .svg or .png", None, required=True, metavar="FILE")
    on: str | None = setting(None, "A corpus that `evaluate` has scored, by its name.")
    dataset: str | None = setting(None, "If the runs have several: the one to draw.")
    split: str | None = setting(None, "Default: test, or else dev or CV.", choice(*SCORED_SPLITS))
    names: list[str] = setting([], "Only the runs with these names.")
    metric: str | None = setting(None, "For `learning` and `transfer`.", METRIC)

    def main(self) -> None:
        from tasklab.reports import figures

        check_output(self.output, FIGURE)
        figure = self.figure()
        with figures.styled(), atomic(self.output) as partial:
            figure.savefig(partial, format=self.output.suffix.casefold()[1:])
        say(f"Wrote {printable(self.output)}")

    def figure(self) -> "Figure":
        from tasklab.reports import figures

        choice(*_KINDS).check("The kind of plot", self.kind)
        check_settings(self, "--")
        with figures.styled():
            if self.kind == "transfer":
                metrics = [self.metric] if self.metric else []
                return figures.transfer(Matrix(evaluations_in(self.folder, self.names), metrics))
            title, results = self._on_corpus(self.on) if self.on else self._on_split()
            if self.kind == "learning":
                return figures.learning(title, results, self.metric)
            for source in results.distinct("source"):
                source.evaluation.task.require_classes(f"`plot {self.kind}` needs classes.")
            draw = {"roc": figures.roc, "length": figures.length, "confusion": figures.confusion}
            return draw[self.kind](title, results)

    def _on_corpus(self, name: str) -> tuple[str, Results]:
        corpora = evaluations_in(self.folder, self.names).by("data")
        choice(*sorted(corpora)).check("--on", name)
        scored = [part for part in corpora[name].by("source").values() if part.defined_metrics()]
        require(scored, f"Each detector was trained on all rows of {name}.")
        return name, Results(score for part in scored for score in part)

    def _on_split(self) -> tuple[str, Results]:
        datasets = grouped(systems_of(find_runs(self.folder), self.names), lambda s: s.trained_on)
        choices = "--dataset chooses among:" + "".join(
            "\n  " + printable(f"{name!r} for {dataset_text(systems[0].record.dataset)}")
            for name, systems in datasets.items()
        )
        title = self.dataset or max(datasets, key=lambda title: len(datasets[title]))
        require(title in datasets, f"No dataset is called {title!r}. {choices}")
        if len(datasets) > 1 and not self.dataset:
            say(f"Plotting {printable(title)}. {choices}")
        results = on_split(datasets[title], self.split)
        is_caveated = is_unofficial(results[0].detector.record.dataset)
        return results[0].data + (" (not SemEval scores)" if is_caveated else ""), results
