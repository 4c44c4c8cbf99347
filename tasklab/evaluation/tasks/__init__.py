"""All that differs between kinds of task: each is the module of its name."""

from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec

from tasklab.data.task import Task
from tasklab.errors import require
from tasklab.evaluation.tasks.base import Evaluation


def evaluation_of(task: Task) -> Evaluation:
    return _of_kind(task.kind)(task)


def stored_task(kind: str, classes: Sequence[str]) -> Task:
    return _of_kind(kind).task_type(tuple(classes))


def _of_kind(kind: str) -> type[Evaluation]:
    require(
        kind.isidentifier() and find_spec(f"{__name__}.{kind}"),
        f"The task {kind!r} is unknown. Upgrade tasklab.",
    )
    return import_module(f"{__name__}.{kind}").EVALUATION  # type: ignore[no-any-return]
