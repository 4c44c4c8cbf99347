"""`tasklab export`: what a leaderboard takes, from a run or an evaluation."""

import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from tasklab.benchmarks import benchmark_named
from tasklab.benchmarks.base import Benchmark
from tasklab.benchmarks.semeval.dataset import TRACKS
from tasklab.data.task import BINARY
from tasklab.errors import UserError, require
from tasklab.record.evaluation import RECORD, Evaluated
from tasklab.record.run import Run, source_of
from tasklab.reports.summary import scope_remarks
from tasklab.tools import argument, key_and_value, option
from tasklab.tools.outputs import SUBMISSION, OutputKind, check_output
from tasklab.util.files import atomic, write_text
from tasklab.util.hashing import digest


@dataclass
class Export:
    runs: list[str] = argument(
        "RUN", "the folder of a run or an evaluation, one for each track", nargs="+"
    )
    output: Path = option(
        "a .zip, or for other benchmarks than Task 8 a file or a folder; default: submission.zip",
        Path("submission.zip"),
    )
    about: Sequence[tuple[str, str]] = option(
        "for RAID's metadata.json, such as contact_info=ADDRESS; may be repeated",
        default=(),
        action="append",
        type=key_and_value,
        metavar="KEY=VALUE",
    )

    def main(self) -> None:
        lines = _export(list(map(_entry, self.runs)), self.output, dict(self.about))
        print(*lines, f"Wrote {self.output}", sep="\n")


class _Entry(NamedTuple):
    """One detector's predictions of one test split."""

    folder: str
    leaderboard: str
    benchmark: Benchmark
    file: str
    rows: list[dict[str, Any]]
    about: dict[str, str]
    remarks: list[str]


def _entry(folder: str) -> _Entry:
    if (path := Path(folder).expanduser()).joinpath(RECORD).is_file():
        return entry_of_evaluation(Evaluated.open(path))
    record, benchmark = (run := Run(folder)).record, _benchmark_of(run)
    about = {"date_released": record.finished[:10], "detector_name": record.title}
    data, remarks = record.dataset, scope_remarks(record, ["test"])
    file = data.splits["test"].file
    return _Entry(run.path.name, data.name, benchmark, file, _test_rows(run), about, remarks)


def entry_of_evaluation(evaluated: Evaluated) -> _Entry:
    one, name = evaluated.record, evaluated.path.name
    if not (one.leaderboard and (benchmark := benchmark_named(one.leaderboard))):
        raise UserError(f"{name} is not of a leaderboard's test split, such as --on raid:test.")
    rows = evaluated.predictions()
    task = TRACKS[one.leaderboard].task if one.leaderboard in TRACKS else BINARY
    require(
        one.evaluation().task == task,
        f"{name} does not have the labels of {one.leaderboard}: {task.describe_labels()}.",
    )
    require(
        benchmark.submitted != "label" or rows[0]["label"] is not None,
        f"{one.leaderboard} takes labels, and {one.run} has no threshold. Evaluate it again with "
        "--threshold.",
    )
    require(
        benchmark.submitted != "probability" or all(0 <= row["score"] <= 1 for row in rows),
        f"{one.leaderboard} takes scores from 0 to 1, and those of {one.run} are on another scale.",
    )
    about = {"date_released": one.finished[:10], "detector_name": one.title or one.run}
    seen = f"The detector was trained on {one.left_out:,} of these rows, or on copies of them."
    remarks = [seen] if one.left_out else []
    return _Entry(name, one.leaderboard, benchmark, Path(one.origin).name, rows, about, remarks)


def _export(entries: Sequence[_Entry], output: Path, about: Mapping[str, str]) -> list[str]:
    """Write each one's files, and say what they hold. Only Task 8 takes several at once."""
    is_task_8 = all(entry.leaderboard in TRACKS for entry in entries)
    require(is_task_8 or len(entries) == 1, "That leaderboard takes one run at a time.")
    require(not about or entries[0].leaderboard == "raid", "--about is for RAID alone.")
    files: dict[str, str] = {}
    lines: list[str] = []
    exported: dict[str, _Entry] = {}
    for entry in entries:
        name, rows = entry.leaderboard, entry.rows
        other = exported.setdefault(name, entry)
        require(other is entry, f"{other.folder} and {entry.folder} are both {name}. Choose one.")
        entry.benchmark.check_submitted(entry.file)
        files |= (own := entry.benchmark.submission(rows, entry.about | dict(about)))
        expected = TRACKS[name].official_rows[-1] if is_task_8 else len(rows)
        caveat = "" if len(rows) == expected else f" (the official test set has {expected:,})"
        lines.append(f"{' and '.join(own)}: {len(rows):,} rows from {entry.folder}{caveat}")
        lines += entry.remarks
    if "metadata.json" in files and "contact_info" not in about:
        lines.append("RAID wants a contact: add --about contact_info=ADDRESS.")
    if is_task_8 or output.suffix.casefold() == ".zip":
        _write_zip(files, output)
    else:
        _write_loose(files, output)
    return lines


def _benchmark_of(run: Run) -> Benchmark:
    """Only its own test file, whole, makes a submission."""
    data, name = run.record.dataset, run.path.name
    rerun = "Run it with dataset=subtask_a or another track, or raid, coling or pan."
    require(not data.demo, f"{name} ran on the demo, which has no leaderboard. {rerun}")
    benchmark = source_of(run.path) if data.track or data.benchmark else None
    if not isinstance(benchmark, Benchmark):
        raise UserError(f"{name} did not run on a SemEval track or another benchmark. {rerun}")
    require(benchmark.submission([], {}), f"{data.name} has no leaderboard to export to.")
    require(
        data.track or data.evaluation().task.is_binary, "The leaderboard takes a binary detector."
    )
    require(
        benchmark.test == "test" and not benchmark.test_share,
        f"{name} did not predict the test file of {data.name}, so it is no submission. Run it "
        "without dataset.test and dataset.test_share.",
    )
    require("test" in data.splits, f"{name} had no test split. Add its file to dataset.dir.")
    require(
        not data.splits["test"].limited,
        f"{name} predicted only a sample of the test split (dataset.limit). To sample the "
        "training rows alone, use dataset.train_limit.",
    )
    return benchmark


def _test_rows(run: Run) -> list[dict[str, Any]]:
    data, rows = run.record.dataset, run.predictions("test")
    where = run.path / "predictions" / "test.jsonl"
    rerun = "Run the experiment again with force=true."
    ids = [row.get("id") for row in rows]
    require(
        digest(ids) == data.splits["test"].ids_hash, f"{where} does not hold the test ids. {rerun}"
    )
    labels = range(len(data.classes) if data.splits["train"].class_counts else 2**31)
    require(
        all(type(row.get("label")) is int and row["label"] in labels for row in rows),
        f"{where} holds a label that this track does not have. {rerun}",
    )
    return rows


def _write_zip(files: Mapping[str, str], output: Path) -> None:
    check_output(output, SUBMISSION)
    with atomic(output) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)


def _write_loose(files: Mapping[str, str], output: Path) -> None:
    first, *others = files
    main = output if output.suffix else output / first
    require(
        main.name == first if others else main.suffix == Path(first).suffix,
        f"The leaderboard takes {' and '.join(files)}. Give -o that name, a folder or a .zip.",
    )
    places = {main: files[first]} | {main.with_name(name): files[name] for name in others}
    for path in places:
        check_output(path, OutputKind("a submission", (path.suffix,)))
    for path, content in places.items():
        write_text(path, content)
