"""What an extractor and a head must offer. docs/python.md shows both in use.

A constructor only stores its arguments, under their own names. They are the component's settings:
each fold gets a fresh copy made from them, and they are saved as JSON.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, runtime_checkable

if TYPE_CHECKING:
    import numpy as np
    from datasets import Dataset

Form = Literal["dense", "sparse", "text", "tokens", "text+dense"]

Direction = Literal["higher", "lower"]
"""Where a machine's score lies."""

Features = Any
"""One row for each text: a 2-D array (dense), a SciPy matrix (sparse), or a list of str (text),
of `Tokens` (tokens), or of pairs of a str and a 1-D array (text+dense)."""


class Tokens(NamedTuple):
    offsets: np.ndarray
    """Where each token starts and ends in its text, in characters."""
    values: np.ndarray
    """A row for each token."""


class Tags:
    """The optional attributes, properties and methods of a component, with their defaults."""

    uses_gpu: bool = True
    """Whether it would, if it had one. A built-in component does only if it says so."""
    uses_trainer: bool = True
    """Whether `trainer.*` keys can change what it learns. Likewise for a built-in component."""
    runs_pretrained: bool = False
    """Such a model's scores differ a little between devices, which a saved detector allows for."""
    imported_code: Sequence[str] = ()
    """The import paths in its settings. They enter a run's hash, and need trust to be opened."""
    prepare: Callable[[], dict[str, Any]] | None = None
    """Checks the settings and fetches what they name, before any long work. What it returns, such
    as a revision, enters the record, and the run's hash in place of any setting of that name."""
    report: Callable[[], dict[str, Any]] | None = None
    """A few fitted numbers, such as a threshold, for the record's `fitted`."""

    # Of an extractor.
    short_name: str | None = None
    """Its part of a method's name, such as its model's name."""
    machine_is: Direction | None = None
    """Of one score, where that is known."""
    gives_log_odds: bool = False
    learns_from_texts_alone: bool = False
    """Then a built-in extractor's features are cached, for the heads of a sweep to share."""
    feature_names: Callable[[], list[str]] | None = None
    """A name for each column, once it is fitted or loaded."""
    transform_spans: Callable[[Sequence[str], Any], Features] | None = None
    """Given texts and a list of (start, end) for each, a row for each span. They may share work."""

    # Of a head.
    is_binary: bool = False
    takes_log_odds: bool = False
    sets_threshold: bool = False
    """Otherwise it is corrected for the share of each class in a user's training rows."""
    name_columns: Callable[[list[str] | None], None] | None = None
    """Is told the features' names before `fit`, or None if an extractor gives none."""
    orient: Callable[[Direction | None], None] | None = None
    """Is told before `fit` which way its one score is known to point."""
    percentiles: Callable[[np.ndarray], np.ndarray] | None = None
    """For each probability of machine, the percentage of human texts that score lower."""
    method_title: Callable[[str], str | None] | None = None
    """The method's name, given that of the features. None leaves it `FEATURES-HEAD`."""
    feature_weights: Callable[[], np.ndarray | None] | None = None
    """For `explain`: a row of weights for each class, or of trees each feature's importance."""
    predicts_in_bfloat16: bool = False
    """Where the CPU can, so its scores differ a little between machines."""
    finds_passages: bool = False
    """Of a tagger: it learns from classes and `spans`, and a text may change hands many times."""
    sample: Callable[[Dataset], Dataset] | None = None
    """Of a tagger that finds passages: the rows that it needs, before their features are made."""
    score_changes: Callable[[Features], list[Tokens]] | None = None
    """Of a tagger: for each token, the log-odds of a change of writer at it against none."""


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
