"""Now part of `tasklab.util.texts`."""

import sys

from tasklab.util.texts import *  # noqa: F403

sys.modules[__name__] = sys.modules["tasklab.util.texts"]
