"""Fetching a benchmark's file from its makers: from Google Drive, or from an address."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock

from tasklab.errors import UserError, first_line
from tasklab.util.console import progress, say

# gdown waits for ever by default, and would send the cookies of the user's other downloads.
_CONNECTION: dict[str, Any] = {"timeout": (5, 15), "use_cookies": False, "quiet": True}
_RETRIES = 5


def fetch_from_drive(folder_id: str, target: Path) -> None:
    """The JSON Lines file of the same name in a public folder, unless `target` exists."""

    def find() -> dict[str, str]:
        import gdown

        listing: list[Any] = gdown.download_folder(id=folder_id, skip_download=True, **_CONNECTION)
        if not (ids := [file.id for file in listing if Path(file.path).name == target.name]):
            raise OSError("the folder no longer lists it")
        return {"id": ids[0]}

    _fetch(find, f"https://drive.google.com/drive/folders/{folder_id}", target)


def fetch_url(url: str, folder: Path) -> list[str]:
    _fetch(lambda: {"url": url}, url, target := folder / url.rpartition("/")[2])
    return [str(target)]


def hub_url(dataset: str, file: str) -> str:
    from huggingface_hub import hf_hub_url

    return hf_hub_url(dataset, file, repo_type="dataset")


def _fetch(find: Callable[[], dict[str, str]], address: str, target: Path) -> None:
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_name(f".{target.name}.lock")):
            if not target.exists():
                _download(find, address, target)


def _download(find: Callable[[], dict[str, str]], address: str, target: Path) -> None:
    import gdown
    from gdown.exceptions import DownloadError

    say(f"Downloading {target.parent.name}/{target.name}")
    # gdown keeps what it has so far beside this name, for the next time.
    unchecked = target.with_name(f".{target.name}.new")
    try:
        with progress(desc=target.name, unit="B", unit_scale=True) as bar:

            def advance(done: int, total: int | None) -> None:
                bar.total = total
                bar.update(done - bar.n)

            options: dict[str, Any] = _CONNECTION | find() | {"resume": True, "retries": _RETRIES}
            gdown.download(output=str(unchecked), progress=advance, **options)
        if not _is_whole(unchecked, target.suffix):
            unchecked.unlink()
            raise DownloadError("what came is cut off, or is not a file of rows")
        unchecked.replace(target)
    except (DownloadError, OSError) as error:
        raise UserError(
            f"Cannot download {target.name}: {_reason(error)}.\n"
            f"Get it from {address} and save it as {target}, or set dataset.dir to a folder that "
            "has the files."
        ) from error


def _is_whole(path: Path, suffix: str) -> bool:
    with path.open("rb") as file:
        if suffix != ".jsonl":
            return file.read(1) not in (b"", b"<")  # Not an error page.
        try:
            return sum(isinstance(json.loads(line), dict) for line in file if line.strip()) > 0
        except (ValueError, TypeError):
            return False


def _reason(error: Exception) -> str:
    import requests

    cause = error.__cause__ if "retries" in str(error) and error.__cause__ else error
    if isinstance(cause, requests.ConnectionError | requests.Timeout):
        return "the server did not answer"
    if isinstance(cause, requests.exceptions.ChunkedEncodingError) or "incomplete" in str(error):
        return "the transfer was cut off"
    if "many accesses" in str(error) or "Too many users" in str(error):
        return "Google Drive refused it, because its quota is spent or the link is withdrawn"
    return first_line(error)
