"""Whether `wandb agent` started this process."""

import os


def is_agents_run() -> bool:
    """The agent has then made a W&B run already, and waits for its metric."""
    return bool(os.environ.get("WANDB_SWEEP_ID") and os.environ.get("WANDB_RUN_ID"))
