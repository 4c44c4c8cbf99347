"""`predict` with the shipped detectors on a cold cache, beside the last release's `general`."""

import sys
from collections.abc import Iterator

from benchmarks.common import Inputs, Timing, scratch, tasklab
from tasklab.benchmarks import load
from tasklab.text.segments import count_words, first_words
from tasklab.util.files import json_lines, write_text

NEEDS = "release"
SIZES = ((1, 600), (200, 200))


def measure(inputs: Inputs) -> Iterator[Timing]:
    pool = [row.text for row in load(inputs.pool).rows]
    for count, words in SIZES:
        long = [text for text in pool if count_words(text) >= words]
        rows = [{"text": first_words(text, words)} for text in long[:: len(long) // count][:count]]
        write_text(file := scratch(f"{count}.jsonl"), json_lines(rows))
        usual = tasklab(str(inputs.release), scratch(f"old{count}"), "predict", "general", file)
        for name in ("general", "general_fast"):
            ours = tasklab(sys.executable, scratch(f"{name}{count}"), "predict", name, file)
            yield Timing(f"{name}, {count} x {words} words", usual.seconds, ours.seconds)
