"""Seeding the libraries' global generators."""

import random

import numpy as np

from tasklab.support.hashing import text_key


def seed_libraries(seed: int) -> None:
    """For users' components, and so that a fit does not depend on which fits ran before it."""
    import torch

    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    torch.manual_seed(seed)


def random_for(text: str, seed: int) -> random.Random:
    """Choices that follow from a text and the seed, and not from the other texts."""
    return random.Random(text_key(f"{seed} {text}"))
