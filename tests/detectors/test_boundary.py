"""Subtask C, from its labels to its submission."""

import json
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from datasets import Dataset
from helpers import as_dataset, make_mixed_rows, read_jsonl, records, write_jsonl
from hypothesis import given
from hypothesis import strategies as st
from parts import Stateless
from scipy.stats import norm
from tiny_models import small
from transformers import AutoTokenizer

import tasklab
from tasklab.benchmarks.demo import Demo
from tasklab.benchmarks.semeval.dataset import TRACKS
from tasklab.context import using
from tasklab.contracts import Tokens
from tasklab.data.rows import column
from tasklab.data.task import BOUNDARY
from tasklab.detectors.augmented import Augmented
from tasklab.detectors.boundary import (
    BoundaryPipeline,
    ChangeOdds,
    ChangePoint,
    fit_powers,
    product,
)
from tasklab.features.text import Text
from tasklab.features.token_statistics import TokenStatistics
from tasklab.heads.change_point import ChangePointHead
from tasklab.heads.tagger import TokenTagger
from tasklab.training.tagging import Tagged, split_tagged

TRACK = TRACKS["subtask_c"]
WORD = st.text(st.sampled_from("ban\r\n\t\u00e9\u2026\u200b\U0001f600"), max_size=5)


@pytest.fixture
def subtask_c():
    for seed, (split, count) in enumerate({"train": 40, "dev": 10, "gold": 12}.items()):
        write_jsonl(Path("semeval", TRACK.path(split)), make_mixed_rows(count, seed))
    return ["dataset=subtask_c", "dataset.dir=semeval"]


@dataclass
class Recites(Stateless):
    """Gives back, as scores, the targets that a real tagger would be trained on for one text."""

    accepts = ("text", "tokens")

    def fit(self, features, rows):
        self.tokens = self.tokenise(features)
        self.tagged = split_tagged(self.tokens, rows, 0.5)[0]

    def score_tokens(self, features):
        ((offsets, _),) = self.tokenise(features)
        is_machine = np.arange(len(offsets)) >= self.tagged.human_tokens[0]
        return [Tokens(offsets, np.where(is_machine, 5.0, -5.0))]


@pytest.mark.parametrize("normalise", [False, True])
@pytest.mark.parametrize("reads", ["text", "tokens"])
@given(human=st.lists(WORD, max_size=12), machine=st.lists(WORD, max_size=12))
def test_a_label_survives_the_way_to_tokens_and_back(reads, normalise, tiny, human, machine):
    text = " ".join([*human, "kin kin", *machine])
    head = Recites()
    if reads == "text":
        tagger = TokenTagger(tiny.lm)
        tagger._tokenizer = AutoTokenizer.from_pretrained(tiny.lm)
        extractor, head.tokenise = Text(), tagger._tokenise
    else:
        extractor, head.tokenise = TokenStatistics([tiny.opened_lm], max_tokens=8, stride=5), list
    detector = BoundaryPipeline.of([extractor], head, normalise=normalise)
    rows = as_dataset([{"id": n, "text": text, "label": len(human)} for n in range(2)])
    detector.fit(rows.remove_columns("unit").add_column("unit", [0, 1]), BOUNDARY)
    (row,) = detector.predict([text], judge_all=True)
    assert row["label"] == len(human)
    assert len(row["word_scores"]) == len(text.split(" "))


def decoded(log_odds, shares=(0.1, 0.2, 0.3)):
    chances = ChangePoint.fit(shares).chances(np.array(log_odds, float))
    return BOUNDARY.decode(BOUNDARY.of_words([chances]))[0]


def test_decoding_finds_the_best_change_and_not_the_first_flipped_word():
    log_odds = np.repeat([-5.0, 5.0], [70, 130])
    log_odds[[3, 20, 150]] *= -1
    assert decoded(log_odds) == 70


@pytest.mark.parametrize("levels", [(-9, -2), (2, 9), (-4, 4)])
def test_a_clear_step_is_found_whichever_way_the_tagger_leans_and_against_the_prior(levels):
    noise = np.random.default_rng(0).normal(0, 0.5, 200)
    assert decoded(np.repeat(levels, [160, 40]) + noise) == 160


@pytest.mark.parametrize("share", [0.2, 0.7])
def test_where_no_step_shows_the_training_boundaries_decide(share):
    noise = np.random.default_rng(0).normal(0, 2, 200)
    assert decoded(noise, [share] * 5) == pytest.approx(200 * share, abs=8)


def test_training_cuts_a_text_at_either_end_and_mostly_keeps_the_boundary():
    torch.manual_seed(0)
    crops = [Tagged([np.zeros(900)], [400], window=100)._crop(0, True) for _ in range(300)]
    assert all(0 <= crop.start < crop.stop <= 900 and len(crop) <= 100 for crop in crops)
    assert 0.7 < np.mean([crop.start <= 400 <= crop.stop for crop in crops]) < 0.95
    assert len({400 - crop.start for crop in crops}) > 50


