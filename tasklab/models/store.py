"""Now part of `tasklab.models.pretrained`."""

import sys

from tasklab.models.pretrained import *  # noqa: F403

sys.modules[__name__] = sys.modules["tasklab.models.pretrained"]
