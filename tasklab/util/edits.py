"""Uncommitted edits to a checkout of tasklab. Nobody has raised a version for them."""

import ast
import hashlib
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
IS_CHECKOUT = (_PACKAGE.parent / ".git").exists()

_imported: dict[Path, bytes] = {}


class _SourceRecorder:
    """Keeps each module's source as imported, since a later edit changes nothing that runs."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        spec = PathFinder.find_spec(name, path) if name.startswith("tasklab.") else None
        if spec and spec.origin:
            _imported[Path(spec.origin)] = Path(spec.origin).read_bytes()


if IS_CHECKOUT:
    sys.meta_path.insert(0, _SourceRecorder())


def edits_digest(*patterns: str) -> str | None:
    """Of the files in the package that match, where they differ from HEAD in more than comments."""
    if not IS_CHECKOUT:
        return None
    edited = []
    for file in sorted({file for pattern in patterns for file in _PACKAGE.glob(pattern)}):
        if (
            tree := _tree_if_edited(file.relative_to(_PACKAGE).as_posix(), _source(file))
        ) is not None:
            edited.append(tree)
    return hashlib.sha256("\n".join(edited).encode()).hexdigest()[:12] if edited else None


@cache
def installation_digest() -> str:
    """Of all of tasklab's source, and the version of every library, when first asked."""
    libraries = [found.name for path in sys.path for found in Path(path).glob("*.dist-info")]
    sources = map(_source, sorted(_PACKAGE.rglob("*.py")))
    return hashlib.sha256(repr([sys.version, sorted(libraries), *sources]).encode()).hexdigest()


def _source(file: Path) -> bytes:
    return _imported[file] if file in _imported else file.read_bytes()


def git(*arguments: str) -> bytes:
    """What git prints in the package's folder, or nothing if it fails."""
    try:
        return subprocess.check_output(["git", *arguments], cwd=_PACKAGE, stderr=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        return b""


@cache
def _committed_blobs() -> dict[str, str]:
    """Empty without git. Every file then counts as edited, which is safe."""
    entries = (
        line.split(maxsplit=3) for line in git("ls-tree", "-r", "HEAD").decode().splitlines()
    )
    return {name: blob for _, _, blob, name in entries}


@cache
def _tree_if_edited(name: str, source: bytes) -> str | None:
    blob = _committed_blobs().get(name)
    if blob == hashlib.sha1(b"blob %d\0" % len(source) + source).hexdigest():
        return None
    tree = _syntax_tree(source)
    return None if blob and tree == _syntax_tree(git("cat-file", "blob", blob)) else tree


def _syntax_tree(source: bytes) -> str:
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return repr(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [statement for statement in node.body if not _is_docstring(statement)]
    return ast.dump(tree)


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
