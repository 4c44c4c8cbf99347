"""Audit several runs alike, and print the table that docs/results.md quotes from.

    python scripts/measure_audit.py NAME=RUN... --machines FILE --attacked FILE --groups FILE -o DIR

The human texts of --attacked fix each threshold. An audit that DIR already holds is not repeated.
"""

import argparse
import json
from contextlib import redirect_stdout
from pathlib import Path
from sys import stderr
from typing import Any

from tasklab.benchmarks import load
from tasklab.cli import dispatch
from tasklab.data.task import HUMAN
from tasklab.util.files import json_lines, write_text

# 200 words are about 256 tokens.
CUT = ["--max-words", "200", "--limit", "100", "--no-lengths"]
INVISIBLE = "homoglyph,zero_width,whitespace,paragraph"
VISIBLE = "case,article,number,british,misspelling,substitution,guided"


def side_of(file: str, is_human: bool) -> list[dict[str, Any]]:
    rows = load(file).rows
    return [
        {"id": f"{int(is_human)}-{row.id}", "text": row.text, "label": int(not is_human)}
        for row in rows
        if (row.label == HUMAN) == is_human
    ]


def audit(run: str, folder: Path, options: list[str]) -> Any:
    if not (folder / "audit.json").exists():
        with redirect_stdout(stderr):
            dispatch(["audit", run, *options, "-o", str(folder)])
    return json.loads((folder / "audit.json").read_text())


def column(run: str, folder: Path, essays: Path, arguments: argparse.Namespace) -> dict[str, float]:
    ours = [str(essays), *CUT, "--queries", str(arguments.queries), "--attacks"]
    audits = {
        "whole": [*ours, f"{INVISIBLE},paraphrase", "--strength", "1"],
        "light": [*ours, VISIBLE, "--strength", "0.2"],
        "published": [arguments.attacked, *CUT, "--attacks", "none"],
    }
    cells = {}
    for name, options in audits.items():
        for row in audit(run, folder / name, options)["attacks"]:
            key = f"{name}: {row['attack']}" if name == "published" else row["attack"]
            cells[key] = row["recall"]["value"]
    options = [arguments.groups, "--attacks", "none", "--by", "source"]
    groups = audit(run, folder / "groups", options)["false_accusations"]["by"]["source"]["groups"]
    return cells | {f"flagged: {name}": group["whole"]["value"] for name, group in groups.items()}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("runs", nargs="+", metavar="NAME=RUN")
    parser.add_argument("--machines", required=True, help="its machine texts are attacked")
    parser.add_argument("--attacked", required=True, help="with human rows and an attack column")
    parser.add_argument("--groups", required=True, help="human texts with a source column")
    parser.add_argument("--queries", type=int, default=5, help="for the guided attack")
    parser.add_argument("-o", "--output", type=Path, required=True)
    arguments = parser.parse_args()

    essays = arguments.output / "essays.jsonl"
    rows = side_of(arguments.attacked, True) + side_of(arguments.machines, False)
    write_text(essays, json_lines(rows))
    columns = {
        name: column(run, arguments.output / name, essays, arguments)
        for name, run in (pair.split("=", 1) for pair in arguments.runs)
    }
    print(f"| % | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for key in next(iter(columns.values())):
        print(f"| {key} | {' | '.join(f'{100 * cells[key]:.0f}' for cells in columns.values())} |")


if __name__ == "__main__":
    main()
