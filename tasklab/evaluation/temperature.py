"""Temperature scaling (Guo et al., 2017)."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax


def fit_sharpness(logits: np.ndarray, labels: np.ndarray) -> float:
    """The factor for the logits, 1 / temperature, under which the labels are likeliest."""
    # Platt's softened targets: without them, rows that are all right would ask for certainty.
    doubt = 1 / (len(labels) + 2)
    targets = np.full(logits.shape, doubt / (logits.shape[1] - 1))
    targets[np.arange(len(labels)), labels] = 1 - doubt

    def loss(exponent: float) -> float:
        return float(-(targets * log_softmax(np.exp(exponent) * logits, axis=1)).sum())

    return float(np.exp(minimize_scalar(loss, bounds=(-7, 7), method="bounded").x))
