"""Now part of `tasklab.experiment.configs`."""

import sys

from tasklab.experiment.configs import *  # noqa: F403

sys.modules[__name__] = sys.modules["tasklab.experiment.configs"]
