"""What writes the machine side, a local model or a server, and the log of its replies."""

import hashlib
import json
import os
import re
import threading
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tasklab.errors import UserError, first_line, require
from tasklab.models.devices import in_batches
from tasklab.models.hub import fetch_model
from tasklab.models.pretrained import tokenizer_of
from tasklab.models.writer import Decoding, Writer, Written
from tasklab.util.console import printable, say
from tasklab.util.files import json_lines
from tasklab.util.hashing import digest
from tasklab.util.settings import setting, whole

# OpenAI gives a code. vLLM, llama.cpp and others say it only in words.
_ABOUT_ONE_PROMPT = re.compile(
    r"content_filter|context[ _](length|size|window)|maximum model length|prompt is too long"
)
_BROKEN_OFF = ("error", "abort")
# Of two that a refusal names together, the first is given up.
_PARAMETERS = ("seed", "top_p", "temperature", "max_tokens")
_FIRST_WAIT_SECONDS = 0.5
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class GeneratorOptions:
    system: str | None = setting(None, "A system message.")
    batch_size: int = setting(16, "The batch size of a local model.", whole())
    raw: bool = setting(False, "Do not use a local model's chat template.")
    endpoint: str | None = setting(None, "An OpenAI-compatible server: http://localhost:8000/v1.")
    key_variable: str = setting("OPENAI_API_KEY", "The variable that holds the server's key.")
    workers: int = setting(4, "Requests to the server at once.", whole())
    retries: int = setting(6, "How often to retry a request.", whole(0))
    decoding: Decoding = field(default_factory=Decoding)
    given: Collection[str] = ()
    """The settings that the user set. A server is sent no others."""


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


def without_reasoning(replies: dict[str, Reply]) -> dict[str, Reply]:
    """One model's replies. A reply that never got beyond its reasoning was cut."""

    def only_closes(reply: Reply) -> bool:
        reasoning, end, _ = reply.text.partition("</think>")
        return bool(end) and "<think>" not in reasoning

    # Some chat templates open the tag in the prompt, and a reply that is cut early then has none.
    starts_inside = any(map(only_closes, replies.values()))

    def answer(reply: Reply) -> Reply:
        has_reasoning = only_closes(reply) or reply.text.lstrip().startswith("<think>")
        if not (has_reasoning or (starts_inside and reply.is_cut)):
            return reply
        text = reply.text.partition("</think>")[2].lstrip()
        return replace(reply, text=text, is_cut=reply.is_cut or not text)

    return {key: answer(reply) for key, reply in replies.items()}


