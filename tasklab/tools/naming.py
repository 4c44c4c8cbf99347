"""From what a user names to a detector: a run, a function, a model, an experiment or a file."""

import os
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tasklab.context import current
from tasklab.data.formats.parsers import is_row_file
from tasklab.data.reader import Columns
from tasklab.detectors import components
from tasklab.detectors.base import current_code
from tasklab.detectors.function import Function, FunctionDetector
from tasklab.errors import UserError, first_line, require, suggestion
from tasklab.record.evaluation import Outside
from tasklab.record.run import SHIPPED, Run
from tasklab.reports.systems import find_runs, run_folders
from tasklab.tools import argument
from tasklab.tools.detector import NamedDetector
from tasklab.tools.score_file import NO_TEXTS, ScoreFile
from tasklab.util.files import RESULT
from tasklab.util.hashing import digest

Trust = Collection[str | type] | str
Named = str | Path | Run | Function
Thresholds = Sequence[str | float] | Mapping[str, float]
DETECTOR = "a run, `general`, a zero-shot experiment, MODULE:FUNCTION or hf:MODEL"
_FUNCTION = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.]*")
# For a statistic that is undefined. It lies below any other, and JSON can hold it.
_LOWEST_SCORE = -1e9


@dataclass(kw_only=True)
class DetectorCommand:
    run: Named = argument("DETECTOR", DETECTOR)
    threshold: Thresholds = ()
    trust: Trust = ()
    column: Columns = ()

    @cached_property
    def detector(self) -> NamedDetector:
        first, *others = open_detectors([self.run], self.trust, self.threshold)
        require(not others, f"{self.run} holds several runs. Name the folder of one.")
        require(not isinstance(first, ScoreFile), NO_TEXTS)
        return first


def name_and_rest(word: str) -> tuple[str, str]:
    """`NAME=REST`, unless a file is called that."""
    name, equals, rest = word.partition("=")
    return (name, rest) if equals and name and not os.path.exists(word) else ("", word)


def open_detectors(
    named: Sequence[Named] | Mapping[str, Named], trust: Trust, thresholds: Thresholds
) -> list[NamedDetector]:
    """A folder of runs stands for all of them."""
    opened: list[tuple[str, Any]] = []
    for title, one in named.items() if isinstance(named, Mapping) else map(_titled, named):
        own = list(_opened(one, trust))
        require(not (title and own[1:]), f"{title}= names one row, and {one} holds several runs.")
        opened += [(title, detector) for detector in own]
    open_ones = [(title or one.title, one) for title, one in opened if not isinstance(one, Run)]
    lacking = [name for name, one in open_ones if not one.has_labels]
    candidates = lacking or [name for name, _ in open_ones]
    for name, value in _thresholds(thresholds, list(dict.fromkeys(candidates))):
        namesakes = [one for title, one in open_ones if title == name]
        require(namesakes, f"--threshold: {name} is a run, which has its own, or is absent.")
        for one in namesakes:
            one.threshold = value
    detectors = {}
    for title, one in opened:
        detector = NamedDetector.of_run(one) if isinstance(one, Run) else one.named()
        detector.title, detector.is_renamed = title or detector.title, bool(title)
        detectors[repr([detector.version, detector.outside and detector.title])] = detector
    return list(detectors.values())


def _titled(named: Named) -> tuple[str, Named]:
    if not isinstance(named, str):
        return "", named
    # In `binoculars lm.model=NAME`, the first `=` belongs to a setting.
    first, *others = named.partition("=")[0].split() or [""]
    has_settings = first.startswith("hf:") or (others and first in _experiments())
    return ("", named) if has_settings else name_and_rest(named)


def _experiments() -> list[str]:
    from tasklab.experiment.configs import options, shipped_dir

    return list(options("experiment", shipped_dir()))


def _thresholds(given: Thresholds, lacking: list[str]) -> Iterator[tuple[str, float]]:
    pairs = (
        given.items()
        if isinstance(given, Mapping)
        else (str(g).rpartition("=")[::2] for g in given)
    )
    for name, value in pairs:
        try:
            require(np.isfinite(number := float(value)), f"--threshold cannot be {value}.")
        except ValueError:
            raise UserError(f"--threshold takes a number, or NAME=NUMBER, not {value!r}.") from None
        require(name or lacking, "--threshold: every detector has its own.")
        require(
            name or len(lacking) == 1,
            f"--threshold: say whose it is, as in --threshold {next(iter(lacking), '')}={value}.",
        )
        yield name or lacking[0], number


