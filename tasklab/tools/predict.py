"""A run's detector, applied to a file."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from tasklab.benchmarks import LAYOUTS
from tasklab.data import reader
from tasklab.data.formats.writing import write_pieces
from tasklab.data.reader import Columns, Reader
from tasklab.record.run import Run
from tasklab.reports.summary import abstentions
from tasklab.tools.applying import Notes, ResumableScoring
from tasklab.tools.outputs import PREDICTIONS, check_output
from tasklab.util.console import printable

_FEW_TEXTS = 10


@dataclass
class Prediction:
    run: Run
    locations: Sequence[str]
    column: Columns = ()
    judge_all: bool = False
    summary: list[str] = field(default_factory=list)
    """Lines that sum up the predictions, once all have been given."""
    positions: list[int | None] = field(default_factory=list)
    """Of each prediction's record in its file."""

    def write(self, output: Path) -> None:
        check_output(output, PREDICTIONS, *self.locations)
        write_pieces(output, self.pieces(), self.run.record.dataset.evaluation().task.flat_row)

    def pieces(self) -> Iterator[list[dict[str, Any]]]:
        resumable, notes = ResumableScoring(self.run, ["predict", self.judge_all]), Notes(self.run)
        judged, spared = Counter[str](), Counter[str]()
        files = Reader(LAYOUTS, self.column, streams_above=reader.LARGE_BYTES).read(*self.locations)
        first: list[dict[str, Any]] = []
        for file, piece in ((one.name, rows) for one in files for rows in one.pieces()):
            texts, ids = [row.text for row in piece], [row.id for row in piece]
            self.positions += [row.position for row in piece]
            with notes.applying():
                predict = partial(self.run.detector.predict, texts, judge_all=self.judge_all)
                predicted = resumable.scored(texts, predict, is_full=len(ids) >= reader.PIECE_ROWS)
            if len(self.locations) > 1:  # The ids of two files may be the same.
                ids = [file if i in (file, Path(file).name) else f"{file}:{i}" for i in ids]
            rows = [row | {"id": row_id} for row, row_id in zip(predicted, ids, strict=True)]
            first += rows[: _FEW_TEXTS - len(first)]
            judged.update(r.get("label_name", "boundaries") for r in rows if "abstained" not in r)
            spared.update(row["abstained"] for row in rows if "abstained" in row)
            yield rows
        resumable.finish()
        tally = ", ".join(f"{count:,} {printable(name)}" for name, count in judged.most_common())
        self.summary = [f"{judged.total():,} predicted: {tally}" if judged else "0 predicted"]
        if judged.total() + spared.total() <= _FEW_TEXTS:
            self.summary += [_in_words(row) for row in first if row.get("percentile") is not None]
        if spared:
            self.summary.append(
                f"Not judged: {abstentions(spared)}. The detector's scope is "
                f"{self.run.detector.scope.in_words()}. --judge-all judges them all the same."
            )
        self.summary += notes.lines()


def _in_words(row: dict[str, Any]) -> str:
    return printable(
        f"{row['id']}: {'flagged' if row['label'] else 'not flagged'}. It scores higher than "
        f"{row['percentile']:g}% of the human texts of this length."
    )
