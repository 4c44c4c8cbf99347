"""Every use of `hydra.core`, which Hydra may change from one release to the next."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.core.singleton import Singleton
from hydra.core.utils import JobReturn, JobStatus

current_job = HydraConfig.get
state_for_job = Singleton.get_state


def quoted(text: object) -> str:
    """A string as Hydra's override grammar reads it back."""
    return QuotedString(str(text).replace("${", r"\${"), Quote.single).with_quotes()


def is_one_string(override: str) -> bool:
    parsed = OverridesParser.create().parse_override(override)
    return not parsed.is_sweep_override() and isinstance(parsed.value(), str)


def first_choices(overrides: list[str], groups: Sequence[str]) -> Iterator[str]:
    """Overrides that let `-m dataset=subtask_a,subtask_b dataset.dir=DIR` start.

    Before a sweep, Hydra checks the keys with each swept group at its default, and the demo has no
    `dir`. In the jobs, the sweep's own values replace these.
    """
    parsed = OverridesParser.create().parse_overrides(overrides)
    if any(override.key_or_group == "search" for override in parsed):
        return  # Optuna would take them as fixed values.
    for override in parsed:
        if override.key_or_group in groups and override.is_choice_sweep():
            yield f"{override.get_key_element()}={next(iter(override.sweep_string_iterator()))}"


@contextmanager
def own_hydra() -> Iterator[None]:
    """The caller may be a Hydra application itself."""
    outer = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        yield
    finally:
        GlobalHydra.instance().hydra = outer


def register(plugin: type) -> None:
    Plugins.instance().register(plugin)


def unscored_job(overrides: list[str]) -> Any:
    """As a failure it would end the sweep before the other jobs are reported."""
    return JobReturn(overrides=overrides, status=JobStatus.COMPLETED, _return_value=math.nan)
