"""Now part of `tasklab.text.segments`."""

import sys

from tasklab.text.segments import *  # noqa: F403

sys.modules[__name__] = sys.modules["tasklab.text.segments"]
