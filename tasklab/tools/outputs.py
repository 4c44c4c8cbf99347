"""Where results may be written: only an earlier output of the same kind is ever replaced."""

import json
import os
import re
import zipfile
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from tasklab.benchmarks import BENCHMARKS
from tasklab.benchmarks.semeval.tracks import TRACKS
from tasklab.data.formats import read_records
from tasklab.data.formats.writing import ROW_SUFFIXES
from tasklab.errors import UserError, require
from tasklab.record.run import RESULT

FIGURE_MARK = "tasklab plot"
"""In a figure's metadata."""


@dataclass(frozen=True)
class Kind:
    title: str
    suffixes: Collection[str]
    recognises: Callable[[Path], bool]


def check_output(output: Path, kind: Kind, *inputs: str | Path) -> None:
    """Refuse, before any work, an output that is misnamed or would destroy something."""
    require(not output.is_dir(), f"The output {output} is a folder. Name a file.")
    for source in inputs:
        require(
            output.resolve() != Path(os.path.expanduser(source)).resolve(),
            f"Writing {output} would change the input {source}. Choose another name.",
        )
    for folder in output.resolve().parents:
        require(
            not ((folder / RESULT).is_file() and (folder / "detector").is_dir()),
            f"Writing {output} would change the run {folder.name}. Choose a place outside it.",
        )
    require(
        not output.exists() or (output.is_file() and is_replaceable(output, kind)),
        f"{output} exists, and is not {kind.title} as tasklab wrote it. Nothing was changed. "
        "Choose another name, or remove that file.",
    )
    plain = [suffix for suffix in kind.suffixes if not suffix.endswith(".gz")]
    require(
        output.name.casefold().endswith(tuple(kind.suffixes)),
        f"{output}: the format follows the name, and {kind.title} must end in {', '.join(plain)}.",
    )


def require_folder(folder: Path) -> None:
    require(
        folder.is_dir() or not folder.exists(), f"The output {folder} is a file. Name a folder."
    )


def is_replaceable(output: Path, kind: Kind) -> bool:
    try:
        return output.stat().st_size == 0 or kind.recognises(output)
    except (UserError, ValueError, zipfile.BadZipFile):
        return False


def _rows(needed: set[str], telling: set[str], others: str = "") -> Callable[[Path], bool]:
    """Each row has all the `needed` columns, one that is `telling`, and none of a user's own."""
    known = re.compile("|".join([*needed, *telling, others]))

    def recognises(path: Path) -> bool:
        layouts = {frozenset(fields) for _, fields in read_records(path, needed)}
        return bool(layouts) and all(
            needed <= names and telling & names and all(map(known.fullmatch, names))
            for names in layouts
        )

    return recognises


def _json(*keys: str) -> Callable[[Path], bool]:
    def recognises(path: Path) -> bool:
        value = json.loads(path.read_bytes())
        return isinstance(value, dict) and value.keys() >= set(keys)

    return recognises


def _page(mark: str) -> Callable[[Path], bool]:
    """`mark` is in every page of one kind. Users' texts are escaped, and so cannot hold it."""
    return lambda path: _PAGE.match(text := path.read_text("utf-8")) is not None and mark in text


def _is_table(path: Path) -> bool:
    suffix = path.suffix.casefold()
    if suffix == ".html":
        return _page("<title>tasklab runs</title>")(path)
    if path.name.casefold().endswith(ROW_SUFFIXES):
        return _is_matrix(path) or _TABLE_ROWS(path)
    text = path.read_text("utf-8")
    # With --format, a .txt file may hold any of the others.
    is_other = text.startswith(('"dataset","data_hash",', '"trained on","name",')) or _PAGE.match(
        text
    )
    return bool(_TEXT_TABLES.fullmatch(text) or (suffix == ".txt" and is_other))


def _is_matrix(path: Path) -> bool:
    names = {name for _, fields in read_records(path, ["name", "dataset"]) for name in fields}
    scores = names - {"name", "trained_on"}
    return (
        "name" in names and bool(scores) and all(re.fullmatch(r".+:_\w+", name) for name in scores)
    )


def _is_figure(path: Path) -> bool:
    return FIGURE_MARK.encode() in path.read_bytes()


def _is_submission(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        names = [set(benchmark.submission([], {})) for benchmark in BENCHMARKS.values()]
        tracks = {track.submission_file for track in TRACKS.values()}
        return set(archive.namelist()) <= tracks or set(archive.namelist()) in names


_PAGE = re.compile(
    r"""<!doctype html>\n<html lang="en">\n<head>\n(?:<meta .*\n){2}"""
    r"""<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src"""
)
_LEGEND = r"\w[\w %@'.\\-]* in (?:\\?%|words)(?: with its 95\\?% interval)?\."
_MORE_LEGEND = r"(?:(?:The best is|No best is|p is |Note: |Paper: |The organisers').*\n)*"
# Tables for the terminal or in Markdown, or in LaTeX, with nothing written around them.
_TEXT_TABLES = re.compile(
    rf"(?:.+\n\n(?:.+\n)++\n{_LEGEND}.*\n{_MORE_LEGEND}\n?)++"
    rf"|(?:\\begin\{{table\*?\}}\n(?:(?!\\caption).+\n)++\\caption\{{.*{_LEGEND}.*\n"
    r"\\end\{table\*?\}\n\n?)++"
)
_TABLE_ROWS = _rows(
    {"dataset", "method", "run"},
    {"data_hash"},
    r"name|train_rows|official|seeds|best|rank|seconds|version|normalise|split_seed|cv|(cv|dev|test|paper)_.+"
    r"|.+\..+",
)

PREDICTIONS = Kind(
    "a file of predictions",
    ROW_SUFFIXES,
    _rows(
        {"id", "label", "score"},
        {"label_name", "word_scores", "abstained"},
        "probabilit.+|percentile",
    ),
)
VERDICTS = Kind(
    "a scan",
    ROW_SUFFIXES,
    _rows(
        {"id", "file", "verdict", "share", "score", "words", "threshold"},
        {"calibrated_on"},
        "abstained|sentences",
    ),
)
ATTACKED = Kind(
    "a file of attacked texts",
    (".jsonl",),
    _rows({"id", "text"}, {"label"}, "model|source|group|attack|strength"),
)
SCAN_PAGE = Kind("a scan's page", (".html", ".htm"), _page("<title>Scan by "))
CALIBRATION = Kind("a calibration", (".json",), _json("format", "threshold", "fpr", "detector"))
AUDIT = Kind("an audit", (".json",), _json("format", "run", "attacks", "false_accusations"))
AUDIT_PAGE = Kind("an audit's page", (".html",), _page("<title>Audit of "))
COMPARISON = Kind("a comparison", (".json",), _json("sides", "findings", "sections"))
COMPARISON_PAGE = Kind("a comparison's page", (".html",), _page("<h1>How <bdi>"))
TABLE = Kind("a table of runs", (".md", ".tex", ".html", ".txt", *ROW_SUFFIXES), _is_table)
SUBMISSION = Kind("a submission", (".zip",), _is_submission)
FIGURE = Kind("a figure", (".pdf", ".svg", ".png"), _is_figure)
