"""The runs in a folder, side by side."""

from pathlib import Path

from tasklab.data.formats.writing import ROW_SUFFIXES, write_rows
from tasklab.errors import require
from tasklab.reports.ranking import compare, find_runs
from tasklab.reports.runs_table import render
from tasklab.tools.outputs import TABLE, check_output
from tasklab.util.files import write_text

_BY_SUFFIX = {".md": "markdown", ".csv": "csv", ".tex": "latex", ".html": "html"}


def table(folder: Path, output: Path | None = None, style: str | None = None) -> str:
    """The text to print, which is empty if there is an `output`."""
    if output:
        check_output(output, TABLE)
        named = _BY_SUFFIX.get(suffix := output.suffix.casefold())
        require(
            style in (None, named) or suffix == ".txt",
            f"--format {style} is not what the name {output} says. Change one of them.",
        )
        style = style or named
    comparisons = compare(find_runs(folder))
    if not output:
        return render(comparisons, style or "terminal")
    if output.name.casefold().endswith(ROW_SUFFIXES):
        write_rows(output, [row for comparison in comparisons for row in comparison.records()])
    else:
        write_text(output, render(comparisons, style or "terminal"))
    return ""
