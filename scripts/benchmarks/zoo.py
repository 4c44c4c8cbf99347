"""Statistics of the SmolLM2 pair, beside DetectZoo's own code."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import Inputs, Timing, command, scratch, timed
from tasklab.context import using
from tasklab.data.rows import column
from tasklab.features.lm import Lm
from tasklab.features.pretrained import BASE, INSTRUCT
from tasklab.text.normalise import normalise
from tasklab.util.files import read_json, write_json

NEEDS = "detectzoo"
_ONE = {"model_name": BASE}
SHARED = {
    **dict.fromkeys(("log_likelihood", "log_rank", "entropy", "lrr"), _ONE),
    "fast_detectgpt": _ONE | {"reference_model_name": BASE},
    "lastde": _ONE,
    "irm": {"base_model": BASE, "instruct_model": INSTRUCT},
    "binoculars": {"observer_model": BASE, "performer_model": INSTRUCT},
    "dna_detectllm": {"observer_model": BASE, "performer_model": INSTRUCT},
}
# The statistics, the number of texts, and the precision. DetectZoo's own is bfloat16.
JOBS = (
    (["log_likelihood"], 200, "bfloat16"),
    (["log_likelihood"], 200, "float32"),
    (list(SHARED), 10, "float32"),
)


def measure(inputs: Inputs) -> Iterator[Timing]:
    for number, (names, rows, precision) in enumerate(JOBS):
        texts = list(map(normalise, column(inputs.corpus.limit(rows, None, seed=1).train, "text")))
        detectors, peer = {name: SHARED[name] for name in names}, scratch(f"peer{number}")
        write_json(
            peer / "asked.json", {"texts": texts, "detectors": detectors, "precision": precision}
        )
        command(str(inputs.detectzoo), peer, Path(__file__).with_name("detectzoo_side.py"))
        theirs, extractor = (
            read_json(peer / "answers.json"),
            Lm(statistics=names, precision=precision),
        )
        with using(cache_dir=scratch(str(number))):
            extractor._measure(["Loading the models is not timed. " * 10])
            seconds, values = timed(partial(extractor._measure, texts))
        # It turns some statistics round, so that a machine's is always higher.
        errors = np.abs(np.abs(values) / np.abs([theirs[name][1] for name in names]).T - 1)
        error = float(np.median(errors, axis=0).max())
        work = f"{len(names)} statistics, {rows} texts, {precision}"
        usual = sum(theirs[name][0] for name in names)
        yield Timing(work, usual, seconds, f"the worst median differs by {error:.2%}", error < 0.01)
