"""What `general` measures on long texts, which cost it most, beside what `best` does."""

from collections.abc import Iterator

from benchmarks.common import Inputs, Timing, scratch, timed
from tasklab.context import using
from tasklab.data.rows import column
from tasklab.features.profile import Profile
from tasklab.features.signals import Signals
from tasklab.text.normalise import normalise

ROWS = 16


def measure(inputs: Inputs) -> Iterator[Timing]:
    texts = sorted(map(normalise, column(inputs.corpus.train, "text")), key=len)[-100:][:ROWS]
    Profile().transform(["Loading the models is not timed. " * 60])
    with using(cache_dir=scratch("best")):
        best, _ = timed(lambda: Signals()._measured(texts))
    with using(cache_dir=scratch("general")):
        general, _ = timed(lambda: Profile(openings=True).transform(texts))
    yield Timing(f"{ROWS} long texts", best, general, f"{general / best:.2f} times the cost")
