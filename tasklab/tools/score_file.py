"""A file of scores from elsewhere, joined to rows by id."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import numpy as np

from tasklab.data.names import HUMAN_NAMES, MACHINE_NAMES, NO, YES, label_key
from tasklab.data.reader import Reader, RowFile
from tasklab.data.rows import Row
from tasklab.data.task import HUMAN
from tasklab.errors import UserError, require
from tasklab.evaluation.metrics import Ranking
from tasklab.record.evaluation import Outside
from tasklab.tools.detector import NamedDetector
from tasklab.util.files import short_name
from tasklab.util.hashing import digest, text_key

READER = Reader((), extras=["score", "ranking_score", "label_name", "abstained"], needs_text=False)
NO_TEXTS = "A file of scores cannot score other texts. It serves only `evaluate` and `audit`."
_ALTERED = "altered-"
_LEAST_AGREEMENT = 0.9


def altered_id(text: str) -> str:
    """Of a text that an audit has attacked or cut."""
    return _ALTERED + text_key(text).hex()[:16]


def is_altered(row: Row) -> bool:
    return str(row.id).startswith(_ALTERED)


def _refuse() -> NoReturn:
    raise UserError(NO_TEXTS)


@dataclass(kw_only=True)
class ScoreFile(NamedDetector):
    file: RowFile
    threshold: float | None = None

    @classmethod
    def read(cls, location: str) -> "ScoreFile":
        (file,) = READER.read(location)
        first, name = file.rows[0], short_name(location)
        require(
            file.has_ids and "score" in first.extras,
            f"{location} is no detector. A file of scores needs the columns `id` and `score`.",
        )
        return cls(name=name, title=name, version=(), digest=_refuse, scorer=_refuse, file=file)

    @property
    def has_labels(self) -> bool:
        return self.file.label_column == "label"

    def named(self) -> "ScoreFile":
        """Once it has its threshold."""
        rows = self.file.rows
        for row in filter(is_abstention, rows):
            raise UserError(f"{row.where}: the row was not judged. Use predict --judge-all.")
        scores = np.asarray(scores_in(rows, is_pan=False, is_needed=True))
        labels = np.full(len(rows), np.nan)
        if self.threshold is not None:
            labels = 1.0 * (scores > self.threshold)
        elif self.has_labels:
            labels = np.array(list(map(_is_flagged, rows)), float)
            require(
                not are_confidences(rows, labels, scores),
                f"{self.file.name}: `score` is not higher where `label` says machine. The score "
                "must rise with the chance of a machine, and the label be the detector's own "
                "decision. Remove the label column if it holds the true labels.",
            )
        self._values = dict(zip((str(r.id) for r in rows), np.c_[scores, labels], strict=True))
        self.version = [digest({key: repr(row.tolist()) for key, row in self._values.items()})]
        source = Path(self.file.name).name
        self.outside = Outside(Outside.FILE, source, self.version[0], self.threshold)
        return self

    @property
    def has_altered_texts(self) -> bool:
        return any(map(is_altered, self.file.rows))

    def mismatch(self, corpus: RowFile, *, needs_all: bool) -> str:
        """What is wrong with its ids, for that corpus."""
        ids = [row.id for piece in corpus.pieces() for row in piece]
        own = [row.id for row in self.file.rows if not is_altered(row)]
        faults = id_faults(own, ids, ids if needs_all else ())
        if faults or corpus.has_ids:
            return faults
        # Rows without ids are numbered in order. Ids in another order came from somewhere else.
        if [key for key in map(str, ids) if key in self._values] == list(map(str, own)):
            return ""
        return "it has no ids, and these are out of order (sort them, or add --column id=NAME)"

    def require_own_labels(self, rows: Sequence[Row]) -> None:
        """A file of scores often has the true labels too, which would make it look perfect."""
        rows = [row for row in rows if str(row.id) in self._values]
        scores, labels = self._values_of(rows).T
        truth = np.array([row.label != HUMAN for row in rows])
        if (labels == truth).all() and 0 < truth.sum() < len(rows):
            require(
                scores[truth].min() >= scores[~truth].max(),
                f"{self.file.name}: `label` holds the true labels, and no threshold on `score` "
                "gives them. Remove that column, or add --threshold.",
            )

    def score(self, rows: Sequence[Row]) -> np.ndarray:
        for row in (row for row in rows if str(row.id) not in self._values):
            what = "an altered copy of this row" if is_altered(row) else f"id {row.id!r}"
            raise UserError(
                f"{row.where}: {self.file.name} has no score for {what}. Score all that "
                "`audit --write-texts` writes, and audit with the same options."
            )
        self.require_own_labels(rows)
        return self._values_of(rows)

    def _values_of(self, rows: Sequence[Row]) -> np.ndarray:
        return np.array([self._values[str(row.id)] for row in rows]).reshape(-1, 2)


def is_abstention(row: Row) -> bool:
    return label_key(row.extras.get("abstained") or 0) not in NO


def _is_flagged(row: Row) -> bool:
    key = label_key(row.label)
    require(
        key in {*HUMAN_NAMES, *MACHINE_NAMES, *YES, *NO},
        f"{row.where}: the label {row.label!r} is neither 0 or human, nor 1 or machine.",
    )
    return key in MACHINE_NAMES or key in YES


def id_faults(
    given: Collection[int | str], known: Collection[int | str], needed: Collection[int | str]
) -> str:
    """Empty unless an id that is `needed` is missing, or one that is given is not `known`."""
    present, allowed = set(map(str, given)), set(map(str, known))
    faults = {
        "missing": [row_id for row_id in needed if str(row_id) not in present],
        "unknown": [row_id for row_id in given if str(row_id) not in allowed],
    }
    return " and ".join(
        f"{len(own):,} {fault} (such as {', '.join(map(repr, own[:3]))})"
        for fault, own in faults.items()
        if own
    )


def are_confidences(rows: Sequence[Row], labels: np.ndarray, scores: np.ndarray) -> bool:
    """As a Hugging Face pipeline gives them: its `score` is high for a sure human too."""
    # With a threshold for each fold, labels need not follow `ranking_score`.
    is_pooled = "ranking_score" in rows[0].extras
    return not is_pooled and Ranking(labels != HUMAN, scores).auroc() < _LEAST_AGREEMENT


def scores_in(rows: Sequence[Row], *, is_pan: bool, is_needed: bool) -> np.ndarray | None:
    given = [
        row.extras.get("ranking_score")
        or row.extras.get("score")
        or (row.label if is_pan else None)
        for row in rows
    ]
    if all(score is None for score in given):
        require(not is_needed, f"{rows[0].where}: a prediction needs a `label` or a `score`.")
        return None
    scores = np.array(list(map(number_in, given)))
    is_valid = (scores >= 0) & (scores <= 1) if is_pan else np.isfinite(scores)
    for row in np.flatnonzero(~is_valid).tolist():
        kind = "a score from 0 to 1" if is_pan else "a score"
        raise UserError(f"{rows[row].where}: {given[row]!r} is not {kind}.")
    return scores


def number_in(value: object) -> float:
    try:
        return float(str(value).replace(",", "."))
    except ValueError:
        return np.nan
