"""Stable digests of settings, of texts, and of tasklab's source and its uncommitted edits."""

import ast
import hashlib
import json
import subprocess
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

KEY_BYTES = 16


def digest(value: Any) -> str:
    """The digest of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[: 2 * KEY_BYTES]


def text_key(text: str) -> bytes:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).digest()[:KEY_BYTES]


def texts_digest(texts: Iterable[str]) -> str:
    return keys_digest(map(text_key, texts))


def keys_digest(keys: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(keys)).hexdigest()[: 2 * KEY_BYTES]


def rows_digest(ids: Iterable[object], keys: Iterable[bytes], labels: Iterable[object]) -> str:
    """By which a split and an evaluated corpus are known to hold the same rows, in any order."""
    return digest(sorted(zip(map(str, ids), map(bytes.hex, keys), labels, strict=True)))


def split_keys(joined: bytes) -> list[bytes]:
    return [joined[start : start + KEY_BYTES] for start in range(0, len(joined), KEY_BYTES)]


_PACKAGE = Path(__file__).parents[1]
IS_CHECKOUT = (_PACKAGE.parent / ".git").exists()

# Modules are imported at any time from now on, so what runs is this source or a later one.
_AT_START = {file: file.read_bytes() for file in _PACKAGE.rglob("*.py")} if IS_CHECKOUT else {}


def edits_digest(*patterns: str) -> str | None:
    """Of the files in the package that match, where they differ from HEAD in more than comments.

    A file that has changed since the start enters in both versions, as it does in no later process.
    """
    if not IS_CHECKOUT:
        return None
    edited = []
    for file in sorted({file for pattern in patterns for file in _PACKAGE.glob(pattern)}):
        name = file.relative_to(_PACKAGE).as_posix()
        trees = [_tree_if_edited(name, source) for source in _sources(file)]
        if any(trees):
            edited.append(trees)
    return digest(edited)[:12] if edited else None


@cache
def installation_digest() -> str:
    """Of all of tasklab's source, and the version of every library, when first asked."""
    libraries = [folder.name for path in sys.path for folder in Path(path).glob("*.dist-info")]
    sources = (source for file in sorted(_PACKAGE.rglob("*.py")) for source in _sources(file))
    versions = repr([sys.version, sorted(libraries)]).encode()
    return hashlib.sha256(b"\0".join([versions, *sources])).hexdigest()


def _sources(file: Path) -> tuple[bytes, bytes]:
    now = file.read_bytes()
    return _AT_START.get(file, now), now


def git(*arguments: str) -> bytes:
    """What git prints in the package's folder, or nothing if it fails."""
    try:
        return subprocess.check_output(["git", *arguments], cwd=_PACKAGE, stderr=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        return b""


@cache
def _committed_blobs() -> dict[str, str]:
    """Empty without git. Every file then counts as edited, which is safe."""
    entries = (line.split(None, 3) for line in git("ls-tree", "-r", "HEAD").decode().splitlines())
    return {name: blob for _, _, blob, name in entries}


@cache
def _tree_if_edited(name: str, source: bytes) -> str | None:
    blob = _committed_blobs().get(name)
    if blob == hashlib.sha1(b"blob %d\0" % len(source) + source).hexdigest():
        return None
    tree = _syntax_tree(source)
    return None if blob and tree == _syntax_tree(git("cat-file", "blob", blob)) else tree


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node


def _syntax_tree(source: bytes) -> str:
    try:
        return ast.dump(_WithoutDocstrings().visit(ast.parse(source)))
    except SyntaxError:
        return repr(source)
