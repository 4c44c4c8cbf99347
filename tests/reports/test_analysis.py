"""Scores by slice, the texts that are got wrong, explanations, and the appendix."""

import re
from pathlib import Path

import numpy as np
import pytest
from helpers import WORDS, make_rows, write_jsonl
from sklearn.metrics import roc_auc_score

import tasklab


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("analysis")
    train, test = make_rows(120, tilt=1.6), make_rows(90, 1, tilt=1.6)
    for row in train[::4]:
        row["text"] += " references"
    keys = [
        f"dataset.{s}={write_jsonl(folder / f'{s}.jsonl', r)}"
        for s, r in (("train", train), ("test", test))
    ]
    keys += ["dataset=files", "cv.folds=2", f"results_dir={folder}", "wandb.mode=disabled"]
    recipes = [["features=tfidf", "head=linear", "tfidf.max_n=1"], ["+experiment=stylometry"]]
    return folder, [tasklab.run([*recipe, *keys]) for recipe in recipes]


def test_a_generator_is_ranked_against_all_human_rows(runs):
    folder, (run, _) = runs
    row, frame = tasklab.table(folder, by="model", names=run.title).iloc[0], run.frame("test")
    for name in ("gen0", "gen1", "gen2"):
        own = frame[frame["generator"].isin([name, "human"])]
        assert row[f"{name}: auroc"] == pytest.approx(roc_auc_score(own["gold"], own["score"]))
    assert row["human: fpr"] == pytest.approx(run.metrics["test"]["fpr"])


def test_errors_lists_each_text_that_any_detector_gets_wrong_hardest_first(runs):
    folder, both = runs
    frames = [run.frame("test").set_index("id") for run in both]
    wrong = sum(1 * (frame["label"] != frame["gold"]) for frame in frames)
    listed = tasklab.table(folder, errors=True).set_index("id")
    assert listed["errors"].to_dict() == wrong[wrong > 0].to_dict()
    assert listed["errors"].is_monotonic_decreasing
    assert listed["text"].equals(frames[0]["text"][listed.index])
    np.testing.assert_allclose(listed[f"{both[0].title}: score"], frames[0]["score"][listed.index])


def test_explain_finds_a_planted_term_and_a_texts_effects_add_up(runs):
    _, (run, _) = runs
    strongest = tasklab.explain(run, top=5).groupby("class")["feature"].agg(set)
    assert "references" in strongest["human"]
    assert strongest["machine"] <= set(WORDS[1::2])
    text = "ban ben ben references"
    effects = tasklab.explain(run, [text]).set_index("term")["effect"]
    assert effects["references"] < 0 < effects["ben"]
    with_text, empty = np.diff(np.log(run.detector.predict_proba([text, ""]))).ravel()
    assert effects.sum() == pytest.approx(with_text - empty, abs=1e-4)


def test_a_page_shows_named_features_but_not_a_users_own_terms(runs):
    _, (terms, features) = runs
    assert "references" not in (terms.path / "report.html").read_text()
    assert tasklab.explain(features)["feature"][0] in (features.path / "report.html").read_text()


def test_the_appendix_has_settings_and_hardware_and_all_that_it_cites(runs, cli):
    folder, (run, _) = runs
    cli("table", folder, "--appendix", "-o", "appendix.tex")
    latex, bibtex = (Path(f"appendix.{suffix}").read_text() for suffix in ("tex", "bib"))
    assert r"tfidf.max\_n=1" in latex
    assert f"{run.record.hardware.cores} cores" in latex
    assert f"{run.record.parameters.fitted:,} fitted" in latex
    cited = set(",".join(re.findall(r"\\cite\{(.*?)\}", latex)).split(","))
    assert cited == set(re.findall(r"@\w+\{(.*?),", bibtex)) != {""}


def test_check_reports_word_length_as_a_shortcut(cli):
    rows = make_rows(40)
    write_jsonl("f.jsonl", [r | {"text": r["text"].replace("n", "nn" * r["label"])} for r in rows])
    assert re.search(r"mean word length +1\.000", cli("check", "f.jsonl"))
