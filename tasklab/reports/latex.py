"""Tables for a paper. They need only booktabs, and fit a column or the page of ACL's template."""

import re
from collections.abc import Iterator, Sequence

from tasklab.reports.table import Table

_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\u00b1": r"$\pm$"}
    # After a row's closing backslashes, LaTeX would read these two as arguments.
    | {"[": "{[}", "*": "{*}", "\u2191": r"$\uparrow$", "\u2193": r"$\downarrow$"}
)
# In points. The widths of characters are those of Computer Modern, which is wider than ACL's Times.
_COLUMN, _PAGE, _GAP = 219, 455, 8
_NARROW, _USUAL, _WIDE = 3.0, 5.3, 8.0
_WIDEST_LABEL, _WIDEST_LABELS = 110, 330
_INTERVAL = re.compile(r" \[([\d.]+), ([\d.]+)\]")
_BREAK = re.compile(r"(?<=[ _/.,+-])(?=\D)")


def as_latex(tables: Sequence[Table]) -> str:
    return "\n".join(_float(table.escaped()) for table in tables)


def _width(text: str) -> float:
    if found := _INTERVAL.search(text):
        return _width(_INTERVAL.sub("", text)) + 0.8 * _width(
            found[0].replace(" [", " (")[:-1] + ")"
        )
    wide = sum(c.isupper() or c in "mw%\u00b1<" or not c.isascii() for c in text)
    narrow = sum(c in " .,:;()il" for c in text)
    return wide * _WIDE + narrow * _NARROW + (len(text) - wide - narrow) * _USUAL


def _lines(text: str, width: float) -> list[str]:
    """Broken after a space or a sign where it can be."""
    lines = [""]
    for part in _BREAK.split(text):
        for piece in [part] if _width(part) <= width else list(part):
            if lines[-1] and _width(lines[-1] + piece.rstrip()) > width:
                lines.append("")
            lines[-1] += piece
    return [line.strip() for line in lines]


def _stacked(text: str, width: float, side: str, anchor: str) -> str:
    lines = [line.translate(_ESCAPES) for line in _lines(text, width)]
    joined = " \\\\ ".join(lines)
    return (
        rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{joined}\end{{tabular}}"
        if lines[1:]
        else joined
    )


def _number(text: str, *, is_best: bool) -> str:
    value, space, rest = text.partition(" ")
    value = value.translate(_ESCAPES)
    found = _INTERVAL.match(space + rest)
    small = rf" {{\scriptsize [{found[1]}, {found[2]}]}}" if found else ""
    after = (space + rest)[found.end() if found else 0 :].translate(_ESCAPES)
    return (rf"\textbf{{{value}}}" if is_best else value) + small + after


def _float(table: Table) -> str:
    widths = []
    for place, header in enumerate(table.headers):
        word = max(map(_width, _BREAK.split(header)))
        widths.append(max(min(word, 60), *(_width(row[place]) for row in table.rows)))
    for place in range(table.labels):
        widths[place] = min(
            widths[place], _WIDEST_LABEL, max(_WIDEST_LABELS / table.labels - _GAP, 12)
        )
    blocks = list(_blocks(widths, table.labels))
    is_narrow = len(blocks) == 1 and sum(widths) + _GAP * len(widths) <= _COLUMN
    kind, caption = "table" if is_narrow else "table*", " ".join([f"{table.title}.", *table.legend])
    body = "\\par\\medskip\n".join(_tabular(table, block, widths) for block in blocks)
    return (
        f"\\begin{{{kind}}}\n\\centering\\small\\setlength{{\\tabcolsep}}{{{_GAP // 2}pt}}\n{body}"
        f"\\caption{{{caption.translate(_ESCAPES)}}}\n\\end{{{kind}}}\n"
    )


def _blocks(widths: list[float], labels: int) -> Iterator[list[int]]:
    """Columns that do not fit the page go below, with the labels again."""
    block = list(range(labels))
    for place in range(labels, len(widths)):
        if block[labels:] and sum(widths[p] + _GAP for p in (*block, place)) > _PAGE:
            yield block
            block = list(range(labels))
        block.append(place)
    yield block


def _tabular(table: Table, block: list[int], widths: list[float]) -> str:
    sides = {place: "l" if place < table.labels else "r" for place in block}
    headers = [_stacked(table.headers[place], widths[place], sides[place], "b") for place in block]
    rows = [
        [
            _stacked(row[place], widths[place], "l", "t")
            if place < table.labels
            else _number(row[place], is_best=(number, place) in table.best)
            for place in block
        ]
        for number, row in enumerate(table.rows)
    ]
    header, *lines = (" & ".join(cells) + r" \\" for cells in (headers, *rows))
    opening = [rf"\begin{{tabular}}{{{''.join(sides.values())}}}", r"\toprule", header, r"\midrule"]
    return "\n".join([*opening, *lines, r"\bottomrule", r"\end{tabular}", ""])
