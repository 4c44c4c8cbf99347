"""Detectors made of detectors: a soft vote, a stack, and a gate."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from tasklab.context import Context, current, using
from tasklab.data.rows import Dataset, numbers, with_column
from tasklab.data.task import BINARY, HUMAN, Task
from tasklab.detectors import components
from tasklab.detectors.base import Detector, Spans
from tasklab.detectors.combining import Combiner, fit_logistic
from tasklab.detectors.description import Description, Part
from tasklab.detectors.inner import InnerFolds, inner_fit, out_of_fold
from tasklab.errors import require
from tasklab.util.settings import POSITIVE, list_of, setting, whole_numbers

# A member that is sure of a human leaves the generators nothing to share.
_LEAST_SHARE = 1e-300


@dataclass(frozen=True)
class Member:
    name: str
    detector: Detector
    trainer: Mapping[str, Any] = field(default_factory=dict)
    """The `trainer.*` keys that it sets for itself."""

    def context(self) -> dict[str, Any]:
        return {"trainer": {**current().trainer, **self.trainer}}


@dataclass
class Ensemble(Detector):
    members: list[Member]

    kind: ClassVar[str]

    def _settings(self) -> dict[str, Any]:
        return {}

    def combine(self, members: Sequence[np.ndarray]) -> np.ndarray:
        """Unless it has `probabilities` of its own."""
        raise NotImplementedError

    def describe(self) -> Description:
        members = []
        for member in self.members:
            with using(**member.context()):
                members.append(member.detector.describe())
                members[-1].trainer = components.deciding_trainer_keys(member.detector.parts())
        settings = {"members": [member.name for member in self.members], **self._settings()}
        method = Part(self.kind, whole_numbers(settings), {}, "")
        return Description(all(m.normalise for m in members), ensemble=method, members=members)

    def title(self) -> str:
        return f"{self.kind}({','.join(member.detector.title() for member in self.members)})"

    def parts(self) -> list[object]:
        return [part for member in self.members for part in member.detector.parts()]

    def uses_gpu(self) -> bool:
        return any(member.detector.uses_gpu() for member in self.members)

    def check(self, task: Task) -> None:
        for member in self.members:
            member.detector.check(task)

    def clone(self) -> Self:
        return replace(
            self, members=[replace(m, detector=m.detector.clone()) for m in self.members]
        )

    def fit(self, rows: Dataset, task: Task) -> None:
        self.task = task
        self._fit_members([(rows, task)] * len(self.members))

    def _fit_members(self, lessons: Sequence[tuple[Dataset, Task]]) -> None:
        """Each member on its own rows and task."""
        for number, (member, lesson) in enumerate(zip(self.members, lessons, strict=True), 1):
            with inner_fit(f"member{number}", log=Context.log, **member.context()):
                member.detector.fit(*lesson)

    def probabilities(self, texts: list[str], spans: Spans | None = None) -> np.ndarray:
        return self.combine([m.detector.probabilities(texts, spans) for m in self.members])

    def save(self, folder: Path) -> None:
        for number, member in enumerate(self.members):
            member.detector.save(folder / "members" / str(number))
        self._save_own(folder)

    def _save_own(self, folder: Path, **details: Any) -> None:
        names = [member.name for member in self.members]
        self._write_manifest(folder, self.kind, members=names, **self._settings(), **details)

    @classmethod
    def restore(cls, manifest: dict[str, Any], members: list[Detector]) -> Self:
        named = [Member(*pair) for pair in zip(manifest["members"], members, strict=True)]
        settings = {f.name: manifest[f.name] for f in fields(cls) if f.name in manifest}
        return cls(**settings | {"members": named})


@dataclass
class Vote(Ensemble):
    """The weighted mean of the members' probabilities."""

    weights: list[float] | None = setting(None, "One for each member.", list_of(POSITIVE))

    kind: ClassVar[str] = "vote"

    def _settings(self) -> dict[str, Any]:
        require(
            len(self.weights or self.members) == len(self.members),
            f"ensemble.weights must be a list of {len(self.members)} numbers, one a member.",
        )
        return {"weights": self.weights}

    def combine(self, members: Sequence[np.ndarray]) -> np.ndarray:
        weights = self.weights or [1.0] * len(members)
        total = sum(weight * vote for weight, vote in zip(weights, members, strict=True))
        return np.asarray(total / sum(weights))

    def save_from(self, saved_members: Sequence[Path], folder: Path) -> None:
        """Save a vote of members that were fitted, and saved, in runs of their own."""
        for number, saved in enumerate(saved_members):
            shutil.copytree(saved, folder / "members" / str(number))
        self._save_own(folder)


@dataclass
class Stack(Ensemble, InnerFolds):
    """A logistic regression on the members' out-of-fold log-odds."""

    c: float = setting(1.0, "The inverse of the regularisation's strength.", POSITIVE)

    kind: ClassVar[str] = "stack"

    def _settings(self) -> dict[str, Any]:
        return {**self.fold_settings(), "c": self.c}

    def check(self, task: Task) -> None:
        task.require_classes("A stack combines classes. For boundaries, use a vote.")
        super().check(task)

    def fit(self, rows: Dataset, task: Task) -> None:
        folds, unseen = self.split(rows, task, "ensemble"), []
        for number, member in enumerate(self.members, 1):
            with inner_fit(f"unseen{number}", **member.context()):
                unseen.append(out_of_fold(member.detector, rows, task, folds))
        self._combiner = fit_logistic(unseen, numbers(rows, "label"), self.c)
        super().fit(rows, task)

    def combine(self, members: Sequence[np.ndarray]) -> np.ndarray:
        return self._combiner(members)

    def report(self) -> dict[str, Any]:
        return {"stack": asdict(self._combiner)}

    def _save_own(self, folder: Path, **details: Any) -> None:
        super()._save_own(folder, combiner=asdict(self._combiner))

    @classmethod
    def restore(cls, manifest: dict[str, Any], members: list[Detector]) -> Self:
        detector = super().restore(manifest, members)
        detector._combiner = Combiner(**manifest["combiner"])
        return detector


@dataclass
class Gate(Ensemble):
    """One member tells human from machine, and a second, if there are several, names the machine.

    What tells generators apart is too particular to them to be trusted with an accusation. The
    label is still the likeliest class, so doubt about the generator can spare a text.
    """

    kind: ClassVar[str] = "gate"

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
        lessons = [(collapsed, BINARY), (rows, task)][: 1 if task.is_binary else 2]
        self.members = self.members[: len(lessons)]
        self._fit_members(lessons)

    def combine(self, members: Sequence[np.ndarray]) -> np.ndarray:
        if len(members) == 1:
            return members[0]
        sides, generators = members[0], members[1][:, HUMAN + 1 :].clip(min=_LEAST_SHARE)
        shares = generators / generators.sum(axis=1, keepdims=True)
        return np.hstack([sides[:, [HUMAN]], sides[:, [HUMAN + 1]] * shares])

    def report(self) -> dict[str, Any]:
        return self.members[0].detector.report()
