"""A detector, applied to files."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from tasklab.benchmarks import LAYOUTS
from tasklab.data import reader
from tasklab.data.formats.writing import write_pieces
from tasklab.reports.summary import abstentions
from tasklab.tools import argument, option
from tasklab.tools.detector import DetectorCommand
from tasklab.tools.outputs import PREDICTIONS, check_output
from tasklab.util.console import printable, say
from tasklab.util.files import json_lines

_FEW_TEXTS = 10


@dataclass(kw_only=True)
class Predict(DetectorCommand):
    files: list[str] = argument(
        "FILE", "rows, documents, a folder, or - for standard input", nargs="+"
    )
    output: Path | None = option(".jsonl, .csv, .xlsx and the like; default: printed", None)
    judge_all: bool = False

    def main(self) -> None:
        if self.output:
            check_output(self.output, PREDICTIONS, *self.files)
            write_pieces(self.output, self.pieces(), self.detector.task.flat_row)
            say(f"Wrote {printable(self.output)}")
        else:
            for rows in self.pieces():
                print(json_lines(rows), end="")

    def pieces(self) -> Iterator[list[dict[str, Any]]]:
        """After the last, it sums them up. `positions` gets each row's place in its file."""
        detector, purpose = self.detector, ["predict", self.judge_all]
        judged, abstained = Counter[str](), Counter[str]()
        files = reader.Reader(LAYOUTS, self.column, streams_above=reader.LARGE_BYTES)
        first: list[dict[str, Any]] = []
        self.positions: list[int | None] = []
        for file, piece in ((f.name, p) for f in files.read(*self.files) for p in f.pieces()):
            texts, ids = [row.text for row in piece], [row.id for row in piece]
            self.positions += [row.position for row in piece]
            done, is_full = len(self.positions), len(piece) >= reader.PIECE_ROWS
            predict = partial(self._predict, texts)
            predicted = detector.score_piece(predict, texts, purpose, done, is_full=is_full)
            if len(self.files) > 1:  # The ids of two files may be the same.
                ids = [file if i in (file, Path(file).name) else f"{file}:{i}" for i in ids]
            rows = [row | {"id": row_id} for row, row_id in zip(predicted, ids, strict=True)]
            first += rows[: _FEW_TEXTS - len(first)]
            judged.update(r.get("label_name", "boundaries") for r in rows if "abstained" not in r)
            abstained.update(row["abstained"] for row in rows if "abstained" in row)
            yield rows
        tally = ", ".join(f"{count:,} {printable(name)}" for name, count in judged.most_common())
        lines = [f"{judged.total():,} predicted: {tally}" if judged else "0 predicted"]
        if len(self.positions) <= _FEW_TEXTS:
            lines += [_in_words(row) for row in first if row.get("percentile") is not None]
        if abstained:
            lines.append(
                f"Not judged: {abstentions(abstained)}. The detector's scope is "
                f"{detector.scope.in_words()}. --judge-all judges them all the same."
            )
        say("\n".join([*lines, *detector.finish()]))

    def _predict(self, texts: list[str]) -> Any:
        return self.detector.scorer().predict(texts, judge_all=self.judge_all)


def _in_words(row: dict[str, Any]) -> str:
    return printable(
        f"{row['id']}: {'flagged' if row['label'] else 'not flagged'}. It scores higher than "
        f"{row['percentile']:g}% of the human texts of this length."
    )
