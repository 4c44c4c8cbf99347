"""How alike paired answers are to SBERT, and to each layer of BERT."""

from typing import Any

import numpy as np
from sklearn.manifold import TSNE
from sklearn.preprocessing import minmax_scale, normalize

from tasklab.features.encoder import Encoder
from tasklab.features.frozen_pass import encode
from tasklab.features.sbert import Sbert
from tasklab.models.hub import fetch_model
from tasklab.models.pretrained import config_of
from tasklab.reports.table import Table
from tasklab.tools.compare.section import Section, Study
from tasklab.util.console import progress

_BINS = np.linspace(-0.2, 1, 25)


def cosines(vectors: np.ndarray) -> dict[str, np.ndarray]:
    """Of the first half of the rows with the second: in step, and out of step."""
    first, second = np.split(normalize(vectors.astype(np.float64)), 2)
    shifted = np.roll(second, 1, axis=0)
    return {"paired": (first * second).sum(axis=1), "at_random": (first * shifted).sum(axis=1)}


def _texts(study: Study, limit: int) -> list[str]:
    pairs = study.sides.some_pairs(limit, study.options.seed)
    return [pair[side] for side in (0, 1) for pair in pairs]


def measure(study: Study) -> Section:
    study.require_pairs()
    whole = cosines(Sbert(study.options.sbert).transform(_texts(study, study.options.sbert_pairs)))
    sbert: dict[str, Any] = {name: float(values.mean()) for name, values in whole.items()}
    histograms = {
        name: np.histogram(values.clip(*_BINS[[0, -1]]), _BINS)[0].tolist()
        for name, values in whole.items()
    }
    states = _layer_states(study)
    layers = [{k: float(values.mean()) for k, values in cosines(layer).items()} for layer in states]
    maps = [
        _map(layer, study.options.seed) for layer in progress(states, desc="t-SNE", unit=" layers")
    ]
    finding = (
        f"In meaning, paired answers have a mean SBERT cosine of {sbert['paired']:.2f}. Answers "
        f"paired at random have {sbert['at_random']:.2f}."
    )
    rows = [
        [n, f"{values['paired']:.3f}", f"{values['at_random']:.3f}"]
        for n, values in enumerate(layers)
    ]
    sbert |= {"pairs": len(whole["paired"]), "bins": _BINS.round(2).tolist(), "counts": histograms}
    return Section(
        [finding],
        {"sbert": sbert, "layers": layers, "layer_pairs": states.shape[1] // 2},
        [Table(["layer", "paired", "at random"], rows, "Mean cosine at each layer")],
        maps,
    )


def _layer_states(study: Study) -> np.ndarray:
    """Layers, texts, values. Layer 0 is the embeddings."""
    Encoder(study.options.bert).prepare()
    model, texts = (
        fetch_model(study.options.bert, None, "--bert"),
        _texts(study, study.options.bert_pairs),
    )
    values = encode(model, texts, "layers", Encoder.max_length, "float32", "encoder")
    width = config_of(model, "--bert").hidden_size
    return values.reshape(len(texts), -1, width).swapaxes(0, 1)


def _map(vectors: np.ndarray, seed: int) -> list[list[float]]:
    perplexity = min(30, (len(vectors) - 1) / 3)
    points = TSNE(perplexity=perplexity, random_state=seed).fit_transform(normalize(vectors))
    return minmax_scale(points.astype(np.float64)).round(3).tolist()  # type: ignore[no-any-return]
