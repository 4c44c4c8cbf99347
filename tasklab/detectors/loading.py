"""Opening a saved detector of any kind."""

from pathlib import Path
from typing import Any, cast

from tasklab.components import Trust
from tasklab.data.task import saved_task
from tasklab.detectors.base import FORMAT, MANIFEST, Detector
from tasklab.detectors.boundary import BoundaryPipeline
from tasklab.detectors.calibrated import Calibrated
from tasklab.detectors.ensemble import Gate, Stack, Vote
from tasklab.detectors.pipeline import Pipeline
from tasklab.errors import require
from tasklab.normalise import VERSION
from tasklab.support.files import read_json

# Saved detectors hold these names. Never rename one.
_PIPELINES: dict[str, Any] = {"pipeline": Pipeline, "boundary": BoundaryPipeline}
_MADE_OF_MEMBERS: dict[str, Any] = {
    "vote": Vote,
    "stack": Stack,
    "gate": Gate,
    "calibrated": Calibrated,
}


def load_detector(folder: Path, trust: Trust = ()) -> Detector:
    require((folder / MANIFEST).exists(), f"{folder} holds no saved detector.")
    manifest = read_json(folder / MANIFEST)
    require(
        manifest["format"] <= FORMAT
        and manifest["kind"] in (*_PIPELINES, *_MADE_OF_MEMBERS)
        and manifest.get("normalise") in (None, VERSION),
        f"{folder} was written by a newer tasklab. Upgrade to open it.",
    )
    if manifest["kind"] in _PIPELINES:
        detector = _PIPELINES[manifest["kind"]].restore(manifest, folder, trust)
    else:
        count = len(manifest["members"])
        members = [load_detector(folder / "members" / str(n), trust) for n in range(count)]
        detector = _MADE_OF_MEMBERS[manifest["kind"]].restore(manifest, members)
    detector.task = saved_task(manifest)
    return cast(Detector, detector)
