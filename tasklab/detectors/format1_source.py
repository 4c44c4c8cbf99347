"""The digest by which a format-1 detector, which stored no probe scores, knows a user's code."""

import ast
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from importlib.util import decode_source, resolve_name
from pathlib import Path

from tasklab.detectors.user_code import is_installed
from tasklab.util.hashing import digest


def source_digest(module: str) -> str:
    """The text of a module, and of the user's modules that it imports."""
    sources: dict[str, str] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        package = name.partition(".")[0]
        if name in sources or package == "tasklab" or not (file := _locate(name)):
            continue
        if package == module.partition(".")[0] or not is_installed(file):
            sources[name] = decode_source(file.read_bytes())
            parent = name if file.stem == "__init__" else name.rpartition(".")[0]
            pending.extend(_imports(sources[name], parent))
    return digest(sorted(sources.values()))


def _locate(name: str) -> Path | None:
    file, folders, parts = getattr(sys.modules.get(name), "__file__", None), None, name.split(".")
    for depth in range(0 if file else len(parts)):
        loaded = sys.modules.get(".".join(parts[: depth + 1]))
        spec = getattr(loaded, "__spec__", None) or PathFinder.find_spec(parts[depth], folders)
        if spec is None:
            return None
        file, folders = spec.origin, list(spec.submodule_search_locations or [])
    return Path(file) if file and file.endswith(".py") else None


def _imports(source: str, parent: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (parent or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), parent)
            yield base
            yield from (f"{base}.{alias.name}" for alias in node.names)
