"""Several extractors side by side, each checked on its own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from tasklab import components
from tasklab.contracts import Extractor, Features, Form
from tasklab.errors import require

if TYPE_CHECKING:
    from datasets import Dataset


@dataclass
class Concat:
    parts: list[Extractor]

    @property
    def yields(self) -> Form:
        forms = {part.yields for part in self.parts}
        require(
            len(self.parts) == 1 or "text" not in forms,
            "features=text cannot be concatenated with other features. Use it alone, with "
            "head=transformer, or leave it out.",
        )
        return "sparse" if "sparse" in forms else forms.pop()

    def fit(self, rows: Dataset) -> None:
        for part in self.parts:
            part.fit(rows)

    def transform(self, texts: Sequence[str]) -> Features:
        blocks = [_checked(part, part.transform(texts), len(texts)) for part in self.parts]
        if len(blocks) == 1:
            return blocks[0]
        if self.yields == "sparse":
            return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
        return np.hstack(blocks)

    def save(self, folder: Path) -> None:
        for position, part in enumerate(self.parts):
            components.save(part, folder / str(position))

    def load(self, folder: Path) -> None:
        for position, part in enumerate(self.parts):
            part.load(components.state_folder(folder / str(position)))


def _checked(part: Extractor, block: Features, count: int) -> Features:
    name = components.name_of(part)
    if part.yields == "text":
        require(len(block) == count, f"{name} returned {len(block)} texts for {count}.")
        return block
    require(
        sparse.issparse(block) == (part.yields == "sparse"),
        f"{name} declares yields={part.yields!r}, but returned a {type(block).__name__}.",
    )
    is_sparse = part.yields == "sparse"
    block = sparse.csr_array(block) if is_sparse else np.asarray(block, dtype=np.float32)
    require(
        block.ndim == 2 and block.shape[0] == count,
        f"{name} returned shape {block.shape} for {count} texts. Return one row for each text.",
    )
    require(
        np.isfinite(block.data if is_sparse else block).all(),
        f"{name} returned NaN or infinity. Give every text, an empty one too, finite features.",
    )
    return block
