"""An OpenAI-compatible server as a generator."""

import os
import re
import threading
import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from typing import Any
from urllib.parse import urlsplit

from tasklab.errors import UserError, first_line, require
from tasklab.models.lm.writer import Decoding
from tasklab.tools.generate.replies import Reply, Request, Store
from tasklab.util.console import printable, say
from tasklab.util.hashing import digest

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
class Endpoint:
    address: str
    model: str
    decoding: Decoding
    system: str | None
    workers: int
    retries: int
    key_variable: str
    given: Collection[str]
    _refused: set[str] = field(default_factory=set)

    follows_instructions = True

    def __post_init__(self) -> None:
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
            url.scheme == "https" or url.hostname in _LOOPBACK or not self._key(),
            f"Over http, the key in {self.key_variable} would travel unencrypted. Use https, or "
            "unset the variable.",
        )
        require(
            self._key().isascii() and self._key().isprintable(),
            f"{self.key_variable} holds characters that no key has. Copy it again.",
        )
        unset = Decoding()
        for name in ("min_tokens", "top_k", "repetition_penalty"):
            require(
                getattr(self.decoding, name) == getattr(unset, name),
                f"--{name.replace('_', '-')} is not in OpenAI's protocol. Leave it out.",
            )

    def settings(self) -> dict[str, Any]:
        # A path may hold a token, so the whole address enters only by its digest.
        server = {"host": urlsplit(self.address).hostname, "address": digest(self.address)[:8]}
        names = ("max_tokens", "temperature", "top_p")
        decoding = {name: getattr(self.decoding, name) for name in names}
        return server | {"model": self.model, "system": self.system} | decoding

    def would_give(self, reply: Reply) -> bool:
        return set(reply.unset).isdisjoint(self.given)

    def answer(self, requests: Sequence[Request], store: Store) -> None:
        """After a failure no request starts, and those under way are still stored."""
        import openai

        stopped = threading.Event()
        # The client insists on a key, and a local server needs none.
        client = openai.OpenAI(
            base_url=self.address, api_key=self._key() or "none", max_retries=self.retries
        )

        def ask(request: Request) -> None:
            if not stopped.is_set():
                try:
                    if reply := self._ask(client, request):
                        store(request, reply)
                except BaseException:
                    stopped.set()
                    raise

        with client, ThreadPoolExecutor(self.workers) as pool:
            try:
                list(pool.map(ask, requests))
            finally:
                stopped.set()

    def _ask(self, client: Any, request: Request, attempt: int = 0) -> Reply | None:
        """None if the server broke off its reply."""
        import openai

        turns = [{"role": "system", "content": self.system}] if self.system else []
        refused = set(self._refused)
        values = asdict(self.decoding) | {"seed": request.seed}
        sent = {
            name: values[name] for name in _PARAMETERS if name in self.given and name not in refused
        }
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
            require(attempt < self.retries, self._explained(failure, request))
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
        unset = [name for name in _PARAMETERS if name not in self.given]
        return Reply(text, is_cut, is_refusal, unset, sorted(refused - {"max_tokens"}))

    def _quoted(self, error: object) -> str:
        said = str(error.get("message", error) if isinstance(error, dict) else error)
        return first_line(Exception(said.replace(self._key(), "[key]") if self._key() else said))

    def _explained(self, error: object, request: Request) -> str:
        advice = {
            401: f"Put a valid key in {self.key_variable}.",
            400: "If this prompt is at fault, remove its row.",
            429: "Wait, or lower --workers.",
        }.get(getattr(error, "status_code", 0), "Check --endpoint and --model.")
        return (
            f"{request.where}: the request failed ({self._quoted(error)}). {advice} "
            "Replies so far are kept, and the same command goes on from them."
        )

    def _key(self) -> str:
        return os.environ.get(self.key_variable, "").strip()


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
