"""The files of an audit. An earlier audit in the folder stays whole until a new one succeeds."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tasklab.attacks.catalogue import NAMES
from tasklab.data.rows import Row
from tasklab.errors import require
from tasklab.tools import outputs
from tasklab.tools.outputs import check_output
from tasklab.util.files import json_lines, read_json, write_text


def attacked_name(attack: str, strength: float) -> str:
    return f"{attack}-{strength:g}.jsonl"


def write_attacked(folder: Path, rows: list[Row], attack: str, strength: float) -> None:
    def saved(row: Row) -> dict[str, Any]:
        known = {"model": row.model, "source": row.source, "group": row.group}
        marks = {"attack": attack, "strength": strength} if row.label else {}
        named = {name: value for name, value in known.items() if value is not None}
        return {"id": row.id, "text": row.text, "label": row.label} | named | marks

    write_text(folder / attacked_name(attack, strength), json_lines(map(saved, rows)))


@contextmanager
def drafting(folder: Path, source: str, wanted: list[str]) -> Iterator[Path]:
    """A place for the `wanted` files, which then replace the earlier ones in attacked/."""
    earlier = _earlier_files(folder, source, wanted)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft", dir=folder) as draft:
        yield Path(draft)
        (folder / "attacked").mkdir(exist_ok=True)
        for file in earlier:
            file.unlink()
        for file in Path(draft).iterdir():
            file.replace(folder / "attacked" / file.name)


def _earlier_files(folder: Path, source: str, wanted: list[str]) -> list[Path]:
    """Those that an earlier audit wrote to attacked/. Any other file in the way is refused."""
    for place in (folder, folder / "attacked"):
        outputs.require_folder(place)
    check_output(report := folder / "audit.json", outputs.AUDIT, source)
    check_output(folder / "audit.html", outputs.AUDIT_PAGE, source)
    rows = read_json(report)["attacks"] if report.exists() and report.stat().st_size else []
    listed = [
        attacked_name(row["attack"], row["strength"])
        for row in rows
        if row["attack"] in NAMES and row["strength"] is not None
    ]
    for name in wanted:
        file = folder / "attacked" / name
        check_output(file, outputs.ATTACKED, source)
        require(
            name in listed or not file.exists(),
            f"{file} exists, and no audit in {folder} wrote it. Choose another folder.",
        )
    files = (folder / "attacked" / name for name in listed)
    others = (f for f in files if f.is_file() and f.resolve() != Path(source).resolve())
    return [file for file in others if outputs.is_replaceable(file, outputs.ATTACKED)]
