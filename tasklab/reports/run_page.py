"""Now part of `tasklab.reports.summary`."""

import sys

from tasklab.reports.summary import *  # noqa: F403

sys.modules[__name__] = sys.modules["tasklab.reports.summary"]
