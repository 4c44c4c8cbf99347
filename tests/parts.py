"""Components written as a user would write them."""

import json
import os
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from helpers import WORDS
from scipy import sparse
from scipy.special import softmax

from tasklab.context import current


class Stateless:
    def fit(self, rows):
        pass

    def save(self, folder):
        pass

    def load(self, folder):
        pass


@dataclass
class WordShares(Stateless):
    words: int = 40
    yields = "dense"

    def fit(self, rows):
        if self.words < 0:
            raise RuntimeError("a negative number of words")
        # A test holds a run at this stage by naming it, until it removes the file.
        gate = Path(f"hold-{current().stage}-{self.words}")
        while gate.exists():
            gate.with_suffix(".reached").write_text(os.environ.get("SLURM_JOB_ID", ""))
            time.sleep(0.05)

    def transform(self, texts):
        split = [text.split() for text in texts]
        return np.array([[s.count(w) / (len(s) + 1) for w in WORDS[: self.words]] for s in split])


class SparseShares(WordShares):
    yields = "sparse"

    def transform(self, texts):
        return sparse.csr_array(super().transform(texts))


@dataclass
class Logistic:
    strength: float = 100.0
    accepts = ("dense", "sparse")

    def fit(self, features, rows):
        from sklearn.linear_model import LogisticRegression

        model = LogisticRegression(C=self.strength).fit(features, list(rows["label"]))
        weights = np.c_[model.coef_, model.intercept_]
        self.weights = np.r_[0 * weights, weights] if len(weights) == 1 else weights

    def predict_proba(self, features):
        return softmax(features @ self.weights[:, :-1].T + self.weights[:, -1], axis=1)

    def save(self, folder):
        (folder / "weights.json").write_text(json.dumps(self.weights.tolist()))

    def load(self, folder):
        self.weights = np.array(json.loads((folder / "weights.json").read_text()))
