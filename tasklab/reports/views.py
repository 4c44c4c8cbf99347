"""Tables of detectors by data, an evaluation's tables, and how any cell of scores is written."""

from collections.abc import Iterable, Sequence

from tasklab.benchmarks import BENCHMARKS
from tasklab.evaluation.metrics import Metric
from tasklab.evaluation.significance import SIGNIFICANT, Difference
from tasklab.record.evaluation import Evaluated, EvaluationRecord
from tasklab.record.run import Run
from tasklab.record.schema import DatasetRecord
from tasklab.reports.results import Column, Results, of_evaluations
from tasklab.reports.summary import NOT_OFFICIAL, abstentions
from tasklab.reports.systems import System, called, full_labels, grouped, short_labels, systems_of
from tasklab.reports.table import Best, Table, TextColumn, with_interval

_EVALUATE_METRICS = (
    *("accuracy", "auroc", "recall", "fpr", "recall_at_1pct_fpr", "mae"),
    *("word_precision", "word_recall", "word_f1"),
)


class Matrix:
    """Detectors by corpora or slices. With `by_name`, a row may have runs on several datasets."""

    def __init__(
        self,
        results: Results,
        metrics: Sequence[str],
        *,
        by_name: bool = False,
        is_sorted: bool = True,
    ) -> None:
        self.systems: list[System] = results.distinct("detector")
        names = short_labels(self.systems)
        rows = grouped(self.systems, lambda s: ("" if by_name else s.trained_on, names[s]))
        self.rows, datasets = list(rows.values()), [dataset for dataset, _ in rows]
        self.labels = {"trained on": datasets} if any(datasets) else {}
        self.labels["name"] = [name for _, name in rows]
        shown = {data: _shown_metrics(part, metrics) for data, part in results.by("data").items()}
        self.columns = results.pivot(self.rows, dict(sorted(shown.items())) if is_sorted else shown)

    def table(
        self, title: str, notes: Iterable[str], against: str | None, *, with_intervals: bool
    ) -> Table:
        columns: list[TextColumn] = [*self.labels.items()]
        records = [dict(zip(self.labels, row)) for row in zip(*self.labels.values())]  # noqa: B905
        references = self._references(against) if against else {}
        for column in self.columns:
            name, key = header(column, self.columns), f"{column.data}: {column.metric.name}"
            texts = score_texts(column, with_intervals=with_intervals, missing="-")
            tests = column.compare(references)
            columns += [
                (name, texts),
                *difference_columns(column, tests, name, with_gap=True).items(),
            ]
            for row, record in enumerate(records):
                record |= {key: column.cells[row].mean} | difference_values(
                    tests.get(row), f"{key} "
                )
        legend = [scores_legend(self.columns, with_intervals=with_intervals)]
        legend += [difference_legend(against, with_gap=True)] if against else []
        is_missing = any(cell.mean is None for column in self.columns for cell in column.cells)
        missing = ["- marks what is undefined or was not scored."] if is_missing else []
        notes = [*missing, *left_out_notes(self.columns), *notes]
        legend += [f"Note: {note}" for note in dict.fromkeys(notes)]
        return Table.of_columns(columns, title, legend, len(self.labels), records)

    def _references(self, name: str) -> dict[int, int]:
        """Each row is tested against the named one of its own dataset, if that has one."""
        datasets = grouped(self.systems, lambda system: system.trained_on)
        named = [called(group, name) for group in datasets.values()]
        alike = {s.trained_on: n for n, row in enumerate(self.rows) for s in row if s in named}
        return {
            number: alike.get(row[0].trained_on, min(alike.values()))
            for number, row in enumerate(self.rows if alike else ())
        }


def _shown_metrics(results: Results, asked: Sequence[str]) -> list[Metric]:
    """Where the rows cannot give those, the one that they can: a corpus may have one class."""
    known = results.defined_metrics()
    one_class = ["fpr", "recall"] if ("fpr" in known) != ("recall" in known) else []
    spare = [name for name in (*one_class, "auroc", "accuracy", "mae") if name in known]
    return [known[name] for name in asked if name in known] or [known[name] for name in spare[:1]]


def evaluation_table(runs: Sequence[Run], evaluations: Sequence[Evaluated]) -> Table:
    """What `evaluate` prints for one corpus."""
    first = evaluations[0].record
    systems = [system for system in systems_of(runs, evaluations) if system.evaluations]
    # Labels that were read in two ways, for two kinds of detector, still make one table.
    results = Results(score._replace(data=first.data) for score in of_evaluations(systems))
    official = BENCHMARKS[first.benchmark].official if first.benchmark else ()
    known, names = results.defined_metrics(), short_labels(systems)
    shown = [known[n] for n in dict.fromkeys((*official, *_EVALUATE_METRICS)) if n in known]
    scores = results.pivot([[system] for system in systems], {first.data: shown})
    columns = {
        "name": [names[system] for system in systems],
        "trained on": [system.trained_on for system in systems],
        "seeds": list(map(seeds_text, systems)),
        "rows": [f"{system.evaluations[0].record.rows:,}" for system in systems],
    } | {column.metric.title: score_texts(column) for column in scores}
    names = full_labels(systems)
    legend = [scores_legend(scores)] if scores else []
    remarks = [
        (line, names[s]) for s in systems for one in s.evaluations for line in _remarks(one.record)
    ]
    for line, group in grouped(dict.fromkeys(remarks), lambda remark: remark[0]).items():
        whose = ", ".join(name for _, name in group)
        legend.append(line if len(group) == len(systems) else f"{whose}: {line}")
    return Table.of_columns(columns.items(), first.data, legend)


