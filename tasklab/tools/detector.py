"""What the commands know of a detector, and how they apply it to rows."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from tasklab.cache import load_json, remove_folder, store_json
from tasklab.context import using
from tasklab.data.rows import Row
from tasklab.data.task import BINARY, BOUNDARY, OWN_SCALE, Task
from tasklab.detectors.base import Predictor
from tasklab.detectors.description import MANIFEST, Scope
from tasklab.detectors.function import UNFINISHED, FailedOnText
from tasklab.errors import UserError
from tasklab.evaluation.gold import Predictions, is_attack
from tasklab.record.evaluation import Outside
from tasklab.record.run import Run
from tasklab.text.duplicates import Sketches
from tasklab.util.console import say
from tasklab.util.files import read_json
from tasklab.util.hashing import texts_digest
from tasklab.util.texts import Tallies, tally_lines

_DEMO = "This detector was trained on the demo, so its scores on other text mean little."


@dataclass(kw_only=True)
class NamedDetector:
    """What is slow to get is a function, so that a command pays only for what it uses."""

    name: str
    title: str
    """Of its row in tables."""
    is_renamed: bool = False
    version: Sequence[Any]
    """It changes whenever the scores may, so stored results go by it."""
    digest: Callable[[], str]
    """Of the detector itself, wherever it is copied to. Calibrations go by it."""
    scorer: Callable[[], Predictor]
    task: Task = BINARY
    run: Run | None = None
    outside: Outside | None = None
    """Where no run made it."""
    scope: Scope = field(default_factory=Scope)
    trained_on: Callable[[], Sketches] = lambda: Sketches.of([])
    label_map: Mapping[str, int] = field(default_factory=dict)
    """How the labels of its training rows were read."""
    caveats: Sequence[str] = ()
    _tallies: Tallies = field(default_factory=Tallies)
    _pieces: list[Any] = field(default_factory=list)
    _resumes: bool = True

    @classmethod
    def of_run(cls, run: Run) -> "NamedDetector":
        record, head = run.record, run.record.detector.head
        is_trained = not (head and head.name == "untrained")
        return cls(
            name=run.title if run.is_shipped else run.path.name,
            title=run.title,
            # `finished` tells a run from the one that force=true has put in its place.
            version=[record.hash, record.finished],
            digest=run.detector_digest,
            scorer=lambda: run.detector,
            task=record.dataset.evaluation().task,
            run=run,
            scope=record.scope,
            trained_on=run.trained_on,
            label_map=record.dataset.label_map,
            caveats=[_DEMO] if record.dataset.demo and is_trained else [],
        )

    @property
    def output(self) -> Task:
        """What reads the values of `score`."""
        return OWN_SCALE if self.outside else self.task

    @property
    def finds_passages(self) -> bool:
        if not self.run or self.task == BOUNDARY:
            return False
        # From its files, since opening it would load its models.
        folder = self.run.path / "detector"
        while (kind := read_json(folder / MANIFEST)["kind"]) == "calibrated":
            folder = folder / "members" / "0"
        return kind in ("passages", "words")

    def for_boundaries(self) -> "NamedDetector":
        """One that scores words can say where a machine starts. Any other stays as it is."""
        if not self.finds_passages:
            return self
        from tasklab.detectors.passages import AsBoundary

        return replace(self, task=BOUNDARY, scorer=lambda: AsBoundary(self.scorer()), label_map={})

    @property
    def target_fpr(self) -> float | None:
        """Where its own threshold was set against human texts of each length."""
        if not self.run or self.task == BOUNDARY:
            return None
        calibration, head = self.run.record.detector.calibration, self.run.record.detector.head
        of_head = head.settings if head and head.name == "percentile" else {}
        return (calibration or of_head).get("target_fpr")

    @property
    def training_data(self) -> str:
        return self.run.record.dataset.title if self.run else ""

    def score(self, rows: Sequence[Row]) -> np.ndarray:
        with self.applying(rows):
            return self.scorer().predict_proba([row.text for row in rows])

    def judge(self, rows: Sequence[Row]) -> Predictions:
        return Predictions.of(self.output, self.score(rows))

    @contextmanager
    def applying(self, rows: Sequence[Row] = (), texts: Sequence[str] = ()) -> Iterator[None]:
        """A failure on one of `rows` names it. `texts` are what is judged of each, if not all."""
        try:
            # A library that prints would otherwise write into the results.
            with using(tally=self._tallies.add), redirect_stdout(sys.stderr):
                yield
        except FailedOnText as error:
            pairs = zip(rows, texts or [row.text for row in rows], strict=True)
            for row in (row for row, text in pairs if text == error.text):
                raise UserError(f"{row.where} (id {row.id!r}): {error.problem}") from error
            raise

    def score_piece(
        self, score: Callable[[], Any], texts: list[str], purpose: Any, done: int, *, is_full: bool
    ) -> Any:
        """A full piece's result stays in the cache until `finish`, so a kill loses only one.

        `purpose` is all else that decides the result, and `done` counts the rows with these.
        """
        # A memo for each piece, or the values of every text would stay in memory.
        with self.applying(), using(memo={}):
            if not is_full:
                return score()
            self._pieces.append(piece := [*self.version, purpose, done, texts_digest(texts)])
            if self._resumes and (result := load_json("piece", piece)) is not None:
                say(f"{done:,} rows (done earlier)")
            else:
                store_json("piece", piece, result := score())
                say(f"{done:,} rows")
        return result

    def start_afresh(self) -> None:
        """Ignore a failed attempt's scores: the detector's files may have changed since."""
        remove_folder(UNFINISHED, self.version[0])
        self._resumes = False

    def finish(self) -> list[str]:
        """Drop the stored pieces, and return notes on how the texts were treated."""
        for piece in self._pieces:
            remove_folder("piece", piece)
        remove_folder(UNFINISHED, self.version[0])
        tallies, self._tallies = self._tallies, Tallies()
        return [*tally_lines(tallies.counts()), *self.caveats]

    def unseen(
        self, pieces: Callable[[], Iterable[list[Row]]]
    ) -> Iterator[tuple[list[Row], list[Row], Sketches]]:
        """Each piece, and its rows that are no training text, near-duplicate or attacked copy."""
        trained_on, origins = self.trained_on(), set()
        # A pass of its own, since an attacked copy may come in an earlier piece than its original.
        for rows in pieces() if trained_on.keys else ():
            if "attack" not in rows[0].extras:
                break
            is_seen = Sketches.of([row.text for row in rows]).occur_in(trained_on)
            origins |= {(row.group, row.model) for row in compress(rows, is_seen) if row.group}
        for rows in pieces():
            sketches = Sketches.of([row.text for row in rows])
            is_seen = sketches.occur_in(trained_on)
            is_seen |= [
                is_attack(row.extras.get("attack")) and (row.group, row.model) in origins
                for row in rows
            ]
            new = Sketches(list(compress(sketches.keys, ~is_seen)), sketches.signatures[~is_seen])
            yield rows, list(compress(rows, ~is_seen)), new
