"""Fit `general` and `general_fast` anew, and put them into the package.

    python scripts/build_general.py FILE [NAME ...]

FILE is what general_rows.py writes. Each fit trains the encoder, which takes about two hours on
one core with bfloat16 instructions. A fit that is stopped goes on from its last checkpoint.
"""

import os
import shutil
import sys
from pathlib import Path

import tasklab
from tasklab.record.run import SHIPPED

SCALE_SOURCES = "ai_in_peer_review,counsel_chat,llmfake,m4,sotu"
SHARED = "dataset=files dataset.name=wide cv=none wandb.mode=disabled trainer.accelerator=cpu"
PRECISION = "trainer.precision=bf16-mixed"
OWN = {
    "general": f'ensemble.members=["passage_tagger {PRECISION}",passage_lm]',
    "general_fast": PRECISION,
}


def main(file: str, *names: str) -> None:
    train = Path(file).resolve(strict=True)
    # The record then names no folder of this machine.
    os.chdir(train.parent)
    data = [f"dataset.train={train.name}", f"calibration.held_out=[{SCALE_SOURCES}]"]
    for name in names or OWN:
        run = tasklab.run([f"+experiment={name}", OWN[name], *data, *SHARED.split()])
        shutil.rmtree(SHIPPED[name], ignore_errors=True)
        # A page may quote texts.
        shutil.copytree(run.path, SHIPPED[name], ignore=shutil.ignore_patterns("report.html"))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
