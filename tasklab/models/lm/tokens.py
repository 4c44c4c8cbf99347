"""Now part of `tasklab.models.lm.statistics`."""

import sys

from tasklab.models.lm.statistics import *  # noqa: F403

sys.modules[__name__] = sys.modules["tasklab.models.lm.statistics"]
