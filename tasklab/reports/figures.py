"""Figures that read at the width of a paper's column, in grey, and to the colour-blind."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from textwrap import fill
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from tasklab.data.task import HUMAN
from tasklab.errors import require
from tasklab.evaluation.metrics import confusion_matrix
from tasklab.evaluation.significance import StoredRows
from tasklab.reports.results import Column, Results
from tasklab.reports.systems import TRAIN_ROWS, full_labels
from tasklab.reports.views import Matrix, header, metrics_text, score_texts
from tasklab.util.console import printable

# In inches, as in ACL's template.
_COLUMN, _PAGE = 3.03, 6.3
# Okabe and Ito's, without their yellow. Each comes with a line and a marker of its own.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#000000", "#E69F00", "#56B4E9"]
_LINES = ["-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1))]
_STYLE: Any = {
    "axes.prop_cycle": matplotlib.rcsetup.cycler(
        color=_COLOURS * 5, linestyle=_LINES * 7, marker=list("osD^vP" * 6)[:35]
    ),
    "font.size": 8,
    "axes.titlesize": 8,
    "figure.titlesize": 8,
    "legend.fontsize": 7,
    "legend.title_fontsize": 7,
    "legend.frameon": False,
    "legend.handlelength": 3,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "savefig.dpi": 300,
    "pdf.fonttype": 42,  # Publishers refuse Type 3.
    "text.parse_math": False,  # A name with dollar signs stays text.
}
_PLAIN = FuncFormatter(lambda value, _: f"{value:,.0f}" if value >= 10 else f"{value:g}")
_BELOW: Any = "outside lower center"


def styled() -> AbstractContextManager[None]:
    return matplotlib.rc_context(_STYLE)


def roc(title: str, results: Results) -> Figure:
    """With several seeds, the mean recall at each rate."""
    curves = _by_label(results.where("metric", "auroc"))
    figure, axes = _one_panel(title, curves)
    sides = {label: list(map(_sides, _seeds(cell))) for label, cell in curves.items()}
    humans = max(len(human) for pairs in sides.values() for human, _ in pairs)
    rates = np.unique(np.r_[np.geomspace(1, humans, 400).round(), humans]) / humans
    for label, cell in curves.items():
        recalls = np.mean([_recalls(*pair, rates) for pair in sides[label]], axis=0)
        name = label if cell.mean is None else f"{label} ({100 * cell.mean:.1f})"
        axes.step(100 * rates, 100 * recalls, where="post", label=_text(name), marker="")
    axes.plot(100 * rates, 100 * rates, "-", color="0.75", marker="", linewidth=0.6, zorder=0)
    axes.set(xlabel="Human texts flagged, %", ylabel="Machine texts flagged, %")
    axes.set(xlim=(100 / humans, 100), ylim=(0, 101))
    _log_x(axes, (1,))
    figure.legend(loc=_BELOW, title="AUROC in brackets")
    return figure


def length(title: str, results: Results) -> Figure:
    """For each detector, the median and the middle 80% of each side's scores."""
    detectors = _by_label(results)
    figure, panels = _panels(title, list(detectors), 1.9)
    for axes, part in zip(panels, detectors.values(), strict=True):
        seeds = _seeds(part)
        require(
            all("words" in seed.rows[0] for seed in seeds),
            "This run recorded no lengths. Use `evaluate`, and plot with --on.",
        )
        words, scores, gold = np.hstack([[s["words"], s["score"], s["gold"]] for s in seeds])
        for side, chosen in (("human", gold == HUMAN), ("machine", gold != HUMAN)):
            order = np.flatnonzero(chosen)[np.argsort(words[chosen], kind="stable")]
            bins = np.array_split(order, np.clip(len(order) // 20, 1, 8)) if len(order) else []
            spreads = [np.percentile(scores[rows], [50, 10, 90]) for rows in bins]
            _band(axes, [max(1, np.median(words[rows])) for rows in bins], spreads, side)
        are_shares = ((scores >= 0) & (scores <= 1)).all()
        axes.set(ylim=(-0.02, 1.02) if are_shares else None, xlabel="Words", ylabel="Score")
        _log_x(axes, (1, 2, 5))
    figure.legend(handles=panels[0].lines, loc=_BELOW, ncols=2, title="Median, and middle 80%")
    return figure


def confusion(title: str, results: Results) -> Figure:
    """Counts, shaded by their share of the true class. With several seeds, the mean count."""
    detectors, results = (
        {},
        Results(s for s in results.where("metric", "accuracy") if s.value is not None),
    )
    require(results, "A confusion matrix needs labels. Evaluate with --threshold.")
    for label, part in _by_label(results).items():
        seeds = list(map(str, part.distinct("seed")))
        detectors[f"{label}, mean of seeds {', '.join(seeds)}" if seeds[1:] else label] = part
    classes = max(len(scoring.evaluation.task.classes) for scoring in results.distinct("scoring"))
    figure, panels = _panels(title, list(detectors), min(2.9, 1.3 + 0.27 * classes))
    for axes, part in zip(panels, detectors.values(), strict=True):
        names = [_text(name, 14) for name in part[0].scoring.evaluation.task.classes]
        by_seed = [confusion_matrix(s["gold"], s["label"], len(names)) for s in _seeds(part)]
        counts = np.mean(by_seed, axis=0)
        texts = [[f"{count:,.1f}".removesuffix(".0") for count in row] for row in counts]
        shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
        _heat(axes, shares, texts, names, names, is_slanted=len(names) > 3)
        axes.set(xlabel="Predicted", ylabel="True")
    return figure


def learning(title: str, results: Results, name: str | None) -> Figure:
    evaluation = results[0].scoring.evaluation
    metric = evaluation.metric(name, "--metric") if name else evaluation.headline
    scored = (one for one in results.where("metric", metric.name) if one.value is not None)
    results = Results(one for one in scored if not one.detector.is_ready_made)
    require(results, f"No run has a value for {metric.title} there.")
    curves = _by_label(results, without="train rows")
    require(
        any(len(curve.by("detector")) > 1 for curve in curves.values()),
        "A learning curve needs runs of several sizes: sweep dataset.train_limit=100,300,1000.",
    )
    figure, axes = _one_panel(title, curves)
    for label, curve in curves.items():
        points = {
            system.settings[TRAIN_ROWS]: [cell.mean, *(cell.interval or [cell.mean] * 2)]
            for system, cell in curve.by("detector").items()
            if cell.mean is not None
        }
        sizes = sorted(points)
        _band(axes, sizes, metric.scale * np.array([points[size] for size in sizes]), label)
    axes.set(xlabel="Training rows", ylabel=metrics_text([metric]))
    sizes = [system.settings[TRAIN_ROWS] for system in results.distinct("detector")]
    _log_x(axes, (1, 2, 5) if max(sizes) / min(sizes) < 40 else (1,))
    figure.legend(loc=_BELOW, title="With 95% intervals")
    return figure


def transfer(matrix: Matrix) -> Figure:
    """Darker is better, also in a column whose metric is an error rate."""
    columns, datasets = matrix.columns, {system.trained_on for system in matrix.systems}
    require(columns, "No evaluation has a score: each detector was trained on all its rows.")
    across = [_text(header(column, columns)) for column in columns]
    down = list(map(_text, full_labels(matrix.systems).values()))
    needed = 0.34 * len(across) + 0.062 * max(map(len, down)) + 0.35
    width = _COLUMN if needed <= _COLUMN else max(_PAGE, needed)
    height = 0.24 * len(down) + 0.05 * max(map(len, across)) + 0.55
    figure = Figure((width, height), layout="constrained")
    by_column = [score_texts(column, with_intervals=False, missing="-") for column in columns]
    texts = np.transpose(by_column).tolist()
    _heat(figure.subplots(), np.transpose(list(map(_shades, columns))), texts, across, down)
    trained = f", trained on {min(datasets)}" if len(datasets) == 1 and min(datasets) else ""
    starred = "; * is without trained rows" if any("*" in "".join(row) for row in texts) else ""
    title = f"{metrics_text(c.metric for c in columns)}{trained}; darker is better{starred}"
    figure.suptitle(_text(title, int(16 * width)))
    return figure


def attacks(title: str, names: Sequence[str], rates: Mapping[str, Any]) -> Figure:
    """A row for each attack. `rates` has, for each detector and row, a value and its two bounds."""
    height = 0.75 + 0.15 * len(rates) + len(names) * max(0.17, 0.06 * len(rates))
    figure = Figure((_COLUMN, height), layout="constrained")
    axes = figure.add_subplot(xlabel=title, xlim=(-2, 102), ylim=(len(names) - 0.5, -0.5))
    for number, (label, points) in enumerate(rates.items()):
        values, lows, highs = 100 * np.array(points, float).T
        at = np.arange(len(names)) + 0.7 * ((number + 0.5) / len(rates) - 0.5)
        (dots,) = axes.plot(values, at, linestyle="", markersize=2.5, label=_text(label))
        axes.hlines(at, lows, highs, dots.get_color(), linewidth=0.6)
    axes.set_yticks(range(len(names)), list(map(_text, names)), size=7)
    axes.set_yticks(np.arange(len(names)) + 0.5, minor=True)
    axes.tick_params(axis="y", which="both", length=0)
    axes.grid(axis="y", which="minor", color="0.9", linewidth=0.5)
    figure.legend(loc=_BELOW, title="With 95% intervals")
    return figure


def _by_label(results: Results, without: str = "") -> dict[str, Results]:
    labels = full_labels(results.distinct("detector"), without)
    return {
        label: Results(score for score in results if labels[score.detector] == label)
        for label in dict.fromkeys(labels.values())
    }


def _seeds(results: Results) -> list[StoredRows]:
    return [scoring.rows() for scoring in results.distinct("scoring")]


def _shades(column: Column) -> np.ndarray:
    """From 0, no better than chance, to 1."""
    values = np.array([cell.mean for cell in column.cells], float)
    if np.isinf(column.metric.highest):
        return np.asarray(1 - values / max(np.nanmax(values), 1e-9))
    merit = values if column.metric.sign > 0 else 1 - values
    return 2 * merit - 1 if column.metric.name in ("auroc", "balanced_accuracy", "fpr") else merit


def _heat(
    axes: Any,
    shades: np.ndarray,
    texts: list[list[str]],
    across: list[str],
    down: list[str],
    is_slanted: bool = True,
) -> None:
    axes.pcolormesh(shades, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    for (row, column), shade in np.ndenumerate(shades):
        style = {"ha": "center", "va": "center", "color": "white" if shade > 0.6 else "black"}
        axes.text(column + 0.5, row + 0.5, texts[row][column], size=7, **style)
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_slanted else {}
    axes.set_xticks(np.arange(len(across)) + 0.5, across, size=7, **slant)
    axes.set_yticks(np.arange(len(down)) + 0.5, down, size=7)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _band(axes: Any, at: Sequence[float], points: Any, label: str) -> None:
    """Each point is a value and its two bounds."""
    values, lows, highs = np.reshape(points, (-1, 3)).T
    (line,) = axes.plot(at, values, label=_text(label))
    axes.fill_between(at, lows, highs, color=line.get_color(), alpha=0.15, linewidth=0)


def _sides(seed: StoredRows) -> tuple[np.ndarray, np.ndarray]:
    scores, is_human = np.asarray(seed.predictions().scores), seed["gold"] == HUMAN
    require(0 < is_human.sum() < len(scores), "A ROC curve needs human and machine rows.")
    return np.sort(scores[is_human])[::-1], np.sort(scores[~is_human])


def _recalls(humans: np.ndarray, machines: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Above the lowest threshold that at most each share of the humans exceed."""
    thresholds = np.append(humans, -np.inf)[(rates * len(humans) + 1e-9).astype(int)]
    return np.asarray(1 - machines.searchsorted(thresholds, side="right") / len(machines))


def _text(text: str, width: int = 42) -> str:
    # matplotlib leaves out of a legend any label that starts with an underscore.
    return fill(printable(text), width).replace("_", " _", text.startswith("_"))


def _one_panel(title: str, labels: Mapping[str, Results]) -> tuple[Figure, Any]:
    """With room for a legend below."""
    lines = sum(_text(label).count("\n") + 1 for label in labels)
    figure = Figure((_COLUMN, 2.35 + 0.15 * lines), layout="constrained")
    axes = figure.add_subplot(title=_text(title))
    axes.grid(color="0.92", linewidth=0.5)
    return figure, axes


def _panels(title: str, labels: list[str], height: float) -> tuple[Figure, list[Any]]:
    across = 1 if len(labels) == 1 else 2 if len(labels) in (2, 4) or height > 2.2 else 3
    down = -(-len(labels) // across)
    figure = Figure((_COLUMN if across == 1 else _PAGE, 0.5 + height * down), layout="constrained")
    figure.suptitle(_text(title, 42 * min(across, 2)))
    titles = enumerate((_text(label, 30) for label in labels), start=1)
    return figure, [figure.add_subplot(down, across, place, title=text) for place, text in titles]


def _log_x(axes: Any, steps: tuple[int, ...]) -> None:
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=steps))
    axes.xaxis.set_major_formatter(_PLAIN)
    axes.xaxis.set_minor_formatter(NullFormatter())
