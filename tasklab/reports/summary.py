"""A run in words and a short table, for the terminal and the report."""

from collections.abc import Iterable, Mapping
from typing import Any

from tabulate import tabulate

from tasklab.benchmarks.semeval import leaderboard
from tasklab.benchmarks.semeval.paper import paper_method, published
from tasklab.evaluation import shortcuts
from tasklab.evaluation.headline import MAE, headline
from tasklab.record.identity import flat_settings
from tasklab.util.console import printable
from tasklab.util.tallies import tally_lines

_SHOWN_SETTINGS = (
    *("model", "revision", "partner", "filler", "precision"),
    *("source", "n", "dim", "pooling", "analyzer", "hidden_layers"),
)
_CLASS_TITLES = {"macro_f1": "macro-F1"}
_BOUNDARY_TITLES = {"mae_without_line_breaks": "without line breaks"}
_BINARY_TITLES = _CLASS_TITLES | {"auroc": "AUROC", "recall": "recall", "fpr": "FPR"}
DEMO_NOTICE = (
    "This run used the built-in demo, so these are not SemEval scores. For the official data, "
    "add dataset=subtask_{} (and dataset.dir=FOLDER if you have the files)."
)


def percent(value: float | None) -> str:
    return "undefined" if value is None else f"{100 * value:.1f}"


def setup_lines(result: Mapping[str, Any]) -> dict[str, str]:
    """What was really used. It needs only the part of a result that is known before training."""
    dataset, detector, settings = result["dataset"], result["detector"], flat_settings(result)
    sizes = ", ".join(
        f"{split['rows']:,} {name}" + (" (sample)" if split["limited"] else "")
        for name, split in dataset["splits"].items()
    )

    def described(name: str, prefix: str) -> str:
        shown = {key: settings.get(f"{prefix}.{key}") for key in _SHOWN_SETTINGS}
        shown["revision"] = str(shown["revision"] or "")[:8]
        if not settings.get(f"{prefix}.partner_revision"):
            del shown["partner"]  # It was not needed, and so never fetched.
        details = ", ".join(f"{key}={value}" for key, value in shown.items() if value)
        return f"{name} ({details})" if details else name

    origin = f" rows from {dataset['origin']}" if dataset["origin"] else " rows"
    parts = {"Features": " + ".join(described(p["name"], p["name"]) for p in detector["features"])}
    if "members" in detector:
        parts = {"Members": "; ".join(settings["head.members"])}
    calibration = settings.get("calibration.method")
    return {
        "Data": f"{dataset['name']}: {sizes}{origin}",
        **_label_line(dataset),
        **parts,
        "Head": described(detector["head"]["name"], "head"),
        "Protocol": f"cv={settings['cv']}, normalise={str(settings['normalise']).lower()}, "
        + f"calibration={calibration}, " * bool(calibration)
        + f"seed={settings['seed']}, on {result['device']}",
    }


def _label_line(dataset: Mapping[str, Any]) -> dict[str, str]:
    splits_by_reading: dict[str, list[str]] = {}
    for split, reading in dataset.get("labels_read", {}).items():
        splits_by_reading.setdefault(reading, []).append(split)
    parts = [f"{', '.join(splits)}: {reading}" for reading, splits in splits_by_reading.items()]
    return {"Labels": "; ".join(parts)} if parts else {}


def scope_remarks(result: Mapping[str, Any], splits: Iterable[str]) -> list[str]:
    return [
        f"Rows of {split} outside the detector's scope: {abstentions(counts)}. They are labelled "
        "here, as a benchmark needs, and `predict` would not judge them."
        for split in splits
        if (counts := result.get("outside_scope", {}).get(split))
    ]


def abstentions(counts: Mapping[Any, int]) -> str:
    reasons = {"too_short": "too short", "language": "in a language that it did not learn"}
    return ", ".join(f"{counts[key]:,} {words}" for key, words in reasons.items() if key in counts)


def score_table(result: Mapping[str, Any]) -> tuple[list[str], list[list[str]]]:
    main, dataset = headline(result["dataset"]), result["dataset"]
    others = _BINARY_TITLES if len(dataset["classes"]) == 2 else _CLASS_TITLES
    others, lacking = (_BOUNDARY_TITLES, "") if main is MAE else (others, "undefined")
    headers = [main.unit, f"{main.title} [95%]", *others.values(), *main.baselines.values()]
    rows = [
        [
            split,
            main.with_interval(metrics[main.name], result["intervals"][split][main.name]),
            *(main.show(metrics[name]) if name in metrics else lacking for name in others),
            *(main.show(result["baselines"][split][name]) for name in main.baselines),
        ]
        for split, metrics in result["metrics"].items()
    ]
    return headers, rows


def remarks(result: Mapping[str, Any]) -> list[str]:
    dataset = result["dataset"]
    lines = [*result["notes"], *tally_lines(result["counts"])]
    lines += scope_remarks(result, dataset["splits"])
    if rule := result["fitted"].get("threshold"):
        side = "above" if rule["machine_is"] == "higher" else "below"
        lines.append(
            f"A text is flagged if it scores {side} {rule['threshold']:.4g}. On the training "
            f"split that is {percent(rule['training_fpr'])}% of the human texts and "
            f"{percent(rule['training_recall'])}% of the machine texts."
        )
    explained = [
        f"{percent(baseline['formatting'])} on {split}"
        for split, baseline in result["baselines"].items()
        if "majority" in baseline
        and baseline["formatting"] >= baseline["majority"] + shortcuts.MARGIN
    ]
    if explained:
        lines.append(
            f"Formatting and length alone score {' and '.join(explained)}, so a high score there "
            "need not be about the writing. See `tasklab check`."
        )
    if dataset["demo"]:
        lines.append(DEMO_NOTICE.format("c" if dataset["task"] == "boundary" else "a"))
    elif dataset["official"]:
        lines.append(_references(result))
    elif dataset["track"]:
        lines.append("These are not the complete official files, so not SemEval scores.")
    return lines


def _references(result: Mapping[str, Any]) -> str:
    track = result["dataset"]["track"]
    parts = [f"the organisers' baseline scored {leaderboard.BASELINES[track]} on test"]
    if figures := published(track, paper_method(flat_settings(result))):
        parts.append(f"Wei (2024) reports {figures[0]} in random CV and {figures[1]} on test")
    if "test" in result["metrics"]:
        place = leaderboard.rank(track, result["metrics"]["test"][headline(result["dataset"]).name])
        parts.append(f"this run would have ranked {place}")
    return f"Official files: {'; '.join(parts)}."


def setup_text(result: Mapping[str, Any]) -> str:
    return "\n".join(f"{key:<9} {printable(line)}" for key, line in setup_lines(result).items())


def scores_text(result: Mapping[str, Any]) -> str:
    headers, rows = score_table(result)
    table = tabulate(rows, headers, disable_numparse=True) if rows else "No split was scored."
    return "\n".join(["", table, "", *map(printable, remarks(result))])
