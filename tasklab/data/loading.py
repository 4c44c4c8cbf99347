"""From the keys under `dataset` to its corpus. A public one is parsed once for a sweep's jobs."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from tasklab.cache import load_folder, store_folder
from tasklab.data.boundaries import BOUNDARY
from tasklab.data.corpus import Corpus, Source, limits_of
from tasklab.data.rows import read_dataset, write_dataset
from tasklab.data.task import Task
from tasklab.util.files import file_digest, read_json, write_json

_DETAILS = "corpus.json"


def load_corpus(source: Source, keys: Mapping[str, Any], seed: int) -> Corpus:
    """A source with `load_sample` takes the samples itself, and need not hold all its rows."""
    limits = keys.get("limit"), keys.get("train_limit")
    sizes, content = limits_of(*limits), content_of(source)
    if content and (corpus := load_folder("corpus", [content, limits, seed], _read)):
        return corpus
    sample_of = getattr(source, "load_sample", None)
    corpus = sample_of(sizes, seed) if sample_of else source.load().limit(*limits, seed)
    # A user's texts are never cached. And a file may have been written to meanwhile.
    if corpus.is_public and content and content == content_of(source):
        store_folder("corpus", [content, limits, seed], partial(_write, corpus))
    return corpus


def content_of(source: Any) -> list[str] | None:
    """All that decides what it loads. None where that is unknown, as for a user's class."""
    is_ours = type(source).__module__.startswith("tasklab.")
    if not is_ours or not (paths := source.inputs()) or not all(map(Path.is_file, paths)):
        return None
    return [repr(source), *(f"{path} {file_digest(path)}" for path in paths)]


def _write(corpus: Corpus, folder: Path) -> None:
    task = None if corpus.task == BOUNDARY else corpus.task.classes
    write_json(folder / _DETAILS, vars(corpus) | {"task": task, "splits": list(corpus.splits)})
    for split, rows in corpus.splits.items():
        write_dataset(rows, folder / f"{split}.arrow")


def _read(folder: Path) -> Corpus:
    details = read_json(folder / _DETAILS)
    details["task"] = Task(tuple(details["task"])) if details["task"] else BOUNDARY
    details["splits"] = {s: read_dataset(folder / f"{s}.arrow") for s in details["splits"]}
    return Corpus(**details | {key: tuple(details[key]) for key in ("official_rows", "limited")})
