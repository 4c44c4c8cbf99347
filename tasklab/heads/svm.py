"""A linear support vector machine."""

from dataclasses import dataclass
from typing import ClassVar

from sklearn.svm import LinearSVC

from tasklab.context import current
from tasklab.contracts import Features
from tasklab.data.corpus import hold_out
from tasklab.data.rows import Dataset, numbers
from tasklab.evaluation.calibration import fit_sharpness
from tasklab.heads.linear import MAX_ITERATIONS, Linear, fit_layer, logits_of

_HELD_OUT_SHARE = 0.2


@dataclass
class Svm(Linear):
    """A margin is no probability, so its scale is fitted on a held-out slice. No label changes."""

    version: ClassVar[int] = 1

    def fit(self, features: Features, rows: Dataset) -> None:
        labels, units, seed = numbers(rows, "label"), numbers(rows, "unit"), current().seed
        estimator = LinearSVC(C=self.c, max_iter=MAX_ITERATIONS, random_state=seed)
        shares = self.row_weights(rows)
        train, held = hold_out(labels, units, _HELD_OUT_SHARE, seed, "head=svm's held-out share")
        trial = fit_layer(estimator, features[train], labels[train], shares[train])
        sharpness = fit_sharpness(logits_of(trial, features[held]), labels[held])
        weights, biases = fit_layer(estimator, features, labels, shares)
        self._layer = sharpness * weights, sharpness * biases
