"""The form without a verb: Hydra runs one experiment, or sweeps several."""

import os
import re
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

import hydra

from tasklab.experiment.configs import (
    GROUPS,
    MODULE,
    check_config_dir,
    explained,
    is_agents_run,
    quote_paths,
)
from tasklab.experiment.hydra_internals import deferred, register_plugins, use_grid_sweeper
from tasklab.experiment.sweeps.job import run_job


def main(arguments: Sequence[str]) -> None:
    parser = ArgumentParser(add_help=False, allow_abbrev=False, prog="tasklab")
    parser.add_argument("--config-dir", "-cd", type=Path)
    known, rest = parser.parse_known_args(arguments)
    flags = []
    if known.config_dir:
        check_config_dir(known.config_dir)
        flags = ["--config-dir", str(known.config_dir)]
    if is_agents_run():
        rest = list(map(_from_agent, rest))
    # Hydra's parser refuses a flag that stands between two overrides.
    overrides = [word for word in rest if "=" in word and not word.startswith("-")]
    others = [word for word in rest if word not in overrides]
    overrides = [quote_paths(override) for override in overrides]
    # Otherwise Hydra prints every exception itself, a user's mistake with its traceback.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    register_plugins()
    use_grid_sweeper()
    with explained():
        if any(word in ("-m", "--multirun") or word.startswith("+search=") for word in rest):
            overrides = deferred(overrides, GROUPS)
        sys.argv[1:] = [*overrides, *flags, *others]
        hydra.main(config_path=f"pkg://{MODULE}", config_name="config", version_base="1.3")(
            run_job
        )()


def _from_agent(word: str) -> str:
    """`wandb agent` writes `--key=value`, with Python's spelling of the value."""
    return re.sub(r"=None$", "=null", word.removeprefix("--")) if "=" in word else word
