"""A Hugging Face classifier with what tasklab adds: truncation, features, an adversary, LoRA."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tasklab.context import current
from tasklab.models.devices import send
from tasklab.models.pretrained import class_layer, special_tokens
from tasklab.training.finetuning import attention_mask, padded, passes_over
from tasklab.training.heads import Standardising
from tasklab.util.console import progress
from tasklab.util.texts import per_text

WAYS = ("head", "head_tail", "chunks")
_TOKENISED_AT_ONCE = 256

Pieces = list[np.ndarray]
"""The model's inputs for one text, each with its special tokens."""
_ADVERSARY_WIDTH = 128
NO_DOMAIN = -1


@dataclass(frozen=True)
class Truncation:
    """Which tokens of a long text the model gets to see."""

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


class Beside(Standardising):
    """Adds to the logits, which is what a wider output layer over both vectors would do."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__(width)
        self.weight = nn.Parameter(torch.zeros(classes, width))

    def forward(self, extras: Tensor) -> Tensor:
        return functional.linear((extras - self.mean) / self.scale, self.weight)


class TextNetwork(nn.Module):
    def __init__(self, classifier: Any, extras: int = 0, domains: int = 0) -> None:
        super().__init__()
        self.classifier = classifier
        self.added = nn.ModuleDict()
        if extras:
            self.added["beside"] = Beside(extras, classifier.config.num_labels)
        if domains:
            width = class_layer(classifier).in_features
            self.added["adversary"] = nn.Sequential(
                nn.Linear(width, _ADVERSARY_WIDTH), nn.ReLU(), nn.Linear(_ADVERSARY_WIDTH, domains)
            )

    def forward(self, texts: Sequence[Pieces], extras: np.ndarray | None) -> tuple[Tensor, Tensor]:
        """Each text's logits and pooled vector: the means over its pieces."""
        device = self.classifier.device
        pieces = [piece for text in texts for piece in text]
        passes = passes_over(pieces, device)
        outputs = [self._pass([pieces[position] for position in batch]) for batch in passes]
        sizes = np.array([len(text) for text in texts])
        owners = np.repeat(np.arange(len(texts)), sizes)[np.concatenate(passes)]
        owner_of, counts = send(owners, device), send(sizes, device)
        logits, pooled = (
            out.new_zeros(len(texts), out.shape[1]).index_add(0, owner_of, out) / counts[:, None]
            for out in map(torch.cat, zip(*outputs, strict=True))
        )
        if extras is not None:
            logits = logits + self.added["beside"](send(extras, device))
        return logits.float(), pooled

    def _pass(self, pieces: list[np.ndarray]) -> tuple[Tensor, Tensor]:
        classifier, inputs = self.classifier, []
        tokens, mask = padded(pieces, classifier.device, classifier.config.pad_token_id)
        with (
            class_layer(classifier).register_forward_pre_hook(lambda _, x: inputs.append(x[0])),
            frozen_precision(classifier),
        ):
            logits = classifier(
                input_ids=tokens.long(),
                attention_mask=attention_mask(classifier, mask, map(len, pieces)),
            ).logits
        (pooled,) = inputs
        if pooled.ndim == 3:  # A decoder classifies every token, and keeps the last.
            pooled = pooled[torch.arange(len(pieces), device=mask.device), mask.sum(dim=1) - 1]
        return logits.float(), pooled.float()


def frozen_precision(classifier: Any) -> Any:
    """Lets float32 adapters work on a bfloat16 base."""
    is_mixed = classifier.get_input_embeddings().weight.dtype == torch.bfloat16
    return torch.autocast(classifier.device.type, torch.bfloat16) if is_mixed else nullcontext()


@dataclass(frozen=True)
class TextExamples:
    pieces: list[Pieces]
    labels: np.ndarray
    weights: np.ndarray
    extras: np.ndarray | None = None
    domains: np.ndarray | None = None
    adversary_weight: float = 0.0

    def __len__(self) -> int:
        return len(self.labels)

    def totals(self, model: TextNetwork, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        device = model.classifier.device
        if not len(rows):
            return torch.zeros((), device=device), torch.zeros((), device=device)
        extras = None if self.extras is None else self.extras[rows]
        logits, pooled = model([self.pieces[row] for row in rows], extras)
        labels = send(self.labels[rows], device)
        losses = functional.cross_entropy(logits, labels, reduction="none")
        if self.domains is not None:
            # Gradient reversal (Ganin and Lempitsky, 2015): the encoder unlearns what this learns.
            reversed_ = pooled.detach() - self.adversary_weight * (pooled - pooled.detach())
            guesses = model.added["adversary"](reversed_).float()
            domains = send(self.domains[rows], device)
            losses = losses + functional.cross_entropy(
                guesses, domains, ignore_index=NO_DOMAIN, reduction="none"
            )
        weights = send(self.weights[rows], device, torch.float32)
        return (losses * weights).sum(), (logits.argmax(dim=1) == labels).sum().float()


def add_lora(classifier: Any, rank: int, new_weights: Collection[str]) -> None:
    """LoRA (Hu et al., 2022): training low-rank additions to a model that stays frozen.

    `new_weights` are those that the model lacks. They are random, so they train whole.
    """
    from peft import LoraConfig, inject_adapter_in_model
    from transformers.pytorch_utils import Conv1D

    named = classifier.named_parameters()
    whole = {weights for name, weights in named if name in new_weights}
    whole |= set(class_layer(classifier).parameters())
    layers = {
        name: layer
        for name, layer in classifier.named_modules()
        if isinstance(layer, nn.Linear | Conv1D) and layer.weight not in whole
    }
    config = LoraConfig(
        r=rank,
        lora_alpha=2 * rank,
        target_modules=list(layers),
        fan_in_fan_out=any(isinstance(layer, Conv1D) for layer in layers.values()),
    )
    inject_adapter_in_model(config, classifier)
    for weights in classifier.parameters():
        if weights.requires_grad or weights in whole:
            # Small updates would vanish in bfloat16.
            weights.data = weights.data.float()
            weights.requires_grad_(True)
