"""What the heads that fine-tune a Hugging Face model share."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

from tasklab.context import current
from tasklab.models.batches import in_batches, token_budget
from tasklab.models.devices import predicting
from tasklab.models.pretrained import class_layer
from tasklab.models.store import placed
from tasklab.util.console import progress
from tasklab.util.files import read_json, write_json

_FILE = "trained_with.json"


class FineTuned:
    uses_trainer: ClassVar[bool] = True
    uses_gpu: ClassVar[bool] = True
    runs_pretrained: ClassVar[bool] = True
    # Format 1 always predicted in float32.
    _trained_with = "32-true"

    def method_title(self, features: str) -> str | None:
        return Path(vars(self)["model"]).name if features == "text" else None

    def save(self, folder: Path) -> None:
        write_json(folder / _FILE, {"precision": self._trained_with})

    def load(self, folder: Path) -> None:
        if (folder / _FILE).exists():
            self._trained_with = read_json(folder / _FILE)["precision"]

    def _finish(self, network: Any) -> None:
        network.zero_grad()
        self._trained_with = str(current().trainer.get("precision", "auto"))

    def _predicted(
        self, network: Any, lengths: Sequence[int], predict: Callable[[list[int]], Iterable[Any]]
    ) -> list[Any]:
        """What `predict` gives for each position."""
        placed(network, "head.model").eval()
        with (
            predicting(self._trained_with, class_layer(network.classifier)),
            progress(total=len(lengths), desc="Predicting") as bar,
        ):

            def counted(batch: list[int]) -> Iterable[Any]:
                found = predict(batch)
                bar.update(len(batch))
                return found

            return in_batches(lengths, token_budget(), counted)
