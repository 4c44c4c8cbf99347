"""GloVe vectors (Pennington et al., 2014), read or trained, and pooled over a text.

Training fits the sum of f(X_ij) (w_i . c_j + b_i + b'_j - ln X_ij)^2. Every step uses all
co-occurrences at once, as three sparse matrix products. That is far quicker in Python than the
original's pair-by-pair updates, and it is deterministic.
"""

import gzip
import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from tasklab.context import current, memoised
from tasklab.errors import UserError, first_line, require
from tasklab.features.tokenising import UNKNOWN, Tokenised
from tasklab.features.word_vectors import WordExtractor, WordVectors, cached_vectors, weighted_sums
from tasklab.models.hub import fetch_file
from tasklab.util.console import progress, say
from tasklab.util.files import file_digest
from tasklab.util.settings import POSITIVE, choice, setting, whole

STANFORD_DIM, TRAINED_DIM = 300, 100


@dataclass(kw_only=True)
class Glove(WordExtractor):
    source: str = setting("stanford", "`stanford`, `trained`, or a file of vectors.", shown=True)
    dim: int | None = setting(
        None, "If unset, 300 for `stanford` and 100 for `trained`.", whole(), shown=True
    )
    window: int = setting(5, "For `trained`: the co-occurrence window.", whole())
    x_max: float = setting(10.0, "For `trained`: the count that gets full weight.", POSITIVE)
    steps: int = setting(50, "For `trained`: full-batch steps of Adam.", whole())
    learning_rate: float = setting(0.05, "For `trained`: Adam's learning rate.", POSITIVE)

    version = 1

    def prepare(self) -> dict[str, Any]:
        if self.source == "trained":
            return {"dim": self.dim or TRAINED_DIM}
        vectors, content = self.pretrained()
        return {"source": f"sha256:{content}", "dim": vectors.table.shape[1]}

    def pretrained(self) -> tuple[WordVectors, str]:
        """The vectors of a .txt, .gz or .zip file and its digest. The text is parsed only once."""
        return memoised(("vectors", str(self.source), self.dim), self._read)

    def _vectors_for(self, texts: list[str], words: Tokenised) -> WordVectors:
        is_trained = self.source == "trained"
        return super()._vectors_for(texts, words) if is_trained else self.pretrained()[0]

    def _train(self, sequences: list[np.ndarray], size: int, seed: int) -> np.ndarray:
        settings = self.dim or TRAINED_DIM, self.window, self.x_max, self.steps, self.learning_rate
        return train_glove(sequences, size, seed, *settings)

    def _read(self) -> tuple[WordVectors, str]:
        if self.source == "stanford":
            choice(50, 100, 200, 300).check("glove.dim", self.dim or STANFORD_DIM)
            path = fetch_file(
                "stanfordnlp/glove",
                "glove.6B.zip",
                "glove.source: cannot get Stanford's vectors",
                "Get glove.6B.zip from https://huggingface.co/stanfordnlp/glove and set "
                "glove.source to its path, or use glove.source=trained.",
            )
        else:
            path = Path(str(self.source)).expanduser()
            require(
                path.is_file(),
                f"glove.source: {self.source} is not a file. Use stanford, trained, or the path "
                "of a .txt, .gz or .zip file.",
            )
        content = file_digest(path)
        member = _choose_member(path, self.dim) if path.suffix.casefold() == ".zip" else None
        vectors = cached_vectors([content, member], lambda: _parse(path, member))
        require(
            self.dim in (None, width := vectors.table.shape[1]),
            f"glove.dim is {self.dim}, but {path} holds vectors of {width} dimensions. Leave "
            "glove.dim out, or choose another file.",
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


def _whole_lines(lines: Iterator[str]) -> Iterator[str]:
    """Without tokens that are blank or hold a space, as a few of Stanford's do. No word is one."""
    first = next(lines, "")
    if re.fullmatch(r"\d+ \d+", first.strip()):
        promised, dim = map(int, first.split())
    else:
        promised, dim, lines = 1, first.rstrip().count(" "), chain([first], lines)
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
    opener: Any = gzip.open if path.suffix.casefold() == ".gz" else open
    try:
        with (
            zipfile.Path(path, member).open("rb") if member else opener(path, "rb") as file,
            TemporaryDirectory() as scratch,
        ):
            # gensim opens neither a zip nor a file with a byte-order mark or blank lines.
            with (plain := Path(scratch, "vectors.txt")).open("w", encoding="utf-8") as target:
                target.writelines(_whole_lines(io.TextIOWrapper(file, "utf-8-sig", "replace")))
            loaded = KeyedVectors.load_word2vec_format(plain, no_header=True)
    except (ValueError, OSError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise UserError(
            f"{problem} ({first_line(error)}). Each line is a word and its numbers."
        ) from error
    # A repeated word leaves an empty row at the end.
    words = [word for word in loaded.index_to_key if word is not None]
    require(loaded.vector_size and np.isfinite(loaded.vectors).all(), f"{problem}.")
    return words, loaded.vectors[: len(words)]


_WEIGHT_EXPONENT = 0.75


def cooccurrences(sequences: Sequence[np.ndarray], size: int, window: int) -> sparse.csr_array:
    """Symmetric counts, in which two words d apart in one text add 1/d."""
    gap = np.full(window, UNKNOWN, dtype=np.int32)
    stream = np.concatenate([piece for sequence in sequences for piece in (sequence, gap)])
    counts = sparse.csr_array((size, size), dtype=np.float32)
    for distance in range(1, window + 1):
        left, right = stream[:-distance], stream[distance:]
        both = (left != UNKNOWN) & (right != UNKNOWN)
        ones = np.ones(both.sum(), dtype=np.float32)
        counts += sparse.csr_array((ones, (left[both], right[both])), (size, size)) / distance
    counts = (counts + counts.T).astype(np.float32).tocsr()
    counts.sort_indices()
    return counts


class Objective:
    """The loss and its gradients. A table's last column is its bias."""

    def __init__(self, counts: sparse.csr_array, x_max: float) -> None:
        self._starts = torch.from_numpy(counts.indptr).long()
        self._columns = torch.from_numpy(counts.indices).long()
        values = torch.from_numpy(counts.data)
        self._weights = (values / x_max).clamp(max=1) ** _WEIGHT_EXPONENT
        with warnings.catch_warnings(action="ignore"):  # torch announces that CSR is in beta.
            self._targets = torch.sparse_csr_tensor(
                self._starts, self._columns, values.log(), counts.shape, check_invariants=False
            )
        # The pattern is symmetric, so transposing only reorders the values.
        self._transposed = torch.argsort(self._columns, stable=True)

    def __call__(self, words: Tensor, contexts: Tensor) -> tuple[float, Tensor, Tensor]:
        ones = torch.ones(len(words), 1)
        word_terms = torch.cat([words[:, :-1], ones], dim=1)
        context_terms = torch.cat([contexts[:, :-1], ones], dim=1)
        left = torch.cat([words, ones], dim=1)
        right = torch.cat([context_terms, contexts[:, -1:]], dim=1)
        errors = torch.sparse.sampled_addmm(self._targets, left, right.T, beta=-1).values()
        weighted = self._weights * errors
        spread = partial(weighted_sums, self._columns, self._starts)
        of_contexts = spread(2 * weighted[self._transposed], word_terms)
        return float(weighted @ errors), spread(2 * weighted, context_terms), of_contexts


def train_glove(
    sequences: Sequence[np.ndarray],
    size: int,
    seed: int,
    dim: int,
    window: int,
    x_max: float,
    steps: int,
    learning_rate: float,
) -> np.ndarray:
    """A vector for each of `size` words: its word and context vectors added, as in the paper."""
    objective = Objective(cooccurrences(sequences, size, window), x_max)
    generator = torch.Generator().manual_seed(seed)
    words, contexts = (torch.rand(2, size, dim + 1, generator=generator) - 0.5) / dim
    optimiser = torch.optim.Adam([words, contexts], lr=learning_rate, betas=(0.8, 0.9), fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.1, steps)
    for _ in progress(range(steps), desc=f"{current().stage}: GloVe", unit=" steps"):
        _, words.grad, contexts.grad = objective(words, contexts)
        optimiser.step()
        schedule.step()
    return np.asarray((words + contexts)[:, :-1].numpy())
