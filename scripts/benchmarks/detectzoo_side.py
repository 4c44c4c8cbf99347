"""DetectZoo's scores and times for some texts. It runs in DetectZoo's environment."""

import json
import sys
import time
import types
from pathlib import Path
from typing import Any

import torch

# Its package would import every image and audio detector.
for kind in ("image", "audio"):
    sys.modules[f"detectzoo.detectors.{kind}"] = types.ModuleType(kind)
from detectzoo import load_detector  # noqa: E402


def measured(name: str, options: dict[str, Any], texts: list[str], precision: str) -> list[Any]:
    detector = load_detector(name, max_length=256, **options)
    detector.predict(texts[0][:300])  # It loads its models late, and in bfloat16.
    for value in vars(detector).values():
        if isinstance(value, torch.nn.Module) and precision == "float32":
            value.float()
    detector.predict(texts[0][:300])
    start = time.perf_counter()
    scores = [detector.predict(text).score for text in texts]
    return [time.perf_counter() - start, scores]


asked = json.loads(Path("asked.json").read_text())
detectors = asked.pop("detectors")
answers = {name: measured(name, options, **asked) for name, options in detectors.items()}
Path("answers.json").write_text(json.dumps(answers))
