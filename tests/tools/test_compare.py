"""tasklab compare"""

import json
import os
import shutil
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from helpers import make_rows, read_rows, write_jsonl
from sacrebleu.metrics import BLEU
from scipy.stats import chi2_contingency

from tasklab.benchmarks.demo import read_articles
from tasklab.data.rows import Row
from tasklab.tools.compare.compare import bleu_scores
from tasklab.tools.compare.frequencies import RogetHead, Thesaurus, compare_rates, significant
from tasklab.tools.compare.sides import Sides

MARKUP = "</script><script>document.title='x'</script>"


@pytest.fixture
def compare(cli, tiny):
    def call(rows, *options, fails=False):
        file = rows if isinstance(rows, str) else write_jsonl("rows.jsonl", rows)
        models = ["--sbert", tiny.encoder, "--bert", tiny.encoder, "--bert-pairs", 10]
        printed = cli("compare", file, "-o", "out", *models, *options, fails=fails)
        return printed if fails else json.loads(Path("out/compare.json").read_text())

    return call


@pytest.fixture
def browser():
    from selenium import webdriver

    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        stop = pytest.fail if os.environ.get("TASKLAB_TEST_BROWSER") else pytest.skip
        stop("chromium and chromedriver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync" + " no-sandbox" * (os.geteuid() == 0)
    for flag in (*flags.split(), "host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


def halves(texts):
    order = np.random.default_rng(0).permutation(len(texts))
    return [{"text": text, "model": "ab"[n % 2]} for text, n in zip(texts, order, strict=True)]


def corrected_findings(report):
    sections = report["sections"]
    tests = [*sections["grammar"].values(), sections["roget"]["heads"]]
    return sum(len(significant(own)) for own in tests)


def test_two_random_halves_of_the_human_side_give_next_to_no_findings(compare):
    texts = [" ".join(article.split()[:120]) for article in read_articles()]
    report = compare(halves(texts), "--sides", "a", "b", "--sections", "grammar,roget")
    assert corrected_findings(report) <= 1 < report["sections"]["roget"]["significant"]["p"]


def test_nor_do_halves_of_long_essays_which_repeat_their_words(compare, real_data):
    rows = read_rows(real_data / "corpora/outfox_parallel.jsonl.gz")
    texts = [row.text for row in rows if row.label == 0]
    report = compare(halves(texts), "--sides", "a", "b", "--sections", "grammar,roget")
    assert corrected_findings(report) <= 1 < report["sections"]["roget"]["significant"]["p_holm"]


@pytest.mark.slow
def test_the_demo_has_every_section_and_its_page_works_in_a_browser(compare, browser):
    report = compare("demo_b", "--sides", "human", "smollm2")
    assert list(report["absent"]) == ["quality"]
    assert report["pairs"] == 300
    sections = report["sections"]
    assert corrected_findings(report) > 10
    assert sections["classifiers"]["accuracy"]["SVM"]["interval"][0] > 0.5
    assert sections["bleu"]["paired"][3] > sections["bleu"]["at_random"][3]

    browser.get(Path("out/compare.html").absolute().as_uri())
    word = sections["neighbours"]["words"][5]["word"]
    browser.find_element("id", "search").send_keys(word.upper())
    shown = browser.find_elements("css selector", "#words tr:not([hidden]) td:first-child")
    assert word in [cell.text for cell in shown]
    assert len(shown) < 5
    assert len(browser.find_elements("css selector", "svg")) == 4
    assert browser.get_log("browser") == []

    rows = [row | {"model": MARKUP if row["label"] else "human"} for row in make_rows(60)]
    report = compare(rows, "--sides", "human", MARKUP, "--sections", "bleu,meaning,classifiers")
    assert set(report["absent"]) == {"bleu", "meaning"}
    browser.get(Path("out/compare.html").absolute().as_uri())
    page = browser.find_element("tag name", "body").text
    assert MARKUP in page
    assert "It needs pairs" in page
    assert browser.get_log("browser") == []


def test_chi_square_equals_scipys_and_a_burst_in_one_text_is_no_finding():
    sides = Sides(("a", "b"), tuple([Row(n, f"{s} {n}") for n in range(40)] for s in "ab"))
    first = [(Counter(steady=2, burst=90 * (n == 0)), 100) for n in range(40)]
    second = [(Counter(steady=6, burst=0), 120)] * 40
    steady, burst = compare_rates(sides, [first, second])
    for test, (a, b) in ((steady, (80, 240)), (burst, (90, 0))):
        expected = chi2_contingency([[a, 4000 - a], [b, 4800 - b]], correction=False)
        assert (test["chi_square"], test["p"]) == pytest.approx(expected[:2], abs=0, rel=1e-9)
    assert max(steady["p_corrected"], burst["p_holm"]) < 0.001
    assert burst["p_corrected"] > 0.05


def test_bleu_equals_sacrebleus_at_each_order():
    references, answers = ([row["text"] for row in make_rows(20, seed)] for seed in (0, 1))
    expected = [
        BLEU(max_ngram_order=n).corpus_score(answers, [references]).score for n in range(1, 5)
    ]
    assert bleu_scores(references, answers) == pytest.approx(expected)


def check_thesaurus(roget):
    heads = roget.heads.values()
    numbers = {head.name.split()[0] for head in heads}
    assert numbers > set(map(str, range(1, 1001)))
    assert 1030 < len(numbers) == len(heads) < 1050
    assert (len({h.section for h in heads}), len({h.roget_class for h in heads})) == (39, 6)
    assert {"100 Plurality", "288 Attraction", "829 Pleasurableness"} < set(roget.heads)
    assert roget.heads["928 Respect"].section == "Moral affections"
    existence = RogetHead("Abstract relations", "Existence", "1 Existence")
    for word in ("ontology", "entities", "vegetated"):
        assert existence in roget.heads_of(word)


def test_the_packaged_thesaurus_is_whole():
    check_thesaurus(Thesaurus())


def test_the_thesaurus_in_a_file_is_whole(real_data):
    check_thesaurus(Thesaurus(real_data / "lexicons/roget-10681-body.txt"))


def test_without_its_extra_compare_gives_the_install_line(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "sacrebleu", None)
    assert "pip install '.[compare]'" in cli("compare", "demo_a", "-o", "out", fails=True)


def test_quality_follows_the_formulas(compare):
    Path("rated.csv").write_text(
        "Model;Accuracy;Clarity;Native Likeness;Case;Case Pair\n"
        "first;1;1;1;Mainstream;1\nfirst;0,9;0,8;0,5;obscure;1\n"
        "second;1;1;1;mainstream;1\nsecond;0,3;0,2;0,7;obscure;1\n"
    )
    options = ["--sides", "first", "second", "--sections", "quality"]
    writers = compare("rated.csv", *options)["sections"]["quality"]["writers"]
    assert writers["first"]["sq"] == pytest.approx((1 + 0.775) / 2)
    assert [own["rt"] for own in writers.values()] == pytest.approx(np.sqrt([0.775, 0.375]))
    alone = compare("rated.csv", "--sections", "quality")["sections"]["quality"]
    assert alone["writers"] == writers
    reweighted = compare("rated.csv", *options, "--weights", "0,0,1")["sections"]["quality"]
    assert reweighted["writers"]["second"]["sq"] == pytest.approx(0.85)
    Path("rated.csv").write_text(Path("rated.csv").read_text().replace("0,9", "4"))
    assert "accuracy must be a rating from 0 to 1" in compare("rated.csv", *options, fails=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--sides", "human", "gpt"], "Choose two of these with --sides: gen0, gen1, gen2, human"),
        (["--sides", "machine", "gen1"], "would be on both"),
        (["--sections", "roget", "--roget", "rows.jsonl"], "it has 0 heads"),
        (["--weights", "1,1,1"], "add up to 1"),
    ],
)
def test_a_mistake_is_named(options, message, compare):
    assert message in compare(make_rows(12), *options, fails=True)


def test_a_missing_answer_does_not_shift_the_pairs_of_its_group():
    def answers(writer, prompts):
        return [Row(p, writer + p, model=writer, group="g", extras={"prompt": p}) for p in prompts]

    sides = Sides(("h", "m"), (answers("h", "123"), answers("m", "23")))
    assert sides.pairs == [("h2", "m2"), ("h3", "m3")]


def test_few_long_texts_against_many_short_ones_give_no_findings():
    generator, shapes = np.random.default_rng(0), ((50, 2000), (3000, 150))
    rows = tuple([Row(n, f"{words} {n}") for n in range(texts)] for texts, words in shapes)
    counted = [
        [
            (dict(enumerate(own.tolist())), words)
            for own in generator.binomial(words, generator.beta(2, 98, (texts, 60)))
        ]
        for texts, words in shapes
    ]
    assert not significant(compare_rates(Sides(("a", "b"), rows), counted))
