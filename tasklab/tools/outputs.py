"""Where results may be written: only an earlier output of the same kind is ever replaced.

A log has a digest of each output's kind, name and content. It is not in the cache, which users
clear, nor beside the outputs, where it would be litter. It holds no path and no text.
"""

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tasklab.data.formats.writing import ROW_SUFFIXES
from tasklab.errors import require
from tasklab.record.run import RESULT
from tasklab.util.files import data_dir, file_digest, when_written
from tasklab.util.hashing import digest


@dataclass(frozen=True)
class OutputKind:
    title: str
    """It is part of the log's digests, so earlier outputs are not known under a new one."""
    suffixes: Collection[str]
    is_resumed: bool = False
    """Its command continues an earlier output, and checks that itself."""


def check_output(output: Path, kind: OutputKind, *inputs: str | Path) -> None:
    """Refuse, before any work, an output that is misnamed or would destroy something.

    When the file is then written, its digest is logged.
    """
    require(not output.is_dir(), f"The output {output} is a folder. Name a file.")
    for source in inputs:
        require(
            output.resolve() != Path(os.path.expanduser(source)).resolve(),
            f"Writing {output} would change the input {source}. Choose another name.",
        )
    for folder in output.resolve().parents:
        require(
            not ((folder / RESULT).is_file() and (folder / "detector").is_dir()),
            f"Writing {output} would change the run {folder.name}. Choose a place outside it.",
        )
    require(
        not output.exists() or (output.is_file() and is_replaceable(output, kind)),
        f"{output} exists, and is not {kind.title} as tasklab wrote it, or is from another machine "
        "or from before version 0.3. Nothing was changed. Choose another name, or remove that "
        "file.",
    )
    plain = [suffix for suffix in kind.suffixes if not suffix.endswith(".gz")]
    require(
        output.name.casefold().endswith(tuple(kind.suffixes)),
        f"{output}: the format follows the name, and {kind.title} must end in {', '.join(plain)}.",
    )
    when_written[output.name] = partial(_log, kind, output.name)


def require_folder(folder: Path) -> None:
    require(
        folder.is_dir() or not folder.exists(), f"The output {folder} is a file. Name a folder."
    )


def is_replaceable(output: Path, kind: OutputKind) -> bool:
    if output.stat().st_size == 0 or kind.is_resumed:
        return True
    try:
        return _entry(kind, output.name, output) in _log_file().read_bytes()
    except OSError:
        return False


def _log(kind: OutputKind, name: str, file: Path) -> None:
    with suppress(OSError):  # Without its entry, an output is only not replaced.
        data_dir().mkdir(parents=True, exist_ok=True)
        with _log_file().open("ab") as log:
            log.write(_entry(kind, name, file))


def _log_file() -> Path:
    return data_dir() / "outputs.log"


def _entry(kind: OutputKind, name: str, file: Path) -> bytes:
    """Without the folder, so that a project may be moved."""
    return f"{digest([kind.title, name, file_digest(file)])}\n".encode()


PREDICTIONS = OutputKind("a file of predictions", ROW_SUFFIXES)
VERDICTS = OutputKind("a scan", ROW_SUFFIXES)
ATTACKED = OutputKind("a file of attacked texts", (".jsonl",))
SCAN_PAGE = OutputKind("a scan's page", (".html", ".htm"))
CALIBRATION = OutputKind("a calibration", (".json",))
AUDIT = OutputKind("an audit", (".json",))
AUDIT_PAGE = OutputKind("an audit's page", (".html",))
COMPARISON = OutputKind("a comparison", (".json",))
COMPARISON_PAGE = OutputKind("a comparison's page", (".html",))
TABLE = OutputKind("a table of runs", (".md", ".tex", ".html", ".txt", *ROW_SUFFIXES))
SUBMISSION = OutputKind("a submission", (".zip",))
FIGURE = OutputKind("a figure", (".pdf", ".svg", ".png"))
