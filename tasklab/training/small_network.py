"""What the heads with a small network of their own share."""

from pathlib import Path
from typing import Any, ClassVar

from safetensors.torch import load_file, save_file
from torch import Tensor

from tasklab.training.trainer import check_trainer


class SmallNetwork:
    uses_trainer: ClassVar[bool] = True
    uses_gpu: ClassVar[bool] = True
    _network: Any

    def prepare(self) -> dict[str, Any]:
        check_trainer()
        return {}

    def _network_for(self, weights: dict[str, Tensor]) -> Any:
        """An untrained one of the size that these weights have."""
        raise NotImplementedError

    def save(self, folder: Path) -> None:
        save_file(self._network.state_dict(), folder / "network.safetensors")

    def load(self, folder: Path) -> None:
        weights = load_file(folder / "network.safetensors")
        self._network = self._network_for(weights)
        self._network.load_state_dict(weights)
