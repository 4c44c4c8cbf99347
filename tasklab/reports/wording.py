"""How tables and figures word their rows and cells."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tasklab.evaluation.tasks.base import Metric
from tasklab.record.schema import Record
from tasklab.reports.ranking import TRAIN_ROWS, Entry, differing_settings
from tasklab.reports.scored import Seeds, interval, mean
from tasklab.reports.table import with_interval

SIGNIFICANT = 0.05


def label_columns(entries: Sequence[Entry], settings: Sequence[str]) -> dict[str, list[str]]:
    """The name, the method if a name has several, and the given settings."""
    records = [entry.record for entry in entries]
    columns = {"name": [record.title for record in records]}
    if len({(r.title, r.method) for r in records}) > len(set(columns["name"])):
        columns["method"] = [record.method for record in records]
    for key in settings:
        columns["train rows" if key == TRAIN_ROWS else key] = [
            setting(e.settings.get(key)) for e in entries
        ]
    return columns


def short_labels(entries: Sequence[Entry], *, without: Iterable[str] = ()) -> list[str]:
    """One line for each, with only what tells it from the others of its name."""
    keys = [k for k in differing_settings(entries, by_name=True) if k not in without]
    names, *_ = (columns := label_columns(entries, keys)).values()
    labels = []
    for row, name in enumerate(names):
        twins = [other for other, theirs in enumerate(names) if theirs == name]
        telling = {
            k: v[row] for k, v in columns.items() if v[row] and len({v[t] for t in twins}) > 1
        }
        details = ", ".join(
            v if k == "method" else f"{k.rpartition('.')[2]}={v}" for k, v in telling.items()
        )
        labels.append(f"{name} ({details})" if details else name)
    return labels


def setting(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3g}"
    if isinstance(value, str) and Path(value).is_absolute():
        return Path(value).name
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def shown(seeds: Seeds, name: str, metric: Metric) -> str:
    if (value := mean(seeds, name)) is None:
        return "undefined" if seeds else ""
    bounds = interval(seeds, name)
    return with_interval(value, bounds, metric.show) if bounds else metric.show(value)


def best_rows(values: Sequence[float | None], metric: Metric) -> list[int]:
    """Those that tie, as they are printed, are all the best."""
    known: Mapping[int, float] = {
        row: metric.sign * float(metric.show(v)) for row, v in enumerate(values) if v is not None
    }
    return [row for row in known if known[row] == max(known.values())] if len(known) > 1 else []


def warnings_of(records: Iterable[Record]) -> list[str]:
    """What would make a reader trust these scores too much."""
    lines = []
    for record in records:
        lines += [note for note in record.notes if "also in train" in note or "with train" in note]
        lines += record.dataset.evaluation().remarks(record.baselines)
    return [f"Note: {line.removesuffix(' See `tasklab check`.')}" for line in dict.fromkeys(lines)]
