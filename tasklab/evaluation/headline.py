"""The one metric by which a dataset's runs are ranked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Headline:
    name: str
    title: str
    unit: str
    scale: int
    sign: int
    """1 if higher is better, and -1 if lower is."""
    baselines: Mapping[str, str]
    """The keys of the record's `baselines`, with their titles."""

    def show(self, value: float) -> str:
        return f"{self.scale * value:.1f}"

    def with_interval(self, value: float, interval: Sequence[float]) -> str:
        return f"{self.show(value)} [{self.show(interval[0])}, {self.show(interval[1])}]"

    def merits(self, truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Each row's part in `merit`."""
        if self.sign < 0:
            return np.asarray(-np.abs(truth - predicted))
        sizes = np.bincount(truth)
        return np.asarray(
            (truth == predicted) * len(truth) / np.count_nonzero(sizes) / sizes[truth]
        )

    def merit(self, result: Mapping[str, Any], split: str) -> float:
        """What chooses between runs, higher being better: balanced accuracy, or minus the MAE.

        Plain accuracy would favour a detector that flags everyone, where machine rows prevail.
        """
        if self.sign < 0:
            return -float(result["metrics"][split][self.name])
        confusion = np.array(result["confusion"][split])
        rows = confusion.sum(axis=1)
        return float((confusion.diagonal()[rows > 0] / rows[rows > 0]).mean())

    @property
    def merit_title(self) -> str:
        return self.title if self.sign < 0 else "balanced accuracy"


_FORMATTING = {"formatting": "formatting only"}
ACCURACY = Headline(
    "accuracy", "accuracy", "%", 100, 1, {"majority": "majority class"} | _FORMATTING
)
MAE = Headline("mae", "MAE", "words", 1, -1, {"median": "training median"} | _FORMATTING)


def headline(dataset: Mapping[str, Any]) -> Headline:
    """Of a record's `dataset`."""
    return MAE if dataset["task"] == "boundary" else ACCURACY
