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
from tasklab.benchmarks import load
from tasklab.benchmarks.semeval.dataset import TRACKS
from tasklab.context import using
from tasklab.util.files import json_lines, write_text

HEADERS = ("seconds for", "rows", "cold", "warm", "rows", "cold", "warm")
_RUN = "dataset=files dataset.train=rows.jsonl dataset.test=other.jsonl force=true +experiment="
_TRACK = "dataset.dir=. cv=none force=true results_dir=tracks dataset="
_FIRST_RUN = "results/runs/*tfidf-svm-*"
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
    "boundary_lm": (8, f"{_TRACK}subtask_c +experiment=boundary_lm trainer.max_epochs=1"),
    "tfidf_nb": (200, f"{_TRACK}subtask_a +experiment=tfidf_nb"),
    "export": (200, "export tracks/runs/subtask_a-* -o submission.zip"),
    "list": (200, "list"),
    "check": (200, "check rows.jsonl"),
    "predict": (200, "predict RUN other.jsonl -o out.csv"),
    "predict general": (4, "predict general other.jsonl -o general.csv"),
    "predict general_fast": (4, "predict general_fast other.jsonl -o general_fast.csv"),
    "predict general@1": (4, "predict general@1 other.jsonl -o general_1.csv"),
    "scan general": (4, "scan general other.jsonl --html general.html"),
    "evaluate": (200, "evaluate RUN --on other.jsonl --force"),
    "scan": (200, "scan RUN other.jsonl -o scan.jsonl"),
    "audit": (200, "audit RUN other.jsonl -o audit"),
    "generate": (
        4,
        "generate rows.jsonl -o new.jsonl --mode continue --max-tokens 50 "
        "--model distilbert/distilgpt2",
    ),
    "compare": (
        100,
        "compare rows.jsonl -o comparison --sections grammar,bleu,neighbours,classifiers",
    ),
    "score": (200, "score out.csv --gold other.jsonl"),
    "explain": (200, "explain RUN other.jsonl -o explained.csv"),
    "table": (200, "table"),
    "table --by": (200, "table --by length"),
    "table --errors": (200, "table --errors -o errors.csv"),
    "plot": (200, "plot roc -o roc.pdf"),
}
FUNCTIONS: dict[str, Callable[[Any], object]] = {
    "predict()": lambda run: api.predict(run, "other.jsonl"),
    "evaluate()": lambda run: api.evaluate(run, "other.jsonl", force=True),
    "scan()": lambda run: api.scan(run, "other.jsonl"),
    "audit()": lambda run: api.audit(run, "other.jsonl"),
    "check()": lambda _: api.check("rows.jsonl"),
    "explain()": lambda run: api.explain(run, "other.jsonl"),
    "table()": lambda _: api.table(),
    "plot()": lambda _: api.plot("roc"),
}


def folder_with(rows: list[dict[str, Any]], count: int) -> Path:
    folder = scratch(str(count))
    write_text(folder / "rows.jsonl", json_lines(rows[:count]))
    write_text(folder / "other.jsonl", json_lines(rows[-count:]))
    for name in ("subtask_a", "subtask_c"):
        for split, part in {"train": rows[:count], "dev": rows[-2:], "test": rows[-count:]}.items():
            # Any place will do as a boundary: only the time counts.
            places = [r | {"label": len(r["text"].split(" ")) // 3} for r in part]
            numbered = [
                r | {"id": n} for n, r in enumerate(places if name == "subtask_c" else part)
            ]
            write_text(folder / TRACKS[name].path(split), json_lines(numbered))
    return folder


def lines(inputs: Inputs) -> Iterator[list[object]]:
    sides: list[list[dict[str, Any]]] = [[], []]
    for row in load(inputs.pool).rows:
        sides[label := int(int(row.label) != 0)].append({"text": row.text, "label": label})
    for side in sides:
        random.Random(0).shuffle(side)
    rows = [row for pair in zip(*sides, strict=False) for row in pair]
    for name, (few, line) in COMMANDS.items():
        figures: list[object] = [name]
        for count in (few, 10 * few):
            shutil.rmtree((folder := folder_with(rows, count)) / "cache", ignore_errors=True)
            words = line.replace("RUN", _FIRST_RUN).split()
            words = [next(folder.glob(word)) if "*" in word else word for word in words]
            figures += [count, *(tasklab(sys.executable, folder, *words).seconds for _ in range(2))]
        yield figures
    for name, function in FUNCTIONS.items():
        figures = [name]
        for count in (200, 2000):
            folder = scratch(str(count))
            with chdir(folder), using(cache_dir=folder / name), redirect_stdout(sys.stderr):
                figures += [
                    count,
                    *(timed(partial(function, next(folder.glob(_FIRST_RUN))))[0] for _ in range(2)),
                ]
        yield figures
