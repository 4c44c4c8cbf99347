from itertools import accumulate, pairwise

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tasklab.text.normalise import normalise, normalised_positions


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("  two\r\n\r\nlines\u2028here\t", "two lines here"),
        ("\u201cit\u2019s\u201d \u2014 fine\u2026", '"it\'s" - fine...'),
        ("\ufeffso\u00adft\u200b\u200d wo\u200crd\x00", "soft word"),
        ("\ufb01ve\u00a0\uff21 cafe\u0301", "five A caf\u00e9"),
    ],
)
def test_typing_is_evened_out(typed, plain):
    assert normalise(typed) == plain


@pytest.mark.parametrize(
    "text",
    [
        "Это обычный русский текст.",
        "这是一个句子。",
        "یہ اردو ہے۔",
        "می\u200cخواهم",
        "\U0001f469\u200d\U0001f4bb",
    ],
)
def test_other_scripts_pass_unharmed(text):
    assert normalise(text) == text


@given(st.text())
@example("a" + "\u0301\u0316" * 100_000)
def test_the_result_has_only_single_plain_spaces(text):
    result = normalise(text)
    assert result == " ".join(result.split())
    assert len(result) < 20 * min(len(text), 1000) + 1


@given(st.lists(st.text("ab \n\u200b\u2026\ufb01\u201c\u3002\U0001f600", max_size=6), max_size=6))
def test_positions_follow_their_text_through_normalisation(pieces):
    text = "".join(pieces)
    bounds = normalised_positions(text, list(accumulate(map(len, pieces), initial=0)))
    assert bounds == sorted(bounds)
    for piece, (start, end) in zip(pieces, pairwise(bounds), strict=True):
        assert normalise(text)[start:end].strip() == normalise(piece)
