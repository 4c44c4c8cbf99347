"""Whole commands beside the last release: on the demo, and at the size of subtask A.

The larger corpus is made by drawing sentences from the pool, so its scores mean nothing.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.common import Inputs, Timing, scratch, tasklab
from tasklab.benchmarks import load
from tasklab.benchmarks.semeval.dataset import TRACKS
from tasklab.experiment.configs import quoted

NEEDS = "release"
TRAIN, _, TEST = TRACKS["subtask_a"].official_rows
MEAN_CHARACTERS = 2900  # 450 MB in all.
# Sentences from the other class, without which the head would stop at once.
NOISE = 0.4
# On the demo, starting up is most of the time. The first command only fills the cache.
DEMO = {
    None: "+experiment=sbert",
    "a run that is already done": "+experiment=sbert",
    "a classical run": "+experiment=tfidf_svm",
    "eight heads on cached features": "-m head.hidden_layers=1,2,3,4 head.dropout=0,0.1",
    "a search of 32 trials": "+experiment=sbert +search=mlp hydra.sweeper.sampler.seed=0",
}


def write_corpus(pool: Path, folder: Path) -> None:
    sentences: list[list[str]] = [[], []]
    for row in load(pool).rows:
        sentences[int(row.label) != 0] += row.text.split(". ")
    mean_length = np.mean([len(sentence) + 2 for side in sentences for sentence in side])
    generator = np.random.default_rng(0)
    for split, count in (("train", TRAIN), ("test", TEST)):
        with (folder / f"{split}.jsonl").open("w", encoding="utf-8") as file:
            for number in range(count):
                size = 2 + generator.poisson(
                    generator.gamma(2, (MEAN_CHARACTERS / mean_length - 2) / 2)
                )
                sides = (generator.random(size) < NOISE) ^ (number % 2)
                drawn = zip(sides, generator.integers(2**31, size=size), strict=True)
                text = ". ".join(sentences[side][n % len(sentences[side])] for side, n in drawn)
                file.write(json.dumps({"text": text, "label": number % 2}) + "\n")


def overrides_for(inputs: Inputs) -> list[str]:
    write_corpus(inputs.pool, folder := scratch(""))
    files = (f"dataset.{split}={quoted(folder / f'{split}.jsonl')}" for split in ("train", "test"))
    return ["+experiment=glove", f"glove.source={quoted(inputs.glove)}", "dataset=files", *files]


def measure(inputs: Inputs) -> Iterator[Timing]:
    large = overrides_for(inputs)
    commands = {work: line.split() for work, line in DEMO.items()}
    commands |= {"glove at subtask A's size": large, "a further head": [*large, "head.dropout=0.1"]}
    for work, arguments in commands.items():
        usual, ours = (
            tasklab(python, scratch(name), *arguments)
            for name, python in (("release", str(inputs.release)), ("ours", sys.executable))
        )
        if work:
            yield Timing(work, usual.seconds, ours.seconds, f"{ours.gigabytes:.1f} GB at most")
