"""A fine-tuned Hugging Face model, with truncation, extra features, an adversary and LoRA.

The defaults are the organisers' baseline.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import KW_ONLY, dataclass
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from tasklab.context import current
from tasklab.contracts import Features, Form
from tasklab.data.rows import Dataset, numbers
from tasklab.data.task import HUMAN
from tasklab.errors import require
from tasklab.models.devices import send
from tasklab.models.hub import MODEL, REVISION, Snapshot, fetch_model
from tasklab.models.pretrained import (
    MAX_LENGTH,
    PRECISIONS,
    class_layer,
    config_of,
    load_snapshot,
    save_snapshot,
    special_tokens,
)
from tasklab.training.batches import attention_mask, padded, passes_over
from tasklab.training.heads import (
    LEARNING_RATE,
    PATIENCE,
    VALIDATION_SHARE,
    FineTuned,
    Standardising,
)
from tasklab.training.weights import GROUP_COLUMNS, RowWeighting, groups_of
from tasklab.util.console import progress
from tasklab.util.settings import choice, number, setting, whole
from tasklab.util.texts import per_text

WAYS = ("head", "head_tail", "chunks")
_TOKENISED_AT_ONCE = 256

Chunks = list[np.ndarray]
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

    def chunks(self, texts: Sequence[str]) -> list[Chunks]:
        """Each text is tokenised once, however many folds read it."""
        identity = (self.tokenizer.name_or_path, self.max_length, self.way, self.max_chunks)
        return per_text(("chunks", *identity), texts, self._cut)

    def _cut(self, texts: list[str]) -> Iterator[Chunks]:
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
                yield [np.array(chunk, np.int32) for chunk in inputs]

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

    def forward(self, texts: Sequence[Chunks], extras: np.ndarray | None) -> tuple[Tensor, Tensor]:
        """Each text's logits and pooled vector: the means over its chunks."""
        device = self.classifier.device
        chunks = [chunk for text in texts for chunk in text]
        passes = passes_over(chunks, device)
        outputs = [self._pass([chunks[position] for position in batch]) for batch in passes]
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

    def _pass(self, chunks: list[np.ndarray]) -> tuple[Tensor, Tensor]:
        classifier, inputs = self.classifier, []
        tokens, mask = padded(chunks, classifier.device, classifier.config.pad_token_id)
        with (
            class_layer(classifier).register_forward_pre_hook(lambda _, x: inputs.append(x[0])),
            frozen_precision(classifier),
        ):
            logits = classifier(
                input_ids=tokens.long(),
                attention_mask=attention_mask(classifier, mask, map(len, chunks)),
            ).logits
        (pooled,) = inputs
        if pooled.ndim == 3:  # A decoder classifies every token, and keeps the last.
            pooled = pooled[torch.arange(len(chunks), device=mask.device), mask.sum(dim=1) - 1]
        return logits.float(), pooled.float()


def frozen_precision(classifier: Any) -> Any:
    """Lets float32 adapters work on a bfloat16 base."""
    is_mixed = classifier.get_input_embeddings().weight.dtype == torch.bfloat16
    return torch.autocast(classifier.device.type, torch.bfloat16) if is_mixed else nullcontext()


