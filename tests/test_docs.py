"""The manual: its commands work, its links lead somewhere, and its reference is current."""

import re
import runpy
import shlex
import shutil
import zipfile
from pathlib import Path

import pytest
from helpers import ROOT, compile_latex

from tasklab.cli import VERBS, parser_of
from tasklab.experiment.configs import compose_config

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [body for named, body in found if named == language]


def commands(page):
    lines = "".join(blocks(page, "bash")).replace("\\\n", " ").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def test_the_tutorial_works_and_prints_what_it_shows(cli, tiny):
    shutil.copytree(ROOT / "examples", "examples")
    page, printed = ROOT / "docs" / "tutorial.md", ""
    for program, *words in commands(page):
        if program == "python":
            runpy.run_path(words[0])
        else:
            words += ["--sbert", tiny.encoder] if words[0] == "audit" else []
            printed += cli(*(next(Path().glob(word)) if "*" in word else word for word in words))
    assert zipfile.ZipFile("submission.zip").namelist() == ["subtask_a_monolingual.jsonl"]
    assert len(Path("labelled.csv").read_text().splitlines()) == 601
    shown = [line for block in blocks(page, "") for line in block.splitlines()]
    assert [line for line in shown if line.strip(". ") and line not in printed] == []
    main = Path("main.tex").read_text()
    assert main.count("begin{tabular}") == 1
    assert all(f"\n{name} &" in main for name in ("tfidf-linear", "repeats", "api"))
    tables = ("main", "generators", "terms", "audit/attacks", "appendix")
    body = "".join(rf"\input{{{name}}}" for name in tables)
    assert "Overfull \\hbox" not in compile_latex(
        body + r"\par\noindent\includegraphics[width=\linewidth]{audit/attacks}"
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_commands_parse_and_links_resolve(page):
    for program, *words in commands(page):
        if program != "tasklab" or "--config-dir" in words or "$" in "".join(words):
            continue
        if words[0] in VERBS:
            parser_of(words[0]).parse_intermixed_args(words[1:])
        elif "-m" in words:
            compose_config([re.sub(r"^([^[,]*),.*", r"\1", word) for word in words if word != "-m"])
        else:
            compose_config([word for word in words if "interval(" not in word])
    for file, heading in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if heading:
            titles = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_the_files_that_the_guide_names_exist():
    named = re.findall(r"`([\w/.]+/[\w.]*)`", (ROOT / "docs" / "development.md").read_text())
    folders = [ROOT, *(ROOT / "tasklab").glob("**/")]
    missing = [n for n in named if "NAME" not in n and not any((f / n).exists() for f in folders)]
    assert len(named) > 30
    assert missing == []


def test_the_reference_is_current(capsys):
    runpy.run_path(str(ROOT / "scripts" / "reference.py"), run_name="__main__")
    written = (ROOT / "docs" / "reference.md").read_text()
    assert capsys.readouterr().out == written, "Run `make reference`."
