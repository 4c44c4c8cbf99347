"""Fetching an experiment's data and models without running it."""

from pathlib import Path

from tasklab.context import using
from tasklab.errors import UserError
from tasklab.experiment.configs import compose_config
from tasklab.experiment.plan import make_plan


def download(overrides: list[str], config_dir: Path | None = None) -> None:
    """With only the dataset's keys, it fetches the data, and not the default experiment's model."""
    plan = make_plan(compose_config(overrides, config_dir), config_dir=config_dir)

    def fetch_data() -> None:
        getattr(plan.source, "download", plan.source.load)()

    only_data = all(word.lstrip("+").startswith("dataset") for word in overrides)
    # A login node has no GPU to check the trainer's settings against.
    with using(**plan.context() | {"trainer": {}}):
        problems = []
        # One host being down is no reason to leave what the other has.
        for fetch in [fetch_data] if only_data else [fetch_data, plan.detector.describe]:
            try:
                fetch()
            except UserError as problem:
                problems.append(str(problem))
    if problems:
        raise UserError("\n".join(problems))
