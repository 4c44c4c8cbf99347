"""Saving a detector with the checks that guard it, and opening one of any kind."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, cast

from tasklab.context import current
from tasklab.detectors import components
from tasklab.detectors.base import FORMAT, Detector
from tasklab.detectors.boundary import BoundaryPipeline
from tasklab.detectors.calibrated import Calibrated
from tasklab.detectors.checks import CHECKS, MANIFEST, PROBES, check_files
from tasklab.detectors.components import Trust
from tasklab.detectors.concat import Concat
from tasklab.detectors.ensemble import ENSEMBLES, Member
from tasklab.detectors.pipeline import BasePipeline, Pipeline
from tasklab.detectors.probes import Probes
from tasklab.errors import UserError, first_line, require
from tasklab.evaluation.tasks import stored_task
from tasklab.text.normalise import VERSION
from tasklab.util.files import checksums, read_json, write_json

_KINDS: dict[str, Any] = {c.kind: c for c in (Pipeline, BoundaryPipeline, Calibrated)} | ENSEMBLES


def write_checks(folder: Path, detector: Detector, trained_on: Sequence[str]) -> Detector:
    """Add the checks to a detector that was just saved. Returns it as reopened."""
    try:
        probes = Probes.of(detector, trained_on)
        write_json(folder / PROBES, asdict(probes))
    except (LookupError, UserError) as error:
        # Such as an extractor that looks up features which were computed for one dataset.
        probes = None
        current().note(
            f"The detector cannot score other texts than the dataset's ({first_line(error)}), so "
            "a later change in its behaviour will not be noticed."
        )
    write_json(folder / CHECKS, {"files": checksums(folder), "probes": None})
    reopened = _restore(folder, detector.trust())
    require(
        probes is None or probes.match(reopened),
        "The saved detector does not score texts as the trained one did. In your own components, "
        "`load` must restore all that `fit` learnt, and prediction may not be random.",
    )
    return reopened


def load_detector(folder: Path, trust: Trust = ()) -> Detector:
    """Refused if a file is damaged, or if the detector no longer behaves as when it was saved."""
    require((folder / MANIFEST).exists(), f"{folder} holds no saved detector.")
    checks = check_files(folder)
    detector = _restore(folder, trust)
    if checks:
        # 0.2.0 stored the probes among the checks.
        probes = read_json(folder / PROBES) if (folder / PROBES).exists() else checks["probes"]
        require(
            probes is None or Probes(**probes).match(detector),
            f"The detector in {folder} no longer gives the scores that it gave when it was saved: "
            "its code, or a library, has changed since. Restore that version (result.json lists "
            "them), or run the experiment again with force=true.",
        )
    return detector


def _restore(folder: Path, trust: Trust) -> Detector:
    manifest = read_json(folder / MANIFEST)
    require(
        manifest["format"] <= FORMAT
        and manifest["kind"] in _KINDS
        and (manifest.get("normalise") or 0) <= VERSION,
        f"{folder} was written by a newer tasklab. Upgrade to open it.",
    )
    cls = _KINDS[manifest["kind"]]
    if issubclass(cls, BasePipeline):
        places = [f"features/{number}" for number in range(manifest["extractors"])]
        *extractors, head = (components.load(folder / place, trust) for place in [*places, "head"])
        detector = cls(Concat(extractors), head, manifest["normalise"] is not None)
    else:
        settings = {f.name: manifest[f.name] for f in fields(cls) if f.name in manifest}
        members = [
            Member(name, _restore(folder / "members" / str(number), trust))
            for number, name in enumerate(manifest["members"])
        ]
        inner = {"detector": members[0].detector} if cls is Calibrated else {"members": members}
        detector = cls(**settings | inner)
    detector.task, detector.learnt = stored_task(manifest["task"], manifest["classes"]), manifest
    return cast(Detector, detector)
