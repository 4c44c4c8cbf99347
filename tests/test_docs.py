"""The manual: its commands work, its links lead somewhere, and its reference is current."""

import re
import runpy
import shlex
import shutil
import zipfile
from pathlib import Path

import pytest
from helpers import ROOT, compile_latex, finish, read_jsonl, start

from tasklab.cli import VERBS, parser_of
from tasklab.experiment.configs import compose_config
from tasklab.features.pretrained import BASE, INSTRUCT
from tasklab.heads.passage_tagger import PassageTagger
from tasklab.models import hub

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


def blocks(page, language):
    named = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [body for name, body in named if name == language]


def commands(page, language="bash"):
    """A block is marked `sh` if it needs more than the demo."""
    lines = "".join(blocks(page, language)).splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def expanded(word):
    (path,) = Path().glob(word) if "*" in word else [word]
    return path


def uses_general(words):
    return any(word.startswith("general") for word in words)


@pytest.fixture
def follow(cli, tiny, monkeypatch):
    """Runs a page's commands as they are typed, with small models under the real ones' names."""
    shutil.copytree(ROOT / "examples", "examples")
    small = {hub.SBERT: tiny.encoder, BASE: tiny.lm, INSTRUCT: tiny.partner}
    small["distilbert/distilgpt2"] = tiny.talker
    fetch = hub._fetch_model
    monkeypatch.setattr(hub, "_fetch_model", lambda name, *how: fetch(small.get(name, name), *how))

    def run(page):
        printed = ""
        for program, *words in commands(page):
            if program == "python":
                runpy.run_path(words[0])
            elif not uses_general(words):
                printed += cli(*map(expanded, words))
        return printed

    return run


def test_the_tutorial_works_and_prints_what_it_shows(follow, all_resamples):
    printed = follow(page := DOCS / "tutorial.md")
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


@pytest.mark.slow
def test_every_other_example_works_after_the_tutorial(follow):
    follow(DOCS / "tutorial.md")
    Path("my_conf/experiment").mkdir(parents=True)
    Path("my_conf/experiment/forest.yaml").write_text(blocks(DOCS / "python.md", "yaml")[0])
    examples, names = blocks(DOCS / "python.md", "python"), {"__name__": "__main__"}
    Path("my_conf/features").mkdir()
    Path("my_conf/features/marks.yaml").write_text(blocks(DOCS / "python.md", "yaml")[1])
    Path("marks.py").write_text(next(c for c in examples if "class Marks" in c).split("run =")[0])
    Path("surprise.py").write_text(next(code for code in examples if "def worst" in code))
    for page in (page for page in PAGES if page.stem != "tutorial"):
        assert bool(follow(page)) == any(not uses_general(words) for words in commands(page))
    for code in examples:
        exec(code, names)
    assert names["scores"]["name"].tolist() == ["svm", "length"]
    assert names["run"].result["method"] == "stylometry_Marks-linear"


@pytest.mark.slow
def test_the_sample_essay_is_marked_as_the_picture_shows(hub_model, monkeypatch):
    hub_model(BASE), hub_model(PassageTagger.model)
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")
    shutil.copytree(ROOT / "examples", "examples")
    for _, *words in {tuple(w) for page in PAGES for w in commands(page) if uses_general(w)}:
        assert finish(start(*words))[0] == 0
    page = Path("scan.html").read_text()
    assert re.findall(r'"flagged">(\w+, public).*(to come\.)<', page) == [
        ("Furthermore, public", "to come.")
    ]
    assert read_jsonl("verdicts.jsonl")[0]["label"] == 1


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_the_other_commands_parse_and_links_resolve(page):
    for program, *words in commands(page, "sh"):
        if program != "tasklab":
            continue
        if words[0] in VERBS:
            parser_of(words[0]).parse_intermixed_args(words[1:])
        elif "-m" in words:
            compose_config([re.sub(r"^([^[,]*),.*", r"\1", word) for word in words if word != "-m"])
        else:
            compose_config(words)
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


def test_the_reference_is_current():
    script, written = runpy.run_path(str(ROOT / "scripts" / "reference.py")), DOCS / "reference.md"
    assert script["updated"](written.read_text()) == written.read_text(), "Run `make reference`."
    assert "`hidden_layers=1`" in written.read_text()
