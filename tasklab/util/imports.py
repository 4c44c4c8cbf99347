"""Now part of `tasklab.util.settings`."""

import sys

from tasklab.util.settings import *  # noqa: F403

sys.modules[__name__] = sys.modules["tasklab.util.settings"]
