"""More rows for a boundary task, from the human parts of those that it has."""

from collections.abc import Iterator, Sequence

import numpy as np

from tasklab.context import current
from tasklab.models.writer import Decoding, Writer
from tasklab.text.normalise import normalise
from tasklab.util.seeds import random_for

_DECODING = Decoding(max_tokens=100, min_tokens=100, temperature=0.9, top_p=0.9)
_PROMPT_TOKENS, _BATCH = 100, 16
_FEWEST_WORDS = 8
# The share of new rows that begin with another text's human part, so that a change of topic says
# nothing of the writer, and a boundary may come late.
_SPLICED = 0.3


def continued(
    writer: Writer, openings: Sequence[str], share: float
) -> Iterator[tuple[int, str, int]]:
    """Of each new row: the position of its opening, its text and its label."""
    seed, openings = current().seed, [normalise(opening) for opening in openings]
    draws = {n: random_for(writer.model.revision + text, seed) for n, text in enumerate(openings)}
    chosen = [n for n, random in draws.items() if openings[n] and random.random() < share]

    def write(texts: list[str]) -> Iterator[str]:
        for batch in (texts[n : n + _BATCH] for n in range(0, len(texts), _BATCH)):
            prompts = [writer.encode(text, as_chat=False)[-_PROMPT_TOKENS:] for text in batch]
            seeds = [random_for(text, seed).getrandbits(32) for text in batch]
            yield from (reply.text for reply in writer.write(prompts, seeds, _DECODING))

    replies = writer.cached("continuations", seed, [openings[n] for n in chosen], write)
    for n, reply in zip(chosen, replies, strict=True):
        random = draws[n]
        before = random.choice(openings) if random.random() < _SPLICED else ""
        human = f"{before} {openings[n]}"
        words, label = (human + reply).split(), len(human.split())
        if (written := len(words) - label) >= _FEWEST_WORDS:
            # Short machine parts are as common as long ones on a logarithmic scale.
            kept = np.exp(random.uniform(np.log(_FEWEST_WORDS), np.log(2 * written)))
            yield n, " ".join(words[: label + int(kept)]), label
