"""Wrappers that correct a detector's probabilities, from its predictions on inner folds."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self, TypedDict

import numpy as np
from msgspec import structs
from scipy.optimize import brentq
from scipy.special import expit, softmax

from tasklab.context import Context, current, using
from tasklab.data.corpus import hold_out, partition
from tasklab.data.rows import Dataset, column, numbers, take
from tasklab.data.task import HUMAN, Task
from tasklab.detectors.base import Detector, Spans, Statistics, span_texts
from tasklab.detectors.description import Description
from tasklab.detectors.passages import ScoredWords, strongest
from tasklab.errors import UserError, require
from tasklab.evaluation.calibration import HumanScale, fit_sharpness
from tasklab.evaluation.folds import Fold, HeldOut, Scheme, Stratified, cross_predict
from tasklab.heads.percentile import TARGET_FPR, flagging_top, note_too_few, percentiles_of
from tasklab.text.segments import Span, count_words
from tasklab.util.seeds import seed_libraries
from tasklab.util.settings import TEXT, Rule, choice, list_of, number, setting, whole

# Far below any probability that still orders texts, and it keeps the logarithm of 0 finite.
_FLOOR = 1e-30
_MAX_ITERATIONS = 2000
# Up to this ratio between the classes, a threshold moves by less than its estimate would err.
_EVEN_RATIO = 1.25
_BALANCING_FOLDS = 3
# Of the rarer side: the fewest units that inner folds need, and the scored rows that suffice.
_FEWEST_UNITS, _ENOUGH_ROWS = 6, 200
_PREFIX_WORDS = (16, 32, 64, 128, 256)
# A length gets a scale of its own from this many texts. Fewer prefixes would only blur the one.
_FEWEST_FOR_PREFIXES = 300
# For a detector that scores words: the lengths of its scale.
_SCALE_WORDS = 2 ** np.arange(4, 14)
_FEWEST_SOURCES = 3
# Trees may tie the highest human scores, which leaves the scale no slope above them. The top
# quantile is then raised by this much, in log-odds.
_ABOVE_TIES = 1.0
_HELD_OUT = Rule(
    "a share between 0 and 1, or a list of sources",
    lambda value: number(0.01, 1).allows(value) or list_of(TEXT).allows(value),
)


@contextmanager
def inner_fit(name: str, **changes: Any) -> Iterator[None]:
    """It has its own checkpoints, and starts from the seed, as a run of its own would."""
    outer = current()
    checkpoints = outer.checkpoint_dir and outer.checkpoint_dir / name
    seed_libraries(changes.get("seed", outer.seed))
    with using(stage=f"{outer.stage}/{name}", checkpoint_dir=checkpoints, **changes):
        yield


@dataclass(kw_only=True)
class InnerFolds:
    cv: str = setting(
        "stratified", "The inner folds.", choice("stratified", "by_source", "by_model")
    )
    folds: int = setting(3, "The number of `stratified` folds.", whole(2))

    def fold_settings(self) -> dict[str, Any]:
        return {"cv": self.cv} | ({"folds": self.folds} if self.cv == "stratified" else {})

    def split(self, rows: Dataset, task: Task, node: str) -> list[Fold]:
        is_random = self.cv == "stratified"
        scheme: Scheme = Stratified(self.folds) if is_random else HeldOut(self.cv[len("by_") :])
        try:
            return scheme.split(rows, task)
        except UserError as error:
            raise UserError(
                f"The inner folds ({node}.cv, {node}.folds) cannot be made from the "
                f"training rows of {current().stage}. {error}"
            ) from error


def fitted_copy(template: Detector, rows: Dataset, task: Task, name: str) -> Detector:
    detector = template.clone()
    with inner_fit(name, log=Context.log):
        detector.fit(rows, task)
    return detector


def out_of_fold(template: Detector, rows: Dataset, task: Task, folds: list[Fold]) -> np.ndarray:
    """Each row's probabilities, from a copy of `template` that never saw it."""

    def predict(number: int, fold: Fold) -> np.ndarray:
        detector = fitted_copy(template, take(rows, fold.train), task, f"inner{number}")
        return detector.probabilities(column(take(rows, fold.scored), "text"))

    return cross_predict(task, folds, predict)


class Combiner(TypedDict):
    """A logistic regression from detectors' probabilities to new ones."""

    classes: list[int]
    """Those with training rows. The others keep probability 0."""
    weights: list[list[float]]
    biases: list[float]


