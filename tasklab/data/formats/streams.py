"""Which files are too large to hold."""

import os
from collections.abc import Collection
from pathlib import Path

from tasklab.data.formats.documents import files_in
from tasklab.data.formats.records import suffix_of

LARGE_BYTES = 256 << 20
# Text shrinks to about a quarter.
_PACKED = {".gz": 4, ".parquet": 4}


def is_large(location: str | Path, headers: Collection[str] = ()) -> bool:
    """Whether its rows should be taken in pieces. A workbook or a document never is."""
    path = Path(os.path.expanduser(location))
    files = filter(os.path.isfile, files_in(path) if os.path.isdir(path) else [path])
    streamed = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet")
    sizes = (
        file.stat().st_size * _PACKED.get(file.suffix.casefold(), 1)
        for file in files
        if suffix_of(file.name) in streamed
    )
    return sum(sizes) >= LARGE_BYTES
