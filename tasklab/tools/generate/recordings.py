"""Recordings as the human side: each one's name is its title, and its transcript the text."""

from pathlib import Path

from tasklab.data.formats.documents import documents_in
from tasklab.data.rows import Row
from tasklab.errors import require
from tasklab.models.hub import fetch_model
from tasklab.models.speech import SUFFIXES, Transcriber, Unreadable, audible_pieces
from tasklab.util.console import printable, progress, say
from tasklab.util.files import file_digest


def find_recordings(location: str, *, beside_documents: bool) -> dict[str, Path]:
    """By their ids. Empty if the location is to be read as texts."""
    path = Path(location).expanduser()
    documents, others = documents_in(path) if path.is_dir() else ([], [path])
    recordings = [file for file in others if file.suffix.casefold() in SUFFIXES and file.exists()]
    root = path if path.is_dir() else path.parent
    if documents and not beside_documents:
        return {}
    for file in sorted({*documents, *others} - {*recordings}) if recordings else ():
        say(printable(f"Skipped {file}: it is no recording."))
    return {file.relative_to(root).as_posix(): file for file in recordings}


def transcribed(recordings: dict[str, Path], model: str, limit: int | None) -> list[Row]:
    transcriber = Transcriber(fetch_model(model, None, "--transcriber"), "--transcriber")
    transcriber.check()
    rows = []
    for name, path in progress(recordings.items(), desc="Transcribing", unit=" recordings"):
        try:
            text = transcriber.transcript(file_digest(path), audible_pieces(path))
            problem = None if any(map(str.isalnum, text)) else "it is silent"
        except (Unreadable, PermissionError) as error:
            problem = str(error)
        if problem:
            say(printable(f"Skipped {path}: {problem}."))
            continue
        title = " ".join(path.stem.replace("_", " ").split())
        rows.append(Row(name, text, where=str(path), extras={"prompt": title}))
        if len(rows) == limit:
            break
    require(rows, "No recording has any speech, so nothing was written.")
    return rows
