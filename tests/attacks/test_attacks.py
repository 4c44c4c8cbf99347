"""Each attack, the defence against those that only change the typing, and augmented training."""

from dataclasses import replace
from zlib import crc32

import numpy as np
import pytest
import tiny_models
from helpers import make_rows, read_jsonl, write_jsonl
from hypothesis import given, settings
from hypothesis import strategies as st
from parts import WordShares

import tasklab
from tasklab.attacks.catalogue import NAMES, Attacks
from tasklab.attacks.edits import EDITS
from tasklab.context import current, using
from tasklab.data.rows import Row
from tasklab.text.normalise import normalise
from tasklab.tools.audit.measures import attack_rows

SAMPLE = "The neighbor organized a party in 1999. It was a friendly affair! Nobody traveled far."
PIECES = ["The", "a", "color", "Center", "1999", "ban", "den", "bin.", "believe", "!", "\n", "中文"]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map(" ".join)
strengths = st.floats(0, 1)


def checksums(texts):
    return np.array([float(crc32(text.encode())) for text in texts])


def count_ban(texts):
    return np.array([float(text.count("an")) for text in texts])


@pytest.fixture(scope="module")
def attacks(tiny, tmp_path_factory):
    masked = tiny_models.masked(tmp_path_factory.mktemp("models") / "masked", tiny.encoder)
    return Attacks(paraphraser=tiny.talker, substituter=masked, queries=6)


@pytest.mark.parametrize("name", NAMES)
def test_an_attack_is_reproducible_idle_at_0_and_spares_humans_and_ids(name, attacks, tmp_path):
    attack = attacks.attack(name, lambda: (checksums, "checksums"))
    caches = iter(range(10_000))

    def attacked(rows, strength, seed):
        with using(cache_dir=tmp_path / str(next(caches)), memo=memo):
            return attack_rows(rows, attack, strength, seed)

    @settings(max_examples=40 if name in EDITS else 5)
    @given(st.lists(st.tuples(texts, st.booleans()), max_size=4), strengths, st.integers(0, 9))
    def check(pairs, strength, seed):
        rows = [Row(f"r{n}", text, int(label)) for n, (text, label) in enumerate(pairs)]
        changed_rows = attacked(rows, strength, seed)
        assert attacked(rows[::-1], strength, seed)[::-1] == changed_rows
        assert attacked(rows, 0, seed) == rows
        for before, after in zip(rows, changed_rows, strict=True):
            assert after == (replace(before, text=after.text) if before.label else before)

    memo = {}
    check()
    row = Row(0, f"{SAMPLE} ban den fan gin. " * 4, 1)
    first, second = (attacked([row], 0.5, seed)[0].text for seed in (0, 1))
    assert row.text != first != second


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "article",
            "neighbor organized party in 1999. It was friendly affair! Nobody traveled far.",
        ),
        ("british", SAMPLE.replace("bor", "bour").replace("ized", "ised").replace("led", "lled")),
        ("paragraph", SAMPLE.replace(". ", ".\n\n").replace("! ", "!\n\n")),
        ("whitespace", SAMPLE.replace(" ", "  ")),
        ("case", " ".join(word[0].swapcase() + word[1:] for word in SAMPLE.split())),
    ],
)
def test_at_full_strength_every_place_is_changed(name, expected):
    assert EDITS[name]([SAMPLE], 1, 0) == [expected]


def test_strength_is_the_share_of_places():
    (text,) = EDITS["number"](["7 " * 50], 0.14, 0)
    assert text.count("7") == 43


@pytest.mark.parametrize("name", ["homoglyph", "zero_width", "whitespace", "paragraph"])
@given(strength=strengths, seed=st.integers(0, 99))
def test_normalisation_undoes_what_only_changes_the_typing(name, strength, seed):
    assert normalise(EDITS[name]([SAMPLE], strength, seed)[0]) == SAMPLE


@pytest.mark.parametrize(
    "text",
    [
        "Сравнение Microsoft Windows с Ubuntu Linux в XX веке, а также сор и роса.",
        "Той е с нея, а те са в New York.",
        "The city of Москва lies on a river, and a long sentence in English is built around it, "
        "which goes on until the English letters outnumber the others by far.",
        "An α particle and a ν neutrino with density ρ.",
    ],
)
def test_look_alikes_stay_where_they_are_meant(text):
    assert normalise(text) == text


