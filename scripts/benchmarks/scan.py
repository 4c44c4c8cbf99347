"""Scanning with one pass over a document, beside scoring each window as a text of its own."""

from collections.abc import Iterator
from unittest.mock import patch

import numpy as np

from benchmarks.common import Inputs, Timing, timed
from tasklab.context import current, using
from tasklab.data.rows import column
from tasklab.detectors.pipeline import Pipeline
from tasklab.detectors.scope import Scope
from tasklab.features.lm import Lm
from tasklab.heads.threshold import Threshold
from tasklab.models.lm import engine
from tasklab.tools.scan.collection import Document
from tasklab.tools.scan.windows import Rules, score_documents

WORDS = (1_000, 10_000, 100_000)
# The smallest real model, so that 100,000 words take minutes.
MODEL = "distilbert/distilgpt2"


def measure(inputs: Inputs) -> Iterator[Timing]:
    extractor = Lm(statistics=["log_likelihood"], model=MODEL)
    detector = Pipeline.of([extractor], Threshold(), normalise=True)
    detector.fit(inputs.corpus.limit(8, None, seed=0).train, inputs.corpus.task)
    words = " ".join(column(inputs.corpus.train, "text")).split()

    def cold_scan(count: int, name: str) -> tuple[float, int, np.ndarray]:
        """The seconds, the tokens that went through the model, and the sentences' scores."""
        document = Document(0, "", " ".join(words[:count]))
        with (
            using(cache_dir=current().cache_dir / f"{name}{count}", memo=dict(current().memo)),
            patch.object(engine, "score_windows", wraps=engine.score_windows) as passes,
        ):
            seconds, (scanned,) = timed(
                lambda: score_documents(detector, [document], Rules(), Scope())
            )
        read = sum(len(window) for call in passes.call_args_list for window in call.args[1])
        return seconds, read, scanned.scores

    ours = [cold_scan(count, "once") for count in WORDS]
    with patch.object(
        Lm,
        "transform_spans",
        lambda self, texts, spans: self.transform([texts[0][a:b] for a, b in spans[0]]),
    ):
        usual_seconds, usual_read, usual_scores = cold_scan(WORDS[0], "each")
    rates = [(seconds / n, read / n) for n, (seconds, read, _) in zip(WORDS, ours, strict=True)]
    # The two cannot be equal: in one pass a window also sees the text before it.
    likeness = np.corrcoef(usual_scores, ours[0][2])[0, 1]
    check = (
        f"at {', '.join(f'{count:,}' for count in WORDS)} words: "
        f"{', '.join(f'{1000 * seconds:.2f}' for seconds, _ in rates)} ms and "
        f"{', '.join(f'{read:.2f}' for _, read in rates)} tokens a word "
        f"(window by window {usual_read / WORDS[0]:.2f}); scores correlate {likeness:.2f}"
    )
    is_linear = rates[-1][0] < 1.5 * rates[0][0]
    yield Timing(f"distilgpt2, {WORDS[0]:,} words", usual_seconds, ours[0][0], check, is_linear)
