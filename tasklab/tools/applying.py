"""Using a run's detector on a user's texts, in pieces, so that a kill loses only one of them."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from typing import Any

from tasklab.cache import load_json, remove_folder, store_json
from tasklab.context import using
from tasklab.record.run import Run
from tasklab.util.console import say
from tasklab.util.hashing import texts_digest
from tasklab.util.texts import Tallies, tally_lines


class Notes:
    """What the user should know of how the detector treated the texts."""

    def __init__(self, run: Run) -> None:
        self._record, self._tallies = run.record, Tallies()

    @contextmanager
    def applying(self) -> Iterator[None]:
        # A library that prints would otherwise write into the results.
        with using(tally=self._tallies.add), redirect_stdout(sys.stderr):
            yield

    def lines(self) -> list[str]:
        lines, head = tally_lines(self._tallies.counts()), self._record.detector.head
        if self._record.dataset.demo and not (head and head.name == "untrained"):
            lines.append(
                "This detector was trained on the demo, so its scores on other text mean little."
            )
        return lines


@dataclass
class ResumableScoring:
    """The result of each piece stays in the cache until the whole file is done."""

    run: Run
    purpose: Any
    """All else that decides the rows."""
    _pieces: list[Any] = field(default_factory=list)
    _rows: int = 0

    def scored(self, texts: list[str], predict: Callable[[], Any], *, is_full: bool) -> Any:
        """`is_full` says that more pieces may follow."""
        self._rows += len(texts)
        # A memo for each piece, or the values of every text would stay in memory.
        with using(memo={}):
            if not is_full:
                return predict()
            record = self.run.record
            piece = [record.hash, record.finished, self.purpose, self._rows, texts_digest(texts)]
            self._pieces.append(piece)
            if (result := load_json("piece", piece)) is not None:
                say(f"{self._rows:,} rows (done earlier)")
            else:
                store_json("piece", piece, result := predict())
                say(f"{self._rows:,} rows")
        return result

    def finish(self) -> None:
        for piece in self._pieces:
            remove_folder("piece", piece)
