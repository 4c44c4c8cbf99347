"""Encoding into a cold cache, beside SentenceTransformer.encode with its defaults."""

from collections.abc import Iterator

from sentence_transformers import SentenceTransformer, util

from benchmarks.common import Inputs, Timing, timed
from tasklab.data.rows import column
from tasklab.features.sbert import Sbert
from tasklab.models.hub import fetch_model

ROWS = 500


def measure(inputs: Inputs) -> Iterator[Timing]:
    texts = column(inputs.corpus.limit(ROWS, None, seed=0).train, "text")
    extractor = Sbert()
    extractor.fit(None)
    extractor.transform(["Loading the model is not timed."])
    model = SentenceTransformer(str(fetch_model(extractor.model, None, "sbert.model").folder))
    model.encode(["Nor is the first call."])
    usual_seconds, expected = timed(lambda: model.encode(texts))
    our_seconds, vectors = timed(lambda: extractor.transform(texts))
    cosine = float(util.pairwise_cos_sim(vectors, expected).min())
    check = f"lowest cosine {cosine:.6f}"
    yield Timing(f"{len(texts)} texts", usual_seconds, our_seconds, check, cosine >= 0.999)
