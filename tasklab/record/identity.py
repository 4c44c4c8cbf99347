"""A run's name and hash, its settings as one flat map, and the machine that made it."""

import json
import platform
import re
from collections.abc import Mapping
from importlib.metadata import distribution, version
from pathlib import Path
from typing import Any

from tasklab.util.edits import IS_CHECKOUT, git
from tasklab.util.hashing import digest

_LIBRARIES = (
    *("tasklab", "torch", "pytorch-lightning", "transformers", "sentence-transformers"),
    *("datasets", "gensim", "scikit-learn", "numpy", "hydra-core"),
)


def run_hash(dataset: Mapping[str, Any], detector: Mapping[str, Any], protocol: Any) -> str:
    """Covers what decides the result, and no path, device or worker count."""
    data = {key: value for key, value in dataset.items() if key not in ("origin", "labels_read")}
    return digest([data, _deciding(detector), protocol])[:12]


def _deciding(detector: Mapping[str, Any]) -> list[Any]:
    # The members as typed may hold paths. What they came to is below.
    typed = {"members": None} if "members" in detector else {}
    parts = [
        [part["name"], part["code"], part["settings"] | part["resolved"] | typed]
        for part in (*detector["features"], detector["head"])
    ]
    members = [[_deciding(member), member["trainer"]] for member in detector.get("members", ())]
    return [detector["normalise"], parts, members, *map(detector.get, ("calibration", "augment"))]


def all_parts(detector: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The descriptions of its extractors and heads, its members' too."""
    nested = [part for member in detector.get("members", ()) for part in all_parts(member)]
    return [*detector["features"], detector["head"], *nested]


def method_name(detector: Mapping[str, Any]) -> str:
    """Such as `sbert_glove-mlp`, or for a fine-tune `roberta-base`."""
    head = detector["head"]
    if "members" in detector:
        return f"{head['name']}({','.join(map(method_name, detector['members']))})"
    if head["name"] in ("transformer", "tagger", "radar") and len(detector["features"]) == 1:
        return Path(head["settings"]["model"]).name + ("-radar" if head["name"] == "radar" else "")
    features = "_".join(map(_feature_name, detector["features"]))
    return features if head["name"] == "untrained" else f"{features}-{head['name']}"


def _feature_name(part: Mapping[str, Any]) -> str:
    settings = part["settings"]
    if part["name"] in ("classifier", "encoder"):
        return Path(settings["model"]).name
    if part["name"] == "lm" and len(settings["statistics"]) == 1:
        return str(settings["statistics"][0])
    return str(part["name"])


def folder_name(dataset: str, method: str, hashed: str) -> str:
    readable = re.sub(r"[^a-z0-9_.-]+", "_", f"{dataset}-{method}".lower()).strip("._-")
    return f"{readable[:80]}-{hashed}"


def flat_settings(result: Mapping[str, Any]) -> dict[str, Any]:
    """The settings under the keys that override them, with those left open filled in."""
    detector, protocol = result["detector"], result["protocol"]
    flat = {
        "features": "+".join(part["name"] for part in detector["features"]),
        "head": detector["head"]["name"],
        "normalise": detector["normalise"],
        "cv": protocol["cv"]["name"],
        "seed": protocol["seed"],
        "split_seed": protocol["split_seed"],
    }
    groups = [("cv", protocol["cv"]["settings"]), ("trainer", protocol["trainer"])]
    for name in ("calibration", "augment"):
        groups.append((name, {k: v for k, v in detector.get(name, {}).items() if k != "code"}))
    named = [*((part["name"], part) for part in detector["features"]), ("head", detector["head"])]
    for name, part in named:
        settings, resolved = part["settings"], part["resolved"]
        groups.append((name, {k: resolved.get(k) if v is None else v for k, v in settings.items()}))
    return flat | {f"{name}.{key}": value for name, group in groups for key, value in group.items()}


def environment() -> dict[str, Any]:
    from tasklab.models.devices import device_name, precision

    return {
        "versions": {"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES},
        "commit": _commit(),
        "device": device_name(),
        "precision": precision(),
    }


def _commit() -> str | None:
    """tasklab's own commit, for a checkout or an install from git."""
    if IS_CHECKOUT:
        described = git("describe", "--always", "--dirty", "--abbrev=40", "--exclude=*")
        return described.decode().strip() or None
    source = json.loads(distribution("tasklab").read_text("direct_url.json") or "{}")
    return source.get("vcs_info", {}).get("commit_id")  # type: ignore[no-any-return]
