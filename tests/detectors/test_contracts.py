"""One contract for every extractor, and one for every head."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import WORDS, as_dataset, make_mixed_rows, make_rows
from omegaconf import OmegaConf
from parts import Logistic, SparseShares, WordShares
from scipy import sparse

from tasklab.context import using
from tasklab.contracts import Extractor, Head, Tagger, Tokens
from tasklab.detectors import components
from tasklab.detectors.concat import Concat
from tasklab.experiment.configs import options, shipped_dir
from tasklab.features.classifier import Classifier
from tasklab.features.detectgpt import DetectGpt
from tasklab.features.encoder import Encoder
from tasklab.features.glove import Glove
from tasklab.features.lm import Lm
from tasklab.features.ngram import Ngram
from tasklab.features.sbert import Sbert
from tasklab.features.signals import Signals
from tasklab.features.stylometry import Stylometry
from tasklab.features.text import Text
from tasklab.features.tfidf import Tfidf
from tasklab.features.token_statistics import TokenStatistics
from tasklab.heads.light_tagger import LightTagger
from tasklab.heads.linear import Linear
from tasklab.heads.llmixtic import Llmixtic
from tasklab.heads.mlp import Mlp
from tasklab.heads.naive_bayes import NaiveBayes
from tasklab.heads.radar import Radar
from tasklab.heads.svm import Svm
from tasklab.heads.tagger import TokenTagger
from tasklab.heads.threshold import Threshold
from tasklab.heads.transformer import Transformer
from tasklab.heads.untrained import Untrained
from tasklab.heads.xgboost import Xgboost
from tasklab.models.lm.statistics import STATISTICS

AWKWARD = ["", " \r\n", "qqqq zzzz", "\u4e2d\u6587 \U0001f600\ufffd", "ban den " * 20_000]


def glove_file():
    table = np.random.default_rng(0).normal(size=(len(WORDS), 8))
    lines = (" ".join([word, *map(str, row)]) for word, row in zip(WORDS, table, strict=True))
    Path("vectors.txt").write_text("\n".join(lines))
    return "vectors.txt"


def copied(folder):
    return str(shutil.copytree(folder, Path("model", Path(folder).name)))


EXTRACTORS = {
    "glove-trained": lambda _: Glove(source="trained", dim=8),
    "glove-file": lambda _: Glove(source=glove_file()),
    "glove-mean": lambda _: Glove(source=glove_file(), pooling="mean"),
    "ngram-2": lambda _: Ngram(n=2, dim=8),
    "ngram-5": lambda _: Ngram(n=5, dim=8),
    "sbert": lambda tiny: Sbert(copied(tiny.encoder)),
    "encoder": lambda tiny: Encoder(copied(tiny.encoder)),
    "classifier": lambda tiny: Classifier(copied(tiny.classifier), machine_class="Fake"),
    "lm": lambda tiny: Lm(
        statistics=list(STATISTICS), model=copied(tiny.lm), partner=copied(tiny.partner)
    ),
    "lm-strided": lambda tiny: Lm(model=copied(tiny.lm), max_tokens=512, stride=500),
    "detectgpt": lambda tiny: DetectGpt(
        model=copied(tiny.lm), filler=copied(tiny.filler), perturbations=2, max_tokens=12
    ),
    "token_statistics": lambda tiny: TokenStatistics([copied(tiny.lm), copied(tiny.other_lm)]),
    "signals": lambda tiny: Signals(model=copied(tiny.lm), partner=copied(tiny.partner)),
    "stylometry": lambda _: Stylometry(),
    "tfidf-word": lambda _: Tfidf(),
    "tfidf-char": lambda _: Tfidf("char"),
    "text": lambda _: Text(),
    "user": lambda _: WordShares(),
}
HEADS = {
    "mlp-1": lambda _: Mlp(learning_rate=0.01),
    "mlp-4": lambda _: Mlp(hidden_layers=4, hidden_size=32, learning_rate=0.01),
    "transformer": lambda tiny: Transformer(tiny.encoder, learning_rate=0.01, batch_size=8),
    "transformer-chunks": lambda tiny: Transformer(
        tiny.encoder, None, 32, "chunks", learning_rate=0.003, batch_size=4
    ),
    "transformer-lora": lambda tiny: Transformer(
        tiny.other_lm, learning_rate=0.01, lora_rank=8, batch_size=4
    ),
    "radar": lambda tiny: Radar(
        tiny.encoder,
        None,
        24,
        learning_rate=0.01,
        paraphraser=tiny.filler,
        prompt="{text}",
        policy_steps=1,
    ),
    "llmixtic": lambda _: Llmixtic(width=16, learning_rate=0.02, batch_size=8),
    "linear": lambda _: Linear(),
    "svm": lambda _: Svm(),
    "naive_bayes": lambda _: NaiveBayes(),
    "xgboost": lambda _: Xgboost(trees=30),
    "threshold": lambda _: Threshold(),
    "untrained": lambda _: Untrained(),
    "user": lambda _: Logistic(),
}
TAGGERS = {
    "tagger": lambda tiny: TokenTagger(tiny.encoder, max_length=24, learning_rate=0.01),
    "light_tagger": lambda _: LightTagger(width=16, layers=3, learning_rate=0.02),
}
ONE_SCORE_HEADS = ("threshold", "untrained")
BINARY_HEADS = (*ONE_SCORE_HEADS, "radar")
SEEDED_HEADS = ("mlp", "transformer", "llmixtic", "svm", "xgboost")


class OneHotWords:
    def transform(self, texts):
        rows = [
            [WORDS.index(word) for word in text.split()[:99] if word in WORDS] for text in texts
        ]
        return [
            Tokens(4 * np.arange(len(own))[:, None] + [0, 3], np.eye(40, dtype=np.float32)[own])
            for own in rows
        ]


class OddWords:
    """One score, which is above 0 where the second class's words prevail."""

    def transform(self, texts):
        shares = WordShares().transform(texts)
        return shares[:, 1::2].sum(axis=1, keepdims=True) - shares[:, ::2].sum(axis=1)[:, None]


