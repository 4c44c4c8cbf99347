"""The benchmarks beside Task 8."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import make_rows, read_jsonl, serve, write_jsonl
from sklearn.metrics import f1_score, roc_curve

import tasklab
from tasklab import UserError
from tasklab.benchmarks import BENCHMARKS, base
from tasklab.benchmarks.detectrl import DetectRl
from tasklab.benchmarks.files import Files
from tasklab.benchmarks.mage import Mage
from tasklab.benchmarks.pan import Pan
from tasklab.benchmarks.raid import METADATA, Raid
from tasklab.data import reader
from tasklab.data.rows import column
from tasklab.evaluation.gold import GoldRows


def raid_rows(count, seed):
    return [
        {"id": f"{seed}-{r['id']}", "adv_source_id": r["id"], "source_id": f"{seed}-{r['id'] // 4}"}
        | {"model": r["model"], "attack": "none", "domain": r["source"], "generation": r["text"]}
        for r in make_rows(count, seed, tilt=1.5)
    ]


def laid_out(name, rows, seed):
    if name == "raid":
        return raid_rows(len(rows), seed)
    if name == "hc3":
        pairs = zip(rows[::2], rows[1::2], strict=True)
        return [
            {
                "question": h["text"][:30],
                "human_answers": [h["text"]],
                "chatgpt_answers": [m["text"]],
            }
            for h, m in pairs
        ]
    own = {
        "mage": lambda r: {
            "label": 1 - r["label"],
            "src": f"cmv_{'machine_topical_gpt' if r['label'] else 'human'}",
        },
        "m4gt": lambda r: r | {"id": None, "source": "arxiv"},
        "coling": lambda r: r | {"sub_source": "news", "lang": "en"},
        "detectrl": lambda r: {
            "label": "llm" if r["label"] else "human",
            "llm_type": "Claude",
            "data_type": "x",
        },
        "pan": lambda r: {key: r[key] for key in ("id", "label", "model")} | {"genre": "news"},
    }[name]
    return [{"text": row["text"]} | own(row) for row in rows]


FILES = {
    "raid": ("train_none.csv", "test.csv"),
    "mage": ("train.csv", "test.csv"),
    "m4gt": ("SubtaskA.jsonl", None),
    "coling": ("data/train-00000-of-00001.parquet", "test_set_en_with_label.jsonl"),
    "hc3": ("all.jsonl", None),
    "detectrl": ("Multi_LLM/multi_llms_Claude_train.json", "Multi_LLM/multi_llms_Claude_test.json"),
    "pan": ("train.jsonl", "test.jsonl"),
}


def write(name, folder="mine"):
    for seed, file in enumerate(filter(None, FILES[name])):
        (path := Path(folder, file)).parent.mkdir(parents=True, exist_ok=True)
        rows = laid_out(name, make_rows(120, seed, tilt=1.5), seed)
        if path.suffix in (".csv", ".parquet"):
            getattr(pd.DataFrame(rows), f"to_{path.suffix[1:]}")(path, index=False)
        else:
            path.write_text(json.dumps(rows)) if path.suffix == ".json" else write_jsonl(path, rows)
    return [f"dataset={name}", f"dataset.dir={folder}", "cv=none"]


@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_benchmark_is_read_with_its_labels_and_gets_its_official_metrics(name, quick_run):
    has_test = FILES[name][1]
    run = quick_run(
        *write(name, f"downloads/{name}"), f"dataset.test_share={0 if has_test else 0.3}"
    )
    truth = {row["text"]: row["label"] for seed in (0, 1) for row in make_rows(120, seed, tilt=1.5)}
    found = run.frame("test")
    assert found["gold"].tolist() == [truth[text] for text in found["text"]]
    assert set(BENCHMARKS[name].official) <= run.record.intervals["test"].keys()
    if has_test:
        on = f"{name}:test" if name != "detectrl" else f"downloads/{name}/{has_test}"
        cell = tasklab.evaluate(run, on).iloc[0]
        assert {key: cell[key] for key in run.metrics["test"]} == pytest.approx(run.metrics["test"])


def test_a_benchmark_or_a_large_file_is_sampled_by_whole_groups_as_it_is_read(monkeypatch):
    write("raid")
    monkeypatch.setattr(reader, "_TOP_ROWS", 50)
    first, second = (Raid("mine").load_sample({"train": 30, "test": 200}, seed) for seed in (0, 1))
    assert first.limited == ("train",)
    # The groups that 0.2.0 drew, so that its runs find their texts again.
    assert set(column(first.train, "group")) == {f"0-{n}" for n in (0, 1, 9, 17, 18, 19, 29)}
    monkeypatch.setattr(Files, "sampled_from_bytes", 100)
    own = Files("mine/train_none.csv").load_sample({"train": 30}, 0)
    assert column(own.train, "id") == column(first.train, "id")
    assert pd.Series(column(first.train, "group")).value_counts().tolist() == [4] * 7
    assert column(second.train, "id") != column(first.train, "id")
    write("hc3")
    assert len(BENCHMARKS["hc3"]("mine").load_sample({"train": 31}, 0).train) == 30


@pytest.mark.parametrize("is_too_large", [False, True])
def test_runs_on_more_and_fewer_rows_share_the_test_split(is_too_large, monkeypatch):
    write("hc3")
    if is_too_large:
        monkeypatch.setattr(base, "MAX_FILE_BYTES", 100)
    source = BENCHMARKS["hc3"]("mine", test_share=0.2)
    fewer, more = (source.load_sample({"train": size}, 0) for size in (30, 60))
    assert (len(fewer.train), len(more.train), len(more.splits["test"])) == (30, 60, 24)
    assert fewer.splits["test"][:] == more.splits["test"][:]


def serving(folder, asked):
    def respond(path):
        asked.append(path)
        return 200, {"Content-Type": "text/plain"}, Path(folder + path).read_bytes()

    return serve(respond)


def test_each_of_detectrls_settings_has_its_own_download(monkeypatch):
    settings = ["Data_Mixing_Human", "Data_Mixing"]
    for seed, setting in enumerate(settings):
        for split in ("train", "test"):
            rows = laid_out("detectrl", make_rows(10 + 2 * seed), seed)
            write_jsonl(f"published/{setting}/pair_{split}.json", rows)
    with serving("published", []) as address:
        monkeypatch.setattr("tasklab.benchmarks.detectrl._FOLDER", address)
        sizes = [len(DetectRl(files=f"{setting}/pair").load().train) for setting in settings]
    assert sizes == [10, 12]


def test_raid_predicts_the_test_file_with_attacks_and_trains_on_the_one_without(monkeypatch):
    write("raid", "downloads/raid")
    Path("downloads/raid/test.csv").rename("downloads/raid/test_none.csv")
    asked = []
    monkeypatch.setattr("tasklab.benchmarks.raid.fetch_url", lambda url, _: asked.append(url) or [])
    assert Raid().locations("train") == [str(Path("downloads/raid/train_none.csv").absolute())]
    Raid().locations("test")
    assert [url.rpartition("/")[2] for url in asked] == ["test.csv"]


def test_only_a_leaderboards_own_test_file_is_exported(quick_run, cli):
    split_off = quick_run(*write("pan"), "dataset.test_share=0.2")
    assert "did not predict the test file" in cli("export", split_off.path, fails=True)
    keys = write("raid", "raid")
    Path("raid/test.csv").rename("raid/test_none.csv")
    assert "covers test.csv" in cli("export", quick_run(*keys).path, fails=True)
    assert not Path("submission.zip").exists()


def test_colings_multilingual_test_file_is_sliced_by_language():
    write("coling")
    rows = [{"testset_id": r["id"], "language": "ur"} | r for r in make_rows(8)]
    write_jsonl("mine/test_set_multilingual_with_label.jsonl", rows)
    test = BENCHMARKS["coling"]("mine", multilingual=True).load().splits["test"]
    assert GoldRows.of(test).columns["language"] == ["ur"] * 8


def test_detectrls_f1_is_at_the_threshold_with_the_best_youden_index():
    generator = np.random.default_rng(0)
    labels = generator.integers(2, size=200)
    scores = (labels + generator.normal(size=200)).round(1) + 5
    fpr, recall, thresholds = roc_curve(labels, scores)
    expected = f1_score(labels, scores >= thresholds[np.argmax(recall - fpr)])
    assert DetectRl.scores(facts(labels), scores)(None) == {"f1": pytest.approx(expected)}


def test_a_benchmark_is_downloaded_once_from_its_makers(monkeypatch):
    write("mage", "published")
    asked = []

    def respond(path):
        asked.append(path)
        file = Path("published", path.rpartition("/")[2])
        return (
            (200, {"Content-Type": "text/csv"}, file.read_bytes())
            if file.exists()
            else (404, {}, b"no")
        )

    with serve(respond) as address:
        monkeypatch.setattr(
            "tasklab.benchmarks.mage.hub_url", lambda repo, file: f"{address}/{repo}/{file}"
        )
        assert set(Mage().load().splits) == set(Mage().load().splits) == {"train", "test"}
    assert asked.count("/yaful/MAGE/train.csv") == 1
    with pytest.raises(UserError, match="zenodo"):
        Pan().load()


@pytest.mark.parametrize("output", ["submission.zip", "plain"])
@pytest.mark.parametrize("name", ["raid", "coling", "pan"])
def test_a_submission_scores_as_its_run_did(name, output, quick_run, cli):
    run = quick_run(*write(name))
    for _ in range(2):
        cli("export", run.path, "-o", output)
    gold = Path("mine", FILES[name][1])
    scores = json.loads(cli("score", output, "--gold", gold, "--json"))
    (official,) = BENCHMARKS[name].official
    assert scores[official] == pytest.approx(run.metrics["test"][official])
    sampled = quick_run(*write(name), "dataset.limit=60")
    assert "only a sample" in cli("export", sampled.path, "-o", "other.zip", fails=True)


def test_raids_metadata_has_its_keys_and_a_short_submission_is_refused(quick_run, cli):
    run = quick_run(*write("raid"), "name=mine")
    assert "contact_info" in cli("export", run.path, "--about", "contact=me", fails=True)
    cli("export", run.path, "--about", "contact_info=me")
    zipfile.ZipFile("submission.zip").extractall()
    metadata = json.loads(Path("metadata.json").read_text())
    assert (tuple(metadata), metadata["detector_name"]) == (METADATA, "mine")
    Path("predictions.json").write_text(
        json.dumps(json.loads(Path("predictions.json").read_text())[1:])
    )
    assert "1 missing" in cli("score", "predictions.json", "--gold", "mine/test.csv", fails=True)


def test_an_export_never_replaces_gold_labels(quick_run, cli):
    run = quick_run(*write("coling"))
    gold = write_jsonl("gold.jsonl", [{"id": 0, "label": 1}])
    assert "Nothing was changed" in cli("export", run.path, "-o", gold, fails=True)
    assert read_jsonl(gold) == [{"id": 0, "label": 1}]


def facts(labels, **columns):
    return GoldRows(np.array(labels), np.arange(len(labels)), np.zeros(len(labels)), columns)


def test_raids_thresholds_are_by_domain_and_on_unattacked_humans():
    one = [0] * 20 + [0, 1, 1]
    scores = np.r_[np.arange(20), 99, 18.5, 17.5]
    known = facts(one * 2, source=["a"] * 23 + ["b"] * 23, attack=(["none"] * 20 + ["x"] * 3) * 2)
    assert Raid.scores(known, np.r_[scores, scores + 100])(None) == {"raid_recall": 0.5}


def test_pans_metrics_by_hand():
    found = Pan.scores(facts([1, 1, 1, 0, 0]), np.array([0.9, 0.5, 0.2, 0.1, 0.6]))(None)
    parts = {"c_at_1": 0.48, "f1": 0.4, "f05u": 1.25 / 2.75}
    assert found == pytest.approx(parts | {"pan_mean": (4 / 6 + 0.746 + sum(parts.values())) / 5})


@pytest.mark.parametrize(
    ("file", "humans", "machines"),
    [("raid_extra_sample.csv.gz", 300, 450), ("detectrl_sample.json", 10, 10)],
)
def test_the_makers_own_rows_need_no_option(file, humans, machines, real_data):
    labels = tasklab.check(real_data / "benchmarks" / file, binary=True)["label"]
    assert labels.value_counts().to_dict() == {0: humans, 1: machines}


def test_pans_labels_are_found_in_their_own_file(quick_run):
    rows = make_rows(20, 9)
    write_jsonl("pan/dataset.jsonl", [{"id": r["id"], "text": r["text"]} for r in rows])
    write_jsonl("pan/truth.jsonl", [{"id": r["id"], "label": r["label"]} for r in reversed(rows)])
    assert tasklab.check("pan/dataset.jsonl")["label"].tolist() == [row["label"] for row in rows]
    assert tasklab.evaluate(quick_run("cv=none"), "pan")["pan_mean"].item() > 0.8
