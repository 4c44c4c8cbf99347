"""Which tokens of a long text a fine-tuned model gets to see."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from tasklab.context import current
from tasklab.models.pretrained import special_tokens
from tasklab.util.console import progress
from tasklab.util.memo import per_text

WAYS = ("head", "head_tail", "chunks")
_TOKENISED_AT_ONCE = 256

Pieces = list[np.ndarray]
"""The model's inputs for one text, each with its special tokens."""


@dataclass(frozen=True)
class Truncation:
    tokenizer: Any
    max_length: int
    way: str
    max_chunks: int

    def pieces(self, texts: Sequence[str]) -> list[Pieces]:
        """Each text is tokenised once, however many folds read it."""
        identity = (self.tokenizer.name_or_path, self.max_length, self.way, self.max_chunks)
        return per_text(("pieces", *identity), texts, self._cut)

    def _cut(self, texts: list[str]) -> Iterator[Pieces]:
        opening, closing = special_tokens(self.tokenizer)
        too_long = f"head: texts too long to be read whole (head.reading={self.way})"
        remaining = iter(progress(texts, desc="Tokenising"))
        while block := list(islice(remaining, _TOKENISED_AT_ONCE)):
            encoded = self.tokenizer(block, add_special_tokens=False)["input_ids"]
            for text, tokens in zip(block, encoded, strict=True):
                chosen = self._choose(tokens, self.max_length - len(opening) - len(closing))
                current().tally(too_long, [text] if sum(map(len, chosen)) < len(tokens) else [])
                # A decoder's tokenizer adds no special tokens, so an empty text would have none.
                inputs = (
                    opening + part + closing or [self.tokenizer.eos_token_id] for part in chosen
                )
                yield [np.array(piece, np.int32) for piece in inputs]

    def _choose(self, tokens: list[int], room: int) -> list[list[int]]:
        if len(tokens) <= room or self.way == "head":
            return [tokens[:room]]
        if self.way == "head_tail":
            return [tokens[: room - room // 2] + tokens[-(room // 2) :]]
        # Full chunks, spread evenly: a short last one would count as much as the others.
        count = min(self.max_chunks, -(-len(tokens) // room))
        starts = np.linspace(0, len(tokens) - room, count).round().astype(int)
        return [tokens[start : start + room] for start in starts]
