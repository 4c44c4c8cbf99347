"""A benchmark harness for detecting machine-generated text."""

from typing import TYPE_CHECKING, Any

# First, so that it sees every other module being imported.
from tasklab.util import hashing as _hashing  # noqa: F401

# isort: split
from tasklab.api import audit, check, evaluate, explain, load_run, plot, predict, run, scan, table
from tasklab.errors import UserError

if TYPE_CHECKING:
    from tasklab.record.run import Run

__version__ = "0.3.0"
__all__ = [
    "Run",
    "UserError",
    "__version__",
    "audit",
    "check",
    "evaluate",
    "explain",
    "load_run",
    "plot",
    "predict",
    "run",
    "scan",
    "table",
]


def __getattr__(name: str) -> Any:
    """`Run` needs NumPy and the record's schema, which `--help` and `list` should not wait for."""
    if name != "Run":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tasklab.record.run import Run

    return Run
