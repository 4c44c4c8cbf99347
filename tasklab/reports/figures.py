"""Figures that read at the width of a paper's column, in grey, and to the colour-blind."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from textwrap import fill
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from tasklab.data.task import HUMAN
from tasklab.errors import require
from tasklab.evaluation.metrics import confusion_matrix
from tasklab.evaluation.tasks.base import Metric
from tasklab.reports.matrix import Matrix
from tasklab.reports.scored import Scored, Seeds, interval, mean
from tasklab.util.console import printable

# In inches, as in ACL's template.
_COLUMN, _PAGE = 3.03, 6.3
# Okabe and Ito's, without their yellow. Each comes with a line and a marker of its own.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#000000", "#E69F00", "#56B4E9")
_LINES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
_MARKERS = "osD^vP"
_STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "savefig.dpi": 300,
    "pdf.fonttype": 42,  # Publishers refuse Type 3.
    "text.parse_math": False,  # A name with dollar signs stays text.
}
_PLAIN = FuncFormatter(lambda value, _: f"{value:,.0f}" if value >= 10 else f"{value:g}")


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE):
        yield


def roc(title: str, curves: Mapping[str, Seeds]) -> Figure:
    """With several seeds, the mean recall at each rate."""
    figure, axes = _with_legend(title, curves)
    sides = {label: list(map(_sides, seeds)) for label, seeds in curves.items()}
    humans = max(len(human) for pairs in sides.values() for human, _ in pairs)
    rates = np.unique(np.r_[np.geomspace(1, humans, 400).round(), humans]) / humans
    for (label, pairs), style in zip(sides.items(), _styles(), strict=False):
        recalls = np.mean([_recalls(*pair, rates) for pair in pairs], axis=0)
        auroc = mean(curves[label], "auroc")
        name = label if auroc is None else f"{label} ({100 * auroc:.1f})"
        axes.step(
            100 * rates, 100 * recalls, where="post", label=_text(name), **style | {"marker": ""}
        )
    axes.plot(100 * rates, 100 * rates, color="0.75", linewidth=0.6, zorder=0)
    axes.set(xlabel="Human texts flagged, %", ylabel="Machine texts caught, %")
    axes.set(xscale="log", xlim=(100 / humans, 100), ylim=(0, 101))
    _plain_ticks(axes, (1,))
    _legend(figure, "AUROC in brackets")
    return figure


def length(title: str, curves: Mapping[str, Seeds]) -> Figure:
    """For each detector, the median and the middle 80% of each side's scores."""
    figure, panels = _panels(title, list(curves), 1.9)
    for axes, seeds in zip(panels, curves.values(), strict=True):
        rows = [row for scored in seeds for row in scored.rows]
        require(
            "words" in rows[0], "This run recorded no lengths. Use `evaluate`, and plot with --on."
        )
        words, scores, gold = (np.array([r[k] for r in rows]) for k in ("words", "score", "gold"))
        for (side, chosen), style in zip(
            (("human", gold == HUMAN), ("machine", gold != HUMAN)), _styles(), strict=False
        ):
            if chosen.any():
                order = np.flatnonzero(chosen)[np.argsort(words[chosen], kind="stable")]
                bins = np.array_split(order, min(8, max(1, len(order) // 20)))
                at = [max(1, np.median(words[part])) for part in bins]
                low, middle, high = np.transpose(
                    [np.percentile(scores[p], [10, 50, 90]) for p in bins]
                )
                axes.plot(at, middle, label=side, **style)
                axes.fill_between(at, low, high, color=style["color"], alpha=0.18, linewidth=0)
        axes.set(xscale="log", ylim=(-0.02, 1.02), xlabel="Words", ylabel="Score")
        _plain_ticks(axes, (1, 2, 5))
    handles, labels = panels[0].get_legend_handles_labels()
    figure.legend(
        handles, labels, loc="outside lower center", ncols=2, title="Median, and middle 80%"
    )
    return figure


def confusion(title: str, curves: Mapping[str, Seeds]) -> Figure:
    """Counts, shaded by their share of the true class. Of several seeds, the first."""
    classes = max(len(seeds[0].evaluation.task.classes) for seeds in curves.values())
    figure, panels = _panels(title, list(curves), min(2.9, 1.3 + 0.27 * classes))
    for axes, (scored, *_) in zip(panels, curves.values(), strict=True):
        names = [_text(name, 14) for name in scored.evaluation.task.classes]
        gold, labels = (np.array([row[key] for row in scored.rows]) for key in ("gold", "label"))
        counts = confusion_matrix(gold, labels, len(names))
        shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
        _heat(
            axes, shares, [[f"{n:,}" for n in row] for row in counts], names, names, len(names) > 3
        )
        axes.set(xlabel="Predicted", ylabel="True")
    return figure


def learning(
    title: str, curves: Mapping[str, Mapping[int, Seeds]], name: str, metric: Metric
) -> Figure:
    figure, axes = _with_legend(title, curves)
    for (label, points), style in zip(curves.items(), _styles(), strict=False):
        sizes = sorted(size for size in points if mean(points[size], name) is not None)
        values = [mean(points[size], name) or 0 for size in sizes]
        bounds = [
            interval(points[size], name) or [v, v] for size, v in zip(sizes, values, strict=True)
        ]
        axes.plot(sizes, metric.scale * np.array(values), label=_text(label), **style)
        if sizes:
            low, high = metric.scale * np.transpose(bounds)
            axes.fill_between(sizes, low, high, color=style["color"], alpha=0.12, linewidth=0)
    unit = "%" if metric.scale == 100 else "words"
    axes.set(
        xscale="log",
        xlabel="Training rows",
        ylabel=f"{metric.title[0].upper()}{metric.title[1:]}, {unit}",
    )
    low, high = axes.get_xlim()
    _plain_ticks(axes, (1, 2, 5) if high / low < 60 else (1,))
    _legend(figure, "With 95% intervals")
    return figure


def transfer(matrix: Matrix, metrics: Sequence[str]) -> Figure:
    """Darker is better, also in a column whose metric is an error rate."""
    parts, rows = list(matrix.parts(metrics)), range(len(matrix.entries))
    require(parts, "No evaluation has a score: each detector was trained on all its rows.")
    titles = [metric.title for _, _, metric in parts]
    usual = max(titles, key=titles.count)
    values = np.array(
        [[mean(c.cells.get(r, ()), name) for c, name, _ in parts] for r in rows], float
    )
    shades = np.column_stack(
        [_merit(v, n, m) for v, (_, n, m) in zip(values.T, parts, strict=True)]
    )
    cells = [
        [
            "-" if np.isnan(v) else m.show(v) + c.star(r)
            for v, (c, _, m) in zip(row, parts, strict=True)
        ]
        for r, row in enumerate(values)
    ]
    across = [_text(c.data if m.title == usual else f"{c.data} ({m.title})") for c, _, m in parts]
    pairs = zip(matrix.labels["name"], matrix.labels["trained on"], strict=True)
    is_one_source = len(set(matrix.labels["trained on"])) == 1
    down = [_text(name if is_one_source else f"{name} | {on}") for name, on in pairs]
    needed = 0.34 * len(parts) + 0.062 * max(map(len, down)) + 0.35
    height = 0.24 * len(down) + 0.05 * max(map(len, across)) + 0.55
    figure = Figure(
        (_COLUMN if needed <= _COLUMN else max(_PAGE, needed), height), layout="constrained"
    )
    axes = figure.subplots()
    _heat(axes, shades, cells, across, down, True)
    trained = f", trained on {matrix.labels['trained on'][0]}" if is_one_source else ""
    starred = "; * is without trained rows" if any("*" in "".join(row) for row in cells) else ""
    title = f"{usual[0].upper()}{usual[1:]}{trained}; darker is better{starred}"
    figure.suptitle(_text(title, int(16 * figure.get_figwidth())), size=8)
    return figure


def _merit(values: np.ndarray, name: str, metric: Metric) -> np.ndarray:
    """From 0, no better than chance, to 1."""
    if metric.scale == 1:
        return np.asarray(1 - values / max(np.nanmax(values), 1e-9))
    merit = values if metric.sign > 0 else 1 - values
    return np.asarray(
        (2 * merit - 1).clip(min=0) if name in ("auroc", "balanced_accuracy", "fpr") else merit
    )


def _heat(
    axes: Any,
    shades: np.ndarray,
    cells: list[list[str]],
    across: list[str],
    down: list[str],
    slanted: bool,
) -> None:
    axes.pcolormesh(
        np.ma.masked_invalid(shades),
        cmap="Blues",
        vmin=0,
        vmax=1,
        edgecolors="white",
        linewidth=0.5,
    )
    for (row, column), shade in np.ndenumerate(shades):
        colour = "white" if shade > 0.6 else "black"
        axes.text(
            column + 0.5,
            row + 0.5,
            cells[row][column],
            ha="center",
            va="center",
            color=colour,
            size=7,
        )
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    axes.set_xticks(np.arange(len(across)) + 0.5, across, size=7, **slant)
    axes.set_yticks(np.arange(len(down)) + 0.5, down, size=7)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _sides(scored: Scored) -> tuple[np.ndarray, np.ndarray]:
    scores, gold = (np.array([row[key] for row in scored.rows]) for key in ("score", "gold"))
    require(0 < (gold == HUMAN).sum() < len(gold), "A ROC curve needs human and machine rows.")
    return np.sort(scores[gold == HUMAN])[::-1], np.sort(scores[gold != HUMAN])


def _recalls(humans: np.ndarray, machines: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Above the lowest threshold that at most each share of the humans exceed."""
    thresholds = np.append(humans, -np.inf)[(rates * len(humans) + 1e-9).astype(int)]
    return np.asarray(1 - machines.searchsorted(thresholds, side="right") / len(machines))


def _styles() -> Iterator[dict[str, Any]]:
    for colour, line, marker in zip(cycle(_COLOURS), cycle(_LINES), cycle(_MARKERS)):
        yield {"color": colour, "linestyle": line, "marker": marker}


def _text(text: str, width: int = 42) -> str:
    # matplotlib leaves out of a legend any label that starts with an underscore.
    return fill(printable(text), width).replace("_", " _", text.startswith("_"))


def _with_legend(title: str, labels: Mapping[str, Any]) -> tuple[Figure, Any]:
    lines = sum(_text(label).count("\n") + 1 for label in labels)
    figure = Figure((_COLUMN, 2.35 + 0.15 * lines), layout="constrained")
    axes = figure.subplots()
    axes.set_title(_text(title))
    axes.grid(color="0.92", linewidth=0.5)
    return figure, axes


def _legend(figure: Figure, title: str) -> None:
    figure.legend(loc="outside lower center", title=title, title_fontsize=7, handlelength=3)


def _panels(title: str, labels: list[str], height: float) -> tuple[Figure, list[Any]]:
    across = 1 if len(labels) == 1 else 2 if len(labels) in (2, 4) or height > 2.2 else 3
    down = -(-len(labels) // across)
    figure = Figure((_COLUMN if across == 1 else _PAGE, 0.5 + height * down), layout="constrained")
    figure.suptitle(_text(title, 42 * min(across, 2)), size=8)
    panels = [figure.add_subplot(down, across, place + 1) for place in range(len(labels))]
    for axes, label in zip(panels, labels, strict=True):
        axes.set_title(_text(label, 30))
    return figure, panels


def _plain_ticks(axes: Any, steps: tuple[int, ...]) -> None:
    axes.xaxis.set_major_locator(LogLocator(subs=steps))
    axes.xaxis.set_major_formatter(_PLAIN)
    axes.xaxis.set_minor_formatter(NullFormatter())
