"""One contract for every extractor, and one for every head."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import WORDS, as_dataset, make_mixed_rows, make_rows
from omegaconf import OmegaConf
from parts import Logistic, SparseShares, Stateless, WordShares
from scipy import sparse

from tasklab.context import using
from tasklab.contracts import Extractor, Head, Tagger, Tokens
from tasklab.detectors import components
from tasklab.detectors.pipeline import Concat
from tasklab.experiment.configs import shipped_dir
from tasklab.features.text import Text
from tasklab.models.statistics import STATISTICS
from tasklab.testing import AWKWARD, check_extractor, check_head


def glove_file():
    table = np.random.default_rng(0).normal(size=(len(WORDS), 8))
    lines = (" ".join([word, *map(str, row)]) for word, row in zip(WORDS, table, strict=True))
    Path("vectors.txt").write_text("\n".join(lines))
    return "vectors.txt"


def copied(folder):
    return str(shutil.copytree(folder, Path("model", Path(folder).name)))


def pair(tiny):
    return {"model": copied(tiny.lm), "partner": copied(tiny.partner)}


# Every shipped kind is tested, with its defaults unless it is named here. KIND-X is a further case.
SETTINGS = {
    "glove": lambda _: {"source": "trained", "dim": 8},
    "glove-file": lambda _: {"source": glove_file()},
    "glove-mean": lambda _: {"source": glove_file(), "pooling": "mean"},
    "ngram": lambda _: {"n": 5, "dim": 8},
    "ngram-2": lambda _: {"n": 2, "dim": 8},
    "sbert": lambda tiny: {"model": copied(tiny.encoder)},
    "encoder": lambda tiny: {"model": copied(tiny.encoder)},
    "classifier": lambda tiny: {"model": copied(tiny.classifier), "machine_class": "Fake"},
    "lm": lambda tiny: {"statistics": list(STATISTICS), **pair(tiny)},
    "lm-strided": lambda tiny: {"model": copied(tiny.lm), "max_tokens": 512, "stride": 500},
    "detectgpt": lambda tiny: {
        "model": copied(tiny.lm),
        "filler": copied(tiny.filler),
        "perturbations": 2,
        "max_tokens": 12,
    },
    "token_statistics": lambda tiny: {"models": [copied(tiny.lm), copied(tiny.other_lm)]},
    "signals": pair,
    "token_states": lambda tiny: {"model": copied(tiny.lm)},
    "token_terms": lambda tiny: {"max_tokens": 512, "stride": 500, **pair(tiny)},
    "local_terms": lambda tiny: {"model": copied(tiny.lm), "max_tokens": 512, "stride": 500},
    "local_tagger": lambda _: {"learning_rate": 0.02, "batch_size": 8},
    "by_language": lambda tiny: {"model": copied(tiny.lm)},
    "profile": pair,
    "profile-openings": lambda tiny: {"openings": True, "max_tokens": 24, **pair(tiny)},
    "tfidf-char": lambda _: {"analyzer": "char"},
    "mlp": lambda _: {"learning_rate": 0.01},
    "mlp-4": lambda _: {"hidden_layers": 4, "hidden_size": 32, "learning_rate": 0.01},
    "transformer": lambda tiny: {"model": tiny.encoder, "learning_rate": 0.01, "batch_size": 8},
    "transformer-chunks": lambda tiny: {
        "model": tiny.encoder,
        "max_length": 32,
        "reading": "chunks",
        "learning_rate": 0.003,
        "batch_size": 4,
    },
    "transformer-lora": lambda tiny: {
        "model": tiny.other_lm,
        "learning_rate": 0.01,
        "lora_rank": 8,
        "batch_size": 4,
    },
    "radar": lambda tiny: {
        "model": tiny.encoder,
        "max_length": 24,
        "learning_rate": 0.01,
        "paraphraser": tiny.filler,
        "prompt": "{text}",
        "policy_steps": 1,
    },
    "llmixtic": lambda _: {"width": 16, "learning_rate": 0.02, "batch_size": 8},
    "pawn": lambda _: {"width": 32, "learning_rate": 0.02, "batch_size": 8},
    "percentile": lambda _: {"target_fpr": 0.1, "signal": [], "epochs": 30},
    "sklearn": lambda _: {"params": {"n_estimators": 30}},
    "xgboost": lambda _: {"trees": 30},
    "tagger": lambda tiny: {"model": tiny.encoder, "max_length": 24, "learning_rate": 0.01},
    "change_point": lambda _: {"core": 40, "learning_rate": 0.03},
    "passage_tagger": lambda tiny: {"model": tiny.encoder, "learning_rate": 0.03},
    "light_tagger": lambda _: {"width": 16, "layers": 3, "learning_rate": 0.02},
}
CONFIGS = {
    file.stem: file for g in ("features", "head") for file in shipped_dir().glob(f"{g}/*.yaml")
}
CLASSES = {name: components.built_in_class(name.partition("-")[0]) for name in CONFIGS | SETTINGS}
CLASSES = dict(sorted(CLASSES.items())) | {"own_extractor": WordShares, "own_head": Logistic}
EXTRACTORS, HEADS, TAGGERS = (
    [name for name, cls in CLASSES.items() if isinstance(cls(), role)]
    for role in (Extractor, Head, Tagger)
)
SEEDED_HEADS = ("pawn", "percentile", "mlp", "transformer", "llmixtic", "svm", "xgboost", "sklearn")


def built(name, tiny):
    return CLASSES[name](**SETTINGS.get(name, lambda _: {})(tiny))


class OneHotWords(Stateless):
    def transform(self, texts):
        rows = [
            [WORDS.index(word) for word in text.split()[:99] if word in WORDS] for text in texts
        ]
        return [
            Tokens(4 * np.arange(len(own))[:, None] + [0, 3], np.eye(40, dtype=np.float32)[own])
            for own in rows
        ]


class OddWords(Stateless):
    """One score, which is above 0 where the second class's words prevail."""

    def transform(self, texts):
        shares = WordShares().transform(texts)
        return shares[:, 1::2].sum(axis=1, keepdims=True) - shares[:, ::2].sum(axis=1)[:, None]


