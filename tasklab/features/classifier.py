"""What a released classifier says of a text: its log-odds of "machine"."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import logsumexp

from tasklab.contracts import Direction, Form
from tasklab.errors import require, require_choice
from tasklab.features.frozen_pass import encode
from tasklab.features.pretrained import Pretrained, Wanted
from tasklab.models.pretrained import check_length, config_of
from tasklab.models.store import PRECISIONS


@dataclass
class Classifier(Pretrained):
    model: str = "openai-community/roberta-base-openai-detector"
    revision: str | None = None
    machine_class: int | str | None = None
    """An output's number or its name. Checkpoints disagree, so there is no default."""
    max_length: int = 512
    precision: str = "float32"

    yields: ClassVar[Form] = "dense"
    machine_is: ClassVar[Direction] = "higher"
    node: ClassVar[str] = "classifier"
    version: ClassVar[int] = 1

    def prepare(self) -> dict[str, Any]:
        require_choice("classifier.precision", self.precision, *PRECISIONS)
        config = config_of(self._snapshot, "classifier.model")
        # transformers would put a random output layer on any other checkpoint.
        require(
            any("SequenceClassification" in name for name in config.architectures or ()),
            f"classifier.model: {self.model} is not a trained text classifier. To train one from "
            "it, use +experiment=roberta head.model=NAME.",
        )
        self._machine_output()
        check_length(self._snapshot, self.max_length, "classifier")
        return self._identity()

    def fit(self, rows: Any) -> None:
        """The classifier stays as it was released."""

    def transform(self, texts: Sequence[str]) -> np.ndarray:
        logits = encode(
            self._snapshot, texts, "logits", self.max_length, self.precision, "classifier"
        )
        machine = self._machine_output()
        if logits.shape[1] == 1:
            return logits
        others = logsumexp(np.delete(logits, machine, axis=1), axis=1, keepdims=True)
        return np.asarray(logits[:, [machine]] - others)

    def _wanted(self) -> Wanted:
        return {"classifier.model": (self.model, self.revision)}

    def _machine_output(self) -> int:
        labels = config_of(self._snapshot, "classifier.model").id2label
        asked = str(self.machine_class).casefold()
        matches = [n for n, name in labels.items() if asked in (str(n), str(name).casefold())]
        choices = ", ".join(f"{number} ({name})" for number, name in labels.items())
        require(
            len(matches) == 1,
            f"Set classifier.machine_class to the output of {self.model} that means machine, "
            f"by number or name: {choices}.",
        )
        return int(matches[0])