def test_no_letter_of_real_text_in_other_scripts_is_folded(real_data, monkeypatch):
    files = sorted((real_data / "mini").glob("SubtaskA/*multilingual.jsonl"))
    texts = [row["text"] for file in files for row in read_jsonl(file)]
    folded = list(map(normalise, texts))
    monkeypatch.setattr("tasklab.text.normalise.fold_look_alikes", lambda text: text)
    assert sum("\u0430" in text for text in folded) > 300
    assert folded == list(map(normalise, texts))


def test_a_guided_attack_keeps_its_budget_and_beats_a_blind_one(attacks):
    texts, asked = [row["text"] for row in make_rows(12)], []

    def victim(own):
        asked.extend(own)
        return count_ban(own)

    guided = attacks.attack("guided", lambda: (victim, "counter"))
    attacked = guided(texts, 0.3, 0)
    assert len(texts) < len(asked) <= 6 * len(texts)
    blind = attacks.attack("substitution", None)(texts, 0.3, 0)
    assert (count_ban(attacked) <= count_ban(texts)).all()
    assert count_ban(attacked).sum() < min(count_ban(blind).sum(), count_ban(texts).sum())
    for text, own in zip(texts, attacked, strict=True):
        changed = sum(a != b for a, b in zip(text.split(), own.split(), strict=True))
        assert changed <= np.ceil(0.3 * len(text.split()))
    asked.clear()
    assert guided(texts, 0.3, 0) == attacked
    assert not asked


def test_copies_are_made_of_the_training_fold_alone(quick_run, monkeypatch):
    seen = {}

    class Spy(WordShares):
        def fit(self, rows):
            seen[current().stage] = list(rows)

    monkeypatch.setattr("tasklab.detectors.components.class_digest", lambda _: "spy")
    run = quick_run("augment.attacks=[case]", "augment.strength=1", features=Spy())
    rows, folds = read_jsonl("train.jsonl"), [row["fold"] for row in run.truth("cv")]
    allowed = [row for row, fold in zip(rows, folds, strict=True) if fold != 1]
    expected = [(own(r["text"]), r["label"]) for own in (str, str.title) for r in allowed]
    assert [(row["text"], row["label"]) for row in seen["fold1"]] == expected
    units = [row["unit"] for row in seen["fold1"]]
    assert units[:64] == units[64:]
    assert len(run.predictions("cv")) == 80
    assert run.result["fitted"]["augment"] == {"copies": 80}
    assert run.path != quick_run(features=Spy()).path


def test_attacks_with_a_model_augment_the_machine_side_of_every_member(files, attacks):
    overrides = ["augment.attacks=[guided]", f"augment.substituter={attacks.substituter}"]
    members = "ensemble.members=[tfidf_nb,tfidf_svm]"
    run = tasklab.run([*files, "+experiment=vote", members, *overrides, "cv=none"])
    members = [tasklab.load_run(f"results/runs/{n}") for n in run.result["fitted"]["member_runs"]]
    assert [0 < m.result["fitted"]["augment"]["copies"] <= 40 for m in members] == [True, True]
    texts = [row["text"] for row in read_jsonl("test.jsonl")]
    votes = np.mean([member.detector.predict_proba(texts) for member in members], axis=0)
    np.testing.assert_allclose(run.detector.predict_proba(texts), votes)
    plain = tasklab.run([*files, "+experiment=tfidf_nb", "cv=none"]).detector.predict_proba(texts)
    assert not np.allclose(members[0].detector.predict_proba(texts), plain)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("augment.attacks=[typo]", "augment.attacks must be a list, with each item one of homog"),
        ("augment.attacks=case", "must be a list"),
        ("augment.strength=20", "from 0 to 1"),
    ],
)
def test_a_wrong_augmentation_is_refused(override, message, quick_run):
    write_jsonl("train.jsonl", make_rows(20))
    with pytest.raises(tasklab.UserError, match=message):
        quick_run("augment.attacks=[case]", override)
