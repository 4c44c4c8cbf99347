"""The one kind of table, in every format, and HTML pages. Users' text stays text throughout."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from textwrap import wrap
from typing import Any

import numpy as np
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
)
_LATEX_INTERVAL = re.compile(r"\{\[\}(-?[\d.]+, -?[\d.]+)\]")
# How many characters fit a column of ACL's template, and how many of scores its page.
_COLUMN_CHARACTERS, _PAGE_CHARACTERS = 50, 120

Cells = tuple[str, Sequence[str]]
"""A column, with its header."""


class Best(str):
    """A cell to print in bold."""

    is_best = True


@dataclass(frozen=True)
class Table:
    headers: list[str]
    rows: list[list[Any]]
    title: str = ""
    legend: Sequence[str] = ()
    labels: int = 1
    """How many columns say what a row is."""

    @classmethod
    def of_columns(
        cls, columns: Iterable[Cells], title: str, legend: Sequence[str], labels: int = 1
    ) -> "Table":
        """Past the labels, an empty column is left out."""
        shown = [pair for at, pair in enumerate(columns) if at < labels or any(pair[1])]
        rows = list(map(list, zip(*(cells for _, cells in shown), strict=True)))
        return cls([header for header, _ in shown], rows, title, legend, labels)

    def escaped(self, escape: Callable[[str], str] = str) -> "Table":
        def clean(texts: Sequence[Any]) -> list[str]:
            return [(Best if type(x) is Best else str)(escape(printable(x))) for x in texts]

        rows = [clean(row) for row in self.rows]
        headers, (title,) = clean(self.headers), clean([self.title])
        return replace(self, headers=headers, rows=rows, title=title, legend=clean(self.legend))

    def body(self, style: str = "simple") -> str:
        return tabulate(self.rows, self.headers, tablefmt=style, disable_numparse=True)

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


def as_latex(tables: Sequence[Table]) -> str:
    return "\n".join(_latex_float(table.escaped()) for table in tables)


def _latex_float(table: Table) -> str:
    """Scores that are too many for the page go on below, with the labels again."""
    widths = [max(map(len, column)) + 2 for column in zip(*table.rows, strict=True)]
    labels, others = list(range(table.labels)), np.arange(table.labels, len(widths))
    parts = np.array_split(others, 1 + sum(widths[table.labels :]) // _PAGE_CHARACTERS)
    tabulars = [_tabular(table, labels + part.tolist()) for part in parts]
    kind = "table" if sum(widths) <= _COLUMN_CHARACTERS else "table*"
    caption = " ".join([f"{table.title}.", *table.legend]).translate(_LATEX_ESCAPES)
    return "\n".join(
        [
            rf"\begin{{{kind}}}",
            r"\centering\small\setlength{\tabcolsep}{4pt}",
            # A wide table shrinks to fit if the document has graphicx, and compiles without it.
            r"\providecommand{\resizebox}[3]{#3}",
            "\n\\par\\medskip\n".join(tabulars),
            rf"\caption{{{caption}}}",
            rf"\end{{{kind}}}" + "\n",
        ]
    )


def _tabular(table: Table, places: Sequence[int]) -> str:
    def header(place: int) -> str:
        lines = wrap(table.headers[place], 14, break_long_words=False)
        stacked = r" \\ ".join(line.translate(_LATEX_ESCAPES) for line in lines)
        return rf"\shortstack[{sides[place]}]{{{stacked}}}" if lines[1:] else stacked

    def cell(number: int, place: int) -> str:
        text = table.rows[number][place].translate(_LATEX_ESCAPES)
        if type(table.rows[number][place]) is Best:
            text = re.sub(r"\S+", r"\\textbf{\g<0>}", text, count=1)
        return text if place < table.labels else _LATEX_INTERVAL.sub(r"{\\scriptsize [\1]}", text)

    sides = {place: "l" if place < table.labels else "r" for place in places}
    rows = ([cell(number, place) for place in places] for number in range(len(table.rows)))
    top, *lines = (" & ".join(cells) + r" \\" for cells in (map(header, places), *rows))
    return "\n".join(
        [
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{"
            rf"\begin{{tabular}}{{{''.join(sides.values())}}}",
            *(r"\toprule", top, r"\midrule", *lines, r"\bottomrule"),
            r"\end{tabular}}",
        ]
    )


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
