"""Words that keep different company on the two sides."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.preprocessing import normalize

from tasklab.data.splitting import partition
from tasklab.features.glove import Glove
from tasklab.features.glove_training import train_glove
from tasklab.features.tokenising import Tokenised, tokenise
from tasklab.tools.compare.section import Absent, Section, Study

_NEIGHBOURS = 10
_MOST_WORDS = 2000
# On each side, and so about half as often in each half.
_LEAST_COUNT = 10
_TRAINING: dict[str, Any] = {
    "dim": 50,
    "window": 5,
    "x_max": 10.0,
    "steps": 50,
    "learning_rate": 0.05,
}
_CONTEXT_WORDS = 10_000
# So that a large corpus takes minutes.
_MOST_TOKENS = 2_000_000


def nearest(vectors: np.ndarray) -> list[list[int]]:
    unit = normalize(vectors)
    similarity = unit @ unit.T - 3 * np.eye(len(unit))
    return np.argsort(-similarity, axis=1, kind="stable")[:, :_NEIGHBOURS].tolist()  # type: ignore[no-any-return]


def overlap(first: Sequence[list[int]], second: Sequence[list[int]]) -> np.ndarray:
    return np.array([len({*a} & {*b}) / _NEIGHBOURS for a, b in zip(first, second, strict=True)])


def measure(study: Study) -> Section:
    """Overlaps are between halves, so that equally little text stands behind each of them."""
    sides = study.sides
    both = tokenise([*sides.texts[0], *sides.texts[1]])
    side_of = np.repeat([0, 1], [len(texts) for texts in sides.texts])
    half_of = partition(side_of, np.concatenate(sides.units), (0.5, 0.5), study.options.seed)

    def part(chosen: np.ndarray) -> Tokenised:
        texts = [text for text, is_in in zip(both.texts, chosen, strict=True) if is_in]
        return Tokenised(texts, both.words).sample(_MOST_TOKENS, study.options.seed)

    wholes = [part(side_of == side) for side in (0, 1)]
    common = [whole.commonest(len(both.words), _LEAST_COUNT) for whole in wholes]
    words = [w for w in common[0] if w in common[1] and w.isalpha() and w not in ENGLISH_STOP_WORDS]
    words = words[:_MOST_WORDS]
    halves = [part((side_of == side) & (half_of == half)) for side in (0, 1) for half in (0, 1)]
    if len(words) < 3 * _NEIGHBOURS or not all(half.size for half in halves):
        raise Absent(f"Too few words ({len(words)}) occur {_LEAST_COUNT} times on both sides.")
    listed = dict.fromkeys([*words, *both.commonest(_CONTEXT_WORDS, 3)])
    rows = both.rows_in({word: row for row, word in enumerate(listed)})

    def trained(texts: Tokenised) -> list[list[int]]:
        table = train_glove(
            [rows[text] for text in texts.texts], len(listed), study.options.seed, **_TRAINING
        )
        return nearest(table[: len(words)])

    size = min(half.size for half in halves)
    a1, a2, b1, b2 = (trained(half.sample(size, study.options.seed)) for half in halves)
    within = (overlap(a1, a2) + overlap(b1, b2)) / 2
    between = (overlap(a1, b2) + overlap(a2, b1)) / 2
    shown = [[[words[n] for n in near] for near in trained(whole)] for whole in wholes]
    shown += [_pretrained(study.options.glove, words)] if study.options.glove else []
    entries = [
        {
            "word": words[row],
            "within": float(within[row]),
            "between": float(between[row]),
            "neighbours": [lists[row] for lists in shown],
        }
        for row in np.argsort(between - within, kind="stable")
    ]
    widest = ", ".join(str(entry["word"]) for entry in entries[:5])
    finding = (
        f"A word keeps {between.mean():.0%} of its {_NEIGHBOURS} nearest neighbours from one side "
        f"to the other, and {within.mean():.0%} between two halves of one side. The gap is widest "
        f"for {widest}; single words are not tested."
    )
    columns = [*sides.names, "pretrained"] if study.options.glove else list(sides.names)
    figures = {"within": float(within.mean()), "between": float(between.mean())}
    return Section([finding], figures | {"columns": columns, "words": entries})


def _pretrained(source: str, words: list[str]) -> list[list[str]]:
    vectors, _ = Glove(source=source).pretrained()
    known = [word for word in words if word in vectors.vocabulary]
    found = nearest(vectors.table[[vectors.vocabulary[word] for word in known]]) if known else []
    of_word = {word: [known[n] for n in near] for word, near in zip(known, found, strict=True)}
    return [of_word.get(word, []) for word in words]
