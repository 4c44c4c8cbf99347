"""Normalisation, features and a head: putting them together, saving them and opening them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar, get_args

from tasklab.contracts import Extractor, Form, Head, Reporting, Tagger
from tasklab.data.task import Task
from tasklab.detectors import components
from tasklab.detectors.base import Detector
from tasklab.detectors.concat import Concat
from tasklab.detectors.description import Description
from tasklab.errors import require
from tasklab.text.normalise import VERSION, normalise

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

    kind: ClassVar[str]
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
        features = "_".join(map(components.title_of, self.features.parts))
        # A head that is the whole method, or no part of it, says so.
        title = getattr(self.head, "method_title", lambda _: None)(features)
        return title or f"{features}-{components.name_of(self.head)}"

    def check(self, task: Task) -> None:
        head = components.name_of(self.head)
        require(task.kind == self.task_kind, f"head={head} {self.other_task_advice}")
        require(
            task.is_binary or not getattr(self.head, "is_binary", False),
            f"head={head} tells only human from machine, and this dataset has {len(task.classes)} "
            "classes. Add head=linear.",
        )

    def parts(self) -> list[object]:
        return [*self.features.parts, self.head]

    def report(self) -> dict[str, Any]:
        return {components.name_of(p): p.report() for p in self.parts() if isinstance(p, Reporting)}

    def clone(self) -> Self:
        features = Concat([components.clone(part) for part in self.features.parts])
        return type(self)(features, components.clone(self.head), self.normalise)

    def save(self, folder: Path, **details: Any) -> None:
        self.features.save(folder / "features")
        components.save(self.head, folder / "head")
        self._write_manifest(
            folder,
            self.kind,
            normalise=VERSION if self.normalise else None,
            extractors=len(self.features.parts),
            **details,
        )

    @classmethod
    def restore(cls, manifest: dict[str, Any], folder: Path, trust: components.Trust) -> Self:
        parts = [
            components.load(folder / "features" / str(position), trust)
            for position in range(manifest["extractors"])
        ]
        head = components.load(folder / "head", trust)
        return cls(Concat(parts), head, manifest["normalise"] is not None)

    def _prepared(self, texts: list[str]) -> list[str]:
        return [normalise(text) for text in texts] if self.normalise else texts


def _require_role(component: object, role: str, methods: Sequence[str]) -> None:
    lacking = [name for name in methods if not hasattr(component, name)]
    require(not isinstance(component, type), f"Pass an object as {role}, not its class.")
    require(
        not lacking,
        f"{type(component).__name__} is not {role}: it lacks {', '.join(lacking)}.",
    )
