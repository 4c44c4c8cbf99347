"""A whole command on cached SBERT features, beside the same command on a cold cache."""

import subprocess
import sys
from pathlib import Path

from benchmarks.common import Inputs, Timing, timed
from tasklab import Run
from tasklab.context import current
from tasklab.experiment.configs import quoted


def measure(inputs: Inputs) -> Timing:
    cache = current().cache_dir

    def run(name: str, layers: int) -> Run:
        folders = {"dataset.dir": inputs.folder, "cache_dir": cache, "results_dir": cache / name}
        command = [sys.executable, "-m", "tasklab", "+experiment=sbert", "dataset=subtask_a"]
        command += [f"{key}={quoted(folder)}" for key, folder in folders.items()]
        command += [f"head.hidden_layers={layers}", "wandb.mode=offline"]
        subprocess.run(command, check=True, capture_output=True)
        return Run(next(Path(cache, name, "runs").iterdir()))

    cold_seconds, cold = timed(lambda: run("cold", 1))
    warm_seconds, _ = timed(lambda: run("second", 2))
    again = run("again", 1)
    same = all(again.predictions(split) == cold.predictions(split) for split in cold.metrics)
    work = f"{sum(map(len, inputs.corpus.splits.values())):,} texts, start-up included"
    return Timing(work, cold_seconds, warm_seconds, "a warm rerun predicts the same", same)
