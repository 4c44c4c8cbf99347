"""Seeding the libraries' global generators."""

import random

import numpy as np


def seed_libraries(seed: int) -> None:
    """For users' components, and so that a fit does not depend on which fits ran before it."""
    import torch

    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    torch.manual_seed(seed)
