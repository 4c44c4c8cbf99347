"""The accuracies, in percent, that Wei (2024) published in tables 1 to 4."""

from collections.abc import Mapping
from typing import Any

# Subtask A in 5-fold CV and on test, then subtask B in 5-fold CV and on test.
PUBLISHED: dict[str, tuple[float, ...]] = {
    "GloVe 100d": (75.6, 59.6, 46.5, 31.3),
    "GloVe 200d": (78.2, 61.4, 47.9, 32.9),
    "GloVe 300d": (79.7, 62.1, 49.3, 34.6),
    "2-gram": (79.1, 60.3, 47.9, 31.5),
    "3-gram": (81.4, 61.4, 48.7, 33.3),
    "4-gram": (80.5, 61.7, 49.3, 33.2),
    "5-gram": (82.1, 61.4, 48.7, 33.9),
    "SBERT H=1": (84.1, 66.3, 52.6, 38.1),
    "SBERT H=2": (82.1, 65.6, 52.7, 37.5),
    "SBERT H=3": (82.7, 65.8, 51.5, 36.7),
    "SBERT H=4": (83.6, 65.8, 50.7, 37.1),
    "SBERT+GloVe": (85.4, 68.1, 53.2, 38.9),
    "SBERT+5-gram": (86.7, 67.3, 54.1, 38.3),
    "RoBERTa": (93.8, 73.6, 63.1, 48.6),
}
_COLUMNS: dict[str, slice] = {"subtask_a": slice(0, 2), "subtask_b": slice(2, 4)}


def published(track: str, method: str | None) -> tuple[float, ...] | None:
    """The CV and the test accuracy, if the paper has them."""
    if method is None or method not in PUBLISHED or track not in _COLUMNS:
        return None
    return PUBLISHED[method][_COLUMNS[track]]


def paper_method(settings: Mapping[str, Any]) -> str | None:
    """The paper's name for a run's method."""
    if settings["head"] == "transformer":
        return "RoBERTa" if settings["head.model"].split("/")[-1] == "roberta-base" else None
    departs = settings.get("glove.source") == "trained" or settings.get("glove.pooling") == "mean"
    if settings["head"] != "mlp" or departs:
        return None
    return {
        "glove": f"GloVe {settings.get('glove.dim')}d",
        "ngram": f"{settings.get('ngram.n')}-gram",
        "sbert": f"SBERT H={settings['head.hidden_layers']}",
        "glove+sbert": "SBERT+GloVe",
        "ngram+sbert": f"SBERT+{settings.get('ngram.n')}-gram",
    }.get("+".join(sorted(settings["features"].split("+"))))
