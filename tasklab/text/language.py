"""Which languages a text is in, by Google's Compact Language Detector 2."""

from collections import Counter
from collections.abc import Iterable

import pycld2
import regex

from tasklab.text.normalise import normalise
from tasklab.text.segments import has_words

UNKNOWN = "un"
# A quotation in another language leaves a text in its own.
_LEAST_PERCENT = 30
# Below this many words the library often has no answer even for plain English.
_TELLING_WORDS = 60
_CHARACTERS_READ = 100_000
_REFUSED_BY_THE_LIBRARY = regex.compile(r"[\p{Cn}\p{Cs}]")


def languages_in(text: str) -> frozenset[str]:
    """Codes such as `en`. A short text may have none, and a long one may be `UNKNOWN`."""
    # Normalised, or look-alike letters would make any text foreign.
    plain = normalise(text[:_CHARACTERS_READ])
    plain = plain if plain.isprintable() else _REFUSED_BY_THE_LIBRARY.sub("", plain)
    shares = pycld2.detect(plain, isPlainText=True)[2]
    codes = {code.partition("-")[0] for _, code, percent, _ in shares if percent >= _LEAST_PERCENT}
    codes.discard(UNKNOWN)
    if not codes and has_words(plain, _TELLING_WORDS):
        # Several languages may share a text so evenly that none reaches that percentage.
        codes = {shares[0][1].partition("-")[0]}
    return frozenset(codes)


def common_languages(
    texts: Iterable[frozenset[str]], share: float, enough: int
) -> list[str] | None:
    """Those of a `share` of the texts, or of `enough` texts. None if most are in no known one."""
    by_text = [languages or {UNKNOWN} for languages in texts]
    counts = Counter(language for languages in by_text for language in languages)
    if 2 * counts[UNKNOWN] >= len(by_text):
        return None
    least = min(share * len(by_text), enough, max(counts.values()))
    return sorted(language for language, count in counts.items() if count >= least)
