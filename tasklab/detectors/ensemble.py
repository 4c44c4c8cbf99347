"""Detectors made of detectors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from tasklab.context import Context, current, using
from tasklab.data.rows import Dataset, column, numbers, take, with_column
from tasklab.data.task import BINARY, BOUNDARY, HUMAN, Task
from tasklab.detectors import components
from tasklab.detectors.base import Detector, Spans
from tasklab.detectors.boundary import fit_powers, product
from tasklab.detectors.calibrated import InnerFolds, combine, fit_logistic, inner_fit, out_of_fold
from tasklab.detectors.description import Description, Part
from tasklab.detectors.passages import FromWords, ScoredWords
from tasklab.errors import require
from tasklab.text.normalise import normalise
from tasklab.text.segments import languages_in
from tasklab.util.settings import POSITIVE, TEXT, list_of, setting, whole_numbers
from tasklab.util.texts import per_text

# A member that is sure of a human leaves the generators nothing to share.
_LEAST_SHARE = 1e-300


@dataclass(frozen=True)
class Member:
    name: str
    detector: Detector
    trainer: Mapping[str, Any] = field(default_factory=dict)
    """The `trainer.*` keys that it sets for itself."""
    seed: int | None = None
    """If it is not the ensemble's."""

    def context(self) -> dict[str, Any]:
        seed = current().seed if self.seed is None else self.seed
        return {"trainer": {**current().trainer, **self.trainer}, "seed": seed}


@dataclass
class Ensemble(Detector):
    members: list[Member]

    def inner(self) -> list[Detector]:
        return [member.detector for member in self.members]

    def settings(self) -> dict[str, Any]:
        return {"members": [member.name for member in self.members]}

    def describe(self) -> Description:
        members = []
        for member in self.members:
            with using(**member.context()):
                members.append(member.detector.describe())
                members[-1].trainer = components.deciding_trainer_keys(member.detector.parts())
                members[-1].trainer |= {} if member.seed is None else {"seed": member.seed}
        method = Part(self.kind, whole_numbers(self.settings()), {}, "")
        return Description(all(m.normalise for m in members), ensemble=method, members=members)

    def title(self) -> str:
        return f"{self.kind}({','.join(member.title() for member in self.inner())})"

    def clone(self) -> Self:
        return replace(
            self, members=[replace(m, detector=m.detector.clone()) for m in self.members]
        )

    def fit(self, rows: Dataset, task: Task) -> None:
        self.task = task
        self._fit_members([(rows, task)] * len(self.members))

    def _fit_members(self, training_sets: Sequence[tuple[Dataset, Task]]) -> None:
        """Each member on its own rows and task."""
        for number, member in enumerate(self.members, 1):
            with inner_fit(f"member{number}", log=Context.log, **member.context()):
                member.detector.fit(*training_sets[number - 1])

    def probabilities(self, texts: list[str], spans: Spans | None = None) -> np.ndarray:
        return self.combine([member.probabilities(texts, spans) for member in self.inner()])

    def combine(self, members: Sequence[np.ndarray]) -> np.ndarray:
        """Its own probabilities, from each member's."""
        raise NotImplementedError

    def save(self, folder: Path) -> None:
        for number, member in enumerate(self.inner()):
            member.save(folder / "members" / str(number))
        self.write_manifest(folder, **self.settings())


@dataclass
class WeightedEnsemble(Ensemble):
    weights: list[float] | None = setting(
        None, "For `vote` and `words`: a weight for each member.", list_of(POSITIVE)
    )

    def settings(self) -> dict[str, Any]:
        require(
            len(self.weights or self.members) == len(self.members),
            f"ensemble.weights must be a list of {len(self.members)} numbers, one a member.",
        )
        return super().settings() | {"weights": self.weights}


@dataclass
class Vote(WeightedEnsemble):
    """The weighted mean of the members' probabilities."""

    kind = "vote"

    def combine(self, members: Sequence[np.ndarray]) -> np.ndarray:
        weights = self.weights or [1.0] * len(members)
        total = sum(weight * vote for weight, vote in zip(weights, members, strict=True))
        return np.asarray(total / sum(weights))


