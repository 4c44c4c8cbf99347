"""An audit in words, tables and a page, and several side by side."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tasklab.evaluation.metrics import humans_needed
from tasklab.reports.table import Table, percent, render_page, show_rate
from tasklab.tools.audit.measures import SMALLEST_GROUP

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Audited = Mapping[str, Any]


def page(audit: Audited) -> str:
    return render_page(
        Path(__file__).with_name("audit.html"),
        audit=audit,
        findings=list(findings(audit)),
        attacks=attack_table(audit),
        accusations=list(fpr_tables(audit)),
        lengths=_length_table(audit),
    )


def _recalls(audits: Mapping[str, Audited]) -> tuple[str, list[str], dict[str, list[Any]]]:
    """A title, the attacks, and each detector's rate under each, by one rule for all."""
    is_fixed = all(audit["threshold"] for audit in audits.values())
    fpr = 100 * next(iter(audits.values()))["settings"]["fpr"]
    title = f"Recall at {fpr:g}% FPR" if is_fixed else "Recall at each detector's own threshold"
    key = "recall" if is_fixed else "own_recall"
    by_attack = {n: {_name(row): row[key] for row in one["attacks"]} for n, one in audits.items()}
    attacks = list(dict.fromkeys(attack for own in by_attack.values() for attack in own))
    return title, attacks, {name: list(map(own.get, attacks)) for name, own in by_attack.items()}


def side_by_side(audits: Mapping[str, Audited]) -> Table:
    title, attacks, rates = _recalls(audits)
    flagged = {n: (one["false_accusations"] or {}).get("all") for n, one in audits.items()}
    columns = [(name, list(map(_shown, [*own, flagged[name]]))) for name, own in rates.items()]
    legend = (
        f"{title}, in % with its 95% interval. The last row is at each detector's own threshold."
    )
    labels = "attack", [*attacks, "(human texts flagged)"]
    return Table.of_columns([labels, *columns], "Detectors under attack", [legend])


def figure(audits: Mapping[str, Audited]) -> "Figure":
    from tasklab.reports import figures

    def point(rate: Mapping[str, Any] | None) -> list[float | None]:
        return [rate["value"], *rate["interval"]] if rate and rate["interval"] else [None] * 3

    title, attacks, rates = _recalls(audits)
    points = {name: list(map(point, own)) for name, own in rates.items()}
    return figures.attacks(f"{title}, %", attacks, points)


def _shown(rate: Mapping[str, Any] | None) -> str:
    return show_rate(rate) if rate and rate["value"] is not None else "-"


def _name(attack: Mapping[str, Any]) -> str:
    if attack["strength"] is None:
        return f"{attack['attack']} (in the file)"
    return "none" if attack["attack"] == "none" else f"{attack['attack']} at {attack['strength']:g}"


def attack_table(audit: Audited) -> Table:
    headers = ["attack", "texts", "changed", "meaning kept", "AUROC"]
    headers += [f"recall at {100 * audit['settings']['fpr']:g}% FPR", "recall, own threshold"]
    rows = [
        [
            _name(row),
            row["texts"],
            "-" if row["changed"] is None else row["changed"],
            "-" if row["similarity"] is None else f"{row['similarity']:.3f}",
            *(_shown(row[key]) for key in ("auroc", "recall", "own_recall")),
        ]
        for row in audit["attacks"]
    ]
    return Table(headers, rows)


def fpr_tables(audit: Audited) -> Iterator[Table]:
    if not (false_positives := audit["false_accusations"]):
        return
    for name, row in false_positives["by"].items():
        cut = f"cut to {row['equal_words']} words"
        yield Table(
            [name, "texts", "median words", "flagged", "texts long enough", f"flagged, {cut}"],
            [
                [
                    group,
                    *(rates["whole"]["of"], f"{rates['median_words']:.0f}"),
                    _shown(rates["whole"]),
                    *(rates["at_equal_length"]["of"], _shown(rates["at_equal_length"])),
                ]
                for group, rates in row["groups"].items()
            ],
        )
    bands = false_positives["by_length"] | {"all": false_positives["all"]}
    yield Table(["words", "texts", "flagged"], [[k, v["of"], _shown(v)] for k, v in bands.items()])


def _length_table(audit: Audited) -> Table:
    headers = ["words", "humans flagged", "recall", "balanced accuracy", "AUROC"]
    shares = ("balanced_accuracy", "auroc", "total_variation", "auroc_bound")
    rows = [
        [row["words"], _shown(row["fpr"]), _shown(row["recall"])]
        + [percent(row[name]) for name in shares]
        for row in audit["length"]
    ]
    return Table([*headers, "total variation, at least", "bound at that"], rows)


def findings(audit: Audited) -> Iterator[str]:
    if false_positives := audit["false_accusations"]:
        rate = false_positives["all"]
        yield f"It flags {rate['flagged']:,} of {rate['of']:,} human texts: {_shown(rate)}%."
        for column, row in false_positives["by"].items():
            rates = {k: v["whole"] for k, v in row["groups"].items()}
            large = [name for name in rates if rates[name]["of"] >= SMALLEST_GROUP]
            worst = max(large, key=lambda name: rates[name]["value"], default=None)
            if len(large) > 1 and rates[worst]["flagged"]:
                yield f"By {column}, it flags {worst} most often: {_shown(rates[worst])}%."
    elif audit["humans"]:
        yield "To count its false positives at a threshold of your choice, add --threshold."
    else:
        yield "No human text was scored, so there is no AUROC and no threshold to fix."
    key = "recall" if audit["threshold"] else "own_recall"
    if audit["humans"] and not audit["threshold"] and audit["attacks"]:
        needed = humans_needed(fpr := audit["settings"]["fpr"])
        yield (
            f"Recall at {100 * fpr:g}% FPR is undefined: it needs {needed:,} human texts, where "
            "duplicates and groups count once."
        )
    clean = next((row[key] for row in audit["attacks"] if row["attack"] == "none"), None)
    attacks = [row for row in audit["attacks"] if row["attack"] != "none"]
    if attacks := [row for row in attacks if row[key]["value"] is not None]:
        worst = min(attacks, key=lambda row: row[key]["value"])
        if clean and worst[key]["value"] >= clean["value"]:
            yield f"No attack lowers recall, which is {_shown(clean)}% without one."
        else:
            before = f", against {_shown(clean)}% without an attack" if clean else ""
            yield f"Recall is lowest under {_name(worst)}: {_shown(worst[key])}%{before}."
    if threshold := audit["threshold"] if audit["attacks"] else None:
        yield (
            f"Recall is measured at the threshold for {100 * audit['settings']['fpr']:g}% FPR, "
            f"which flags {threshold['fpr']['flagged']:,} of the {audit['humans']:,} human texts."
        )
