"""A detector: normalisation, features and a head. Evaluation and the verbs know nothing else."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from tasklab import components
from tasklab.contracts import Extractor, Form, Head, Reporting
from tasklab.data.reader import check_text
from tasklab.data.rows import column, numbers, with_column
from tasklab.data.task import Task
from tasklab.errors import require
from tasklab.features.concat import Concat
from tasklab.normalise import VERSION, normalise
from tasklab.support.files import read_json, write_json

if TYPE_CHECKING:
    from datasets import Dataset

FORMAT = 1
_MANIFEST = "detector.json"
_METHODS = {
    "an extractor": ("yields", "fit", "transform", "save", "load"),
    "a head": ("accepts", "fit", "predict_proba", "save", "load"),
}


@dataclass
class Detector:
    features: Concat
    head: Head
    normalise: bool = True

    @classmethod
    def of(cls, extractors: Sequence[Extractor], head: Head, *, normalise: bool) -> Detector:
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
        fix = "features=text" if "text" in head.accepts else "other features"
        other_head = "head=transformer" if features.yields == "text" else "another head"
        require(
            features.yields in head.accepts,
            f"head={components.name_of(head)} accepts {' or '.join(head.accepts)} features, but "
            f"{'+'.join(map(components.name_of, features.parts))} yields {features.yields}. "
            f"Use {fix}, or {other_head}.",
        )
        return cls(features, head, normalise)

    def describe(self) -> dict[str, Any]:
        """Fetch what the parts need, and say what they really are."""
        return {
            "normalise": self.normalise,
            "features": [components.describe(part) for part in self.features.parts],
            "head": components.describe(self.head),
        }

    def check(self, task: Task) -> None:
        require(
            task.is_binary or not getattr(self.head, "is_binary", False),
            f"head={components.name_of(self.head)} tells only human from machine, and this dataset "
            f"has {len(task.classes)} classes. Add head=linear.",
        )

    def report(self) -> dict[str, Any]:
        """What the fitted parts want the record to say about them."""
        parts = (*self.features.parts, self.head)
        return {components.name_of(p): p.report() for p in parts if isinstance(p, Reporting)}

    def fresh(self) -> Detector:
        features = Concat([components.fresh(part) for part in self.features.parts])
        return Detector(features, components.fresh(self.head), self.normalise)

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

    def predict_proba(self, texts: Sequence[str]) -> np.ndarray:
        """A row for each text and a column for each of `task.classes`."""
        require(not isinstance(texts, str), "Pass a list of texts, not one string.")
        texts = list(texts)
        for position, text in enumerate(texts):
            require(isinstance(text, str), f"Text {position} is not a string.")
            check_text(text, f"Text {position}")
        probabilities = np.zeros((len(texts), len(self.task.classes)))
        if texts:
            found = np.asarray(
                self.head.predict_proba(self.features.transform(self._prepared(texts)))
            )
            require(
                found.shape == (len(texts), len(self._seen))
                and (found >= 0).all()
                and np.allclose(found.sum(axis=1), 1, atol=1e-3),
                f"The head {components.name_of(self.head)} must return, for each text, "
                f"{len(self._seen)} probabilities that sum to 1, with no NaN.",
            )
            probabilities[:, self._seen] = found
        return probabilities

    def predict(
        self, texts: Sequence[str], ids: Sequence[int | str] | None = None
    ) -> list[dict[str, Any]]:
        """Rows as in a run's predictions. Without `ids`, a row's id is its position."""
        probabilities = self.predict_proba(texts)
        ids = range(len(probabilities)) if ids is None else ids
        return self.task.prediction_rows(ids, probabilities)

    def save(self, folder: Path) -> None:
        self.features.save(folder / "features")
        components.save(self.head, folder / "head")
        manifest = {
            "format": FORMAT,
            "kind": "pipeline",
            "normalise": VERSION if self.normalise else None,
            "extractors": len(self.features.parts),
            "classes": self.task.classes,
            "classes_seen": self._seen,
        }
        write_json(folder / _MANIFEST, manifest)

    @classmethod
    def load(cls, folder: Path, trust: components.Trust = ()) -> Detector:
        require((folder / _MANIFEST).exists(), f"{folder} holds no saved detector.")
        manifest = read_json(folder / _MANIFEST)
        require(
            manifest["format"] <= FORMAT
            and manifest["kind"] == "pipeline"
            and manifest["normalise"] in (None, VERSION),
            f"{folder} was written by a newer tasklab. Upgrade to open it.",
        )
        parts = [
            components.load(folder / "features" / str(position), trust)
            for position in range(manifest["extractors"])
        ]
        head = components.load(folder / "head", trust)
        detector = cls(Concat(parts), head, manifest["normalise"] is not None)
        detector.task = Task(tuple(manifest["classes"]))
        detector._seen = manifest["classes_seen"]
        return detector

    def _prepared(self, texts: list[str]) -> list[str]:
        return [normalise(text) for text in texts] if self.normalise else texts


def _require_role(component: object, role: str) -> None:
    lacking = [name for name in _METHODS[role] if not hasattr(component, name)]
    require(not isinstance(component, type), f"Pass an object as {role}, not its class.")
    require(
        not lacking,
        f"{type(component).__name__} is not {role}: it lacks {', '.join(lacking)}.",
    )
