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
from tasklab.context import using
from tasklab.data.corpus import Corpus, Source
from tasklab.data.loading import load_corpus
from tasklab.data.rows import content_hash
from tasklab.errors import UserError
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


def find_data(folder: Path, record: Record) -> Corpus | None:
    """Nothing is downloaded."""
    with suppress(UserError, OSError, KeyError, TypeError, yaml.YAMLError):
        keys = yaml.safe_load((folder / "config.yaml").read_bytes())["dataset"]
        if any(str(value).startswith("hf:") or value == "-" for value in keys.values()):
            return None
        source = built_in_source(keys | {"dir": record.dataset.origin})
        with using(split_seed=record.protocol.split_seed):
            corpus = load_corpus(source, keys, record.protocol.split_seed)
        splits = record.dataset.splits.items()
        if all(content_hash(corpus.splits[name]) == split.hash for name, split in splits):
            return corpus
    return None
