"""Several extractors side by side, each checked on its own."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy import sparse

from tasklab.contracts import Extractor, Features, Form, NamesFeatures, ReadsSpans
from tasklab.data.rows import Dataset, column
from tasklab.detectors import components
from tasklab.detectors.kept_features import KeptFeatures
from tasklab.errors import require
from tasklab.text.sentences import Span


@dataclass
class Concat:
    parts: list[Extractor]
    _kept: dict[int, KeptFeatures] = field(default_factory=dict)
    """By position: what stands for a part, which may then be unfitted."""

    @property
    def yields(self) -> Form:
        forms = {part.yields for part in self.parts}
        require(
            len(self.parts) == 1 or "tokens" not in forms,
            "Features for each token cannot be concatenated with others. Use them alone.",
        )
        if "text" in forms and len(self.parts) > 1:
            require(
                [part.yields for part in self.parts if part.yields != "dense"] == ["text"],
                "features=text can stand only beside dense features, under head=transformer.",
            )
            return "text+dense"
        return "sparse" if "sparse" in forms else forms.pop()

    def fit_transform(self, rows: Dataset) -> Features:
        blocks = []
        for position, part in enumerate(self.parts):
            if KeptFeatures.suits(part, rows):
                self._kept[position] = KeptFeatures(part, rows)
                blocks.append(self._kept[position].of_training_rows())
            else:
                part.fit(rows)
                blocks.append(part.transform(column(rows, "text")))
        return self._joined(blocks, len(rows))

    def transform(self, texts: Sequence[str]) -> Features:
        blocks = [
            self._kept[position].of(texts) if position in self._kept else part.transform(texts)
            for position, part in enumerate(self.parts)
        ]
        return self._joined(blocks, len(texts))

    def transform_spans(self, texts: Sequence[str], spans: Sequence[Sequence[Span]]) -> Features:
        pieces = [text[a:b] for text, wanted in zip(texts, spans, strict=True) for a, b in wanted]
        for kept in self._kept.values():
            kept.fitted()
        blocks = [
            p.transform_spans(texts, spans) if isinstance(p, ReadsSpans) else p.transform(pieces)
            for p in self.parts
        ]
        return self._joined(blocks, len(pieces))

    def feature_names(self) -> list[str] | None:
        """None unless every part names its own. Of several parts, each name says whose it is."""
        for kept in self._kept.values():
            kept.fitted()
        names = []
        for part in self.parts:
            if not isinstance(part, NamesFeatures):
                return None
            prefix = f"{components.name_of(part)}." if len(self.parts) > 1 else ""
            names += [prefix + name for name in part.feature_names()]
        return names

    def _joined(self, blocks: list[Features], count: int) -> Features:
        blocks = [_checked(*pair, count) for pair in zip(self.parts, blocks, strict=True)]
        if len(blocks) == 1:
            return blocks[0]
        if self.yields == "text+dense":
            texts = blocks.pop([part.yields for part in self.parts].index("text"))
            return list(zip(texts, np.hstack(blocks), strict=True))
        if self.yields == "sparse":
            return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
        return np.hstack(blocks)

    def save(self, folder: Path) -> None:
        for kept in self._kept.values():
            kept.fitted()
            kept.keep_fitted()
        for position, part in enumerate(self.parts):
            components.save(part, folder / str(position))


def _checked(part: Extractor, block: Features, count: int) -> Features:
    name = components.name_of(part)
    if part.yields in ("text", "tokens"):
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
