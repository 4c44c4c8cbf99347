"""A benchmark harness for detecting machine-generated text."""

from tasklab.api import load_run, run, table
from tasklab.errors import UserError
from tasklab.runs.record import Run

__all__ = ["Run", "UserError", "load_run", "run", "table"]
