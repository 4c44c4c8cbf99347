"""Normalisation, features and a head: putting them together, saving them and opening them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar, get_args

import numpy as np

from tasklab.contracts import Extractor, Form, Head, Tagger
from tasklab.data.rows import Dataset, column, numbers, with_column
from tasklab.data.task import Task
from tasklab.detectors import components
from tasklab.detectors.base import Detector, Spans, Statistics
from tasklab.detectors.components import tag
from tasklab.detectors.concat import Concat
from tasklab.detectors.description import Description
from tasklab.errors import require
from tasklab.heads.threshold import Threshold
from tasklab.text.normalise import VERSION, normalise, normalised_positions
from tasklab.text.segments import Span

AnyHead = TypeVar("AnyHead", Head, Tagger)

_EXTRACTOR_METHODS = ("yields", "fit", "transform", "save", "load")
_FEATURES_FOR = {"text": "features=text", "tokens": "features=token_statistics"}
_HEAD_FOR = {
    **dict.fromkeys(("text", "text+dense"), "head=transformer"),
    "tokens": "head=llmixtic",
    "sparse": "head=linear",
}


@dataclass
class BasePipeline(Detector, Generic[AnyHead]):
    features: Concat
    head: AnyHead
    normalise: bool = True

    head_methods: ClassVar[tuple[str, ...]]
    task_kind: ClassVar[str]
    other_task_advice: ClassVar[str]

    @classmethod
    def of(cls, extractors: Sequence[Extractor], head: AnyHead, *, normalise: bool) -> Self:
        """An unfitted detector, or a refusal if the parts do not fit together."""
        require(extractors, "No features are chosen. Add, for example, features=sbert.")
        for extractor in extractors:
            _require_role(extractor, "an extractor", _EXTRACTOR_METHODS)
            require(
                extractor.yields in get_args(Form),
                f"{components.name_of(extractor)}.yields must be one of {get_args(Form)}.",
            )
        _require_role(head, "a head", cls.head_methods)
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

    def describe(self) -> Description:
        features = [components.describe(part) for part in self.features.parts]
        return Description(self.normalise, features, components.describe(self.head))

    def title(self) -> str:
        parts = self.features.parts
        features = "_".join(tag(part, "short_name") or components.name_of(part) for part in parts)
        title = (method_title := tag(self.head, "method_title")) and method_title(features)
        return title or f"{features}-{components.name_of(self.head)}"

    def check(self, task: Task) -> None:
        head = components.name_of(self.head)
        require(task.kind == self.task_kind, f"head={head} {self.other_task_advice}")
        require(
            task.is_binary or not tag(self.head, "is_binary"),
            f"head={head} tells only human from machine, and this dataset has {len(task.classes)} "
            "classes. Add head=linear.",
        )

    def parts(self) -> list[Any]:
        return [*self.features.parts, self.head]

    def uses_gpu(self) -> bool:
        return any(tag(part, "uses_gpu") for part in self.parts())

    def report(self) -> dict[str, Any]:
        return {components.name_of(p): p.report() for p in self.parts() if tag(p, "report")}

    def clone(self) -> Self:
        features = Concat([components.clone(part) for part in self.features.parts])
        return type(self)(features, components.clone(self.head), self.normalise)

    def save(self, folder: Path) -> None:
        self.features.save(folder / "features")
        components.save(self.head, folder / "head")
        version = VERSION if self.normalise else None
        self.write_manifest(folder, normalise=version, extractors=len(self.features.parts))

    def _prepared(self, texts: list[str]) -> list[str]:
        return [normalise(text) for text in texts] if self.normalise else texts


class Pipeline(BasePipeline[Head]):
    """The usual detector: it gives each text a class."""

    kind = "pipeline"
    head_methods = ("accepts", "fit", "predict_proba", "save", "load")
    task_kind = Task.kind
    other_task_advice = (
        "labels whole texts, and this dataset asks where the machine starts. Use "
        "+experiment=boundary_tagger, boundary_lm or boundary."
    )

    def fit(self, rows: Dataset, task: Task) -> None:
        self.task = task
        if self.normalise:
            rows = with_column(rows, "text", self._prepared(column(rows, "text")))
        features = self.features.fit_transform(rows)
        # A head sees only the classes that it can learn. The others get probability 0.
        seen, labels = np.unique(numbers(rows, "label"), return_inverse=True)
        self.learnt = {"classes_seen": seen.tolist()}
        first = self.features.parts[0]
        if orient := tag(self.head, "orient"):
            orient(tag(first, "machine_is"))
        if name_columns := tag(self.head, "name_columns"):
            name_columns(self.features.feature_names())
        if tag(self.head, "takes_log_odds") and not tag(first, "gives_log_odds"):
            require(
                features.min() < 0 < features.max(),
                f"head={components.name_of(self.head)} takes log-odds and flags a text above 0, "
                f"but {components.name_of(first)} gives only scores from {features.min():.3g} to "
                f"{features.max():.3g}. Use head=threshold. Or turn a probability into log-odds "
                "(scipy.special.logit), and declare `gives_log_odds = True`.",
            )
        self.head.fit(features, with_column(rows, "label", labels))

    def probabilities(self, texts: list[str], spans: Spans | None = None) -> np.ndarray:
        if spans is None:
            features, count = self.features.transform(self._prepared(texts)), len(texts)
        else:
            moved = [self._moved(text, wanted) for text, wanted in zip(texts, spans, strict=True)]
            features = self.features.transform_spans(self._prepared(texts), moved)
            count = sum(map(len, spans))
        seen = self.learnt["classes_seen"]
        of_seen = np.asarray(self.head.predict_proba(features))
        require(
            of_seen.shape == (count, len(seen))
            and (of_seen >= 0).all()
            and np.allclose(of_seen.sum(axis=1), 1, atol=1e-3),
            f"The head {components.name_of(self.head)} must return, for each text, "
            f"{len(seen)} probabilities that sum to 1, with no NaN.",
        )
        probabilities = self.task.blank(count)
        probabilities[:, seen] = of_seen
        return probabilities

    def percentiles(self, probabilities: np.ndarray) -> np.ndarray | None:
        of_scores = tag(self.head, "percentiles")
        return of_scores(self.task.machine_scores(probabilities)) if of_scores else None

    def last_statistics(self) -> Statistics | None:
        return self.head.last_statistics() if isinstance(self.head, Threshold) else None

    def follows_class_shares(self) -> bool:
        return not (tag(self.head, "orient") or tag(self.head, "sets_threshold"))

    def _moved(self, text: str, spans: Sequence[Span]) -> Sequence[Span]:
        """Spans of a text, as spans of the prepared text."""
        if not self.normalise:
            return spans
        bounds = normalised_positions(text, [bound for span in spans for bound in span])
        return list(zip(bounds[::2], bounds[1::2], strict=True))


def _require_role(component: object, role: str, methods: Sequence[str]) -> None:
    lacking = [name for name in methods if not hasattr(component, name)]
    require(not isinstance(component, type), f"Pass an object as {role}, not its class.")
    require(
        not lacking,
        f"{type(component).__name__} is not {role}: it lacks {', '.join(lacking)}.",
    )