def test_the_ensemble_goes_through_cv_record_table_export_and_predict(subtask_c, tiny, cli):
    run = tasklab.run([*subtask_c, *small("boundary", tiny)])
    gold = read_jsonl(Path("semeval", TRACK.path("gold")))
    errors = [
        abs(a["label"] - b["label"]) for a, b in zip(run.predictions("test"), gold, strict=True)
    ]
    assert run.metrics["test"]["mae"] == pytest.approx(np.mean(errors))
    assert len(run.result["folds"]) == 2
    median = int(np.median([row["label"] for row in make_mixed_rows(40)]))
    expected = np.mean([abs(row["label"] - median) for row in gold])
    assert run.result["baselines"]["test"]["median"] == pytest.approx(expected)
    assert "<mark>" in (run.path / "report.html").read_text()

    tasklab.run([*subtask_c, *small("boundary_lm", tiny)])
    table = tasklab.table()
    assert len(table) == len(records()) == 2
    assert list(table.cv_mae) == sorted(table.cv_mae)
    assert "(training median)" in cli("table")
    cli("export", run.path, "-o", "submission.zip")
    assert zipfile.ZipFile("submission.zip").namelist() == ["subtask_c.jsonl"]
    scored = json.loads(cli("score", "submission.zip", "--gold", "semeval", "--json"))
    assert scored["mae"] == pytest.approx(np.mean(errors))
    cli("predict", run.path, Path("semeval", TRACK.path("gold")), "-o", "out.jsonl", "--judge-all")
    assert read_jsonl("out.jsonl") == run.predictions("test")
    pairs = zip(run.predictions("test"), gold, strict=True)
    sides = [
        (
            set(range(a["label"], len(a["word_scores"]))),
            set(range(b["label"], len(b["text"].split()))),
        )
        for a, b in pairs
    ]
    right, marked = sum(len(a & b) for a, b in sides), sum(len(a) for a, _ in sides)
    assert run.metrics["test"]["word_precision"] == pytest.approx(right / marked)

    awkward = ["", " ", "\r\n", "ban " * 700]
    for text, row in zip(awkward, run.detector.predict(awkward, judge_all=True), strict=True):
        assert 0 <= row["label"] < len(text.split(" "))
    (spared,) = run.detector.predict(["ban den"])
    assert (spared["abstained"], spared["label"]) == ("too_short", 2)
    spans = [(0, 3), (4, 7), (0, 7)]
    ((first, second, both),) = run.detector.score_spans([gold[0]["text"]], [spans])
    assert first != second
    assert both == pytest.approx((first + second) / 2)


def test_a_product_gives_no_weight_to_a_member_that_knows_nothing():
    random = np.random.default_rng(0)
    labels = random.integers(5, 35, 200)

    def around(centres):
        return BOUNDARY.of_words([norm.cdf(np.arange(40) + 0.5, centre, 2) for centre in centres])

    members = [around(labels + random.normal(0, 2, 200)), around(random.permutation(labels))]
    powers = fit_powers(members, labels)
    assert powers == pytest.approx([1, 0], abs=0.15)
    assert np.abs(BOUNDARY.decode(product(members, powers)) - labels).mean() < 2


def test_a_continued_row_keeps_the_human_part_and_the_unit_of_its_origin(tiny):
    rows, seen = as_dataset(make_mixed_rows(30)), []
    Augmented(SimpleNamespace(fit=lambda rows, _: seen.extend(rows)), continuers=[tiny.lm]).fit(
        rows, BOUNDARY
    )
    origins, spliced = {row["id"]: row for row in seen[:30]}, 0
    assert len(seen) > 50
    for row in seen[30:]:
        origin = origins[row["id"]]
        human, own = (one["text"].split()[: one["label"]] for one in (row, origin))
        # A model may go on with the last word.
        assert " ".join(own) in " ".join(human[-len(own) :])
        assert row["unit"] == origin["unit"]
        assert len(row["text"].split()) >= row["label"] + 8
        spliced += len(human) > len(own)
    assert 0 < spliced < 20


@dataclass
class ByWord(Stateless):
    accepts = ("text",)

    def fit(self, features, rows):
        pass

    def score_tokens(self, features):
        words = [list(re.finditer(r"\S+", text)) for text in features]
        return [
            Tokens(
                np.array([w.span() for w in own]),
                np.array([10.0 * (w[0] == "ben") - 5 for w in own]),
            )
            for own in words
        ]


def test_predict_may_find_no_machine_part_unless_all_are_judged():
    detector = BoundaryPipeline.of([Text()], ByWord(), normalise=True)
    detector.fit(as_dataset(make_mixed_rows(20)), BOUNDARY)
    texts = ["ban " * 30 + "ben " * 29 + "ben", "ban " * 59 + "ban"]
    answers = [(row["has_machine_part"], row["label"]) for row in detector.predict(texts)]
    assert answers == [(True, 30), (False, 60)]
    assert detector.predict(texts, judge_all=True)[1]["label"] < 60


