"""From a run's predictions to its record."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from itertools import compress
from typing import Any

import numpy as np
from msgspec import to_builtins
from msgspec.structs import asdict

from tasklab import recent
from tasklab.benchmarks.official import assess_on
from tasklab.data.corpus import Corpus
from tasklab.data.rows import column, is_labelled, numbers
from tasklab.detectors.base import Detector
from tasklab.detectors.scope import Scope
from tasklab.evaluation.folds import Fold
from tasklab.evaluation.gold import GoldRows
from tasklab.evaluation.metrics import per_class
from tasklab.evaluation.overlap import data_notes, overlap
from tasklab.evaluation.tasks import evaluation_of
from tasklab.experiment.fitting import Journal
from tasklab.record.schema import FoldDetails, Record, Setup


def measure(
    setup: Setup,
    corpus: Corpus,
    folds: Sequence[Fold],
    predicted: Mapping[str, np.ndarray],
    detector: Detector,
    journal: Journal,
) -> Record:
    evaluation, labels = evaluation_of(corpus.task), numbers(corpus.train, "label")
    with journal.timing("evaluate"):
        found = {
            split: assess_on(corpus.benchmark, evaluation, GoldRows.of(rows), probabilities)
            for split, probabilities in predicted.items()
            if is_labelled(rows := corpus.rows_of(split))
        }
        for split, rows in corpus.scored_splits().items():
            found[split].scores.values |= evaluation.stress_scores(rows, detector.predict_proba)
        by_fold = [evaluation.score(labels[f.scored], predicted["cv"][f.scored]) for f in folds]
        identity = [to_builtins(setup.dataset), [fold.digest() for fold in folds]]
        of_data = recent.kept_json("baselines", identity, lambda: _of_data_alone(corpus, folds))
    baselines, shared, scope, outside = of_data
    confusion = {s: one.confusion for s, one in found.items() if one.confusion is not None}
    return Record(
        **asdict(setup),
        metrics={split: one.scores.values for split, one in found.items()},
        intervals={split: one.intervals for split, one in found.items()},
        undefined={split: one.scores.undefined for split, one in found.items()},
        thresholds={split: one.scores.thresholds for split, one in found.items()},
        per_class={split: per_class(corpus.task, matrix) for split, matrix in confusion.items()},
        confusion={split: matrix.tolist() for split, matrix in confusion.items()},
        slices={split: one.slices for split, one in found.items()},
        baselines=baselines,
        overlap=shared,
        outside_scope=outside,
        folds=[scores.values for scores in by_fold],
        fold_details=[
            FoldDetails(fold.name, len(fold.train), len(fold.scored), scores.undefined)
            for fold, scores in zip(folds, by_fold, strict=True)
        ],
        scope=Scope(**scope),
        notes=list(dict.fromkeys([*data_notes(corpus, shared), *journal.notes])),
        counts=journal.counts(),
        fitted=journal.fitted,
        curves=journal.curves,
        seconds=journal.seconds | {"total": sum(journal.seconds.values())},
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
