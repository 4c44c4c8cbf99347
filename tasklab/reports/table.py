"""The one kind of table, and the one way to print a rate. Users' text stays text throughout."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tabulate import tabulate

from tasklab.reports.pages import render_page
from tasklab.util.console import printable

_MARKDOWN_SPECIAL = re.compile(r"[\\`*<>|&~$]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[]")


@dataclass(frozen=True)
class Table:
    headers: list[str]
    rows: list[list[Any]]
    title: str = ""
    legend: Sequence[str] = ()
    labels: int = 1
    """How many columns say what a row is."""
    best: Collection[tuple[int, int]] = ()
    """The row and column of each cell to print in bold."""

    def escaped(self, escape: Callable[[str], str] = str) -> "Table":
        def clean(texts: Sequence[Any]) -> list[str]:
            return [escape(printable(text)) for text in texts]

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
