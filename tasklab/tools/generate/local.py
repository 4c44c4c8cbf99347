"""A Hugging Face model as a generator."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from tasklab.errors import require
from tasklab.models.devices import in_batches
from tasklab.models.lm.writer import Decoding, Writer, Written
from tasklab.models.pretrained import tokenizer_of
from tasklab.tools.generate.replies import Reply, Request, Store


@dataclass(frozen=True)
class Local:
    writer: Writer
    decoding: Decoding
    system: str | None
    batch_size: int
    raw: bool
    """Give a chat model the bare text, as to a base model."""

    @property
    def follows_instructions(self) -> bool:
        return not self.raw and (self.writer.chats or self.writer.is_seq2seq)

    def settings(self) -> dict[str, Any]:
        asked = {"revision": self.writer.model.revision, "system": self.system, "raw": self.raw}
        return asked | asdict(self.decoding)

    def would_give(self, reply: Reply) -> bool:
        return True

    def answer(self, requests: Sequence[Request], store: Store) -> None:
        room, encoded = self.writer.room(self.decoding), []
        for request in requests:
            tokens = self.writer.encode(request.prompt, as_chat=not self.raw, system=self.system)
            require(
                len(tokens) <= room,
                f"{request.where}: the prompt has {len(tokens):,} tokens, and the model has room "
                f"for {max(room, 0):,}. Shorten it, or lower --max-tokens.",
            )
            encoded.append((request, tokens))
        encoded.sort(key=lambda pair: -len(pair[1]))
        # Where the chat template opens the reasoning, the reply starts inside it.
        ending = tokenizer_of(self.writer.model, self.writer.key).decode(encoded[0][1][-20:])
        is_chat = self.writer.chats and not self.raw
        opening = "<think>" if is_chat and ending.rstrip().endswith("<think>") else ""

        def write(positions: list[int]) -> list[Written]:
            batch, prompts = zip(*(encoded[position] for position in positions), strict=True)
            written = self.writer.write(prompts, [request.seed for request in batch], self.decoding)
            for request, reply in zip(batch, written, strict=True):
                store(request, Reply(opening + reply.text, reply.is_cut))
            return written

        in_batches([1] * len(encoded), self.batch_size, write)
