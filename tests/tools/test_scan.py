import zipfile
from pathlib import Path

import docx
import numpy as np
import pytest
from bs4 import BeautifulSoup
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from helpers import make_rows, read_jsonl, write_jsonl
from hypothesis import given
from hypothesis import strategies as st
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.platypus import Paragraph, SimpleDocTemplate, Spacer
from tiny_models import small

import tasklab
from tasklab.data.formats import documents as formats
from tasklab.models import engine
from tasklab.text.segments import sentence_spans
from tasklab.tools.scan.calibration import conformal_threshold, documents_needed
from tasklab.tools.scan.windows import VerdictRules, count_words, sentence_scores


def sentences(label, seed, count=14):
    rows = make_rows(2 * count, seed)[label::2]
    return [row["text"].capitalize() + " today." for row in rows]


def essay(label, seed, count=14):
    return " ".join(sentences(label, seed, count))


@pytest.fixture
def run(files, shared_run):
    write_jsonl("known.jsonl", [{"text": essay(0, seed)} for seed in range(100, 119)])
    return shared_run(*files).path


CALIBRATE = ["--calibrate", "known.jsonl", "--fpr", "0.05"]


@given(st.lists(st.integers(0, 80), max_size=40))
def test_windows_slide_by_one_sentence_and_cover_them_all(lengths):
    windows = VerdictRules().windows(lengths)
    assert [window.start for window in windows] == list(range(len(windows)))
    assert {sentence for window in windows for sentence in window} == set(range(len(lengths)))
    assert all(min(5, len(lengths)) <= len(window) <= 10 for window in windows)
    np.testing.assert_allclose(sentence_scores(windows, np.full(len(windows), 0.3)), 0.3)


def test_a_sentence_gets_the_weighted_mean_of_its_windows():
    actual = sentence_scores([range(3), range(1, 4)], np.array([0.0, 0.9]))
    np.testing.assert_allclose(actual, [0, 0.3, 0.6, 0.9])


@given(st.lists(st.integers(0, 5), min_size=1, max_size=30), st.sampled_from([0, 0.2, 0.3]))
def test_a_documents_score_is_the_lowest_threshold_that_leaves_it_unflagged(scores, share):
    scores = np.array(scores)
    value = VerdictRules(share=share).document_score(scores)
    assert (scores > value).mean() <= share < (scores > value - 0.5).mean()


@pytest.mark.parametrize(("count", "fpr"), [(99, 0.01), (250, 0.01), (19, 0.05), (33, 0.03)])
def test_the_conformal_threshold_is_the_lowest_that_bounds_the_rate(count, fpr):
    # Of count + 1 exchangeable scores, each is as likely as any to be the new document's.
    scores = list(range(count + 1))
    flagged = sum(s > conformal_threshold(scores[:s] + scores[s + 1 :], fpr) for s in scores)
    assert flagged / (count + 1) <= fpr < (flagged + 1) / (count + 1)
    assert documents_needed(fpr) <= count


@given(
    st.lists(st.sampled_from(["Go", "on.", '"', "(", ")", "?", " ", "\n", "\u597d\u3002", "Dr."]))
)
def test_sentences_hold_all_of_a_text_in_order(pieces):
    text = "".join(pieces)
    actual = [text[start:end] for start, end in sentence_spans(text)]
    assert "".join("".join(actual).split()) == "".join(text.split())
    assert all(own == own.strip() != "" for own in actual)


def test_a_stray_quote_swallows_no_sentences():
    text = 'He is 6" tall. It rains. Dr. Li said "Go home." We went.'
    actual = [text[start:end] for start, end in sentence_spans(text)]
    assert actual == ['He is 6" tall.', "It rains.", 'Dr. Li said "Go home."', "We went."]
    assert count_words("It's well-known - \u4e2d\u6587") == 4


