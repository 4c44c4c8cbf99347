"""RADAR (Hu et al., 2023): a detector and a paraphraser that is rewarded for evading it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import clip_grad_norm_

from tasklab.contracts import Features, Form
from tasklab.data.task import HUMAN
from tasklab.errors import require
from tasklab.heads.transformer import Chunks, TextExamples, Transformer
from tasklab.models.devices import send
from tasklab.models.hub import MODEL, REVISION, fetch_model
from tasklab.models.onednn import use_fast_linear
from tasklab.models.pretrained import MAX_LENGTH, config_of, open_pretrained, tokenizer_of
from tasklab.text.segments import sentence_spans
from tasklab.training.batches import passes_over
from tasklab.training.trainer import FineTuning, process_count
from tasklab.util.settings import number, setting, whole

# A paraphrase may be this much longer than its sentence.
_GROWTH = 1.5
_LONGEST_PROMPT = 160
_KEY = "head.paraphraser"
# A machine text counts half as written and half as paraphrased, so the classes keep their weight.
_HALF = 0.5
_CHARACTERS_A_TOKEN = 5


@dataclass(frozen=True)
class Rollout:
    prompts: dict[str, Tensor]
    tokens: Tensor
    """What was written, after the decoder's start token."""
    written: Tensor
    """True up to and with each paraphrase's end token."""
    texts: list[str]


class ParaphrasePolicy(nn.Module):
    """A sequence-to-sequence model that learns by policy gradient."""

    def __init__(self, network: Any, tokenizer: Any, prompt: str) -> None:
        super().__init__()
        self.network, self.tokenizer, self.prompt = network, tokenizer, prompt

    def train(self, mode: bool = True) -> "ParaphrasePolicy":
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


@dataclass
class Radar(Transformer):
    """Only the detector is saved."""

    model: str = MODEL("distilbert/distilroberta-base")
    max_length: int = MAX_LENGTH(128)
    paraphraser: str = setting("google/flan-t5-small", "A sequence-to-sequence model.")
    paraphraser_revision: str | None = REVISION()
    prompt: str = setting("Paraphrase this sentence: {text}", "What the paraphraser is asked.")
    paraphraser_learning_rate: float = setting(5e-5, "The paraphraser's learning rate.", number(0))
    policy_steps: int = setting(2, "The number of PPO updates on each batch.", whole())
    clip: float = setting(0.2, "PPO's clipping range.", number(1e-12, 1))
    entropy_weight: float = setting(0.01, "The weight of PPO's entropy bonus.", number(0))

    accepts: ClassVar[tuple[Form, ...]] = ("text",)
    is_binary: ClassVar[bool] = True
    trainer_defaults: ClassVar[Mapping[str, Any]] = {"max_epochs": 3}
    # Lightning applies these only where it steps one optimiser itself.
    unusable_trainer_keys = ("accumulate_grad_batches", "gradient_clip_val")
    version: ClassVar[int] = 1

    def method_title(self, features: str) -> str:
        return f"{super().method_title(features)}-radar"

    def prepare(self) -> dict[str, Any]:
        require("{text}" in self.prompt, "head.prompt must hold {text}.")
        require(self.reading == "head", "head=radar paraphrases a text's start: head.reading=head.")
        require(process_count() == 1, "head=radar trains on one device: trainer.devices=1.")
        snapshot = fetch_model(self.paraphraser, self.paraphraser_revision, _KEY)
        require(
            config_of(snapshot, _KEY).is_encoder_decoder,
            f"{_KEY} must be a sequence-to-sequence model, such as google/flan-t5-small.",
        )
        local = {"paraphraser": "local folder"} if snapshot.is_local else {}
        return super().prepare() | {"paraphraser_revision": snapshot.revision} | local

    def _train(self, features: Features, train: TextExamples, validation: TextExamples) -> None:
        from transformers import AutoModelForSeq2SeqLM

        snapshot = fetch_model(self.paraphraser, self.paraphraser_revision, _KEY)
        network = open_pretrained(AutoModelForSeq2SeqLM, snapshot.folder, _KEY, dtype=torch.float32)
        use_fast_linear(network)
        paraphraser = ParaphrasePolicy(network, tokenizer_of(snapshot, _KEY), self.prompt)
        self._fit_module(AdversarialTraining(self, paraphraser, features, train, validation))


