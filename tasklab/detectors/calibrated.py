"""A detector whose probabilities are corrected on its own out-of-fold predictions."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from msgspec.structs import replace

from tasklab.data.rows import Dataset, numbers
from tasklab.data.task import Task
from tasklab.detectors.base import Detector, Spans, Wrapper
from tasklab.detectors.combining import Combiner, fit_logistic, fit_temperature
from tasklab.detectors.description import Description
from tasklab.detectors.inner import InnerFolds, out_of_fold
from tasklab.util.settings import choice, setting


@dataclass
class Calibrated(Wrapper, InnerFolds):
    method: str = setting(
        "none",
        "`temperature` scales the logits and changes no label. `sigmoid` is Platt scaling.",
        choice("none", "temperature", "sigmoid"),
    )

    def describe(self) -> Description:
        calibration = {"method": self.method, **self.fold_settings()}
        return replace(self.detector.describe(), calibration=calibration)

    def check(self, task: Task) -> None:
        task.require_classes("calibration.method applies to classes, not to boundaries.")
        self.detector.check(task)

    def fit(self, rows: Dataset, task: Task) -> None:
        self.task = task
        folds, labels = self.split(rows, task, "calibration"), numbers(rows, "label")
        # First, so that it is the very detector that a run without calibration fits.
        self.detector.fit(rows, task)
        unseen = out_of_fold(self.detector, rows, task, folds)
        if self.method == "temperature":
            self._combiner = fit_temperature(unseen, labels)
        else:
            self._combiner = fit_logistic([unseen], labels, c=1.0)

    def probabilities(self, texts: list[str], spans: Spans | None = None) -> np.ndarray:
        return self._combiner([self.detector.probabilities(texts, spans)])

    def report(self) -> dict[str, Any]:
        return {"calibration": asdict(self._combiner), "uncalibrated": self.detector.report()}

    def save(self, folder: Path) -> None:
        self.detector.save(folder / "members" / "0")
        details = {"method": self.method, "combiner": asdict(self._combiner)}
        self._write_manifest(folder, "calibrated", members=["uncalibrated"], **details)

    @classmethod
    def restore(cls, manifest: dict[str, Any], members: list[Detector]) -> Self:
        detector = cls(members[0], manifest["method"])
        detector._combiner = Combiner(**manifest["combiner"])
        return detector
