"""What a released classifier says of a text: its log-odds of "machine"."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import logsumexp

from tasklab.data.names import HUMAN_NAMES, MACHINE_NAMES, label_key, yes_means_machine
from tasklab.errors import require
from tasklab.features.encoder import encode
from tasklab.features.pretrained import Pretrained
from tasklab.models.hub import MODEL, REVISION
from tasklab.models.pretrained import MAX_LENGTH, PRECISION, check_length, config_of
from tasklab.util.settings import setting


@dataclass
class Classifier(Pretrained):
    model: str = MODEL("openai-community/roberta-base-openai-detector")
    revision: str | None = REVISION()
    machine_class: int | str | None = setting(
        None,
        "The number or name of the output that means machine. For one logit, `high` or `low`.",
    )
    max_length: int = MAX_LENGTH(512)
    precision: str = PRECISION()

    machine_is = "higher"
    gives_log_odds = True
    node = "classifier"
    version = 1

    @property
    def short_name(self) -> str:
        return Path(self.model).name

    def prepare(self) -> dict[str, Any]:
        config = config_of(self._snapshot, "classifier.model")
        # transformers would put a random output layer on any other model.
        require(
            any("SequenceClassification" in name for name in config.architectures or ()),
            f"classifier.model: {self.model} is not a trained text classifier. To train one from "
            "it, use +experiment=roberta head.model=NAME.",
        )
        self._machine_output()
        check_length(self._snapshot, self.max_length, "classifier")
        return super().prepare()

    def transform(self, texts: Sequence[str]) -> np.ndarray:
        logits = encode(
            self._snapshot, texts, "logits", self.max_length, self._precision, "classifier"
        )
        if logits.shape[1] == 1:
            logits = np.hstack([np.zeros_like(logits), logits])
        machine = self._machine_output()
        others = logsumexp(np.delete(logits, machine, axis=1), axis=1, keepdims=True)
        return np.asarray(logits[:, [machine]] - others)

    def feature_names(self) -> list[str]:
        return ["log_odds"]

    def _machine_output(self) -> int:
        labels = config_of(self._snapshot, "classifier.model").id2label
        asked = str(self.machine_class).casefold()
        if len(labels) == 1:
            return _side_of_one_logit(str(labels[0]), self.machine_class)
        matches = [n for n, name in labels.items() if asked in (str(n), str(name).casefold())]
        if self.machine_class is None and len(labels) == 2:
            sides = ((n, _means_machine(name)) for n, name in labels.items())
            matches = list({n if side else 1 - n for n, side in sides if side is not None})
        choices = ", ".join(f"{number} ({name})" for number, name in labels.items())
        require(
            len(matches) == 1,
            f"Set classifier.machine_class to the output of {self.model} that means machine, "
            f"by number or name: {choices}.",
        )
        return int(matches[0])


def _means_machine(label: str) -> bool | None:
    """None where the name of an output does not say."""
    key = label_key(label)
    return key in MACHINE_NAMES if key in HUMAN_NAMES | MACHINE_NAMES else yes_means_machine(label)


def _side_of_one_logit(label: str, asked: int | str | None) -> int:
    """1 if a high logit means machine, and 0 if a low one does."""
    if asked is None and (side := _means_machine(label)) is not None:
        return int(side)
    require(
        str(asked).casefold() in ("high", "low", "0", "1", label.casefold()),
        "This model gives one logit. Set classifier.machine_class to `high` or `low`: the end "
        "that means machine.",
    )
    return int(str(asked).casefold() != "low")
