"""Now part of `tasklab.experiment.sweeps.outcomes`."""

import sys

from tasklab.experiment.sweeps.outcomes import *  # noqa: F403

sys.modules[__name__] = sys.modules["tasklab.experiment.sweeps.outcomes"]
