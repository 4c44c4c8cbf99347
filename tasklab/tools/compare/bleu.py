"""How much of their wording paired answers share."""

from collections.abc import Sequence

from tasklab.reports.table import Table
from tasklab.tools.compare.section import Section, Study

_ORDERS = (1, 2, 3, 4)


def scores(references: Sequence[str], answers: Sequence[str]) -> list[float]:
    """Corpus BLEU up to each order, from one count of the n-grams."""
    from sacrebleu.metrics import BLEU

    # Without `force`, a warning says that texts which end in " ." may be tokenised already.
    found = BLEU(force=True).corpus_score(answers, [references])
    lengths = found.sys_len, found.ref_len
    return [
        BLEU.compute_bleu(found.counts[:n], found.totals[:n], *lengths, "exp", None, False, n).score
        for n in _ORDERS
    ]


def measure(study: Study) -> Section:
    study.require_pairs()
    references, answers = zip(
        *study.sides.some_pairs(len(study.sides.pairs), study.options.seed), strict=True
    )
    paired, unrelated = scores(references, answers), scores(references, answers[1:] + answers[:1])
    finding = (
        f"Paired answers score BLEU-1 {paired[0]:.1f} and BLEU-4 {paired[3]:.1f} of 100. Answers "
        f"paired at random score {unrelated[0]:.1f} and {unrelated[3]:.1f}."
    )
    figures = {"paired": paired, "at_random": unrelated}
    rows = [[k.replace("_", " "), *(f"{s:.1f}" for s in v)] for k, v in figures.items()]
    title = f"{len(answers):,} pairs, with {study.sides.names[0]} as the reference"
    return Section([finding], figures, [Table(["", *(f"BLEU-{n}" for n in _ORDERS)], rows, title)])
