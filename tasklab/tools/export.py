"""The zip that CodaBench takes."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

from tasklab.benchmarks.semeval.tracks import TRACKS, Track
from tasklab.errors import UserError, require
from tasklab.record.run import Run
from tasklab.reports.summary import scope_remarks
from tasklab.tools.outputs import SUBMISSION, check_output
from tasklab.util.files import atomic, json_lines
from tasklab.util.hashing import digest


def export(runs: Sequence[Run], output: Path) -> list[str]:
    """Write one file for each run's track, and say what each holds."""
    check_output(output, SUBMISSION)
    members: dict[str, tuple[Run, str]] = {}
    lines = []
    for run in runs:
        track = _track_of(run)
        name = track.submission_file
        if name in members:
            other = members[name][0].path.name
            raise UserError(f"{other} and {run.path.name} are both {track.name}. Choose one.")
        rows = _test_rows(run)
        members[name] = run, json_lines(rows)
        expected = track.official_rows[-1]
        caveat = "" if len(rows) == expected else f" (the official test set has {expected:,})"
        lines.append(f"{name}: {len(rows):,} rows from {run.path.name}{caveat}")
        lines += scope_remarks(run.record, ["test"])
    with atomic(output) as partial, zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, (_, content) in members.items():
            archive.writestr(name, content)
    return lines


def _track_of(run: Run) -> Track:
    dataset, name = run.record.dataset, run.path.name
    rerun = "Run it with dataset=subtask_a, subtask_a_multi, subtask_b or subtask_c."
    require(not dataset.demo, f"{name} ran on the demo, which has no leaderboard. {rerun}")
    require(dataset.track in TRACKS, f"{name} did not run on a SemEval track. {rerun}")
    require("test" in dataset.splits, f"{name} had no test split. Add test/ to dataset.dir.")
    require(
        not dataset.splits["test"].limited,
        f"{name} predicted only a sample of the test split (dataset.limit). To sample the "
        "training rows alone, use dataset.train_limit.",
    )
    return TRACKS[str(dataset.track)]


def _test_rows(run: Run) -> list[dict[str, object]]:
    dataset = run.record.dataset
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
    return [{"id": row["id"], "label": row["label"]} for row in rows]
