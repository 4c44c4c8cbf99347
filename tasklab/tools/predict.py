"""A run's detector, applied to a file."""

from collections import Counter
from pathlib import Path
from typing import Any

from tasklab.benchmarks import read_rows
from tasklab.data.formats.writing import write_rows
from tasklab.data.reader import Columns
from tasklab.record.run import Run
from tasklab.reports.summary import abstentions
from tasklab.tools.applying import applying
from tasklab.tools.outputs import PREDICTIONS, check_output
from tasklab.util.console import printable


def predict(
    run: Run, file: str, output: Path | None = None, columns: Columns = (), judge_all: bool = False
) -> tuple[list[dict[str, Any]], list[str]]:
    """The predictions, and lines that sum them up."""
    if output:
        check_output(output, PREDICTIONS, file)
    rows = read_rows(file, columns)
    with applying(run) as notes:
        texts, ids = [row.text for row in rows], [row.id for row in rows]
        predictions = run.detector.predict(texts, ids, judge_all=judge_all)
    if output:
        write_rows(output, predictions, run.detector.task.flat_row)
    judged = [row for row in predictions if "abstained" not in row]
    counts = Counter(row.get("label_name", "boundaries") for row in judged)
    tally = ", ".join(f"{count:,} {printable(name)}" for name, count in counts.most_common())
    lines = [f"{len(judged):,} predicted: {tally}" if judged else "0 predicted"]
    if spared := Counter(row["abstained"] for row in predictions if "abstained" in row):
        lines.append(
            f"Not judged: {abstentions(spared)}. The detector's scope is "
            f"{run.detector.scope.in_words()}. --judge-all judges them all the same."
        )
    return predictions, lines + notes
