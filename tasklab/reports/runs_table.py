"""A comparison of runs on one dataset, worded and laid out for people."""

from collections.abc import Sequence

import numpy as np

from tasklab.benchmarks.semeval import leaderboard
from tasklab.record.schema import SCORED_SPLITS, Data
from tasklab.reports import wording
from tasklab.reports.ranking import TRAIN_ROWS, Comparison, Entry
from tasklab.reports.scored import mean
from tasklab.reports.table import Table, percent


def runs_table(comparison: Comparison, metrics: Sequence[str], *, is_for_print: bool) -> Table:
    """For print it has no hash and no time."""
    entries, evaluation = comparison.entries, comparison.dataset.evaluation()
    names = [name for name in metrics if name in evaluation.metrics] or [evaluation.headline.name]
    columns = wording.label_columns(entries, comparison.differing_settings())
    if is_for_print and "version" in columns:
        order = list(dict.fromkeys(columns["version"]))
        columns["version"] = [str(order.index(version) + 1) for version in columns["version"]]
    labels, best = len(columns), {}
    columns["seeds"] = [str(len(entry.runs)) if len(entry.runs) > 1 else "" for entry in entries]
    for split in SCORED_SPLITS:
        for name in names:
            metric, title = evaluation.metrics[name], _title_of(split)
            header = f"{title} {metric.title}" if len(names) > 1 else title
            columns[header] = [_score(entry, split, name) for entry in entries]
            best[header] = wording.best_rows([mean(e.scored(split), name) for e in entries], metric)
    chosen_on, main = comparison.chosen_on, evaluation.headline
    if chosen_on and not metrics and comparison.is_unbalanced(chosen_on):
        balanced = [main.show(entry.means(chosen_on)[main.objective]) for entry in entries]
        columns[f"balanced {_title_of(chosen_on)}"] = balanced
    for split in SCORED_SPLITS:
        if split in (comparison.chosen_on, "test"):
            columns[f"p {_title_of(split)}"] = [_test(comparison, e, split) for e in entries]
    references = [entry.references() for entry in entries]
    for split in ("cv", "test") if names == ["accuracy"] else ():
        figures = [found.get(f"paper_{split}") for found in references]
        columns[f"paper {_title_of(split)}"] = [percent(v) if v else "" for v in figures]
    columns["rank"] = [found.get("rank", "") for found in references]
    if not is_for_print:
        columns["time"] = [_duration(entry) for entry in entries]
        columns["run"] = [entry.record.hash for entry in entries]
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    rows += _baseline_rows(comparison) if names == [main.name] else []
    headers = [h for n, h in enumerate(columns) if n < labels or any(row.get(h) for row in rows)]
    return Table(
        headers,
        [[row.get(header, "") for header in headers] for row in rows],
        title_of(comparison.dataset),
        _legend(comparison, names, headers),
        labels,
        {(row, place) for place, header in enumerate(headers) for row in best.get(header, ())},
    )


def title_of(dataset: Data) -> str:
    by_file = dataset.name == "files"
    sizes = ", ".join(
        f"{split.rows:,} {name}" + (f" from {split.file}" if by_file and split.file else "")
        for name, split in dataset.splits.items()
    )
    if dataset.official:
        return f"{dataset.name}, official files ({sizes})"
    caveat = "; not SemEval scores" if dataset.demo or dataset.track else ""
    return f"{dataset.title} ({sizes}{caveat})"


def _title_of(split: str) -> str:
    return "CV" if split == "cv" else split


def _score(entry: Entry, split: str, name: str) -> str:
    seeds, metric = entry.scored(split), entry.record.dataset.evaluation().metrics[name]
    text = wording.shown(seeds, name, metric)
    values = [scored.metrics[name] for scored in seeds if name in scored.metrics]
    return f"{text} \u00b1{metric.show(float(np.std(values, ddof=1)))}" if values[1:] else text


def _test(comparison: Comparison, entry: Entry, split: str) -> str:
    if entry is comparison.reference:
        is_best = entry is comparison.entries[0] and split == comparison.chosen_on
        return "best" if is_best else ""
    if (p := entry.p_values.get(split)) is None:
        return ""
    side = " better" if entry.is_better[split] else " worse"
    return ("<0.001" if p < 0.001 else f"{p:.3f}") + (side if p < wording.SIGNIFICANT else "")


def _baseline_rows(comparison: Comparison) -> list[dict[str, str]]:
    """A row for each baseline; for formatting, one for each kind of CV, on which it depends."""
    rows: dict[tuple[str, str], dict[str, str]] = {}
    data, differing = comparison.dataset, comparison.differing_settings()
    records = [e.record for e in comparison.entries if e.record.dataset.splits == data.splits]
    size = {"train rows": str(data.splits["train"].rows)} if TRAIN_ROWS in differing else {}
    evaluation = data.evaluation()
    for record in [record for record in records if record.folds] or records:
        for name, title in evaluation.baseline_titles.items():
            scheme = record.protocol.cv.name if name == "formatting" and "cv" in differing else ""
            by_split = record.baselines.items()
            scores = {_title_of(s): evaluation.headline.show(b[name]) for s, b in by_split}
            rows.setdefault((name, scheme), {"name": f"({title})", "cv": scheme, **size, **scores})
    return list(rows.values())


def _duration(entry: Entry) -> str:
    seconds = np.mean([run.record.seconds["total"] for run in entry.runs])
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def _legend(comparison: Comparison, names: Sequence[str], headers: Sequence[str]) -> list[str]:
    evaluation, reference = comparison.dataset.evaluation(), comparison.reference
    main = evaluation.headline
    what = evaluation.metrics[names[0]].title if len(names) == 1 else "each score"
    lines = [f"{what[0].upper()}{what[1:]} in {main.unit} with its 95% interval."]
    if "seeds" in headers:
        lines[0] += " With several seeds: their mean, and \u00b1 their standard deviation."
    if comparison.chosen_on is None:
        lines.append("No best is chosen: these runs share neither one kind of CV nor a dev split.")
    elif len(comparison.entries) > 1:
        lines.append(
            f"The best is chosen on {_title_of(comparison.chosen_on)}, by {main.objective_title}."
        )
    if reference and any(entry.p_values for entry in comparison.entries):
        is_best = comparison.chosen_on and reference is comparison.entries[0]
        lines.append(
            f"p is a paired test of {evaluation.metrics[comparison.tested].title} against "
            f"{'the best' if is_best else reference.record.title}, Holm-corrected, and marked "
            f"below {wording.SIGNIFICANT}."
        )
    if comparison.dataset.official and comparison.dataset.track:
        baseline = leaderboard.BASELINES[comparison.dataset.track]
        paper = "Paper: Wei (2024). " if "paper test" in headers else ""
        lines.append(f"{paper}The organisers' baseline scored {baseline} on test.")
    splits = comparison.dataset.splits
    largest = (e.record for e in comparison.entries if e.record.dataset.splits == splits)
    return lines + wording.warnings_of(largest)
