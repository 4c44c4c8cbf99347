"""The main table: the systems on one dataset, best first, with their tests and baselines."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from tasklab.benchmarks.semeval.dataset import BASELINES, paper_method, published, rank
from tasklab.evaluation.significance import Difference
from tasklab.reports import views
from tasklab.reports.results import SPLIT_TITLES, OnDataset
from tasklab.reports.systems import (
    TRAIN_ROWS,
    System,
    called,
    data_hash,
    differing_settings,
    label_columns,
)
from tasklab.reports.table import Table, percent


class Ranked:
    """The training rows of its runs may be samples of any size."""

    def __init__(
        self,
        dataset: OnDataset,
        metrics: Sequence[str],
        splits: Sequence[str],
        against: str | None,
        *,
        is_ordered: bool,
    ) -> None:
        self.data, self.trained, self.against = dataset.data, dataset.trained, against
        self.evaluation, self.splits = self.data.evaluation(), splits or list(SPLIT_TITLES)
        main, self.metrics = self.evaluation.headline, self.evaluation.metrics
        self.asked = [name for name in metrics if name in self.metrics]
        records = [system.record for system in self.trained]
        # A random split flatters, so it cannot compete with a held-out one. Nor can other rows.
        kinds = {(r.protocol.cv.name, r.dataset.splits["train"].hash) for r in records if r.folds}
        self.comparable = [split for split in SPLIT_TITLES if split != "cv" or len(kinds) < 2]
        shared = (s for s in self.comparable if records and all(s in r.metrics for r in records))
        self.chosen_on = chosen_on = next((split for split in shared if split != "test"), None)
        ranked = sorted(self.trained, key=lambda s: (s.settings[TRAIN_ROWS], s.record.name))
        if chosen_on:
            ranked.sort(
                key=lambda s: -round(fmean(r.record.objective(chosen_on) for r in s.runs), 12)
            )
        self.best = ranked[0] if chosen_on else None
        self.systems = list(dict.fromkeys([*([] if is_ordered else ranked), *dataset.systems]))
        self.reference = called(self.systems, against) if against else self.best

        shown = dict.fromkeys(SPLIT_TITLES.values(), self.metrics.values())
        columns = dataset.results.pivot([[system] for system in self.systems], shown)
        self.columns = {(column.data.lower(), column.metric.name): column for column in columns}
        # A detector without a threshold has no accuracy.
        lacks_labels = any(s.value is None for s in dataset.results.where("metric", main.name))
        self.shown = self.asked or [main.name, *(["auroc"] if lacks_labels else [])]
        self.tested = self.shown[0] if self.asked or against else main.objective
        self.tests = {split: self._tests(split) for split in self.splits}

    def _tests(self, split: str) -> dict[int, Difference]:
        if not self.reference or split not in self.comparable:
            return {}
        references = dict.fromkeys(range(len(self.systems)), self.systems.index(self.reference))
        any_pair = split == self.chosen_on and not self.against
        return self.columns[split, self.tested].compare(references, any_pair=any_pair)

    def table(self, settings: Sequence[str], *, is_for_print: bool) -> Table:
        """`settings` are those that were asked for. For print it has no hash and no time."""
        systems, main, chosen_on = self.systems, self.evaluation.headline, self.chosen_on
        # Scores under other folds or from fewer rows mean something else, whatever the rows' names.
        protocol = [
            key
            for key in ("cv", TRAIN_ROWS, "refit_on")
            if len({system.settings[key] for system in self.trained} - {"none"}) > 1
        ]
        columns = label_columns(systems, [*settings, *protocol])
        if is_for_print and "version" in columns:
            order = list(dict.fromkeys(columns["version"]))
            columns["version"] = [v and str(order.index(v) + 1) for v in columns["version"]]
        labels = len(columns)
        scores = [self.columns[split, name] for split in self.splits for name in self.shown]
        columns["seeds"] = list(map(views.seeds_text, systems))
        columns |= {views.header(column, scores): views.score_texts(column) for column in scores}
        if chosen_on in self.splits and not self.asked and self._is_unbalanced(str(chosen_on)):
            balanced = self.columns[str(chosen_on), main.objective]
            texts = [percent(cell.mean) if cell else "" for cell in balanced.cells]
            columns[f"balanced {balanced.data}"] = texts
        for split, tests in self.tests.items():
            column, title = self.columns[split, self.tested], SPLIT_TITLES[split]
            columns |= views.difference_columns(column, tests, title, with_gap=bool(self.against))
            if split == chosen_on and self.best and self.reference is self.best:
                columns[f"p {title}"][systems.index(self.best)] = "best"
        official = list(map(self._published, range(len(systems))))
        for split in self.splits if self.shown == ["accuracy"] else ():
            papers = [values.get(f"paper_{split}") for values in official]
            columns[f"paper {SPLIT_TITLES[split]}"] = [percent(v) if v else "" for v in papers]
        columns["rank"] = [values.get("rank", "") for values in official]
        if not is_for_print:
            columns["time"] = [duration(self._seconds(system)) for system in systems]
            columns["run"] = list(map(_run_hashes, systems))
        unsampled = [s for s in self.trained if s.record.dataset.splits == self.data.splits]
        headers = {c.data: views.header(c, scores) for c in scores if c.metric == main}
        for baseline in self._baselines(unsampled, headers, "cv" in columns) if headers else ():
            for key, texts in columns.items():
                texts.append(baseline.get(key, ""))
        notes = [*views.left_out_notes(scores), *views.warnings_of(unsampled)]
        legend = [views.scores_legend(scores), *self._legend(any(columns.get("paper test", ())))]
        legend += [f"Note: {note}" for note in notes]
        title, records = views.dataset_text(self.data), self._records(settings)
        return Table.of_columns(columns.items(), title, legend, labels, records)

    def _records(self, asked: Sequence[str]) -> list[dict[str, Any]]:
        settings = [*asked, *differing_settings(self.trained)]
        return [
            {
                "dataset": self.data.name,
                "data_hash": data_hash(s.record.dataset if s in self.trained else self.data)[:8],
                "official": self.data.official,
                "name": s.name,
                "method": s.method,
                **{key: s.settings.get(key) for key in settings},
                "seeds": len(s.runs) or 1,
                "best": s is self.best,
                **{k: v for split in self.splits for k, v in self._values(row, split).items()},
                **self._published(row),
                "seconds": self._seconds(s),
                **_run_paths(s),
            }
            for row, s in enumerate(self.systems)
        ]

    def _values(self, row: int, split: str) -> dict[str, float]:
        cell = self.columns[split, self.evaluation.headline.name].cells[row]
        low, high = cell.interval or (None, None)
        values = {self.evaluation.headline.name: cell.mean, "low": low, "high": high}
        values |= {name: self.columns[split, name].cells[row].mean for name in self.metrics}
        values |= {"sd": cell.sd, **views.difference_values(self.tests[split].get(row), "")}
        return {f"{split}_{key}": value for key, value in values.items() if value is not None}

    def _published(self, row: int) -> dict[str, Any]:
        """A detector that learnt from other data does not stand beside a track's entries."""
        system, values = self.systems[row], dict[str, Any]()
        if not (self.data.track and system in self.trained and system.record.dataset.official):
            return {}
        if paper := published(self.data.track, paper_method(system.settings)):
            if system.settings["cv"] == "stratified":
                values["paper_cv"] = paper[0] / 100
            values["paper_test"] = paper[1] / 100
        name = self.evaluation.headline.name
        if (test := self.columns["test", name].cells[row].mean) is not None:
            values["rank"] = rank(self.data.track, {name: test})
        return values

    def _baselines(
        self, systems: Sequence[System], headers: dict[str, str], by_cv: bool
    ) -> Iterable[dict[str, str]]:
        """A row for each baseline; for formatting, one for each kind of CV, on which it depends."""
        rows: dict[tuple[str, str], dict[str, str]] = {}
        records, show = [system.record for system in systems], self.evaluation.headline.show
        # One that was refitted on dev has no baseline there.
        records.sort(key=lambda record: -len(record.baselines))
        for record in [record for record in records if record.folds] or records:
            for name, title in self.evaluation.baseline_titles.items():
                cv = record.protocol.cv.name if name == "formatting" and by_cv else ""
                row = {"name": f"({title})", "train rows": str(self.data.splits["train"].rows)}
                for split, baselines in record.baselines.items():
                    row[headers.get(SPLIT_TITLES[split], "")] = show(baselines[name])
                rows.setdefault((name, cv), row | {"cv": cv})
        return rows.values()

    def _legend(self, has_paper: bool) -> Iterable[str]:
        if self.chosen_on is None and self.trained:
            yield "No best is chosen: these runs share neither one kind of CV nor a dev split."
        elif self.chosen_on and self.trained[1:] and not self.against:
            objective = self.metrics[self.evaluation.headline.objective].title
            yield f"The best is chosen on {SPLIT_TITLES[self.chosen_on]}, by {objective}."
        if self.reference and any(self.tests.values()):
            name = self.reference.name if self.against or not self.trained[1:] else "the best"
            of = f"of {self.metrics[self.tested].title} "
            yield views.difference_legend(name, of, with_gap=bool(self.against))
        if others := [system.name for system in self.systems if system not in self.trained]:
            yield f"Not trained on this dataset here: {', '.join(others)}."
        if self.data.official and self.data.track:
            paper = "Paper: Wei (2024). " if has_paper else ""
            yield f"{paper}The organisers' baseline scored {BASELINES[self.data.track]} on test."

    def _seconds(self, system: System) -> float | None:
        is_trained = system in self.trained
        return fmean(run.record.seconds["total"] for run in system.runs) if is_trained else None

    def _is_unbalanced(self, split: str) -> bool:
        return len(set((self.data.split_of(split).class_counts or {}).values()) - {0}) > 1


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def _run_hashes(system: System) -> str:
    if len(system.runs) == 1:
        return system.record.hash
    return ", ".join(f"seed {run.record.protocol.seed}: {run.record.hash}" for run in system.runs)


def _run_paths(system: System) -> dict[str, str | None]:
    """No one run stands for the mean of several."""
    if len(system.runs) == 1:
        return {"run": str(system.runs[0].path)}
    return {"run": None} | {f"run_seed_{r.record.protocol.seed}": str(r.path) for r in system.runs}
