"""What each golden recipe gives when it is trained today, beside the versions that stand for it.

After raising a version, run `make pins`.
"""

import json
import os
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from golden.recipes import RECIPES
from safetensors.numpy import load_file

import tasklab
from tasklab import cache

ARCHIVES = {number: Path(__file__).with_name(f"format{number}.tar.xz") for number in (1, 2)}
PINS = Path(__file__).with_name("pins.json")
# Processors round differently, and a few steps of training keep that small.
_TOLERANCE = 2e-3


def unpack(folder, format=1):
    with tarfile.open(ARCHIVES[format]) as archive:
        archive.extractall(folder, filter="data")


def measure(recipe, folder):
    """Train a recipe in the unpacked archive, with results and cache in an empty `folder`."""
    places = [f"results_dir={folder}", f"cache_dir={folder / 'cache'}"]
    with (
        mock.patch("tasklab.detectors.base.edits_digest", return_value=None),
        mock.patch.dict(os.environ, TASKLAB_CPU_BFLOAT16="0"),
        # They would enter the sums of the cache, which are to move only with its values.
        mock.patch("tasklab.detectors.loading._MACHINE_TEXTS", ()),
    ):
        run = tasklab.run([*RECIPES[recipe], *places])
    result = run.result
    parts = [part for part in run.record.detector.all_parts() if part.code.isdigit()]
    versions = {part.name: part.code for part in parts}
    versions["protocol"] = result["protocol"]["code"]
    if "augment" in result["detector"]:
        versions["augment"] = result["detector"]["augment"]["code"]
    scores = [row["score"] for row in run.predictions("test") + run.predictions("cv")[:12]]
    scores += [result["baselines"]["cv"]["formatting"], result["scope"]["min_words"]]
    pinned = {"versions": versions, "values": np.round(scores, 5).tolist()}
    measured = {recipe: pinned | ({} if recipe == "own_class" else {"hash": result["hash"]})}
    for kind in sorted({*folder.glob("cache/*")} - {folder / "cache" / "recent"}):
        stored = [load_file(file) for file in kind.rglob("*.safetensors")]
        total = sum(np.abs(s.get("values", s.get("table")), dtype=float).sum() for s in stored)
        measured[f"{recipe}: cache {kind.name}"] = {
            "versions": {f"cache.KINDS[{kind.name!r}]": cache.KINDS[kind.name].version},
            "values": [round(float(np.log(total)), 5)],
        }
    return measured


def unannounced_changes(measured, pins):
    """A message for each entry that behaves otherwise than pinned under the same versions."""
    return [
        f"{name} gives other values under the same versions ({entry['versions']}): raise the "
        "version, or restore the behaviour."
        for name, entry in measured.items()
        if name in pins
        and entry["versions"] == pins[name]["versions"]
        and not np.allclose(entry["values"], pins[name]["values"], rtol=0, atol=_TOLERANCE)
    ]


def main():
    measured = {}
    with tempfile.TemporaryDirectory() as scratch:
        unpack(scratch)
        os.chdir(scratch)
        for recipe in RECIPES:
            measured |= measure(recipe, Path(scratch, "new", recipe))
    if changes := unannounced_changes(measured, json.loads(PINS.read_text())):
        sys.exit("\n".join(changes))
    lines = (f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in measured.items())
    PINS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print(f"\nWrote {len(measured)} pins. No value has moved without a new version.")


if __name__ == "__main__":
    main()
