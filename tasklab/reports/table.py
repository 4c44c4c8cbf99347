"""Tables as text in several formats. Names and settings stay text in all of them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tabulate import tabulate

from tasklab.reports.pages import render_page
from tasklab.util.console import printable

_MARKDOWN_SPECIAL = re.compile(r"[\\`*<>|&~$]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[]")
_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\u00b1": r"$\pm$"}
    # After a row's closing backslashes, LaTeX would read these two as arguments.
    | {"[": "{[}", "*": "{*}"}
)


@dataclass(frozen=True)
class Sheet:
    title: str
    headers: list[str]
    rows: list[list[str]]
    legend: list[str]

    def escaped(self, escape: Callable[[str], str] = str) -> "Sheet":
        def clean(texts: Sequence[str]) -> list[str]:
            return [escape(printable(text)) for text in texts]

        rows = [clean(row) for row in self.rows]
        return Sheet(clean([self.title])[0], clean(self.headers), rows, clean(self.legend))

    def body(self, style: str) -> str:
        return tabulate(self.rows, self.headers, tablefmt=style, disable_numparse=True)


def as_terminal(sheets: Sequence[Sheet]) -> str:
    plain = (sheet.escaped() for sheet in sheets)
    return "\n".join("\n".join([s.title, "", s.body("simple"), "", *s.legend, ""]) for s in plain)


def as_markdown(sheets: Sequence[Sheet]) -> str:
    safe = (sheet.escaped(lambda text: _MARKDOWN_SPECIAL.sub(r"\\\g<0>", text)) for sheet in sheets)
    return "\n".join(
        "\n".join([f"### {s.title}", "", s.body("github"), "", *s.legend, ""]) for s in safe
    )


def as_latex(sheets: Sequence[Sheet]) -> str:
    safe = (sheet.escaped(lambda text: text.translate(_LATEX_ESCAPES)) for sheet in sheets)
    return "\n".join(
        f"\\begin{{table}}\n\\centering\n{s.body('latex_raw')}\n"
        f"\\caption{{{s.title}. {' '.join(s.legend)}}}\n\\end{{table}}\n"
        for s in safe
    )


def as_html(sheets: Sequence[Sheet]) -> str:
    return render_page("table.html", sections=sheets)


RENDERERS = {"terminal": as_terminal, "markdown": as_markdown, "latex": as_latex, "html": as_html}
