"""The runs in a folder, side by side."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tasklab.data.formats.writing import ROW_SUFFIXES, as_csv, write_rows
from tasklab.errors import require
from tasklab.evaluation.tasks.boundary import BoundaryEvaluation
from tasklab.evaluation.tasks.classes import ClassEvaluation
from tasklab.record.schema import SCORED_SPLITS
from tasklab.reports.results import evaluations_in
from tasklab.reports.systems import find_runs, grouped, named_systems, systems_of
from tasklab.reports.table import as_html, as_latex, as_markdown, as_terminal
from tasklab.reports.views import Matrix, Ranked, on_split
from tasklab.tools.outputs import TABLE, check_output
from tasklab.util.files import write_text
from tasklab.util.settings import check_settings, choice, setting

METRIC = choice(*ClassEvaluation.metrics, *BoundaryEvaluation.metrics)
_RENDERERS = {"terminal": as_terminal, "markdown": as_markdown, "latex": as_latex, "html": as_html}
FORMATS = (*_RENDERERS, "csv")
_BY_SUFFIX = {".md": "markdown", ".csv": "csv", ".tex": "latex", ".html": "html"}


@dataclass(kw_only=True)
class Tables:
    folder: Path
    metric: list[str] = field(default_factory=list)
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

    def write(self, output: Path, style: str | None) -> None:
        check_output(output, TABLE)
        named = _BY_SUFFIX.get(suffix := output.suffix.casefold())
        require(
            style in (None, named) or suffix == ".txt",
            f"--format {style} is not what the name {output} says. Change one of them.",
        )
        if output.name.casefold().endswith(ROW_SUFFIXES):
            write_rows(output, self.records())
        else:
            write_text(output, self.text(style or named))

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
