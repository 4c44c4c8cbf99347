"""LoRA (Hu et al., 2022): training low-rank additions to a model that stays frozen."""

from collections.abc import Collection
from typing import Any

from torch import nn

from tasklab.models.pretrained import class_layer


def add_lora(classifier: Any, rank: int, new_weights: Collection[str]) -> None:
    """`new_weights` are those that the model lacks. They are random, so they train whole."""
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
