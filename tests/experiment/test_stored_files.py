"""What a run leaves on the disk: who can read it, whose files it spares, and no user's text."""

import subprocess
import sys
import threading
from pathlib import Path

import tasklab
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
