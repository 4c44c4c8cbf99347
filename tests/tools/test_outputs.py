"""An output replaces only an earlier one of its kind, and its format follows its name."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import docx
import openpyxl
import pandas as pd
import pytest
from helpers import read_jsonl, write_jsonl, write_track

from tasklab.cli import VERBS, dispatch

READ = {
    "csv": pd.read_csv,
    "tsv": lambda name: pd.read_csv(name, sep="\t"),
    "xlsx": pd.read_excel,
    "parquet": pd.read_parquet,
    "json": lambda name: pd.DataFrame(json.loads(Path(name).read_text())),
    "jsonl": lambda name: pd.DataFrame(read_jsonl(name)),
    "jsonl.gz": lambda name: pd.DataFrame(read_jsonl(name)),
    "csv.gz": pd.read_csv,
}


@pytest.fixture
def run(files, shared_run):
    return shared_run(*write_track("subtask_a"))


def commands(run):
    scan = ["scan", run.path, "test.jsonl", "--min-words", 5]
    return {
        "predict": ["predict", run.path, "test.jsonl", "-o"],
        "scan": [*scan, "-o"],
        "page": [*scan, "--html"],
        "calibration": [*scan, "--calibrate", "dev.jsonl", "--fpr", 0.2, "--save-calibration"],
        "table": ["table", "-o"],
        "export": ["export", run.path, "-o"],
    }


def test_predict_tells_the_rows_of_several_files_apart(run, cli):
    texts = [row["text"] for row in read_jsonl("test.jsonl")[:3]]
    Path("late").mkdir()
    Path("late/essay.txt").write_text(texts[2])
    for name, rows in {"a": texts[:1], "b": texts[1:2], "all": texts}.items():
        write_jsonl(f"{name}.jsonl", [{"text": text} for text in rows])
    cli("predict", run.path, "a.jsonl", "b.jsonl", "late/essay.txt", "-o", "apart.jsonl")
    cli("predict", run.path, "all.jsonl", "-o", "together.jsonl")
    apart, together = read_jsonl("apart.jsonl"), read_jsonl("together.jsonl")
    assert [row["id"] for row in apart] == ["a.jsonl:0", "b.jsonl:0", "late/essay.txt"]
    assert [row["score"] for row in apart] == [row["score"] for row in together]


def test_no_verb_writes_over_a_file_that_is_not_its_own(run, cli):
    docx.Document().save("essay.docx")
    for name in ("paper.tex", "notes.md", "notes.txt", "page.html", "data.json", "data.zip"):
        Path(name).write_text("Mine.\n")
    Path("grades.csv").write_text("id,label,score\n1,0,0.5\n")
    cli("table", "-o", "report.md")
    Path("report.md").write_text(Path("report.md").read_text() + "\nMy own remarks.\n")
    cli(*commands(run)["predict"], "marked.csv")
    pd.read_csv("marked.csv").assign(remark="seen").to_csv("marked.csv", index=False)
    files = [*(path for path in Path().iterdir() if path.is_file()), *run.path.rglob("*.json*")]
    before = [file.read_bytes() for file in files]
    for command in commands(run).values():
        for file in files:
            assert "Choose a" in cli(*command, file, fails=True)
    assert [file.read_bytes() for file in files] == before


def test_an_earlier_output_is_replaced_by_its_own_kind_alone(run, cli):
    names = {"predict": "p.json", "scan": "s.json", "page": "s.html", "calibration": "c.json"}
    names |= {"table": "t.html", "export": "e.zip"}
    for kind, command in commands(run).items():
        cli(*command, names[kind])
        cli(*command, names[kind])
    for kind, command in commands(run).items():
        for other in names.keys() - {kind}:
            assert "exists, and is not" in cli(*command, names[other], fails=True)
    for name in ("t.md", "t.tex", "t.txt"):
        cli("table", "-o", name)
        cli("table", "-o", name)


def test_an_output_is_known_by_its_digest_and_not_by_its_looks(run, cli):
    predict = commands(run)["predict"]
    cli(*predict, "old/p.csv")
    Path("old").rename("new")
    shutil.rmtree("cache", ignore_errors=True)
    cli(*predict, "new/p.csv")
    assert [file.name for file in Path("new").iterdir()] == ["p.csv"]
    written = Path("new/p.csv").read_bytes()
    Path("new/p.csv").write_bytes(corrected := written.replace(b"\n0,", b"\n100,"))
    assert "remove that file" in cli(*predict, "new/p.csv", fails=True)
    assert Path("new/p.csv").read_bytes() == corrected != written
    Path("new/p.csv").write_bytes(written)
    Path("downloads/outputs.log").unlink()
    assert "before version 0.3" in cli(*predict, "new/p.csv", fails=True)


@pytest.mark.parametrize("suffix", READ)
def test_the_format_follows_the_name(suffix, run, cli):
    expected = run.detector.predict([row["text"] for row in read_jsonl("test.jsonl")])
    for _ in range(2):
        for kind in ("predict", "scan", "table"):
            cli(*commands(run)[kind], f"{kind}.{suffix}")
    written = READ[suffix](f"predict.{suffix}")
    assert list(written["score"]) == pytest.approx([row["score"] for row in expected])
    assert list(READ[suffix](f"scan.{suffix}")["id"]) == list(range(30))
    assert list(READ[suffix](f"table.{suffix}")["method"]) == ["tfidf-naive_bayes"]


def test_a_name_that_shows_another_format_is_refused(run, cli):
    for command in commands(run).values():
        assert "the format follows the name" in cli(*command, "new.docx", fails=True)
    assert "not what the name" in cli("table", "--format", "latex", "-o", "t.md", fails=True)


def test_an_id_stays_text_in_a_spreadsheet(run, cli):
    write_jsonl("test.jsonl", [{"id": i, "text": "ban"} for i in ("=1+1", "a\x07", 10**17 + 1)])
    cli(*commands(run)["predict"], "out.xlsx")
    cells = openpyxl.load_workbook("out.xlsx").active["A"][1:]
    assert [(c.value, c.data_type) for c in cells] == [
        ("=1+1", "s"),
        ("a\\x07", "s"),
        (str(10**17 + 1), "s"),
    ]


def test_an_audit_removes_only_the_files_of_the_last_one(run, cli, tiny):
    audit = ["audit", run.path, "test.jsonl", "-o", "out", "--sbert", tiny.encoder, "--no-lengths"]
    mine = write_jsonl("out/attacked/case-1.jsonl", [{"id": 0, "text": "Mine.", "label": 1}])
    cli(*audit, "--attacks", "article")
    cli(*audit, "--attacks", "number", "--strength", 1)
    assert sorted(f.name for f in mine.parent.iterdir()) == ["case-1.jsonl", "number-1.jsonl"]
    assert "case-1.jsonl exists" in cli(*audit, "--attacks", "case", fails=True)
    assert read_jsonl(mine)[0]["text"] == "Mine."
    for verb, page in (
        (audit, "audit.html"),
        (["compare", "test.jsonl", "-o", "out"], "compare.html"),
    ):
        Path("out", page).write_text("Mine.")
        assert "exists, and is not" in cli(*verb, fails=True)


def test_redirected_output_is_utf8_under_any_code_page():
    write_jsonl("Łódź.jsonl", [{"text": "a b"}, {"text": "c d"}])
    command = [sys.executable, "-m", "tasklab", "check", "Łódź.jsonl"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "Łódź.jsonl" in printed.decode()


@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_has_help(verb, capsys):
    with pytest.raises(SystemExit, match="0"):
        dispatch([verb, "--help"])
    assert f"usage: tasklab {verb}" in capsys.readouterr().out
