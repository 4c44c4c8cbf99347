"""Seeding the libraries' global generators."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from tasklab.util.hashing import text_key


def seed_libraries(seed: int) -> None:
    """For users' components, and so that a fit does not depend on which fits ran before it."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    # A run that may use torch has imported it by now. A classical one is spared the seconds.
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


@contextmanager
def generators_restored() -> Iterator[None]:
    """Leave the caller's global generators as they were."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    # Importing torch only to ask would cost a classical detector seconds.
    torch = sys.modules.get("torch")
    cpu_state = torch and torch.get_rng_state()
    gpu_states = torch.cuda.get_rng_state_all() if torch and torch.cuda.is_initialized() else None
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
        if torch:
            torch.set_rng_state(cpu_state)
            if gpu_states:
                torch.cuda.set_rng_state_all(gpu_states)
            else:
                torch.cuda.manual_seed_all(torch.initial_seed())
        elif "torch" in sys.modules:
            sys.modules["torch"].seed()


def random_for(text: str, seed: int) -> random.Random:
    """Choices that follow from a text and the seed, and not from the other texts."""
    return random.Random(text_key(f"{seed} {text}"))
