"""What a detector relies on: its strongest features, and why a text got its score."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from tasklab.data.task import HUMAN
from tasklab.detectors.base import Detector
from tasklab.detectors.components import tag
from tasklab.detectors.pipeline import Pipeline
from tasklab.reports.table import Table
from tasklab.text.segments import sentence_spans

# Each costs a prediction. Of more features the weakest are skipped, and more sentences are joined.
_MOST_FEATURES, _MOST_PASSAGES = 500, 40
# For a forest in which no tree votes for a side, whose log-odds would be infinite.
_NO_VOTES = 1e-3

Effects = list[tuple[str, float]]
"""Features or sentences, each with how far the score falls without it."""


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    """Of any machine against human."""
    sides = np.stack([probabilities[:, HUMAN + 1 :].sum(axis=1), probabilities[:, HUMAN]])
    machine, human = np.log(np.where(sides > 0, sides, _NO_VOTES))
    return np.asarray(machine - human)


class WeightedPipeline:
    """A linear or tree head on features that have names."""

    def __init__(self, pipeline: Pipeline, weights: np.ndarray, names: list[str]) -> None:
        self.pipeline, self.weights, self.names = pipeline, weights, names
        self.has_terms = pipeline.features.yields == "sparse"

    @classmethod
    def within(cls, detector: Detector) -> list["WeightedPipeline"]:
        """The detector itself, what it wraps, or its members."""
        if not isinstance(detector, Pipeline):
            return [one for inner in detector.inner() for one in cls.within(inner)]
        weights = of_head() if (of_head := tag(detector.head, "feature_weights")) else None
        names = None if weights is None else detector.features.feature_names()
        return [cls(detector, np.asarray(weights), names)] if names else []

    def strongest(self, top: int) -> Table:
        learnt, weights = self.pipeline.learnt, self.weights
        if weights.ndim == 1:
            by_class, legend = {"any class": weights}, "A weight is a share of the trees' gain."
        else:
            others = (weights.sum(axis=0) - weights) / (len(weights) - 1)
            classes = (self.pipeline.task.classes[seen] for seen in learnt["classes_seen"])
            by_class = dict(zip(classes, (weights - others) * learnt.get("sds", 1), strict=True))
            step = "standard deviation" if "sds" in learnt else "unit"
            legend = f"A weight is the log-odds that one {step} of a feature adds to that class."
        columns, records = [], list[dict[str, Any]]()
        for name, own in by_class.items():
            chosen = np.argsort(-own, kind="stable")[:top]
            columns.append((f"for {name}", [self.names[n] if own[n] > 0 else "" for n in chosen]))
            columns.append(("weight", [f"{own[n]:.2f}" if own[n] > 0 else "" for n in chosen]))
            records += (
                {"method": self.pipeline.title(), "class": name}
                | {"feature": self.names[n], "weight": float(own[n])}
                for n in chosen[own[chosen] > 0]
            )
        title = f"The strongest {'terms' if self.has_terms else 'features'}"
        title += f" of {self.pipeline.title()}"
        return Table.of_columns(columns, title, [legend], len(columns), records)

    def effects(self, texts: list[str]) -> Iterator[Effects]:
        """Each term is taken out of a text, or each feature is set to its training mean."""
        features = self.pipeline.features.transform(self.pipeline.prepared(texts))
        deviations = features if self.has_terms else features - self.pipeline.learnt["means"]
        deviations = sparse.csr_array(deviations)
        importance = self.weights if self.weights.ndim == 1 else np.ptp(self.weights, axis=0)
        for number, (start, end) in enumerate(pairwise(deviations.indptr)):
            columns, values = deviations.indices[start:end], deviations.data[start:end]
            reach = np.abs(values) * importance[columns]
            count = min(int(np.count_nonzero(reach)), _MOST_FEATURES)
            chosen = np.argsort(-reach, kind="stable")[:count]
            # The first row stays as it is. scikit-learn's trees take only 32-bit indices.
            places = np.array([1 + np.arange(count), columns[chosen]], np.int32)
            change = sparse.csr_array((values[chosen], tuple(places)), (count + 1, len(importance)))
            rows = features[np.full(count + 1, number, np.int32)] - change.astype(features.dtype)
            whole, *without = log_odds(np.asarray(self.pipeline.head.predict_proba(rows)))
            yield [(self.names[n], whole - own) for n, own in zip(places[1], without, strict=True)]


def sentence_effects(text: str, score: Callable[[Sequence[str]], np.ndarray]) -> Effects:
    """A text of one sentence has none."""
    spans = sentence_spans(text)
    if len(spans) < 2:
        return []
    groups = np.array_split(np.array(spans), min(len(spans), _MOST_PASSAGES))
    passages = [(group[0, 0], group[-1, 1]) for group in groups]
    shortened = [text[:a] + text[b:].lstrip() for a, b in passages[:-1]]
    whole, *without = score([text, *shortened, text[: passages[-1][0]].rstrip()])
    return [(text[a:b], whole - own) for (a, b), own in zip(passages, without, strict=True)]
