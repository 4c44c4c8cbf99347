"""Fit `general` anew, and put it into the package.

    python scripts/build_general.py FILE

FILE has the rows that docs/general.md describes. On 2 cores a cold cache takes over an hour.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import tasklab
from tasklab.record.run import GENERAL

RECIPE = "+experiment=general dataset=files dataset.name=wide cv=none wandb.mode=disabled"


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    train = Path(sys.argv[1]).resolve(strict=True)
    with tempfile.TemporaryDirectory() as folder:
        # The record then names no folder of this machine.
        os.chdir(folder)
        shutil.copyfile(train, name := "wide" + "".join(train.suffixes))
        run = tasklab.run([*RECIPE.split(), f"dataset.train={name}", "trainer.accelerator=cpu"])
        shutil.rmtree(GENERAL, ignore_errors=True)
        # A page may quote texts.
        shutil.copytree(run.path, GENERAL, ignore=shutil.ignore_patterns("report.html"))
        os.chdir(train.parent)


if __name__ == "__main__":
    main()
