"""What a file itself says of who wrote a row is used, or refused where the label disagrees."""

import io
import json
import sys
from pathlib import Path

import docx
import pandas as pd
import pytest
from helpers import read_jsonl, read_rows, write_jsonl
from prose import prose, prose_rows

import tasklab
from tasklab import UserError
from tasklab.benchmarks import load
from tasklab.benchmarks.files import Files
from tasklab.cli import dispatch
from tasklab.data.rows import column

ROWS = prose_rows(40)
TRUTH = [row["label"] for row in ROWS]


def table(name, **columns):
    """Each column is given as its value on human rows and on machine rows."""
    values = {key: [pair[label] for label in TRUTH] for key, pair in columns.items()}
    pd.DataFrame({"text": [row["text"] for row in ROWS], **values}).to_csv(name, index=False)
    return name


def mage(name="mage.csv", label=(1, 0)):
    return table(name, label=label, src=("sci_gen_human", "sci_gen_machine_topical_gpt_j"))


def folder(name="essays", sides=("human", "ai")):
    for row in ROWS:
        path = Path(name, sides[row["label"]], f"{row['id']:02}.txt")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(row["text"])
    return name


def raid():
    rows = [
        {"id": f"r{n}", "adv_source_id": f"r{n - n % 4}", "attack": "none", "domain": "news"}
        | {"model": ("human", "mpt")[row["label"]], "generation": row["text"]}
        for n, row in enumerate(ROWS)
    ]
    return write_jsonl("raid.jsonl", rows)


def m4gt():
    known = [{"model": ("human", "dolly")[r["label"]], "source": "reddit"} for r in ROWS]
    ids = [{"id": None if n == 3 else float(n % 9)} for n in range(40)]
    return write_jsonl("m4gt.jsonl", [r | k | i for r, k, i in zip(ROWS, known, ids, strict=True)])


