"""Large inputs, each beside a command that should take about as long."""

import json
import re
import sys
from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.common import Inputs, Timing, scratch, tasklab
from tasklab.benchmarks import load
from tasklab.util.files import json_lines, write_text

# RAID's training file, and subtask A's test file.
MANY_ROWS, TEST_ROWS, DETECTORS = 750_000, 34_272, 20
DOCUMENTS = {"results/runs/*": 1_900_000, "general_fast": 1_000_000, "general": 200_000}
FUNCTION = "def score(texts):\n    return [text.count(',') / len(text) for text in texts]\n"


def measure(inputs: Inputs) -> Iterator[Timing]:
    folder, generator = scratch("large"), np.random.default_rng(0)
    run = partial(tasklab, sys.executable, folder)
    sentences = list(dict.fromkeys(s for r in load(inputs.pool).rows for s in r.text.split(". ")))
    write_text(folder / "mine.py", FUNCTION)

    def write_rows(name: str, count: int) -> None:
        with (folder / name).open("w", encoding="utf-8") as file:
            for number, drawn in enumerate(generator.integers(len(sentences), size=(count, 12))):
                text = ". ".join(sentences[n] for n in drawn)
                file.write(json.dumps({"id": number, "text": text, "label": number % 2}) + "\n")

    write_rows("many.jsonl", MANY_ROWS)
    usual = run("predict", "mine:score", "many.jsonl", "-o", "out.jsonl")
    ours = run("evaluate", "mine:score", "--on", "many.jsonl", "--results-dir", "many")
    memory = f"{usual.gigabytes:.1f} and {ours.gigabytes:.1f} GB at most"
    yield Timing(
        f"evaluate beside predict, {MANY_ROWS:,} rows", usual.seconds, ours.seconds, memory
    )

    write_rows("test.jsonl", TEST_ROWS)
    files = [f"scores{n}.jsonl" for n in range(DETECTORS)]
    for number, name in enumerate(files):
        scores = generator.normal(np.arange(TEST_ROWS) % 2 * (1 + number / DETECTORS))
        rows = ({"id": n, "score": score} for n, score in enumerate(scores.tolist()))
        write_text(folder / name, json_lines(rows))
    usual = run("evaluate", *files, "--on", "test.jsonl", "--results-dir", "twenty")
    ours = run("table", "twenty", "--metric", "auroc", "--against", "scores0")
    yield Timing(f"table beside evaluate, {DETECTORS} detectors", usual.seconds, ours.seconds)

    run("+experiment=tfidf_svm")
    for name, characters in DOCUMENTS.items():
        detector, scans = next(folder.glob(name)) if "*" in name else name, []
        for parts in (10, 1):
            text = ". ".join(sentences[n] for n in generator.permutation(len(sentences)))
            # A stray quotation mark would have much of a long text left out.
            text, size = re.sub('["\u201c\u201d]', "", text), characters // parts
            rows = ({"text": text[n * size :][:size]} for n in range(parts))
            write_text(folder / "long.jsonl", json_lines(rows))
            scans.append(run("scan", detector, "long.jsonl", "--html", "scan.html"))
        work = f"scan {name}: {characters:,} characters in one document, beside ten"
        memory = f"{scans[0].gigabytes:.1f} and {scans[1].gigabytes:.1f} GB at most"
        yield Timing(work, scans[0].seconds, scans[1].seconds, memory)