def combine(combiner: Combiner, members: Sequence[np.ndarray]) -> np.ndarray:
    classes, probabilities = combiner["classes"], np.zeros_like(members[0])
    logits = _log_odds(members, classes) @ np.array(combiner["weights"]).T + combiner["biases"]
    probabilities[:, classes] = softmax(np.pad(logits, ((0, 0), (1, 0))), axis=1)
    return probabilities


def _log_odds(members: Sequence[np.ndarray], classes: list[int]) -> np.ndarray:
    """Of each class against the first."""
    logs = [np.log(probabilities[:, classes].clip(min=_FLOOR)) for probabilities in members]
    return np.hstack([member[:, 1:] - member[:, [HUMAN]] for member in logs])


def fit_logistic(members: Sequence[np.ndarray], labels: np.ndarray, c: float) -> Combiner:
    from sklearn.linear_model import LogisticRegression

    classes = np.unique(labels).tolist()
    fitted = LogisticRegression(C=c, max_iter=_MAX_ITERATIONS)
    fitted.fit(_log_odds(members, classes), labels)
    weights, biases = fitted.coef_, fitted.intercept_
    if len(classes) > 2:
        weights, biases = weights[1:] - weights[0], biases[1:] - biases[0]
    return Combiner(classes=classes, weights=weights.tolist(), biases=biases.tolist())


def fit_temperature(probabilities: np.ndarray, labels: np.ndarray) -> Combiner:
    classes, positions = np.unique(labels, return_inverse=True)
    logits = np.pad(_log_odds([probabilities], classes.tolist()), ((0, 0), (1, 0)))
    weights = fit_sharpness(logits, positions) * np.eye(len(classes) - 1)
    return Combiner(classes=classes.tolist(), weights=weights.tolist(), biases=[0.0] * len(weights))


def _machine_log_odds(probabilities: np.ndarray) -> np.ndarray:
    machine, human = probabilities[:, HUMAN + 1 :].sum(axis=1), probabilities[:, HUMAN]
    return np.asarray(np.log(machine.clip(min=_FLOOR) / human.clip(min=_FLOOR)))


@dataclass
class Wrapper(Detector):
    """A detector that changes how another is fitted, or corrects its probabilities."""

    detector: Detector

    kind = "calibrated"

    def inner(self) -> list[Detector]:
        return [self.detector]

    def title(self) -> str:
        return self.detector.title()

    def describe(self) -> Description:
        return self.detector.describe()

    def clone(self) -> Self:
        return replace(self, detector=self.detector.clone())

    def probabilities(self, texts: list[str], spans: Spans | None = None) -> np.ndarray:
        plain = self.detector.probabilities(texts, spans)
        return combine(self.learnt["combiner"], [plain]) if "combiner" in self.learnt else plain

    def last_statistics(self) -> Statistics | None:
        return self.detector.last_statistics()

    def score_words(self, texts: list[str]) -> list[ScoredWords] | None:
        return self.detector.score_words(texts)

    def finds_passages(self) -> bool:
        return self.detector.finds_passages()

    def passages(self, texts: list[str]) -> list[list[Span]] | None:
        return self.detector.passages(texts)

    def save(self, folder: Path) -> None:
        """A wrapper that has learnt no correction leaves no trace."""
        self.detector.save(folder / "members" / "0" if self.learnt else folder)
        if self.learnt:
            self.write_manifest(folder, members=["uncalibrated"])


