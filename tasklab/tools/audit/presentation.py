"""An audit's findings, for the terminal and as a page."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tasklab.evaluation.thresholds import humans_needed
from tasklab.reports.pages import render_page
from tasklab.reports.table import Table, percent, show_rate
from tasklab.tools.audit.accusations import SMALLEST_GROUP
from tasklab.util.console import printable

Audited = Mapping[str, Any]


def _shown(rate: Mapping[str, Any] | None) -> str:
    return show_rate(rate) if rate and rate["value"] is not None else "-"


def _name(attack: Mapping[str, Any]) -> str:
    if attack["strength"] is None:
        return f"{attack['attack']} (in the file)"
    return "none" if attack["attack"] == "none" else f"{attack['attack']} at {attack['strength']:g}"


def attack_table(audit: Audited) -> Table:
    headers = ["attack", "texts", "changed", "meaning kept", "AUROC"]
    headers += [f"recall at {100 * audit['settings']['fpr']:g}% FPR", "recall, own decision"]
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


def accusation_tables(audit: Audited) -> Iterator[Table]:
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


def length_table(audit: Audited) -> Table:
    headers = ["words", "humans flagged", "recall", "balanced accuracy", "AUROC"]
    shares = ("balanced_accuracy", "auroc", "total_variation", "auroc_bound")
    rows = [
        [row["words"], _shown(row["fpr"]), _shown(row["recall"])]
        + [percent(row[name]) for name in shares]
        for row in audit["length"]
    ]
    return Table([*headers, "total variation, at least", "bound at that"], rows)


def findings(audit: Audited) -> Iterator[str]:
    if accused := audit["false_accusations"]:
        rate = accused["all"]
        yield f"It accuses {rate['flagged']:,} of {rate['of']:,} human texts: {_shown(rate)}%."
        for column, row in accused["by"].items():
            rates = {k: v["whole"] for k, v in row["groups"].items()}
            large = [name for name in rates if rates[name]["of"] >= SMALLEST_GROUP]
            worst = max(large, key=lambda name: rates[name]["value"], default=None)
            if len(large) > 1 and rates[worst]["flagged"]:
                yield f"By {column}, it accuses {worst} most often: {_shown(rates[worst])}%."
    else:
        yield "No human text was scored, so there is no AUROC and no threshold to fix."
    key = "recall" if audit["threshold"] else "own_recall"
    if accused and not audit["threshold"] and audit["attacks"]:
        needed = humans_needed(fpr := audit["settings"]["fpr"])
        yield (
            f"Recall at {100 * fpr:g}% FPR is undefined: it needs {needed:,} human texts, where "
            "duplicates and groups count once."
        )
    clean = next((row[key] for row in audit["attacks"] if row["attack"] == "none"), None)
    if attacks := [row for row in audit["attacks"] if row["attack"] != "none"]:
        worst = min(attacks, key=lambda row: row[key]["value"])
        if clean and worst[key]["value"] >= clean["value"]:
            yield f"No attack lowers recall, which is {_shown(clean)}% without one."
        else:
            before = f", against {_shown(clean)}% without an attack" if clean else ""
            yield f"Recall is lowest under {_name(worst)}: {_shown(worst[key])}%{before}."
    if threshold := audit["threshold"] if audit["attacks"] else None:
        yield (
            f"The fixed threshold flags {threshold['fpr']['flagged']:,} of the "
            f"{audit['humans']:,} clean human texts."
        )


def as_text(audit: Audited) -> str:
    tables = [str(t) for t in (attack_table(audit), *accusation_tables(audit)) if t.rows]
    return "\n\n".join([*tables, "\n".join(map(printable, [*findings(audit), *audit["notes"]]))])


def as_page(audit: Audited) -> str:
    return render_page(
        Path(__file__).with_name("audit.html"),
        audit=audit,
        findings=list(findings(audit)),
        attacks=attack_table(audit),
        accusations=list(accusation_tables(audit)),
        lengths=length_table(audit),
    )