@dataclass
class Words(FromWords, WeightedEnsemble):
    """The weighted sum of the members' log-odds for each word."""

    kind = "words"

    def check(self, task: Task) -> None:
        require(
            all(member.finds_passages() for member in self.inner()),
            "Each member of ensemble.method=words must score words, as general_fast does.",
        )
        super().check(task)

    def score_words(self, texts: list[str]) -> list[ScoredWords]:
        weights = self.weights or [1.0] * len(self.members)
        by_text = zip(*(member.score_words(texts) or [] for member in self.inner()), strict=True)
        return [
            replace(own[0], log_odds=np.dot(weights, [words.log_odds for words in own]))
            for own in by_text
        ]


@dataclass
class Fallback(Ensemble):
    """Its first member learns and answers some languages, and its second any text.

    Up to 0.2.0 it could go by topic instead, and such detectors are still opened.
    """

    languages: list[str] | None = setting(
        None, "For `fallback`: the first member's languages, such as `[en]`.", list_of(TEXT)
    )

    kind = "fallback"

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"languages": self.languages}

    def check(self, task: Task) -> None:
        require(
            len(self.members) == 2 and self.languages,
            "A fallback has two members: one for ensemble.languages, and one for any other.",
        )
        super().check(task)

    def fit(self, rows: Dataset, task: Task) -> None:
        self.task = task
        familiar = take(rows, np.flatnonzero(self._familiarity(column(rows, "text"))))
        if len(set(numbers(familiar, "label"))) < 2:
            self.members = self.members[-1:]
        self._fit_members([(familiar, task), (rows, task)][-len(self.members) :])

    def probabilities(self, texts: list[str], spans: Spans | None = None) -> np.ndarray:
        if len(self.members) == 1:
            return self.members[0].detector.probabilities(texts, spans)
        first, rows_each = self._familiarity(texts), 1 if spans is None else list(map(len, spans))
        total = self.task.blank(len(np.repeat(first, rows_each)))
        total[:] = 0
        for member, of_texts in zip(self.inner(), (first, 1 - first), strict=True):
            # A member is asked only about the texts for which it counts.
            if asked := np.flatnonzero(of_texts).tolist():
                own_spans, weights = spans and [spans[n] for n in asked], of_texts.repeat(rows_each)
                own = member.probabilities([texts[n] for n in asked], own_spans)
                total[weights > 0] += (own.T * weights[weights > 0]).T
        return total

    def _familiarity(self, texts: list[str]) -> np.ndarray:
        """The first member's weight for each text."""
        if self.languages:
            written_in = per_text("languages", texts, partial(map, languages_in))
            return np.array([bool(own) and own <= {*self.languages} for own in written_in], float)
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        from tasklab.features.stylometry import words_of

        topic, shares = set(self.learnt["topic"]), []
        for words in map(words_of, map(normalise, texts)):
            content = [w for w in words if len(w) > 2 and w not in ENGLISH_STOP_WORDS]
            shares.append(sum(word in topic for word in content) / max(1, len(content)))
        return np.asarray(np.interp(shares, self.learnt["bounds"], [0, 1]))


@dataclass
class Stack(Ensemble, InnerFolds):
    """A logistic regression on the members' out-of-fold log-odds."""

    c: float = setting(1.0, "The inverse of the regularisation's strength.", POSITIVE)

    kind = "stack"

    def settings(self) -> dict[str, Any]:
        return super().settings() | self.fold_settings() | {"c": self.c}

    def check(self, task: Task) -> None:
        task.require_classes(
            "A stack combines classes. For boundaries, use ensemble.method=product."
        )
        super().check(task)

    def fit(self, rows: Dataset, task: Task) -> None:
        folds, unseen = self.split(rows, task, "ensemble"), []
        for number, member in enumerate(self.members, 1):
            with inner_fit(f"unseen{number}", **member.context()):
                unseen.append(out_of_fold(member.detector, rows, task, folds))
        self.learnt = {"combiner": self._combiner(unseen, numbers(rows, "label"))}
        super().fit(rows, task)

    def _combiner(self, unseen: Sequence[np.ndarray], labels: np.ndarray) -> Any:
        return fit_logistic(unseen, labels, self.c)

    def follows_class_shares(self) -> bool:
        return True

    def gives_probabilities(self) -> bool:
        return True

    def combine(self, members: Sequence[np.ndarray]) -> np.ndarray:
        return combine(self.learnt["combiner"], members)

    def report(self) -> dict[str, Any]:
        return {self.kind: self.learnt["combiner"]}


