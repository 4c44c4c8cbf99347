"""The tables of results: systems ranked on a dataset, detectors by data, and an evaluation."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from tasklab.benchmarks import BENCHMARKS
from tasklab.benchmarks.semeval.dataset import BASELINES, paper_method, published, rank
from tasklab.errors import require
from tasklab.evaluation.metrics import Metric
from tasklab.evaluation.significance import SIGNIFICANT, Difference
from tasklab.record.run import Run
from tasklab.record.schema import DatasetRecord, Evaluated, EvaluationRecord
from tasklab.reports.results import (
    SPLIT_TITLES,
    TRAIN_ROWS,
    Column,
    Results,
    System,
    data_hash,
    differing_settings,
    grouped,
    label_columns,
    named_systems,
    of_evaluations,
    of_runs,
    short_labels,
    systems_of,
)
from tasklab.reports.summary import abstentions
from tasklab.reports.table import Best, Cells, Table, as_terminal, percent, with_interval

_EVALUATE_METRICS = ("accuracy", "auroc", "recall", "fpr", "recall_at_1pct_fpr", "mae")


class Ranked:
    """The systems on one dataset, best first. Their training rows may be samples of any size."""

    def __init__(
        self, systems: Sequence[System], metrics: Sequence[str], named: dict[str, System]
    ) -> None:
        """`named` is what `--against` chose, in any dataset."""
        records = [system.record for system in systems]
        self.data = max((r.dataset for r in records), key=lambda data: data.splits["train"].rows)
        self.evaluation = self.data.evaluation()
        self.asked = [name for name in metrics if name in self.evaluation.metrics]
        self.tested = next(iter(self.asked), self.evaluation.headline.objective)
        self.shared = [split for split in SPLIT_TITLES if all(split in r.metrics for r in records)]
        if len({(r.protocol.cv.name, r.dataset.splits["train"].hash) for r in records}) > 1:
            # A random split flatters, so it cannot compete with a held-out one. Nor can other rows.
            self.shared = [split for split in self.shared if split != "cv"]
        self.chosen_on = chosen_on = next((split for split in self.shared if split != "test"), None)
        self.systems = sorted(systems, key=lambda s: (s.settings[TRAIN_ROWS], s.record.name))
        if chosen_on:
            self.systems.sort(
                key=lambda s: -round(fmean(run.record.objective(chosen_on) for run in s.runs), 12)
            )
        self.best = self.systems[0] if chosen_on else None
        self.is_named = bool(named)
        self.reference = named.get(systems[0].trained_on) if named else self.best
        shown = dict.fromkeys(SPLIT_TITLES.values(), self.evaluation.metrics.values())
        columns = of_runs(systems).pivot([[system] for system in self.systems], shown)
        self.columns = {(column.data.lower(), column.metric.name): column for column in columns}

    def _tests(self, split: str) -> dict[int, Difference]:
        if not self.reference or split not in self.shared:
            return {}
        references = dict.fromkeys(range(len(self.systems)), self.systems.index(self.reference))
        any_pair = split == self.chosen_on and not self.is_named
        return self.columns[split, self.tested].compare(references, any_pair=any_pair)

    def records(self) -> list[dict[str, Any]]:
        settings = differing_settings(self.systems)
        tests = {split: self._tests(split) for split in SPLIT_TITLES}
        return [
            {
                "dataset": self.data.name,
                "data_hash": data_hash(system.record.dataset)[:8],
                "official": self.data.official,
                "name": system.record.title,
                "method": system.record.method,
                **{key: system.settings.get(key) for key in settings},
                "seeds": len(system.runs),
                "best": system is self.best,
                **{
                    f"{split}_{key}": value
                    for split in SPLIT_TITLES
                    for key, value in self._values(row, split, tests[split].get(row)).items()
                },
                **self._published(row),
                "seconds": _seconds(system),
                **_run_paths(system),
            }
            for row, system in enumerate(self.systems)
        ]

    def _values(self, row: int, split: str, test: Difference | None = None) -> dict[str, float]:
        main = self.columns[split, self.evaluation.headline.name]
        cell, stored = main.cells[row], self.systems[row].record.metrics.get(split, ())
        low, high = cell.interval or (None, None)
        values = {main.metric.name: cell.mean, "low": low, "high": high}
        names = [name for name in stored if name in self.evaluation.metrics]
        values |= {name: self.columns[split, name].cells[row].mean for name in names}
        values |= {"sd": cell.sd, "p": test.p if test else None}
        return {key: value for key, value in values.items() if value is not None}

    def _published(self, row: int) -> dict[str, Any]:
        system, values = self.systems[row], dict[str, Any]()
        if not (self.data.track and system.record.dataset.official):
            return {}
        if paper := published(self.data.track, paper_method(system.settings)):
            if system.settings["cv"] == "stratified":
                values["paper_cv"] = paper[0] / 100
            values["paper_test"] = paper[1] / 100
        if test := self._values(row, "test"):
            values["rank"] = rank(self.data.track, test)
        return values

    def table(self, *, is_for_print: bool) -> Table:
        """For print it has no hash and no time."""
        systems, main, chosen_on = self.systems, self.evaluation.headline, self.chosen_on
        rows, names = range(len(systems)), self.asked or [main.name]
        columns = label_columns(systems)
        if is_for_print and "version" in columns:
            order = list(dict.fromkeys(columns["version"]))
            columns["version"] = [str(order.index(version) + 1) for version in columns["version"]]
        labels = len(columns)
        scores = [self.columns[split, name] for split in SPLIT_TITLES for name in names]
        columns["seeds"] = [_seeds_text(system.runs) for system in systems]
        columns |= {header(column, scores): score_texts(column) for column in scores}
        if chosen_on and not self.asked and _is_unbalanced(self.data, chosen_on):
            balanced = self.columns[chosen_on, main.objective]
            columns[f"balanced {balanced.data}"] = [percent(cell.mean) for cell in balanced.cells]
        tests = {split: self._tests(split) for split in (chosen_on, "test") if split}
        for split, made in tests.items():
            columns[f"p {SPLIT_TITLES[split]}"] = texts = [_p_text(made.get(row)) for row in rows]
            if split == chosen_on and self.reference is self.best:
                texts[0] = "best"
        official = list(map(self._published, rows))
        for split in ("cv", "test") if names == ["accuracy"] else ():
            papers = [values.get(f"paper_{split}") for values in official]
            columns[f"paper {SPLIT_TITLES[split]}"] = [percent(v) if v else "" for v in papers]
        columns["rank"] = [values.get("rank", "") for values in official]
        if not is_for_print:
            times = map(_seconds, systems)
            columns["time"] = [f"{s:.0f} s" if s < 120 else f"{s / 60:.0f} min" for s in times]
            columns["run"] = list(map(_run_hashes, systems))
        unsampled = [
            system for system in systems if system.record.dataset.splits == self.data.splits
        ]
        for baseline in self._baselines(unsampled, "cv" in columns) if names == [main.name] else ():
            for key, texts in columns.items():
                texts.append(baseline.get(key, ""))
        legend = self._legend(any(tests.values()), any(columns.get("paper test", ())))
        legend = [_scores_legend(scores), *legend, *(f"Note: {w}" for w in _warnings(unsampled))]
        return Table.of_columns(columns.items(), dataset_text(self.data), legend, labels)

    def _baselines(self, systems: Sequence[System], by_cv: bool) -> Iterable[dict[str, str]]:
        """A row for each baseline; for formatting, one for each kind of CV, on which it depends."""
        rows: dict[tuple[str, str], dict[str, str]] = {}
        records, show = [system.record for system in systems], self.evaluation.headline.show
        for record in [record for record in records if record.folds] or records:
            for name, title in self.evaluation.baseline_titles.items():
                cv = record.protocol.cv.name if name == "formatting" and by_cv else ""
                row = {"name": f"({title})", "train rows": str(self.data.splits["train"].rows)}
                row |= {SPLIT_TITLES[s]: show(b[name]) for s, b in record.baselines.items()}
                rows.setdefault((name, cv), row | {"cv": cv})
        return rows.values()

    def _legend(self, has_tests: bool, has_paper: bool) -> Iterable[str]:
        if self.chosen_on is None:
            yield "No best is chosen: these runs share neither one kind of CV nor a dev split."
        elif len(self.systems) > 1:
            objective = self.evaluation.metrics[self.evaluation.headline.objective].title
            yield f"The best is chosen on {SPLIT_TITLES[self.chosen_on]}, by {objective}."
        if self.reference and has_tests:
            yield (
                f"p is a paired test of {self.evaluation.metrics[self.tested].title} against "
                f"{'the best' if self.reference is self.best else self.reference.record.title}, "
                f"Holm-corrected, and marked below {SIGNIFICANT}."
            )
        if self.data.official and self.data.track:
            paper = "Paper: Wei (2024). " if has_paper else ""
            baseline = BASELINES[self.data.track]
            yield f"{paper}The organisers' baseline scored {baseline} on test."


class Matrix:
    """Detectors by corpora; or side by side, a row for each name on whichever dataset."""

    def __init__(
        self, results: Results, metrics: Sequence[str], *, side_by_side: bool = False
    ) -> None:
        self.systems: list[System] = results.distinct("detector")
        self.is_side_by_side, names = side_by_side, short_labels(self.systems)
        rows = grouped(self.systems, lambda s: ("" if side_by_side else s.trained_on, names[s]))
        self.rows = list(rows.values())
        self.labels = {} if side_by_side else {"trained on": [dataset for dataset, _ in rows]}
        self.labels["name"] = [name for _, name in rows]
        self.by_data = dict(sorted(results.by("data").items()))
        shown = {data: _shown_metrics(part, metrics) for data, part in self.by_data.items()}
        self.columns = results.pivot(self.rows, shown)

    def records(self) -> list[dict[str, Any]]:
        return [
            {key: labels[row] for key, labels in self.labels.items()}
            | {f"{data}: {metric.name}": cells[row].mean for data, metric, cells in self.columns}
            for row in range(len(self.rows))
        ]

    def table(self, against: str | None, *, with_intervals: bool) -> Table:
        # Each row is tested against the named one of its own dataset, if that has one.
        named = named_systems(self.systems, against).values()
        alike = {s.trained_on: n for n, row in enumerate(self.rows) for s in row if s in named}
        references = {
            number: alike.get(row[0].trained_on, min(alike.values()))
            for number, row in enumerate(self.rows if against else ())
        }
        columns: list[Cells] = [*self.labels.items()]
        for column in self.columns:
            texts = matrix_texts(column, column.compare(references), with_intervals=with_intervals)
            columns.append((header(column, self.columns), texts))
        legend = [_scores_legend(self.columns, with_intervals=with_intervals)]
        if against:
            legend.append(
                f"p is below {SIGNIFICANT} in a paired, Holm-corrected test against "
                f"{against} where \u2191 (better) or \u2193 (worse) stands."
            )
        legend += [f"Note: {note}" for note in dict.fromkeys(self._notes())]
        title = "Datasets side by side" if self.is_side_by_side else "Detectors on other corpora"
        return Table.of_columns(columns, title, legend, len(self.labels))

    def _notes(self) -> Iterable[str]:
        if any(cell.mean is None for column in self.columns for cell in column.cells):
            yield "- marks what was not scored, or has too few new rows."
        counts = [f"{n:,} of {data}" for data, part in self.by_data.items() if (n := part.left_out)]
        if counts:
            yield f"* is without the rows that were trained on: up to {', '.join(counts)}."
        for system in self.systems if self.is_side_by_side else ():
            yield from (f"{system.trained_on}: {line}" for line in _warnings([system]))
        datasets = (system.record.dataset for system in self.systems)
        if names := sorted({data.name for data in datasets if is_unofficial(data)}):
            yield f"{', '.join(names)}: not the official files, so not SemEval scores."


def on_split(systems: Sequence[System], split: str | None) -> Results:
    """On `split`, or else on the last that each dataset scores. `data` names the dataset too."""
    results, datasets = Results(), grouped(systems, lambda system: system.trained_on)
    for dataset, group in datasets.items():
        scored = [s for s in SPLIT_TITLES if any(s in system.record.metrics for system in group)]
        title = SPLIT_TITLES[split or ["cv", *scored][-1]]
        results += (
            s._replace(data=f"{dataset} {title}") for s in of_runs(group).where("data", title)
        )
    require(results, f"No run on {', '.join(datasets)} scored {split or 'any split'}.")
    return results


def _shown_metrics(results: Results, asked: Sequence[str]) -> list[Metric]:
    """Where the rows cannot give those, the one that they can: a corpus may have one class."""
    known = results.defined_metrics()
    one_class = ["fpr", "recall"] if ("fpr" in known) != ("recall" in known) else []
    spare = [name for name in (*one_class, "auroc", "accuracy", "mae") if name in known]
    return [known[name] for name in asked if name in known] or [known[name] for name in spare[:1]]


def as_text(pairs: Sequence[tuple[Run, Evaluated]]) -> str:
    """What `evaluate` prints: a table for each corpus."""
    corpora = grouped(pairs, lambda pair: pair[1].record.data).values()
    tables, folder = list(map(_corpus_table, corpora)), pairs[0][1].path.parents[1]
    return f"{as_terminal(tables)}\nThe matrix: tasklab table {folder} --transfer"


def _corpus_table(pairs: Sequence[tuple[Run, Evaluated]]) -> Table:
    of_run, first = {run: evaluated.record for run, evaluated in pairs}, pairs[0][1].record
    results = of_evaluations(systems := systems_of(list(of_run)), [e for _, e in pairs])
    official = BENCHMARKS[first.benchmark].official if first.benchmark else ()
    known, names = results.defined_metrics(), short_labels(systems)
    shown = [known[n] for n in dict.fromkeys((*official, *_EVALUATE_METRICS)) if n in known]
    # Labels that were read in two ways, for two kinds of detector, still make one table.
    results = Results(score._replace(data=first.data) for score in results)
    scores = results.pivot([[system] for system in systems], {first.data: shown})
    columns = {
        "name": [names[system] for system in systems],
        "trained on": [system.trained_on for system in systems],
        "seeds": [_seeds_text(system.runs) for system in systems],
        "rows": [f"{of_run[system.runs[0]].rows:,}" for system in systems],
    } | {column.metric.title: score_texts(column) for column in scores}
    if len(set(columns["trained on"])) > 1:
        names = {system: f"{name} ({system.trained_on})" for system, name in names.items()}
    legend = [_scores_legend(scores)] if scores else []
    remarks = [
        (line, names[s]) for s in systems for run in s.runs for line in _remarks(of_run[run])
    ]
    for line, group in grouped(dict.fromkeys(remarks), lambda remark: remark[0]).items():
        whose = ", ".join(name for _, name in group)
        legend.append(line if len(group) == len(systems) else f"{whose}: {line}")
    return Table.of_columns(columns.items(), first.data, legend)


def _remarks(stored: EvaluationRecord) -> Iterable[str]:
    yield f"Labels: {stored.labels_read}."
    if stored.left_out:
        yield f"Left out: {stored.left_out:,} rows that were trained on, or copies."
    if stored.outside_scope:
        yield f"Outside the scope, and scored all the same: {abstentions(stored.outside_scope)}."
    yield from stored.notes


def header(column: Column, columns: Sequence[Column]) -> str:
    """It names its metric, unless all columns have the same."""
    is_usual = all(other.metric == column.metric for other in columns)
    return column.data if is_usual else f"{column.data} {column.metric.title}"


def score_texts(column: Column, *, with_intervals: bool = True) -> list[str]:
    """Those that tie, as they are printed, are all the best."""
    show, sign, texts = column.metric.show, column.metric.sign, []
    printed = [sign * float(show(cell.mean)) for cell in column.cells if cell.mean is not None]
    for cell in column.cells:
        if (mean := cell.mean) is None:
            texts.append("undefined" if cell else "")
            continue
        bounds, sd = (cell.interval, cell.sd) if with_intervals else (None, None)
        text = with_interval(mean, bounds, show) if bounds else show(mean)
        text += "" if sd is None else f" \u00b1{show(sd)}"
        texts.append(
            Best(text) if printed[1:] and sign * float(show(mean)) == max(printed) else text
        )
    return texts


def matrix_texts(
    column: Column, tests: dict[int, Difference], *, with_intervals: bool = False
) -> list[str]:
    """With a star where a cell has fewer rows than its corpus, and an arrow for a difference."""
    texts = score_texts(column, with_intervals=with_intervals)
    for row, cell in enumerate(column.cells):
        marks = "*" if cell.left_out else ""
        if row in tests and tests[row].p < SIGNIFICANT:
            marks += " \u2191" if tests[row].is_better else " \u2193"
        texts[row] = "-" if cell.mean is None else type(texts[row])(texts[row] + marks)
    return texts


def metrics_text(metrics: Iterable[Metric]) -> str:
    """What the numbers are, as the start of a sentence."""
    units = {metric.title: metric.unit for metric in metrics}
    title = min(units) if len(units) == 1 else "each score"
    unit = " or ".join(sorted(set(units.values()))) or "%"
    return f"{title[0].upper()}{title[1:]} in {unit}"


def _scores_legend(columns: Sequence[Column], *, with_intervals: bool = True) -> str:
    line = metrics_text(column.metric for column in columns)
    line += " with its 95% interval." if with_intervals else "."
    spread = ", and \u00b1 their standard deviation" if with_intervals else ""
    has_seeds = any(len(cell) > 1 for column in columns for cell in column.cells)
    return f"{line} With several seeds: their mean{spread}." if has_seeds else line


def _p_text(test: Difference | None) -> str:
    if test is None:
        return ""
    side = "" if test.p >= SIGNIFICANT else " better" if test.is_better else " worse"
    return ("<0.001" if test.p < 0.001 else f"{test.p:.3f}") + side


def _seeds_text(runs: Sequence[Run]) -> str:
    return str(len(runs)) if len(runs) > 1 else ""


def _seconds(system: System) -> float:
    return fmean(run.record.seconds["total"] for run in system.runs)


def _run_hashes(system: System) -> str:
    if len(system.runs) == 1:
        return system.record.hash
    return ", ".join(f"seed {run.record.protocol.seed}: {run.record.hash}" for run in system.runs)


def _run_paths(system: System) -> dict[str, str | None]:
    """No one run stands for the mean of several."""
    if len(system.runs) == 1:
        return {"run": str(system.runs[0].path)}
    return {"run": None} | {f"run_seed_{r.record.protocol.seed}": str(r.path) for r in system.runs}


def _is_unbalanced(data: DatasetRecord, split: str) -> bool:
    return len(set((data.split_of(split).class_counts or {}).values()) - {0}) > 1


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


def _warnings(systems: Iterable[System]) -> list[str]:
    """What would make a reader trust these scores too much."""
    lines = []
    for record in (system.record for system in systems):
        lines += [note for note in record.notes if "also in train" in note or "with train" in note]
        lines += record.dataset.evaluation().remarks(record.baselines)
    return [line.removesuffix(" See `tasklab check`.") for line in dict.fromkeys(lines)]
