"""An audit's findings, for the terminal and as a page."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tabulate import tabulate

from tasklab.evaluation.headline import ACCURACY
from tasklab.evaluation.thresholds import humans_needed
from tasklab.reports.pages import render_page
from tasklab.reports.summary import percent
from tasklab.tools.audit.accusations import SMALLEST_GROUP
from tasklab.util.console import printable

Audited = Mapping[str, Any]
Table = tuple[list[str], list[list[str]]]


def _shown(rate: Mapping[str, Any] | None) -> str:
    if not rate or rate["value"] is None:
        return "-"
    return ACCURACY.with_interval(rate["value"], rate["interval"])


def _name(attack: Mapping[str, Any]) -> str:
    if attack["strength"] is None:
        return f"{attack['attack']} (in the file)"
    return attack["attack"] + f" at {attack['strength']:g}" * (attack["attack"] != "none")  # type: ignore[no-any-return]


def attack_table(audit: Audited) -> Table:
    headers = ["attack", "texts", "changed", "meaning kept", "AUROC"]
    headers += [f"recall at {100 * audit['settings']['fpr']:g}% FPR", "recall, own decision"]
    return headers, [
        [
            _name(own),
            str(own["texts"]),
            "-" if own["changed"] is None else str(own["changed"]),
            "-" if own["similarity"] is None else f"{own['similarity']:.3f}",
            *(_shown(own[key]) for key in ("auroc", "recall", "own_recall")),
        ]
        for own in audit["attacks"]
    ]


def accusation_tables(audit: Audited) -> Iterator[Table]:
    if not (found := audit["false_accusations"]):
        return
    for name, own in found["by"].items():
        cut = f"cut to {own['equal_words']} words"
        yield (
            [name, "texts", "median words", "flagged", "texts long enough", f"flagged, {cut}"],
            [
                [
                    group,
                    *(str(rates["whole"]["of"]), f"{rates['median_words']:.0f}"),
                    _shown(rates["whole"]),
                    *(str(rates["at_equal_length"]["of"]), _shown(rates["at_equal_length"])),
                ]
                for group, rates in own["groups"].items()
            ],
        )
    bands = found["by_length"] | {"all": found["all"]}
    yield ["words", "texts", "flagged"], [[k, str(v["of"]), _shown(v)] for k, v in bands.items()]


def length_table(audit: Audited) -> Table:
    headers = ["words", "humans flagged", "recall", "balanced accuracy", "AUROC"]
    shares = ("balanced_accuracy", "auroc", "total_variation", "auroc_bound")
    return [*headers, "total variation, at least", "bound at that"], [
        [str(own["words"]), _shown(own["fpr"]), _shown(own["recall"])]
        + [percent(own[name]) for name in shares]
        for own in audit["length"]
    ]


def findings(audit: Audited) -> Iterator[str]:
    if accused := audit["false_accusations"]:
        rate = accused["all"]
        yield f"It accuses {rate['flagged']:,} of {rate['of']:,} human texts: {_shown(rate)}%."
        for column, own in accused["by"].items():
            rates = {k: v["whole"] for k, v in own["groups"].items()}
            large = [name for name in rates if rates[name]["of"] >= SMALLEST_GROUP]
            worst = max(large, key=lambda name: rates[name]["value"], default=None)
            if len(large) > 1 and rates[worst]["flagged"]:
                yield f"By {column}, it accuses {worst} most often: {_shown(rates[worst])}%."
    else:
        yield "The file has no human text, so there is no AUROC and no threshold to fix."
    key = "recall" if audit["threshold"] else "own_recall"
    if accused and not audit["threshold"] and audit["attacks"]:
        needed = humans_needed(fpr := audit["settings"]["fpr"])
        yield f"Recall at {100 * fpr:g}% FPR is undefined: it needs {needed:,} human texts."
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
    tables = [
        tabulate(
            [list(map(printable, row)) for row in rows],
            list(map(printable, headers)),
            disable_numparse=True,
        )
        for headers, rows in (attack_table(audit), *accusation_tables(audit))
        if rows
    ]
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
