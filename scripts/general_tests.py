"""Test sets for `general`, from the collections that it did not learn from.

    python scripts/general_tests.py HELD_OUT M4 FOLDER

HELD_OUT is the file that general_rows.py writes. M4's English rows give the long human documents.
"""

import sys
from pathlib import Path
from typing import Any

import pandas as pd

from tasklab.text.segments import count_words, opening_of, sentence_spans

HUMAN_ROWS, MACHINE_ROWS, MIXED_ROWS, LONG_ROWS = 50, 65, 30, 15
PASSAGE_WORDS, LONG_WORDS = 150, 1500


def half_human(humans: pd.DataFrame, machines: pd.DataFrame) -> list[dict]:
    """The first half of a human text, and the second half of a machine's."""
    rows = []
    for human, machine in zip(humans.text, machines.head(MIXED_ROWS).itertuples(), strict=False):
        first = opening_of(human, count_words(human) // 2)
        second = machine.text[len(opening_of(machine.text, count_words(machine.text) // 2)) :]
        rows.append(mixed(first, second.strip(), "", machine))
    return rows


def with_passage(humans: pd.DataFrame, machines: pd.DataFrame) -> list[dict]:
    """Human texts joined into a long one, with a machine's passage after a random sentence."""
    rows = []
    for seed, machine in enumerate(machines.tail(LONG_ROWS).itertuples()):
        text = opening_of("\n\n".join(humans.text.sample(frac=1, random_state=seed)), LONG_WORDS)
        at = pd.Series(sentence_spans(text)).sample(random_state=seed).iloc[0][1]
        rows.append(mixed(text[:at], opening_of(machine.text, PASSAGE_WORDS), text[at:], machine))
    return rows


def mixed(before: str, passage: str, after: str, machine: Any) -> dict:
    spans = [[len(before) + 1, len(before) + 1 + len(passage)]]
    known = {"label": 1, "model": machine.model, "source": machine.source}
    return {"text": f"{before} {passage}{after}", "spans": spans} | known


def long_documents(m4: Path) -> pd.DataFrame:
    rows = pd.read_json(m4, lines=True).query("model == 'human'")
    rows = rows[rows.text.map(count_words).between(1000, 5000)]
    return rows.sample(HUMAN_ROWS, random_state=0)[["text"]].assign(label=0)


def write_sets(held_out: Path, m4: Path, folder: Path) -> None:
    rows = pd.read_json(held_out, lines=True).sample(frac=1, random_state=0)
    rows = rows.assign(source=rows.origin, words=rows.text.map(count_words))
    humans, machines = rows[rows.label == 0], rows[rows.label == 1]
    sample = [
        humans.groupby("source").head(HUMAN_ROWS),
        machines.groupby("source").head(MACHINE_ROWS),
    ]
    long = machines[(machines.words >= PASSAGE_WORDS) & (machines.task == "generated")]
    pairs = [
        (humans[(humans.source == source) & (humans.words >= PASSAGE_WORDS)], own)
        for source, own in long.groupby("source")
        if source in set(humans.source)
    ]
    sets = {
        "held_out": pd.concat(sample)[["id", "text", "label", "model", "source", "group"]],
        "half_human": pd.DataFrame(row for pair in pairs for row in half_human(*pair)),
        "passage": pd.DataFrame(row for pair in pairs for row in with_passage(*pair)),
        "long_human": long_documents(m4),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, frame in sets.items():
        frame.to_json(folder / f"{name}.jsonl", orient="records", lines=True)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    write_sets(*map(Path, sys.argv[1:]))
