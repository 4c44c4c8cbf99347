"""Writing a record's files, apart from its detector and its page."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from msgspec import to_builtins
from safetensors.numpy import save

from tasklab.data.corpus import Corpus
from tasklab.data.rows import Dataset, ids_of, is_labelled, sketches_of
from tasklab.evaluation.folds import Fold
from tasklab.evaluation.gold import GoldRows, Predictions
from tasklab.record.run import RESULT, SIGNATURES, TRAINED_ON
from tasklab.record.schema import Record
from tasklab.util.files import file_digest, json_lines, write_json, write_text


def write_record(
    folder: Path,
    record: Record,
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
    trained = sketches_of(corpus.train)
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
