"""From the keys under `dataset` to its corpus."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from tasklab.data.corpus import Corpus, Source, limits_of
from tasklab.util.files import file_digest


def load_corpus(source: Source, keys: Mapping[str, Any], seed: int) -> Corpus:
    """A source with `load_sample` takes the samples itself, and need not hold all its rows."""
    limits = keys.get("limit"), keys.get("train_limit")
    if sample_of := getattr(source, "load_sample", None):
        return cast(Corpus, sample_of(limits_of(*limits), seed))
    return source.load().limit(*limits, seed)


def content_of(source: Any) -> list[str] | None:
    """All that decides what it loads. None where that is unknown, as for a user's class."""
    is_ours = type(source).__module__.startswith("tasklab.")
    if not is_ours or not (paths := source.inputs()) or not all(map(Path.is_file, paths)):
        return None
    return [repr(source), *(f"{path} {file_digest(path)}" for path in paths)]
