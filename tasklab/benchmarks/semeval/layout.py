"""Finding a track's files in a folder, as the organisers publish them or as people keep them."""

import re
from pathlib import Path

from tasklab.benchmarks.semeval.tracks import Track
from tasklab.data.formats import is_row_file
from tasklab.errors import require

_SPLITS = {"train": "train", "dev": "dev", "val": "dev", "valid": "dev", "validation": "dev"}
_SPLITS |= {"test": "test", "gold": "gold"}
_PLAIN_WORDS = {*_SPLITS, "of", "data", "labels", "semeval", "task"}


def find_files(track: Track, folder: Path) -> dict[str, Path]:
    """By `train`, `dev`, `test` and `gold`. The organisers' own paths come first."""
    found = {s: path for s in _SPLITS.values() if (path := folder / track.path(s)).exists()}
    candidates: dict[str, list[Path]] = {}
    for path in sorted([*folder.glob("[!.]*"), *folder.glob("[!.]*/[!.]*")]):
        if path.is_file() and is_row_file(path.name) and (split := _split_of(track, path, folder)):
            candidates.setdefault(split, []).append(path)
    if any(_names_track(path) for path in list(found.values()) or candidates.get("train", [])):
        # Beside files that name their track, a plain test.jsonl is some other dataset's.
        named = {split: list(filter(_names_track, paths)) for split, paths in candidates.items()}
        candidates = {split: paths for split, paths in named.items() if paths}
    for split in candidates.keys() - found.keys():
        first, *others = candidates[split]
        require(
            not others,
            f"{folder} holds several {split} files of {track.name}: "
            f"{', '.join(str(p.relative_to(folder)) for p in candidates[split])}. Keep one there.",
        )
        found[split] = first
    return found


def _names_track(path: Path) -> bool:
    return "subtask" in path.name.casefold()


def _split_of(track: Track, path: Path, folder: Path) -> str | None:
    """A name may leave out the track, but may not hold a word that suggests another file."""
    named = f"{path.parent.relative_to(folder)} {path.name.partition('.')[0]}".casefold()
    words = set(
        re.findall(r"[a-z]+", re.sub(r"subtask[ _-]?([abc])(?![a-z])", r"subtask\1", named))
    )
    subtask, variant = f"subtask{track.subtask.casefold()}", track.variant.strip("_")
    if not words <= {*_PLAIN_WORDS, subtask, variant}:
        return None
    splits = {_SPLITS[word] for word in words & _SPLITS.keys()}
    if splits == {"test", "gold"}:
        return "gold"
    # The organisers' test files are named after the track alone.
    return splits.pop() if len(splits) == 1 else "test" if subtask in words and not splits else None
