"""The form without a verb: Hydra runs one experiment, or sweeps several."""

import os
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

import hydra

from tasklab.experiment.configs import GROUPS, MODULE, check_config_dir, explained, quote_paths
from tasklab.experiment.hydra_internals import first_choices
from tasklab.experiment.sweeps.job import run_job
from tasklab.experiment.sweeps.outcomes import reporting_sweeps
from tasklab.experiment.sweeps.slurm import register_launcher


def main(arguments: Sequence[str]) -> None:
    parser = ArgumentParser(add_help=False, allow_abbrev=False, prog="tasklab")
    parser.add_argument("--config-dir", "-cd", type=Path)
    known, rest = parser.parse_known_args(arguments)
    flags = []
    if known.config_dir:
        check_config_dir(known.config_dir)
        flags = ["--config-dir", str(known.config_dir)]
    # Hydra's parser refuses a flag that stands between two overrides.
    overrides = [word for word in rest if "=" in word and not word.startswith("-")]
    others = [word for word in rest if word not in overrides]
    overrides = [quote_paths(override) for override in overrides]
    with explained():
        sys.argv[1:] = [*first_choices(overrides, GROUPS), *overrides, *flags, *others]
    # Otherwise Hydra prints every exception itself, a user's mistake with its traceback.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    register_launcher()
    with reporting_sweeps(flags), explained():
        hydra.main(config_path=f"pkg://{MODULE}", config_name="config", version_base="1.3")(
            run_job
        )()
