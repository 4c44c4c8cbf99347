"""Replies as they arrive, stored so that none is asked for twice."""

import hashlib
import json
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from tasklab.errors import UserError
from tasklab.util.files import json_lines


@dataclass(frozen=True)
class Request:
    key: str
    """A digest of all that decides the reply."""
    prompt: str
    where: str

    @property
    def seed(self) -> int:
        return int(self.key, 16) % 2**31


@dataclass(frozen=True)
class Reply:
    text: str
    is_cut: bool = False
    is_refusal: bool = False
    unset: Sequence[str] = ()
    """The settings that a server was not sent, because the user left them to it."""
    refused: Sequence[str] = ()
    """Those that it was not sent, because it refuses them."""


def without_reasoning(replies: Sequence[Reply]) -> list[Reply]:
    """One model's replies. A reply that never got beyond its reasoning was cut."""

    def only_closes(reply: Reply) -> bool:
        reasoning, end, _ = reply.text.partition("</think>")
        return bool(end) and "<think>" not in reasoning

    # Some chat templates open the tag in the prompt, and a reply that is cut early then has none.
    starts_inside = any(map(only_closes, replies))

    def answer(reply: Reply) -> Reply:
        has_reasoning = only_closes(reply) or reply.text.lstrip().startswith("<think>")
        if not (has_reasoning or (starts_inside and reply.is_cut)):
            return reply
        text = reply.text.partition("</think>")[2].lstrip()
        return replace(reply, text=text, is_cut=reply.is_cut or not text)

    return list(map(answer, replies))


Store = Callable[[Request, Reply], None]


class Generator(Protocol):
    @property
    def follows_instructions(self) -> bool: ...

    def settings(self) -> dict[str, Any]:
        """All that decides a reply besides the prompt. It goes into the output."""

    def would_give(self, reply: Reply) -> bool:
        """Whether a stored reply with the same `settings` stands for one asked for now."""

    def answer(self, requests: Sequence[Request], store: Store) -> None:
        """A request that gets no whole reply is not stored, and so is asked again next time."""


class Journal:
    """An append-only file. A kill can cut only its last line, which is then dropped."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        content = path.read_bytes() if path.exists() else b""
        self._whole_bytes: int | None = content.rfind(b"\n") + 1
        try:
            if not b'{"'.startswith(content[self._whole_bytes :][:2]):
                raise ValueError("its last line is no part of an entry")
            entries = [json.loads(line) for line in content[: self._whole_bytes].splitlines()]
            self.outputs = {entry["output"] for entry in entries if "output" in entry}
            """The digests of the files that were built from these replies."""
            self.replies = {e["key"]: Reply(**e["reply"]) for e in entries if "output" not in e}
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{path} is not a file of replies. Move it, or change -o.") from error

    def store(self, request: Request, reply: Reply) -> None:
        self._append({"key": request.key, "reply": asdict(reply)})
        self.replies[request.key] = reply

    def store_output(self, text: str) -> None:
        self._append({"output": hashlib.sha256(text.encode()).hexdigest()})

    def _append(self, entry: dict[str, Any]) -> None:
        with self._lock, self._path.open("ab") as file:
            if self._whole_bytes is not None:
                file.truncate(self._whole_bytes)
                self._whole_bytes = None
            file.write(json_lines([entry]).encode())
            file.flush()
            os.fsync(file.fileno())
