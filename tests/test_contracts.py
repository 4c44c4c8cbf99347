"""One contract for every extractor, and one for every head."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import WORDS, as_dataset, make_rows
from omegaconf import OmegaConf
from parts import Logistic, SparseShares, WordShares
from scipy import sparse

from tasklab import components
from tasklab.configs import options, shipped_dir
from tasklab.context import using
from tasklab.contracts import Extractor, Head
from tasklab.features.concat import Concat
from tasklab.features.glove import Glove
from tasklab.features.ngram import Ngram
from tasklab.features.sbert import Sbert
from tasklab.features.text import Text
from tasklab.heads.mlp import Mlp
from tasklab.heads.transformer import Transformer

AWKWARD = ["", " \r\n", "qqqq zzzz", "\u4e2d\u6587 \U0001f600\ufffd", "ban den " * 20_000]


def glove_file():
    table = np.random.default_rng(0).normal(size=(len(WORDS), 8))
    lines = (" ".join([word, *map(str, row)]) for word, row in zip(WORDS, table, strict=True))
    Path("vectors.txt").write_text("\n".join(lines))
    return "vectors.txt"


EXTRACTORS = {
    "glove-trained": lambda _: Glove(source="trained", dim=8),
    "glove-file": lambda _: Glove(source=glove_file()),
    "glove-mean": lambda _: Glove(source=glove_file(), pooling="mean"),
    "ngram-2": lambda _: Ngram(n=2, dim=8),
    "ngram-5": lambda _: Ngram(n=5, dim=8),
    "sbert": lambda model: Sbert(str(shutil.copytree(model, "model"))),
    "text": lambda _: Text(),
    "user": lambda _: WordShares(),
}
HEADS = {
    "mlp-1": lambda _: Mlp(learning_rate=0.01),
    "mlp-4": lambda _: Mlp(hidden_layers=4, hidden_size=32, learning_rate=0.01),
    "transformer": lambda model: Transformer(str(model), learning_rate=0.01, batch_size=8),
    "user": lambda _: Logistic(),
}


def test_every_kind_is_under_contract():
    covered = {name.partition("-")[0] for name in (*EXTRACTORS, *HEADS)}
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
def test_extractor(name, tiny_model, tmp_path):
    extractor = EXTRACTORS[name](tiny_model)
    assert isinstance(extractor, Extractor)
    before = components.describe(extractor)
    rows = as_dataset(make_rows(40))
    texts = [row["text"] for row in make_rows(6, seed=1)] + AWKWARD
    extractor.fit(rows)
    features = extractor.transform(texts)
    assert components.describe(extractor) == before

    with using(cache_dir=tmp_path / "other-cache"):
        twin = components.fresh(extractor)
        twin.fit(rows)
        one_by_one = [twin.transform([text])[0] for text in reversed(texts)][::-1]
    restored = reloaded(extractor, tmp_path).transform(texts)
    if extractor.yields == "text":
        assert features == texts == one_by_one == restored
        return
    assert features.shape[0] == len(texts)
    assert np.isfinite(features).all()
    assert len(np.unique(features[:6], axis=0)) == 6
    np.testing.assert_allclose(one_by_one, features, atol=1e-4)
    np.testing.assert_allclose(restored, features, atol=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", HEADS)
def test_head(name, classes, tiny_model, tmp_path):
    head = HEADS[name](tiny_model)
    assert isinstance(head, Head)
    extractor = Text() if "text" in head.accepts else WordShares()
    train, test = (make_rows(count, seed, classes, tilt=8) for seed, count in ((0, 150), (1, 30)))
    seen = extractor.transform([row["text"] for row in train])
    unseen = extractor.transform([row["text"] for row in test] + AWKWARD)

    def fitted(seed):
        twin = components.fresh(head)
        with using(seed=seed, trainer={"max_epochs": 6}):
            components.describe(twin)
            twin.fit(seen, as_dataset(train))
        return twin

    first = fitted(0)
    probabilities = first.predict_proba(unseen)
    assert probabilities.shape == (len(unseen), classes)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert (probabilities.argmax(axis=1)[:30] == [row["label"] for row in test]).mean() > 0.8
    np.testing.assert_allclose(first.predict_proba(unseen[3:4]), probabilities[3:4], atol=1e-4)
    np.testing.assert_array_equal(fitted(0).predict_proba(unseen), probabilities)
    np.testing.assert_array_equal(reloaded(first, tmp_path).predict_proba(unseen), probabilities)
    if name != "user":
        assert not np.array_equal(fitted(1).predict_proba(unseen), probabilities)


def test_concatenation_keeps_the_order_and_never_densifies():
    texts = ["ban ben ben", "bin"]
    joined = Concat([WordShares(2), SparseShares(3)]).transform(texts)
    assert sparse.issparse(joined)
    assert joined.toarray().tolist() == [[0.25, 0.5, 0.25, 0.5, 0], [0, 0, 0, 0, 0.5]]
