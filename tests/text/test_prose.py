import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prose import prose

from tasklab.attacks.edits import EDITS
from tasklab.text import prose as module
from tasklab.text.prose import Markup, Prose, TextPart, own_prose, shared_shingles

ESSAY, OTHER, SHEET = prose(1, sentences=20), prose(2), prose(3)
ENTRIES = "\n".join(
    f"Author{letter}, {letter}. K., & Lee, M. (19{n}). On the use of {word} in small schools. "
    f"Journal of Teaching, {n}(2), 11-{n}."
    for n, (letter, word) in enumerate(zip("ABC", ("maps", "chalk", "songs"), strict=True), 70)
)
NUMBERS = "\n".join(f"Trial {n}\t{n}.5 ml\t2{n} C" for n in range(12))
LEFT_OUT = [
    ("references", f"Works Cited\n{ENTRIES}"),
    ("references", f"## References\r\n\r\n{textwrap.fill(ENTRIES)}"),
    ("references", ENTRIES),
    ("quotation", f'"{OTHER} They call it "the end" now."'),
    ("quotation", f"\u201c{OTHER}\u201d"),
    ("quotation", textwrap.indent(textwrap.fill(OTHER), "> ")),
    ("code", "```python\ndef area(r):\n    return 3.14 * r**2\n```"),
    ("table", "| Year | Rain |\n|---|---|\n| 2020 | 610 |"),
    ("table", NUMBERS),
    ("repeat", ESSAY),
]
WRAPPINGS = [
    '"{}"',
    "> {}",
    "```\n{}\n```",
    "| A | B |\n|---|---|\n| {} | 1 |",
    "a\t{}\nb\t1\nc\t2",
    "References\n{}",
    "References\n{}" + " 1," * 200,
    f"References\n{ENTRIES}\n{{}}\nAuthor, Z. (2001). The End.",
]


def left_out(text, shared=frozenset()):
    parts = own_prose(text, Markup(), shared).left_out
    return [(kind, text[start:end]) for start, end, kind in parts]


@pytest.mark.parametrize(("kind", "part"), LEFT_OUT)
def test_each_kind_is_left_out_exactly(kind, part):
    assert left_out(f"{ESSAY}\n\n{part}\n{SHEET}") == [(kind, part)]


def test_ordinary_writing_is_kept():
    dialogue = f'"Go home," she said. {OTHER} He is 6" tall. "Why?"'
    for text in (dialogue, f"\t{ESSAY}\n\t{OTHER}\n\t{SHEET}", f"{ESSAY}\nSources\n{OTHER}"):
        assert not left_out(text)


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_wrapped_prose_is_judged_or_the_text_is_known_to_be_partly_judged(wrapping):
    assert OTHER in own_prose(wrapping.format(OTHER), Markup()).text
    padded = own_prose(f"{SHEET}\n\n{wrapping.format(OTHER)}", Markup())
    assert padded.left_out_share > 1 / 3 if wrapping[0] in '">' else OTHER in padded.text


def test_prose_under_a_formats_own_marks_is_judged():
    for kind in ("table", "code", "references", "quotation"):
        assert own_prose(OTHER, Markup((TextPart(0, len(OTHER), kind),))).text == OTHER


def test_a_passage_that_is_quoted_and_then_used_is_still_read():
    assert OTHER in own_prose(f'"{OTHER}" {ESSAY} {OTHER}', Markup()).text


def test_hidden_words_count_as_unread_and_repeats_do_not():
    assert own_prose(OTHER, Markup(hidden_words=100)).left_out_share > 1 / 3
    assert own_prose(f"{OTHER} {OTHER} {OTHER}", Markup()).left_out_share == 0


def test_a_task_sheet_is_shared_and_a_copied_essay_is_not(monkeypatch):
    answers = [f"{SHEET}\n\nNumber{n}: {prose(10 + n)}" for n in range(3)]
    copies = [f"Pupil{n} wrote this. {ESSAY}" for n in range(4)]
    shared = shared_shingles([*answers, *copies, SHEET])
    assert [left_out(text, shared) for text in (*answers, SHEET)] == [[("shared", SHEET)]] * 4
    assert not any(left_out(text, shared) for text in copies)
    assert not shared_shingles(answers[:2])
    assert not shared_shingles([*answers, *(prose(100 + n) for n in range(28))])
    monkeypatch.setattr(module, "MOST_SUBMISSIONS", 3)
    assert not shared_shingles([*answers, answers[0]])


@pytest.mark.parametrize("blank", "\u2800\u3164")
def test_a_character_that_prints_as_a_space_is_one(blank):
    assert own_prose(ESSAY.replace(" ", blank), Markup()).text == ESSAY


def test_lists_are_no_prose_and_padding_or_a_typing_attack_does_not_make_an_essay_one():
    words = ", ".join(sorted(set(ESSAY.replace(".", "").split())))
    for text in (words, words.replace(", ", "\n- "), NUMBERS, f"References\n{ENTRIES}"):
        assert not own_prose(text, Markup()).is_prose()
    attacked = [attack([ESSAY], 1, 0)[0] for attack in EDITS.values()]
    chinese = "\u6211\u4eec\u7b49\u4e86\u4e00\u4e2a\u5c0f\u65f6\u3002" * 5
    for text in (*attacked, ESSAY + " 1," * 5000, ESSAY.upper(), prose(1, "ru"), chinese, "ok"):
        assert Prose(text).is_prose()


@given(st.lists(st.tuples(st.text("ab ", min_size=1), st.booleans())), st.data())
def test_offsets_lead_back_to_the_same_characters(pieces, data):
    whole, parts = "", []
    for piece, is_left_out in pieces:
        parts += [TextPart(len(whole), len(whole) + len(piece), "code")] * is_left_out
        whole += piece
    one = Prose(whole, parts)
    start, end = sorted(data.draw(st.tuples(*[st.integers(0, len(one.text))] * 2)))
    spans = one.spans_in_whole(start, end)
    assert "".join(whole[a:b] for a, b in spans) == one.text[start:end]


@given(st.lists(st.sampled_from([*'">|\t\r\n ', "```", "|-|\n", "References\n", OTHER, ENTRIES])))
def test_parts_are_in_order_and_apart_in_any_text(pieces):
    text = "".join(pieces)
    bounds = [bound for part in own_prose(text, Markup()).left_out for bound in part[:2]]
    assert [0, *bounds, len(text)] == sorted([0, *bounds, len(text)])
