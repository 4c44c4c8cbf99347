import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from tasklab.benchmarks.semeval.dataset import SemEval
from tasklab.context import current
from tasklab.data.corpus import Corpus

Result = TypeVar("Result")


@dataclass(frozen=True)
class Inputs:
    folder: Path
    glove: Path
    pool: Path
    release: str | None
    detectzoo: str | None

    @cached_property
    def corpus(self) -> Corpus:
        return SemEval(dir=self.folder, track="subtask_a").load()


@dataclass(frozen=True)
class Timing:
    work: str
    usual: float
    ours: float
    agreement: str = ""
    agrees: bool = True


@dataclass(frozen=True)
class Finished:
    seconds: float
    gigabytes: float
    printed: str


def command(python: str, folder: Path, *arguments: object) -> Finished:
    """One process, with its own cache and results in `folder`. It needs Linux."""
    folder.mkdir(exist_ok=True)
    own = {"TASKLAB_CACHE": str(folder / "cache"), "WANDB_MODE": "offline"}
    with (folder / "log").open("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            [python, *map(str, arguments)], cwd=folder, env=os.environ | own, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        log.seek(0)
        printed = log.read()
    if status:
        sys.exit(f"{printed}\nThat failed: {arguments}")
    return Finished(seconds, usage.ru_maxrss * 1024 / 1e9, printed)


def tasklab(python: str, folder: Path, *arguments: object) -> Finished:
    return command(python, folder, "-m", "tasklab", *arguments)


def scratch(name: str) -> Path:
    """A folder that is removed after the stage."""
    return current().cache_dir / name


def timed(work: Callable[[], Result], repeats: int = 1) -> tuple[float, Result]:
    """The seconds of the quickest repeat, and the result of the last."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result
