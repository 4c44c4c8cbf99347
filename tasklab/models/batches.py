"""Now part of `tasklab.models.devices`."""

import sys

from tasklab.models.devices import *  # noqa: F403

sys.modules[__name__] = sys.modules["tasklab.models.devices"]
