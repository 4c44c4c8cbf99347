import gzip
import io
import json
import tracemalloc
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from helpers import read_rows
from hypothesis import given
from hypothesis import strategies as st

from tasklab import UserError
from tasklab.data.formats import documents, parsers
from tasklab.data.formats.documents import documents_in, read_document
from tasklab.data.formats.parsers import (
    has_typed_values,
    is_table,
    parse_records,
    read_records,
    row_files_in,
)
from tasklab.data.formats.records import InMemory
from tasklab.data.formats.writing import write_rows

HEADERS = {"id", "text", "label", "group"}
FRAME = pd.DataFrame({"id": [5, 3, 9], "text": ['a\t"b"\nc', "caf\u00e9", "d"], "label": [1, 0, 1]})
WESTERN = "The caf\u00e9\u2019s owner was na\u00efve about the \u201cfree\u201d \u00a35 meal."
RUSSIAN = "Это обычный текст, который написал студент."


def rows(location):
    return [fields for _, fields in read_records(location, HEADERS)]


def texts(content, name="f.csv"):
    return [fields["text"] for _, fields in parse_records(content, name, HEADERS)]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        *((name, WESTERN) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")),
        ("cp1251", RUSSIAN),
        ("utf-8", "a colour code \x1b[0m"),
    ],
)
def test_an_encoding_is_read_and_a_guess_is_named(encoding, text, capsys):
    assert texts(f'text\n"{text}"\n'.encode(encoding), f"{encoding}.csv") == [text]
    assert ("is read as" in capsys.readouterr().err) == encoding.startswith("cp")
    Path("f.txt").write_bytes(text.encode(encoding))
    assert read_document(Path("f.txt"))[0] == text


@pytest.mark.parametrize("sample_bytes", [100, 1005, 1006, 1007, 10_000])
def test_the_first_special_character_may_come_late(sample_bytes, monkeypatch):
    monkeypatch.setattr(documents, "_SAMPLE_BYTES", sample_bytes)
    written = ["new\fpage!", *["plain row"] * 99, "\u4e2d\u6587 text"]
    assert texts("\n".join(["text", *written]).encode()) == written


@pytest.mark.parametrize(
    "content",
    [
        b"text\n" + "caf\u00e9\n".encode() * 50 + WESTERN.encode("cp1252"),
        "text\ncaf\u00e9 na\u00efve \u201c".encode()[:-1],
        "text\nabc".encode("utf-16")[:-1],
    ],
    ids=["mixed", "cut", "cut utf-16"],
)
def test_bytes_that_do_not_decode_are_refused(content, monkeypatch):
    monkeypatch.setattr(documents, "_SAMPLE_BYTES", 100)
    with pytest.raises(UserError, match="again as UTF-8"):
        texts(content)


LAYOUTS = {
    "lines": lambda rows: "".join(json.dumps(row) + "\n" for row in rows),
    "one line": json.dumps,
    "indented": lambda rows: json.dumps(rows, indent=1),
}


@given(
    st.lists(st.fixed_dictionaries({"text": st.text(), "id": st.integers(), "ok": st.booleans()})),
    st.sampled_from(list(LAYOUTS)),
    st.integers(1, 40),
)
def test_json_reads_alike_wherever_a_block_ends(written, layout, block):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parsers, "_BLOCK_CHARACTERS", block)
        records = list(parse_records(LAYOUTS[layout](written).encode(), "f.json", HEADERS))
    assert [fields for _, fields in records] == written
    unit = "line" if layout == "lines" else "item"
    assert [at for at, _ in records] == [f"f.json, {unit} {n + 1}" for n in range(len(written))]


@pytest.mark.parametrize("content", [b'[{"text": "a"},\n', b'[{"text":\n a}]', b'{"text": "a"}\n]'])
def test_a_broken_json_array_is_refused_with_its_line(content):
    with pytest.raises(UserError, match="line 2: not valid JSON"):
        texts(content, "f.json")


@pytest.mark.parametrize("name", ["f.csv", "f.jsonl", "f.json", "f.csv.gz"])
def test_a_file_is_never_held_whole(name, monkeypatch):
    monkeypatch.setattr(documents, "_SAMPLE_BYTES", 1000)
    monkeypatch.setattr(parsers, "_BLOCK_CHARACTERS", 10_000)
    write_rows(Path(name), [{"text": "word " * 400}] * 2000)
    next(read_records(name, HEADERS))  # chardet loads its models.
    tracemalloc.start()
    count = sum(1 for _ in read_records(name, HEADERS))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 2000
    assert peak < 1_000_000


def test_standard_input_can_be_gone_through_twice(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"id,text\n1,a\n")))
    assert rows("-") == rows("-") == [{"id": "1", "text": "a"}]


