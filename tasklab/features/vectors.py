"""A table of word vectors, and reading one from a GloVe file."""

import gzip
import io
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import numpy as np

from tasklab.cache import cached_arrays
from tasklab.context import memoised
from tasklab.errors import UserError, first_line, require
from tasklab.util.console import say
from tasklab.util.files import file_digest

STANFORD_DIM = 300


@dataclass(frozen=True)
class WordVectors:
    vocabulary: dict[str, int]
    table: np.ndarray
    file: Path
    """An immutable file that holds both."""

    @classmethod
    def of(cls, stored: dict[str, np.ndarray], file: Path) -> "WordVectors":
        words = json.loads(stored["words"].tobytes())
        return cls({word: row for row, word in enumerate(words)}, stored["table"], file)


def cached_vectors(identity: Any, make: Callable[[], tuple[list[str], np.ndarray]]) -> WordVectors:
    def arrays() -> dict[str, np.ndarray]:
        words, table = make()
        encoded = np.frombuffer(json.dumps(words).encode(), dtype=np.uint8)
        return {"words": encoded, "table": np.ascontiguousarray(table, np.float32)}

    return WordVectors.of(*cached_arrays("vectors", identity, arrays))


def read_vectors(path: Path, dim: int | None) -> tuple[WordVectors, str]:
    """The vectors of a .txt, .gz or .zip file and its digest. The text is parsed only once."""

    def read() -> tuple[WordVectors, str]:
        content = file_digest(path)
        member = _choose_member(path, dim) if path.suffix.casefold() == ".zip" else None
        return cached_vectors([content, member], lambda: _parse(path, member)), content

    vectors, content = memoised(("vectors", path, dim), read)
    width = vectors.table.shape[1]
    require(
        dim in (None, width),
        f"glove.dim is {dim}, but {path} holds vectors of {width} dimensions. Leave glove.dim "
        "out, or choose another file.",
    )
    return vectors, content


def _choose_member(path: Path, dim: int | None) -> str:
    require(zipfile.is_zipfile(path), f"glove.source: {path} is not a whole zip file.")
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if n.endswith(".txt") and "__MACOSX" not in n]
    wanted = dim or STANFORD_DIM
    matching = names if len(names) == 1 else [n for n in names if re.search(rf"\b{wanted}d\b", n)]
    require(
        len(matching) == 1,
        f"{path} does not hold one file of {wanted} dimensions: it has "
        f"{', '.join(names) or 'no .txt file'}. Set glove.dim to match one.",
    )
    return matching[0]


@contextmanager
def _open(path: Path, member: str | None) -> Iterator[IO[str]]:
    opener: Any = gzip.open if path.suffix.casefold() == ".gz" else open
    with zipfile.Path(path, member).open("rb") if member else opener(path, "rb") as file:
        yield io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace")


def _whole_lines(lines: Iterable[str], dim: int, promised: int) -> Iterator[str]:
    """Without tokens that are blank or hold a space, as a few of Stanford's do. No word is one."""
    for line in filter(str.strip, lines):
        promised -= 1
        token, *numbers = line.rstrip().rsplit(" ", dim)
        # gensim would repeat a lone number across the whole vector.
        if len(numbers) < dim or re.fullmatch(r"\S+( -?\d+(\.\d+)?(e-?\d+)?)+", token):
            raise ValueError(f"the line of {line.split()[0][:20]!r} does not have {dim} numbers")
        if token.split() == [token]:
            yield line
    if promised > 0:
        raise EOFError("it ends too early")


def _parse(path: Path, member: str | None) -> tuple[list[str], np.ndarray]:
    from gensim.models import KeyedVectors

    say(f"Reading {member or path.name} into the cache")
    problem = f"glove.source: {path} is not a file of word vectors"
    try:
        with TemporaryDirectory() as scratch:
            plain = Path(scratch, "vectors.txt")
            # gensim opens neither a zip nor a file with a byte-order mark or blank lines.
            with _open(path, member) as source, plain.open("w", encoding="utf-8") as target:
                first = source.readline()
                has_header = re.fullmatch(r"\d+ \d+", first.strip())
                dim = int(first.split()[1]) if has_header else first.rstrip().count(" ")
                lines = source if has_header else chain([first], source)
                target.writelines(
                    _whole_lines(lines, dim, int(first.split()[0]) if has_header else 1)
                )
            loaded = KeyedVectors.load_word2vec_format(plain, no_header=True)
    except (ValueError, OSError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise UserError(
            f"{problem} ({first_line(error)}). Each line is a word and its numbers."
        ) from error
    # A repeated word leaves an empty row at the end.
    words = [word for word in loaded.index_to_key if word is not None]
    require(loaded.vector_size and np.isfinite(loaded.vectors).all(), f"{problem}.")
    return words, loaded.vectors[: len(words)]
