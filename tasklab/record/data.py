"""Finding a run's data again. A record holds no text."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from tasklab.benchmarks import BENCHMARKS
from tasklab.benchmarks.demo import Demo
from tasklab.benchmarks.files import Files
from tasklab.benchmarks.semeval.dataset import SemEval
from tasklab.context import using
from tasklab.data.corpus import Corpus, load_corpus
from tasklab.data.rows import content_hash
from tasklab.errors import UserError
from tasklab.record.schema import Record

# By the class's name, which format 1 shares. A record must not choose what is imported.
_SOURCES: dict[str, Any] = {
    kind.__name__: kind for kind in (Demo, Files, SemEval, *BENCHMARKS.values())
}


def find_data(folder: Path, record: Record) -> Corpus | None:
    """Nothing is downloaded."""
    with suppress(UserError, OSError, KeyError, TypeError, yaml.YAMLError):
        keys = yaml.safe_load((folder / "config.yaml").read_bytes())["dataset"]
        kind = _SOURCES[keys["_target_"].rpartition(".")[2]]
        own = {key: keys[key] for key in keys.keys() & kind.__dataclass_fields__.keys()}
        if "dir" in own:
            own["dir"] = record.dataset.origin
        if any(str(value).startswith("hf:") or value == "-" for value in own.values()):
            return None
        with using(split_seed=record.protocol.split_seed):
            corpus = load_corpus(kind(**own), keys, record.protocol.split_seed)
        splits = record.dataset.splits.items()
        if all(content_hash(corpus.splits[name]) == split.hash for name, split in splits):
            return corpus
    return None
