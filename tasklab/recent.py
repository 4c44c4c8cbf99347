"""Earlier names of functions in `cache`."""

from tasklab.cache import cached_json as kept_json
from tasklab.cache import load_folder as recall
from tasklab.cache import store_folder as keep

__all__ = ["keep", "kept_json", "recall"]
