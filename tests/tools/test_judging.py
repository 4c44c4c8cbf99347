"""`predict` and `scan` give one answer, on the author's own prose."""

import json
from pathlib import Path

import docx
import pytest
from bs4 import BeautifulSoup
from helpers import make_rows, write_jsonl
from passage_models import passage_run, sentences

import tasklab

HUMAN, MACHINE = sentences(60, 0, 1000), sentences(16, 1, 1000)


@pytest.fixture(scope="module")
def run(tmp_path_factory, tiny_model):
    return passage_run(tmp_path_factory.mktemp("passages"), tiny_model)


def marked(row, text, key="passages"):
    return [text[part["start"] : part["end"]].strip() for part in row[key]]


def test_both_give_one_answer_whose_offsets_count_the_whole_text(run, cli):
    quoted = f'"{sentences(10, 1, 1001)}"'
    texts = [f"{quoted}\n\n{HUMAN} {MACHINE}", f"{quoted}\n\n{HUMAN}", "1 22 333 " * 30, "Ban."]
    write_jsonl("new.jsonl", [{"text": text} for text in texts])
    predicted = list(map(json.loads, cli("predict", run.path, "new.jsonl").splitlines()))
    scanned = tasklab.scan(run, "new.jsonl", html="scan.html")
    assert scanned["verdict"].tolist() == ["machine", "not_flagged", "not_prose", "too_short"]
    for row, other in zip(predicted[:2], scanned.to_dict("records"), strict=False):
        assert row == {key: other[key] for key in row}
        assert marked(row, texts[row["id"]], "left_out") == [quoted]
    assert [marked(row, texts[row["id"]]) for row in predicted[:2]] == [[MACHINE], []]
    assert [one["flagged"] for one in scanned["sentences"][0]] == [False] * 60 + [True] * 16
    assert tasklab.predict(run, texts[1:2], judge_all=True)["label"][0] == 1

    page = BeautifulSoup(Path("scan.html").read_text(), "html.parser")
    first = page.select_one(".document")
    assert first.text == texts[0]
    assert [span.text for span in first.select(".flagged, .left-out")] == [quoted, MACHINE]
    assert "21% of the judged words" in page.text
    assert "A flag proves nothing" in page.text


def test_a_task_sheet_is_left_out_where_several_submissions_share_it(run):
    texts = [f"{MACHINE} {sentences(40, 0, seed)}" for seed in (1001, 1002, 1003)]
    assert marked(tasklab.predict(run, texts[:1]).iloc[0], texts[0]) == [MACHINE]
    frame = tasklab.predict(run, texts)
    assert frame["label"].tolist() == [0, 0, 0]
    assert {part["kind"] for parts in frame["left_out"] for part in parts} == {"shared"}


def test_hidden_text_decides_nothing_and_the_verdict_says_how_much_was_not_judged(run, capsys):
    document = docx.Document()
    document.add_paragraph(MACHINE).add_run(f" {HUMAN}").font.hidden = True
    document.save("essay.docx")
    (row,) = tasklab.predict(run, "essay.docx").to_dict("records")
    assert row["score"] == tasklab.predict(run, [MACHINE])["score"][0]
    assert "hidden text (600 words). That is 79% of the document" in capsys.readouterr().err


def test_a_calibration_replaces_its_own_threshold(run):
    known = [f"{sentences(30, 0, seed)} {sentences(30, 1, seed)}" for seed in range(1000, 1019)]
    text = [f"{HUMAN} {sentences(8, 1, 1000)}"]
    own, calibrated = tasklab.scan(run, text), tasklab.scan(run, text, calibrate=known, fpr=0.05)
    assert own["score"][0] == calibrated["score"][0]
    assert (own["verdict"][0], calibrated["verdict"][0]) == ("machine", "not_flagged")
    assert calibrated["passages"][0] == []


