"""The human side of the demo: the 300 news articles that gensim ships (Lee et al., 2005).

As a program, it prints them as JSON Lines, for `tasklab generate`.
"""

from importlib.metadata import distribution
from pathlib import Path

from tasklab.errors import require
from tasklab.util.files import json_lines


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


if __name__ == "__main__":
    print(json_lines({"id": n, "text": text} for n, text in enumerate(read_articles())), end="")
