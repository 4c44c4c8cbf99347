"""The built-in demo: news articles beside small models' continuations of their first sentence."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tasklab.data.corpus import SPLITS, Corpus
from tasklab.data.news import read_articles
from tasklab.data.rows import Row
from tasklab.data.splitting import partition
from tasklab.data.task import BINARY, BOUNDARY, Task
from tasklab.errors import require_choice

CONTINUATIONS = Path(__file__).with_name("demo_continuations.jsonl")
GENERATORS = ("gpt2", "distilgpt2", "smollm2")
_SHARES = (0.6, 0.15, 0.25)
# Gensim's corpus reprints some stories, whole or updated. Their openings give them away.
_STORY_WORDS = 8


@dataclass
class Demo:
    subtask: str = "a"
    """`a` pairs each article with one generator's text; `b` with all three; `c` splices two."""

    def load(self) -> Corpus:
        require_choice("dataset.subtask", self.subtask, "a", "b", "c")
        generated: dict[int, dict[str, str]] = defaultdict(dict)
        for line in CONTINUATIONS.read_text(encoding="utf-8").splitlines():
            entry = json.loads(line)
            generated[entry["article"]][entry["model"]] = entry["text"]

        articles = read_articles()
        first_print: dict[tuple[str, ...], int] = {}
        stories = [
            first_print.setdefault(tuple(article.opening.split()[:_STORY_WORDS]), article.index)
            for article in articles
        ]
        parts = partition(np.zeros(len(articles), int), np.array(stories), _SHARES, seed=0)

        task = {"a": BINARY, "b": Task(("human", *GENERATORS)), "c": BOUNDARY}[self.subtask]
        splits: dict[str, list[Row]] = {split: [] for split in SPLITS}
        for article, story, part in zip(articles, stories, parts, strict=True):
            writers = GENERATORS if self.subtask == "b" else [GENERATORS[article.index % 3]]
            sides = {"human": list(article.words)}
            sides |= {writer: generated[article.index][writer].split() for writer in writers}
            length = min(map(len, sides.values()))
            rows = splits[SPLITS[part]]
            if task.is_boundary:
                # Steps of 7 spread the joins over the first half of the texts.
                join = 7 * article.index % (length // 2 + 1)
                human = [*article.opening.split(), *sides["human"][:join]]
                text = " ".join(human + sides[writers[0]][join:length])
                rows.append(
                    Row(len(rows), text, len(human), writers[0], "news", f"article-{story}")
                )
                continue
            for label, (writer, words) in enumerate(sides.items()):
                text = " ".join(words[:length])
                rows.append(Row(len(rows), text, label, writer, "news", f"article-{story}"))
        return Corpus.from_rows(
            f"demo_{self.subtask}", task, splits, origin="the built-in demo", is_demo=True
        )
