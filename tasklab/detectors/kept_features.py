"""A fitted extractor's features, made once for all the heads that are tried on them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import to_builtins
from scipy import sparse

from tasklab import recent
from tasklab.context import current, using
from tasklab.contracts import Extractor, Features
from tasklab.data.rows import Dataset, column, digest_of_texts
from tasklab.detectors import components
from tasklab.util.files import read_json, write_json
from tasklab.util.hashing import texts_digest

# For fewer texts, the disk takes longer than the work.
FEWEST_TEXTS = 2000


class KeptFeatures:
    """Stands for an extractor that learns from the texts alone, and fits it only if it must."""

    def __init__(self, part: Extractor, rows: Dataset) -> None:
        self._part, self._rows = part, rows
        self._is_fitted = False
        self._notes: list[str] = []
        described = to_builtins(components.describe(part))
        self._identity = [described, digest_of_texts(rows), current().seed]

    @staticmethod
    def suits(part: Extractor, rows: Dataset) -> bool:
        # A user's subclass inherits the tag, and may learn from the labels too.
        is_ours = components.is_built_in(part)
        return (
            is_ours
            and components.tag(part, "learns_from_texts_alone")
            and len(rows) >= FEWEST_TEXTS
        )

    def of_training_rows(self) -> Features:
        return self._features(None, lambda: column(self._rows, "text"))

    def of(self, texts: Sequence[str]) -> Features:
        return self._features(texts_digest(texts), lambda: texts)

    def fitted(self) -> Extractor:
        if not self._is_fitted:
            self._is_fitted = bool(recent.recall("extractor", self._identity, self._load))
        if not self._is_fitted:
            with using(note=self._notes.append):
                self._part.fit(self._rows)
            self._is_fitted = True
        return self._part

    def keep_fitted(self) -> None:
        """Only the fit that is saved will be needed again."""
        if not recent.recall("extractor", self._identity, bool):
            recent.keep("extractor", self._identity, partial(components.save_state, self.fitted()))

    def _load(self, folder: Path) -> bool:
        self._part.load(folder)
        return True

    def _features(self, key: str | None, texts: Callable[[], Sequence[str]]) -> Features:
        identity = [self._identity, key]
        if (found := recent.recall("features", identity, _read)) is None:
            found = self.fitted().transform(texts()), self._notes
            recent.keep("features", identity, lambda folder: _write(folder, *found))
        features, notes = found
        for note in notes:
            current().note(note)
        return features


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
