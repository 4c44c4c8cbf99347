"""Every `dataset=`, and `load`, which reads a file in any of their layouts or in a user's own."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tasklab.benchmarks import coling, detectrl, hc3, m4gt, mage, pan, raid
from tasklab.benchmarks.base import Benchmark
from tasklab.benchmarks.semeval.dataset import LANGUAGES, TRACKS, SemEval
from tasklab.data.labels import Human, Labelled, as_human, read_labels, require_labels
from tasklab.data.reader import Columns, Reader, RowFile
from tasklab.data.task import Task
from tasklab.evaluation.assessment import Result, assess
from tasklab.evaluation.gold import GoldRows, Predictions

LAYOUTS = (
    raid.LAYOUT,
    mage.LAYOUT,
    hc3.LAYOUT,
    detectrl.LAYOUT,
    m4gt.LAYOUT,
    coling.TEST_LAYOUT,
    coling.LAYOUT,
    pan.LAYOUT,
)
BENCHMARKS = {kind.name: kind for kind in Benchmark.__subclasses__() if kind is not SemEval}
"""Those of the modules above. Task 8 goes by the names of its tracks."""


def benchmark_named(name: str | None, folder: Path | None = None) -> Benchmark | None:
    """A track of Task 8 or another benchmark, with its default settings."""
    if name in TRACKS:
        return SemEval(folder, track=name)
    return BENCHMARKS[name](folder) if name in BENCHMARKS else None


def benchmark_of(file: RowFile) -> str | None:
    """The one whose layout it has."""
    name = file.layout.name.casefold() if file.layout else None
    return name if name in BENCHMARKS else None


def load(
    location: str | Path,
    human: Human = None,
    columns: Columns = (),
    *,
    extras: Collection[str] = (),
    needs_text: bool = True,
    optional: bool = False,
    all_human: bool = False,
    trained_as: Mapping[str, int] | None = None,
) -> Labelled:
    """One location's rows as human or machine. `Reader` and `read_labels` explain the options."""
    (file,) = Reader(LAYOUTS, columns, extras, needs_text).read(location)
    if all_human:
        labelled = as_human(file)
    else:
        if not optional:
            require_labels(file)
        (labelled,) = read_labels(
            [file], None, human, binary=True, optional=optional, trained_as=trained_as
        )
    labelled.say_reading()
    return labelled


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
        result.undefined.setdefault(
            name, "too few human or machine rows, or scores on another scale"
        )
    return result