def test_every_kind_is_under_contract():
    covered = {name.partition("-")[0] for name in (*EXTRACTORS, *HEADS, *TAGGERS)}
    shipped = {name for group in ("features", "head") for name in options(group, shipped_dir())}
    assert covered - {"user"} == shipped == set(components.KINDS)


@pytest.mark.parametrize("kind", components.KINDS)
def test_a_config_has_the_defaults_of_its_class(kind):
    (file,) = (f for g in ("features", "head") for f in (shipped_dir() / g).glob(f"{kind}.yaml"))
    config = OmegaConf.to_container(OmegaConf.load(file), resolve=True)
    cls = components._import_class(components.KINDS[kind])
    assert config == components.as_config(cls())


def reloaded(component, tmp_path):
    """Saved, and opened where neither the cache nor the source files are."""
    components.save(component, tmp_path / "saved")
    for needless in ("cache", "model"):
        shutil.rmtree(tmp_path / needless, ignore_errors=True)
    (tmp_path / "vectors.txt").unlink(missing_ok=True)
    suffixes = {file.suffix for file in (tmp_path / "saved").rglob("*") if file.is_file()}
    assert suffixes <= {".json", ".safetensors"}
    return components.load(tmp_path / "saved", trust=["parts"])


@pytest.mark.parametrize("name", EXTRACTORS)
def test_extractor(name, tiny, tmp_path):
    extractor = EXTRACTORS[name](tiny)
    assert isinstance(extractor, Extractor)
    before = components.describe(extractor)
    rows = as_dataset(make_rows(40))
    texts = [row["text"] for row in make_rows(6, seed=1)] + AWKWARD
    extractor.fit(rows)
    features = extractor.transform(texts)
    assert components.describe(extractor) == before

    with using(cache_dir=tmp_path / "other-cache"):
        twin = components.clone(extractor)
        twin.fit(rows)
        one_by_one = [twin.transform([text])[0] for text in reversed(texts)][::-1]
    restored = reloaded(extractor, tmp_path).transform(texts)
    if extractor.yields == "text":
        assert features == texts == one_by_one == restored
        return
    if extractor.yields == "tokens":
        for text, own, *same in zip(texts, features, one_by_one, restored, strict=True):
            assert len(own.offsets) == len(own.values)
            assert own.offsets.max(initial=0) <= len(text)
            np.testing.assert_allclose([t.values for t in same], [own.values] * 2, atol=1e-4)
        return
    if extractor.yields == "sparse":
        features, restored = features.toarray(), restored.toarray()
        one_by_one = [row.toarray() for row in one_by_one]
    assert features.shape[0] == len(texts)
    assert np.isfinite(features).all()
    # An untrained filler fills nothing. test_detectgpt.py has a real one.
    assert len(np.unique(features[:6], axis=0)) == 6 or name == "detectgpt"
    np.testing.assert_allclose(one_by_one, features, atol=1e-4)
    np.testing.assert_allclose(restored, features, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "classes"),
    [(name, 2) for name in HEADS] + [(name, 3) for name in HEADS if name not in BINARY_HEADS],
)
def test_head(name, classes, tiny, tmp_path):
    head = HEADS[name](tiny)
    assert isinstance(head, Head)
    extractor = {"text": Text(), "tokens": OneHotWords()}.get(head.accepts[0], WordShares())
    extractor = OddWords() if name in ONE_SCORE_HEADS else extractor
    train, test = (make_rows(count, seed, classes, tilt=8) for seed, count in ((0, 150), (1, 30)))
    seen = extractor.transform([row["text"] for row in train])
    unseen = extractor.transform([row["text"] for row in test] + AWKWARD)

    def fitted(seed, epochs=1):
        twin = components.clone(head)
        with using(seed=seed, trainer={"max_epochs": epochs}):
            components.describe(twin)
            twin.fit(seen, as_dataset(train))
        return twin

    first = fitted(0, epochs=6)
    probabilities = first.predict_proba(unseen)
    assert probabilities.shape == (len(unseen), classes)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert (probabilities.argmax(axis=1)[:30] == [row["label"] for row in test]).mean() > 0.8
    np.testing.assert_allclose(first.predict_proba(unseen[3:4]), probabilities[3:4], atol=1e-4)
    np.testing.assert_array_equal(reloaded(first, tmp_path).predict_proba(unseen), probabilities)
    brief = fitted(0).predict_proba(unseen)
    np.testing.assert_array_equal(fitted(0).predict_proba(unseen), brief)
    if name.startswith(SEEDED_HEADS):
        assert not np.array_equal(fitted(1).predict_proba(unseen), brief)


