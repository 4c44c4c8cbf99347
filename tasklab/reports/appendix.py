"""A paper's appendix: each system's settings and cost, the data and software, and what to cite."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from tasklab.detectors.description import Description
from tasklab.models.hardware import Hardware
from tasklab.reports.ranked import duration
from tasklab.reports.systems import System, full_labels, grouped, setting_text
from tasklab.reports.table import Cited, Table
from tasklab.reports.views import dataset_text

_CITATIONS = Path(__file__).with_name("citations.bib")
_CITED_FOR = re.compile(r"\n\s*tasklab = \{(.*?)\},", re.DOTALL)
_NOT_SETTINGS = ("seed", "version", "train_rows")


def appendix(systems: Sequence[System]) -> tuple[list[Table], str]:
    """Its tables, and the BibTeX entries that they cite."""
    bibtex = _CITATIONS.read_text("ascii")
    entries = re.findall(r"(?ms)^@\w+\{(.+?),(.*?)^\}", bibtex)
    cited_for = {key: set("".join(_CITED_FOR.findall(body)).split()) for key, body in entries}
    used: set[str] = set()

    def cited(names: Iterable[str]) -> Cited:
        wanted = set(names)
        used.update(keys := [key for key, own in cited_for.items() if own & wanted])
        return Cited(", ".join(keys))

    labels = full_labels(systems)
    headers = ["name", "seeds", "parameters", "time", "sources", "settings"]
    rows = [
        [labels[s], _seeds(s), _parameters(s), _time(s), cited(_methods(s)), _settings(s)]
        for s in systems
    ]
    legend = "The time is that of one run with its cross-validation, or else of the evaluations."
    legend += " It leaves out values that were in the cache, and work before a resumed kill."

    runs = [(labels[system], run.record) for system in systems for run in system.runs]
    evaluations = [(labels[s], one.record) for s in systems for one in s.evaluations]
    datasets = {dataset_text(record.dataset): record.dataset.name for _, record in runs}
    datasets |= {
        f"{one.data} ({one.rows:,} rows)": one.leaderboard or one.benchmark or ""
        for _, one in evaluations
    }
    setup = [["data", cited([f"dataset={name}"]), text] for text, name in datasets.items()]
    trained = {name for name, _ in runs}
    records: list[tuple[str, Any]] = [
        *runs,
        *(pair for pair in evaluations if pair[0] not in trained),
    ]
    machines = [(name, _hardware(record.hardware)) for name, record in records]
    versions = [(n, ", ".join(map(" ".join, record.versions.items()))) for n, record in records]
    for kind, pairs in (("hardware", machines), ("software", versions)):
        groups = grouped(dict.fromkeys(pairs), lambda pair: pair[1] or "not recorded")
        for text, users in groups.items():
            whose = f" (for {', '.join(name for name, _ in users)})" if len(groups) > 1 else ""
            setup.append([kind, "", text + whose])

    tables = [
        _listed(headers, rows, "Systems", [legend]),
        _listed(["what", "sources", "details"], setup, "Data, hardware and software", []),
    ]
    whole = re.findall(r"(?ms)^@\w+\{.*?^\}\n", _CITED_FOR.sub("", bibtex))
    return tables, "\n".join(e for e, key in zip(whole, cited_for, strict=True) if key in used)


def _listed(headers: list[str], rows: list[list[str]], title: str, legend: list[str]) -> Table:
    records = [dict(zip(headers, map(str, row), strict=True)) for row in rows]
    return Table(headers, rows, title, legend, len(headers), records, wraps=True)


def _seeds(system: System) -> str:
    return ", ".join(str(run.record.protocol.seed) for run in system.runs)


def _parameters(system: System) -> str:
    counts = system.record.parameters if system.runs else None
    kinds = {"frozen": counts.frozen, "fitted": counts.fitted} if counts else {}
    return ", ".join(f"{count:,} {kind}" for kind, count in kinds.items() if count)


def _time(system: System) -> str:
    if system.runs:
        return duration(fmean(run.record.seconds["total"] for run in system.runs))
    is_timed = (outside := system.evaluations[0].record.outside) and outside.kind != outside.FILE
    return duration(sum(e.record.seconds or 0 for e in system.evaluations) if is_timed else None)


def _settings(system: System) -> str:
    settings = system.settings
    if not system.runs and (outside := system.evaluations[-1].record.outside):
        parts = outside.detector.features if outside.detector else []
        settings = {outside.kind: outside.source, "threshold": outside.threshold}
        settings |= {f"{p.name}.{k}": v for p in parts for k, v in p.filled_settings().items()}
    elif members := system.record.detector.members:
        parts = [part for member in members for part in member.all_parts()]
        own = (
            f"{p.name}.{k}={setting_text(k, v)}"
            for p in parts
            for k, v in p.filled_settings().items()
            if v is not None
        )
        settings = settings | {"members' settings": " ".join(own)}
    # In full, since a reader may type them.
    texts = {k: str(v) if isinstance(v, float) else setting_text(k, v) for k, v in settings.items()}
    return ", ".join(f"{k}={text}" for k, text in texts.items() if text and k not in _NOT_SETTINGS)


def _methods(system: System) -> Iterator[str]:
    """Under the names by which citations.bib knows them."""
    outside = None if system.runs else system.evaluations[-1].record.outside
    detector: Description | None = outside.detector if outside else system.record.detector
    command = f"experiment={outside.source}" if outside else system.record.command
    yield from re.findall(r"experiment=\w+", command or "") if detector else ()
    for part in detector.all_parts() if detector else ():
        yield from (f"features={part.name}", f"head={part.name}")
        yield from (f"statistic={name}" for name in part.settings.get("statistics", ()))
        yield from (f"model={value}" for value in part.settings.values())
    attacks = detector.augment["attacks"] if detector and detector.augment else ()
    yield from (f"attack={name}" for name in attacks)


def _hardware(hardware: Hardware | None) -> str:
    if not hardware:
        return ""
    machine = f"{hardware.cpu}, {hardware.cores} cores, {hardware.memory_gib:g} GiB of memory"
    return ", ".join([*hardware.gpus, machine])
