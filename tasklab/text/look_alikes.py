"""Now part of `tasklab.text.normalise`."""

import sys

from tasklab.text.normalise import *  # noqa: F403

sys.modules[__name__] = sys.modules["tasklab.text.normalise"]
