import csv
import gzip
import io
import json
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest
from helpers import read_rows, write_jsonl
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.utils.escape import escape
from pyarrow import parquet

from tasklab import UserError
from tasklab.benchmarks import load
from tasklab.data.formats.documents import MAX_LINE_CHARACTERS, MAX_TEXT_CHARACTERS
from tasklab.data.labels import require_labels

FORMATS = ["jsonl", "json", "csv", "tsv", "parquet", "xlsx"]
ROWS = [
    {"id": 0, "text": '  Caf\u00e9, "quoted"; \u201ccurly\u201d\nsecond  line ', "label": 0},
    {"id": 1, "text": "NA", "label": 1},
    {"id": 2, "text": "null", "label": 0},
    {"id": 7, "text": "", "label": 1},
]


def delimited(table, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(table)
    return text.getvalue()


def workbook(table):
    book = openpyxl.Workbook()
    for number, cells in enumerate(table, 1):
        for column, value in enumerate(cells, 1):
            is_text = isinstance(value, str)
            cell = book.active.cell(number, column, escape(value) if is_text else value)
            cell.data_type = "s" if is_text else "n"
    book.save(content := io.BytesIO())
    return content.getvalue()


def as_table(rows):
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def encoded(rows, kind):
    if kind == "parquet":
        parquet.write_table(pa.Table.from_pylist(rows), content := io.BytesIO())
        return content.getvalue()
    if kind == "xlsx":
        return workbook(as_table(rows))
    if kind in ("csv", "tsv"):
        return delimited(as_table(rows), "," if kind == "csv" else "\t").encode()
    if kind == "json":
        return json.dumps(rows, indent=2).encode()
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def read(name, content, **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    file = load(name, **options, optional=True)
    if file.positions:
        require_labels(file.file)
    rows = file.rows
    return [{"id": row.id, "text": row.text, "label": row.label} for row in rows]


texts = st.text(
    st.sampled_from("ab ,;\t\"'\r\n\\=\u2028\u00e9\u4e2d\U0001f600\ufffd")
    | st.characters(categories=["L", "N", "P"]),
    max_size=30,
)
ids = st.lists(st.integers(0, 10**12), min_size=2, max_size=6, unique=True) | st.lists(
    st.from_regex(r"00[0-9]|[a-z]{1,3}-[0-9]", fullmatch=True), min_size=2, max_size=6, unique=True
)


@pytest.mark.parametrize("kind", FORMATS)
@given(ids=ids, data=st.data(), zipped=st.booleans())
def test_what_is_written_is_read_back(kind, ids, data, zipped):
    rows = [{"id": i, "text": data.draw(texts), "label": n % 2} for n, i in enumerate(ids)]
    content = encoded(rows, kind)
    assert read(f"f.{kind}" + ".gz" * zipped, gzip.compress(content) if zipped else content) == rows


@given(st.lists(texts, min_size=2, max_size=5))
def test_a_folder_for_each_class_is_read_back(tmp_path_factory, written):
    folder = tmp_path_factory.mktemp("classes")
    expected = {}
    for number, text in enumerate(written):
        name = f"{('Human', 'gpt4')[number % 2]}/{number}.txt"
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text.encode())
        expected[name] = text, number % 2
    (folder / "Human" / "._0.txt").write_bytes(b"\0\5")
    rows = load(folder).rows
    assert {row.id: (row.text, row.label) for row in rows} == expected


TABLE = as_table(ROWS)
UNTIDY = [
    ["Essays, autumn term"],
    [],
    [" ID", "Text ", "LABEL", ""],
    *([i, text, (" Human", "MACHINE ")[label]] for i, text, label in TABLE[1:3]),
    ["", "", ""],
    *([i, text, ("human", "machine")[label]] for i, text, label in TABLE[3:]),
    [],
]
JSONL = encoded(ROWS, "jsonl").decode()
SAVED_AS = {
    "bom.csv": delimited(TABLE).encode("utf-8-sig"),
    "ansi.csv": delimited(TABLE).encode("cp1252"),
    "unicode.tsv": delimited(TABLE, "\t").encode("utf-16"),
    "semicolons.CSV": "sep=;\r\n" + delimited(TABLE, ";"),
    "untidy.csv": delimited(UNTIDY, ";"),
    "untidy.xlsx": workbook(UNTIDY),
    "floats.csv": delimited([TABLE[0], *([float(i), t, float(n)] for i, t, n in TABLE[1:])]),
    "indexed.csv": delimited([["", *TABLE[0]], *([n, *r] for n, r in enumerate(TABLE[1:]))]),
    "spaced.csv": "".join(
        ", ".join(delimited([[c]])[:-2] if isinstance(c, str) else f"{c}" for c in row) + "\n"
        for row in TABLE
    ),
    "joined.csv": delimited([*TABLE[:3], TABLE[0], *TABLE[3:]]),
    "windows.jsonl": JSONL.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "unicode.jsonl": JSONL.encode("utf-16"),
    "ansi.jsonl": JSONL.encode("cp1252"),
    "lines.json": JSONL,
    "array.jsonl": encoded(ROWS, "json"),
    "floats.jsonl": JSONL.replace('"label": 1', '"Label ": 1.0').replace('"id": 7', '"id": 7.0'),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(name):
    found = read(name, SAVED_AS[name])
    assert found == ROWS
    assert {type(row["id"]) for row in found} == {int}


def test_ids_keep_their_type_and_may_be_absent():
    assert [r["id"] for r in read("f.csv", "id,text\n007,a\n12,b\n")] == ["007", "12"]
    assert [r["id"] for r in read("f.jsonl", '{"id": "1", "text": ""}\n{"id": 2, "text": ""}')] == [
        "1",
        2,
    ]
    assert [r["id"] for r in read("f.csv", "text\na\n\nb\n")] == [0, 1]


def test_one_column_loses_no_row():
    content = 'text\nfirst\n""\n\nText\nlast\n'
    assert [row["text"] for row in read("f.csv", content)] == ["first", "", "Text", "last"]


def test_columns_can_be_mapped():
    content = "Essay Text,text,Author\nreal,decoy,human\nmore,decoy,ai\n"
    rows = read("f.csv", content, columns={"text": "essay text", "label": "Author"})
    assert [(row["text"], row["label"]) for row in rows] == [("real", 0), ("more", 1)]
    with pytest.raises(UserError, match="no column 'prompt' to read as group"):
        read_rows("f.csv", {"group": "prompt"})
    with pytest.raises(UserError, match="no column 'uid' to read as id"):
        read("f.csv", "id,text\n17,a\n", columns={"id": "uid"})


def test_a_paired_row_is_two_rows_of_one_group():
    pairs = [{"human_text": f"h{n}", "machine_text": f"m{n}", "model": "gpt4"} for n in range(2)]
    rows = read_rows(write_jsonl("m4.jsonl", pairs))
    assert [(r.id, r.text, r.label, r.model) for r in rows[:2]] == [
        ("0-human", "h0", "human", "human"),
        ("0-machine", "m0", "machine", "gpt4"),
    ]
    assert rows[0].group == rows[1].group != rows[2].group == rows[3].group


def test_a_hugging_face_dataset_is_read_with_its_class_names(monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", Path("hf-cache").absolute())
    rows = datasets.Dataset.from_dict({"text": ["a", "b"], "label": [0, 1]})
    Path("essays").mkdir()
    named = rows.cast_column("label", datasets.ClassLabel(names=["ai", "human"]))
    named.to_parquet("essays/train.parquet")
    assert [(r.text, r.label) for r in read_rows("hf:essays:train")] == [
        ("a", "ai"),
        ("b", "human"),
    ]
    with pytest.raises(UserError, match="Cannot load hf:essays:test"):
        read_rows("hf:essays:test")


GOOD = '{"id": 1, "text": "a", "label": 0}\n'


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("f.jsonl", GOOD + '\n{"id": 2, "text": "cut', "f.jsonl, line 3: not valid JSON"),
        ("f.jsonl", GOOD + "7\n", "line 2: not a JSON object"),
        ("f.jsonl", GOOD * 2, r"line 2: the id 1 is already used \(f.jsonl, line 1\)"),
        ("f.jsonl", GOOD + '{"id": 2, "text": null, "label": 1}', "line 2: the text is missing"),
        ("f.jsonl", GOOD + '{"id": 2, "text": "b"}', "line 2: the row has no label"),
        ("f.jsonl", GOOD + '{"text": "b", "label": 1}', "line 2: the row has no id"),
        ("f.jsonl", '{"essay": "a"}', "line 1: there is no column 'text', only 'essay'"),
        ("f.jsonl", '{"text": "a", "text": "b"}', "two columns are named 'text'"),
        ("f.jsonl", '{"text": "\\ud83d"}', "line 1: the text holds half of a character"),
        ("f.jsonl", "[" * 100_000, "not valid JSON"),
        ("f.jsonl", "", "holds no rows"),
        ("f.csv", "text,label\nHello, world,0\n", "line 2: there are more values"),
        ("f.csv", 'text,label\na,0\n"open,1\nb,0\n', "line 3: the quotes do not pair up"),
        ("f.csv", "id,text,label\n1,a,0\n2,b,1\nTotal,,1\n", "line 4: this looks like a total"),
        ("f.tsv", 'text\tlabel\n"a\t0\nb"\t1\n', "line 2: the quotes do not pair up"),
        ("f.csv", "essay,author\na,b\n", "no header row"),
        ("f.csv.gz", gzip.compress(b"text\na\n", mtime=0)[:-6], "not a whole gzip file"),
        ("f.xlsx", "text\na\n", "not an xlsx workbook"),
        ("f.xlsx", workbook([["text"], ["a" * 32_767]]), "A2: the text was cut at Excel's limit"),
        ("f.parquet", "text\na\n", "not a whole Parquet file"),
        ("f.doc", "", "does not show a format"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_fault_is_named_with_its_place(name, content, message):
    with pytest.raises(UserError, match=message):
        read(name, content)


def test_workbooks_that_hide_their_rows_are_refused():
    book = openpyxl.Workbook()
    for row in (["text", "words"], ["fine", "=LEN(A2)"]):
        book.active.append(row)
    book.save("f.xlsx")
    assert read_rows("f.xlsx")[0].text == "fine"
    book.active.append(["=A2"])
    book.save("f.xlsx")
    with pytest.raises(UserError, match="cell A3: a formula with no value"):
        read_rows("f.xlsx")
    book.create_sheet("Test").append(["text"])
    book.save("f.xlsx")
    with pytest.raises(UserError, match=r"several sheets \(Sheet, Test\)"):
        read_rows("f.xlsx")


@pytest.mark.parametrize("kind", ["jsonl", "csv"])
def test_limits_on_a_text_and_a_line(kind):
    def read_text(size):
        return read(f"f.{kind}", encoded([{"id": 0, "text": "a" * size}], kind))[0]["text"]

    assert len(read_text(MAX_TEXT_CHARACTERS)) == MAX_TEXT_CHARACTERS >= 1_000_000
    with pytest.raises(UserError, match="the text has 2,000,001 characters"):
        read_text(MAX_TEXT_CHARACTERS + 1)
    with pytest.raises(UserError, match="the line is longer than the limit"):
        read_text(MAX_LINE_CHARACTERS)
