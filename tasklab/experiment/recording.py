"""Turning a run's predictions into the files of its record."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import yaml
from safetensors.numpy import save

from tasklab.benchmarks.semeval.tracks import LANGUAGES
from tasklab.data.corpus import Corpus
from tasklab.data.rows import ids_of, is_labelled, numbers, sketches_of
from tasklab.evaluation.assessment import assess
from tasklab.evaluation.folds import Fold
from tasklab.evaluation.metrics import score
from tasklab.record.run import RESULT, SIGNATURES, TRAINED_ON
from tasklab.reports.run_page import render_report
from tasklab.util.files import file_digest, json_lines, write_json, write_text

if TYPE_CHECKING:
    from datasets import Dataset

Probabilities = Mapping[str, np.ndarray]
"""For `cv`, `dev` and `test`, where each was predicted."""

_ASSESSED = ("metrics", "intervals", "undefined", "thresholds", "per_class", "confusion", "slices")


def _rows_of(corpus: Corpus, split: str) -> Dataset:
    return corpus.splits["train" if split == "cv" else split]


def measure(corpus: Corpus, folds: Sequence[Fold], predicted: Probabilities) -> dict[str, Any]:
    """The parts of result.json that compare predictions with labels."""
    assessed = {
        split: assess(corpus.task, rows, probabilities, LANGUAGES)
        for split, probabilities in predicted.items()
        if is_labelled(rows := _rows_of(corpus, split))
    }
    labels = numbers(corpus.train, "label")
    fold_scores = [score(corpus.task, labels[f.scored], predicted["cv"][f.scored]) for f in folds]
    by_key = {key: {s: own[key] for s, own in assessed.items() if key in own} for key in _ASSESSED}
    return by_key | {
        "folds": [scores.values for scores in fold_scores],
        "fold_details": [
            {
                "name": fold.name,
                "train_rows": len(fold.train),
                "scored_rows": len(fold.scored),
                "undefined": scores.undefined,
            }
            for fold, scores in zip(folds, fold_scores, strict=True)
        ],
    }


def write_record(
    folder: Path,
    result: Mapping[str, Any],
    config: Mapping[str, Any],
    corpus: Corpus,
    folds: Sequence[Fold],
    predicted: Probabilities,
) -> None:
    labelled = {}
    for split, probabilities in predicted.items():
        rows = _rows_of(corpus, split)
        lines = json_lines(corpus.task.prediction_rows(ids_of(rows), probabilities))
        write_text(folder / "predictions" / f"{split}.jsonl", lines)
        if is_labelled(rows):
            labelled[split] = rows, probabilities
            truth = _truth(rows, folds if split == "cv" else ())
            write_text(folder / "truth" / f"{split}.jsonl", json_lines(truth))
    trained = sketches_of(corpus.train)
    write_json(folder / TRAINED_ON, sorted({key.hex() for key in trained.keys}))
    (folder / SIGNATURES).write_bytes(save({"rows": trained.signatures}))
    names = [TRAINED_ON, SIGNATURES, *(f"predictions/{split}.jsonl" for split in predicted)]
    names += [f"truth/{split}.jsonl" for split in labelled]
    result = {**result, "checksums": {name: file_digest(folder / name) for name in names}}
    write_text(folder / "config.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
    write_text(folder / "report.html", render_report(result, corpus.task, labelled))
    write_json(folder / RESULT, result)


def _truth(rows: Dataset, folds: Sequence[Fold]) -> list[dict[str, Any]]:
    columns = ids_of(rows), numbers(rows, "label").tolist(), numbers(rows, "unit").tolist()
    truth = [
        dict(zip(("id", "label", "unit"), row, strict=True)) for row in zip(*columns, strict=True)
    ]
    for number, fold in enumerate(folds, 1):
        for position in fold.scored:
            truth[position]["fold"] = number
    return truth
