"""Fetching the organisers' files from Google Drive."""

from pathlib import Path

from tasklab.benchmarks.fetching import fetch_from_drive
from tasklab.benchmarks.semeval.tracks import Track
from tasklab.errors import UserError
from tasklab.util.downloads import kept_folder

DRIVE_FOLDERS = {
    "SubtaskA": "1CAbb3DjrOPBNm0ozVBfhvrEh9P9rAppc",
    "SubtaskB": "11YeloR2eTXcTzdwI04Z-M2QVvIeQAU6-",
    "SubtaskC": "16bRUuoeb_LxnCkcKM-ed6X6K5t_1C6mL",
    "test": "10DKtClzkwIIAatzHBWXZXuQNID-DNGSG",
    "gold": "13aFJK4UyY3Gxg_2ceEAWfJvzopB1vkPc",
}


def download_track(track: Track) -> tuple[Path, list[str]]:
    """The folder with the track's four files, and why any but the training file is missing."""
    root, problems = kept_folder("semeval"), []
    for split in ("train", "dev", "test", "gold"):
        target = root / track.path(split)
        try:
            fetch_from_drive(DRIVE_FOLDERS[target.parent.name], target)
        except UserError as problem:
            if split == "train":
                raise
            problems.append(str(problem))
    return root, problems
