from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import make_mixed_rows, make_rows, read_jsonl, write_jsonl, write_track
from tiny_models import small

import tasklab
from tasklab import UserError
from tasklab.benchmarks.files import Files
from tasklab.benchmarks.semeval.dataset import TRACKS, SemEval
from tasklab.data.corpus import load_corpus, overlap
from tasklab.data.formats.writing import write_rows
from tasklab.data.labels import read_labels
from tasklab.data.reader import RowFile
from tasklab.data.rows import Row, column, content_hash, ids_of
from tasklab.experiment.configs import compose_config
from tasklab.experiment.plan import describe_data, make_plan


def discover(train, test=(), **options):
    rows = [Row(n, "", label, where=f"f, line {n + 1}") for n, label in enumerate([*train, *test])]
    files = [RowFile("f", list).holding(part) for part in (rows[: len(train)], rows[len(train) :])]
    first, second = read_labels(files, **options)
    return first.task.classes, [row.label for row in first.rows + second.rows]


BOTH = ("human", "machine")


@pytest.mark.parametrize(
    ("train", "test", "options", "classes", "labels"),
    [
        ([1, "0", "1e+00", 0.0], [], {}, BOTH, [1, 0, 1, 0]),
        (["AI", " Human", "human-written"], ["Machine"], {}, BOTH, [1, 0, 0, 1]),
        (
            ["gpt4", "human", "Claude", "GPT4"],
            ["bard"],
            {},
            ("human", "Claude", "gpt4", "bard"),
            [2, 0, 1, 2, 3],
        ),
        (["gpt4", "human", "claude"], ["bard"], {"binary": True}, BOTH, [1, 0, 1, 1]),
        (["real", "fake"], [], {"human": "Real"}, BOTH, [0, 1]),
        ([0, 1], [], {"human": 1}, BOTH, [1, 0]),
        ([True, False], [], {"human": False}, BOTH, [1, 0]),
        ([0, 3, 1], [], {}, ("human", "class 1", "class 2", "class 3"), [0, 3, 1]),
    ],
)
def test_labels(train, test, options, classes, labels):
    assert discover(train, test, **options) == (classes, labels)


@pytest.mark.parametrize(
    ("train", "test", "message"),
    [
        (["real", "fake"], [], "do not show which class is human.*dataset.human"),
        ([True, False], [], "dataset.human"),
        ([1, 2], [], "dataset.human"),
        ([0, 1], [2], "line 3: unknown label 2"),
        ([0, 1, -1], [], "line 3: .*-1"),
        ([0, 1, "human"], [], "line 3.*numbers and names are mixed"),
        (["N/A", "0", "1"], [], "line 1: the label 'N/A'"),
        ([0, 0.5], [], "line 2: 0.5 is not a label"),
        (["0", "1", "0.5"], [], "line 3"),
        (["human", "machine"], ["humna"], "line 3: unknown label 'humna'"),
    ],
)
def test_unclear_labels_are_refused(train, test, message):
    with pytest.raises(UserError, match=message):
        discover(train, test)


def test_labels_numbered_the_other_way_are_caught_by_the_model_column():
    write_jsonl("f.jsonl", [row | {"label": 1 - row["label"]} for row in make_rows(10)])
    with pytest.raises(UserError, match=r"line 1: the model is 'human'.*dataset.human"):
        Files("f.jsonl").load()
    assert column(Files("f.jsonl", human=1).load().train, "label")[:2] == [0, 1]


