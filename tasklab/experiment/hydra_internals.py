"""Every use of `hydra.core`, which Hydra may change from one release to the next."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, cast

from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Quote, QuotedString, RangeSweep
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


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    step: float | None = None
    log: bool = False


def values_of(overrides: Sequence[str]) -> dict[str, Range | list[str]]:
    """For each key, a range, or its values as they are typed. The last mention wins."""
    values: dict[str, Range | list[str]] = {}
    for one in OverridesParser.create().parse_overrides(list(overrides)):
        key, value = one.get_key_element(), one.value()
        if isinstance(value, IntervalSweep):
            values[key] = Range(value.start or 0, value.end or 0, log="log" in value.tags)
        elif isinstance(value, RangeSweep) and not value.shuffle:
            # With its end, as Hydra's own Optuna sweeper reads it.
            values[key] = Range(value.start or 0, value.stop or 0, value.step)
        elif one.is_sweep_override():
            values[key] = list(one.sweep_string_iterator())
        else:
            values[key] = [one.get_value_element_as_str()]
    return values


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