class LengthAndShares(Stateless):
    def transform(self, texts):
        rows = np.c_[np.log1p([len(text) for text in texts]), WordShares().transform(texts)]
        return [Tokens(np.zeros((1, 2), int), row[None]) for row in rows]


class SharesAsStatistics(OneHotWords):
    def transform(self, texts):
        words = super().transform(texts)
        return [Tokens(at, np.c_[np.tile(v[:, 1::2].sum(1), (5, 1)).T, v]) for at, v in words]


SUITED = {"percentile": LengthAndShares(), "pawn": SharesAsStatistics()}
SUITED |= dict.fromkeys(("threshold", "untrained"), OddWords())


@pytest.mark.parametrize("kind", sorted(CONFIGS))
def test_a_config_has_the_defaults_of_its_class(kind):
    config = OmegaConf.to_container(OmegaConf.load(CONFIGS[kind]), resolve=True)
    assert config == components.as_config(CLASSES[kind]())
    assert kind in (*EXTRACTORS, *HEADS, *TAGGERS)


def reloaded(component, tmp_path):
    """Saved, and opened where neither the cache nor the source files are."""
    components.save(component, tmp_path / "saved")
    for needless in ("cache", "model"):
        shutil.rmtree(tmp_path / needless, ignore_errors=True)
    (tmp_path / "vectors.txt").unlink(missing_ok=True)
    suffixes = {file.suffix for file in (tmp_path / "saved").rglob("*") if file.is_file()}
    assert suffixes <= {".json", ".safetensors", ".skops"}
    return components.load(tmp_path / "saved", trust=["parts"])


@pytest.mark.parametrize("name", EXTRACTORS)
def test_extractor(name, tiny, tmp_path):
    extractor = built(name, tiny)
    texts = [row["text"] for row in make_rows(6, seed=1)]
    features = check_extractor(extractor, as_dataset(make_rows(40)), texts)
    restored = reloaded(extractor, tmp_path).transform(texts)
    if extractor.yields == "text":
        assert restored == texts
    elif extractor.yields == "tokens":
        for text, tokens, again in zip(texts, features, restored, strict=False):
            assert len(tokens.offsets) == len(tokens.values)
            assert tokens.offsets.max() <= len(text)
            np.testing.assert_allclose(again.values, tokens.values, rtol=2e-3, atol=1e-4)
    else:
        features, restored = (sparse.csr_array(v).toarray()[:6] for v in (features, restored))
        # An untrained filler fills nothing. test_detectgpt.py has a real one.
        assert len(np.unique(features, axis=0)) == 6 or name == "detectgpt"
        np.testing.assert_allclose(restored, features, rtol=1e-4, atol=1e-4)


