"""The files that a leaderboard takes."""

import zipfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from tasklab.benchmarks import BENCHMARKS
from tasklab.benchmarks.semeval.tracks import TRACKS, Track
from tasklab.errors import UserError, require
from tasklab.record.run import Run
from tasklab.reports.summary import scope_remarks
from tasklab.tools.outputs import SUBMISSION, Kind, check_output
from tasklab.util.files import atomic, json_lines, write_text
from tasklab.util.hashing import digest


def export(runs: Sequence[Run], output: Path, about: Mapping[str, str]) -> list[str]:
    """Write one file for each run's track, and say what each holds."""
    require(
        not about or runs[0].record.dataset.benchmark == "raid", "--about is for RAID's metadata."
    )
    if any(run.record.dataset.benchmark for run in runs):
        require(len(runs) == 1, "That leaderboard takes one run at a time.")
        return _export_benchmark(runs[0], output, about)
    check_output(output, SUBMISSION)
    members: dict[str, tuple[Run, str]] = {}
    lines = []
    for run in runs:
        track = _track_of(run)
        name = track.submission_file
        if name in members:
            other = members[name][0].path.name
            raise UserError(f"{other} and {run.path.name} are both {track.name}. Choose one.")
        rows = [{"id": row["id"], "label": row["label"]} for row in _test_rows(run)]
        members[name] = run, json_lines(rows)
        expected = track.official_rows[-1]
        caveat = "" if len(rows) == expected else f" (the official test set has {expected:,})"
        lines.append(f"{name}: {len(rows):,} rows from {run.path.name}{caveat}")
        lines += scope_remarks(run.record, ["test"])
    _write_zip(output, {name: content for name, (_, content) in members.items()})
    return lines


def _export_benchmark(run: Run, output: Path, about: Mapping[str, str]) -> list[str]:
    record, benchmark = run.record, BENCHMARKS[str(run.record.dataset.benchmark)]
    require(benchmark.submission([], {}), f"{benchmark.name} has no leaderboard to export to.")
    require(record.dataset.evaluation().task.is_binary, "The leaderboard takes a binary detector.")
    rows = _test_rows(run)
    known = {"date_released": record.finished[:10], "detector_name": record.title}
    files = benchmark.submission(rows, known | dict(about))
    if output.suffix.casefold() == ".zip":
        check_output(output, SUBMISSION)
        _write_zip(output, files)
    else:
        first, *others = files
        main = output if output.suffix else output / first
        require(
            main.name == first if others else main.suffix == Path(first).suffix,
            f"{benchmark.name} takes {' and '.join(files)}. Give -o that name, a folder or a .zip.",
        )
        places = {main: files[first]} | {main.with_name(name): files[name] for name in others}
        for path, content in places.items():
            # Rows of id and label look just like gold labels, so only the same rows are replaced.
            check_output(path, Kind("this submission", (path.suffix,), partial(_holds, content)))
        for path, content in places.items():
            write_text(path, content)
    lines = [f"{' and '.join(files)}: {len(rows):,} rows of {record.dataset.splits['test'].file}"]
    if "metadata.json" in files and "contact_info" not in about:
        lines.append("RAID wants a contact: add --about contact_info=ADDRESS.")
    return lines + scope_remarks(record, ["test"])


def _holds(content: str, path: Path) -> bool:
    return path.read_bytes() == content.encode()


def _write_zip(output: Path, files: Mapping[str, str]) -> None:
    with atomic(output) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)


def _track_of(run: Run) -> Track:
    dataset, name = run.record.dataset, run.path.name
    rerun = "Run it with dataset=subtask_a or another track, or raid, coling or pan."
    require(not dataset.demo, f"{name} ran on the demo, which has no leaderboard. {rerun}")
    require(dataset.track in TRACKS, f"{name} did not run on a SemEval track. {rerun}")
    return TRACKS[str(dataset.track)]


def _test_rows(run: Run) -> list[dict[str, Any]]:
    dataset, name = run.record.dataset, run.path.name
    require("test" in dataset.splits, f"{name} had no test split. Add its file to dataset.dir.")
    require(
        not dataset.splits["test"].limited,
        f"{name} predicted only a sample of the test split (dataset.limit). To sample the "
        "training rows alone, use dataset.train_limit.",
    )
    split, rows = dataset.splits["test"], run.predictions("test")
    where = run.path / "predictions" / "test.jsonl"
    rerun = "Run the experiment again with force=true."
    ids = [row.get("id") for row in rows]
    require(digest(ids) == split.ids_hash, f"{where} does not hold the test ids. {rerun}")
    labels = range(len(dataset.classes) if dataset.splits["train"].class_counts else 2**31)
    require(
        all(type(row.get("label")) is int and row["label"] in labels for row in rows),
        f"{where} holds a label that this track does not have. {rerun}",
    )
    return rows
