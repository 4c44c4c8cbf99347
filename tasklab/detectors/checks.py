"""Whether a saved detector's files are whole. It needs none of the detector's libraries."""

import hashlib
from pathlib import Path
from typing import Any

from tasklab.errors import Damaged
from tasklab.util.files import file_digest, read_json
from tasklab.util.hashing import digest

MANIFEST, CHECKS, PROBES = "detector.json", "checks.json", "probes.json"


def check_files(folder: Path) -> dict[str, Any] | None:
    """The checks, once the files have passed them. Format 1 has none."""
    file = folder / MANIFEST
    try:
        if not (folder / CHECKS).exists() and read_json(file)["format"] == 1:
            return None
        checks: dict[str, Any] = read_json(file := folder / CHECKS)
        for name, expected in checks["files"].items():
            file = folder / name
            if file_digest(file) != expected and not has_digest(file.read_bytes(), expected):
                raise ValueError("it is not as it was saved")
    except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
        raise Damaged(file, error) from error
    return checks


def has_digest(content: bytes, sha256: str) -> bool:
    """Text may have other line ends than it was saved with, since git converts them."""
    lines = content.replace(b"\r\n", b"\n")
    is_binary = b"\0" in content
    forms = [content] if is_binary else [content, lines, lines.replace(b"\n", b"\r\n")]
    return any(hashlib.sha256(form).hexdigest() == sha256 for form in forms)


def detector_digest(folder: Path) -> str:
    """What a calibration knows its detector by. It is the same with either kind of line end."""
    checks = check_files(folder)
    # Format 1 lists no files.
    files = [folder / CHECKS] if checks else sorted(folder.rglob("[!.]*"))
    digests = dict(checks["files"]) if checks else {}
    for file in filter(Path.is_file, files):
        digests[file.relative_to(folder).as_posix()] = (
            hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
            if file.suffix == ".json"
            else file_digest(file)
        )
    return digest(digests)
