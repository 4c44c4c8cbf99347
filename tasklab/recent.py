"""Earlier names of functions in `cache`."""

from importlib import import_module

_cache = import_module("tasklab.cache")
keep, kept_json, recall = _cache.store_folder, _cache.cached_json, _cache.load_folder
