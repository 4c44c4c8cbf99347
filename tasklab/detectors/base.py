"""What every detector offers. Evaluation and the commands know nothing else."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence, Set
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from tasklab.context import using
from tasklab.data.formats.documents import check_text
from tasklab.data.formats.records import column_name
from tasklab.data.rows import Dataset
from tasklab.data.task import Task
from tasklab.detectors import components
from tasklab.detectors.description import MANIFEST, Description, Scope
from tasklab.errors import require
from tasklab.text import normalise
from tasklab.text.segments import Span, count_words
from tasklab.util.files import write_json
from tasklab.util.hashing import edits_digest

if TYPE_CHECKING:
    from tasklab.detectors.passages import ScoredWords

FORMAT = 2
# Of all that decides a result besides the components: folds, pipelines, ensembles, metrics and
# baselines. Raise it when any of them changes its behaviour.
PROTOCOL_VERSION = 3

Texts = Any
"""A list of strings, a Series of them, or a DataFrame with a `text` column."""
Spans = Sequence[Sequence[Span]]
"""For each text, some spans of it."""
Statistics = tuple[list[float], int]
"""The scores that a threshold was applied to, and 1 if machines score higher or -1 if lower."""


def current_code() -> str:
    """What stands for tasklab's own code in a hash."""
    edits = edits_digest("**/*.py")
    return f"{PROTOCOL_VERSION}.{normalise.VERSION}" + (f"+{edits}" if edits else "")


class Predictor(ABC):
    """Anything that scores texts."""

    task: Task
    """Known once it is fitted or loaded."""
    scope = Scope()
    context: Mapping[str, Any] = MappingProxyType({})
    """The cache and the device of the run that returned it."""

    @abstractmethod
    def probabilities(self, texts: list[str], spans: Spans | None = None) -> np.ndarray:
        """A row for each text or, with `spans`, for each span. The texts are known to be valid."""

    def percentiles(self, probabilities: np.ndarray) -> np.ndarray | None:
        """The percentage of human texts of like length that score lower, if it knows."""
        return None

    def score_words(self, texts: list[str]) -> "list[ScoredWords] | None":
        """Each word's log-odds of machine, if it has them."""
        return None

    def passages(self, texts: list[str]) -> list[list[Span]] | None:
        """What it would mark in each text, were that flagged. None if it only judges the whole."""
        return None

    def gives_probabilities(self) -> bool:
        """False if it scores by percentile among human texts, or by a text's top passage."""
        return True

    def machine_part_log_odds(self, texts: list[str]) -> np.ndarray | None:
        """If it finds boundaries: the log-odds that each text has one at all."""
        return None

    def predict_proba(self, texts: Texts) -> np.ndarray:
        """A row for each text, within the scope or not, and a column for each of `task.classes`."""
        return self._predict_proba(_checked(texts))

    def _predict_proba(self, checked: list[str]) -> np.ndarray:
        with using(**self.context):
            return self.probabilities(checked) if checked else self.task.blank(0)

    def predict(
        self, texts: Texts, ids: Sequence[int | str] | None = None, *, judge_all: bool = False
    ) -> Any:
        """Rows as in a run's predictions. For a Series or a DataFrame, a DataFrame with its index.

        Unless `judge_all`, a text outside the scope is not judged, and one may have no boundary.
        Without `ids`, a row's id is its position.
        """
        checked = _checked(texts)
        ids = list(_ids_in(texts, len(checked)) if ids is None else ids)
        require(len(ids) == len(checked), "Pass one id for each text.")
        reasons = [None] * len(checked) if judge_all else self.scope.abstentions(checked)
        rows = self.prediction_rows(checked, ids, reasons, judge_all=judge_all)
        if not _is_pandas(texts):
            return rows
        import pandas as pd

        frame = pd.DataFrame([self.task.flat_row(row) for row in rows], index=texts.index)
        return frame.astype({"score": float}) if rows else frame

    def prediction_rows(
        self,
        texts: list[str],
        ids: Sequence[int | str],
        reasons: Sequence[str | None],
        threshold: float | None = None,
        *,
        judge_all: bool = False,
    ) -> list[dict[str, Any]]:
        """A text with a reason is not judged. `threshold` replaces its own, on a row's `score`."""
        judged = [position for position, reason in enumerate(reasons) if reason is None]
        with using(**self.context):
            own, further = self._rows(
                [texts[p] for p in judged], [ids[p] for p in judged], threshold, judge_all
            )
        known = dict(zip(judged, own, strict=True))
        rows = [
            known.get(position)
            or self.task.abstention_row(ids[position], text, str(reason)) | dict.fromkeys(further)
            for position, (text, reason) in enumerate(zip(texts, reasons, strict=True))
        ]
        if self.gives_probabilities():
            return rows
        return [{key: row[key] for key in row if key != "probabilities"} for row in rows]

    def _rows(
        self, texts: list[str], ids: Sequence[int | str], threshold: float | None, judge_all: bool
    ) -> tuple[list[dict[str, Any]], list[str]]:
        """The rows, and the keys that they have beyond the task's."""
        probabilities = self._predict_proba(texts)
        rows, further = self.task.prediction_rows(ids, probabilities), {}
        if threshold is not None:
            labels = [int(row["score"] > threshold) for row in rows]
            for row, label in zip(rows, labels, strict=True):
                row |= {"label": label, "label_name": self.task.classes[label]}
        if (percentiles := self.percentiles(probabilities)) is not None:
            further["percentile"] = percentiles.tolist()
        if (passages := self.passages(texts)) is not None:
            marked = [own if row["label"] else [] for own, row in zip(passages, rows, strict=True)]
            further["passages"] = list(map(_passages, marked, self.score_spans(texts, marked)))
            further["machine_share"] = list(map(_share_within, texts, further["passages"]))
        if not judge_all and (log_odds := self.machine_part_log_odds(texts)) is not None:
            further["has_machine_part"] = (log_odds > 0).tolist()
            for n in np.flatnonzero(log_odds <= 0):
                rows[n] |= {"label": self.task.highest_label(texts[n]), "score": 0.0}
        for key, values in further.items():
            for row, value in zip(rows, values, strict=True):
                row[key] = value
        return rows, list(further)

    def score_spans(self, texts: Sequence[str], spans: Spans) -> list[np.ndarray]:
        """For each text, the probability that a machine wrote each of its spans."""
        texts = _checked(texts)
        require(len(spans) == len(texts), "Pass one list of spans for each text.")
        for text, wanted in zip(texts, spans, strict=True):
            require(
                all(0 <= a <= b <= len(text) for a, b in wanted), "A span lies outside its text."
            )
        used = [position for position, wanted in enumerate(spans) if len(wanted)]
        scores = np.empty(0)
        if used:
            with using(**self.context):
                of_spans = self.probabilities([texts[p] for p in used], [spans[p] for p in used])
            scores = self.task.machine_scores(of_spans)
        return np.split(scores, np.cumsum([len(wanted) for wanted in spans], dtype=int))[:-1]


