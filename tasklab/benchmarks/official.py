"""`assess`, with what the benchmarks add: their own metrics, and Task 8's languages."""

from collections.abc import Sequence
from dataclasses import replace

from tasklab.benchmarks import BENCHMARKS
from tasklab.benchmarks.semeval.tracks import LANGUAGES
from tasklab.data.task import Task
from tasklab.evaluation.assessment import Result, assess
from tasklab.evaluation.gold import GoldRows, Predictions


def assess_on(
    benchmark: str | None,
    task: Task,
    gold: GoldRows,
    predicted: Predictions,
    left_out: Sequence[int] = (),
) -> Result:
    sources = gold.columns.get("source", ())
    languages = [LANGUAGES.get((source or "").casefold()) for source in sources]
    if set(languages) - {None, "english"}:
        gold = replace(gold, columns=gold.columns | {"language": languages})
    if not (benchmark and task.is_binary):
        return assess(task, gold, predicted, left_out=left_out)
    result = assess(task, gold, predicted, left_out=left_out, official=BENCHMARKS[benchmark].scores)
    for name in set(BENCHMARKS[benchmark].official) - result.metrics.keys():
        result.undefined.setdefault(name, "too few human or machine rows")
    return result
