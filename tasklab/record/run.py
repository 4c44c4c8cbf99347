"""Reading and writing a run, and finding its data. docs/reference.md gives the format."""

from __future__ import annotations

import html
import json
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, reduce
from operator import add
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import yaml
from msgspec import ValidationError, convert, to_builtins
from safetensors import SafetensorError
from safetensors.numpy import load, save

from tasklab.benchmarks import BENCHMARKS
from tasklab.benchmarks.demo import Demo
from tasklab.benchmarks.files import Files
from tasklab.benchmarks.semeval.dataset import SemEval
from tasklab.context import using
from tasklab.data.corpus import Corpus, Source, load_corpus
from tasklab.data.rows import Dataset, column, content_hash, ids_of, is_labelled, sketches_of
from tasklab.detectors.description import detector_digest, has_digest
from tasklab.errors import Damaged, UserError, disk_errors, require
from tasklab.evaluation.folds import Fold
from tasklab.evaluation.gold import GoldRows, Predictions
from tasklab.record.schema import FORMAT, RunRecord, from_format_1
from tasklab.text.duplicates import Sketches
from tasklab.util.files import RESULT, file_digest, json_lines, read_json, write_json, write_text
from tasklab.util.seeds import generators_restored

if TYPE_CHECKING:
    import pandas as pd

    from tasklab.detectors.base import Detector

TRAINED_ON = "trained_on.json"
SIGNATURES = "trained_on.safetensors"
SHIPPED = {
    name: Path(__file__).with_name(name.replace("@", "_"))
    for name in ("general", "general_fast", "general@1")
}
"""The runs that ship with tasklab, by name. scripts/build_general.py makes them."""


class Run:
    def __init__(
        self,
        path: str | Path,
        trust: Collection[str | type] | str = (),
        context: Mapping[str, Any] | None = None,
    ) -> None:
        self._context = context or {}
        self.given: Mapping[str, object] = {}
        """The splits that were passed from Python, or by their paths."""
        self.folder = _locate(path)
        """As it was named."""
        self.path = self.folder.absolute()
        self._trust = [trust] if isinstance(trust, str) else trust
        require(
            (self.path / RESULT).is_file(),
            f"{path} is not a finished run: it has no {RESULT}. Give the folder that a run "
            "prints at its end, such as results/runs/NAME, the hash that ends it, or `general`.",
        )
        try:
            self.result: dict[str, Any] = read_json(self.path / RESULT)
            version = self.result["format"]
            require(
                version <= FORMAT, f"{path} was written by a newer tasklab. Upgrade to open it."
            )
            self.record = convert(
                from_format_1(self.result) if version == 1 else self.result, RunRecord
            )
        except (ValueError, KeyError, TypeError, ValidationError) as error:
            raise Damaged(self.path / RESULT, error) from error

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    def _repr_html_(self) -> str:
        from tabulate import tabulate

        scores = [{"split": split} | metrics for split, metrics in self.metrics.items()]
        table = tabulate(scores, "keys", "html", floatfmt=".3f")
        title = f"{self.record.title} on {self.record.dataset.title}"
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.record.notes)
        return f"<p><b>{html.escape(title)}</b></p>{table}{notes}"

    @property
    def is_shipped(self) -> bool:
        return self.path in SHIPPED.values()

    @property
    def title(self) -> str:
        return next((n for n, path in SHIPPED.items() if path == self.path), self.record.title)

    @property
    def metrics(self) -> dict[str, dict[str, float]]:
        """For `cv`, `dev` and `test`, where each was scored, a map from metric to value."""
        return dict(self.record.metrics)

    def predictions(self, split: str) -> list[dict[str, Any]]:
        return self._rows("predictions", split)

    def truth(self, split: str) -> list[dict[str, Any]]:
        """The true label and the unit of each predicted row, and for `cv` its fold."""
        return self._rows("truth", split)

    def frame(self, split: str) -> pd.DataFrame:
        """A split's predictions beside its `gold` labels, and its texts while those are at hand."""
        import pandas as pd

        from tasklab.data.formats.records import InMemory

        task = self.record.dataset.evaluation().task
        frame = pd.DataFrame(list(map(task.flat_row, self.predictions(split)))).drop(
            columns="abstained"
        )
        known = pd.DataFrame(self.truth(split) if split in self.metrics else [])
        if self.corpus is not None:
            rows = self.corpus.rows_of(split)
            if known.empty or "words" not in known:
                texts = column(rows, "text")
                origins = {"source": column(rows, "source"), "generator": column(rows, "model")}
                known = known.assign(**origins, words=[len(text.split()) for text in texts])
            known["text"] = column(rows, "text")
        frame = frame.join(
            known.drop(columns="id", errors="ignore").rename(columns={"label": "gold"})
        )
        # With `test_share`, the test rows come from the training frame.
        given = self.given.get(split if split in self.given or split == "dev" else "train")
        if isinstance(given, InMemory) and self.corpus is not None:
            return frame.set_axis(given.frame.index[column(rows, "position")])
        return frame

    @cached_property
    def corpus(self) -> Corpus | None:
        """The data, if it is still where it was, and unchanged."""
        return find_data(self.path, self.record)

    @cached_property
    def detector(self) -> Detector:
        from tasklab.detectors.loading import load_detector

        with disk_errors(), generators_restored(), using(**self._context):
            try:
                detector = load_detector(self.path / "detector", self._trust)
            except (FileNotFoundError, json.JSONDecodeError, SafetensorError) as error:
                raise Damaged(self.path / "detector", error) from error
        detector.scope, detector.context = self.record.scope, self._context
        return detector

    def trained_on(self) -> Sketches:
        """By which a training text, or a near-duplicate of one, is known again."""
        try:
            keys = json.loads(self._read(TRAINED_ON))
            signatures: Any = (
                [] if self.record.format == 1 else load(self._read(SIGNATURES))["rows"]
            )
            return Sketches.stored(keys, signatures)
        except (ValueError, TypeError) as error:
            raise Damaged(self.path / TRAINED_ON, error) from error

    def detector_digest(self) -> str:
        return detector_digest(self.path / "detector")

    def check_rows(self) -> None:
        """Refuse the record if its predictions or its labels are damaged."""
        for kind in ("predictions", "truth"):
            for split in self.splits(kind):
                self._lines(kind, split)

    def splits(self, kind: str) -> list[str]:
        """Those that have `predictions`, or `truth`."""
        if kind == "truth":
            return list(self.record.metrics)
        fitted = self.record.protocol.fitted_splits
        held_out = [split for split in self.record.dataset.splits if split not in fitted]
        return ["cv", *held_out] if self.record.folds else held_out

    def _rows(self, kind: str, split: str) -> list[dict[str, Any]]:
        present = self.splits(kind)
        require(
            split in present,
            f"{self.path.name} has no {kind} for {split!r}, only: {', '.join(present) or 'none'}.",
        )
        try:
            return [json.loads(line) for line in self._lines(kind, split)]
        except ValueError as error:
            raise Damaged(self.path / kind / f"{split}.jsonl", error) from error

    def _lines(self, kind: str, split: str) -> list[bytes]:
        content = self._read(name := f"{kind}/{split}.jsonl")
        lines = content.splitlines()
        # Format 1 has no checksums.
        rows = self.record.dataset.split_of(split).rows
        if len(lines) != rows or b"\0" in content or not content.endswith((b"}\n", b"}\r\n")):
            raise Damaged(self.path / name, f"it does not hold {rows:,} whole rows")
        return lines

    def _read(self, name: str) -> bytes:
        try:
            content = (self.path / name).read_bytes()
        except FileNotFoundError as error:
            raise Damaged(self.path / name, "it is missing") from error
        expected = self.record.checksums.get(name)
        if expected and not has_digest(content, expected):
            raise Damaged(self.path / name, "it is not as it was written")
        return content