def test_one_essay_gets_the_same_scores_in_every_format(run, cli):
    paragraphs = [essay(0, 1, 8), essay(1, 2, 8)]
    folder = Path("essays")
    folder.mkdir()
    (folder / "plain.txt").write_text("\n\n".join(paragraphs))
    (folder / "notepad.TXT").write_bytes(
        "\r\n".join(paragraphs).replace(". ", ".  ").encode("utf-16")
    )
    (folder / "notes.md").write_text("\n\n".join(paragraphs) + "\n")
    (folder / "~$word.docx").write_text("Word's lock")
    word = docx.Document()
    word.add_table(1, 1).cell(0, 0).text = paragraphs[0]
    word.add_paragraph()._p.extend(
        parse_xml(f"<w:{tag} {nsdecls('w')}><w:r><w:{kind}>{text}</w:{kind}></w:r></w:{tag}>")
        for tag, kind, text in (("del", "delText", "Struck out."), ("ins", "t", paragraphs[1]))
    )
    word.save(folder / "word.docx")
    style = getSampleStyleSheet()["Normal"]
    pages = [Spacer(1, 600), *(Paragraph(text, style) for text in paragraphs)]
    SimpleDocTemplate(str(folder / "print.pdf")).build(pages)

    cli("scan", run, folder, *CALIBRATE, "-o", folder / "out.jsonl")
    rows = read_jsonl(folder / "out.jsonl")
    assert len(rows) == 5
    scores = [[sentence["score"] for sentence in row["sentences"]] for row in rows]
    assert len(scores[0]) == 16
    assert all(own == scores[0] for own in scores)
    assert {row["verdict"] for row in rows} == {"machine"}
    flags = [sentence["flagged"] for sentence in rows[0]["sentences"]]
    assert (flags[0], flags[-1]) == (False, True)
    assert rows[0]["share"] == np.mean(flags)


def test_unreadable_files_are_named_and_the_rest_go_on(run, cli, monkeypatch):
    Path("good.txt").write_text(essay(0, 1))
    SimpleDocTemplate("scanned.pdf").build([Spacer(1, 1)])
    for name in ("broken.pdf", "broken.docx", "old.doc"):
        Path(name).write_bytes(b"not what it claims")
    with zipfile.ZipFile("huge.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", " " * 200_000)
    monkeypatch.setattr(formats, "MAX_DOCUMENT_BYTES", 100_000)
    bad = ["scanned.pdf", "broken.pdf", "broken.docx", "old.doc", "huge.docx", "absent.txt"]
    message = cli("scan", run, *bad, "good.txt", "-o", "out.jsonl", fails=True)
    assert [line.split()[0].rstrip(":") for line in message.splitlines()[1:]] == bad
    assert "OCR" in message
    assert "more than the limit" in message
    assert [row["id"] for row in read_jsonl("out.jsonl")] == ["good.txt"]


def test_without_calibration_or_enough_words_no_one_is_accused(run, cli):
    texts = [essay(1, 1), " ".join(essay(1, 1).split()[:299]), ""]
    write_jsonl("new.jsonl", [{"text": text} for text in texts])
    output = cli("scan", run, "new.jsonl", "-o", "out.jsonl")
    rows = read_jsonl("out.jsonl")
    assert [row["verdict"] for row in rows] == ["uncalibrated", "too_short", "too_short"]
    assert "--calibrate" in output
    assert all(own["score"] > 0.5 and not own["flagged"] for own in rows[0]["sentences"])
    spans = [(own["start"], own["end"]) for own in rows[0]["sentences"]]
    assert [texts[0][start:end] for start, end in spans] == sentences(1, 1)

    cli("scan", run, "new.jsonl", *CALIBRATE, "-o", "out.jsonl")
    long, short, _ = read_jsonl("out.jsonl")
    assert (long["verdict"], short["verdict"]) == ("machine", "too_short")
    assert "19 human documents in known.jsonl" in long["calibrated_on"]
    assert not any(own["flagged"] for own in short["sentences"])


def test_too_few_distinct_human_documents_are_refused_with_the_number_needed(run, cli):
    assert "at least 99" in cli("scan", run, "test.jsonl", *CALIBRATE[:2], fails=True)
    human = [row | {"label": 0} for row in read_jsonl("known.jsonl")[:18]]
    padding = [human[0], {"text": "Short.", "label": 0}, {"text": essay(1, 0), "label": 1}]
    write_jsonl("known.jsonl", human + padding)
    message = cli("scan", run, "test.jsonl", *CALIBRATE, fails=True)
    assert "at least 19 of them, and 'known.jsonl' has 18" in message
    assert "--fpr 0.06" in message


def test_the_detectors_training_texts_can_neither_calibrate_nor_test_it(run, files, cli):
    rows = [{"text": essay(n % 2, n, 12), "label": n % 2} for n in range(200, 240)]
    write_jsonl("train.jsonl", rows)
    run = tasklab.run([*files, "+experiment=tfidf_nb", "cv=none"]).path
    message = cli("scan", run, "test.jsonl", "--calibrate", "train.jsonl", "--fpr", 0.1, fails=True)
    assert "20 that the detector was trained on" in message
    write_jsonl("machines.jsonl", [rows[1], {"text": essay(1, 1), "label": 1}])
    assert "recall 1 of 1" in " ".join(cli("scan", run, "machines.jsonl", *CALIBRATE).split())


