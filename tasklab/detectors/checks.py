"""Whether a saved detector's files are whole. It needs none of the detector's libraries."""

from pathlib import Path
from typing import Any

from tasklab.errors import Damaged
from tasklab.util.files import file_digest, read_json

MANIFEST, CHECKS = "detector.json", "checks.json"


def check_files(folder: Path) -> dict[str, Any] | None:
    """The checks, once the files have passed them. Format 1 has none."""
    file = folder / MANIFEST
    try:
        if not (folder / CHECKS).exists() and read_json(file)["format"] == 1:
            return None
        checks: dict[str, Any] = read_json(file := folder / CHECKS)
        for name, expected in checks["files"].items():
            if file_digest(file := folder / name) != expected:
                raise ValueError("it is not as it was saved")
    except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
        raise Damaged(file, error) from error
    return checks
