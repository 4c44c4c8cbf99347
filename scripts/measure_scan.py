"""Measure `tasklab scan` on labelled essays: calibrate on half of the humans, report on the rest.

    python scripts/measure_scan.py RUN FILE -o FOLDER [--machines N] [--spliced N]

A spliced essay is the first half of a held-out human essay and the second half of a machine's.
"""

import argparse
import random
from pathlib import Path

from tasklab.benchmarks import load
from tasklab.cli import dispatch
from tasklab.data.rows import Row
from tasklab.text.segments import count_words, sentence_spans
from tasklab.tools.scan.windows import Rules
from tasklab.util.files import json_lines, write_text


def halves(text: str) -> tuple[str, str]:
    middle = min((end for _, end in sentence_spans(text)), key=lambda e: abs(2 * e - len(text)))
    return text[:middle].strip(), text[middle:].strip()


def splice(human: Row, machine: Row) -> dict[str, object]:
    opening, ending = halves(human.text)[0], halves(machine.text)[1]
    label = opening.count(" ") + 1
    return {"id": f"{human.id}+{machine.id}", "text": f"{opening} {ending}", "label": label}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("run")
    parser.add_argument("file")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--machines", type=int, help="a random sample of them (default: all)")
    parser.add_argument("--spliced", type=int, default=40)
    arguments = parser.parse_args()

    rows = load(arguments.file).rows
    essays = [row for row in rows if count_words(row.text) >= Rules.min_words]
    random.Random(0).shuffle(essays)
    humans, machines = ([row for row in essays if row.label == side] for side in (0, 1))
    known, held_out = humans[::2], humans[1::2]
    files = {
        name: [{"id": row.id, "text": row.text, "label": row.label} for row in rows]
        for name, rows in (("known", known), ("whole", held_out + machines[: arguments.machines]))
    }
    files["spliced"] = list(map(splice, held_out[: arguments.spliced], machines))
    folder = arguments.output
    for name, rows in files.items():
        write_text(folder / f"{name}.jsonl", json_lines(rows))

    saved = f"{folder}/calibration.json"
    options = {
        "whole": ["--calibrate", f"{folder}/known.jsonl", "--save-calibration", saved],
        "spliced": ["--calibration", saved, "--labels", "boundary"],
    }
    for name, flags in options.items():
        outputs = ["-o", f"{folder}/{name}-scan.jsonl", "--html", f"{folder}/{name}.html"]
        dispatch(["scan", arguments.run, f"{folder}/{name}.jsonl", *flags, *outputs])


if __name__ == "__main__":
    main()