class Detector(Predictor):
    """One that tasklab fits and saves."""

    kind: ClassVar[str]
    """Saved detectors hold this name, so never change one."""
    learnt: Any = MappingProxyType({})
    """What `fit` learns beside the components. It is saved and restored with the manifest."""

    @abstractmethod
    def describe(self) -> Description:
        """Fetch what the parts need, and say what they really are."""

    @abstractmethod
    def title(self) -> str:
        """The method's name, such as `sbert_glove-mlp`."""

    @abstractmethod
    def clone(self) -> Self:
        """An unfitted copy."""

    @abstractmethod
    def fit(self, rows: Dataset, task: Task) -> None: ...

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    def inner(self) -> list["Detector"]:
        """An ensemble's members, or the one detector in a wrapper."""
        return []

    def parts(self) -> list[Any]:
        """Every extractor and head in it."""
        return [part for detector in self.inner() for part in detector.parts()]

    def check(self, task: Task) -> None:
        """Refuse, before any work, a task that it cannot learn."""
        for detector in self.inner():
            detector.check(task)

    def uses_gpu(self) -> bool:
        """Whether it would, if it had one."""
        return any(detector.uses_gpu() for detector in self.inner())

    def machine_part_log_odds(self, texts: list[str]) -> np.ndarray | None:
        members = [member.machine_part_log_odds(texts) for member in self.inner()]
        known = [log_odds for log_odds in members if log_odds is not None]
        return np.sum(known, axis=0) if known else None

    def gives_probabilities(self) -> bool:
        return not self.task.is_binary or all(one.gives_probabilities() for one in self.inner())

    def finds_passages(self) -> bool:
        """Whether it marks passages. An ensemble never does, even if its members do."""
        return False

    def follows_class_shares(self) -> bool:
        """Whether it flags more texts if more of its training rows are a machine's."""
        return False

    def trust(self) -> list[str | type]:
        return [needed for part in self.parts() for needed in components.needed_trust(part)]

    def report(self) -> dict[str, Any]:
        """What the record should say of the fit."""
        return {}

    def last_statistics(self) -> Statistics | None:
        """Of the texts that it scored last, if it ranks texts as one statistic does."""
        return None

    def write_manifest(self, folder: Path, **settings: Any) -> None:
        task = {"task": self.task.kind, "classes": self.task.classes}
        manifest = {"format": FORMAT, "kind": self.kind, **task, **settings, **self.learnt}
        write_json(folder / MANIFEST, manifest)


def span_texts(texts: Sequence[str], spans: Spans) -> list[str]:
    return [text[start:end] for text, own in zip(texts, spans, strict=True) for start, end in own]


def _passages(spans: Sequence[Span], scores: np.ndarray) -> list[dict[str, Any]]:
    """Those that would be flagged on their own, or else the strongest."""
    return [
        {"start": start, "end": end, "score": float(score)}
        for (start, end), score in zip(spans, scores, strict=True)
        if score > 0.5 or score == scores.max()
    ]


def _share_within(text: str, passages: Sequence[Mapping[str, Any]]) -> float:
    words = sum(count_words(text[passage["start"] : passage["end"]]) for passage in passages)
    return words / max(1, count_words(text))


def _is_pandas(texts: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(texts, pandas.Series | pandas.DataFrame)


def _column(frame: Any, name: str) -> Any:
    return next((frame[key] for key in frame.columns if column_name(key) == name), None)


def _ids_in(texts: Any, count: int) -> Sequence[int | str]:
    if not _is_pandas(texts):
        return range(count)
    ids = _column(texts, "id") if texts.ndim == 2 else None
    return list((texts.index if ids is None else ids).tolist())


def _checked(texts: Texts) -> list[str]:
    require(not isinstance(texts, str), "Pass a list of texts, not one string.")
    require(not isinstance(texts, Mapping | Set), "Pass a list of texts, a Series or a DataFrame.")
    if _is_pandas(texts) and texts.ndim == 2:
        texts = _column(texts, "text")
        require(texts is not None, "The DataFrame has no `text` column. Pass the column itself.")
    texts = list(texts)
    for position, text in enumerate(texts):
        require(isinstance(text, str), f"Text {position} is not a string.")
        check_text(text, f"Text {position}")
    return list(texts)
