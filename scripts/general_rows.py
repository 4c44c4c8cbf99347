"""The rows that `general` learns from, and those that are kept from it. See docs/results.md.

    python scripts/general_rows.py POOL SPANS FOLDER

It writes wide.jsonl.gz, to train on and to set the scale with, and held_out.jsonl.gz.
"""

import re
import subprocess
import sys
import zlib
from pathlib import Path

import pandas as pd

HELD_OUT = ["ai_in_peer_review", "arena_hard", "counsel_chat", "llmfake", "m4", "sotu"]
# The most rows of one label from a collection, so that none outweighs the others.
MOST_HUMAN_ROWS, MOST_MACHINE_ROWS, MOST_SPAN_ROWS, MOST_SCALE_ROWS = 2100, 1100, 350, 400
# An encoder cannot tell a base model's samples from human text, and would only learn doubt.
MOST_BASE_MODEL_ROWS = 300
# A `continued` row starts with about 30 human tokens.
PROMPT_WORDS = 27
PENALISED_ROWS = 90
PENALISED = [
    (model, temperature)
    for model in ("openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M")
    for temperature in (0, 1)
]
MARKDOWN = re.compile(r"\*\*|__|^ *#+ |^ *[-*] ", re.MULTILINE)


def capped(rows: pd.DataFrame, most: int) -> pd.DataFrame:
    return rows.sample(frac=1, random_state=0).groupby(["origin", "label"]).head(most)


def with_repetition_penalty(humans: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """No collection has such texts, and they are unlike any other machine's."""
    parts, jobs = [], []
    for number, (model, temperature) in enumerate(PENALISED):
        openings, written = (folder / f"{name}{number}.jsonl" for name in ("openings", "penalised"))
        sample = humans.sample(PENALISED_ROWS, random_state=number)[["text", "source", "group"]]
        sample.to_json(openings, orient="records", lines=True)
        options = f"--model {model} --temperature {temperature} --repetition-penalty 1.2 --raw "
        options += (
            "--mode continue --machine-only --min-tokens 120 --max-tokens 120 --batch-size 45"
        )
        command = [sys.executable, "-m", "tasklab", "generate", openings, "-o", written]
        jobs.append((subprocess.Popen([*command, *options.split()]), written))
    for number, (job, written) in enumerate(jobs):
        if job.wait():
            sys.exit(job.returncode)
        rows = pd.read_json(written, lines=True)
        parts.append(rows.assign(id=[f"penalised-{number}-{n}" for n in rows.index], label=1))
    return pd.concat(parts)


def write_rows(pool_file: Path, spans_file: Path, folder: Path) -> Path:
    pool, mixed = (pd.read_json(file, lines=True) for file in (pool_file, spans_file))
    is_held = pool.origin.isin(HELD_OUT)
    sets_scale = is_held & pool.group.map(lambda group: zlib.crc32(group.encode()) % 3 > 0)
    pool[is_held & ~sets_scale].to_json(folder / "held_out.jsonl.gz", orient="records", lines=True)
    scale = capped(pool[sets_scale & (pool.label == 0)], MOST_SCALE_ROWS)

    whole = pool[~is_held].copy()
    continued = whole.task == "continued"
    whole.loc[continued, "text"] = whole.text[continued].str.split(n=PROMPT_WORDS).str[-1]
    # Markdown would give the label away, and is the first thing that a cheat removes.
    whole["text"] = whole.text.str.replace(MARKDOWN, "", regex=True)
    whole = whole[whole.text.str.split().str.len() >= 15]
    by_base = (whole.origin == "lastde") & (whole.label == 1)
    # CoAuthor's writing tasks are kept for reporting, and the head splices texts itself.
    mixed = mixed[~mixed.origin.isin([*HELD_OUT, "coauthor"]) & ~mixed.kind.str.match("spliced")]
    parts = [
        capped(whole[whole.label == 0], MOST_HUMAN_ROWS),
        capped(whole[(whole.label == 1) & ~by_base], MOST_MACHINE_ROWS),
        capped(whole[by_base], MOST_BASE_MODEL_ROWS),
        with_repetition_penalty(capped(whole[whole.label == 0], MOST_SCALE_ROWS), folder),
        capped(mixed.assign(label=1), MOST_SPAN_ROWS),
        scale.assign(source=scale.origin),
    ]
    rows = pd.concat(parts)[["id", "text", "label", "model", "source", "group", "spans"]]
    rows.to_json(file := folder / "wide.jsonl.gz", orient="records", lines=True)
    return file


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    write_rows(*map(Path, sys.argv[1:]))
