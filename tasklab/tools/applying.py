"""Using a run's detector on a user's text."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from tasklab.context import using
from tasklab.record.run import Run
from tasklab.util.tallies import Tallies, tally_lines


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
