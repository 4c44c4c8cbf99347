"""Whole commands on the demo, where starting up is most of the time, beside the release."""

import sys
from collections.abc import Iterator

from benchmarks.common import Inputs, Timing, scratch, tasklab

NEEDS = "release"
COMMANDS = {
    None: "+experiment=sbert",
    "a run that is already done": "+experiment=sbert",
    "a classical run": "+experiment=tfidf_svm",
    "eight heads on cached features": "-m head.hidden_layers=1,2,3,4 head.dropout=0,0.1",
}


def measure(inputs: Inputs) -> Iterator[Timing]:
    for work, line in COMMANDS.items():
        usual, ours = (
            tasklab(python, scratch(name), *line.split()).seconds
            for name, python in (("release", str(inputs.release)), ("ours", sys.executable))
        )
        if work:
            yield Timing(work, usual, ours)
