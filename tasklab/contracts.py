"""What an extractor and a head must offer. docs/extending.md shows both in use.

A constructor only stores its arguments, under their own names. They are the component's settings:
each fold gets a fresh copy made from them, and they are saved as JSON.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, runtime_checkable

if TYPE_CHECKING:
    import numpy as np
    from datasets import Dataset

Form = Literal["dense", "sparse", "text", "tokens", "text+dense"]

Direction = Literal["higher", "lower"]
"""Where a machine's score lies. An extractor of one score may declare it as `machine_is`."""

Features = Any
"""One row for each text: a 2-D array (dense), a SciPy matrix (sparse), or a list of str (text),
of `Tokens` (tokens), or of pairs of a str and a 1-D array (text+dense)."""


class Tokens(NamedTuple):
    offsets: np.ndarray
    """Where each token starts and ends in its text, in characters."""
    values: np.ndarray
    """A row for each token."""


class Component(Protocol):
    def save(self, folder: Path) -> None:
        """Write what `fit` learnt into an empty folder."""

    def load(self, folder: Path) -> None:
        """Read it back into a fresh copy."""


@runtime_checkable
class Extractor(Component, Protocol):
    @property
    def yields(self) -> Form: ...

    def fit(self, rows: Dataset) -> None:
        """Learn from the training rows, which have `text`, `label`, `model` and `source`."""

    def transform(self, texts: Sequence[str]) -> Features:
        """A text's features may not depend on the other texts."""


@runtime_checkable
class Head(Component, Protocol):
    @property
    def accepts(self) -> Collection[Form]: ...

    def fit(self, features: Features, rows: Dataset) -> None:
        """Learn `label`, which here runs from 0 without gaps."""

    def predict_proba(self, features: Features) -> np.ndarray:
        """One row for each text and one column for each label seen in `fit`."""


@runtime_checkable
class Tagger(Component, Protocol):
    """A head that finds where in a text the machine starts."""

    @property
    def accepts(self) -> Collection[Form]: ...

    def fit(self, features: Features, rows: Dataset) -> None:
        """`label` is here the character at which the human part of `text` ends."""

    def score_tokens(self, features: Features) -> list[Tokens]:
        """For each text, its tokens, each with the log-odds that a machine wrote it."""


@runtime_checkable
class Prepared(Protocol):
    """Optional for any component."""

    def prepare(self) -> dict[str, Any]:
        """Check the settings and fetch what they name, before any long work.

        What it returns (a revision, a file's digest) enters the record, and the run's hash in
        place of any setting with the same name.
        """


@runtime_checkable
class ReadsSpans(Protocol):
    """Optional for an extractor that can share work between the overlapping spans of a text."""

    def transform_spans(
        self, texts: Sequence[str], spans: Sequence[Sequence[tuple[int, int]]]
    ) -> Features:
        """A row for each span of each text, in order."""


@runtime_checkable
class Reporting(Protocol):
    """Optional for any component."""

    def report(self) -> dict[str, Any]:
        """A few fitted numbers, such as a threshold, for the record's `fitted`."""
