"""GloVe vectors (Pennington et al., 2014), pooled over a text."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from tasklab.errors import require
from tasklab.features.glove_training import train_glove
from tasklab.features.tokenising import Tokenised
from tasklab.features.vectors import STANFORD_DIM, WordVectors, read_vectors
from tasklab.features.word_extractor import WordExtractor
from tasklab.models.hub import fetch_file
from tasklab.util.settings import POSITIVE, choice, setting, whole

TRAINED_DIM = 100


@dataclass(kw_only=True)
class Glove(WordExtractor):
    source: str = setting("stanford", "`stanford`, `trained`, or a file of vectors.", shown=True)
    dim: int | None = setting(
        None, "Unset, 300 for `stanford`, 100 for `trained`, and a file's own.", whole(), shown=True
    )
    window: int = setting(5, "For `trained`: how far apart two words co-occur.", whole())
    x_max: float = setting(10.0, "For `trained`: the count that gets full weight.", POSITIVE)
    steps: int = setting(50, "For `trained`: full-batch steps of Adam.", whole())
    learning_rate: float = setting(0.05, "For `trained`: Adam's step size.", POSITIVE)

    version: ClassVar[int] = 1

    def prepare(self) -> dict[str, Any]:
        if self.source == "trained":
            return {"dim": self.dim or TRAINED_DIM}
        vectors, content = self.pretrained()
        return {"source": f"sha256:{content}", "dim": vectors.table.shape[1]}

    def word_vectors(self, texts: list[str], words: Tokenised) -> WordVectors:
        if self.source != "trained":
            return self.pretrained()[0]
        return self._trained(
            texts,
            words,
            train_glove,
            dim=self.dim or TRAINED_DIM,
            window=self.window,
            x_max=self.x_max,
            steps=self.steps,
            learning_rate=self.learning_rate,
        )

    def pretrained(self) -> tuple[WordVectors, str]:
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
        return read_vectors(path, self.dim)
