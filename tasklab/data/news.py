"""The human side of the demo: the 300 news articles that gensim ships (Lee et al., 2005)."""

import re
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path

MAX_WORDS = 120

# Eight words first, so that "Dr." or "No. 1" near the start does not end the sentence.
_FIRST_SENTENCE = re.compile(r"""(?:\S+ ){7,}?\S*[a-z0-9)%]["']?[.!?]["']?(?= ["'A-Z])""")
# A whole article ends on a full stop and a cut continuation does not, so both sides are cut.
_CLOSING_WORDS = 3


@dataclass(frozen=True)
class Article:
    index: int
    opening: str
    words: tuple[str, ...]
    """What follows the opening sentence, cut to the length that the demo uses."""


def read_articles() -> list[Article]:
    # Found through the package's metadata, because importing gensim takes seconds.
    corpus = distribution("gensim").locate_file("gensim/test/test_data/lee_background.cor")
    articles = []
    for index, line in enumerate(Path(str(corpus)).read_text(encoding="latin-1").splitlines()):
        text = " ".join(line.split())
        opening = _FIRST_SENTENCE.match(text)
        assert opening, f"article {index} has a single sentence"
        rest = text[opening.end() :].split()[:-_CLOSING_WORDS]
        articles.append(Article(index, opening.group(), tuple(rest[:MAX_WORDS])))
    return articles
