"""RADAR's paraphraser: a sequence-to-sequence model that learns by policy gradient."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tasklab.training.finetuning import passes_over

# A paraphrase may be this much longer than its sentence.
_GROWTH = 1.5
_LONGEST_PROMPT = 160


@dataclass(frozen=True)
class Rollout:
    prompts: dict[str, Tensor]
    tokens: Tensor
    """What was written, after the decoder's start token."""
    written: Tensor
    """True up to and with each paraphrase's end token."""
    texts: list[str]


class Paraphraser(nn.Module):
    def __init__(self, network: Any, tokenizer: Any, prompt: str) -> None:
        super().__init__()
        self.network, self.tokenizer, self.prompt = network, tokenizer, prompt

    def train(self, mode: bool = True) -> "Paraphraser":
        """Never with dropout: the policy that is updated must be the one that was sampled."""
        return super().train(False)

    @torch.no_grad()
    def sample(self, sentences: list[str]) -> Rollout:
        encoded = self.tokenizer(
            [self.prompt.replace("{text}", sentence) for sentence in sentences],
            padding=True,
            truncation=True,
            max_length=_LONGEST_PROMPT,
            return_tensors="pt",
        ).to(self.network.device)
        prompts = {name: encoded[name] for name in ("input_ids", "attention_mask")}
        # From the whole distribution, or the gradient would be that of another policy.
        with self._without_float16():
            tokens = self.network.generate(
                **prompts,
                do_sample=True,
                num_beams=1,
                top_k=0,
                top_p=1.0,
                temperature=1.0,
                max_new_tokens=int(_GROWTH * prompts["input_ids"].shape[1]),
            )[:, 1:].contiguous()
        ends = tokens == self.tokenizer.eos_token_id
        texts = self.tokenizer.batch_decode(tokens, skip_special_tokens=True)
        return Rollout(prompts, tokens, ends.cumsum(dim=1) - ends.long() == 0, texts)

    def forward(self, rollout: Rollout) -> tuple[Tensor, Tensor]:
        """Each written token's log-probability, and the entropy at its place."""
        lengths = rollout.written.sum(dim=1).tolist()
        # Most of a rollout is padding, since one long paraphrase sets the length of all.
        passes = passes_over([range(2 * length) for length in lengths], self.network.device)
        scored = torch.cat([self._score(rollout, rows) for rows in passes])
        order = np.concatenate(passes)
        by_row = scored.split([lengths[row] for row in order])
        logs, entropies = torch.cat([by_row[place] for place in order.argsort()]).unbind(dim=1)
        return logs, entropies

    def _without_float16(self) -> torch.autocast:
        """T5 overflows in float16, so under that autocast it runs in float32."""
        kind = self.network.device.type
        dtype = torch.get_autocast_dtype(kind)
        return torch.autocast(
            kind, dtype, torch.is_autocast_enabled(kind) and dtype != torch.float16
        )

    def _score(self, rollout: Rollout, rows: list[int]) -> Tensor:
        read = rollout.prompts["attention_mask"][rows].any(dim=0)
        prompts = {name: tensor[rows][:, read] for name, tensor in rollout.prompts.items()}
        used = rollout.written[rows].any(dim=0)
        tokens, written = rollout.tokens[rows][:, used], rollout.written[rows][:, used]
        inputs = self.network.prepare_decoder_input_ids_from_labels(tokens)
        with self._without_float16():
            logits = self.network(**prompts, decoder_input_ids=inputs, use_cache=False).logits
        logs = logits[written].float().log_softmax(dim=1)
        observed = logs.gather(1, tokens[written][:, None])[:, 0]
        return torch.stack([observed, -(logs.exp() * logs).sum(dim=1)], dim=1)


def clipped_policy_loss(logs: Tensor, sampled: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """PPO's objective (Schulman et al., 2017). `sampled` is `logs` as it was when sampling."""
    ratios = (logs - sampled).exp()
    return -torch.minimum(ratios * advantages, ratios.clamp(1 - clip, 1 + clip) * advantages).mean()
