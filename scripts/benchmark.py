"""Time tasklab beside what one would use instead, and survey where its users wait.

    python scripts/benchmark.py --data FOLDER --glove FILE --pool FILE [STAGE ...]

A peer runs in an environment of its own, and its stages are skipped without one. Run nothing else
meanwhile.
"""

import argparse
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks import survey
from benchmarks.common import Inputs
from tabulate import tabulate

from tasklab.context import using

# Those that report memory come first, since a child's peak starts from its parent's size.
STAGES = ("release", "large", "general", "zoo", "plain", "sbert", "finetuning", "survey")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add, path = parser.add_argument, lambda name: Path(name).resolve()
    add("stages", nargs="*", metavar="STAGE", help=f"of: {', '.join(STAGES)}")
    add("--data", type=path, required=True, dest="folder", help="laid out as `dataset.dir`")
    add("--glove", type=path, required=True, help="a file of word vectors")
    add("--pool", type=path, required=True, help="4,000 or more rows with text and label")
    add("--release", metavar="PYTHON", help="one that has the last release of tasklab")
    add("--detectzoo", metavar="PYTHON", help="one that has detectzoo")
    arguments = vars(parser.parse_args())
    stages = arguments.pop("stages") or STAGES
    if unknown := set(stages) - set(STAGES):
        parser.error(f"no such stage: {', '.join(unknown)}")

    inputs, rows, surveyed = Inputs(**arguments), [], []
    for name in sorted(stages, key=STAGES.index):
        stage = import_module(f"benchmarks.{name}")
        if hasattr(stage, "NEEDS") and not arguments[stage.NEEDS]:
            print(f"Skipped {name}: it needs --{stage.NEEDS}.", file=sys.stderr)
            continue
        with tempfile.TemporaryDirectory() as cache, using(cache_dir=Path(cache)):
            if stage is survey:
                surveyed = list(map(_noted, survey.lines(inputs)))
                continue
            for one in stage.measure(inputs):
                check = one.agreement + ("" if one.agrees else " (DISAGREE)")
                rows.append(
                    _noted([name, one.work, one.usual, one.ours, one.usual / one.ours, check])
                )
    headers = ["stage", "work", "usual, s", "ours, s", "ratio", "check"]
    for table, names in ((rows, headers), (surveyed, survey.HEADERS)):
        if table:
            print(tabulate(table, names, "github", ".2f"), end="\n\n")
    sys.exit(any("DISAGREE" in row[-1] for row in rows))


def _noted(row: list[Any]) -> list[Any]:
    print(tabulate([row], (), "plain", ".2f"), file=sys.stderr)
    return row


if __name__ == "__main__":
    main()
