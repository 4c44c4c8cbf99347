"""Scoring a submission of scores, as RAID and PAN take them. Task 8's scorer takes labels."""

import zipfile
from pathlib import Path

import numpy as np

from tasklab.benchmarks import BENCHMARKS, LAYOUTS
from tasklab.benchmarks.semeval.scorer import put_in_gold_order
from tasklab.data.formats import parse_records
from tasklab.data.formats.decoding import MAX_FILE_BYTES
from tasklab.data.labels import read_sides, require_labels, say_readings
from tasklab.data.large import Pieces
from tasklab.data.names import as_integer
from tasklab.data.reader import Columns, Reader
from tasklab.data.rows import RowFile
from tasklab.errors import UserError, require
from tasklab.evaluation.gold import GoldRows
from tasklab.evaluation.metrics import Ranking

_MEMBERS = {"predictions.json": "raid", "pan.jsonl": "pan", "coling.jsonl": "coling"}


def read_submission(path: Path) -> tuple[RowFile, str | None] | None:
    """Its rows, and the benchmark that it shows. None for what can only be Task 8's."""
    reader = Reader(layouts=(), extras=["score", "abstained"], needs_text=False)
    if zipfile.is_zipfile(path) and path.suffix.casefold() == ".zip":
        with zipfile.ZipFile(path) as archive:
            if not (name := next((name for name in _MEMBERS if name in archive.namelist()), None)):
                return None
            require(archive.getinfo(name).file_size <= MAX_FILE_BYTES, f"{name} is too large.")
            records = parse_records(archive.read(name), name, reader.headers)
            return reader.from_records(records, name), _MEMBERS[name]
    if path.suffix.casefold() == ".zip":
        return None
    path = next((path / name for name in _MEMBERS if (path / name).is_file()), path)
    (file,) = reader.read(path)
    if not file.is_labelled and any((row.extras or {})["score"] is not None for row in file.rows):
        return file, "raid"
    # A stray fraction among labels is a mistake, which Task 8's scorer names.
    fractions = sum(as_integer(r.label) is None and 0 < _number(r.label) < 1 for r in file.rows)
    return file, "pan" if fractions > len(file.rows) / 2 else None


def score_submission(
    predicted: RowFile, gold: Path, benchmark: str, columns: Columns, human: str | None
) -> dict[str, float]:
    pieces = Pieces(Reader(LAYOUTS, columns, needs_text=False, slices=["attack"]), [str(gold)])
    truth, *others = pieces.labelled(lambda file: read_sides([file], human))
    truth.rows += [row for piece in others for row in piece.rows]
    require_labels(truth)
    put_in_gold_order(predicted, truth)
    say_readings([truth])
    scores = []
    for row in predicted.rows:
        given = (row.extras or {})["score"]
        scores.append(score := _number(given := row.label if given is None else given))
        if not np.isfinite(score) or (benchmark == "pan" and not 0 <= score <= 1):
            raise UserError(f"{row.where}: {given!r} is not a score that {benchmark} takes.")
    labels, values = np.array([row.label for row in truth.rows]), np.array(scores)
    known = {
        "source": [row.source for row in truth.rows],
        "attack": [(row.slices or {}).get("attack") for row in truth.rows],
    }
    found = BENCHMARKS[benchmark].scores(GoldRows(labels, labels, labels, known), values)(None)
    require(
        found,
        f"{gold} has too few human or machine rows for {benchmark}'s metric. RAID's needs 20 "
        "unattacked human rows in each domain.",
    )
    return found | {"auroc": Ranking(labels == 1, values).auroc()}


def _number(value: object) -> float:
    try:
        return float(str(value))
    except ValueError:
        return np.nan
