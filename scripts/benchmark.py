"""Time each stage beside the usual way of writing it, and check that the two agree.

    python scripts/benchmark.py --data FOLDER --glove FILE [STAGE ...]

FOLDER is laid out as `dataset.dir`. Run nothing else meanwhile.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks import finetuning, lm, mlp, ngram, sbert, scan, second_head, sif
from benchmarks.common import Inputs
from tabulate import tabulate

from tasklab.benchmarks.semeval.dataset import SemEval
from tasklab.context import using

STAGES = {
    module.__name__.rpartition(".")[2]: module
    for module in (sif, ngram, mlp, sbert, finetuning, second_head, lm, scan)
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=f"of: {', '.join(STAGES)}")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--glove", type=Path, required=True, help="a file of word vectors")
    arguments = parser.parse_args()
    if unknown := set(arguments.stages) - set(STAGES):
        parser.error(f"no such stage: {', '.join(unknown)}")

    inputs = Inputs(SemEval("subtask_a", arguments.data).load(), arguments.data, arguments.glove)
    rows, all_agree = [], True
    for name in arguments.stages or STAGES:
        with tempfile.TemporaryDirectory() as cache, using(cache_dir=Path(cache)):
            timing = STAGES[name].measure(inputs)
        ratio = timing.usual / timing.ours
        verdict = timing.agreement + ("" if timing.agrees else " (DISAGREE)")
        seconds = [f"{value:.2f} s" for value in (timing.usual, timing.ours)]
        rows.append([name, timing.work, *seconds, f"{ratio:.1f}x", verdict])
        all_agree &= timing.agrees
        print(*rows[-1], sep=" | ", file=sys.stderr)
    print(tabulate(rows, ["stage", "work", "usual", "ours", "ratio", "check"], "github"))
    sys.exit(0 if all_agree else 1)


if __name__ == "__main__":
    main()
