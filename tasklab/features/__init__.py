"""One module for each choice of `features=`, and what they all share."""

from pathlib import Path
from typing import Any, ClassVar

from tasklab.contracts import Direction, Form
from tasklab.util.files import read_json, write_json


class BaseExtractor:
    version: ClassVar[int]
    yields: ClassVar[Form] = "dense"
    machine_is: ClassVar[Direction | None] = None
    state_file: ClassVar[str | None] = None
    """The file that holds `_state`, if it learns one."""
    _state: Any
    """What `fit` learnt, in lists, dicts and numbers."""

    def fit(self, rows: Any) -> None:
        """By default there is nothing to learn."""

    def save(self, folder: Path) -> None:
        if self.state_file:
            write_json(folder / self.state_file, self._state)

    def load(self, folder: Path) -> None:
        if self.state_file:
            self._state = read_json(folder / self.state_file)
