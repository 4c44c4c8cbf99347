"""Extractors whose values are measured once for each text, and may be undefined for some."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tasklab.context import current
from tasklab.data.rows import Dataset, column, numbers
from tasklab.data.task import HUMAN
from tasklab.features.pretrained import Pretrained
from tasklab.util.files import read_json, write_json
from tasklab.util.memo import per_text


class Measured(Pretrained):
    """An undefined value becomes the typical human's, so that a lack of evidence accuses no one."""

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
        def measure(new: list[str]) -> Sequence[np.ndarray]:
            rows = self._measure(new)
            current().tally(
                f"{self.node}: texts too short for a statistic, which is undefined and taken to be "
                "the median human's",
                [text for text, row in zip(new, rows, strict=True) if np.isnan(row).any()],
            )
            return rows

        return np.stack(per_text(self._memo_name(), texts, measure))
