"""32 trials at subtask A's size. The release's first few stand for its 32."""

import sys
from collections.abc import Iterator

from benchmarks.common import Inputs, Timing, scratch, tasklab
from benchmarks.scale import overrides_for

NEEDS = "release"
TRIALS, TIMED_TRIALS = 32, 3


def measure(inputs: Inputs) -> Iterator[Timing]:
    search = [*overrides_for(inputs), "+search=mlp"]
    few = tasklab(
        str(inputs.release), scratch("release"), *search, f"hydra.sweeper.n_trials={TIMED_TRIALS}"
    )
    ours = tasklab(sys.executable, scratch("ours"), *search, f"hydra.sweeper.n_trials={TRIALS}")
    pruned = f"{ours.printed.count('Pruned: ')} trials pruned"
    yield Timing(f"{TRIALS} trials", few.seconds * TRIALS / TIMED_TRIALS, ours.seconds, pruned)
