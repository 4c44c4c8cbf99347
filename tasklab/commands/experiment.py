"""The form without a verb: Hydra runs one experiment, or sweeps several."""

import os
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

import hydra

from tasklab.configs import MODULE, check_config_dir, explained, quote_paths
from tasklab.sweeps.job import run_job
from tasklab.sweeps.outcomes import reporting_sweeps
from tasklab.sweeps.slurm import register_launcher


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
    sys.argv[1:] = [*map(quote_paths, overrides), *flags, *(w for w in rest if w not in overrides)]
    # Otherwise Hydra prints every exception itself, a user's mistake with its traceback.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    register_launcher()
    with reporting_sweeps(flags), explained():
        hydra.main(config_path=f"pkg://{MODULE}", config_name="config", version_base="1.3")(
            run_job
        )()
