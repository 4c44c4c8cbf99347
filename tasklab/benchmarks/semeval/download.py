"""Fetching the organisers' files from Google Drive."""

import json
from pathlib import Path
from typing import Any

from filelock import FileLock

from tasklab.benchmarks.semeval.tracks import Track
from tasklab.errors import UserError, first_line
from tasklab.util.console import progress, say
from tasklab.util.downloads import kept_folder
from tasklab.util.files import atomic

DRIVE_FOLDERS = {
    "SubtaskA": "1CAbb3DjrOPBNm0ozVBfhvrEh9P9rAppc",
    "SubtaskB": "11YeloR2eTXcTzdwI04Z-M2QVvIeQAU6-",
    "SubtaskC": "16bRUuoeb_LxnCkcKM-ed6X6K5t_1C6mL",
    "test": "10DKtClzkwIIAatzHBWXZXuQNID-DNGSG",
    "gold": "13aFJK4UyY3Gxg_2ceEAWfJvzopB1vkPc",
}
# gdown waits for ever by default, and would send the cookies of the user's other downloads.
_CONNECTION: dict[str, Any] = {"timeout": (5, 15), "use_cookies": False, "quiet": True}


def download_track(track: Track) -> Path:
    """The folder with the track's four files. Those that it lacks are fetched first."""
    root = kept_folder("semeval")
    for split in ("train", "dev", "test", "gold"):
        target = root / track.path(split)
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(target.with_name(f".{target.name}.lock")):
                if not target.exists():
                    _download(target)
    return root


def _download(target: Path) -> None:
    import gdown
    from gdown.exceptions import DownloadError

    folder_id = DRIVE_FOLDERS[target.parent.name]
    say(f"Downloading {target.parent.name}/{target.name}")
    try:
        listing: list[Any] = gdown.download_folder(id=folder_id, skip_download=True, **_CONNECTION)
        file_ids = [file.id for file in listing if Path(file.path).name == target.name]
        if not file_ids:
            raise DownloadError("the folder no longer lists it")
        with (
            atomic(target) as partial,
            progress(desc=target.name, unit="B", unit_scale=True) as bar,
        ):

            def advance(done: int, total: int | None) -> None:
                bar.total = total
                bar.update(done - bar.n)

            with partial.open("wb") as file:
                gdown.download(id=file_ids[0], output=file, progress=advance, **_CONNECTION)
            if not _is_whole(partial):
                raise DownloadError("what came is cut off, or is not JSON Lines")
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

    if isinstance(error, requests.ConnectionError | requests.Timeout):
        return "Google Drive did not answer"
    if isinstance(error, requests.exceptions.ChunkedEncodingError) or "incomplete" in str(error):
        return "the transfer was cut off"
    if "many accesses" in str(error) or "Too many users" in str(error):
        return "Google Drive refused it, because its quota is spent or the link is withdrawn"
    return first_line(error)
