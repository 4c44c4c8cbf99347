"""Near-duplicates are one unit wherever a copy could flatter a score."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import read_jsonl, write_jsonl

import tasklab
from tasklab.text import duplicates
from tasklab.text.duplicates import Sketches

VOCABULARY = [f"{a}{b}{c}" for a in "bdfgklmnprst" for b in "aeiou" for c in "bdklmnprstxz"]


def words(seed, count=120):
    odds = 1 / np.arange(1, len(VOCABULARY) + 1)
    return list(np.random.default_rng(seed).choice(VOCABULARY, count, p=odds / odds.sum()))


def text(seed, count=120):
    return " ".join(words(seed, count))


def edited(original, every=20):
    return " ".join("typo" if n % every == 3 else w for n, w in enumerate(original.split()))


def is_joined(first, second):
    return len(set(Sketches.of([first, second]).units())) == 1


def test_small_changes_leave_a_near_duplicate():
    for seed in range(30):
        original = text(seed)
        copies = [edited(original), f"Sure, here it is: {original}", original[:-60] + "."]
        assert all(is_joined(original, copy) for copy in copies)
    chinese = "".join(chr(0x4E00 + VOCABULARY.index(word)) for word in words(0, 300))
    assert is_joined(chinese, f"{chinese[:150]}\u7684{chinese[150:]}")


@pytest.mark.parametrize("rest", [15, 30, 200])
def test_a_shared_opening_or_vocabulary_joins_nothing(rest):
    texts = [f"{text(999, 30)} {text(seed, rest)}" for seed in range(300)]
    assert len(set(Sketches.of(texts).units())) == 300


def test_short_texts_are_joined_only_if_equal():
    assert list(Sketches.of(["I agree", "I agree.", "i  AGREE", "", " "]).units()) == [
        0,
        1,
        0,
        2,
        2,
    ]


def test_signatures_are_cached(monkeypatch):
    texts = [text(seed) for seed in range(500)]
    first = Sketches.of(texts)
    monkeypatch.setattr(duplicates, "_sketch", None)
    assert Sketches.of(texts).keys == first.keys
    np.testing.assert_array_equal(Sketches.of(texts).signatures, first.signatures)


def copies_with_random_labels():
    labels = np.random.default_rng(0).permutation(100) % 2
    return [
        {"id": 3 * seed + n, "text": f"{text(seed)} {ending}", "label": int(labels[seed])}
        for seed in range(100)
        for n, ending in enumerate(("", "one", "two more"))
    ]


def run(*overrides):
    return tasklab.run(
        ["+experiment=tfidf_nb", "dataset=files", "dataset.train=a.jsonl", *overrides]
    )


def test_copies_cannot_give_away_random_labels(cli):
    rows = copies_with_random_labels()
    write_jsonl("a.jsonl", rows)
    test = [{"text": edited(row["text"])} for row in rows[:9:3]] + [{"text": text(500)}]
    write_jsonl("b.jsonl", test)
    done = run("dataset.test=b.jsonl", "cv.folds=2")
    assert done.metrics["cv"]["accuracy"] < 0.65
    assert len({row["unit"] for row in done.truth("cv")}) == 100
    assert done.result["overlap"]["test"]["texts"] == 3
    printed = cli("check", "a.jsonl", "b.jsonl")
    assert "200 more nearly repeat one" in printed
    assert "share 3 texts" in printed


def test_scan_and_audit_leave_out_near_copies_of_training_texts(cli, tiny):
    rows = copies_with_random_labels()
    write_jsonl("a.jsonl", rows)
    path = run("cv=none").path
    humans = [edited(row["text"]) for row in rows[::3] if not row["label"]]
    humans += [text(seed) for seed in range(500, 520)] + [edited(text(500))]
    write_jsonl("b.jsonl", [{"text": one, "label": 0} for one in humans])
    options = ["--calibrate", "b.jsonl", "--fpr", 0.05, "--min-words", 50]
    assert "set on 20 human documents" in cli("scan", path, "b.jsonl", *options)
    cli("audit", path, "b.jsonl", "-o", "out", "--sbert", tiny.encoder)
    assert json.loads(Path("out/audit.json").read_text())["humans"] == 21


def test_a_split_of_a_few_texts_is_refused():
    rows = [{"text": f"{text(n % 6)} {n}", "label": n % 2} for n in range(120)]
    write_jsonl("a.jsonl", rows)
    with pytest.raises(
        tasklab.UserError, match="120 rows of the train split collapse into 6 units"
    ):
        run("cv=none")


@pytest.mark.parametrize(("first", "shared"), [(0, 20), (7, 20), (20, 0)])
def test_numbered_groups_are_shared_like_any_others(first, shared):
    rows = [{"text": text(n), "label": n % 2, "group": n // 2} for n in range(60)]
    write_jsonl("a.jsonl", rows[:40])
    write_jsonl("b.jsonl", [row | {"group": row["group"] - 20 + first} for row in rows[40:]])
    done = run("dataset.test=b.jsonl", "cv=none")
    assert done.result["overlap"]["test"]["groups"] == shared
    assert len(read_jsonl(done.path / "truth/test.jsonl")) == 20
