"""The one kind of table, in every format, and HTML pages. Users' text stays text throughout."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from textwrap import fill, wrap
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from tabulate import tabulate

from tasklab.util.console import printable

_MARKDOWN_SPECIAL = re.compile(r"[\\`*<>|&~$]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[]")
_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\u00b1": r"$\pm$"}
    # After a row's closing backslashes, LaTeX would read these two as arguments.
    | {"[": "{[}", "*": "{*}", "\u2191": r"$\uparrow$", "\u2193": r"$\downarrow$"}
    | {"\u0394": r"$\Delta$"}
)
_LATEX_INTERVAL = re.compile(r"\{\[\}(-?[\d.]+, -?[\d.]+)\]")
# How many characters fit a column of ACL's template, and how many a line of running text has.
_COLUMN_CHARACTERS, _LINE_CHARACTERS = 55, 80

TextColumn = tuple[str, Sequence[str]]
"""A column, with its header."""


class Best(str):
    """A cell to print in bold."""

    is_best = True


class Cited(str):
    """A cell of BibTeX keys."""


@dataclass(frozen=True)
class Table:
    headers: list[str]
    rows: list[list[Any]]
    title: str = ""
    legend: Sequence[str] = ()
    labels: int = 1
    """How many columns say what a row is."""
    records: Sequence[Mapping[str, Any]] = ()
    """The same results as numbers, for files of rows and for Python."""
    wraps: bool = False
    """Its last column is running text."""

    @classmethod
    def of_columns(
        cls,
        columns: Iterable[TextColumn],
        title: str,
        legend: Sequence[str],
        labels: int = 1,
        records: Sequence[Mapping[str, Any]] = (),
    ) -> "Table":
        """Past the labels, an empty column is left out."""
        shown = [pair for at, pair in enumerate(columns) if at < labels or any(pair[1])]
        rows = list(map(list, zip(*(cells for _, cells in shown), strict=True)))
        return cls([header for header, _ in shown], rows, title, legend, labels, records)

    def escaped(self, escape: Callable[[str], str] = str) -> "Table":
        def clean(texts: Sequence[Any]) -> list[str]:
            kinds = (type(text) if isinstance(text, Best | Cited) else str for text in texts)
            return [kind(escape(printable(text))) for kind, text in zip(kinds, texts, strict=True)]

        rows = [clean(row) for row in self.rows]
        headers, (title,) = clean(self.headers), clean([self.title])
        return replace(self, headers=headers, rows=rows, title=title, legend=clean(self.legend))

    def body(self, style: str = "simple") -> str:
        rows = self.rows
        if self.wraps and style == "simple":
            rows = [[*others, fill(last, _LINE_CHARACTERS)] for *others, last in rows]
        return tabulate(rows, self.headers, tablefmt=style, disable_numparse=True)

    def __str__(self) -> str:
        return self.escaped().body()


def percent(value: float | None) -> str:
    return "undefined" if value is None else f"{100 * value:.1f}"


def with_interval(
    value: float | None, interval: Sequence[float] | None, show: Callable[[float], str] = percent
) -> str:
    if value is None or interval is None:
        return "undefined"
    return f"{show(value)} [{show(interval[0])}, {show(interval[1])}]"


def show_rate(rate: Mapping[str, Any] | None) -> str:
    return with_interval(rate["value"], rate["interval"]) if rate else "undefined"


def as_terminal(tables: Sequence[Table]) -> str:
    plain = (table.escaped() for table in tables)
    return "\n".join("\n".join([s.title, "", s.body("simple"), "", *s.legend, ""]) for s in plain)


def as_markdown(tables: Sequence[Table]) -> str:
    safe = (table.escaped(lambda text: _MARKDOWN_SPECIAL.sub(r"\\\g<0>", text)) for table in tables)
    return "\n".join(
        "\n".join([f"### {s.title}", "", s.body("github"), "", *s.legend, ""]) for s in safe
    )


def as_html(tables: Sequence[Table]) -> str:
    return render_page("table.html", sections=tables)


def as_latex(tables: Sequence[Table], name: str = "") -> str:
    """A label is made of `name`, or else of the table's title."""
    words = (re.findall("[a-z0-9]+", (name or t.title.partition(" (")[0]).lower()) for t in tables)
    labels = [label.replace(" #", "-") for label in numbered(map("-".join, words))]
    return "\n".join(map(_latex_float, (table.escaped() for table in tables), labels))


def _latex_float(table: Table, label: str) -> str:
    columns = zip(table.headers, *table.rows, strict=True)
    width = sum(2 + max(map(len, [*header.split(), *cells, ""])) for header, *cells in columns)
    kind = "table" if width <= _COLUMN_CHARACTERS else "table*"
    caption = " ".join([f"{table.title}.", *table.legend]).translate(_LATEX_ESCAPES)
    return "\n".join(
        [
            rf"\begin{{{kind}}}",
            r"\centering\small\setlength{\tabcolsep}{4pt}",
            # A wide table shrinks to fit if the document has graphicx, and compiles without it.
            r"\providecommand{\resizebox}[3]{#3}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{"
            + _tabular(table)
            + "}",
            rf"\caption{{{caption}}}",
            rf"\label{{tab:{label}}}",
            rf"\end{{{kind}}}" + "\n",
        ]
    )


def _tabular(table: Table) -> str:
    places = range(len(table.headers))
    sides = ["l" if place < table.labels or table.wraps else "r" for place in places]

    def header(place: int, text: str) -> str:
        lines = wrap(text, 14, break_long_words=False, break_on_hyphens=False)
        stacked = r" \\ ".join(line.translate(_LATEX_ESCAPES) for line in lines)
        return rf"\shortstack[{sides[place]}]{{{stacked}}}" if lines[1:] else stacked

    def cell(place: int, plain: str) -> str:
        text = plain.translate(_LATEX_ESCAPES)
        if isinstance(plain, Cited) and plain:
            return rf"\cite{{{plain.replace(' ', '')}}}"
        if isinstance(plain, Best):
            text = re.sub(r"\S+", r"\\textbf{\g<0>}", text, count=1)
        if table.wraps and place == places[-1]:
            share = 0.8 if place == 1 else 0.45
            return rf"\parbox[t]{{{share}\linewidth}}{{\raggedright {text}\strut}}"
        return text if place < table.labels else _LATEX_INTERVAL.sub(r"{\\scriptsize [\1]}", text)

    rows = [map(header, places, table.headers), *(map(cell, places, row) for row in table.rows)]
    top, *lines = (" & ".join(cells) + r" \\" for cells in rows)
    rules = [r"\toprule", top, r"\midrule", *lines, r"\bottomrule"]
    return "\n".join([rf"\begin{{tabular}}{{{''.join(sides)}}}", *rules, r"\end{tabular}"])


def numbered(names: Iterable[str]) -> list[str]:
    """Those that are repeated get #1, #2 and so on."""
    totals, seen, unique = Counter(names := list(names)), Counter[str](), []
    for name in names:
        seen[name] += 1
        unique.append(f"{name} #{seen[name]}" if totals[name] > 1 else name)
    return unique


_TEMPLATES = Path(__file__).with_name("templates")


def render_page(template: str | Path, **values: Any) -> str:
    """`template` is a file's path, or its name in templates/."""
    path = _TEMPLATES / template
    return _environment(path.parent).get_template(path.name).render(values)


@cache
def _environment(folder: Path) -> Environment:
    return Environment(
        loader=FileSystemLoader([folder, _TEMPLATES]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
