"""What a run leaves on the disk: who can read it, whose files it spares, and no user's text."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from helpers import records
from tiny_models import small

import tasklab
from tasklab.detectors import concat
from tasklab.util.files import atomic, write_text

CLASSICAL = ["+experiment=tfidf_nb", "cv=none"]


def test_force_keeps_a_users_files_anywhere_in_a_record(files):
    record = tasklab.run([*files, *CLASSICAL]).path
    own = ["notes.txt", "detector/notes.txt", "detector/head/state/w.json", "predictions/cv.jsonl"]
    for name in own:
        (record / name).write_text(name)
    (record / "detector/link").symlink_to(Path.cwd())
    tasklab.run([*files, *CLASSICAL, "force=true"])
    (aside,) = Path("results/kept").iterdir()
    assert (aside / "detector/link").is_symlink()
    moved = {file.read_text() for file in aside.rglob("*") if file.is_file()}
    assert moved == set(own)


def test_a_vote_leaves_the_name_of_a_members_record(files):
    named = tasklab.run([*files, *CLASSICAL, "name=my_baseline"]).path
    before = (named / "result.json").read_bytes()
    vote = [*files, "+experiment=vote", "ensemble.members=[tfidf_nb,stylometry]", "cv=none"]
    tasklab.run(vote)
    assert (named / "result.json").read_bytes() == before
    tasklab.run([*vote, "force=true"])
    titles = {tasklab.load_run(path).record.title for path in records()}
    assert titles == {"my_baseline", "stylometry", "vote"}


@pytest.mark.parametrize("umask", [0o022, 0o002], ids=oct)
def test_the_umask_decides_every_mode(umask, files, tiny, monkeypatch):
    monkeypatch.setattr(concat, "FEWEST_TEXTS", 0)
    before = os.umask(umask)
    try:
        tasklab.run([*files, *small("sbert_glove", tiny)[:-1], "cv=none"])
    finally:
        os.umask(before)
    written = [*Path("results").rglob("*"), *Path("cache").rglob("*")]
    assert {"recent", "sbert", "vectors", "detector"} <= {path.name for path in written}
    modes = {str(path): path.stat().st_mode & 0o777 for path in written}
    assert modes == {str(p): (0o777 if p.is_dir() else 0o666) & ~umask for p in written}


KILLED_WRITER = """
import os
from pathlib import Path
from tasklab.util.files import atomic

with atomic(Path("out/rows.jsonl")) as partial:
    partial.write_text("half")
    os._exit(9)
"""


def test_a_rerun_removes_what_a_killed_writer_left():
    assert subprocess.call([sys.executable, "-c", KILLED_WRITER]) == 9
    assert list(Path("out").glob(".*.partial"))
    write_text(Path("out/rows.jsonl"), "whole")
    assert {file.name: file.read_text() for file in Path("out").iterdir()} == {
        "rows.jsonl": "whole"
    }


def test_a_second_writer_of_a_file_does_not_harm_the_first():
    file = Path("out/rows.jsonl").absolute()
    second = threading.Thread(target=write_text, args=(file, "second"))
    with atomic(file) as partial:
        partial.write_text("first")
        second.start()
        second.join(0.2)
        assert partial.read_text() == "first"
    second.join()
    assert {path.name: path.read_text() for path in file.parent.iterdir()} == {file.name: "second"}