@dataclass
class Calibrated(Wrapper, InnerFolds):
    method: str = setting(
        "none",
        "How to correct the scores.",
        choice("none", "temperature", "sigmoid", "percentile"),
    )
    target_fpr: float = TARGET_FPR("For `percentile`: the share of human texts to flag.")

    held_out: float | list[str] | None = setting(
        None,
        "For `percentile`: hold out this share of rows, or these sources, in place of inner folds.",
        _HELD_OUT,
    )

    def describe(self) -> Description:
        split = {"held_out": self.held_out} if self.held_out else self.fold_settings()
        settings: dict[str, Any] = {"method": self.method, **split}
        if self.method == "percentile":
            settings["target_fpr"] = self.target_fpr
        return structs.replace(self.detector.describe(), calibration=settings)

    def check(self, task: Task) -> None:
        task.require_classes("calibration.method applies to classes, not to boundaries.")
        if self.method == "percentile":
            require(task.is_binary, "calibration.method=percentile tells only human from machine.")
        else:
            require(not self.held_out, "calibration.held_out needs calibration.method=percentile.")
        super().check(task)

    def follows_class_shares(self) -> bool:
        return self.method == "sigmoid"

    def gives_probabilities(self) -> bool:
        return self.method != "percentile"

    def fit(self, rows: Dataset, task: Task) -> None:
        self.task = task
        self.learnt = {"method": self.method}
        if self.method == "percentile":
            scale = HumanScale.of(*self._fit_and_score_humans(rows))
            for quantiles in scale.quantiles:
                quantiles[-1] += _ABOVE_TIES if np.ptp(quantiles[-2:]) <= 1e-9 else 0
            self.learnt |= {"target_fpr": self.target_fpr, "scale": asdict(scale)}
            return
        folds, labels = self.split(rows, task, "calibration"), numbers(rows, "label")
        # First, so that it is the very detector that a run without calibration fits.
        self.detector.fit(rows, task)
        unseen = out_of_fold(self.detector, rows, task, folds)
        if self.method == "temperature":
            self.learnt["combiner"] = fit_temperature(unseen, labels)
        else:
            self.learnt["combiner"] = fit_logistic([unseen], labels, c=1.0)

    def _fit_and_score_humans(self, rows: Dataset) -> np.ndarray:
        """The log-odds and the log lengths of human texts, each from a fit that never saw it."""
        is_human, samples = numbers(rows, "label") == HUMAN, []
        if self.held_out:
            train, scored = self._split_once(rows, is_human)
            self.detector.fit(take(rows, train), self.task)
            trials, count = iter([(self.detector, scored)]), is_human[scored].sum()
        else:
            folds, count = self.split(rows, self.task, "calibration"), is_human.sum()
            self.detector.fit(rows, self.task)
            trials = (
                (fitted_copy(self.detector, take(rows, f.train), self.task, f"inner{n}"), f.scored)
                for n, f in enumerate(folds, 1)
                if is_human[f.scored].any()
            )
        note_too_few(count, self.target_fpr, "calibration.method=percentile")
        for detector, scored in trials:
            humans = take(rows, scored[is_human[scored]])
            texts = column(humans, "text")
            if (words := detector.score_words(texts)) is not None:
                samples.append(_at_every_length(words, column(humans, "source")))
                continue
            if count >= _FEWEST_FOR_PREFIXES:
                texts += [prefix for text in texts for prefix in _prefixes(text)]
            samples.append([_machine_log_odds(detector.probabilities(texts)), _log_lengths(texts)])
        return np.hstack(samples)

    def _split_once(self, rows: Dataset, is_human: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A share is of whole sources where there are enough, since only such a scale carries."""
        key, sources = "calibration.held_out", np.array([s or "" for s in column(rows, "source")])
        if isinstance(self.held_out, float):
            by_source = len(set(sources[is_human])) >= _FEWEST_SOURCES
            if not by_source:
                current().note(
                    f"{key}: fewer than three sources have human rows, so the threshold comes "
                    "from random rows, and may not hold in another domain."
                )
            units = (
                np.unique(sources, return_inverse=True)[1] if by_source else numbers(rows, "unit")
            )
            train, scored = hold_out(1 * ~is_human, units, self.held_out, current().split_seed, key)
        else:
            is_held = np.isin(sources, self.held_out or [])
            train, scored = np.flatnonzero(~is_held), np.flatnonzero(is_held)
        require(
            is_human[scored].any() and len(set(is_human[train])) == 2,
            f"{key}={self.held_out} must hold out some human rows, and leave both classes to train "
            f"on. The sources are: {', '.join(sorted(set(sources) - {''})) or 'none'}.",
        )
        return train, scored

    def probabilities(self, texts: list[str], spans: Spans | None = None) -> np.ndarray:
        probabilities = super().probabilities(texts, spans)
        if self.method != "percentile":
            return probabilities
        if spans is not None:
            texts = span_texts(texts, spans)
        scale = HumanScale(**self.learnt["scale"])
        deviations = scale.deviations(_machine_log_odds(probabilities), _log_lengths(texts))
        return flagging_top(deviations, self.target_fpr)

    def percentiles(self, probabilities: np.ndarray) -> np.ndarray | None:
        if self.method != "percentile":
            return None
        return percentiles_of(self.task.machine_scores(probabilities), self.target_fpr)

    def last_statistics(self) -> Statistics | None:
        # A scale by length changes the order of the texts.
        return None if self.method == "percentile" else super().last_statistics()

    def report(self) -> dict[str, Any]:
        own = {"calibration": self.learnt["combiner"]} if "combiner" in self.learnt else {}
        return own | {"uncalibrated": self.detector.report()}


@dataclass
class Balanced(Wrapper):
    """Moves a threshold to where as many human rows as machine rows would have put it.

    Class weights or the ratio of the classes do not suffice: how far a head leans to the larger
    class depends on the head. So the shift is measured, on rows that it has not seen. With several
    generators, the humans may count as much as the commonest one, or up to all of them together.
    """

    def fit(self, rows: Dataset, task: Task) -> None:
        self.task = task
        self.detector.fit(rows, task)
        classes, counts = np.unique(numbers(rows, "label"), return_counts=True)
        if classes[0] != HUMAN or len(classes) < 2:
            return
        humans, machines = counts[0], counts[1:].sum()
        even = np.clip(humans, counts[1:].max(), machines)
        if max(ratio := even / humans, 1 / ratio) > _EVEN_RATIO:
            shift = self._measured_shift(rows, even / machines)
            biases = [-float(np.log(ratio)) if shift is None else shift] * (len(classes) - 1)
            weights = np.eye(len(biases)).tolist()
            combiner = Combiner(classes=classes.tolist(), weights=weights, biases=biases)
            self.learnt = {"method": "balance", "combiner": combiner}

    def _measured_shift(self, rows: Dataset, human_weight: float) -> float | None:
        """The log-odds to add, under which both sides' expected errors weigh the same."""
        labels, units = numbers(rows, "label"), numbers(rows, "unit")
        is_human = labels == HUMAN
        if min(len(np.unique(units[side])) for side in (is_human, ~is_human)) < _FEWEST_UNITS:
            return None
        parts = partition(labels, units, [1] * _BALANCING_FOLDS, current().split_seed)
        log_odds = np.full(len(rows), np.nan)
        for part in np.unique(parts):
            train, scored = np.flatnonzero(parts != part), np.flatnonzero(parts == part)
            trial = fitted_copy(self.detector, take(rows, train), self.task, f"balance{part + 1}")
            texts = column(take(rows, scored), "text")
            log_odds[scored] = _machine_log_odds(trial.probabilities(texts))
            human, machine = (log_odds[side & (parts <= part)] for side in (is_human, ~is_human))
            if min(len(human), len(machine)) >= _ENOUGH_ROWS:
                break

        def excess(shift: float) -> float:
            false_positives, misses = expit(human + shift).mean(), expit(-machine - shift).mean()
            return float(human_weight * false_positives - misses)

        return float(brentq(excess, 2 * np.log(_FLOOR), -2 * np.log(_FLOOR)))

    def report(self) -> dict[str, Any]:
        if not self.learnt:
            return self.detector.report()
        shift = self.learnt["combiner"]["biases"][0]
        remark = (
            "The training classes differ in size. So that this does not set the threshold, "
            f"{shift:+.2f} is added to every text's log-odds of machine."
        )
        return self.detector.report() | {"balance": {"shift": shift, "remark": remark}}


def _at_every_length(texts: Sequence[ScoredWords], sources: Sequence[str | None]) -> Any:
    """A long text has more chances of a strong stretch, and few training texts are long.

    So the scores of the words are cut to each length, and where too few texts reach it, those of
    one source are joined. Many writers vary more than one, which errs on the side of not flagging.
    """
    random, sizes = np.random.default_rng(0), np.array([len(text.log_odds) for text in texts])
    usable, samples = np.flatnonzero(sizes).tolist(), []
    require(len(usable), "calibration.method=percentile needs human rows that have words.")
    alike = {
        name: np.flatnonzero((np.array(sources) == name) & (sizes > 0)) for name in set(sources)
    }
    for length in _SCALE_WORDS:
        long = np.flatnonzero(sizes >= length)
        firsts = long if len(long) >= _FEWEST_FOR_PREFIXES else usable
        # Twice, since what is joined to a text differs.
        for first in np.resize(firsts, max(2 * len(firsts), _FEWEST_FOR_PREFIXES)).tolist():
            others, parts = alike[sources[first]], [first]
            while (lacking := length - sizes[parts].sum()) > 0:
                parts += random.choice(others, 1 + int(lacking / sizes[others].mean())).tolist()
            joined = np.concatenate([texts[part].log_odds for part in parts])[:length]
            samples.append((strongest(joined)[0], np.log(length)))
    return np.transpose(samples)


def _prefixes(text: str) -> list[str]:
    ends = [word.end() for word in re.finditer(r"\S+", text)]
    return [text[: ends[size - 1]] for size in _PREFIX_WORDS if 1.3 * size < len(ends)]


def _log_lengths(texts: Sequence[str]) -> np.ndarray:
    return np.asarray(np.log([max(1, count_words(text)) for text in texts]))
