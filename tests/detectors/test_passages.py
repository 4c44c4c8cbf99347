"""Detectors that score each word: passages, and a scale that holds at every length."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import as_dataset, write_jsonl
from passage_models import passage_rows, passage_run, sentences

from tasklab.data.task import BINARY
from tasklab.detectors.calibrated import Calibrated
from tasklab.detectors.passages import PassagePipeline, ScoredWords
from tasklab.errors import UserError
from tasklab.heads.passage_tagger import PassageTagger, Spliced
from tasklab.models.pretrained import tokenised
from tasklab.text.segments import WORD


@pytest.fixture(scope="module")
def run(tmp_path_factory, tiny_model):
    return passage_run(tmp_path_factory.mktemp("passages"), tiny_model, "trainer.max_epochs=6")


def test_a_late_passage_is_flagged_and_located_in_the_text_as_given(run):
    before = "\u200b  " + sentences(100, 0, 1000).replace(". ", ".\r\n\r\n") + " "
    passage, after = sentences(15, 1, 1000), " " + sentences(35, 0, 1001)
    texts = [before + passage + after, before + after, " "]
    mixed, human, empty = run.detector.predict(texts)
    (found,) = mixed["passages"]
    # So small a model may take one sentence more or fewer, but never a part of one.
    assert found["start"] == len(before)
    assert abs(found["end"] - len(before + passage)) < 50
    assert texts[0][found["end"] - 1] == "."
    assert (mixed["label"], mixed["machine_share"]) == (1, pytest.approx(0.1, abs=0.007))
    assert found["score"] > 0.5
    assert (human["label"], human["passages"], human["machine_share"]) == (0, [], 0)
    assert (empty["abstained"], empty["passages"]) == ("too_short", None)
    assert not any("probabilities" in row for row in (mixed, human, empty))
    assert run.detector.predict([" "], judge_all=True)[0]["label"] == 0
    frame = run.detector.predict(pd.Series(texts))
    assert frame["machine_share"][0] == mixed["machine_share"]
    assert not [name for name in frame if name.startswith("probability")]


def mixed_rows(count):
    """The machine writes 100 words after a person's 50, 60 and so on."""
    parts = [(sentences(5 + n, 0, 2000 + n), sentences(10, 1, 2000 + n)) for n in range(count)]
    return [{"text": f"{a} {b}", "spans": [[len(a) + 1, len(a) + 1 + len(b)]]} for a, b in parts]


def test_a_file_with_spans_is_scored_by_words(run, cli):
    human = {"text": sentences(20, 0, 3000), "spans": []}
    # The last row's span is wrong on purpose, so that precision and recall differ.
    rows = [*mixed_rows(5), human, {"text": sentences(20, 1, 3000), "spans": [[0, 3]]}]
    write_jsonl("spans.jsonl", [row | {"model": "some model"} for row in rows])
    printed = cli("evaluate", run.path, "--on", "spans.jsonl", "--results-dir", "out", "--json")
    counts = np.zeros(3)
    for row, found in zip(rows, run.detector.predict([row["text"] for row in rows]), strict=True):
        for word in WORD.finditer(row["text"]):
            is_true = any(a <= word.start() < b for a, b in row["spans"])
            is_marked = any(p["start"] <= word.start() < p["end"] for p in found["passages"])
            counts += [is_true and is_marked, is_marked, is_true]
    (right, marked, true), metrics = counts, json.loads(printed)[0]["metrics"]
    expected = [right / marked, right / true, 2 * right / (marked + true)]
    assert [metrics[f"word_{n}"] for n in ("precision", "recall", "f1")] == pytest.approx(expected)
    assert 0.5 < expected[0] < expected[1]
    assert "word F1" in cli("evaluate", run.path, "--on", "spans.jsonl", "--results-dir", "out")


def test_a_run_scores_the_words_of_a_test_split_with_spans(tmp_path, tiny_model):
    write_jsonl("test.jsonl", [row | {"label": 1} for row in mixed_rows(6)])
    run = passage_run(tmp_path, tiny_model, "dataset.test=test.jsonl")
    low, high = run.result["intervals"]["test"]["word_f1"]
    assert low < run.metrics["test"]["word_f1"] <= high
    assert run.metrics["test"]["word_f1"] > 0.7


