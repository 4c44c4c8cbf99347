"""The keys that a search varies, and those that it fixes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from optuna import Trial

from tasklab.errors import UserError, first_line, require
from tasklab.experiment.hydra_internals import Range, values_of


@dataclass(frozen=True)
class Space:
    keys: Mapping[str, Range | list[str]]

    @classmethod
    def of(cls, params: Mapping[str, Any] | None, arguments: Sequence[str]) -> "Space":
        """The command line wins over the search's own ranges."""
        return cls(values_of([*(f"{k}={v}" for k, v in (params or {}).items()), *arguments]))

    @property
    def searched(self) -> dict[str, Range | list[str]]:
        return {k: v for k, v in self.keys.items() if isinstance(v, Range) or len(v) > 1}

    def size(self) -> int:
        """How many combinations a grid has."""
        sizes = []
        for key, values in self.searched.items():
            if isinstance(values, list):
                sizes.append(len(values))
                continue
            require(values.step, f"The grid sampler needs {key} as a range or choices.")
            sizes.append(int(round((values.high - values.low) / (values.step or 1), 9)) + 1)
        return math.prod(sizes)

    def suggest(self, trial: Trial) -> None:
        for key, values in self.searched.items():
            try:
                _suggest(trial, key, values)
            except ValueError as error:
                raise UserError(f"{key} cannot be searched so ({first_line(error)}).") from error

    def overrides(self, chosen: Mapping[str, Any]) -> list[str]:
        fixed = {k: v[0] for k, v in self.keys.items() if isinstance(v, list) and len(v) == 1}
        return [f"{key}={value}" for key, value in (fixed | dict(chosen)).items()]

    def variants(self, *, with_ranges: bool) -> list[list[str]]:
        """Jobs that between them name every choice, such as each group, model or file."""
        listed = {k: v for k, v in self.searched.items() if isinstance(v, list)}
        first: dict[str, Any] = {key: values[0] for key, values in listed.items()}
        if with_ranges:
            first |= {k: v.low for k, v in self.searched.items() if isinstance(v, Range)}
        others = [{key: value} for key, values in listed.items() for value in values[1:]]
        return [self.overrides(first | other) for other in [{}, *others]]


def _suggest(trial: Trial, key: str, values: Range | list[str]) -> None:
    if isinstance(values, list):
        trial.suggest_categorical(key, values)
    elif all(type(bound) is int for bound in (values.low, values.high, values.step or 1)):
        step = int(values.step or 1)
        trial.suggest_int(key, int(values.low), int(values.high), step=step, log=values.log)
    else:
        trial.suggest_float(key, values.low, values.high, step=values.step, log=values.log)
