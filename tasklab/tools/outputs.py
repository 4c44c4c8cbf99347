"""Where results may be written: only an earlier output of the same kind is ever replaced.

A log has a digest of each output's kind, name and content. It is not in the cache, which users
clear, nor beside the outputs, where it would be litter. It holds no path and no text.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from tasklab.data.formats.writing import ROW_SUFFIXES, as_csv, write_rows
from tasklab.errors import require
from tasklab.reports.table import Table, as_html, as_latex, as_markdown, as_terminal
from tasklab.tools import option
from tasklab.util.console import printable, say
from tasklab.util.files import RESULT, data_dir, file_digest, when_written, write_text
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
        f"{output} exists, and is not {kind.title} as tasklab wrote it: it may have been edited, "
        "or come from another machine or from before version 0.3. Nothing was changed. Choose "
        "another name, or remove that file.",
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
BIBLIOGRAPHY = OutputKind("a bibliography", (".bib",))
# Excel cuts a long text, and cannot hold every character.
TEXTS = OutputKind("a file of texts to score", [s for s in ROW_SUFFIXES if ".xlsx" not in s])
TABLE = OutputKind("a table of runs", (".md", ".tex", ".html", ".txt", *ROW_SUFFIXES))
SUBMISSION = OutputKind("a submission", (".zip",))
FIGURE = OutputKind("a figure", (".pdf", ".svg", ".png"))


_RENDERERS = {"terminal": as_terminal, "markdown": as_markdown, "html": as_html}
_BY_SUFFIX = {".md": "markdown", ".csv": "csv", ".tex": "latex", ".html": "html"}


@dataclass(kw_only=True)
class TableCommand(ABC):
    """One whose result is tables, which it prints or writes in any format."""

    format: str | None = option(
        "for standard output or a .txt file (default terminal)",
        default=None,
        choices=(*_RENDERERS, "latex", "csv"),
    )
    output: Path | None = option(".md, .tex, .html, .txt, .csv, .xlsx and the like", None)

    @abstractmethod
    def tables(self) -> list[Table]: ...

    def inputs(self) -> Sequence[str]:
        return ()

    def main(self) -> None:
        if not (output := self.output):
            print(self._text(), end="")
            return
        check_output(output, TABLE, *self.inputs())
        suffix = output.suffix.casefold()
        require(
            self.format in (None, _BY_SUFFIX.get(suffix)) or suffix == ".txt",
            f"--format {self.format} is not what the name {output} says. Change one of them.",
        )
        if output.name.casefold().endswith(ROW_SUFFIXES):
            write_rows(output, self.records())
        else:
            write_text(output, self._text())
        say(f"Wrote {printable(output)}")

    def records(self) -> list[Mapping[str, Any]]:
        return [record for table in self.tables() for record in table.records]

    def style(self) -> str:
        named = _BY_SUFFIX.get(self.output.suffix.casefold()) if self.output else None
        return self.format or named or "terminal"

    def _text(self) -> str:
        if self.style() == "csv":
            return as_csv(self.records())
        if self.style() == "latex":
            return as_latex(self.tables(), self.output.stem if self.output else "")
        return _RENDERERS[self.style()](self.tables())
