"""The form without a verb: Hydra runs one experiment, or sweeps several."""

import os
import sys
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from pathlib import Path

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser

from tasklab.experiment.configs import GROUPS, MODULE, check_config_dir, explained, quote_paths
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
        sys.argv[1:] = [*_first_choices(overrides), *overrides, *flags, *others]
    # Otherwise Hydra prints every exception itself, a user's mistake with its traceback.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    register_launcher()
    with reporting_sweeps(flags), explained():
        hydra.main(config_path=f"pkg://{MODULE}", config_name="config", version_base="1.3")(
            run_job
        )()


def _first_choices(overrides: list[str]) -> Iterator[str]:
    """Overrides that let `-m dataset=subtask_a,subtask_b dataset.dir=DIR` start.

    Before a sweep, Hydra checks the keys with each swept group at its default, and the demo has no
    `dir`. In the jobs, the sweep's own values replace these.
    """
    parsed = OverridesParser.create().parse_overrides(overrides)
    if any(override.key_or_group == "search" for override in parsed):
        return  # Optuna would take them as fixed values.
    for override in parsed:
        if override.key_or_group in GROUPS and override.is_choice_sweep():
            yield f"{override.get_key_element()}={next(iter(override.sweep_string_iterator()))}"
