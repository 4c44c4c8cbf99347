"""Now part of `tasklab.util.files`."""

import sys

from tasklab.util.files import *  # noqa: F403

sys.modules[__name__] = sys.modules["tasklab.util.files"]