@dataclass
class Product(Stack):
    """A stack for boundaries: the members' chances of each one are multiplied, each to a power."""

    kind = "product"

    def check(self, task: Task) -> None:
        require(task == BOUNDARY, "A product combines boundaries. For classes, use a stack.")
        Ensemble.check(self, task)

    def follows_class_shares(self) -> bool:
        return False

    def _combiner(self, unseen: Sequence[np.ndarray], labels: np.ndarray) -> Any:
        return {"powers": fit_powers(unseen, labels)}

    def probabilities(self, texts: list[str], spans: Spans | None = None) -> np.ndarray:
        if spans is None:
            return super().probabilities(texts)
        # Their words stand alone, and so give no boundary.
        return Vote(self.members).probabilities(texts, spans)

    def combine(self, members: Sequence[np.ndarray]) -> np.ndarray:
        return product(members, self.learnt["combiner"]["powers"])


@dataclass
class Gate(Ensemble):
    """One member tells human from machine, and a second, if there are several, names the machine.

    What tells generators apart is too particular to them to decide whether a text is flagged. A
    text is labelled human if its machine probability is split so that no generator beats human.
    """

    kind = "gate"

    def check(self, task: Task) -> None:
        task.require_classes("A gate labels whole texts. Use +experiment=boundary.")
        require(
            len(self.members) == 2,
            "A gate has two members: one tells human from machine, and one names the generator.",
        )
        self.members[0].detector.check(BINARY)
        if not task.is_binary:
            self.members[1].detector.check(task)

    def fit(self, rows: Dataset, task: Task) -> None:
        self.task = task
        collapsed = with_column(rows, "label", (numbers(rows, "label") != HUMAN).astype(int))
        training_sets = [(collapsed, BINARY), (rows, task)][: 1 if task.is_binary else 2]
        self.members = self.members[: len(training_sets)]
        self._fit_members(training_sets)

    def combine(self, members: Sequence[np.ndarray]) -> np.ndarray:
        if len(members) == 1:
            return members[0]
        sides, generators = members[0], members[1][:, HUMAN + 1 :].clip(min=_LEAST_SHARE)
        shares = generators / generators.sum(axis=1, keepdims=True)
        return np.hstack([sides[:, [HUMAN]], sides[:, [HUMAN + 1]] * shares])

    def report(self) -> dict[str, Any]:
        return self.members[0].detector.report()


@dataclass
class ByTask(Ensemble):
    """Only one member is used: that for two classes, for more classes, or for boundaries."""

    kind = "by_task"

    def position(self, task: Task) -> int:
        position = 2 if task == BOUNDARY else int(not task.is_binary)
        require(
            len(self.members) in (1, 3),
            "ensemble.method=by_task, as in `best`, has three members: for two classes, for more, "
            "and for boundaries. For a gate, use +experiment=gate.",
        )
        return position % len(self.members)

    def check(self, task: Task) -> None:
        # Now, so that the models of the others are never fetched.
        self.members = [self.members[self.position(task)]]
        super().check(task)

    def combine(self, members: Sequence[np.ndarray]) -> np.ndarray:
        return members[0]


ENSEMBLES: dict[str, type[Ensemble]] = {
    cls.kind: cls for cls in (Vote, Words, Fallback, Stack, Product, Gate, ByTask)
}