@dataclass
class _Ready:
    """A function that needs no training, which may yet get a threshold."""

    function: Function
    title: str
    outside: Outside
    threshold: float | None = None
    sign: int = 1
    """-1 where the function negates a statistic, on whose own scale a threshold is given."""
    caveats: list[str] = field(default_factory=list)

    @property
    def has_labels(self) -> bool:
        return self.threshold is not None

    def named(self) -> NamedDetector:
        outside, code = self.outside, self.outside.version
        outside.threshold, outside.version = self.threshold, digest([code, self.threshold])
        above = None if self.threshold is None else self.sign * self.threshold
        scorer = FunctionDetector(self.function, self.title, code, above)
        return NamedDetector(
            name=self.title,
            title=self.title,
            version=[code, self.threshold],
            digest=lambda: code,
            scorer=lambda: scorer,
            outside=outside,
            caveats=self.caveats,
        )


def _opened(named: Named, trust: Trust) -> Iterable[Any]:
    if isinstance(named, Run):
        return [named]
    if callable(named):
        name = getattr(named, "__name__", type(named).__name__)
        return [_of_function(named, name.strip("<>"), f"{getattr(named, '__module__', '')}:{name}")]
    require(isinstance(named, str | os.PathLike), f"A detector is {DETECTOR}, not {named!r}.")
    word, path = os.fspath(named), Path(os.path.expanduser(named))
    if named in SHIPPED or os.path.exists(path / RESULT):
        return [Run(named, trust)]
    if os.path.isdir(path) and run_folders(path):
        return [Run(run.path, trust) for run in find_runs(path)]
    if word.startswith("hf:"):
        from tasklab.experiment.configs import quoted

        model, *settings = [word[3:]] if os.path.exists(word[3:]) else shlex.split(word[3:]) or [""]
        keys = ["features=classifier", "head=untrained", "normalise=false", *settings]
        return [
            _of_experiment(word, Path(model).name, [*keys, f"classifier.model={quoted(model)}"])
        ]
    if os.path.isfile(path) or is_row_file(path.name):
        return [ScoreFile.read(word)]
    if _FUNCTION.fullmatch(word):
        return [_of_function(_imported(word), word, word)]
    return [_by_name(word, trust)]


def _by_name(word: str, trust: Trust) -> Any:
    name, experiments = word.partition(" ")[0], _experiments()
    if name in experiments:
        return _of_experiment(word, word, shlex.split(f"+experiment={word}"))
    try:
        return Run(word, trust)
    except UserError as error:
        raise UserError(f"{error}{suggestion(name, [*SHIPPED, *experiments])}") from None


def _imported(word: str) -> Function:
    from pkgutil import resolve_name

    components.allow_imports_from_here()
    try:
        function: Function = resolve_name(word)
    except (ImportError, AttributeError, SyntaxError) as error:
        raise UserError(
            f"Cannot import {word} ({first_line(error)}). Write MODULE:FUNCTION without `.py`, and "
            "run from the folder that holds your module, or put that folder on PYTHONPATH."
        ) from error
    require(callable(function), f"{word} is not a function.")
    return function


def _of_function(function: Function, title: str, source: str) -> _Ready:
    return _Ready(function, title, Outside("function", source, components.class_digest(function)))


def _of_experiment(source: str, title: str, overrides: list[str]) -> _Ready:
    from tasklab.detectors.pipeline import Pipeline
    from tasklab.experiment.configs import compose_config
    from tasklab.experiment.plan import make_plan
    from tasklab.features.pretrained import Measured
    from tasklab.heads.threshold import Threshold, only_column
    from tasklab.heads.untrained import Untrained

    pipeline = make_plan(compose_config([*overrides, "results_dir=."])).detector
    needs_training = (
        f"{title} needs training. Run `tasklab +experiment={title}`, and name that run."
    )
    if not isinstance(pipeline, Pipeline) or len(pipeline.features.parts) > 1:
        raise UserError(needs_training)
    (part,), head, description = pipeline.features.parts, pipeline.head, pipeline.describe()
    version = digest([description.deciding(), current_code()])
    if isinstance(head, Untrained):
        outside = Outside("classifier", source, version, detector=description)

        def probability(texts: list[str]) -> np.ndarray:
            return head.predict_proba(part.transform(pipeline.prepared(texts)))[:, 1]

        return _Ready(probability, title, outside, threshold=0.5)
    if not (isinstance(head, Threshold) and isinstance(part, Measured)):
        raise UserError(needs_training)
    machine_is = part.machine_is if head.direction == "auto" else head.direction
    require(
        machine_is in ("higher", "lower"),
        f'Say where a machine\'s score lies, as in "{title} head.direction=lower", or train it.',
    )
    sign = 1 if machine_is == "higher" else -1

    def statistic(texts: list[str]) -> np.ndarray:
        values = sign * only_column(part.unfilled(pipeline.prepared(texts)), "threshold")
        undefined = [text for text, value in zip(texts, values, strict=True) if np.isnan(value)]
        current().tally("Texts too short for the statistic, which get the lowest score", undefined)
        return np.where(np.isnan(values), _LOWEST_SCORE, values)

    negated = "Its statistic is lower for a machine, so the scores are its negative."
    outside = Outside("zero-shot", source, version, detector=description)
    return _Ready(statistic, title, outside, sign=sign, caveats=[negated] * (sign < 0))