def _locate(run: str | Path) -> Path:
    """A folder, the hash of a run in results/, or `general`."""
    path = Path(run).expanduser()
    if isinstance(run, str) and run in SHIPPED and not (path / RESULT).exists():
        return SHIPPED[run]
    if path.exists() or not re.fullmatch(r"[0-9a-f]{6,12}", str(run)):
        return path
    named = [p for p in Path("results/runs").glob("*") if re.search(rf"(^|-){run}[^-]*$", p.name)]
    require(len(named) < 2, f"Several runs in results/ have a hash that starts with {run}.")
    return named[0] if named else path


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


def find_data(folder: Path, record: RunRecord) -> Corpus | None:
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


def write_record(
    folder: Path,
    record: RunRecord,
    config: Mapping[str, Any],
    corpus: Corpus,
    folds: Sequence[Fold],
    predicted: Mapping[str, Predictions],
) -> None:
    for split, predictions in predicted.items():
        rows = corpus.rows_of(split)
        lines = json_lines(predictions.rows(corpus.task, ids_of(rows)))
        write_text(folder / "predictions" / f"{split}.jsonl", lines)
        if is_labelled(rows):
            truth = _truth(rows, folds if split == "cv" else ())
            write_text(folder / "truth" / f"{split}.jsonl", json_lines(truth))
    trained = reduce(add, (sketches_of(corpus.splits[s]) for s in record.protocol.fitted_splits))
    write_json(folder / TRAINED_ON, sorted({key.hex() for key in trained.keys}))
    (folder / SIGNATURES).write_bytes(save({"rows": trained.signatures}))
    for file in sorted([folder / TRAINED_ON, folder / SIGNATURES, *folder.glob("*/*.jsonl")]):
        record.checksums[file.relative_to(folder).as_posix()] = file_digest(file)
    write_text(folder / "config.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
    write_json(folder / RESULT, to_builtins(record))


def _truth(rows: Dataset, folds: Sequence[Fold]) -> list[dict[str, Any]]:
    gold = GoldRows.of(rows)
    truth = [{"id": row_id} | gold.row(position) for position, row_id in enumerate(ids_of(rows))]
    for number, fold in enumerate(folds, 1):
        for position in fold.scored:
            truth[position]["fold"] = number
    return truth