def test_text_without_full_stops_and_very_long_text_still_get_sentences(run, cli):
    Path("list.txt").write_text("- ban den\n" * 175)
    cli("scan", run, "list.txt", "~$list.docx", "--judge-all", "-o", "out.jsonl")
    assert len(read_jsonl("out.jsonl")[0]["sentences"]) == 4
    text = essay(0, 1, 120)
    assert [text[a:b] for a, b in sentence_spans(text)] == sentences(0, 1, 120)


def test_a_saved_calibration_serves_only_its_own_detector_and_rules(run, files, cli):
    write_jsonl("new.jsonl", [{"text": essay(label, 1)} for label in (0, 1)])
    first = cli(
        "scan", run, "new.jsonl", *CALIBRATE, "--share", 0.3, "--save-calibration", "c.json"
    )
    saved = ["new.jsonl", "--calibration", "c.json"]
    assert cli("scan", run, *saved) == first
    assert "--share 0.3" in cli("scan", run, *saved, "--share", 0.2, fails=True)
    other = tasklab.run([*files, "+experiment=tfidf_nb", "cv=none", "head.alpha=1"]).path
    assert "another detector" in cli("scan", other, *saved, fails=True)
    assert "would change the input" in cli("scan", run, *saved, "-o", "c.json", fails=True)


def test_labels_give_rates_for_documents_and_sentences(run, cli):
    known = read_jsonl("known.jsonl")[0] | {"label": 0}
    rows = [{"text": essay(label, seed), "label": label} for seed in (1, 2) for label in (0, 1)]
    write_jsonl("whole.jsonl", [*rows, known, {"text": essay(1, 3), "label": 0}])
    output = " ".join(cli("scan", run, "whole.jsonl", *CALIBRATE, "-o", "out.jsonl").split())
    accused = sum(read_jsonl("out.jsonl")[row]["verdict"] == "machine" for row in (0, 2, 5))
    assert "documents: recall 2 of 2 100.0 [34.2, 100.0]" in output
    assert f"documents: false-positive rate {accused} of 3" in output
    assert "left out of the rates: 1." in output

    human = essay(0, 4, 9)
    write_jsonl("c.jsonl", [{"text": f"{human} {essay(1, 5, 7)}", "label": len(human.split())}])
    assert "--labels boundary" in cli("scan", run, "c.jsonl", fails=True)
    options = [*CALIBRATE, "--labels", "boundary", "-o", "out.jsonl"]
    output = " ".join(cli("scan", run, "c.jsonl", *options).split())
    flags = [own["flagged"] for own in read_jsonl("out.jsonl")[0]["sentences"]]
    assert f"sentences: recall {sum(flags[9:])} of 7" in output
    assert f"sentences: false-positive rate {sum(flags[:9])} of 9" in output
    assert "documents: false-positive rate 0 of 0 undefined" in output


def test_a_document_stays_text_in_the_page_and_on_the_terminal(run, cli):
    text = f'<script>alert(1)</script> "&amp;" </span>.\n\n{essay(1, 1)} {{{{ 7 * 7 }}}}'
    write_jsonl("new.jsonl", [{"id": "<img src=x>\x1b[2J", "text": text}])
    assert "\x1b" not in cli("scan", run, "new.jsonl", *CALIBRATE, "--html", "page.html")
    page = BeautifulSoup(
        Path("page.html").read_text(), "html.parser", preserve_whitespace_tags={"blockquote"}
    )
    assert not page.select("script, img, link")
    assert page.select_one(".document").get_text() == text
    assert page.select(".document .flagged")


@pytest.mark.parametrize("experiment", ["lrr", "llmixtic"])
def test_a_language_model_reads_a_document_once(experiment, files, tiny, cli, monkeypatch):
    run = tasklab.run([*files, *small(experiment, tiny)[:-1], "cv=none"])
    text = essay(0, 1, 60)
    Path("long.txt").write_text(text)
    read, score_windows = [], engine.score_windows
    monkeypatch.setattr(
        engine,
        "score_windows",
        lambda m, windows, **_: read.extend(windows) or score_windows(m, windows),
    )
    cli("scan", run.path, "long.txt")
    models = 1 if experiment == "lrr" else 2
    assert 1 < sum(map(len, read)) / models / len(text.split()) < 2

    # The opening span has no earlier context, so it is scored as the same text alone would be.
    opening = sentences(0, 1, 60)[0]
    ((span,),) = run.detector.score_spans([f" \n{text}"], [[(2, 2 + len(opening))]])
    assert span == pytest.approx(run.detector.predict([opening])[0]["score"], abs=1e-4)
