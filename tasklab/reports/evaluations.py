"""What `evaluate` prints: a table for each corpus."""

from collections.abc import Sequence

from tasklab.benchmarks import BENCHMARKS
from tasklab.record.evaluation import Cell, Evaluated
from tasklab.record.run import Run
from tasklab.reports import wording
from tasklab.reports.scored import Scored
from tasklab.reports.summary import abstentions
from tasklab.reports.table import Table, as_terminal

_USUAL = ("accuracy", "auroc", "recall", "fpr", "recall_at_1pct_fpr", "mae")


def as_text(found: Sequence[tuple[Run, Evaluated]]) -> str:
    names = dict.fromkeys(evaluated.cell.data for _, evaluated in found)
    tables = [_table([pair for pair in found if pair[1].cell.data == name]) for name in names]
    return (
        f"{as_terminal(tables)}\nThe matrix: tasklab table {found[0][1].path.parents[1]} --transfer"
    )


def _table(found: Sequence[tuple[Run, Evaluated]]) -> Table:
    cells = [evaluated.cell for _, evaluated in found]
    official = BENCHMARKS[cells[0].benchmark].official if cells[0].benchmark else ()
    metrics = {
        name: cell.evaluation().metrics[name]
        for name in (*official, *_USUAL)
        for cell in cells
        if name in cell.metrics
    }
    rows = []
    for run, evaluated in found:
        cell, scored = evaluated.cell, [Scored.of_evaluation(evaluated)]
        scores = [
            wording.shown(scored, n, m) if n in cell.metrics else "" for n, m in metrics.items()
        ]
        rows.append([run.record.title, run.record.dataset.title, f"{cell.rows:,}", *scores])
    legend = [
        f"Labels: {reading}." for reading in dict.fromkeys(cell.labels_read for cell in cells)
    ]
    is_plain = len({row[1] for row in rows}) == 1
    for line in dict.fromkeys(line for cell in cells for line in _remarks(cell)):
        whose = [
            row[0] if is_plain else f"{row[0]} ({row[1]})"
            for row, cell in zip(rows, cells, strict=True)
            if line in _remarks(cell)
        ]
        legend.append(
            line if len(whose) == len(rows) else f"{', '.join(dict.fromkeys(whose))}: {line}"
        )
    headers = ["name", "trained on", "rows", *(metric.title for metric in metrics.values())]
    return Table(headers, rows, cells[0].data, legend)


def _remarks(cell: Cell) -> list[str]:
    lines = (
        [f"Left out: {cell.left_out:,} rows that were trained on, or copies."]
        if cell.left_out
        else []
    )
    if cell.outside_scope:
        lines.append(
            f"Outside the scope, and scored all the same: {abstentions(cell.outside_scope)}."
        )
    return lines + cell.notes
