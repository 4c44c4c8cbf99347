"""Counting a text's words, and cutting it after so many, in any script."""

from itertools import islice

import regex

# Chinese and Japanese put no spaces between words, so each character counts as one.
WORD = regex.compile(
    r"(?V1)[\p{Han}\p{Hiragana}\p{Katakana}]|\w[\S--\p{Han}\p{Hiragana}\p{Katakana}]*"
)


def count_words(text: str) -> int:
    return len(WORD.findall(text))


def first_words(text: str, count: int) -> str:
    found = list(islice(WORD.finditer(text), count + 1))
    return text[: found[-2].end()] if len(found) > count else text


def has_words(text: str, count: int) -> bool:
    """Whether it has at least so many, without counting them all."""
    return sum(1 for _ in islice(WORD.finditer(text), count)) == count
