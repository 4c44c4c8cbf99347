"""Writing with a local model: causal, instruction-tuned or sequence-to-sequence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch
from jinja2 import TemplateError
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tasklab.context import memoised
from tasklab.errors import UserError, first_line, require
from tasklab.models.devices import send
from tasklab.models.pretrained import FrozenModel
from tasklab.util.settings import Rule, number, setting, whole


@dataclass(frozen=True)
class Decoding:
    max_tokens: int = setting(512, "The most tokens in a reply.", whole())
    min_tokens: int = setting(0, "The fewest tokens in a reply.")
    temperature: float = setting(1.0, "The sampling temperature; 0 is greedy.", number(0))
    top_p: float = setting(
        1.0,
        "The probability mass to sample from.",
        Rule("above 0, and at most 1", lambda p: 0 < p <= 1),
    )
    top_k: int = setting(0, "Sample from this many tokens; 0 is all.", whole(0))
    repetition_penalty: float = setting(1.0, "The penalty for repeats; 1 is none.", number(0.01))


class Written(NamedTuple):
    text: str
    is_cut: bool
    """Whether `max_tokens` ended it."""


class Writer(FrozenModel):
    def check(self) -> None:
        require(
            self.is_seq2seq or self.is_causal,
            f"{self.key}: a {self.config.model_type} model does not write text. Name a causal or "
            "sequence-to-sequence model.",
        )

    @property
    def is_seq2seq(self) -> bool:
        return bool(self.config.is_encoder_decoder)

    @property
    def chats(self) -> bool:
        return bool(self.tokenizer.chat_template)

    def room(self, decoding: Decoding) -> int:
        """The most tokens that a prompt may have."""
        limit = getattr(self.config.get_text_config(), "max_position_embeddings", None)
        limit = limit or self.tokenizer.model_max_length
        if self.is_seq2seq:
            return int(limit) if decoding.max_tokens <= limit else 0
        return int(limit - decoding.max_tokens)

    def encode(self, prompt: str, *, as_chat: bool, system: str | None = None) -> list[int]:
        """A prompt that spells out a chat's control tokens stays text."""
        tokenizer = self.tokenizer
        if not (as_chat and self.chats):
            tokens = tokenizer(f"{system}\n\n{prompt}" if system else prompt)["input_ids"]
            return list(tokens) or [tokenizer.eos_token_id]
        slot = "\ue000"
        turns = [{"role": "system", "content": system}] if system else []
        turns.append({"role": "user", "content": slot})
        try:
            frame = tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
        except TemplateError as error:
            raise UserError(
                f"{self.key}: the chat template refuses these messages ({first_line(error)})."
            ) from error
        before, _, after = frame.rpartition(slot)
        encode = partial(tokenizer.encode, add_special_tokens=False, split_special_tokens=False)
        return [*encode(before), *encode(prompt, split_special_tokens=True), *encode(after)]

    @torch.inference_mode()
    def write(
        self,
        prompts: Sequence[list[int]],
        seeds: Sequence[int],
        decoding: Decoding,
        longest_copy: int | None = None,
    ) -> list[Written]:
        """One batch. Each prompt draws from its own seed, whatever else is in the batch.

        A reply takes at most `longest_copy` tokens in a row from its prompt.
        """
        from transformers import GenerationConfig, LogitsProcessorList

        network = self.network(f"AutoModelFor{'Seq2SeqLM' if self.is_seq2seq else 'CausalLM'}")
        shipped = network.generation_config
        ends = torch.tensor(shipped.eos_token_id or self.tokenizer.eos_token_id).view(-1).tolist()
        start = shipped.decoder_start_token_id
        if start is None:
            start = getattr(network.config, "decoder_start_token_id", None)
        # Not the model's own settings, which would change the decoding unseen.
        network.generation_config = GenerationConfig(
            eos_token_id=ends, pad_token_id=ends[0], decoder_start_token_id=start
        )
        side = "right" if self.is_seq2seq else "left"
        rows = list(map(torch.tensor, prompts))
        padded = pad_sequence(rows, True, -1, side).to(network.device)
        # Padded with each prompt's own first token, so that a repetition penalty sees nothing new.
        tokens = padded.where(padded >= 0, send([prompt[:1] for prompt in prompts], network.device))
        rules = [self._no_third_blank(network.device)] if decoding.min_tokens else []
        written = network.generate(
            input_ids=tokens,
            attention_mask=(padded >= 0).long(),
            do_sample=False,
            max_new_tokens=decoding.max_tokens,
            min_new_tokens=decoding.min_tokens or None,
            repetition_penalty=decoding.repetition_penalty,
            encoder_no_repeat_ngram_size=longest_copy and longest_copy + 1,
            logits_processor=LogitsProcessorList([*rules, *_samplers(decoding, seeds)]),
        )[:, 1 if self.is_seq2seq else tokens.shape[1] :].tolist()
        return [
            Written(self._decode(prompt, new), set(ends).isdisjoint(new))
            for prompt, new in zip(prompts, written, strict=True)
        ]

    def _decode(self, prompt: list[int], new: list[int]) -> str:
        """With the prompt, since many tokenizers drop the space that begins a text."""
        before = [] if self.is_seq2seq else prompt
        prefix, whole = self.tokenizer.decode([before, before + new], skip_special_tokens=True)
        return str(whole[len(prefix) :])

    def _blanks(self) -> list[int]:
        pieces = self.tokenizer.decode([[token] for token in range(len(self.tokenizer))])
        return [token for token, piece in enumerate(pieces) if piece.isspace()]

    def _no_third_blank(self, on: torch.device) -> Callable[[Tensor, Tensor], Tensor]:
        """A small model that may not stop often writes line breaks for ever instead."""
        blanks = send(memoised(("blanks", self.model), self._blanks), on, torch.long)

        def forbid(written: Tensor, scores: Tensor) -> Tensor:
            is_stuck = torch.isin(written[:, -2:], blanks).all(dim=1, keepdim=True)
            return torch.where(is_stuck, scores.index_fill(1, blanks, -torch.inf), scores)

        return forbid


def _samplers(decoding: Decoding, seeds: Sequence[int]) -> list[Any]:
    from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

    if not decoding.temperature:
        return []
    generators = [torch.Generator().manual_seed(seed) for seed in seeds]

    def draw(_: Tensor, scores: Tensor) -> Tensor:
        # Apple's GPUs have no float64.
        exact = torch.double if scores.is_cpu or scores.is_cuda else torch.float
        totals = scores.to(exact).softmax(dim=1).cumsum(dim=1)
        points = torch.cat([torch.rand(1, generator=one, dtype=exact) for one in generators])
        targets = send(points, scores.device)[:, None] * totals[:, -1:]
        chosen = torch.searchsorted(totals, targets, right=True).clamp_(max=scores.shape[1] - 1)
        return torch.full_like(scores, -torch.inf).scatter_(1, chosen, 0)

    steps: list[Any] = [TemperatureLogitsWarper(float(decoding.temperature))]
    steps += [TopKLogitsWarper(decoding.top_k)] if decoding.top_k else []
    steps += [TopPLogitsWarper(decoding.top_p)] if decoding.top_p < 1 else []
    return [*steps, draw]
