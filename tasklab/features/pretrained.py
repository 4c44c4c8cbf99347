"""What extractors that run frozen models share: fetching them, and finding them again."""

from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from tasklab.features import BaseExtractor
from tasklab.models import devices
from tasklab.models.hub import Snapshot, fetch_model
from tasklab.models.pretrained import load_snapshot, save_snapshot
from tasklab.util.settings import setting

Wanted = dict[str, tuple[str, str | None]]
"""For each setting that names a model, such as `lm.model`: the name and the revision."""

PREFIX = partial(setting, "", 'Put before every text, as e5 wants: `"query: "`.', shown=True)


class Pretrained(BaseExtractor):
    node: ClassVar[str]
    """What stands before its keys: `lm` in `lm.model`."""
    uses_gpu = True
    runs_pretrained = True
    on_tensor_cores = "bfloat16"
    """What `precision=auto` means there."""
    _saved_snapshots: dict[str, Snapshot] | None = None

    def prepare(self) -> dict[str, Any]:
        """What stands in a run's hash for each name and its revision."""
        identity = {"precision": self._precision}
        for key, snapshot in self._snapshots().items():
            setting = key.partition(".")[2]
            revision = "revision" if setting == "model" else f"{setting}_revision"
            identity[revision] = snapshot.revision
            if snapshot.is_local:
                identity[setting] = "local folder"
        return identity

    def _wanted(self) -> Wanted:
        return {f"{self.node}.model": (vars(self)["model"], vars(self)["revision"])}

    def _snapshots(self) -> dict[str, Snapshot]:
        wanted = self._wanted().items()
        return self._saved_snapshots or {key: fetch_model(*named, key) for key, named in wanted}

    @property
    def _snapshot(self) -> Snapshot:
        """The first model, which is often the only one."""
        return next(iter(self._snapshots().values()))

    @property
    def _precision(self) -> str:
        if (asked := str(vars(self)["precision"])) != "auto":
            return asked
        return self.on_tensor_cores if devices.has_tensor_cores() else "float32"

    def save(self, folder: Path) -> None:
        super().save(folder)
        for key, snapshot in self._snapshots().items():
            save_snapshot(snapshot, folder / key)

    def load(self, folder: Path) -> None:
        super().load(folder)
        self._saved_snapshots = {
            key: load_snapshot(name, folder / key, key) for key, (name, _) in self._wanted().items()
        }