class ReplyLog:
    """An append-only file. A kill can cut only its last line, which is then dropped."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        lines, end, torn = (path.read_bytes() if path.exists() else b"").rpartition(b"\n")
        try:
            if not b'{"'.startswith(torn[:2]):
                raise ValueError("its last line is no part of an entry")
            entries = [json.loads(line) for line in lines.splitlines()]
            self.outputs = {entry["output"] for entry in entries if "output" in entry}
            """The digests of the files that were built from these replies."""
            self.replies = {e["key"]: Reply(**e["reply"]) for e in entries if "output" not in e}
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{path} is not a file of replies. Move it, or change -o.") from error
        if torn:
            os.truncate(path, len(lines + end))

    def has(self, request: Request, given: Collection[str]) -> bool:
        """Not if the server then chose a setting that the user has now `given`."""
        reply = self.replies.get(request.key)
        return reply is not None and set(reply.unset).isdisjoint(given)

    def store(self, request: Request, reply: Reply, progress: Any) -> None:
        self._append({"key": request.key, "reply": asdict(reply)})
        self.replies[request.key] = reply
        progress.update()

    def store_output(self, text: str) -> None:
        self._append({"output": hashlib.sha256(text.encode()).hexdigest()})

    def _append(self, entry: dict[str, Any]) -> None:
        with self._lock, self._path.open("ab") as file:
            file.write(json_lines([entry]).encode())
            file.flush()
            os.fsync(file.fileno())


Store = Callable[[Request, Reply], None]


class Local:
    """A Hugging Face model."""

    def __init__(self, model: str, options: GeneratorOptions) -> None:
        self.writer, self.options = Writer(fetch_model(model, None, "--model"), "--model"), options
        self.writer.check()
        self.is_chat = self.writer.chats and not options.raw
        self.follows_instructions = self.is_chat or (self.writer.is_seq2seq and not options.raw)

    def settings(self) -> dict[str, Any]:
        """All that decides a reply besides the prompt. It goes into the output."""
        asked = {"system": self.options.system, "raw": self.options.raw}
        return {"revision": self.writer.model.revision} | asked | asdict(self.options.decoding)

    def answer(self, requests: Sequence[Request], store: Store) -> None:
        writer, options = self.writer, self.options
        room, encoded = writer.room(options.decoding), []
        for request in requests:
            tokens = writer.encode(request.prompt, as_chat=self.is_chat, system=options.system)
            require(
                len(tokens) <= room,
                f"{request.where}: the prompt has {len(tokens):,} tokens, and the model has room "
                f"for {max(room, 0):,}. Shorten it, or lower --max-tokens.",
            )
            encoded.append((request, tokens))
        encoded.sort(key=lambda pair: -len(pair[1]))
        # Where the chat template opens the reasoning, the reply starts inside it.
        ending = tokenizer_of(writer.model, writer.key).decode(encoded[0][1][-20:])
        opening = "<think>" if self.is_chat and ending.rstrip().endswith("<think>") else ""

        def write(positions: list[int]) -> list[Written]:
            batch, prompts = zip(*(encoded[position] for position in positions), strict=True)
            written = writer.write(prompts, [request.seed for request in batch], options.decoding)
            for request, reply in zip(batch, written, strict=True):
                store(request, Reply(opening + reply.text, reply.is_cut))
            return written

        in_batches([1] * len(encoded), options.batch_size, write)


class Endpoint:
    """An OpenAI-compatible server."""

    follows_instructions = True

    def __init__(self, model: str, options: GeneratorOptions) -> None:
        self.address, self.model, self.options = str(options.endpoint), model, options
        self._key = os.environ.get(options.key_variable, "").strip()
        self._refused: set[str] = set()
        try:
            url = urlsplit(self.address)
            _ = url.port  # It is checked only when read.
        except ValueError:
            url = urlsplit("")
        require(
            url.scheme in ("http", "https") and url.hostname and "@" not in url.netloc,
            "--endpoint must be an address such as https://HOST/v1, without a password.",
        )
        require(
            url.scheme == "https" or url.hostname in _LOOPBACK or not self._key,
            f"Over http, the key in {options.key_variable} would travel unencrypted. Use https, or "
            "unset the variable.",
        )
        require(
            self._key.isascii() and self._key.isprintable(),
            f"{options.key_variable} holds characters that no key has. Copy it again.",
        )
        for name in ("min_tokens", "top_k", "repetition_penalty"):
            require(
                getattr(options.decoding, name) == getattr(Decoding, name),
                f"--{name.replace('_', '-')} is not in OpenAI's protocol. Leave it out.",
            )

    def settings(self) -> dict[str, Any]:
        # A path may hold a token, so the whole address enters only by its digest.
        server = {"host": urlsplit(self.address).hostname, "address": digest(self.address)[:8]}
        names = ("max_tokens", "temperature", "top_p")
        decoding = {name: getattr(self.options.decoding, name) for name in names}
        return server | {"model": self.model, "system": self.options.system} | decoding

    def answer(self, requests: Sequence[Request], store: Store) -> None:
        """After a failure no request starts, and those under way are still stored."""
        import openai

        stopped = threading.Event()
        # The client insists on a key, and a local server needs none.
        client = openai.OpenAI(
            base_url=self.address, api_key=self._key or "none", max_retries=self.options.retries
        )

        def ask(request: Request) -> None:
            if not stopped.is_set():
                try:
                    if reply := self._ask(client, request):
                        store(request, reply)
                except BaseException:
                    stopped.set()
                    raise

        with client, ThreadPoolExecutor(self.options.workers) as pool:
            try:
                list(pool.map(ask, requests))
            finally:
                stopped.set()

    def _ask(self, client: Any, request: Request, attempt: int = 0) -> Reply | None:
        """None if the server broke off its reply, which is then asked for again next time."""
        import openai

        system = self.options.system
        turns = [{"role": "system", "content": system}] if system else []
        refused = set(self._refused)
        values = asdict(self.options.decoding) | {"seed": request.seed}
        unset = [name for name in _PARAMETERS if name not in self.options.given]
        sent = {name: values[name] for name in _PARAMETERS if name not in {*unset, *refused}}
        # OpenAI's newer models refuse the older name, and many other servers ignore the newer.
        renamed = {"max_completion_tokens": values["max_tokens"]} if "max_tokens" in refused else {}
        try:
            completion = client.chat.completions.create(
                model=self.model,
                messages=[*turns, {"role": "user", "content": request.prompt}],
                **sent | renamed,
            )
        except openai.OpenAIError as error:
            is_rejected = getattr(error, "status_code", 0) in (400, 403, 413, 422)
            if is_rejected and _ABOUT_ONE_PROMPT.search(str(getattr(error, "body", ""))):
                return Reply("", is_refusal=True)
            if name := _refused_parameter(error, sent):
                if name not in (*self._refused, "max_tokens"):
                    say(f"The server refuses --{name.replace('_', '-')}: going on without it.")
                self._refused.add(name)
                return self._ask(client, request)
            # Not `from error`: a server may quote the key.
            raise UserError(self._explained(error, request)) from None
        # A gateway sends its status before the model has answered, so a failure comes with 200.
        if failure := getattr(completion, "error", None):
            if _ABOUT_ONE_PROMPT.search(str(failure)):
                return Reply("", is_refusal=True)
            require(attempt < self.options.retries, self._explained(failure, request))
            say(printable(f"{request.where}: trying again ({self._quoted(failure)})."))
            time.sleep(min(_FIRST_WAIT_SECONDS * 2**attempt, 8))
            return self._ask(client, request, attempt + 1)
        require(
            getattr(completion, "choices", None),
            f"{request.where}: the server's reply is no chat completion. Check --endpoint, which "
            "usually ends in /v1.",
        )
        message, ending = completion.choices[0].message, completion.choices[0].finish_reason
        if ending in _BROKEN_OFF:
            return None
        is_refusal = bool(getattr(message, "refusal", None)) or ending == "content_filter"
        text = getattr(message, "content", None) or ""
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        details = getattr(getattr(completion, "usage", None), "completion_tokens_details", None)
        has_reasoned = getattr(details, "reasoning_tokens", 0) or any(
            getattr(message, name, None) for name in ("reasoning", "reasoning_content")
        )
        is_cut = ending == "length" or bool(has_reasoned and not text.strip())
        return Reply(text, is_cut, is_refusal, unset, sorted(refused - {"max_tokens"}))

    def _quoted(self, error: object) -> str:
        said = str(error.get("message", error) if isinstance(error, dict) else error)
        return first_line(Exception(said.replace(self._key, "[key]") if self._key else said))

    def _explained(self, error: object, request: Request) -> str:
        advice = {
            401: f"Put a valid key in {self.options.key_variable}.",
            400: "If this prompt is at fault, remove its row.",
            429: "Wait, or lower --workers.",
        }.get(getattr(error, "status_code", 0), "Check --endpoint and --model.")
        return (
            f"{request.where}: the request failed ({self._quoted(error)}). {advice} "
            "Replies so far are kept, and the same command goes on from them."
        )


def _refused_parameter(error: Exception, sent: Collection[str]) -> str | None:
    if getattr(error, "status_code", 0) not in (400, 422):
        return None
    param = getattr(error, "param", None)
    said = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", f"{error} {param}")  # Some write topP.
    words = set(re.findall(r"\w+", said.casefold()))
    # A limit that is merely too large must not go under a name that the server may ignore.
    if not words & {"max_completion_tokens", "unsupported", "supported"}:
        words.discard("max_tokens")
    named = [name for name in sent if name in words]
    return param if param in named else next(iter(named), None)