def test_a_boundary_file_gets_positions_from_the_scores_of_words(run, cli):
    rows = [{"text": r["text"], "label": 50 + 10 * n} for n, r in enumerate(mixed_rows(12))]
    write_jsonl("ends.jsonl", rows)
    printed = cli("evaluate", run.path, "--on", "ends.jsonl", "--results-dir", "out", "--json")
    metrics = json.loads(printed)[0]["metrics"]
    assert metrics["mae"] < 8  # The best constant gives 30.
    assert metrics["word_f1"] > 0.9
    # So few labels might as well be classes.
    write_jsonl("few.jsonl", rows[:3])
    assert "MAE" in cli(
        "evaluate", run.path, "--on", "few.jsonl", "--results-dir", "out", "--boundary"
    )


def test_spans_are_scored_from_the_same_reading(run):
    human, machine = sentences(10, 0, 1000), sentences(10, 1, 1000)
    text = f"{human} {machine}"
    spans = [(0, len(human)), (len(human), len(text)), (0, len(text)), (3, 3)]
    ((of_human, of_machine, whole, nothing),) = run.detector.score_spans([text], [spans])
    assert max(of_human, nothing) < 0.5 < of_machine
    assert whole == run.detector.predict([text])[0]["score"]


def test_only_adapters_are_saved_and_they_score_as_they_were_trained(tiny_model, tmp_path):
    rows, head = passage_rows(40), PassageTagger(str(tiny_model), max_length=32, lora_rank=2)
    texts, again = [row["text"] for row in rows], PassageTagger(**vars(head))
    head.fit(texts, as_dataset([row | {"id": n} for n, row in enumerate(rows)]))
    head.save(tmp_path), again.load(tmp_path)
    for one, other in zip(head.score_tokens(texts), again.score_tokens(texts), strict=True):
        np.testing.assert_array_equal(one.values, other.values)


def test_every_token_of_a_window_has_its_own_writer_as_its_label(tiny_model):
    from datasets import Dataset
    from transformers import AutoTokenizer

    tokenizer, random = AutoTokenizer.from_pretrained(tiny_model), np.random.default_rng(0)
    texts = ["ban ban ban. " * 9, "ben ben. " * 9, "ban ban ben ben ban " + "ban " * 40]
    columns = {"text": texts, "label": [0, 1, 1], "spans": [None, None, [[8, 15]]]}
    rows = Dataset.from_dict(columns | dict.fromkeys(("group", "source"), [None] * 3))
    examples, mixed = Spliced(rows, list(tokenised(tokenizer, texts)), 12, 1.0), set()
    for row in [0, 1, 2] * 30:
        tokens, is_machine = examples.example(row, random)
        words = np.array(tokenizer.convert_ids_to_tokens(tokens))
        assert is_machine[words == "ben"].all()
        assert not is_machine[words == "ban"].any()
        mixed |= {row} if {"ban", "ben"} <= set(words) else set()
    assert mixed == {0, 1, 2}


def test_one_odd_sentence_neither_makes_a_passage_nor_breaks_one():
    levels = np.repeat([-3, 3, -3, 3, -3, 3, -3], [5, 1, 5, 5, 1, 5, 5])
    text = sentences(len(levels), 0)
    starts = np.array([word.start() for word in WORD.finditer(text)])
    words = ScoredWords(text, starts, levels.repeat(10))
    assert words.passages() == [(starts[110], starts[220] - 1)]


class Noise(PassagePipeline):
    """Its word scores err in runs, as a tagger's do."""

    def fit(self, rows, task):
        self.task, self.sources = task, set(rows["source"])

    def score_words(self, texts):
        scored = []
        for text in texts:
            count, seed = text.count(" ") + 1, int(text[:6])
            runs = np.random.default_rng(seed).normal(-3, 3, count // 20 + 1).repeat(20)[:count]
            scored.append(ScoredWords(text, np.arange(count), runs))
        return scored


def noise_rows(count):
    from datasets import Dataset

    texts = [f"{number:06}" + " a" * 259 for number in range(count)]
    columns = {"text": texts, "label": [1] + [0] * (count - 1), "unit": range(count)}
    return Dataset.from_dict(columns | {"source": ["seen"] * 2 + ["unseen"] * (count - 2)})


def test_humans_of_every_length_are_flagged_alike_on_a_scale_from_short_unseen_texts():
    detector = Calibrated(Noise(None, None), "percentile", 0.05, ["unseen"])
    detector.fit(noise_rows(1000), BINARY)
    assert detector.detector.sources == {"seen"}
    for words in (50, 400, 5000):
        texts = [f"{10_000 + number:06}" + " a" * (words - 1) for number in range(400)]
        assert 0.015 < (detector.probabilities(texts)[:, 1] > 0.5).mean() < 0.11


def test_a_source_that_is_not_there_is_refused():
    with pytest.raises(UserError, match="The sources are: seen, unseen"):
        Calibrated(Noise(None, None), "percentile", 0.05, ["other"]).fit(noise_rows(9), BINARY)
