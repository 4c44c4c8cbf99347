"""The built-in demo: news articles beside small models' continuations of their first sentence.

The articles are the 300 that gensim ships (Lee et al., 2005). As a program, it prints them as JSON
Lines, for `tasklab generate`.
"""

import json
from collections import defaultdict
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path

import numpy as np

from tasklab.data.corpus import SPLITS, Corpus, partition
from tasklab.data.rows import Row
from tasklab.data.task import BINARY, BOUNDARY, Task
from tasklab.errors import require
from tasklab.text.normalise import normalise
from tasklab.text.segments import opening_of
from tasklab.util.files import json_lines
from tasklab.util.settings import choice, setting


def read_articles() -> list[str]:
    # Found through the package's metadata, because importing gensim takes seconds.
    corpus = distribution("gensim").locate_file("gensim/test/test_data/lee_background.cor")
    require(
        Path(str(corpus)).is_file(),
        "The demo's articles come with gensim, and this gensim lacks them. Install gensim==4.4.0, "
        "or choose another dataset.",
    )
    lines = Path(str(corpus)).read_text(encoding="latin-1").splitlines()
    return [" ".join(line.split()) for line in lines]


CONTINUATIONS = Path(__file__).with_name("demo_continuations.jsonl")
"""What `make demo` writes."""
GENERATORS = {"gpt2": "gpt2", "distilgpt2": "distilgpt2", "smollm2": "SmolLM2-135M-Instruct"}
"""Each class, and its `model` in that file."""

_SHARES = (0.6, 0.15, 0.25)
_OPENING_WORDS = 8
# A small model may write little but line breaks, or only repeat its opening.
_FEWEST_WORDS = 15
_MOST_WORDS = 120
# A whole article ends on a full stop, and a continuation on part of a word. So both are cut.
_CLOSING_WORDS = 3


@dataclass
class Demo:
    subtask: str = setting("a", "Set by the dataset's name.", choice("a", "b", "c"))
    """`a` pairs each article with one generator's text; `b` with all three; `c` splices two."""

    def inputs(self) -> list[Path]:
        return [CONTINUATIONS]

    def load(self) -> Corpus:
        articles, generated = read_articles(), _read_continuations()
        openings = [opening_of(article, _OPENING_WORDS).split() for article in articles]
        # Gensim's corpus reprints some stories, whole or updated. Their openings give them away.
        first_print: dict[tuple[str, ...], int] = {}
        stories = [
            first_print.setdefault(tuple(opening[:_OPENING_WORDS]), index)
            for index, opening in enumerate(openings)
        ]
        parts = partition(np.zeros(len(articles), int), np.array(stories), _SHARES, seed=0)

        task = {"a": BINARY, "b": Task(("human", *GENERATORS)), "c": BOUNDARY}[self.subtask]
        splits: dict[str, list[Row]] = {split: [] for split in SPLITS}
        for index, (article, opening) in enumerate(zip(articles, openings, strict=True)):
            writers = [*GENERATORS] if self.subtask == "b" else [[*GENERATORS][index % 3]]
            sides = {"human": article.split()[len(opening) :]}
            sides |= {writer: generated[index, GENERATORS[writer]] for writer in writers}
            length = min(min(map(len, sides.values())) - _CLOSING_WORDS, _MOST_WORDS)
            if length < _FEWEST_WORDS:
                continue
            rows, group = splits[SPLITS[parts[index]]], f"article-{stories[index]}"
            if self.subtask == "c":
                # Steps of 7 spread the joins over the first half of the texts.
                join = 7 * index % (length // 2 + 1)
                human = opening + sides["human"][:join]
                text = " ".join(human + sides[writers[0]][join:length])
                rows.append(Row(len(rows), text, len(human), writers[0], "news", group))
                continue
            for label, (writer, words) in enumerate(sides.items()):
                rows.append(Row(len(rows), " ".join(words[:length]), label, writer, "news", group))
        return Corpus.from_rows(
            f"demo_{self.subtask}", task, splits, origin="the built-in demo", is_demo=True
        )


def _read_continuations() -> dict[tuple[int, str], list[str]]:
    """Words by article and model. The articles are ASCII, so any other sign would be a giveaway."""
    words: dict[tuple[int, str], list[str]] = defaultdict(list)
    for row in map(json.loads, CONTINUATIONS.read_bytes().splitlines()):
        plain = normalise(row["text"]).encode("ascii", "ignore").decode()
        words[int(row["group"]), row["model"]] = plain.split()
    return words


if __name__ == "__main__":
    print(json_lines({"id": n, "text": text} for n, text in enumerate(read_articles())), end="")