@pytest.mark.parametrize("name", TAGGERS)
def test_tagger(name, tiny, tmp_path):
    head = TAGGERS[name](tiny)
    assert isinstance(head, Tagger)
    extractor = Text() if "text" in head.accepts else OneHotWords()
    train, test = make_mixed_rows(100), make_mixed_rows(10, seed=1)
    in_characters = [row | {"label": max(0, 4 * row["label"] - 1)} for row in train]
    with using(trainer={"max_epochs": 6}):
        components.describe(head)
        head.fit(extractor.transform([row["text"] for row in train]), as_dataset(in_characters))
    unseen = extractor.transform([row["text"] for row in test] + AWKWARD[:-1])
    found = head.score_tokens(unseen)
    assert all(own.values.shape == (len(own.offsets),) for own in found)
    right = [
        (own.values > 0) == (own.offsets[:, 0] >= 4 * row["label"])
        for own, row in zip(found, test, strict=False)
    ]
    assert np.concatenate(right).mean() > 0.85
    np.testing.assert_allclose(head.score_tokens(unseen[3:4])[0].values, found[3].values, atol=1e-4)
    for again, own in zip(reloaded(head, tmp_path).score_tokens(unseen), found, strict=True):
        np.testing.assert_array_equal(again.values, own.values)


def test_concatenation_keeps_the_order_and_never_densifies():
    texts = ["ban ben ben", "bin"]
    joined = Concat([WordShares(2), SparseShares(3)]).transform(texts)
    assert sparse.issparse(joined)
    assert joined.toarray().tolist() == [[0.25, 0.5, 0.25, 0.5, 0], [0, 0, 0, 0, 0.5]]
