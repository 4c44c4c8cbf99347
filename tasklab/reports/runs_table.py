"""A comparison of runs, worded and laid out for people."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tasklab.benchmarks.semeval import leaderboard
from tasklab.data.formats.writing import as_csv
from tasklab.record.schema import SCORED_SPLITS, Data
from tasklab.reports.ranking import Comparison
from tasklab.reports.table import RENDERERS, Table, percent, with_interval

FORMATS = (*RENDERERS, "csv")
_SIGNIFICANT = 0.05


def render(comparisons: Sequence[Comparison], style: str) -> str:
    if style == "csv":
        return as_csv([record for comparison in comparisons for record in comparison.records()])
    return RENDERERS[style]([_table(comparison) for comparison in comparisons])


def _table(comparison: Comparison) -> Table:
    records, settings = comparison.records(), comparison.differing_settings()
    rows = [_cells(record, settings, comparison) for record in records]
    rows += _baseline_rows(comparison)
    order = ["method", *settings, "seeds", "CV", "dev", "test"]
    order += ["balanced CV", "balanced dev", "p CV", "p dev", "p test"]
    order += ["paper CV", "paper test", "rank", "time", "run"]
    headers = [header for header in order if any(row.get(header) for row in rows)]
    cells = [[row.get(header, "") for header in headers] for row in rows]
    return Table(headers, cells, _title(comparison.dataset), _legend(comparison, headers))


def _title(dataset: Data) -> str:
    sizes = ", ".join(f"{split.rows:,} {name}" for name, split in dataset.splits.items())
    if dataset.official:
        return f"{dataset.name}, official files ({sizes})"
    caveat = "; not SemEval scores" if dataset.demo or dataset.track else ""
    return f"{dataset.name} ({sizes}{caveat})"


def _split_title(split: str) -> str:
    return "CV" if split == "cv" else split


def _cells(
    record: Mapping[str, Any], settings: Sequence[str], comparison: Comparison
) -> dict[str, str]:
    main, chosen_on = comparison.dataset.evaluation().headline, comparison.chosen_on
    cells = {key: _setting(record[key]) for key in settings} | {
        "method": record["method"],
        "seeds": str(record["seeds"]) if record["seeds"] > 1 else "",
        "rank": record.get("rank", ""),
        "time": _duration(record["seconds"]),
        "run": Path(record["run"]).name.rpartition("-")[2],
    }
    for split in SCORED_SPLITS:
        title = _split_title(split)
        if (value := record.get(f"{split}_{main.name}")) is not None:
            interval = record[f"{split}_low"], record[f"{split}_high"]
            cells[title] = with_interval(value, interval, main.show)
        if split == chosen_on and comparison.is_unbalanced(split):
            cells[f"balanced {title}"] = main.show(record[f"{split}_{main.objective}"])
        if f"{split}_sd" in record:
            cells[title] += f" \u00b1{main.show(record[f'{split}_sd'])}"
        if (p := record.get(f"{split}_p")) is not None and split in (chosen_on, "test"):
            shown = "<0.001" if p < 0.001 else f"{p:.3f}"
            mark = " worse" if split == chosen_on else " differs"
            cells[f"p {title}"] = shown + mark if p < _SIGNIFICANT else shown
        if f"paper_{split}" in record:
            cells[f"paper {title}"] = percent(record[f"paper_{split}"])
    if record["best"] and chosen_on:
        cells[f"p {_split_title(chosen_on)}"] = "best"
    return cells


def _baseline_rows(comparison: Comparison) -> list[dict[str, str]]:
    """A row for each baseline; for formatting, one for each kind of CV, on which it depends."""
    rows: dict[tuple[str, str], dict[str, str]] = {}
    records = [entry.record for entry in comparison.entries]
    shows_cv, evaluation = "cv" in comparison.differing_settings(), comparison.dataset.evaluation()
    for record in [record for record in records if record.folds] or records:
        for name, title in evaluation.baseline_titles.items():
            scheme = record.protocol.cv.name if name == "formatting" and shows_cv else ""
            by_split = record.baselines.items()
            scores = {_split_title(s): evaluation.headline.show(b[name]) for s, b in by_split}
            rows.setdefault((name, scheme), {"method": f"({title})", "cv": scheme, **scores})
    return list(rows.values())


def _setting(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3g}"
    if isinstance(value, str) and Path(value).is_absolute():
        return Path(value).name
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def _legend(comparison: Comparison, headers: Sequence[str]) -> list[str]:
    main = comparison.dataset.evaluation().headline
    lines = [f"{main.title[0].upper()}{main.title[1:]} in {main.unit} with its 95% interval."]
    if "seeds" in headers:
        lines[0] += " With several seeds: their mean, and \u00b1 their standard deviation."
    if comparison.chosen_on is None:
        lines.append("No best is chosen: these runs share neither one kind of CV nor a dev split.")
    elif len(comparison.entries) > 1:
        lines.append(
            f"The best is chosen on {_split_title(comparison.chosen_on)}, by "
            f"{main.objective_title}. p is a paired test against it, Holm-corrected, and "
            f"marked below {_SIGNIFICANT}."
        )
    if comparison.dataset.official and comparison.dataset.track:
        baseline = leaderboard.BASELINES[comparison.dataset.track]
        paper = "Paper: Wei (2024). " if "paper test" in headers else ""
        lines.append(f"{paper}The organisers' baseline scored {baseline} on test.")
    return lines
