"""Rewording sentences with a sequence-to-sequence or instruction model."""

from collections.abc import Sequence
from dataclasses import dataclass

from tasklab.attacks.edits import PROMPT, choose
from tasklab.attacks.stored import cached_attack
from tasklab.errors import require
from tasklab.models.devices import in_batches, token_budget
from tasklab.models.lm.writer import Decoding, Writer, Written
from tasklab.text.segments import replace_spans, sentence_spans
from tasklab.util.seeds import random_for

# A longer "sentence" is a list or a table, of which a paraphrase would keep little.
LONGEST_SENTENCE = 600
_DECODING = Decoding(max_tokens=192, top_p=0.9, top_k=50)
# Left free, a small model copies most sentences, and the attack would flatter every detector.
_LONGEST_COPY = 5
# About 32 sentences with their replies.
_CPU_TOKENS = 7500


@dataclass(frozen=True)
class Paraphrase:
    """Sentence by sentence, since a small model that is given a whole text summarises it."""

    writer: Writer
    prompt: str = PROMPT

    def __call__(self, texts: Sequence[str], strength: float, seed: int) -> list[str]:
        if not strength:
            return list(texts)
        settings = ["paraphrase", self.writer.model.revision, self.prompt, strength, seed]
        return cached_attack(settings, texts, lambda new: self._reworded(new, strength, seed))

    def _reworded(self, texts: list[str], strength: float, seed: int) -> list[str]:
        chosen = []
        for text in texts:
            spans = [(a, b) for a, b in sentence_spans(text) if b - a <= LONGEST_SENTENCE]
            chosen.append([spans[n] for n in choose(len(spans), strength, random_for(text, seed))])
        pairs = list(zip(texts, chosen, strict=True))
        written = self._written({text[a:b] for text, spans in pairs for a, b in spans}, seed)
        return [
            replace_spans(text, [((a, b), written[text[a:b]]) for a, b in spans])
            for text, spans in pairs
        ]

    def _written(self, sentences: set[str], seed: int) -> dict[str, str]:
        """A sentence that does not fit, or comes back empty or unfinished, stays as it was."""
        written, room = {sentence: sentence for sentence in sentences}, self.writer.room(_DECODING)
        prompts = {
            sentence: self.writer.encode(self.prompt.replace("{text}", sentence), as_chat=True)
            for sentence in sorted(sentences, key=lambda sentence: (len(sentence), sentence))
        }
        ordered = [sentence for sentence, tokens in prompts.items() if len(tokens) <= room]
        require(ordered or not sentences, f"{self.writer.key}: the model's context is too short.")

        def write(batch: list[int]) -> list[Written]:
            seeds = [random_for(ordered[position], seed).getrandbits(63) for position in batch]
            tokens = [prompts[ordered[position]] for position in batch]
            return self.writer.write(tokens, seeds, _DECODING, _LONGEST_COPY)

        lengths = [len(prompts[sentence]) + _DECODING.max_tokens for sentence in ordered]
        replies = in_batches(lengths, token_budget(_CPU_TOKENS), write)
        for sentence, reply in zip(ordered, replies, strict=True):
            words = [] if reply.is_cut else reply.text.split()
            written[sentence] = " ".join(words) or sentence
        return written
