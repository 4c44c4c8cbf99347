"""What a run leaves on the disk: who can read it, whose files it spares, and no user's text."""

import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest
from helpers import read_jsonl, records, write_track
from parts import WordShares
from tiny_models import small

import tasklab
from tasklab.detectors import pipeline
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
    monkeypatch.setattr(pipeline, "FEWEST_TEXTS", 0)
    before = os.umask(umask)
    try:
        tasklab.run([*files, *small("sbert_glove", tiny)[:-1], "cv=none"])
    finally:
        os.umask(before)
    written = [*Path("results").rglob("*"), *Path("cache").rglob("*")]
    assert {"recent", "sbert", "vectors", "detector"} <= {path.name for path in written}
    modes = {str(path): path.stat().st_mode & 0o777 for path in written}
    assert modes == {str(p): (0o777 if p.is_dir() else 0o666) & ~umask for p in written}


def holders(texts, *folders):
    """The files that hold five words in a row from one of the texts."""
    splits = [text.split() for text in texts]
    runs = {" ".join(words[n : n + 5]).encode() for words in splits for n in range(0, 15, 3)}
    contents = {f: f.read_bytes() for at in folders for f in Path(at).rglob("*") if f.is_file()}
    return [str(file) for file, content in contents.items() if any(r in content for r in runs)]


def test_a_users_texts_are_stored_only_where_asked(files, tiny, cli, monkeypatch):
    monkeypatch.setattr(pipeline, "FEWEST_TEXTS", 0)
    monkeypatch.setattr(tempfile, "tempdir", str(Path("temporary").absolute()))
    Path("temporary").mkdir()
    texts = [row["text"] for name in ("train", "dev") for row in read_jsonl(f"{name}.jsonl")]
    run = tasklab.run([*files, *CLASSICAL]).path
    perturbed = [*small("detectgpt", tiny)[:-1], "detectgpt.max_tokens=16", "dataset.limit=12"]
    tasklab.run([*files, *perturbed, "cv=none"])
    cli("predict", run, "dev.jsonl", "-o", "out.jsonl")
    cli("evaluate", run, "--on", "dev.jsonl")
    attack = ["--attacks", "paraphrase", "--paraphraser", tiny.filler, "--strength", 1]
    cli("audit", run, "dev.jsonl", "-o", "audit", *attack, "--sbert", tiny.encoder, "--limit", 2)
    assert {"attacks", "refills"} <= {folder.name for folder in Path("cache").iterdir()}
    assert holders(texts, "cache", "results", "temporary") == []
    assert holders(texts, "audit/attacked")


def test_the_page_quotes_a_users_texts_only_if_asked(quick_run):
    def page(*overrides):
        run = quick_run("cv=none", *overrides, features=WordShares(2))
        return (run.path / "report.html").read_text()

    plain = page()
    assert "taken for" in plain
    assert "<blockquote" not in plain
    assert "<blockquote" in page("quote_texts=true", "force=true")
    assert "<blockquote" in page(*write_track("subtask_a"))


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