SHAPES = {
    "mage": mage,
    "mage, renumbered by its user": lambda: mage(label=(0, 1)),
    "raid": raid,
    "m4gt": m4gt,
    "detectrl": lambda: table("f.csv", label=("human", "llm"), llm_type=("ChatGPT", "ChatGPT")),
    "model": lambda: table("f.csv", model=("Human", "acme-7b")),
    "label names": lambda: table("f.csv", label=(0, 1), label_name=("human", "ai")),
    "flag": lambda: table("f.csv", generated=(0.0, 1.0)),
    "human flag": lambda: table("f.csv", is_human=(True, False)),
    "model of the pair": lambda: table("f.csv", label=(0, 1), model=("gpt2", "gpt2")),
    "folder": folder,
    "nested folder": lambda: folder(sides=("2024/human", "2024/ChatGPT")),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    home = tmp_path_factory.mktemp("run")
    train = write_jsonl(home / "train.jsonl", prose_rows(60, 100))
    words = ["+experiment=tfidf_nb", "dataset=files", f"dataset.train={train}", "cv=none"]
    return tasklab.run([*words, f"results_dir={home}", f"cache_dir={home}", "wandb.mode=disabled"])


def labels_by_text(rows):
    return dict(zip(column(rows, "text"), column(rows, "label"), strict=True))


@pytest.mark.parametrize("shape", SHAPES)
def test_every_verb_reads_who_wrote_each_row(shape, run, cli, tiny, capsys):
    name, plain = SHAPES[shape](), write_jsonl("plain.jsonl", ROWS)
    expected = {row["text"]: row["label"] for row in ROWS}
    for train, test in ((name, plain), (plain, name), (name, mage("other.csv"))):
        corpus = Files(train, test=test, binary=shape == "nested folder").load()
        assert [labels_by_text(rows) for rows in corpus.splits.values()] == [expected] * 2

    assert "human 20, machine 20" in cli("check", name).replace(
        "machine 20, human 20", "human 20, machine 20"
    )
    options = ["--fpr", 0.05, "--min-words", 20]
    assert "set on 20 human documents" in cli(
        "scan", run.path, plain, "--calibrate", name, *options
    )

    def audit(file):
        cli("audit", run.path, file, "-o", "out", "--attacks", "none", "--no-lengths")
        found = json.loads(Path("out/audit.json").read_text())
        rates = found["false_accusations"]["all"], found["attacks"][0]["own_recall"]
        return [(rate["flagged"], rate["of"]) for rate in rates]

    assert audit(name) == audit(plain)
    assert "--all-human" in cli("audit", run.path, name, "-o", "out", "--all-human", fails=True)
    cli("predict", run.path, name, "-o", "predicted.csv")
    right = [
        row["label"] == expected[text]
        for text, row in zip(expected, run.detector.predict(list(expected)), strict=True)
    ]
    scores = json.loads(cli("score", "predicted.csv", "--gold", name, "--json"))
    assert scores["accuracy"] == sum(right) / 40 > 0.7


def test_a_run_and_a_verb_say_how_they_read_the_labels(run, capsys, monkeypatch):
    overrides = ["dataset=files", f"dataset.train={m4gt()}", f"dataset.test={mage()}"]
    found = tasklab.run([*overrides, "+experiment=tfidf_nb", "cv=none"])
    said = "test: 1 is human, 0 is machine (MAGE's layout)"
    assert said in capsys.readouterr().err
    assert found.result["slices"]["test"]["source"].keys() == {"sci_gen"}
    assert found.result["slices"]["test"]["generator"].keys() == {"human", "gpt_j"}
    dispatch(["scan", str(run.path), "mage.csv"])
    assert "Labels of mage.csv: 1 is human, 0 is machine" in capsys.readouterr().err


@pytest.mark.parametrize(
    "columns",
    [
        {"label": (1, 0), "model": ("human", "acme")},
        {"label": (1, 0), "label_name": ("human", "ai")},
        {"label": (1, 0), "is_human": (1, 0)},
        {"label": (1, 0), "source": ("Human", "reddit")},
        {"label": (1, 0), "generated": (0, 1)},
        {"label": (0, 0), "model": ("human", "acme")},
        {"label": ("ai", "human"), "model": ("human", "acme")},
        {"label": (1, 1), "src": ("cmv_human", "cmv_machine_topical_gpt_j")},
    ],
)
def test_a_label_that_the_file_contradicts_is_refused(columns, run, cli):
    name = table("f.csv", **columns)
    with pytest.raises(UserError, match=r"f.csv, line \d+: the \w+ is .*dataset.human"):
        Files(write_jsonl("plain.jsonl", ROWS), test=name).load()
    for command in (["check"], ["scan", run.path], ["audit", "-o", "out", run.path]):
        assert "but the label" in cli(*command, name, fails=True)


@pytest.mark.parametrize("name", ["is_human", "human", "Human Written", "is_real", "isHuman"])
@pytest.mark.parametrize("values", [(1, 0), ("yes", "no"), (True, False)])
def test_a_yes_in_a_column_that_is_named_for_humans_means_human(name, values):
    file = table("f.csv", **{name: values})
    assert column(Files(file, columns={"label": name}).load().train, "label") == TRUTH
    assert [row.label for row in load(file, columns={"label": name}).rows] == TRUTH


@pytest.mark.parametrize(
    ("columns", "label", "human", "doubt"),
    [
        ({"label": (1, 0), "model": ("", "gpt-4o")}, "label", 1, "the model is 'gpt-4o'"),
        ({"by_student": (1, 0)}, "by_student", 1, "the column is called by_student"),
        ({"non_AI": (1, 0)}, "non_AI", 1, "the column is called non_ai"),
        ({"model": ("wikipedia", "gpt2")}, None, "wikipedia", "do not show"),
        ({"not_human": (0, 1)}, "not_human", 0, "the column is called not_human"),
        (
            {"label": ("real", "fake"), "model": ("human", "gpt2")},
            "label",
            "real",
            "the model is 'human'",
        ),
        ({"model": ("student", "gpt2")}, None, "student", "do not show"),
    ],
)
def test_a_doubt_about_the_human_side_is_a_question(columns, label, human, doubt):
    file = table("f.csv", **columns)
    with pytest.raises(UserError, match=f"{doubt}.*--human"):
        load(file, columns={"label": label})
    assert [row.label for row in load(file, human, {"label": label}).rows] == TRUTH


@pytest.mark.parametrize("name", ["label", "model"])
@pytest.mark.parametrize("second", ["human_toefl", "Student", "unknown"])
def test_a_second_name_that_may_be_a_persons_is_never_taken_for_a_machine(name, second):
    names = ["human", second, "acme-7b"]
    file = write_jsonl("f.jsonl", [{"text": prose(n), name: names[n % 3]} for n in range(9)])
    for read in (lambda: load(file), Files(file).load):
        with pytest.raises(UserError, match=r"a person or a machine\?.*--human A,B"):
            read()
    assert [row.label for row in load(file, f"human,{second}").rows] == [0, 0, 1] * 3
    assert column(Files(file, human=names[:2]).load().train, "label") == [0, 0, 1] * 3
    assert [row.label for row in load(file, "human").rows] == [0, 1, 1] * 3


def test_a_file_of_machines_alone_is_read_so_where_it_or_the_user_says_so():
    assert {row.label for row in load(table("f.csv", label=(1, 1))).rows} == {1}
    with pytest.raises(UserError, match="If machines wrote every row"):
        load(file := table("f.csv", label=("acme", "quill")))
    assert {row.label for row in load(file, "human").rows} == {1}


def labels_of(corpus):
    return [column(rows, "label") for rows in corpus.splits.values()]


def test_saying_that_no_row_is_human_settles_no_doubt_about_a_name():
    with pytest.raises(UserError, match="does real mean a person"):
        load(table("f.csv", label=("real", "fake")), "human")


def test_a_model_that_is_blank_on_human_rows_shows_the_sides():
    train, test = table("a.csv", label=(1, 0)), table("b.csv", label=(0, 1), model=("", "gpt4"))
    assert labels_of(Files(train, test=test, human=1).load()) == [TRUTH] * 2
    file = table("f.csv", label=(0, 0), model=("gpt4", "gpt4"))
    with pytest.raises(UserError, match="the rows name a model"):
        load(file)
    for file in (file, table("g.csv", label=("gpt4", "gpt4"))):  # noqa: B020
        with pytest.raises(UserError, match="--all-human"):
            load(file, all_human=True)


def test_a_misspelt_human_is_no_machine_and_a_blank_cell_hides_no_contradiction():
    with pytest.raises(UserError, match="unknown label 'humna'"):
        Files(table("a.csv", label=(0, 1)), test=table("b.csv", label=("human", "humna"))).load()
    Path("f.csv").write_text("text,label,is_human\na,1,\nb,1,1\nc,0,0\n")
    with pytest.raises(UserError, match="line 3: the is_human"):
        load("f.csv")


def test_a_topic_called_ai_is_no_label():
    rows = load(folder(sides=("AI/human", "AI/gpt4"))).rows
    assert all(row.label == ("gpt4" in row.id) for row in rows)


def test_numbered_generators_are_joined_by_their_model():
    def file(name, models):
        rows = [{"text": prose(n), "label": n, "model": model} for n, model in enumerate(models)]
        return write_jsonl(name, rows)

    corpus = Files(file("a.jsonl", ["human", "x", "y"]), test=file("b.jsonl", ["human", "y", "x"]))
    assert labels_of(corpus.load()) == [[0, 1, 2], [0, 2, 1]]


def test_a_persons_name_is_no_label(run, cli):
    names = ["Gemma", "Claude", "Ai", "Tom"]
    rows = [{"text": prose(n), "author": names[n % 4], "source": "ai"} for n in range(20)]
    known = write_jsonl("known.jsonl", rows)
    for name, row in zip(names, rows, strict=False):
        Path("pupils", name).mkdir(parents=True)
        Path("pupils", name, "essay.txt").write_text(row["text"])
    options = ["--calibrate", known, "--fpr", 0.05, "--min-words", 20, "-o", "out.jsonl"]
    printed = cli("scan", run.path, "pupils", *options)
    assert "set on 20 human documents" in printed
    assert "recall" not in printed
    assert len(read_jsonl("out.jsonl")) == 4
    for location, count in ((known, 20), ("pupils", 4)):
        audit = tasklab.audit(run, location, all_human=True, no_lengths=True)
        assert audit.attrs["false_accusations"]["all"]["of"] == count


def test_a_detector_trained_with_another_human_label_asks_which_a_file_has(cli):
    flipped = [row | {"label": 1 - row["label"]} for row in prose_rows(40, 200)]
    run = tasklab.run(["+experiment=tfidf_nb", "cv=none", "dataset.human=1"], train=flipped)
    file = table("f.csv", label=(1, 0))
    for verb, *rest in (["evaluate", "--on"], ["scan"], ["audit", "-o", "out"]):
        assert "trained on labels in which 1 is" in cli(verb, run.path, *rest, file, fails=True)
    confirmed = table("g.csv", label=(0, 1), model=("human", "acme"))
    answered = tasklab.evaluate(run, file, human=1)["auroc"].item()
    assert answered == tasklab.evaluate(run, confirmed)["auroc"].item() > 0.7


def test_the_human_label_holds_for_the_files_that_it_fits():
    flipped = table("f.csv", label=(1, 0), model=("human", "acme"))
    for train, test in ((flipped, m4gt()), (m4gt(), mage())):
        corpus = Files(train, test=test, human=1).load()
        assert [column(rows, "label") for rows in corpus.splits.values()] == [TRUTH] * 2
    with pytest.raises(UserError, match="itself shows that 0 is not its human label"):
        Files(mage(), human=0).load()


def test_a_run_on_flipped_labels_is_scored_by_its_own_numbering(cli):
    flipped = [row | {"label": 1 - row["label"]} for row in ROWS]
    common = ["+experiment=tfidf_nb", "dataset=files", "cv.folds=2"]
    plain = tasklab.run([*common, f"dataset.train={write_jsonl('a.jsonl', ROWS)}"])
    gold = write_jsonl("b.jsonl", flipped)
    run = tasklab.run([*common, f"dataset.train={gold}", "dataset.human=1"])
    scores = json.loads(cli("score", run.path / "predictions/cv.jsonl", "--gold", gold, "--json"))
    assert scores["accuracy"] == plain.metrics["cv"]["accuracy"] != 0.5


def test_raids_attacked_copies_stay_with_their_text():
    assert len(set(column(Files(raid()).load().train, "unit"))) == 10


ANSWERS = [['It\'s "so", or\nnot.', "b"], []]


@pytest.mark.parametrize(
    "write", [None, json.dumps, repr, lambda texts: f"[{' '.join(map(repr, texts))}]"]
)
def test_hc3_gives_a_row_for_each_answer(write):
    rows = [
        {"question": "q0", "human_answers": ANSWERS[0], "chatgpt_answers": ["m"]},
        {"question": "q1", "human_answers": ["h"], "chatgpt_answers": ANSWERS[1]},
    ]
    name = write_jsonl("hc3.jsonl", rows)
    if write:
        cells = [{k: write(v) if isinstance(v, list) else v for k, v in r.items()} for r in rows]
        pd.DataFrame(cells).to_csv(name := "hc3.csv", index=False)
    found = read_rows(name)
    assert [(row.text, row.label) for row in found] == [
        *((text, "human") for text in ANSWERS[0]),
        ("m", "machine"),
        ("h", "human"),
    ]
    assert found[0].group == found[2].group != found[3].group


def test_the_human_side_of_a_pair_may_be_called_text(run, cli):
    pairs = [{"text": prose(n), "machine_text": prose(-n), "model": "gpt4"} for n in range(1, 21)]
    name = write_jsonl("m4.jsonl", pairs)
    assert "40 rows" in cli("check", name, "--column", "human_text=text")
    options = ["--calibrate", name, "--fpr", 0.05, "--min-words", 20]
    assert "set on 20 human documents" in cli("scan", run.path, name, *options)


def test_every_verb_reads_documents_and_standard_input(run, cli, monkeypatch):
    Path("essays").mkdir()
    document = docx.Document()
    document.add_paragraph(text := prose(1))
    document.save("essays/a.docx")
    for name in ("b.md", "c.txt", "d.doc"):
        Path("essays", name).write_text(text)
    assert "essays: 3 rows" in cli("check", "essays")
    (expected,) = run.detector.predict([text])

    def scores(location):
        return [
            json.loads(line)["score"] for line in cli("predict", run.path, location).splitlines()
        ]

    assert scores("essays") == [expected["score"]] * 3
    assert scores("essays/c.txt") == scores("essays/a.docx") == [expected["score"]]
    for piped in (text, json.dumps({"text": text}), f'id,text\n1,"{text}"\n'):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped.encode())))
        assert scores("-") == [expected["score"]]
    cli("scan", run.path, "essays", "--html", "scan.html")
    assert "Skipped essays/d.doc" in Path("scan.html").read_text()


