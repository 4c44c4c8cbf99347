"""Time the attacks that need no model, on one core.

python scripts/benchmark_attacks.py FILE
"""

import sys
from functools import partial

from benchmarks.common import timed
from tabulate import tabulate

from tasklab.attacks.edits import EDITS
from tasklab.benchmarks import read_rows

STRENGTHS = (0.2, 1.0)


def main() -> None:
    texts = [row.text for row in read_rows(sys.argv[1])]
    rates = {
        name: [len(texts) / timed(partial(attack, texts, share, 0), 3)[0] for share in STRENGTHS]
        for name, attack in EDITS.items()
    }
    headers = ["texts a second", *(f"strength {strength:g}" for strength in STRENGTHS)]
    print(tabulate([[name, *found] for name, found in rates.items()], headers, "github", ",.0f"))
    slowest, length = min(map(min, rates.values())), sum(map(len, texts)) / len(texts)
    print(f"\n{len(texts):,} texts of {length:,.0f} characters on average")
    print(f"Slowest: {slowest:,.0f} a second")


if __name__ == "__main__":
    main()