def test_a_detector_that_lives_on_carriage_returns_is_shown_up(subtask_c):
    class Returns(Stateless):
        accepts = ("text",)

        def fit(self, features, rows):
            pass

        def score_tokens(self, texts):
            ends = [np.arange(1, len(text) + 1) for text in texts]
            return [
                Tokens(np.c_[own - 1, own], np.where(own <= text.rfind("\r") + 1, -1.0, 1.0))
                for text, own in zip(texts, ends, strict=True)
            ]

    def marked(row):
        words = row["text"].split(" ")
        return row | {"text": " ".join(w + "\r" * (n < row["label"]) for n, w in enumerate(words))}

    rows = [marked(row) for row in make_mixed_rows(10) if row["label"]]
    write_jsonl(Path("semeval", TRACK.path("dev")), rows)
    run = tasklab.run([*subtask_c, "cv=none", "normalise=false"], features=Text(), head=Returns())
    assert run.metrics["dev"]["mae"] == run.result["baselines"]["dev"]["formatting"] == 0
    assert run.metrics["dev"]["mae_without_line_breaks"] == np.mean([r["label"] for r in rows])


def test_texts_that_share_an_opening_share_a_fold(subtask_c, tiny):
    rows = [
        row | {"text": f"a b c d e f g {row['id'] % 8} {row['text']}"}
        for row in make_mixed_rows(40)
    ]
    write_jsonl(Path("semeval", TRACK.path("train")), rows)
    run = tasklab.run([*subtask_c, *small("boundary_lm", tiny), "cv.folds=4"])
    assert len({(row["id"] % 8, row["fold"]) for row in run.truth("cv")}) == 8
    assert len({row["fold"] for row in run.truth("cv")}) == 4


def test_the_demo_has_boundaries_inside_its_texts():
    train = Demo("c").load().train
    pairs = zip(column(train, "label"), column(train, "text"), strict=True)
    assert all(0 < label < len(text.split(" ")) for label, text in pairs)


def test_what_cannot_work_is_refused(subtask_c, files):
    with pytest.raises(tasklab.UserError, match="boundary_tagger"):
        tasklab.run([*subtask_c, "+experiment=tfidf_nb"])
    with pytest.raises(tasklab.UserError, match="demo_c"):
        tasklab.run([*files, "+experiment=boundary_lm"])
    write_jsonl("train.jsonl", [{"text": "one two", "label": 3}])
    with pytest.raises(tasklab.UserError, match=r"line 1: the label 3 is not the position"):
        tasklab.run([*files, "dataset.boundary=true", "+experiment=boundary_lm"])


def test_check_reads_positions_and_shows_where_line_breaks_are(cli):
    rows = [row | {"text": "\r" + row["text"]} for row in make_mixed_rows(12)]
    rows[-1] |= {"text": "ban " * 200, "label": 150}
    printed = cli("check", write_jsonl("mixed.jsonl", rows))
    with_human = sum(row["label"] > 0 for row in rows[:-1])
    assert "from 0 to 150" in printed
    assert (
        f"carriage return is in {with_human} human parts and {11 - with_human} machine" in printed
    )


def test_odds_of_a_change_decide_and_a_human_ending_leaves_the_text_to_its_writer():
    decoder, flat = ChangeOdds.fit([10, 20, 30] * 10), np.full(300, -9.0)
    machine, human = np.full(300, 2.0), np.full(300, -3.0)

    def boundary(log_odds, of_tokens):
        return decoder.chances(log_odds, of_tokens).searchsorted(0.5)

    assert 15 <= boundary(flat, machine) <= 25
    assert boundary(np.where(np.arange(300) == 250, 15, flat), machine) == 250
    assert boundary(flat, human) == 299
    assert boundary(np.where(np.arange(300) < 100, np.nan, flat), machine) >= 100


def test_the_change_point_head_finds_a_step_whatever_the_level_and_place():
    random = np.random.default_rng(0)

    def text(boundary, level):
        values = random.normal(level, size=(120, 2)) + 2 * (np.arange(120) >= boundary)[:, None]
        return Tokens(np.arange(120)[:, None] + [0, 1], values.astype(np.float32))

    head, labels = ChangePointHead(), random.integers(15, 30, 100)
    rows = Dataset.from_dict({"label": labels, "unit": range(100)})
    with using(trainer={"max_epochs": 8}):
        head.fit([text(label, random.normal()) for label in labels], rows)
    changes = head.score_changes([text(90, level) for level in (-1, 0, 1)] + [text(120, 0)])
    assert [odds.values.argmax() for odds in changes[:3]] == pytest.approx([90] * 3, abs=3)
    assert changes[3].values.max() < min(odds.values.max() for odds in changes[:3]) / 2
