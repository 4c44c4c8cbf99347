"""Families of experiment, verbs and functions: cold and warm, on few rows and ten times as many."""

import random
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import chdir, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import tasklab as api
from benchmarks.common import Inputs, scratch, tasklab, timed
from tasklab.benchmarks import read_rows
from tasklab.context import using
from tasklab.util.files import json_lines, write_text

HEADERS = ("seconds for", "rows", "cold", "warm", "rows", "cold", "warm")
_RUN = "dataset=files dataset.train=rows.jsonl dataset.test=other.jsonl force=true +experiment="
# For each, the fewer rows and its command. RUN is the first one's folder.
COMMANDS = {
    "tfidf_svm": (200, f"{_RUN}tfidf_svm"),
    "stylometry": (200, f"{_RUN}stylometry"),
    "glove": (200, f"{_RUN}glove glove.source=trained"),
    "stack": (200, f"{_RUN}stack"),
    "sbert": (40, f"{_RUN}sbert"),
    "binoculars": (4, f"{_RUN}binoculars cv=none"),
    "roberta": (
        8,
        f"{_RUN}roberta cv=none head.model=distilbert/distilroberta-base "
        "head.max_length=64 trainer.max_epochs=1 head.validation_share=0.3",
    ),
    "check": (200, "check rows.jsonl"),
    "predict": (200, "predict RUN other.jsonl -o out.csv"),
    "predict general": (4, "predict general other.jsonl -o general.csv"),
    "evaluate": (200, "evaluate RUN --on other.jsonl --force"),
    "scan": (200, "scan RUN other.jsonl -o scan.jsonl"),
    "audit": (200, "audit RUN other.jsonl -o audit"),
    "score": (200, "score out.csv --gold other.jsonl"),
    "table": (200, "table"),
    "plot": (200, "plot roc -o roc.pdf"),
}
FUNCTIONS: dict[str, Callable[[Any], object]] = {
    "predict()": lambda run: api.predict(run, "other.jsonl"),
    "evaluate()": lambda run: api.evaluate(run, "other.jsonl", force=True),
    "scan()": lambda run: api.scan(run, "other.jsonl"),
    "audit()": lambda run: api.audit(run, "other.jsonl"),
    "check()": lambda _: api.check("rows.jsonl"),
    "table()": lambda _: api.table(),
}


def folder_with(rows: list[dict[str, Any]], count: int) -> Path:
    folder = scratch(str(count))
    write_text(folder / "rows.jsonl", json_lines(rows[:count]))
    write_text(folder / "other.jsonl", json_lines(rows[-count:]))
    return folder


def first_run(folder: Path) -> Path | None:
    return next(folder.glob("results/runs/*tfidf-svm-*"), None)


def lines(inputs: Inputs) -> Iterator[list[object]]:
    sides: list[list[dict[str, Any]]] = [[], []]
    for row in read_rows(inputs.pool):
        sides[label := int(int(row.label) != 0)].append({"text": row.text, "label": label})
    for side in sides:
        random.Random(0).shuffle(side)
    rows = [row for pair in zip(*sides, strict=False) for row in pair]
    for name, (few, line) in COMMANDS.items():
        found: list[object] = [name]
        for count in (few, 10 * few):
            shutil.rmtree((folder := folder_with(rows, count)) / "cache", ignore_errors=True)
            words = [first_run(folder) if word == "RUN" else word for word in line.split()]
            found += [count, *(tasklab(sys.executable, folder, *words).seconds for _ in range(2))]
        yield found
    for name, function in FUNCTIONS.items():
        found = [name]
        for count in (200, 2000):
            folder = scratch(str(count))
            with chdir(folder), using(cache_dir=folder / name), redirect_stdout(sys.stderr):
                found += [
                    count,
                    *(timed(partial(function, first_run(folder)))[0] for _ in range(2)),
                ]
        yield found
