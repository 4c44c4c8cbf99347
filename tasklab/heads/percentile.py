"""Small networks, whose score is set against human texts of its length from unseen sources."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar, cast

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy.special import logit, ndtr, ndtri

from tasklab.context import current
from tasklab.contracts import Form, Tokens
from tasklab.data.corpus import partition
from tasklab.data.rows import Dataset, column, numbers
from tasklab.data.task import HUMAN
from tasklab.errors import require, suggestion
from tasklab.evaluation.calibration import HumanScale
from tasklab.heads.threshold import probabilities_of
from tasklab.util.files import read_json, write_json
from tasklab.util.settings import Rule, number, setting, whole

_WEIGHTS = ("hidden", "output", "hidden_bias", "output_bias")
_WEIGHT_PENALTY, _LEARNING_RATE = 0.5, 2e-3
_MOST_FOLDS, _RANDOM_FOLDS = 10, 5
# No single measure may decide alone.
_LARGEST_DEVIATION = 4
# In standard deviations: how much less the fixed signal counts than the learnt score.
_SIGNAL_OFFSET = 0.5
# Log-odds for each standard deviation beyond the threshold.
_SLOPE = 2.0
# Beyond this, a few thousand human texts say nothing.
_HIGHEST_PERCENTILE = 99.9
TARGET_FPR = partial(setting, 0.01, rule=number(0.001, 0.5))
_NAMES = Rule(
    "a list of the names of features",
    # The configs of 0.2.0's runs, such as that of `general`, hold columns' numbers.
    lambda value: isinstance(value, list) and all(type(name) in (str, int) for name in value),
)


def note_too_few(humans: int, target_fpr: float, key: str) -> None:
    if humans < 1 / target_fpr:
        current().note(f"{key}: too few human rows to set a threshold for {target_fpr:.1%}.")


def flagging_top(deviations: np.ndarray, target_fpr: float) -> np.ndarray:
    """Probabilities that flag that share of human texts, whose deviations are standard normal."""
    return probabilities_of(_SLOPE * (deviations + ndtri(target_fpr)))


def percentiles_of(scores: np.ndarray, target_fpr: float) -> np.ndarray:
    shares = ndtr(logit(scores) / _SLOPE - ndtri(target_fpr))
    # Rounded down, so that no text reads as over the threshold unless it is flagged.
    return np.asarray(np.minimum(np.floor(1000 * shares) / 10, _HIGHEST_PERCENTILE))


@dataclass
class Percentile:
    """It takes a row for a text and then one for each prefix, with the log length in column 0."""

    target_fpr: float = TARGET_FPR("The share of human texts to flag.")
    signal: list[str | int] = setting(
        ["quantile", "mattr", "word_length"],
        "Features whose sum can flag a text on its own.",
        _NAMES,
    )
    hidden_size: int = setting(64, "The width of the hidden layers.", whole())
    epochs: int = setting(12, "The number of epochs.", whole())
    noise: float = setting(
        0.4, "The standard deviation of the noise added in training.", number(0, 10)
    )

    accepts: ClassVar[tuple[Form, ...]] = ("tokens",)
    is_binary: ClassVar[bool] = True
    sets_threshold: ClassVar[bool] = True
    version: ClassVar[int] = 1
    _names = cast(Sequence[str], ())

    def name_columns(self, names: list[str] | None) -> None:
        self._names = names or []

    def fit(self, features: Sequence[Tokens], rows: Dataset) -> None:
        require(
            all(len(text.offsets) and not text.offsets[:, 0].any() for text in features),
            "head=percentile needs features=profile with profile.openings=true.",
        )
        note_too_few((numbers(rows, "label") == HUMAN).sum(), self.target_fpr, "head=percentile")
        sizes = [len(text.values) for text in features]
        values = np.concatenate([text.values for text in features])
        columns = (self._column_of(name, values.shape[1]) for name in self.signal)
        self._columns = list(dict.fromkeys(columns))
        is_human = np.repeat(numbers(rows, "label") == HUMAN, sizes)
        is_whole = np.isin(np.arange(len(values)), np.cumsum(sizes) - sizes)
        folds = np.repeat(_folds(rows), sizes)
        self._arrays = {"mean": values[is_whole].mean(0), "scale": values[is_whole].std(0) + 1e-6}
        inputs, networks, held_out = self._inputs(values), [], np.empty(len(values))
        for fold in np.unique(folds):
            train = is_whole & (folds != fold)
            networks.append(self._network(inputs[train], ~is_human[train]))
            held_out[folds == fold] = _log_odds(inputs[folds == fold], *networks[-1])
        for name, weights in zip(_WEIGHTS, zip(*networks, strict=True), strict=True):
            self._arrays[name] = np.stack(weights)
        self._scales: dict[str, HumanScale] = {}
        self._deviations(values[is_human], held_out[is_human])

    def predict_proba(self, features: Sequence[Tokens]) -> np.ndarray:
        values = np.stack([text.values[0] for text in features])
        networks = zip(*(self._arrays[name] for name in _WEIGHTS), strict=True)
        learnt = np.mean([_log_odds(self._inputs(values), *network) for network in networks], 0)
        # A text of one token or none is evidence of nothing.
        deviations = np.where(values[:, 0] == 0, 0, self._deviations(values, learnt))
        return flagging_top(deviations, self.target_fpr)

    def percentiles(self, scores: np.ndarray) -> np.ndarray:
        return percentiles_of(scores, self.target_fpr)

    def save(self, folder: Path) -> None:
        save_file(self._arrays, folder / "networks.safetensors")
        write_json(folder / "scales.json", {name: vars(s) for name, s in self._scales.items()})

    def load(self, folder: Path) -> None:
        self._arrays = load_file(folder / "networks.safetensors")
        self._scales = {n: HumanScale(**s) for n, s in read_json(folder / "scales.json").items()}
        self._columns = [int(name.split()[1]) for name in self._scales if name.startswith("column")]

    def _column_of(self, feature: str | int, width: int) -> int:
        require(
            feature in (*self._names, *range(width)),
            f"head.signal: no feature is called {feature!r}."
            + suggestion(str(feature), self._names),
        )
        return feature if isinstance(feature, int) else self._names.index(feature)

    def _deviations(self, values: np.ndarray, learnt: np.ndarray) -> np.ndarray:
        """The first call, with the human training rows, sets each scale."""
        lengths = values[:, 0].astype(np.float64)

        def scaled(name: str, scores: np.ndarray) -> np.ndarray:
            if name not in self._scales:
                self._scales[name] = HumanScale.of(scores, lengths)
            return self._scales[name].deviations(scores, lengths)

        of_networks = scaled("learnt", learnt)
        if not self._columns:
            return of_networks
        columns = np.array([scaled(f"column {n}", values[:, n]) for n in self._columns])
        signal = scaled("signal", columns.clip(-_LARGEST_DEVIATION, _LARGEST_DEVIATION).sum(0))
        return scaled("either", np.logaddexp(2 * of_networks, 2 * (signal - _SIGNAL_OFFSET)) / 2)

    def _inputs(self, values: np.ndarray) -> np.ndarray:
        scaled = (values - self._arrays["mean"]) / self._arrays["scale"]
        return np.asarray(scaled.clip(-_LARGEST_DEVIATION, _LARGEST_DEVIATION))

    def _network(self, inputs: np.ndarray, is_machine: np.ndarray) -> list[np.ndarray]:
        from sklearn.neural_network import MLPClassifier

        random, size = np.random.RandomState(current().seed), min(128, len(inputs))
        network = MLPClassifier(
            [self.hidden_size],
            alpha=_WEIGHT_PENALTY,
            batch_size=size,
            learning_rate_init=_LEARNING_RATE,
            random_state=random,
        )
        for _ in range(self.epochs):
            noisy = inputs + self.noise * random.standard_normal(inputs.shape).astype(inputs.dtype)
            network.partial_fit(noisy, is_machine, classes=[False, True])
        return [*network.coefs_, *network.intercepts_]


def _log_odds(inputs: np.ndarray, *network: np.ndarray) -> np.ndarray:
    hidden, output, hidden_bias, output_bias = network
    states = np.maximum(inputs.astype(np.float64) @ hidden + hidden_bias, 0)
    return np.asarray(states @ output + output_bias)[:, 0]


def _folds(rows: Dataset) -> np.ndarray:
    """Whole sources, if at least three have both sides. Otherwise whole units."""
    labels = numbers(rows, "label")
    names = [(name or "").casefold() for name in column(rows, "source")]
    sources = np.unique(names, return_inverse=True)[1]
    if len(set(sources[labels == HUMAN]) & set(sources[labels != HUMAN])) >= 3:
        folds = sources % _MOST_FOLDS
    else:
        current().note(
            "head=percentile: fewer than three sources have both human and machine rows, so its "
            "threshold comes from random folds, and may not hold in another domain."
        )
        folds = partition(labels, numbers(rows, "unit"), [1] * _RANDOM_FOLDS, current().split_seed)
    require(len(set(folds)) > 1, "head=percentile needs more independent training rows.")
    return np.asarray(folds)