def _remarks(stored: EvaluationRecord) -> Iterable[str]:
    yield f"Labels: {stored.labels_read}."
    if stored.left_out:
        yield f"Left out (*): {stored.left_out:,} rows that it was trained on, or their copies."
    if stored.outside_scope:
        yield f"Outside the scope, and scored all the same: {abstentions(stored.outside_scope)}."
    yield from stored.notes


def header(column: Column, columns: Sequence[Column]) -> str:
    """It names its metric, unless all columns have the same."""
    is_usual = all(other.metric == column.metric for other in columns)
    return column.data if is_usual else f"{column.data} {column.metric.title}"


def score_texts(
    column: Column, *, with_intervals: bool = True, missing: str | None = None
) -> list[str]:
    """Those that tie, as they are printed, are all the best. A star marks rows left out."""
    show, sign, texts = column.metric.show, column.metric.sign, []
    printed = [sign * float(show(cell.mean)) for cell in column.cells if cell.mean is not None]
    for cell in column.cells:
        if (mean := cell.mean) is None:
            texts.append(missing or ("undefined" if cell else ""))
            continue
        bounds, sd = (cell.interval, cell.sd) if with_intervals else (None, None)
        text = with_interval(mean, bounds, show) if bounds else show(mean)
        text += ("" if sd is None else f" \u00b1{show(sd)}") + ("*" if cell.left_out else "")
        is_best = printed[1:] and sign * float(show(mean)) == max(printed)
        texts.append(Best(text) if is_best else text)
    return texts


def left_out_notes(columns: Sequence[Column]) -> list[str]:
    most = {column.data: max(cell.left_out for cell in column.cells) for column in columns}
    counts = ", ".join(f"{count:,} of {data}" for data, count in most.items() if count)
    return [f"* is without the rows that were trained on: up to {counts}."] if counts else []


def difference_columns(
    column: Column, tests: dict[int, Difference], name: str, *, with_gap: bool
) -> dict[str, list[str]]:
    """Each row's p, and before it the difference with its interval."""
    gaps, ps = [""] * len(column.cells), [""] * len(column.cells)
    for row, test in tests.items():
        gaps[row] = with_interval(test.value, test.interval, column.metric.show)
        side = "" if test.p >= SIGNIFICANT else " better" if test.is_better else " worse"
        ps[row] = ("<0.001" if test.p < 0.001 else f"{test.p:.3f}") + side
    return ({f"\u0394 {name}": gaps} if with_gap else {}) | {f"p {name}": ps}


def difference_values(test: Difference | None, prefix: str) -> dict[str, float]:
    keys = ("p", "difference", "difference_low", "difference_high")
    values = (test.p, test.value, *test.interval) if test else ()
    return {prefix + key: value for key, value in zip(keys, values, strict=False)}


def difference_legend(against: str, of: str = "", *, with_gap: bool) -> str:
    line = f"p is a paired test {of}against {against}, Holm-corrected, and marked below "
    gap = " \u0394 is the difference from it, with an uncorrected 95% interval."
    return f"{line}{SIGNIFICANT}.{gap if with_gap else ''}"


def metrics_text(metrics: Iterable[Metric]) -> str:
    """What the numbers are, as the start of a sentence."""
    units = {metric.title: metric.unit for metric in metrics}
    title = min(units) if len(units) == 1 else "each score"
    unit = " or ".join(sorted(set(units.values()))) or "%"
    return f"{title[0].upper()}{title[1:]} in {unit}"


def scores_legend(columns: Sequence[Column], *, with_intervals: bool = True) -> str:
    line = metrics_text(column.metric for column in columns)
    line += " with its 95% interval." if with_intervals else "."
    spread = ", and \u00b1 their standard deviation" if with_intervals else ""
    has_seeds = any(len(cell) > 1 for column in columns for cell in column.cells)
    return f"{line} With several seeds: their mean{spread}." if has_seeds else line


def seeds_text(system: System) -> str:
    return str(len(system.runs)) if system.runs[1:] else ""


def is_unofficial(data: DatasetRecord) -> bool:
    """Whether its scores could be mistaken for SemEval's."""
    return bool(data.demo or data.track) and not data.official


def dataset_text(data: DatasetRecord) -> str:
    by_file = data.name == "files"
    sizes = ", ".join(
        f"{split.rows:,} {name}" + (f" from {split.file}" if by_file and split.file else "")
        for name, split in data.splits.items()
    )
    if data.official:
        return f"{data.name}, official files ({sizes})"
    return f"{data.title} ({sizes}{'; not SemEval scores' if is_unofficial(data) else ''})"


def warnings_of(systems: Iterable[System]) -> list[str]:
    """What would make a reader trust these scores too much."""
    lines = []
    for record in (system.record for system in systems if system.runs):
        lines += [note for note in record.notes if "also in train" in note or "with train" in note]
        lines += record.dataset.evaluation().remarks(record.baselines)
    return [line.removesuffix(" See `tasklab check`.") for line in dict.fromkeys(lines)]


def unofficial_notes(systems: Sequence[System]) -> list[str]:
    datasets = (system.record.dataset for system in systems if system.runs)
    corpora = (one.record for system in systems for one in system.evaluations)
    unofficial = {data.name for data in datasets if is_unofficial(data)}
    names = ", ".join(sorted(unofficial | {c.data for c in corpora if NOT_OFFICIAL in c.notes}))
    return [f"These are not the official files, so not SemEval scores ({names})."] if names else []
