"""Extractors whose values are measured once for each text, and may be undefined for some."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from tasklab import components
from tasklab.context import current, remember
from tasklab.contracts import Form
from tasklab.data.rows import column, numbers
from tasklab.data.task import HUMAN
from tasklab.features.pretrained import Pretrained
from tasklab.support.files import read_json, write_json
from tasklab.support.hashing import digest, text_key

if TYPE_CHECKING:
    from datasets import Dataset


class Measured(Pretrained):
    """An undefined value becomes the typical human's, so that a lack of evidence accuses no one."""

    yields: ClassVar[Form] = "dense"

    def _measure(self, texts: list[str]) -> Sequence[np.ndarray]:
        """A row for each text, with NaN where a value is undefined."""
        raise NotImplementedError

    def fit(self, rows: Dataset) -> None:
        values = self._measured(column(rows, "text"))[numbers(rows, "label") == HUMAN]
        self._typical = np.ma.median(np.ma.masked_invalid(values), axis=0).filled(0)

    def transform(self, texts: Sequence[str]) -> np.ndarray:
        return self._filled(self._measured(texts))

    def save(self, folder: Path) -> None:
        super().save(folder)
        write_json(folder / "typical.json", self._typical.tolist())

    def load(self, folder: Path) -> None:
        super().load(folder)
        self._typical = np.array(read_json(folder / "typical.json"))

    def _filled(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values), self._typical, values)

    def _measured(self, texts: Sequence[str]) -> np.ndarray:
        name = components.name_of(self)
        identity = digest([components.settings_json(self), self._identity()])
        known: dict[bytes, np.ndarray] = remember((name, identity), dict)
        keys = [text_key(text) for text in texts]
        if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in known}:
            known |= zip(new, self._measure(list(new.values())), strict=True)
            current().tally(
                f"{name}: texts too short for a statistic, which is undefined and taken to be "
                "the median human's",
                [text for key, text in new.items() if np.isnan(known[key]).any()],
            )
        return np.stack([known[key] for key in keys])
