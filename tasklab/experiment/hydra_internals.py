"""Every use of `hydra.core`, which Hydra may change from one release to the next."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.core.singleton import Singleton
from hydra.core.utils import JobReturn, JobStatus
from hydra.utils import get_class
from omegaconf import OmegaConf

_GRID_SWEEPER = "hydra_plugins.tasklab_sweepers.GridSweeper"
_PLUGINS = (
    _GRID_SWEEPER,
    "hydra_plugins.tasklab_sweepers.SearchSweeper",
    "hydra_plugins.tasklab_slurm.PatientSlurmLauncher",
)

current_job = HydraConfig.get
state_for_job = Singleton.get_state


def job_overrides() -> list[str]:
    """As they were typed, with their interpolations."""
    return cast(list[str], OmegaConf.to_container(current_job().overrides.task))


def quoted(text: object) -> str:
    """A string as Hydra's override grammar reads it back."""
    return QuotedString(str(text).replace("${", r"\${"), Quote.single).with_quotes()


def is_one_string(override: str) -> bool:
    parsed = OverridesParser.create().parse_override(override)
    return not parsed.is_sweep_override() and isinstance(parsed.value(), str)


def deferred(overrides: list[str], groups: Sequence[str]) -> list[str]:
    """Before a sweep, Hydra checks the keys against the default of each swept group.

    It skips what is swept, so such a key is written as a sweep over its one value.
    """
    parsed = OverridesParser.create().parse_overrides(overrides)
    if not any(one.key_or_group in groups and one.is_sweep_override() for one in parsed):
        return overrides
    return [
        f"{one.key_or_group}=choice({word.partition('=')[2] or quoted('')})"
        if is_node_key(word) and not one.is_sweep_override()
        else word
        for word, one in zip(overrides, parsed, strict=True)
    ]


def is_node_key(override: str) -> bool:
    """Whether it sets a key that a component must have already."""
    return bool(re.match(r"(?!hydra\.)\w+\.[\w.]+=", override))


def distribution_of(override: str) -> Any:
    """Optuna's. A single value is a choice of one, and choices are as they were typed."""
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    parsed = OverridesParser.create().parse_override(override)
    sweep: Any = parsed.value()
    if parsed.is_interval_sweep():
        low, high, step, log = sweep.start, sweep.end, None, "log" in sweep.tags
    elif parsed.is_range_sweep() and not sweep.shuffle:
        # With its end, as Hydra's own Optuna sweeper reads it.
        low, high, step, log = sweep.start, sweep.stop, sweep.step, False
    elif parsed.is_sweep_override():
        return CategoricalDistribution(list(parsed.sweep_string_iterator()))
    else:
        return CategoricalDistribution([parsed.get_value_element_as_str()])
    if all(type(bound) is int for bound in (low, high, step or 1)):
        return IntDistribution(low, high, log, step or 1)
    return FloatDistribution(low, high, log, step)


@contextmanager
def own_hydra() -> Iterator[None]:
    """The caller may be a Hydra application itself."""
    outer = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        yield
    finally:
        GlobalHydra.instance().hydra = outer


def register_plugins() -> None:
    """Hydra finds them in a wheel by itself, but not in an editable install."""
    plugins = Plugins.instance()  # First, since it loads the classes that ours extend anew.
    for target in _PLUGINS:
        plugins.register(get_class(target))


def use_grid_sweeper() -> None:
    """As the default. An override in config.yaml would win over that of a `+search`."""
    keys = {"_target_": _GRID_SWEEPER, "max_batch_size": None, "params": None}
    ConfigStore.instance().store("basic", keys, "hydra/sweeper")


def unscored_job(overrides: list[str]) -> Any:
    """As a failure it would end the sweep before the other jobs are reported."""
    return JobReturn(overrides=overrides, status=JobStatus.COMPLETED, _return_value=math.nan)
