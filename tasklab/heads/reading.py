"""Which tokens of a long text a fine-tuned model gets to see."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from tasklab.context import current, remember
from tasklab.support.checkpoints import special_tokens
from tasklab.support.console import progress
from tasklab.support.hashing import text_key

WAYS = ("head", "head_tail", "chunks")
_TOKENISED_AT_ONCE = 256

Pieces = list[np.ndarray]
"""The model's inputs for one text, each with its special tokens."""


@dataclass(frozen=True)
class Reading:
    tokenizer: Any
    max_length: int
    way: str
    max_chunks: int

    def pieces(self, texts: Sequence[str]) -> list[Pieces]:
        """Each text is tokenised once, however many folds read it."""
        identity = (self.tokenizer.name_or_path, self.max_length, self.way, self.max_chunks)
        known: dict[bytes, Pieces] = remember(("pieces", *identity), dict)
        keys = [text_key(text) for text in texts]
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in known}
        opening, closing = special_tokens(self.tokenizer)
        remaining = iter(progress(new.items(), desc="Tokenising"))
        while block := dict(islice(remaining, _TOKENISED_AT_ONCE)):
            encoded = self.tokenizer(list(block.values()), add_special_tokens=False)["input_ids"]
            cut = []
            for (key, text), tokens in zip(block.items(), encoded, strict=True):
                chosen = self._choose(tokens, self.max_length - len(opening) - len(closing))
                cut += [text] * (sum(map(len, chosen)) < len(tokens))
                # A decoder's tokenizer adds no special tokens, so an empty text would have none.
                inputs = (
                    opening + own + closing or [self.tokenizer.eos_token_id] for own in chosen
                )
                known[key] = [np.array(own, np.int32) for own in inputs]
            current().tally(f"head: texts too long to be read whole (head.reading={self.way})", cut)
        return [known[key] for key in keys]

    def _choose(self, tokens: list[int], room: int) -> list[list[int]]:
        if len(tokens) <= room or self.way == "head":
            return [tokens[:room]]
        if self.way == "head_tail":
            return [tokens[: room - room // 2] + tokens[-(room // 2) :]]
        # Full chunks, spread evenly: a short last one would count as much as the others.
        count = min(self.max_chunks, -(-len(tokens) // room))
        starts = np.linspace(0, len(tokens) - room, count).round().astype(int)
        return [tokens[start : start + room] for start in starts]