def test_a_test_split_can_be_split_off_by_group_and_class():
    write_jsonl("f.jsonl", [row | {"group": row["id"] // 2} for row in make_rows(100)])
    corpus = Files("f.jsonl", test_share=0.2).load()
    train, test = corpus.splits.values()
    assert corpus.class_counts("test") == {"human": 10, "machine": 10}
    assert not set(column(train, "group")) & set(column(test, "group"))
    assert sorted(ids_of(train) + ids_of(test)) == list(range(100))


@pytest.mark.parametrize("is_users_class", [False, True])
def test_limits(is_users_class):
    write_track("subtask_a")
    source = SemEval("semeval")
    source = SimpleNamespace(load=source.load) if is_users_class else source
    each, train = (load_corpus(source, {key: 20}, 0) for key in ("limit", "train_limit"))
    assert [len(rows) for rows in each.splits.values()] == [20, 18, 20]
    assert (each.limited, train.limited) == (("train", "test"), ("train",))
    assert train.class_counts("train") == {"human": 10, "machine": 10}


def test_several_files_are_joined_and_each_is_read_on_its_own_terms():
    write_jsonl("a.jsonl", make_rows(10))
    named = [{"text": r["text"], "label": ("human", "ai")[r["label"]]} for r in make_rows(6, 1)]
    write_jsonl("b.jsonl", named)
    plan = make_plan(compose_config(["dataset=files", "dataset.train=[a.jsonl,b.jsonl]"]))
    train = plan.load_corpus().train
    assert column(train, "label") == [0, 1] * 8
    assert ids_of(train)[9:11] == ["a.jsonl:9", "b.jsonl:0"]


@pytest.mark.parametrize("names", [range(1, 9), "abcdefgh"])
def test_groups_that_train_and_test_share_are_reported_however_they_are_named(names):
    for seed, split in enumerate(("train", "test")):
        rows = [row | {"group": names[row["id"] % 8]} for row in make_rows(16, seed)]
        write_jsonl(f"{split}.jsonl", rows)
    assert overlap(Files("train.jsonl", test="test.jsonl").load())["test"]["groups"] == 16


def test_an_official_boundary_beyond_the_last_word_is_scored_as_it_is(tiny):
    rows = make_mixed_rows(12)
    rows[3]["label"] = 500
    for split in ("train", "gold"):
        write_jsonl(Path("semeval", TRACKS["subtask_c"].path(split)), rows)
    keys = ["dataset=subtask_c", "dataset.dir=semeval", *small("boundary_lm", tiny)[:-1], "cv=none"]
    run = tasklab.run(keys)
    errors = [
        abs(p["label"] - r["label"]) for p, r in zip(run.predictions("test"), rows, strict=True)
    ]
    assert run.metrics["test"]["mae"] == pytest.approx(sum(errors) / 12)


def test_gold_and_test_must_be_the_same_rows():
    write_track("subtask_a")
    gold = Path("semeval/gold/subtaskA_monolingual.jsonl")
    write_jsonl(gold, [row | {"id": row["id"] + 3} for row in read_jsonl(gold)])
    with pytest.raises(UserError, match=r"hold different rows \(id 100\)"):
        SemEval("semeval", track="subtask_a").load()


def test_a_label_outside_the_track_is_refused():
    write_track("subtask_a")
    write_jsonl("semeval/SubtaskA/subtaskA_dev_monolingual.jsonl", make_rows(6, classes=3))
    with pytest.raises(UserError, match=r"dev_monolingual.jsonl, line 3: unknown label 2"):
        SemEval("semeval", track="subtask_a").load()


def test_the_multilingual_track_has_multilingual_models_and_language_slices(quick_run):
    config = compose_config(["dataset=subtask_a_multi", "head=transformer"])
    assert "multilingual" in config.sbert.model
    assert "xlm" in config.head.model
    overrides = write_track("subtask_a_multi")
    dev = "semeval/SubtaskA/subtaskA_dev_multilingual.jsonl"
    sources = ["urdu", "arxiv", "reddit"] * 6
    write_jsonl(dev, [row | {"source": s} for row, s in zip(read_jsonl(dev), sources, strict=True)])
    languages = quick_run(*overrides).result["slices"]["dev"]["language"]
    assert {name: found["rows"] for name, found in languages.items()} == {"english": 12, "urdu": 6}


def test_check_names_duplicates_conflicts_and_the_shortcut(cli):
    rows = make_rows(60)
    for row in rows:
        row["text"] = row["text"].replace(" ", "\n", 3 * (row["label"] == 0))
    write_jsonl("train.jsonl", [*rows, rows[1] | {"id": "copy", "label": 0, "model": "human"}])
    write_jsonl("test.jsonl", [{"text": row["text"]} for row in rows[:4]])
    output = cli("check", "train.jsonl", "test.jsonl")
    for finding in (
        "human 31, machine 30",
        "1 texts have two labels (ids 1 = copy)",
        "above all line breaks",
        "share 4 texts",
    ):
        assert finding in output
    assert "No strong shortcut" in cli("check", write_jsonl("clean.jsonl", make_rows(200)))


def test_check_finds_the_line_breaks_in_real_data(cli, real_data):
    output = cli("check", real_data / "mini/SubtaskA/subtaskA_train_monolingual.jsonl")
    assert "above all line breaks" in output


def test_a_public_corpus_is_parsed_once_for_each_content_and_a_users_is_never_cached(monkeypatch):
    write_track("subtask_a")
    load_corpus(Files("semeval/gold/subtaskA_monolingual.jsonl"), {}, 0)
    assert not list(Path("cache").rglob("*.arrow"))
    first = load_corpus(SemEval("semeval"), {"limit": 20}, 0)
    with monkeypatch.context() as patch:
        patch.setattr(SemEval, "load_sample", None)
        patch.setattr(SemEval, "load", None)
        assert describe_data(load_corpus(SemEval("semeval"), {"limit": 20}, 0)) == describe_data(
            first
        )
    write_jsonl("semeval/SubtaskA/subtaskA_dev_monolingual.jsonl", make_rows(4))
    assert len(load_corpus(SemEval("semeval"), {"limit": 20}, 0).splits["dev"]) == 4


def test_the_jobs_of_one_process_parse_a_users_corpus_once(monkeypatch):
    source = Files(write_jsonl("f.jsonl", make_rows(10)))
    first = load_corpus(source, {}, 0)
    with monkeypatch.context() as patch:
        patch.setattr(Files, "read", None)
        assert load_corpus(Files(source.train), {}, 0) is first
    assert len(load_corpus(source, {"limit": 6}, 0).train) == 6
    write_jsonl("f.jsonl", make_rows(4))
    assert len(load_corpus(source, {"limit": 6}, 0).train) == 4


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_a_mixed_texts_spans_are_read_and_enter_the_hash(suffix):
    def train(spans):
        rows = [{"text": "by hand", "label": 0}, {"text": "half mixed", "label": 1, "spans": spans}]
        write_rows(Path(f"f.{suffix}"), rows)
        return Files(f"f.{suffix}").load().train

    assert column(train([[0, 2], [5, 10]]), "spans") == [None, [[0, 2], [5, 10]]]
    assert "spans" not in train(None).column_names
    assert len({content_hash(train(spans)) for spans in (None, [[0, 2]], [[0, 3]])}) == 3
    for wrong in ([[5, 11]], [[3, 3]], [1, 2], "a few"):
        with pytest.raises(UserError, match=r"(line|row) [23]: `spans`"):
            train(wrong)
