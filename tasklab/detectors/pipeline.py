"""The usual detector: normalisation, features and a head."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, get_args

import numpy as np

from tasklab import components
from tasklab.contracts import Extractor, Form, Head, Reporting
from tasklab.data.rows import column, numbers, with_column
from tasklab.data.task import Task
from tasklab.detectors.base import Detector, Spans
from tasklab.errors import require
from tasklab.features.concat import Concat
from tasklab.normalise import VERSION, normalise, normalised_positions
from tasklab.support.sentences import Span

if TYPE_CHECKING:
    from datasets import Dataset

_METHODS = {
    "an extractor": ("yields", "fit", "transform", "save", "load"),
    "a head": ("accepts", "fit", "predict_proba", "save", "load"),
}
_FEATURES_FOR = {"text": "features=text", "tokens": "features=token_statistics"}
_HEAD_FOR = {
    **dict.fromkeys(("text", "text+dense"), "head=transformer"),
    "tokens": "head=llmixtic",
    "sparse": "head=linear",
}


@dataclass
class Pipeline(Detector):
    features: Concat
    head: Head
    normalise: bool = True

    @classmethod
    def of(cls, extractors: Sequence[Extractor], head: Head, *, normalise: bool) -> Self:
        """An unfitted detector, or a refusal if the parts do not fit together."""
        require(extractors, "No features are chosen. Add, for example, features=sbert.")
        for extractor in extractors:
            _require_role(extractor, "an extractor")
            require(
                extractor.yields in get_args(Form),
                f"{components.name_of(extractor)}.yields must be one of {get_args(Form)}.",
            )
        _require_role(head, "a head")
        features = Concat(list(extractors))
        fix = _FEATURES_FOR.get(next(iter(head.accepts)), "other features")
        other_head = _HEAD_FOR.get(features.yields, "another head")
        require(
            features.yields in head.accepts,
            f"head={components.name_of(head)} accepts {' or '.join(head.accepts)} features, but "
            f"{'+'.join(map(components.name_of, features.parts))} yields {features.yields}. "
            f"Use {fix}, or {other_head}.",
        )
        return cls(features, head, normalise)

    def describe(self) -> dict[str, Any]:
        return {
            "normalise": self.normalise,
            "features": [components.describe(part) for part in self.features.parts],
            "head": components.describe(self.head),
        }

    def parts(self) -> list[object]:
        return [*self.features.parts, self.head]

    def check(self, task: Task) -> None:
        require(
            task.is_binary or not getattr(self.head, "is_binary", False),
            f"head={components.name_of(self.head)} tells only human from machine, and this dataset "
            f"has {len(task.classes)} classes. Add head=linear.",
        )

    def report(self) -> dict[str, Any]:
        return {components.name_of(p): p.report() for p in self.parts() if isinstance(p, Reporting)}

    def fresh(self) -> Self:
        features = Concat([components.fresh(part) for part in self.features.parts])
        return type(self)(features, components.fresh(self.head), self.normalise)

    def fit(self, rows: Dataset, task: Task) -> None:
        self.task = task
        texts = self._prepared(column(rows, "text"))
        if self.normalise:
            rows = with_column(rows, "text", texts)
        self.features.fit(rows)
        # A head sees only the classes that it can learn. The others get probability 0.
        seen, labels = np.unique(numbers(rows, "label"), return_inverse=True)
        self._seen: list[int] = seen.tolist()
        self.head.fit(self.features.transform(texts), with_column(rows, "label", labels))

    def probabilities(self, texts: list[str], spans: Spans | None = None) -> np.ndarray:
        if spans is None:
            features, count = self.features.transform(self._prepared(texts)), len(texts)
        else:
            moved = [self._moved(text, own) for text, own in zip(texts, spans, strict=True)]
            features = self.features.transform_spans(self._prepared(texts), moved)
            count = sum(map(len, spans))
        found = np.asarray(self.head.predict_proba(features))
        require(
            found.shape == (count, len(self._seen))
            and (found >= 0).all()
            and np.allclose(found.sum(axis=1), 1, atol=1e-3),
            f"The head {components.name_of(self.head)} must return, for each text, "
            f"{len(self._seen)} probabilities that sum to 1, with no NaN.",
        )
        probabilities = self.task.blank(count)
        probabilities[:, self._seen] = found
        return probabilities

    def save(self, folder: Path) -> None:
        self.features.save(folder / "features")
        components.save(self.head, folder / "head")
        self._write_manifest(
            folder,
            "pipeline",
            normalise=VERSION if self.normalise else None,
            extractors=len(self.features.parts),
            classes_seen=self._seen,
        )

    @classmethod
    def restore(cls, manifest: dict[str, Any], folder: Path, trust: components.Trust) -> Self:
        parts = [
            components.load(folder / "features" / str(position), trust)
            for position in range(manifest["extractors"])
        ]
        head = components.load(folder / "head", trust)
        detector = cls(Concat(parts), head, manifest["normalise"] is not None)
        detector._seen = manifest["classes_seen"]
        return detector

    def _moved(self, text: str, spans: Sequence[Span]) -> Sequence[Span]:
        """Spans of a text, as spans of the prepared text."""
        if not self.normalise:
            return spans
        bounds = normalised_positions(text, [bound for span in spans for bound in span])
        return list(zip(bounds[::2], bounds[1::2], strict=True))

    def _prepared(self, texts: list[str]) -> list[str]:
        return [normalise(text) for text in texts] if self.normalise else texts


def _require_role(component: object, role: str) -> None:
    lacking = [name for name in _METHODS[role] if not hasattr(component, name)]
    require(not isinstance(component, type), f"Pass an object as {role}, not its class.")
    require(
        not lacking,
        f"{type(component).__name__} is not {role}: it lacks {', '.join(lacking)}.",
    )
