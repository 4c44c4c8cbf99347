"""How a benchmark's files are recognised, and put under our names for columns."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tasklab.data.formats.records import Record

Fields = dict[str, Any]


@dataclass(frozen=True)
class Layout:
    name: str
    headers: Collection[str]
    """The columns that such a file must have."""
    columns: Callable[[Fields, str], Fields] = lambda fields, where: {}
    """What a record holds, under our names."""
    confirms: Callable[[Collection[str], Sequence[Record]], bool] = lambda found, records: True
    """Where `headers` are common names: whether a file with these columns and records is one."""
    human_labels: tuple[int, ...] = (0,)
    """What may mean human, where labels are numbers. The file's other columns decide."""
    has_ids: bool = True
    slices: tuple[str, ...] = ()
    """Further columns, by whose values scores are broken down."""
    label_files: Callable[[Path], Sequence[Path]] = lambda path: ()
    """Where a file without labels may have them, by id."""

    def fits(self, found: Collection[str], records: Sequence[Record]) -> bool:
        return set(found).issuperset(self.headers) and self.confirms(found, records)
