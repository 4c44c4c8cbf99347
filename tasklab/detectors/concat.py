"""Several extractors side by side, each checked on its own, and the cache of their features."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import to_builtins
from scipy import sparse

from tasklab.cache import load_folder, store_folder
from tasklab.context import current, using
from tasklab.contracts import Extractor, Features, Form
from tasklab.data.rows import Dataset, column, digest_of_texts
from tasklab.detectors import components
from tasklab.errors import require
from tasklab.text.segments import Span
from tasklab.util.files import read_json, write_json
from tasklab.util.hashing import texts_digest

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
        pieces = [text[a:b] for text, wanted in zip(texts, spans, strict=True) for a, b in wanted]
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
