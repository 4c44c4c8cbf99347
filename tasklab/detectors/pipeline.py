"""Normalisation, extractors side by side with the cache of their features, and a head."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar, get_args

import numpy as np
from msgspec import to_builtins
from scipy import sparse

from tasklab.cache import load_folder, store_folder
from tasklab.context import current, using
from tasklab.contracts import Extractor, Features, Form, Head, Tagger
from tasklab.data.rows import Dataset, column, digest_of_texts, numbers, with_column
from tasklab.data.task import Task
from tasklab.detectors import components
from tasklab.detectors.base import Detector, Spans, Statistics, span_texts
from tasklab.detectors.components import tag
from tasklab.detectors.description import Description
from tasklab.errors import require
from tasklab.heads.threshold import Threshold
from tasklab.text.normalise import VERSION, normalise, normalised_positions
from tasklab.text.segments import Span
from tasklab.util.files import read_json, write_json
from tasklab.util.hashing import texts_digest
from tasklab.util.texts import per_text

# For fewer texts, the disk takes longer than the work.
FEWEST_TEXTS = 2000


class CachedFeatures:
    """Stands for an extractor that learns from the texts alone, and fits it only if it must."""

    def __init__(self, part: Extractor, rows: Dataset) -> None:
        self._part, self._rows = part, rows
        self._is_fitted = False
        self._notes: list[str] = []
        described = to_builtins(components.describe(part))
        self._identity = [described, digest_of_texts(rows), current().seed]

    def of(self, texts: Sequence[str] | None = None) -> Features:
        """Without `texts`, those of the training rows."""
        identity = [self._identity, texts and texts_digest(texts)]
        if (cached := load_folder("features", identity, _read)) is None:
            texts = column(self._rows, "text") if texts is None else texts
            cached = self.fitted().transform(texts), self._notes
            store_folder("features", identity, lambda folder: _write(folder, *cached))
        features, notes = cached
        for note in notes:
            current().note(note)
        return features

    def fitted(self) -> Extractor:
        if not (self._is_fitted or load_folder("extractor", self._identity, self._load)):
            with using(note=self._notes.append):
                self._part.fit(self._rows)
        self._is_fitted = True
        return self._part

    def store_fitted(self) -> None:
        """Only the fit that is saved will be needed again."""
        if not load_folder("extractor", self._identity, bool):
            store_folder("extractor", self._identity, partial(components.save_state, self.fitted()))

    def _load(self, folder: Path) -> bool:
        self._part.load(folder)
        return True


def _write(folder: Path, features: Features, notes: list[str]) -> None:
    write_json(folder / "notes.json", notes)
    if sparse.issparse(features):
        sparse.save_npz(folder / "sparse.npz", features, compressed=False)
    else:
        np.save(folder / "dense.npy", features)


def _read(folder: Path) -> tuple[Any, list[str]]:
    notes = read_json(folder / "notes.json")
    with suppress(FileNotFoundError):
        return np.load(folder / "dense.npy"), notes
    return sparse.load_npz(folder / "sparse.npz"), notes


@dataclass
class Concat:
    parts: list[Extractor]
    _cached: dict[int, CachedFeatures] = field(default_factory=dict)
    """By position: what stands for a part, which may then be unfitted."""

    @property
    def yields(self) -> Form:
        forms = {part.yields for part in self.parts}
        require(
            len(self.parts) == 1 or "tokens" not in forms,
            "Features for each token cannot be concatenated with others. Use them alone.",
        )
        if "text" in forms and len(self.parts) > 1:
            require(
                [part.yields for part in self.parts if part.yields != "dense"] == ["text"],
                "features=text can stand only beside dense features, under head=transformer.",
            )
            return "text+dense"
        return "sparse" if "sparse" in forms else forms.pop()

    def fit_transform(self, rows: Dataset) -> Features:
        blocks = []
        for position, part in enumerate(self.parts):
            # A user's subclass inherits the tag, and may learn from the labels too.
            is_shared = components.is_built_in(part) and len(rows) >= FEWEST_TEXTS
            if is_shared and components.tag(part, "learns_from_texts_alone"):
                self._cached[position] = CachedFeatures(part, rows)
                blocks.append(self._cached[position].of())
            else:
                part.fit(rows)
                blocks.append(part.transform(column(rows, "text")))
        return self._joined(blocks, len(rows))

    def transform(self, texts: Sequence[str]) -> Features:
        blocks = [
            self._cached[position].of(texts) if position in self._cached else part.transform(texts)
            for position, part in enumerate(self.parts)
        ]
        return self._joined(blocks, len(texts))

    def transform_spans(self, texts: Sequence[str], spans: Sequence[Sequence[Span]]) -> Features:
        pieces = span_texts(texts, spans)
        blocks = []
        for part in self._fitted_parts():
            of_spans = components.tag(part, "transform_spans")
            blocks.append(of_spans(texts, spans) if of_spans else part.transform(pieces))
        return self._joined(blocks, len(pieces))

    def feature_names(self) -> list[str] | None:
        """None unless every part names its own. Of several parts, each name says whose it is."""
        names = []
        for part in self._fitted_parts():
            if not (own_names := components.tag(part, "feature_names")):
                return None
            prefix = f"{components.name_of(part)}." if len(self.parts) > 1 else ""
            names += [prefix + name for name in own_names()]
        return names

    def _fitted_parts(self) -> list[Extractor]:
        for cached in self._cached.values():
            cached.fitted()
        return self.parts

    def _joined(self, blocks: list[Features], count: int) -> Features:
        blocks = [_checked(*pair, count) for pair in zip(self.parts, blocks, strict=True)]
        if len(blocks) == 1:
            return blocks[0]
        if self.yields == "text+dense":
            texts = blocks.pop([part.yields for part in self.parts].index("text"))
            return list(zip(texts, np.hstack(blocks), strict=True))
        if self.yields == "sparse":
            return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
        return np.hstack(blocks)

    def save(self, folder: Path) -> None:
        for cached in self._cached.values():
            cached.store_fitted()
        for position, part in enumerate(self._fitted_parts()):
            components.save(part, folder / str(position))


def _checked(part: Extractor, block: Features, count: int) -> Features:
    name = components.name_of(part)
    if part.yields in ("text", "tokens"):
        require(len(block) == count, f"{name} returned {len(block)} texts for {count}.")
        return block
    is_sparse = part.yields == "sparse"
    require(
        sparse.issparse(block) == is_sparse,
        f"{name} declares yields={part.yields!r}, but returned a {type(block).__name__}.",
    )
    block = sparse.csr_array(block) if is_sparse else np.asarray(block, dtype=np.float32)
    require(
        block.ndim == 2 and block.shape[0] == count,
        f"{name} returned shape {block.shape} for {count} texts. Return one row for each text.",
    )
    require(
        np.isfinite(block.data if is_sparse else block).all(),
        f"{name} returned NaN or infinity. Give every text, an empty one too, finite features.",
    )
    return block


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

    @cached_property
    def _fit(self) -> object:
        """Tells this fit's scores from another fold's in the memo."""
        return object()

    def prepared(self, texts: list[str]) -> list[str]:
        return per_text("normalised", texts, partial(map, normalise)) if self.normalise else texts

    def _moved(self, text: str, spans: Sequence[Span]) -> Sequence[Span]:
        """Spans of a text, as spans of the prepared text."""
        if not self.normalise:
            return spans
        bounds = normalised_positions(text, [bound for span in spans for bound in span])
        return list(zip(bounds[::2], bounds[1::2], strict=True))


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
            rows = with_column(rows, "text", self.prepared(column(rows, "text")))
        features = self.features.fit_transform(rows)
        # A head sees only the classes that it can learn. The others get probability 0.
        seen, labels = np.unique(numbers(rows, "label"), return_inverse=True)
        self.learnt = {"classes_seen": seen.tolist()}
        is_explained = self.features.yields == "dense" and tag(self.head, "feature_weights")
        if is_explained and self.features.feature_names():
            # `explain` measures a feature from its mean, in standard deviations.
            means, sds = features.mean(axis=0), features.std(axis=0)
            self.learnt |= {"means": means.tolist(), "sds": sds.tolist()}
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
            features, count = self.features.transform(self.prepared(texts)), len(texts)
        else:
            moved = [self._moved(text, wanted) for text, wanted in zip(texts, spans, strict=True)]
            features = self.features.transform_spans(self.prepared(texts), moved)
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

    def gives_probabilities(self) -> bool:
        return not tag(self.head, "percentiles")

    def percentiles(self, probabilities: np.ndarray) -> np.ndarray | None:
        of_scores = tag(self.head, "percentiles")
        return of_scores(self.task.machine_scores(probabilities)) if of_scores else None

    def last_statistics(self) -> Statistics | None:
        return self.head.last_statistics() if isinstance(self.head, Threshold) else None

    def follows_class_shares(self) -> bool:
        return not (tag(self.head, "orient") or tag(self.head, "sets_threshold"))


def _require_role(component: object, role: str, methods: Sequence[str]) -> None:
    lacking = [name for name in methods if not hasattr(component, name)]
    require(not isinstance(component, type), f"Pass an object as {role}, not its class.")
    require(
        not lacking,
        f"{type(component).__name__} is not {role}: it lacks {', '.join(lacking)}.",
    )
