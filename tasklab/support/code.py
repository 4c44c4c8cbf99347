"""Digests of code, so that editing a component never brings back a stale result."""

import ast
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from functools import lru_cache
from importlib.machinery import PathFinder
from importlib.util import decode_source, resolve_name
from pathlib import Path
from types import CodeType
from typing import Any
from weakref import WeakKeyDictionary

from tasklab.support.hashing import digest

_LIBRARY_FOLDERS = [Path(sysconfig.get_path(name)) for name in ("stdlib", "platstdlib")]
_first_seen: WeakKeyDictionary[type, dict[str, str]] = WeakKeyDictionary()


def module_digest(*modules: str) -> str:
    """The source of these modules alone."""
    return digest([_source(name) for name in modules])


def package_digest(*modules: str) -> str:
    """The source of these modules, and of the modules of the same project that they import."""
    return digest(sorted(_project_sources(modules).values()))


def is_interactive(cls: type) -> bool:
    """Whether a class was typed into a notebook or prompt, and so has no source file."""
    return not getattr(sys.modules.get(cls.__module__), "__file__", None)


def running_code_digest(cls: type) -> str:
    """A class of the user's as it is in memory, which a notebook lets differ from its files."""
    if is_interactive(cls):
        from datasets.fingerprint import Hasher

        return str(Hasher.hash(cls))
    modules = sorted(_project_sources((cls.__module__,)))
    # A script's own globals change from call to call: loop counters, earlier results.
    loaded = [sys.modules[name] for name in modules if name in sys.modules and name != "__main__"]
    return digest([_describe(cls, cls.__module__), *(_members(m, m.__name__) for m in loaded)])


def imported_source_digest(cls: type) -> str:
    """`package_digest` as it was when this code was first met: an edit is not yet a reload."""
    seen = _first_seen.setdefault(cls, {})
    return seen.setdefault(running_code_digest(cls), package_digest(cls.__module__))


def _members(owner: object, module: str) -> list[Any]:
    described = (
        (name, _describe(value, module))
        for name, value in sorted(vars(owner).items())
        if callable(value) or not name.startswith("__")
    )
    return [(name, value) for name, value in described if value is not None]


def _describe(value: Any, module: str) -> Any:
    if isinstance(value, str | bytes | int | float):
        return repr(value)
    if isinstance(value, tuple):
        return [_describe(item, module) for item in value]
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_names, _describe(value.co_consts, module)]
    if isinstance(value, staticmethod | classmethod):
        return _describe(value.__func__, module)
    if inspect.isfunction(value) and value.__module__ == module:
        return _describe((value.__code__, value.__defaults__), module)
    if inspect.isclass(value) and value.__module__ == module:
        return [(name, _describe(member, module)) for name, member in _plain_members(value)]
    return None


def _plain_members(cls: type) -> list[tuple[str, Any]]:
    # Nested classes are left out because they may refer back to their owner.
    return [
        (name, member)
        for name, member in sorted(vars(cls).items())
        if not inspect.isclass(member) and (callable(member) or not name.startswith("__"))
    ]


def _project_sources(roots: tuple[str, ...]) -> dict[str, str]:
    packages = {name.partition(".")[0] for name in roots}
    sources: dict[str, str] = {}
    pending = list(roots)
    while pending:
        name = pending.pop()
        package = name.partition(".")[0]
        if name in sources or (package == "tasklab" and package not in packages):
            continue
        file = _locate(name)
        if file is None or (package not in packages and _is_library(file)):
            continue
        sources[name] = _source(name)
        parent = name if file.stem == "__init__" else name.rpartition(".")[0]
        pending.extend(_imports(sources[name], parent))
    return sources


def _is_library(file: Path) -> bool:
    installed = {"site-packages", "dist-packages"}.intersection(file.parts)
    return bool(installed) or any(file.is_relative_to(folder) for folder in _LIBRARY_FOLDERS)


def _locate(name: str) -> Path | None:
    """Find a module's source without importing it or its parents."""
    file = getattr(sys.modules.get(name), "__file__", None)
    folders = None
    parts = name.split(".")
    for depth in range(0 if file else len(parts)):
        loaded = sys.modules.get(".".join(parts[: depth + 1]))
        spec = getattr(loaded, "__spec__", None) or PathFinder.find_spec(parts[depth], folders)
        if spec is None:
            return None
        file, folders = spec.origin, list(spec.submodule_search_locations or [])
    return Path(file) if file and file.endswith(".py") else None


def _source(name: str) -> str:
    file = _locate(name)
    return decode_source(file.read_bytes()) if file else ""


@lru_cache(maxsize=256)
def _imports(source: str, parent: str) -> tuple[str, ...]:
    def names() -> Iterator[str]:
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and (parent or not node.level):
                base = resolve_name("." * node.level + (node.module or ""), parent)
                yield base
                yield from (f"{base}.{alias.name}" for alias in node.names)

    return tuple(names())
