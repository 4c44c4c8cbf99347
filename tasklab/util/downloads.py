"""Where downloaded datasets and model pins are kept. Unlike the cache, they cannot be rebuilt."""

import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path

from tasklab.context import current
from tasklab.util.files import link_or_copy


def data_dir() -> Path:
    return Path(os.environ.get("TASKLAB_DATA") or user_data_path("tasklab")).expanduser()


def kept_folder(name: str) -> Path:
    """A folder in `data_dir`. What release 0.1 kept under that name in the cache is moved in."""
    folder, earlier = data_dir() / name, current().cache_dir / name
    for file in earlier.rglob("*.json*"):
        target = folder / file.relative_to(earlier)
        if file.name[0] != "." and not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            link_or_copy(file, target)
            with suppress(OSError):
                file.unlink()
    return folder
