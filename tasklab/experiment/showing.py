"""Now part of `tasklab.experiment.workspace`."""

import sys

from tasklab.experiment.workspace import *  # noqa: F403

sys.modules[__name__] = sys.modules["tasklab.experiment.workspace"]
