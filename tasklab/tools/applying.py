"""Using a run's detector on a user's text."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from tasklab.context import using
from tasklab.record.run import Run
from tasklab.util.tallies import Tallies, tally_lines


@contextmanager
def applying(run: Run) -> Iterator[list[str]]:
    """Afterwards the list holds what the user should know."""
    tallies, notes = Tallies(), list[str]()
    # A library that prints would otherwise write into the results.
    with using(tally=tallies.add), redirect_stdout(sys.stderr):
        yield notes
    notes += tally_lines(tallies.counts())
    head = run.record.detector.head
    if run.record.dataset.demo and not (head and head.name == "untrained"):
        notes.append(
            "This detector was trained on the demo, so its scores on other text mean little."
        )
