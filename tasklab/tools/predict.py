"""A detector, applied to files."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from tasklab.benchmarks import LAYOUTS
from tasklab.data import reader
from tasklab.data.formats.writing import write_pieces
from tasklab.data.rows import Row
from tasklab.data.task import BOUNDARY
from tasklab.reports.summary import abstentions
from tasklab.text.prose import MUCH, Prose
from tasklab.tools import argument, judging, option
from tasklab.tools.naming import DetectorCommand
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
            write_pieces(self.output, self.pieces(), self.flat_row)
            say(f"Wrote {printable(self.output)}")
        else:
            for rows in self.pieces():
                print(json_lines(rows), end="")

    def flat_row(self, row: Mapping[str, Any]) -> dict[str, Any]:
        share = {} if self._reads_whole else {"left_out_share": row.get("left_out_share", 0.0)}
        return self.detector.task.flat_row(row) | share

    @property
    def _reads_whole(self) -> bool:
        # A boundary counts the words of the whole text.
        return self.judge_all or self.detector.task == BOUNDARY

    def pieces(self) -> Iterator[list[dict[str, Any]]]:
        """After the last, it sums them up. `positions` gets each row's place in its file."""
        judged, abstained, shortened = Counter[str](), Counter[str](), Counter[bool]()
        opened = reader.Reader(LAYOUTS, self.column, streams_above=reader.LARGE_BYTES)
        files, sentences = opened.read(*self.files), list[str]()
        detector, purpose = self.detector, ["predict", self.judge_all]
        self.positions: list[int | None] = []
        every = ((self._id(f.name, row), row) for f in files for p in f.pieces() for row in p)
        while named := list(islice(every, reader.PIECE_ROWS)):
            ids, piece = zip(*named, strict=True)
            is_first = not self.positions
            self.positions += [row.position for row in piece]
            proses = judging.prose_of(piece, is_whole=self._reads_whole, is_first_piece=is_first)
            done, is_full = len(self.positions), len(piece) >= reader.PIECE_ROWS
            predict, texts = partial(self._predict, piece, proses), [row.text for row in piece]
            predicted = detector.score_piece(predict, texts, purpose, done, is_full=is_full)
            rows = [row | {"id": row_id} for row, row_id in zip(predicted, ids, strict=True)]
            sentences = list(map(_in_words, rows, texts)) if done <= _FEW_TEXTS else []
            judged.update(_kind(row) for row in rows if "abstained" not in row)
            abstained.update(row["abstained"] for row in rows if "abstained" in row)
            shortened.update(r["left_out_share"] > MUCH for r in rows if r.get("left_out"))
            yield rows
        tally = ", ".join(f"{count:,} {printable(name)}" for name, count in judged.most_common())
        lines = [f"{judged.total():,} predicted: {tally}" if judged else "0 predicted"]
        lines += filter(None, sentences)
        if shortened and not sentences:
            lines.append(
                f"References, quotations and the like were left out of {shortened.total():,} "
                f"texts. In {shortened[True]:,} of them, that was over a third of the text. "
                "--judge-all leaves nothing out."
            )
        if abstained:
            lines.append(
                f"Not judged: {abstentions(abstained)}. The detector judges "
                f"{detector.scope.in_words()}. --judge-all judges them all the same."
            )
        say("\n".join([*lines, *detector.finish()]))

    def _id(self, file: str, row: Row) -> int | str:
        """The ids of two files may be the same."""
        if len(self.files) == 1:
            return row.id
        return file if row.id in (file, Path(file).name) else f"{file}:{row.id}"

    def _predict(self, rows: Sequence[Row], proses: Sequence[Prose]) -> Any:
        reasons = judging.abstentions_of(proses, None if self.judge_all else self.detector.scope)
        with self.detector.applying(rows, [prose.text for prose in proses]):
            return judging.judged_rows(
                self.detector.scorer(), proses, reasons, judge_all=self.judge_all
            )


def _kind(row: Mapping[str, Any]) -> str:
    if "label_name" in row:
        return str(row["label_name"] or "scored, with no label since there is no --threshold")
    return "boundaries" if row.get("has_machine_part", True) else "without a machine part"


def _in_words(row: Mapping[str, Any], text: str) -> str:
    lines = judging.passages_in_words(row)
    if (percentile := row.get("percentile")) is not None:
        lines.append(f"It scores higher than {percentile:g}% of the human texts of this length.")
    lines += judging.left_out_in_words(row, text)
    verdict = "flagged" if row["label"] else "not flagged"
    verdict = "scored" if row["label"] is None else "not judged" if "abstained" in row else verdict
    return printable(f"{row['id']}: {verdict}. {' '.join(lines)}") if lines else ""
