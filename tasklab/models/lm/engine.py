"""One forward pass over windows of tokens, reduced at once to a few numbers for each token."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tasklab.errors import require
from tasklab.models.devices import device as current_device
from tasklab.models.devices import token_batches
from tasklab.models.hub import Snapshot
from tasklab.models.store import load_model

COLUMNS = ("log_probability", "rank", "entropy", "top", "variance")
"""Of one model. `top` is the highest log-probability; `variance` is that of ln p(v), v ~ p."""

CROSS_COLUMNS = ("mean", "variance")
"""Of a pair: the moments of the second model's ln p(v), for v drawn from the first."""

# Tokens in a forward pass, logits held at once, and logits reduced at once. On a CPU the second
# stays below the 32 MB from which malloc asks the system for new pages, and the third in cache.
_CPU_SIZES = (512, 7_000_000, 400_000)
_GPU_SIZES = (16_384, 128_000_000, 128_000_000)
# Stands in for minus infinity, which some models give to reserved tokens.
_IMPOSSIBLE = -1e4


class _ReachedOutputLayer(Exception):
    pass


class CausalModel:
    """Any causal model, cut in two before its output layer."""

    def __init__(self, model: Snapshot, precision: str, key: str) -> None:
        from transformers import AutoModelForCausalLM

        self._network = load_model(AutoModelForCausalLM, model, key, precision)
        self.device = device = current_device()
        self._output = self._network.get_output_embeddings()
        with torch.inference_mode():
            states = self.states(torch.tensor([[3, 4], [3, 5]], device=device))
            self.vocabulary: int = self._output(states[0]).shape[-1]
            probe = torch.linspace(-50, 50, self.vocabulary, device=device)[None]
            self._rescales = not torch.equal(self._finish(probe.clone()), probe)
        require(
            torch.allclose(states[0, 0], states[1, 0], rtol=1e-3, atol=1e-3),
            f"{key}: this model sees the tokens that it should predict. Name a causal model.",
        )

    def states(self, tokens: Tensor) -> Tensor:
        """Padding goes on the right, where a causal model cannot see it, so there is no mask."""

        def stop(_: Any, inputs: tuple[Tensor, ...]) -> None:
            raise _ReachedOutputLayer(inputs[0])

        with self._output.register_forward_pre_hook(stop):
            try:
                self._network(input_ids=tokens, use_cache=False)
            except _ReachedOutputLayer as reached:
                return reached.args[0]  # type: ignore[no-any-return]
        raise TypeError(f"{type(self._network).__name__} never calls its output layer.")

    def logits(self, states: Tensor) -> Tensor:
        raw: Tensor = self._output(states)
        return self._finish(raw).clamp(min=_IMPOSSIBLE) if self._rescales else raw

    def _finish(self, raw: Tensor) -> Tensor:
        """Whatever the model does to its output layer's result, such as Gemma's soft cap."""
        with self._output.register_forward_hook(lambda *_: raw[None]):
            token = torch.tensor([[3]], device=self.device)
            output = self._network(input_ids=token, use_cache=False)
        return output.logits[0].float()  # type: ignore[no-any-return]


@torch.inference_mode()
def score_windows(models: Sequence[CausalModel], windows: Sequence[np.ndarray]) -> list[np.ndarray]:
    """For each window, a row for every token but the first.

    The columns are each model's `COLUMNS` and then, for two models, `CROSS_COLUMNS`.
    """
    device = models[0].device
    batch_tokens, held, reduced = _CPU_SIZES if device.type == "cpu" else _GPU_SIZES
    block_rows, part_rows = (max(1, size // models[0].vocabulary) for size in (held, reduced))
    found: dict[int, np.ndarray] = {}
    for batch in token_batches([len(window) for window in windows], batch_tokens):
        texts = [torch.tensor(windows[position], dtype=torch.long) for position in batch]
        tokens = pad_sequence(texts, batch_first=True).to(device)
        counts = torch.tensor([len(text) - 1 for text in texts])
        predicts = (torch.arange(tokens.shape[1] - 1) < counts[:, None]).to(device)
        states = [model.states(tokens)[:, :-1][predicts] for model in models]
        observed = tokens[:, 1:][predicts]
        parts = []
        for rows in torch.arange(len(observed)).tensor_split(-(-len(observed) // block_rows)):
            logits = [
                model.logits(state[rows]) for model, state in zip(models, states, strict=True)
            ]
            pieces = (values.split(part_rows) for values in (observed[rows], *logits))
            parts += [_reduce(*piece) for piece in zip(*pieces, strict=True)]
        values = torch.cat(parts).cpu().split(counts.tolist())
        found |= {position: text.numpy() for position, text in zip(batch, values, strict=True)}
    return [found[position] for position in range(len(windows))]


def _reduce(observed: Tensor, *logits: Tensor) -> Tensor:
    """Overwrites `logits`."""
    columns, distributions = [], []
    for scores in logits:
        # log_softmax alone adds up 50,000 terms in a row, which costs the fifth decimal.
        scores -= scores.amax(dim=1, keepdim=True)
        written = scores.gather(1, observed[:, None])
        weights = torch.empty_like(scores)
        rank = torch.gt(scores, written, out=weights).sum(dim=1) + 1
        total = torch.exp(scores, out=weights).sum(dim=1)
        top = -total.log()
        mean, variance = _moments(scores, weights, total)
        columns += [written[:, 0] + top, rank, -(mean + top), top, variance]
        distributions.append((weights, total, top))
    if len(logits) == 2:
        (weights, total, _), (_, _, top) = distributions
        # Two sizes of one model may pad their shared vocabulary differently.
        shared = min(scores.shape[1] for scores in logits)
        mean, variance = _moments(logits[1][:, :shared], weights[:, :shared], total)
        columns += [mean + top, variance]
    return torch.stack(columns, dim=1)


def _moments(values: Tensor, weights: Tensor, total: Tensor) -> tuple[Tensor, Tensor]:
    weighted = weights * values
    mean = weighted.sum(dim=1) / total
    return mean, (weighted.mul_(values).sum(dim=1) / total - mean.square()).clamp_(min=0)