def test_a_calibration_never_lowers_its_own_threshold(run, capsys):
    candidates = [sentences(30, 0, seed) for seed in range(2000, 2040)]
    ranked = [candidates[n] for n in tasklab.scan(run, candidates)["score"].argsort()]
    known, able = ranked[:19], ranked[19:21]
    assert set(tasklab.scan(run, able)["verdict"]) == {"not_flagged"}
    calibrated = tasklab.scan(run, [*able, MACHINE], calibrate=known, fpr=0.05, judge_all=True)
    assert calibrated["verdict"].tolist() == ["not_flagged", "not_flagged", "machine"]
    assert set(calibrated["threshold"]) == {0.5}
    assert "detector's own, which is kept" in capsys.readouterr().err


def test_any_detector_leaves_out_a_repeat(shared_run, files):
    run = shared_run(*files)
    once, twice = tasklab.predict(run, [MACHINE, f"{MACHINE} {MACHINE}"]).to_dict("records")
    assert twice["score"] == once["score"]
    assert [part["kind"] for part in twice["left_out"]] == ["repeat"]


def test_the_last_piece_of_a_corpus_is_not_taken_for_a_class(run, monkeypatch):
    monkeypatch.setattr("tasklab.data.reader.PIECE_ROWS", 6)
    monkeypatch.setattr("tasklab.text.prose.MOST_SUBMISSIONS", 5)
    texts = [f"{MACHINE} {sentences(40, 0, seed)}" for seed in range(1001, 1007)]
    frame = tasklab.predict(run, texts + texts[:3])
    assert not any(frame["left_out"])
    assert frame["score"][6:].tolist() == pytest.approx(frame["score"][:3].tolist())


def test_a_vote_with_a_member_that_finds_passages_judges_whole_texts(files, tiny):
    tagger = f"passage_tagger head.model={tiny.encoder} head.max_length=32 head.lora_rank=2"
    keys = ["+experiment=vote", f'ensemble.members=["{tagger}",tfidf_nb]', "trainer.max_epochs=1"]
    write_jsonl("test.jsonl", [row | {"spans": [[0, 7]] * row["label"]} for row in make_rows(9, 2)])
    vote = tasklab.run([*files, *keys, "cv=none"])
    assert "word_f1" not in vote.metrics["test"]
    assert "word_f1" not in tasklab.evaluate(vote, "test.jsonl")
    (row,) = tasklab.scan(vote, [HUMAN], judge_all=True).to_dict("records")
    assert (row["verdict"], len(row["sentences"])) == ("uncalibrated", 60)


def test_a_rank_among_humans_is_nowhere_given_as_a_probability(quick_run):
    run = quick_run("calibration.method=percentile", "calibration.target_fpr=0.1", "cv.folds=2")
    evaluated = tasklab.evaluate(run, "test.jsonl").iloc[0].to_dict()
    for metrics in (*run.metrics.values(), *run.result["folds"], evaluated):
        assert "auroc" in metrics
        assert not {"ece", "brier"} & metrics.keys()
    for rows in (run.predictions("cv"), run.predictions("test"), run.detector.predict([HUMAN])):
        assert not any("probabilities" in row for row in rows)
    assert "Predicted chance" not in (run.path / "report.html").read_text()
    assert run.frame("test")["score"].notna().all()


def test_a_scan_takes_the_truth_of_its_sentences_from_spans(run, cli):
    text = f"{HUMAN} {MACHINE}"
    write_jsonl("mixed.jsonl", [{"text": text, "spans": [[len(HUMAN) + 1, len(text)]]}])
    printed = " ".join(cli("scan", run.path, "mixed.jsonl").split())
    assert "sentences: recall 16 of 16" in printed
    assert "sentences: false-positive rate 0 of 60" in printed


@pytest.mark.parametrize(
    ("options", "verdict"), [({}, "machine"), ({"min_words": 200}, "too_short")]
)
def test_a_saved_calibration_keeps_its_shortest_length(run, options, verdict):
    known = [sentences(30, 0, seed) for seed in range(1000, 1025)]
    saving = {"calibrate": known, "fpr": 0.05, "save_calibration": "own.json"}
    for how in (saving | options, {"calibration": "own.json"}):
        assert tasklab.scan(run, [MACHINE], judge_all=True, **how)["verdict"][0] == verdict
