"""Finding a run's data again. A record holds no text."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import yaml

from tasklab.benchmarks import BENCHMARKS
from tasklab.benchmarks.demo import Demo
from tasklab.benchmarks.files import Files
from tasklab.benchmarks.semeval.dataset import SemEval
from tasklab.data.corpus import Corpus, Source
from tasklab.data.loading import load_corpus
from tasklab.data.rows import content_hash
from tasklab.errors import Damaged, UserError
from tasklab.record.schema import Record

# By the class's name, which format 1 shares. A record must not choose what is imported.
_SOURCES: dict[str, Any] = {
    kind.__name__: kind for kind in (Demo, Files, SemEval, *BENCHMARKS.values())
}


def built_in_source(keys: Mapping[str, Any]) -> Source:
    """From the keys under `dataset`. A KeyError if they name another class."""
    kind = _SOURCES[keys["_target_"].rpartition(".")[2]]
    return cast(
        Source, kind(**{k: keys[k] for k in keys.keys() & kind.__dataclass_fields__.keys()})
    )


def source_of(folder: Path) -> Source:
    """That of a run on a built-in dataset, with the settings that the run had."""
    try:
        return built_in_source(_dataset_keys(folder))
    except (OSError, KeyError, TypeError, yaml.YAMLError) as error:
        raise Damaged(folder / "config.yaml", error) from error


def find_data(folder: Path, record: Record) -> Corpus | None:
    """Nothing is downloaded."""
    with suppress(UserError, OSError, KeyError, TypeError, yaml.YAMLError):
        keys = _dataset_keys(folder)
        source: Any = built_in_source(keys | {"dir": record.dataset.origin})
        if not source.inputs():  # Standard input or the hub.
            return None
        corpus = load_corpus(source, keys, record.protocol.split_seed)
        splits = record.dataset.splits.items()
        if all(content_hash(corpus.splits[name]) == split.hash for name, split in splits):
            return corpus
    return None


def _dataset_keys(folder: Path) -> Any:
    return yaml.safe_load((folder / "config.yaml").read_bytes())["dataset"]