@dataclass(frozen=True)
class TextExamples:
    chunks: list[Chunks]
    labels: np.ndarray
    weights: np.ndarray
    extras: np.ndarray | None = None
    domains: np.ndarray | None = None
    adversary_weight: float = 0.0

    def __len__(self) -> int:
        return len(self.labels)

    def totals(self, model: TextNetwork, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        device = model.classifier.device
        extras = None if self.extras is None else self.extras[rows]
        logits, pooled = model([self.chunks[row] for row in rows], extras)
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


_KEY = "head.model"


@dataclass
class Transformer(RowWeighting, FineTuned):
    model: str = MODEL("FacebookAI/roberta-base")
    revision: str | None = REVISION()
    max_length: int = MAX_LENGTH(512)
    reading: str = setting("head", "Which parts of a long text to read.", choice(*WAYS))
    max_chunks: int = setting(4, "The most chunks whose logits are averaged.", whole())
    _: KW_ONLY
    learning_rate: float = LEARNING_RATE(2e-5)
    validation_share: float = VALIDATION_SHARE(0.2)
    patience: int = PATIENCE(2)
    adversary: str | None = setting(
        None, "Train the encoder, adversarially, to ignore this column.", choice(*GROUP_COLUMNS)
    )
    adversary_weight: float = setting(0.1, "The weight of the adversary's gradient.", number(0))
    lora_rank: int | None = setting(
        None, "Train and save only LoRA adapters of this rank.", whole()
    )
    lora_base_precision: str = setting(
        "float32", "The precision of LoRA's frozen weights.", choice(*PRECISIONS)
    )

    accepts: ClassVar[tuple[Form, ...]] = ("text", "text+dense")
    trainer_defaults: ClassVar[Mapping[str, Any]] = {"max_epochs": 3, "gradient_clip_val": 1.0}
    version: ClassVar[int] = 1

    def _check_model(self, snapshot: Snapshot) -> None:
        from transformers import MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING

        is_plain = self.lora_base_precision == "float32"
        require(self.lora_rank or is_plain, "head.lora_base_precision needs a head.lora_rank.")
        config = config_of(snapshot, _KEY)
        require(
            type(config) in MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING,
            f"head.model: {self.model} is a {config.model_type} model, which cannot classify text.",
        )

    def fit(self, features: Features, rows: Dataset) -> None:
        labels, (train, held) = numbers(rows, "label"), self.hold_out(rows)
        weights = self.row_weights(rows)
        domains = groups_of(rows, self.adversary, "head.adversary") if self.adversary else None
        if domains is not None and self.adversary == "model":
            # Were "human" one of the generators to hide, the label would be hidden with it.
            domains[labels == HUMAN] = NO_DOMAIN
        self._base = fetch_model(self.model, self.revision, _KEY)
        classifier = self._open(self._base.folder, int(labels.max()) + 1)
        chunks, extras = self._inputs(features)
        self._network = TextNetwork(
            classifier,
            extras=0 if extras is None else extras.shape[1],
            domains=0 if domains is None else int(domains.max()) + 1,
        )
        if extras is not None:
            self._network.added["beside"].fit_scale(extras)

        def examples(part: np.ndarray, opposed: np.ndarray | None) -> TextExamples:
            return TextExamples(
                [chunks[row] for row in part],
                labels[part],
                weights[part],
                None if extras is None else extras[part],
                None if opposed is None else opposed[part],
                self.adversary_weight,
            )

        # The best epoch is the one that classifies best, whatever the adversary makes of it.
        self._train(
            [features[row] for row in train], examples(train, domains), examples(held, None)
        )
        if domains is not None:
            del self._network.added["adversary"]

    @torch.no_grad()
    def predict_proba(self, features: Features) -> np.ndarray:
        chunks, extras = self._inputs(features)
        network = self._network
        if self.lora_base_precision == "float32":
            network.float()

        def predict(rows: list[int]) -> Any:
            beside = None if extras is None else extras[rows]
            return network([chunks[row] for row in rows], beside)[0].cpu()

        lengths = [sum(map(len, text)) for text in chunks]
        logits = torch.stack(self._predicted(lengths, predict))
        return logits.double().softmax(dim=1).numpy()

    def save(self, folder: Path) -> None:
        super().save(folder)
        network = self._network
        state = {f"added.{name}": value for name, value in network.added.state_dict().items()}
        if self.lora_rank:
            save_snapshot(self._base, folder)
            state |= {n: w.data for n, w in network.named_parameters() if w.requires_grad}
        else:
            network.classifier.save_pretrained(folder)
            self._tokenizer.save_pretrained(folder)
        classes = {"classes": torch.tensor(class_layer(network.classifier).out_features)}
        save_file(state | classes, folder / "added.safetensors")

    def load(self, folder: Path) -> None:
        super().load(folder)
        state = load_file(folder / "added.safetensors")
        classes = int(state.pop("classes"))
        if self.lora_rank:
            self._base = load_snapshot(self.model, folder, _KEY)
            classifier = self._open(self._base.folder, classes)
        else:
            classifier = self._open(folder, classes, use_safetensors=True)
        self._network = TextNetwork(classifier, len(state.get("added.beside.mean", ())))
        unexpected = self._network.load_state_dict(state, strict=False).unexpected_keys
        require(not unexpected, f"{folder} does not fit the model {self.model} as it is now.")

    def _train(self, features: Features, train: TextExamples, validation: TextExamples) -> None:
        self._fit_examples(train, validation)

    def _open(self, folder: Path, classes: int, **options: Any) -> Any:
        from transformers import AutoModelForSequenceClassification as Classifying

        options |= {"dtype": PRECISIONS[self.lora_base_precision], "num_labels": classes}
        classifier, missing = self._load_model(Classifying, folder, **options)
        if classifier.config.pad_token_id is None:
            classifier.config.pad_token_id = self._tokenizer.eos_token_id
        if self.lora_rank:
            add_lora(classifier, self.lora_rank, missing)
        return classifier

    def _inputs(self, features: Features) -> tuple[list[Chunks], np.ndarray | None]:
        reading = Truncation(self._tokenizer, self.max_length, self.reading, self.max_chunks)
        if isinstance(features[0], str):
            return reading.chunks(features), None
        texts, extras = zip(*features, strict=True)
        return reading.chunks(texts), np.stack(extras)