class AdversarialTraining(FineTuning):
    """In each step the paraphraser moves first. The best epoch is chosen on clean rows."""

    head: Radar
    recent_evasion: Tensor

    def __init__(
        self, head: Radar, paraphraser: ParaphrasePolicy, texts: list[str], *examples: TextExamples
    ) -> None:
        super().__init__(head, head._network, *examples)
        self.automatic_optimization = False
        self.paraphraser, self.texts, self.examples = paraphraser, texts, examples[0]
        self.register_buffer("recent_evasion", torch.zeros(()))

    def configure_optimizers(self) -> Any:
        rate = self.head.paraphraser_learning_rate
        policy = torch.optim.Adam(self.paraphraser.parameters(), rate)
        return super().configure_optimizers(), {"optimizer": policy}

    def training_step(self, _: Any, index: int) -> Tensor:
        rows = self.start_step(index)
        optimisers: Any = self.optimizers()
        is_human = self.examples.labels[rows] == HUMAN
        total = self.totals(self.examples, rows[is_human])[0]
        if len(machines := rows[~is_human]):
            chunks = list(self.examples.chunks)
            rewrites = self._evade(machines, optimisers[1], index)
            for row, rewrite in zip(machines, rewrites, strict=True):
                chunks[row] = rewrite
            for examples in (self.examples, replace(self.examples, chunks=chunks)):
                total = total + _HALF * examples.totals(self.model, machines)[0]
        loss = total / len(rows)
        self._descend(optimisers[0], loss)
        schedule: Any = self.lr_schedulers()
        schedule.step()
        self.log_recent("train_loss", self.recent_loss, loss, index)
        return loss.detach()

    def _evade(self, rows: np.ndarray, optimiser: Any, index: int) -> list[Chunks]:
        """Paraphrase these rows, and teach the paraphraser by how human they then seem."""
        sentences = [self._sentences(self.texts[row]) for row in rows]
        owners = np.repeat(np.arange(len(rows)), [len(text) for text in sentences])
        rollout = self.paraphraser.sample([sentence for text in sentences for sentence in text])
        written = np.array(rollout.texts, dtype=object)
        chunks, _ = self.head._inputs([" ".join(written[owners == n]) for n in range(len(rows))])
        with torch.no_grad():
            rewards = self.model.eval()(chunks, None)[0].softmax(dim=1)[:, HUMAN]
        self.model.train()
        self.log_recent("evasion", self.recent_evasion, rewards.mean(), index)
        advantages = (rewards - rewards.mean()) / (rewards.std(correction=0) + 1e-8)
        self._improve_policy(rollout, advantages[send(owners, self.device)], optimiser)
        return chunks

    def _improve_policy(self, rollout: Rollout, advantages: Tensor, optimiser: Any) -> None:
        of_tokens, sampled = advantages.repeat_interleave(rollout.written.sum(dim=1)), None
        for _ in range(self.head.policy_steps):
            logs, entropies = self.paraphraser(rollout)
            sampled = logs.detach() if sampled is None else sampled
            loss = clipped_policy_loss(logs, sampled, of_tokens, self.head.clip)
            bonus = self.head.entropy_weight * entropies.mean()
            self._descend(optimiser, loss - bonus)

    def _descend(self, optimiser: Any, loss: Tensor) -> None:
        optimiser.zero_grad()
        self.manual_backward(loss)
        optimiser.step()

    def on_before_optimizer_step(self, optimizer: Any) -> None:
        # Here, because float16 gradients have by now been unscaled.
        clip_grad_norm_([w for group in optimizer.param_groups for w in group["params"]], 1.0)

    def _sentences(self, text: str) -> list[str]:
        """Those that the detector would read."""
        prefix = text[: _CHARACTERS_A_TOKEN * self.head.max_length]
        return [prefix[start:end] for start, end in sentence_spans(prefix)] or [""]
