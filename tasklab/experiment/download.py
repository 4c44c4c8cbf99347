"""Now part of `tasklab.experiment.start`."""

import sys

from tasklab.experiment.start import *  # noqa: F403

sys.modules[__name__] = sys.modules["tasklab.experiment.start"]
