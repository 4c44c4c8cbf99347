"""A DataFrame or a list, in the place of a file's name."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from typing import Any

from tasklab.data.formats.records import (
    Record,
    column_name,
    named_record,
    require_path,
    with_class_names,
)
from tasklab.data.names import as_name
from tasklab.errors import require


class InMemory(str):
    """As a string it is the name for messages, so it goes wherever a path does."""

    frame: Any

    @classmethod
    def or_path(cls, data: Any, name: str) -> str:
        if isinstance(data, str | os.PathLike):
            require_path(os.fspath(data))
            return os.fspath(data)
        import pandas as pd

        require(
            isinstance(data, Iterable) and not isinstance(data, Mapping | Set),
            f"{name} must be a path, a list of texts or of rows, a Series or a DataFrame.",
        )
        # Told by its module, since importing `datasets` takes seconds.
        if type(data).__module__.startswith("datasets.") and getattr(data, "features", None):
            data = with_class_names(data.with_format(None), data.features.to_dict())
        if isinstance(data, pd.Series):
            data = data.to_frame("text")
        elif not isinstance(data, pd.DataFrame):
            rows = [row if isinstance(row, Mapping) else {"text": row} for row in data]
            data = pd.DataFrame(rows, dtype=object)
        made = cls(name)
        made.frame = data
        return made

    def records(self, headers: Collection[str]) -> Iterator[Record]:
        cells = self.frame.astype(object).where(self.frame.notna(), None)
        if self._id_column() is None:
            cells = cells.assign(id=self._own_ids())
        for number, values in enumerate(cells.itertuples(index=False, name=None)):
            plain = (value.tolist() if hasattr(value, "tolist") else value for value in values)
            yield named_record(cells.columns, plain, f"{self}, row {number}", headers)

    def _id_column(self) -> Any:
        return next((name for name in self.frame.columns if column_name(name) == "id"), None)

    def _own_ids(self) -> list[int | str]:
        """The index, if it can serve as ids, and otherwise positions."""
        index = self.frame.index.tolist()
        is_plain = all(type(key) is int or (type(key) is str and key.strip()) for key in index)
        is_distinct = is_plain and len(set(map(as_name, index))) == len(index)
        return list(index if is_distinct else range(len(index)))