def test_declared_classes_are_read_by_name():
    import datasets

    named = datasets.Dataset.from_dict({"text": ["a", "b", "c"], "label": [1, 0, -1]})
    named = named.cast_column("label", datasets.ClassLabel(names=["ai", "human"]))
    named.to_parquet("dataset.parquet")
    frame = FRAME.assign(label=pd.Categorical(["human", "ai", None]))
    frame.to_parquet("frame.parquet")
    given = [InMemory.or_path(data, "data") for data in (named, named.with_format("numpy"), frame)]
    for location in ("dataset.parquet", "frame.parquet", *given):
        assert [row["label"] for row in rows(location)] == ["human", "ai", None]


def test_a_merged_cell_belongs_to_each_row_that_it_covers():
    book = openpyxl.Workbook()
    for row in (["Title"], ["text", "group"], ["a", "p"], ["b"], ["c"], ["d", "q"], ["e"]):
        book.active.append(row)
    for area in ("A1:B1", "B3:B4", "B6:B9"):
        book.active.merge_cells(area)
    book.save("f.xlsx")
    assert [row["group"] or None for row in rows("f.xlsx")] == ["p", "p", None, "q", "q"]


def test_a_sheet_that_is_left_out_is_named(capsys):
    book = openpyxl.Workbook()
    for row in (["id", "text"], [1, "a"]):
        book.active.append(row)
    book.create_sheet("More").append([2, "b"])
    book.create_sheet("Empty")
    book.save("sheets.xlsx")
    assert rows("sheets.xlsx") == [{"id": 1, "text": "a"}]
    (remark,) = capsys.readouterr().err.splitlines()
    assert "Skipped the sheet 'More'" in remark


def test_a_linked_folder_is_read_and_a_loop_is_not():
    for name in ("essays/human/a.txt", "elsewhere/b.txt"):
        Path(name).parent.mkdir(parents=True)
        Path(name).write_text("words")
    Path("essays/machine").symlink_to("../elsewhere")
    Path("elsewhere/back").symlink_to("../essays")
    Path("essays/human/up").symlink_to("../..")
    expected = [Path("essays/human/a.txt"), Path("essays/machine/b.txt")]
    assert documents_in(Path("essays")) == (expected, [])


def test_excels_unicode_text_is_a_table_and_an_essay_is_not():
    FRAME.to_csv("rows.txt", sep="\t", index=False, encoding="utf-16")
    Path("essay.txt").write_text("\tText\nMy essay.")
    assert is_table("rows.txt", HEADERS)
    assert not is_table("essay.txt", HEADERS)
    assert not has_typed_values("rows.txt")
    assert rows("rows.txt") == FRAME.astype(str).to_dict("records")


def test_pandas_default_json_is_read():
    FRAME.set_axis([2, 0, 1]).to_json("f.json")
    assert rows("f.json") == FRAME.to_dict("records")
    with pytest.raises(UserError, match="different rows"):
        texts(b'{"text": {"0": "a", "1": "b"}, "label": {"1": 0, "0": 1}}', "f.json")


def test_a_folder_of_parts_is_read_in_order():
    Path("parts").mkdir()
    for row, number in enumerate((1, 2, 10)):
        FRAME[row : row + 1].to_parquet(f"parts/part-{number}.parquet", index=False)
    Path("parts/_SUCCESS").touch()
    assert [path.stem for path in row_files_in(Path("parts"))] == ["part-1", "part-2", "part-10"]
    assert rows("parts") == FRAME.to_dict("records")
    FRAME.to_parquet("by_label", partition_cols=["label"])
    assert {row["id"]: row["label"] for row in rows("by_label")} == {5: "1", 3: "0", 9: "1"}
    Path("parts/info.json").write_text("{}")
    with pytest.raises(UserError, match="several formats"):
        rows("parts")


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "xlsx", "parquet.gz", "jsonl", "json"])
def test_written_ids_and_labels_read_back(suffix):
    names = ["-5a", "=x", "@me", "'=x", "''+1", "'tis", " -a", "a"]
    written = [{"id": name, "label": name} for name in names]
    write_rows(path := Path(f"f.{suffix}"), written)
    assert rows(path) == written
    if suffix == "tsv.gz":
        assert b'"\'=x"\t' in gzip.decompress(path.read_bytes())


def test_an_apostrophe_in_a_text_stays():
    assert texts(b'"id","text"\n1,"\'- a quoted dash"\n') == ["'- a quoted dash"]


@pytest.mark.parametrize("text", ["word " * 100, "two\nlines", "and/or " * 1000])
def test_a_text_in_the_place_of_a_path_is_refused(text):
    with pytest.raises(UserError, match="put them in a list"):
        InMemory.or_path(text, "data")
    with pytest.raises(UserError, match="put them in a list"):
        read_records(text, HEADERS)


def test_a_workbook_keeps_the_line_breaks_and_invisible_characters_of_a_text():
    texts = ["one\n\ntwo\tthree", "zero\u200bwidth", "bell\x07"]
    write_rows(Path("rows.xlsx"), [{"text": text} for text in texts])
    assert [row.text for row in read_rows("rows.xlsx")] == [*texts[:2], r"bell\x07"]