def test_each_file_of_a_command_has_its_own_headers(run, cli):
    write_jsonl("new.jsonl", [{"essay": prose(900)}])
    options = ["--fpr", 0.05, "--min-words", 20, "--column", "text=essay", "-o", "out.jsonl"]
    for header, more in (("text", []), ("body", ["--column", "text=body"])):
        write_jsonl("known.jsonl", [{header: prose(n)} for n in range(20)])
        cli("scan", run.path, "new.jsonl", "--calibrate", "known.jsonl", *options, *more)
        assert read_jsonl("out.jsonl")[0]["verdict"] == "not_flagged"
    assert "no column 'bdy'" in cli("check", mage(), "--column", "label=bdy", fails=True)


def test_score_takes_a_column_and_matches_rows_without_ids_only_by_position(cli):
    gold = table("gold.csv", verdict=(0, 1))
    write_jsonl("p.jsonl", [{"id": n, "label": label} for n, label in enumerate(TRUTH)])
    assert "accuracy 1.0" in cli("score", "p.jsonl", "--gold", gold, "--column", "label=verdict")
    write_jsonl("p.jsonl", read_jsonl("p.jsonl")[::-1])
    options = ["--gold", gold, "--column", "label=verdict"]
    assert "the row has no id" in cli("score", "p.jsonl", *options, fails=True)


def test_groups_count_together_however_they_are_typed():
    groups = [f"{('Prompt', 'prompt ')[n % 2]} {n // 2}" for n in range(40)]
    assert tasklab.check(pd.DataFrame(ROWS).assign(group=groups))["unit"].nunique() == 20


def test_sources_count_together_however_they_are_typed(cli):
    assert "arxiv 40" in cli("check", table("f.csv", label=(0, 1), source=("arxiv", "ARXIV ")))


@pytest.mark.parametrize(
    ("sentence", "encoding"),
    [
        (
            "Wczoraj długo szliśmy wzdłuż rzeki, bo słońce świeciło, a nikt się nie śpieszył. ",
            "cp1250",
        ),
        (
            "Dün akşam ırmağın kıyısında yürüdük, çünkü güneş ışıl ışıldı ve işimiz yoktu. ",
            "cp1254",
        ),
    ],
)
def test_another_code_page_is_read(sentence, encoding):
    Path("f.csv").write_bytes(f'text\n"{sentence * 3}"\n'.encode(encoding))
    assert read_rows("f.csv")[0].text == sentence * 3
