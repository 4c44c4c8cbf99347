"""The engine and its statistics, against the formulas written out in float64."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import tiny_models
import torch
from helpers import as_dataset, make_rows, read_jsonl
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM, AutoTokenizer

import tasklab
from tasklab.benchmarks.demo import read_articles
from tasklab.context import current, using
from tasklab.errors import UserError
from tasklab.features.lm import Lm
from tasklab.features.pretrained import BASE, INSTRUCT
from tasklab.models import devices, engine
from tasklab.models.engine import TokenScorer
from tasklab.models.hub import fetch_model
from tasklab.models.statistics import STATISTICS, ScoredTokens, summarise
from tasklab.text.segments import sentence_spans

TEXTS = [row["text"] for row in make_rows(12, seed=5)]


def reader(*models, **settings):
    first, *partner = (fetch_model(model, None, "lm.model") for model in models)
    made = TokenScorer(first, "lm", *partner, **settings)
    made.check()
    return made


@torch.no_grad()
def log_probabilities(folder, tokens):
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float64)
    return model(torch.tensor([tokens])).logits[0, :-1].double().log_softmax(dim=1)


def lastde(own):
    entropies, bins = [], 10 * len(own)
    for scale in range(1, 6):
        windows = own.unfold(0, scale, 1).mean(dim=1).unfold(0, 3, 1)
        counts = torch.cosine_similarity(windows[:-1], windows[1:]).histc(bins, -1, 1)
        entropies.append(stats.entropy(counts) / np.log(bins))
    return own.mean() / np.std(entropies, ddof=1)


def by_the_formulas(text, base, instruct):
    encoded = AutoTokenizer.from_pretrained(base)(text, return_offsets_mapping=True)
    tokens = encoded["input_ids"]
    q, p = (log_probabilities(folder, tokens) for folder in (base, instruct))
    observed = torch.tensor(tokens[1:])[:, None]
    own = q.gather(1, observed)[:, 0]
    ranks = (q.argsort(dim=1, descending=True) == observed).nonzero()[:, 1].double() + 1

    def curvature(scoring):
        mean = (q.exp() * scoring).sum(dim=1, keepdim=True)
        variance = (q.exp() * (scoring - mean) ** 2).sum()
        return (scoring.gather(1, observed) - mean).sum() / variance.sqrt()

    ends = torch.tensor([end for _, end in encoded["offset_mapping"][1:]])
    sentences = [own[(ends > a) & (ends <= b)].mean() for a, b in sentence_spans(text)]
    bands = ((0, 10), (10, 100), (100, 1000), (1000, np.inf))
    shares = [((low < ranks) & (ranks <= high)).double().mean() for low, high in bands]
    twin, cross = p.gather(1, observed)[:, 0], (q.exp() * p).sum(dim=1).mean()
    aligned = -p * (p - q)
    usual = (q.exp() * aligned).sum(dim=1, keepdim=True)
    spread = (q.exp() * (aligned - usual) ** 2).sum().sqrt()
    surprisal = -own.numpy()
    first, second = np.diff(surprisal), np.diff(np.diff(surprisal))
    after = log_probabilities(base, [*tokens, 0])[1:].gather(1, observed)[:, 0]
    tails = [(-own[len(own) * n // 10 :], -after[len(own) * n // 10 :]) for n in range(1, 10)]
    summaries = (np.mean, np.max, np.min, np.std)
    return {
        "irm": (twin - own).sum(),
        "dna_detectllm": (twin.mean() + p.amax(dim=1).mean()) / (2 * cross),
        "lapd": (aligned.gather(1, observed) - usual).sum() / spread,
        "temptest": ((q / 0.7).logsumexp(dim=1) - (1 / 0.7 - 1) * own).mean(),
        "lastde": lastde(own),
        "diveye": [
            *(surprisal.mean(), surprisal.std(), surprisal.var()),
            *(stats.skew(surprisal), stats.kurtosis(surprisal), first.mean(), first.std()),
            *(second.var(), stats.entropy(np.histogram(second, 20)[0])),
            stats.pearsonr(second[:-1], second[1:])[0],
        ],
        "biscope": [f(loss.numpy()) for tail in tails for f in summaries for loss in tail],
        "log_likelihood": own.mean(),
        "log_rank": ranks.log().mean(),
        "entropy": -(q.exp() * q).sum(dim=1).mean(),
        "lrr": -own.mean() / ranks.log().mean(),
        "gltr": shares[0],
        "gltr_bins": shares,
        "burstiness": np.std(sentences),
        "fast_detectgpt": curvature(q),
        "fast_detectgpt_pair": curvature(p),
        "entropy_shift": (q.exp() * q - p.exp() * p).sum(dim=1).mean(),
        "binoculars": p.gather(1, observed).mean() / (q.exp() * p).sum(dim=1).mean(),
    }


def test_every_statistic_equals_its_formula_on_real_text_under_the_default_pair(hub_model):
    pair = hub_model(BASE), hub_model(INSTRUCT)
    texts = [" ".join(article.split()[:70]) for article in read_articles()[:2]]
    for text, tokens in zip(texts, reader(*pair).read(texts), strict=True):
        expected = by_the_formulas(text, *pair)
        assert set(expected) == set(STATISTICS)
        for name, value in expected.items():
            ours = summarise(tokens, [name])
            np.testing.assert_allclose(ours, value, rtol=1e-4, atol=1e-4, err_msg=name)


def test_the_mass_of_likelier_tokens_and_the_hidden_states_equal_the_models_own(tiny):
    tokens = torch.tensor([AutoTokenizer.from_pretrained(tiny.lm)(TEXTS[0])["input_ids"]])
    chances = log_probabilities(tiny.lm, tokens[0].tolist()).exp()
    mass = (chances * (chances >= chances.gather(1, tokens.T[1:]))).sum(dim=1)
    network = AutoModelForCausalLM.from_pretrained(tiny.lm)
    states = network(tokens, output_hidden_states=True).hidden_states[-1][0, 1:].detach()
    scorer = reader(tiny.lm)
    np.testing.assert_allclose(scorer.read(TEXTS)[0]["mass"], mass, atol=1e-4)
    assert not (current().cache_dir / "states").exists()
    np.testing.assert_allclose(scorer.states(TEXTS)[0], states, rtol=2e-3, atol=2e-3)


def test_a_masked_model_predicts_each_token_while_it_is_hidden(tiny_model, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(tiny_model, mask_token="<unk>")
    tokenizer.save_pretrained(folder := tmp_path / "masked")
    (model := AutoModelForMaskedLM.from_pretrained(tiny_model).eval()).save_pretrained(folder)
    tokens = torch.tensor(tokenizer(text := "ban den fin gon kun lan men pin bon")["input_ids"])
    expected = []
    for place in range(1, len(tokens) - 1):
        hidden = tokens.clone()
        hidden[(place - 1) % 4 + 1 : -1 : 4] = tokenizer.mask_token_id
        expected.append(model(hidden[None]).logits[0, place].log_softmax(0)[tokens[place]].item())
    scored, empty = reader(str(folder)).read([text, ""])
    np.testing.assert_allclose(scored["log_probability"], expected, atol=1e-4)
    assert not len(empty)
    with pytest.raises(UserError, match="cannot be one of a pair"):
        reader(str(folder), str(folder)).check()


def test_analytic_fast_detectgpt_agrees_with_a_sampled_estimate(hub_model):
    folder = hub_model(BASE)
    text = " ".join(read_articles()[3].split()[:60])
    tokens = AutoTokenizer.from_pretrained(folder)(text)["input_ids"]
    scores = log_probabilities(folder, tokens)
    draws = torch.multinomial(scores.exp(), 20_000, True, generator=torch.manual_seed(0))
    sampled = scores.gather(1, draws).sum(dim=0)
    observed = scores.gather(1, torch.tensor(tokens[1:])[:, None]).sum()
    (analytic,) = summarise(reader(folder).read([text])[0], ["fast_detectgpt"])
    assert analytic == pytest.approx(float((observed - sampled.mean()) / sampled.std()), abs=0.05)


@pytest.mark.parametrize("start_token", [False, True])
@pytest.mark.parametrize("architecture", tiny_models.ARCHITECTURES)
def test_any_architecture_gives_its_own_log_probabilities(
    architecture, start_token, tmp_path, request
):
    if start_token:
        request.getfixturevalue("onednn")
    folder = tiny_models.causal(tmp_path / "model", architecture, start_token=start_token)
    tokens = AutoTokenizer.from_pretrained(folder)(TEXTS[0])["input_ids"]
    scores = log_probabilities(folder, tokens)
    scored = reader(folder).read(TEXTS)[0]
    expected = scores.gather(1, torch.tensor(tokens[1:])[:, None])[:, 0]
    np.testing.assert_allclose(scored["log_probability"], expected, atol=1e-4)
    np.testing.assert_allclose(scored["top"], scores.amax(dim=1), atol=1e-4)
    assert (scored.offsets[0, 0] == 0) == start_token


def test_values_depend_on_neither_the_batch_nor_the_size_of_blocks(tiny, tmp_path, monkeypatch):
    together = reader(tiny.lm, tiny.partner).read(TEXTS)
    monkeypatch.setattr(engine, "_CPU_SIZES", (1, 3000, 1000))
    with using(cache_dir=tmp_path / "other"):
        for text, tokens in zip(TEXTS, together, strict=True):
            (alone,) = reader(tiny.lm, tiny.partner).read([text])
            np.testing.assert_allclose(alone.values, tokens.values, rtol=1e-5, atol=1e-4)


def test_bfloat16_is_close_to_float32_and_cached_apart(tiny):
    exact, rough = (reader(tiny.lm, precision=p).read(TEXTS)[0] for p in ("float32", "bfloat16"))
    assert 0 < np.abs(exact["log_probability"] - rough["log_probability"]).mean() < 0.1


@pytest.fixture(scope="module")
def memo():
    """Examples that share it load the tokenizer once."""
    return {}


@given(st.text(st.sampled_from("ban de \n\r\u00e9\u4e2d\U0001f600</s>"), max_size=60), st.data())
def test_strided_windows_score_each_token_once_and_keep_its_offsets(tiny, memo, text, data):
    stride = data.draw(st.integers(1, 6))
    with using(memo=memo):
        scorer = reader(tiny.lm, max_tokens=8)
        encoded = scorer.tokenizer(text, return_offsets_mapping=True)
        (whole,), (cut,) = replace(scorer, stride=stride).read([text]), scorer.read([text])
    assert whole.offsets.tolist() == [list(span) for span in encoded["offset_mapping"][1:]]
    assert len(whole) == len(whole.offsets)
    np.testing.assert_array_equal(cut.values, whole.values[:7])


def test_a_later_window_is_scored_in_its_own_context(tiny):
    tokens = AutoTokenizer.from_pretrained(tiny.lm)(TEXTS[0])["input_ids"][6:16]
    expected = log_probabilities(tiny.lm, tokens).gather(1, torch.tensor(tokens[1:])[:, None])
    (scored,) = reader(tiny.lm, max_tokens=10, stride=6).read(TEXTS[:1])
    np.testing.assert_allclose(scored["log_probability"][9:15], expected[3:, 0], atol=1e-4)


def test_a_second_detector_on_the_same_model_runs_no_forward_pass(files, tiny, monkeypatch):
    models = [f"lm.model={tiny.lm}", f"lm.partner={tiny.partner}", "lm.max_tokens=30", "cv=none"]
    first = tasklab.run([*files, "+experiment=binoculars", *models])
    monkeypatch.delattr(engine, "score_windows")
    tasklab.run([*files, "+experiment=lrr", *models])
    tasklab.run([*files, "+experiment=entropy", *models, f"lm.model={tiny.partner}"])

    texts = [row["text"] for seed, n in enumerate((80, 20, 30)) for row in make_rows(n, seed)]
    lengths = map(len, AutoTokenizer.from_pretrained(tiny.lm)(texts)["input_ids"])
    counted = first.result["counts"]["lm: texts longer than 30 tokens, and so cut"]
    assert 0 < counted == sum(length > 30 for length in lengths) < len(texts)


def test_a_text_with_nothing_to_predict_gets_the_median_humans_values(tiny):
    rows, counted = make_rows(21), {}
    extractor = Lm(statistics=list(STATISTICS), model=tiny.lm, partner=tiny.partner)
    extractor.fit(as_dataset(rows))
    humans = extractor.transform([row["text"] for row in rows if row["label"] == 0])
    with using(tally=counted.__setitem__):
        values = extractor.transform(["", "b", TEXTS[0]])
    np.testing.assert_allclose(values[:2], [np.median(humans, axis=0)] * 2)
    assert [texts for what, texts in counted.items() if "undefined" in what] == [["", "b"]]


def test_greedy_text_has_a_high_lrr_and_not_an_undefined_one():
    def lrr(ranks):
        values = np.array([[-0.5, rank, 1, -0.5, 1] for rank in ranks])
        return summarise(ScoredTokens("", np.zeros((len(ranks), 2)), values), ["lrr"])[0]

    assert np.inf > lrr([1] * 20) > lrr([1] * 18 + [2, 2])


def test_models_that_cannot_work_are_refused_before_any_pass(tiny, tiny_model, tmp_path):
    other = tiny_models.causal(tmp_path / "other", extra=["<new>"])
    refusals = {
        "different vocabularies": Lm(statistics=["binoculars"], model=tiny.lm, partner=other),
        "does not predict the next token": Lm(model=str(tiny_model)),
        "at most 512 tokens": Lm(model=tiny.lm, max_tokens=513),
        "lm.stride must be": Lm(model=tiny.lm, stride=256),
        "lm.statistics must be a list": Lm(statistics=["perplexity"], model=tiny.lm),
    }
    for message, extractor in refusals.items():
        with pytest.raises(tasklab.UserError, match=message):
            tasklab.run(["head=linear"], features=extractor)


def test_a_checkpoint_without_its_output_layer_is_refused(tiny, tmp_path):
    AutoModelForCausalLM.from_pretrained(tiny.lm).model.save_pretrained(tmp_path / "bare")
    AutoTokenizer.from_pretrained(tiny.lm).save_pretrained(tmp_path / "bare")
    with pytest.raises(tasklab.UserError, match=r"lacks weights \(lm_head.weight\)"):
        reader(str(tmp_path / "bare")).read(TEXTS)


def test_a_local_pickle_is_saved_as_safetensors(files, tiny):
    shutil.copytree(tiny.other_lm, "old", ignore=shutil.ignore_patterns("*.safetensors"))
    weights = AutoModelForCausalLM.from_pretrained(tiny.other_lm).state_dict()
    torch.save(weights, "old/pytorch_model.bin")
    run = tasklab.run([*files, "+experiment=lrr", "lm.model=old", "cv=none"])
    assert not list(run.path.rglob("*.bin"))
    texts = [row["text"] for row in make_rows(30, 2)]
    scores = [
        [row["score"] for row in own]
        for own in (run.detector.predict(texts), run.predictions("test"))
    ]
    np.testing.assert_allclose(*scores, atol=1e-4)


def test_auto_is_bfloat16_where_the_cpu_has_it_but_a_float32_detector_stays(
    files, tiny, monkeypatch
):
    overrides = [*files, *tiny_models.small("lrr", tiny)[:-1], "cv=none"]
    exact = tasklab.run(overrides)
    monkeypatch.setattr(devices, "has_bfloat16", lambda: True)
    monkeypatch.delenv("TASKLAB_CPU_BFLOAT16")
    quick, texts = tasklab.run(overrides), [row["text"] for row in read_jsonl("test.jsonl")]
    assert quick.record.detector.features[0].resolved["precision"] == "bfloat16"
    stored = [[row["score"] for row in run.predictions("test")] for run in (exact, quick)]
    assert stored[0] != stored[1]
    for run, scores in zip((exact, quick), stored, strict=True):
        again = tasklab.load_run(run.path).detector.predict_proba(texts)[:, 1]
        np.testing.assert_allclose(again, scores, atol=1e-9)
