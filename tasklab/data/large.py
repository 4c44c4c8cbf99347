"""Files of any size: a sample of whole groups, or one piece after another."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress, islice

import numpy as np

from tasklab.data import authorship
from tasklab.data.formats import read_records
from tasklab.data.formats.records import Record
from tasklab.data.formats.streams import is_large
from tasklab.data.names import as_name
from tasklab.data.reader import Reader
from tasklab.data.rows import RowFile
from tasklab.errors import UserError, require
from tasklab.util.console import progress
from tasklab.util.hashing import text_key

PIECE_ROWS = 20_000
_LAYOUT_ROWS = 1000
_MOST_KINDS = 5000
_TELLING = (
    *("label", "llm_type", *authorship.WRITER_COLUMNS),
    *(*authorship.ORIGIN_COLUMNS, *authorship.FLAG_COLUMNS),
)


def _numbered(reader: Reader, locations: Sequence[str]) -> Iterator[Record]:
    """A row without an id gets its position in the whole, which a part would not know."""
    records = chain.from_iterable(read_records(location, reader.headers) for location in locations)
    opening = list(islice(records, _LAYOUT_ROWS))
    layout, has_ids = reader.layout_of(opening), any("id" in fields for _, fields in opening)
    if has_ids and (layout is None or layout.has_ids):
        return chain(opening, records)
    return ((at, f | {"id": n}) for n, (at, f) in enumerate(chain(opening, records)))


def read_sample(
    reader: Reader, locations: Sequence[str], size: int, seed: int
) -> tuple[RowFile, bool]:
    """Whole groups at random, with at most `size` rows, and whether any were left out.

    Each group gets a random number, and only the lowest so far are held.
    """
    records = _numbered(reader, locations)
    opening = list(islice(records, _LAYOUT_ROWS))
    layout, group_column = reader.layout_of(opening), reader.name_for("group")
    held: dict[int, list[tuple[int, Record]]] = {}
    highest: list[int] = []
    count, bound = 0, 1 << 128
    every = progress(chain(opening, records), desc="Sampling", unit=" rows", unit_scale=True)
    for position, (where, fields) in enumerate(every):
        group = as_name(fields.get(group_column))
        group = group or (as_name(layout.columns(fields, where).get("group")) if layout else None)
        if (draw := int.from_bytes(text_key(f"{seed} {group or (position,)}"))) >= bound:
            continue
        if draw not in held:
            heapq.heappush(highest, -draw)
        held.setdefault(draw, []).append((position, (where, fields)))
        count += 1
        while count > size and len(held) > 1:
            bound = -heapq.heappop(highest)
            count -= len(held.pop(bound))
    chosen = [record for _, record in sorted(chain(*held.values()), key=lambda pair: pair[0])]
    file = reader.from_records(chosen, locations[0])
    if len(file.rows) <= size or len(file.rows) == len(chosen):
        return file, bound < 1 << 128
    # A record held several texts, so fewer groups fit.
    rows_at, chosen = Counter(row.where for row in file.rows), []
    for draw in sorted(held):
        size -= sum(rows_at[where] for _, (where, _) in held[draw])
        if size < 0 and chosen:
            break
        chosen += [record for _, record in held[draw]]
    return reader.from_records(chosen, locations[0]), True


@dataclass
class Pieces:
    """A file's rows, at most `PIECE_ROWS` at a time. It can be gone through again and again."""

    reader: Reader
    locations: Sequence[str]

    @property
    def is_streamed(self) -> bool:
        return len(self.locations) > 1 or is_large(self.locations[0], self.reader.headers)

    def labelled(self, read_labels: Callable[[RowFile], object]) -> Iterator[RowFile]:
        """Labels are read with a row of each kind at hand, so every piece reads them alike."""
        return self._pieces(read_labels, self._kinds if self.is_streamed else [])

    def overview(self) -> RowFile:
        """Rows with every label that the file has."""
        if self.is_streamed:
            return self.reader.from_records(self._kinds, self.locations[0])
        return replace(self._whole, rows=[replace(row) for row in self._whole.rows])

    def __iter__(self) -> Iterator[RowFile]:
        return self._pieces(lambda _: None, [])

    @cached_property
    def _whole(self) -> RowFile:
        return self.reader.read(self.locations[0])[0]

    @cached_property
    def _kinds(self) -> list[Record]:
        names = [*_TELLING, *map(self.reader.name_for, ("label", "model"))]
        kinds: dict[tuple[str, ...], Record] = {}
        labels = set()
        for record in progress(
            _numbered(self.reader, self.locations), desc="Reading", unit=" rows"
        ):
            kind = tuple(str(record[1].get(name)) for name in names)
            if len(kinds) < _MOST_KINDS or kind[-2] not in labels:
                kinds.setdefault(kind, record)
                labels.add(kind[-2])
            require(
                len(labels) < _MOST_KINDS, f"{record[0]}: the labels are too many to be classes."
            )
        return list(kinds.values())

    def _pieces(
        self, read_labels: Callable[[RowFile], object], kinds: list[Record]
    ) -> Iterator[RowFile]:
        if not self.is_streamed:
            read_labels(file := self.overview())
            for start in range(0, len(file.rows), PIECE_ROWS):
                yield replace(file, rows=file.rows[start : start + PIECE_ROWS])
            return
        records, seen = _numbered(self.reader, self.locations), np.empty(0, np.int64)
        while piece := list(islice(records, PIECE_ROWS)):
            places = {where for where, _ in piece}
            others = [record for record in kinds if record[0] not in places]
            read_labels(file := self.reader.from_records(piece + others, self.locations[0]))
            file.rows = [row for row in file.rows if row.where in places]
            ids = np.array([hash(str(row.id)) for row in file.rows])
            for row in compress(
                file.rows, seen.searchsorted(ids) != seen.searchsorted(ids, "right")
            ):
                raise UserError(
                    f"{row.where}: the id {row.id!r} is already used. Give each row its own."
                )
            seen = np.sort(np.concatenate([seen, np.sort(ids)]), kind="stable")
            yield file
