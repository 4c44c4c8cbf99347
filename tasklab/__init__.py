"""A benchmark harness for detecting machine-generated text."""

# First, so that it sees every other module being imported.
from tasklab import edits  # noqa: F401
from tasklab.api import load_run, run, table
from tasklab.errors import UserError
from tasklab.runs.record import Run

__all__ = ["Run", "UserError", "load_run", "run", "table"]
