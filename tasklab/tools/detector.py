"""What `predict`, `evaluate`, `scan` and `audit` know of a detector, and how they apply it."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

from tasklab.cache import load_json, remove_folder, store_json
from tasklab.context import using
from tasklab.data.reader import Columns
from tasklab.data.rows import Row
from tasklab.data.task import Task
from tasklab.detectors.base import Detector
from tasklab.detectors.description import Scope
from tasklab.evaluation.gold import is_attack
from tasklab.record.run import Run
from tasklab.text.duplicates import Sketches
from tasklab.tools import argument
from tasklab.util.console import say
from tasklab.util.hashing import texts_digest
from tasklab.util.texts import Tallies, tally_lines

Trust = Collection[str | type] | str
_DEMO = "This detector was trained on the demo, so its scores on other text mean little."


@dataclass(kw_only=True)
class NamedDetector:
    """What is slow to get is a function, so that a command pays only for what it uses."""

    name: str
    version: Sequence[str]
    """It changes whenever the scores may, so stored results go by it."""
    digest: Callable[[], str]
    """Of the detector itself, wherever it is copied to. Calibrations go by it."""
    task: Task
    scorer: Callable[[], Detector]
    scope: Scope = field(default_factory=Scope)
    trained_on: Callable[[], Sketches] = lambda: Sketches.of([])
    label_map: Mapping[str, int] = field(default_factory=dict)
    """How the labels of its training rows were read."""
    caveats: Sequence[str] = ()
    _tallies: Tallies = field(default_factory=Tallies)
    _pieces: list[Any] = field(default_factory=list)

    @classmethod
    def of_run(cls, run: Run) -> "NamedDetector":
        record, head = run.record, run.record.detector.head
        is_trained = not (head and head.name == "untrained")
        return cls(
            name=run.path.name,
            # `finished` tells a run from the one that force=true has put in its place.
            version=[record.hash, record.finished],
            digest=run.detector_digest,
            task=record.dataset.evaluation().task,
            scorer=lambda: run.detector,
            scope=record.scope,
            trained_on=run.trained_on,
            label_map=record.dataset.label_map,
            caveats=[_DEMO] if record.dataset.demo and is_trained else [],
        )

    @contextmanager
    def applying(self) -> Iterator[None]:
        # A library that prints would otherwise write into the results.
        with using(tally=self._tallies.add), redirect_stdout(sys.stderr):
            yield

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
            if (result := load_json("piece", piece)) is not None:
                say(f"{done:,} rows (done earlier)")
            else:
                store_json("piece", piece, result := score())
                say(f"{done:,} rows")
        return result

    def finish(self) -> list[str]:
        """Drop the stored pieces, and return notes on how the texts were treated."""
        for piece in self._pieces:
            remove_folder("piece", piece)
        return [*tally_lines(self._tallies.counts()), *self.caveats]

    def unseen(
        self, pieces: Iterable[list[Row]]
    ) -> Iterator[tuple[list[Row], list[Row], Sketches]]:
        """Each piece, and its rows that are no training text, near-duplicate or attacked copy."""
        trained_on, origins = self.trained_on(), set()
        for rows in pieces:
            sketches = Sketches.of([row.text for row in rows])
            is_seen = sketches.occur_in(trained_on)
            origins |= {(row.group, row.model) for row in compress(rows, is_seen) if row.group}
            is_seen |= [
                is_attack(row.extras.get("attack")) and (row.group, row.model) in origins
                for row in rows
            ]
            new = Sketches(list(compress(sketches.keys, ~is_seen)), sketches.signatures[~is_seen])
            yield rows, list(compress(rows, ~is_seen)), new


@dataclass(kw_only=True)
class DetectorCommand:
    run: str | Path | Run = argument("RUN", "a run's folder or hash, or `general`")
    trust: Trust = ()
    column: Columns = ()

    @cached_property
    def detector(self) -> NamedDetector:
        return NamedDetector.of_run(open_run(self.run, self.trust))


def open_run(run: str | Path | Run, trust: Trust) -> Run:
    return run if isinstance(run, Run) else Run(run, trust)
