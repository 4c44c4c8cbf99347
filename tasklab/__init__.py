"""A benchmark harness for detecting machine-generated text."""

# First, so that it sees every other module being imported.
from tasklab.util import edits as _edits  # noqa: F401

# isort: split
from tasklab.api import load_run, run, table
from tasklab.errors import UserError
from tasklab.record.run import Run

__version__ = "0.2.0"
__all__ = ["Run", "UserError", "__version__", "load_run", "run", "table"]
