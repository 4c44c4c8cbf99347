"""Fetching a JSON Lines file from a public folder on Google Drive."""

import json
from pathlib import Path
from typing import Any

from filelock import FileLock

from tasklab.errors import UserError, first_line
from tasklab.util.console import progress, say

# gdown waits for ever by default, and would send the cookies of the user's other downloads.
_CONNECTION: dict[str, Any] = {"timeout": (5, 15), "use_cookies": False, "quiet": True}
_RETRIES = 5


def fetch_from_drive(folder_id: str, target: Path) -> None:
    """The file of the same name, unless `target` exists."""
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_name(f".{target.name}.lock")):
            if not target.exists():
                _download(folder_id, target)


def _download(folder_id: str, target: Path) -> None:
    import gdown
    from gdown.exceptions import DownloadError

    say(f"Downloading {target.parent.name}/{target.name}")
    # gdown keeps what it has so far beside this name, for the next time.
    unchecked = target.with_name(f".{target.name}.new")
    try:
        listing: list[Any] = gdown.download_folder(id=folder_id, skip_download=True, **_CONNECTION)
        file_ids = [file.id for file in listing if Path(file.path).name == target.name]
        if not file_ids:
            raise DownloadError("the folder no longer lists it")
        with progress(desc=target.name, unit="B", unit_scale=True) as bar:

            def advance(done: int, total: int | None) -> None:
                bar.total = total
                bar.update(done - bar.n)

            patient: dict[str, Any] = _CONNECTION | {"resume": True, "retries": _RETRIES}
            gdown.download(id=file_ids[0], output=str(unchecked), progress=advance, **patient)
        if not _is_whole(unchecked):
            unchecked.unlink()
            raise DownloadError("what came is cut off, or is not JSON Lines")
        unchecked.replace(target)
    except (DownloadError, OSError) as error:
        raise UserError(
            f"Cannot download {target.name}: {_reason(error)}.\n"
            f"Get it from https://drive.google.com/drive/folders/{folder_id} and save it as "
            f"{target}, or set dataset.dir to a folder that has the files."
        ) from error


def _is_whole(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            return sum("text" in json.loads(line) for line in file if line.strip()) > 0
        except (ValueError, TypeError):
            return False


def _reason(error: Exception) -> str:
    import requests

    cause = error.__cause__ if "retries" in str(error) and error.__cause__ else error
    if isinstance(cause, requests.ConnectionError | requests.Timeout):
        return "Google Drive did not answer"
    if isinstance(cause, requests.exceptions.ChunkedEncodingError) or "incomplete" in str(error):
        return "the transfer was cut off"
    if "many accesses" in str(error) or "Too many users" in str(error):
        return "Google Drive refused it, because its quota is spent or the link is withdrawn"
    return first_line(error)
