"""What extractors that run frozen models share: finding the models, and measuring texts once."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np

from tasklab.context import current
from tasklab.data.rows import Dataset, column, numbers
from tasklab.data.task import HUMAN
from tasklab.features import BaseExtractor
from tasklab.models import devices
from tasklab.models.engine import TokenScorer
from tasklab.models.hub import MODEL, REVISION, Snapshot, fetch_model
from tasklab.models.pretrained import PRECISION, load_snapshot, save_snapshot
from tasklab.models.statistics import statistic
from tasklab.util.files import read_json, write_json
from tasklab.util.settings import setting, whole
from tasklab.util.texts import per_text

Wanted = dict[str, tuple[str, str | None]]
"""For each setting that names a model, such as `lm.model`: the name and the revision."""

PREFIX = partial(setting, "", 'Text to put before every input, such as `"query: "`.', shown=True)
MAX_TOKENS = partial(
    setting, meaning="For a language model: the most tokens it reads at once.", rule=whole(4)
)
STRIDE = partial(
    setting,
    meaning="Read a long text in windows this many tokens apart. If unset, it is truncated.",
)
_FILE = "fitted_with.json"


class Pretrained(BaseExtractor):
    node: ClassVar[str]
    """What stands before its keys: `lm` in `lm.model`."""
    uses_gpu = True
    runs_pretrained = True
    on_tensor_cores = "bfloat16"
    """What `precision=auto` means there."""
    _saved_snapshots: dict[str, Snapshot] | None = None
    keeps_float32 = True
    """On every CPU, if it was fitted in that, so that a saved detector keeps its scores."""
    _fitted_with: str | None = None

    def prepare(self) -> dict[str, Any]:
        """What stands in a run's hash for each name and its revision."""
        identity = {"precision": self._precision}
        for key, snapshot in self._snapshots().items():
            setting = key.partition(".")[2]
            revision = "revision" if setting == "model" else f"{setting}_revision"
            identity[revision] = snapshot.revision
            if snapshot.is_local:
                identity[setting] = "local folder"
        return identity

    def _wanted(self) -> Wanted:
        return {f"{self.node}.model": (vars(self)["model"], vars(self)["revision"])}

    def _snapshots(self) -> dict[str, Snapshot]:
        wanted = self._wanted().items()
        return self._saved_snapshots or {key: fetch_model(*named, key) for key, named in wanted}

    @property
    def _snapshot(self) -> Snapshot:
        """The first model, which is often the only one."""
        return next(iter(self._snapshots().values()))

    @property
    def _precision(self) -> str:
        if (asked := str(vars(self)["precision"])) != "auto":
            return asked
        if devices.has_tensor_cores():
            return self.on_tensor_cores
        is_kept = self.keeps_float32 and self._fitted_with == "float32"
        return "bfloat16" if devices.has_bfloat16() and not is_kept else "float32"

    @property
    def predicts_in_bfloat16(self) -> bool:
        """Or did when it was saved."""
        return "bfloat16" in (self._precision, self._fitted_with)

    def save(self, folder: Path) -> None:
        super().save(folder)
        write_json(folder / _FILE, {"precision": self._precision})
        for key, snapshot in self._snapshots().items():
            save_snapshot(snapshot, folder / key)

    def load(self, folder: Path) -> None:
        super().load(folder)
        # Up to 0.2.0, nothing was noted, and `auto` was float32 on a CPU.
        is_noted = (folder / _FILE).exists()
        self._fitted_with = read_json(folder / _FILE)["precision"] if is_noted else "float32"
        self._saved_snapshots = {
            key: load_snapshot(name, folder / key, key) for key, (name, _) in self._wanted().items()
        }


BASE, INSTRUCT = "HuggingFaceTB/SmolLM2-135M", "HuggingFaceTB/SmolLM2-135M-Instruct"

Value = TypeVar("Value")


@dataclass(kw_only=True)
class LanguageModels(Pretrained):
    precision: str = PRECISION()
    max_tokens: int = MAX_TOKENS(256)
    stride: int | None = STRIDE(None)

    # The statistics rest on ranks and small differences, which bfloat16 would blur.
    on_tensor_cores = "tf32"

    def prepare(self) -> dict[str, Any]:
        self._scorer().check()
        return super().prepare()

    def _scorer(self) -> TokenScorer:
        partner = self._snapshots().get(f"{self.node}.partner")
        reading = self._precision, self.max_tokens, self.stride
        return TokenScorer(self._snapshot, self.node, partner, *reading)

    def _once(
        self, measure: Callable[[list[str]], Iterable[Value]], texts: Sequence[str]
    ) -> list[Value]:
        """The folds share what a method measures under the same settings and models."""
        name = repr([self, self._snapshots(), self._precision]), measure.__name__
        return per_text(name, texts, measure)


@dataclass(kw_only=True)
class OneModel(LanguageModels):
    model: str = MODEL(BASE)
    revision: str | None = REVISION()


@dataclass(kw_only=True)
class ModelPair(OneModel):
    partner: str = setting(INSTRUCT, "The second model, for statistics that compare two.")
    partner_revision: str | None = REVISION()

    def _needs_partner(self) -> bool:
        return True

    def _wanted(self) -> Wanted:
        partner = {f"{self.node}.partner": (self.partner, self.partner_revision)}
        return super()._wanted() | (partner if self._needs_partner() else {})


def statistic_names(statistics: Iterable[str]) -> list[str]:
    """One for each value that `summarise` gives."""
    widths = ((name, statistic(name).width) for name in statistics)
    return [
        f"{name} {n + 1}" if width > 1 else name for name, width in widths for n in range(width)
    ]


class Measured(OneModel):
    """Values that are measured once for each text, and may be undefined for some.

    An undefined value becomes the median human's, so that a lack of evidence flags no one.
    """

    state_file = "typical.json"

    def fit(self, rows: Dataset) -> None:
        values = np.stack(self._once(self._tallied, column(rows, "text")))
        humans = np.ma.masked_invalid(values[numbers(rows, "label") == HUMAN])
        self._state = np.ma.median(humans, axis=0).filled(0).tolist()

    def transform(self, texts: Sequence[str]) -> np.ndarray:
        return self._filled(self._once(self._tallied, texts))

    def unfilled(self, texts: Sequence[str]) -> np.ndarray:
        """With NaN where a value is undefined. It needs no `fit`."""
        return np.stack(self._measure(list(texts)))

    def _measure(self, texts: list[str]) -> list[np.ndarray]:
        """A row for each text, with NaN where a value is undefined."""
        raise NotImplementedError

    def _tallied(self, texts: list[str]) -> list[np.ndarray]:
        rows = self._measure(texts)
        current().tally(
            f"{self.node}: texts too short for a statistic, which is undefined and taken to be "
            "the median human's",
            [text for text, row in zip(texts, rows, strict=True) if np.isnan(row).any()],
        )
        return rows

    def _filled(self, rows: list[np.ndarray]) -> np.ndarray:
        return np.where(np.isnan(rows), self._state, rows)


def mean_and_spread(values: np.ndarray) -> list[list[float]]:
    """Of each column, over the rows where it is defined."""
    defined = np.ma.masked_invalid(values)
    return [defined.mean(axis=0).filled(0).tolist(), defined.std(axis=0).filled(0).tolist()]


def standardised(values: np.ndarray, means: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """0, which flags no one, where a value is undefined or where the humans did not vary."""
    is_known = (spreads > 1e-9) & ~np.isnan(values)
    return np.asarray(np.divide(values - means, spreads, np.zeros_like(values), where=is_known))