class SeesItsBatch(WordShares):
    def transform(self, texts):
        return super().transform(texts) / len(texts)


class Forgets(Logistic):
    def load(self, folder):
        super().load(folder)
        self.weights *= 2


def test_the_public_checks_name_the_broken_rule():
    rows = as_dataset(make_rows(40))
    with pytest.raises(AssertionError, match="other texts"):
        check_extractor(SeesItsBatch(), rows)
    with pytest.raises(AssertionError, match="`load` must restore"):
        check_head(Forgets(), WordShares(), rows)
    assert check_head(Logistic(strength=0.01)).shape == (11, 2)


@pytest.mark.parametrize(
    ("name", "classes"),
    [(name, 2) for name in HEADS]
    + [(name, 3) for name in HEADS if not components.tag(CLASSES[name](), "is_binary")],
)
def test_head(name, classes, tiny, tmp_path):
    head = built(name, tiny)
    extractor = {"text": Text(), "tokens": OneHotWords()}.get(head.accepts[0], WordShares())
    extractor = SUITED.get(name, extractor)
    train, test = (make_rows(count, seed, classes, tilt=8) for seed, count in ((0, 150), (1, 30)))
    few, texts = train[:48], [row["text"] for row in test]
    with using(trainer={"max_epochs": 1}):
        brief = check_head(components.clone(head), extractor, as_dataset(few), texts)

    def fitted(rows, seed, epochs):
        twin = components.clone(head)
        with using(seed=seed, trainer={"max_epochs": epochs}):
            twin.fit(extractor.transform([row["text"] for row in rows]), as_dataset(rows))
        return twin

    unseen = extractor.transform([*texts, *AWKWARD])
    probabilities = reloaded(fitted(train, 0, 6), tmp_path).predict_proba(unseen)
    assert (probabilities.argmax(axis=1)[:30] == [row["label"] for row in test]).mean() > 0.8
    if name.startswith(SEEDED_HEADS):
        assert not np.array_equal(fitted(few, 1, 1).predict_proba(unseen), brief)


@pytest.mark.parametrize("name", TAGGERS)
def test_tagger(name, tiny, tmp_path):
    head = built(name, tiny)
    extractor = Text() if "text" in head.accepts else OneHotWords()
    train, test = make_mixed_rows(100), make_mixed_rows(10, seed=1)
    in_characters = [row | {"label": max(0, 4 * row["label"] - 1)} for row in train]
    if components.tag(head, "finds_passages"):  # It learns from classes.
        train = in_characters = make_rows(100, tilt=30)
        test = [row | {"label": 99 * (1 - row["label"])} for row in make_rows(10, 1, tilt=30)]
    with using(trainer={"max_epochs": 6}):
        components.describe(head)
        head.fit(extractor.transform([row["text"] for row in train]), as_dataset(in_characters))
    unseen = extractor.transform([row["text"] for row in test] + list(AWKWARD[:-1]))
    scored = head.score_tokens(unseen)
    assert all(own.values.shape == (len(own.offsets),) for own in scored)
    right = [
        (own.values > 0) == (own.offsets[:, 0] >= 4 * row["label"])
        for own, row in zip(scored, test, strict=False)
    ]
    assert np.concatenate(right).mean() > 0.85
    np.testing.assert_allclose(
        head.score_tokens(unseen[3:4])[0].values, scored[3].values, atol=1e-4
    )
    for again, own in zip(reloaded(head, tmp_path).score_tokens(unseen), scored, strict=True):
        np.testing.assert_array_equal(again.values, own.values)


def test_concatenation_keeps_the_order_and_never_densifies():
    texts = ["ban ben ben", "bin"]
    joined = Concat([WordShares(2), SparseShares(3)]).transform(texts)
    assert sparse.issparse(joined)
    assert joined.toarray().tolist() == [[0.25, 0.5, 0.25, 0.5, 0], [0, 0, 0, 0, 0.5]]
