"""Now part of `tasklab.tools.applying`."""

import sys

from tasklab.tools.applying import *  # noqa: F403

sys.modules[__name__] = sys.modules["tasklab.tools.applying"]
