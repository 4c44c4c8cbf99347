"""From a run's predictions to its record."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from itertools import compress
from typing import Any

from msgspec import to_builtins
from msgspec.structs import asdict

from tasklab.benchmarks.official import assess_on
from tasklab.cache import cached_json
from tasklab.data.corpus import Corpus
from tasklab.data.rows import column, is_labelled, numbers
from tasklab.detectors.base import Detector
from tasklab.detectors.scope import Scope
from tasklab.evaluation.folds import Fold
from tasklab.evaluation.gold import GoldRows, Predictions
from tasklab.evaluation.metrics import per_class
from tasklab.evaluation.overlap import data_notes, overlap
from tasklab.evaluation.tasks import evaluation_of
from tasklab.experiment.fitting import Fitter
from tasklab.record.schema import FoldDetails, Record, Setup


def measure(
    setup: Setup, fitter: Fitter, predicted: Mapping[str, Predictions], detector: Detector
) -> Record:
    corpus, folds, log = fitter.corpus, fitter.folds, fitter.log
    task, evaluation = corpus.task, evaluation_of(corpus.task)
    with log.timing("evaluate"):
        results = {
            split: assess_on(corpus.benchmark, task, GoldRows.of(rows), predictions)
            for split, predictions in predicted.items()
            if is_labelled(rows := corpus.rows_of(split))
        }
        for split, rows in corpus.scored_splits().items():
            texts, truth = column(rows, "text"), numbers(rows, "label")
            results[split].metrics |= evaluation.stress_scores(texts, truth, detector.predict_proba)
        by_fold = [fitter.assess_fold(fold, predicted["cv"][fold.scored]) for fold in folds]
        identity = [to_builtins(setup.dataset), [fold.digest() for fold in folds]]
        of_data = cached_json("baselines", identity, lambda: _of_data_alone(corpus, folds))
    baselines, shared, scope, outside = of_data
    confusion = {s: one.confusion for s, one in results.items() if one.confusion is not None}
    return Record(
        **asdict(setup),
        metrics={split: one.metrics for split, one in results.items()},
        intervals={split: one.intervals for split, one in results.items()},
        undefined={split: one.undefined for split, one in results.items()},
        thresholds={split: one.thresholds for split, one in results.items()},
        per_class={split: per_class(task, matrix) for split, matrix in confusion.items()},
        confusion={split: matrix.tolist() for split, matrix in confusion.items()},
        slices={split: one.slices for split, one in results.items()},
        baselines=baselines,
        overlap=shared,
        outside_scope=outside,
        folds=[result.metrics for result in by_fold],
        fold_details=[
            FoldDetails(fold.name, len(fold.train), len(fold.scored), result.undefined)
            for fold, result in zip(folds, by_fold, strict=True)
        ],
        scope=Scope(**scope),
        notes=list(dict.fromkeys([*data_notes(corpus, shared), *log.notes])),
        counts=log.earlier_counts | log.tallies.counts(),
        fitted=log.fitted,
        curves=log.curves,
        seconds=log.seconds | {"total": sum(log.seconds.values())},
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
        checksums={},
    )


def _of_data_alone(corpus: Corpus, folds: Sequence[Fold]) -> list[Any]:
    """What is the same for every detector: baselines, overlap, scope, and the rows outside it."""
    texts, labels = column(corpus.train, "text"), numbers(corpus.train, "label")
    scope = Scope.learn(list(compress(texts, corpus.task.by_humans(labels))) or texts)
    del texts
    held_out = corpus.held_out().items()
    outside = {split: scope.count_outside(column(rows, "text")) for split, rows in held_out}
    baselines = evaluation_of(corpus.task).baselines(corpus, folds)
    return [baselines, overlap(corpus), vars(scope), outside]
