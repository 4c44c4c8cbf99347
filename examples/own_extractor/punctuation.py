"""An extractor of your own: how often a text uses each of the commonest punctuation marks."""

import json
from collections import Counter

import numpy as np


class Punctuation:
    yields = "dense"

    def __init__(self, marks=12):
        self.marks = marks

    def fit(self, rows):
        counts = Counter(c for text in rows["text"] for c in text if is_mark(c))
        self.chosen = [mark for mark, _ in counts.most_common(self.marks)]

    def transform(self, texts):
        return np.array([[text.count(m) / (len(text) + 1) for m in self.chosen] for text in texts])

    def save(self, folder):
        (folder / "marks.json").write_text(json.dumps(self.chosen))

    def load(self, folder):
        self.chosen = json.loads((folder / "marks.json").read_text())


def is_mark(character):
    return not character.isalnum() and not character.isspace()
