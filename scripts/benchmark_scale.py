"""Time and peak memory of 5-fold CV at the size of subtask A, and at a tenth of it.

    python scripts/benchmark_scale.py --pool FILE --glove FILE

The texts are made by drawing sentences from the labelled rows of the pool, so they are all
distinct and their scores mean nothing. It needs about 2 GB of temporary disk, and Linux.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from tabulate import tabulate

from tasklab.benchmarks import read_rows
from tasklab.benchmarks.semeval.tracks import TRACKS
from tasklab.experiment.configs import quoted

TRAIN, _, TEST = TRACKS["subtask_a"].official_rows
MEAN_CHARACTERS = 2900  # 450 MB in all.
# Sentences from the other class, without which the head would stop at once.
NOISE = 0.4


def write_corpus(pool: Path, folder: Path, share: float) -> int:
    sentences: list[list[str]] = [[], []]
    for row in read_rows(pool):
        sentences[int(row.label) != 0] += row.text.split(". ")
    mean_length = np.mean([len(sentence) + 2 for side in sentences for sentence in side])
    generator = np.random.default_rng(0)
    for split, count in (("train", TRAIN), ("test", TEST)):
        with (folder / f"{split}.jsonl").open("w", encoding="utf-8") as file:
            for number in range(round(count * share)):
                size = 2 + generator.poisson(
                    generator.gamma(2, (MEAN_CHARACTERS / mean_length - 2) / 2)
                )
                sides = (generator.random(size) < NOISE) ^ (number % 2)
                drawn = zip(sides, generator.integers(2**31, size=size), strict=True)
                text = ". ".join(sentences[side][n % len(sentences[side])] for side, n in drawn)
                file.write(json.dumps({"text": text, "label": number % 2}) + "\n")
    return sum(path.stat().st_size for path in folder.glob("*.jsonl"))


def run(folder: Path, overrides: list[str]) -> tuple[float, float]:
    """Seconds and peak gigabytes of one command on a cold cache."""
    paths = {f"dataset.{split}": folder / f"{split}.jsonl" for split in ("train", "test")}
    paths |= {"cache_dir": folder / "cache", "results_dir": folder / "results"}
    command = [sys.executable, "-m", "tasklab", "dataset=files", "wandb.mode=offline", *overrides]
    command += [f"{key}={quoted(path)}" for key, path in paths.items()]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The run failed.")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--pool", type=Path, required=True, help="rows with text and label")
    parser.add_argument("--glove", type=Path, required=True, help="a file of word vectors")
    arguments = parser.parse_args()
    experiments = {"glove": [f"glove.source={quoted(arguments.glove)}"], "ngram": []}
    measured: dict[str, list[tuple[float, float]]] = {name: [] for name in experiments}
    for share in (0.1, 1):
        with tempfile.TemporaryDirectory() as folder:
            size = write_corpus(arguments.pool, Path(folder), share)
            for name, overrides in experiments.items():
                measured[name].append(run(Path(folder), [f"+experiment={name}", *overrides]))
    rows = [
        [name, f"{small:.0f} s", f"{full:.0f} s", f"{full / small:.1f}x", f"{memory:.1f} GB"]
        for name, ((small, _), (full, memory)) in measured.items()
    ]
    headers = ["experiment", "a tenth", f"full size ({size / 1e6:.0f} MB)", "ratio", "peak memory"]
    print(tabulate(rows, headers, "github"))


if __name__ == "__main__":
    main()
