"""A run in words and a short table, for the terminal and for its page, report.html."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from tasklab.benchmarks.semeval.dataset import BASELINES, paper_method, published, rank
from tasklab.data.corpus import Corpus
from tasklab.detectors.description import Part
from tasklab.evaluation.gold import Predictions
from tasklab.record.schema import RunRecord, Setup
from tasklab.reports.table import Table, percent, render_page, with_interval
from tasklab.util.console import printable
from tasklab.util.texts import tally_lines

if TYPE_CHECKING:
    from tasklab.detectors.base import Detector

NOT_OFFICIAL = "These are not the complete official files, so not SemEval scores."
_STRONGEST = 15


def setup_lines(setup: Setup) -> dict[str, str]:
    """What is really used."""
    data, detector = setup.dataset, setup.detector
    sizes = ", ".join(
        f"{split.rows:,} {name}" + (" (sample)" if split.limited else "")
        for name, split in data.splits.items()
    )
    lines = {"Data": f"{data.name}: {sizes} rows" + (f" from {data.origin}" if data.origin else "")}
    by_reading: dict[str, list[str]] = {}
    for split, reading in data.labels_read.items():
        by_reading.setdefault(reading, []).append(split)
    lines["Labels"] = "; ".join(f"{', '.join(s)}: {reading}" for reading, s in by_reading.items())
    if detector.ensemble:
        members = "; ".join(detector.ensemble.settings["members"])
        lines["Ensemble"] = f"{detector.ensemble.name} of {members}"
    if detector.head:
        lines["Features"] = " + ".join(map(_in_words, detector.features))
        lines["Head"] = _in_words(detector.head)
    protocol = [f"cv={setup.protocol.cv.name}", f"normalise={str(detector.normalise).lower()}"]
    if setup.protocol.refit_on:
        protocol.append(f"refit_on=[{','.join(setup.protocol.refit_on)}]")
    if detector.calibration:
        protocol.append(f"calibration={detector.calibration['method']}")
    lines["Protocol"] = ", ".join([*protocol, f"seed={setup.protocol.seed}", f"on {setup.device}"])
    return lines


def _in_words(part: Part) -> str:
    return f"{part.name} ({part.summary})" if part.summary else part.name


def score_table(record: RunRecord) -> Table:
    evaluation = record.dataset.evaluation()
    main, others, baselines = (
        evaluation.headline,
        evaluation.shown_metrics,
        evaluation.baseline_titles,
    )
    rows = [
        [
            split,
            with_interval(metrics[main.name], record.intervals[split][main.name], main.show),
            *(
                main.show(metrics[name])
                if name in metrics
                else ("undefined" if name in record.undefined[split] else "")
                for name in others
            ),
            *(main.show(record.baselines[split][name]) for name in baselines),
        ]
        for split, metrics in record.metrics.items()
    ]
    return Table([main.unit, f"{main.title} [95%]", *others.values(), *baselines.values()], rows)


def remarks(record: RunRecord) -> list[str]:
    data = record.dataset
    lines = [*record.notes, *tally_lines(record.counts), *scope_remarks(record, data.splits)]
    lines += [
        fit["remark"] for fit in record.fitted.values() if isinstance(fit, dict) and "remark" in fit
    ]
    lines += data.evaluation().remarks(record.baselines)
    if data.demo:
        lines.append(
            "This run used the built-in demo, so these are not SemEval scores. For the official "
            f"data, add dataset={data.name.replace('demo', 'subtask')} (and dataset.dir=FOLDER if "
            "you have the files)."
        )
    elif data.track and data.official:
        lines.append(_references(record, data.track))
    elif data.track:
        lines.append(NOT_OFFICIAL)
    return lines


def scope_remarks(record: RunRecord, splits: Iterable[str]) -> list[str]:
    return [
        f"Some {split} texts are unlike the training texts: {abstentions(counts)}. They are "
        "scored here, but `predict` would not judge them."
        for split in splits
        if (counts := record.outside_scope.get(split))
    ]


def abstentions(counts: Mapping[Any, int]) -> str:
    reasons = {"too_short": "too short", "language": "in a language that it did not learn"}
    reasons["not_prose"] = "without running prose"
    return ", ".join(f"{counts[key]:,} {words}" for key, words in reasons.items() if key in counts)


def _references(record: RunRecord, track: str) -> str:
    parts = [f"the organisers' baseline scored {BASELINES[track]} on test"]
    if figures := published(track, paper_method(record.settings())):
        parts.append(f"Wei (2024) reports {figures[0]} in random CV and {figures[1]} on test")
    if "test" in record.metrics:
        parts.append(f"this run would have ranked {rank(track, record.metrics['test'])}")
    return f"Official files: {'; '.join(parts)}."


def setup_text(setup: Setup) -> str:
    return "\n".join(f"{key:<9} {printable(line)}" for key, line in setup_lines(setup).items())


def scores_text(record: RunRecord) -> str:
    table = str(score_table(record)) if record.metrics else "No split was scored."
    return "\n".join(["", table, "", *map(printable, remarks(record))])


def run_page(
    record: RunRecord,
    corpus: Corpus,
    predicted: Mapping[str, Predictions],
    quote_texts: bool,
    detector: "Detector",
) -> str:
    """Built-in and benchmark texts are always quoted, and a user's own only with `quote_texts`."""
    from tasklab.reports.explanation import WeightedPipeline

    evaluation, may_quote = record.dataset.evaluation(), quote_texts or corpus.is_public
    weighted = WeightedPipeline.within(detector)
    return render_page(
        evaluation.template,
        result=record,
        setup=setup_lines(record),
        scores=score_table(record),
        remarks=remarks(record),
        splits={s: evaluation.page_values(corpus.rows_of(s), predicted[s]) for s in record.metrics},
        may_quote=may_quote,
        strongest=[one.strongest(_STRONGEST) for one in weighted if may_quote or not one.has_terms],
        hides_terms=not may_quote and any(one.has_terms for one in weighted),
        is_binary=corpus.task.is_binary,
        percent=percent,
        with_interval=with_interval,
    )
