"""`sbert_glove` on a cold cache and then three more heads, beside a plain script."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import Inputs, Timing, command, scratch, tasklab
from tasklab import table
from tasklab.experiment.configs import quoted
from tasklab.util.files import read_json


def measure(inputs: Inputs) -> Iterator[Timing]:
    script = Path(__file__).with_name("plain_side.py")
    usual = command(sys.executable, scratch("plain"), script, inputs.folder, inputs.glove)
    sweep = "-m +experiment=sbert_glove dataset=subtask_a head.hidden_layers=1,2,3,4"
    paths = f"dataset.dir={quoted(inputs.folder)}", f"glove.source={quoted(inputs.glove)}"
    ours = tasklab(sys.executable, scratch("ours"), *sweep.split(), *paths)
    expected = read_json(scratch("plain") / "accuracy.json")
    accuracy = table(scratch("ours") / "results")["cv_accuracy"].mean()
    check = f"mean CV accuracy {accuracy:.1%}, against {expected:.1%}"
    yield Timing("four heads", usual.seconds, ours.seconds, check, accuracy > expected - 0.03)
