"""One forward pass over windows of tokens, reduced at once to a few numbers for each token."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tasklab.errors import require
from tasklab.models.devices import in_batches, send, token_budget
from tasklab.models.hub import Snapshot
from tasklab.models.pretrained import load_model, special_tokens, tokenizer_of

COLUMNS = ("log_probability", "rank", "entropy", "top", "variance", "tempered", "mass", "backward")
"""Of one model p, at a token x. docs/extending.md defines them."""

CROSS_COLUMNS = ("mean", "variance", "alignment_mean", "alignment_variance")
"""Of a pair p and q, for v drawn from p: the moments of ln q(v), and of LAPD's term."""

TEMPERATURE = 0.7
"""Of the column `tempered`, as TempTest was published."""

# Tokens in a forward pass, logits held at once, and logits reduced at once. On a CPU the second
# stays below the 32 MB from which malloc asks the system for new pages, and the third in cache.
_CPU_SIZES = (512, 7_000_000, 200_000)
_GPU_LOGITS = 128_000_000
# Stands in for minus infinity, which some models give to reserved tokens.
_IMPOSSIBLE = -1e4
# Each pass of a masked model hides every fourth token.
_PASSES = 4


class _ReachedOutputLayer(Exception):
    pass


class CausalModel:
    """Any causal model, cut in two before its output layer."""

    def __init__(self, model: Snapshot, precision: str, key: str, device: torch.device) -> None:
        from transformers import AutoModelForCausalLM

        self._network = load_model(AutoModelForCausalLM, model, key, precision, device)
        self.device = device
        self._output = self._network.get_output_embeddings()
        with torch.inference_mode():
            states = self.states(torch.tensor([[3, 4], [3, 5]]))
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
                self._network(input_ids=tokens.to(self.device), use_cache=False)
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
def score_windows(
    models: Sequence[CausalModel], windows: Sequence[np.ndarray], *, with_states: bool = False
) -> list[np.ndarray]:
    """For each window, a row for every token but the first.

    The columns are each model's `COLUMNS`; then, for two models, `CROSS_COLUMNS`; and then, if
    asked for, the first model's last hidden state after it has read the token.
    """
    device = models[0].device
    on_cpu, *logits_at_once = _CPU_SIZES
    sizes = logits_at_once if device.type == "cpu" else [_GPU_LOGITS] * 2
    block_rows, part_rows = (max(1, size // models[0].vocabulary) for size in sizes)
    backward = [n * len(COLUMNS) + COLUMNS.index("backward") for n in range(len(models))]

    def score(batch: list[int]) -> Iterator[np.ndarray]:
        texts = [torch.tensor(windows[position], dtype=torch.long) for position in batch]
        padded = pad_sequence(texts, batch_first=True)
        real = torch.cat([n * padded.shape[1] + torch.arange(len(t)) for n, t in enumerate(texts)])
        states = [model.states(padded).flatten(0, 1)[send(real, model.device)] for model in models]
        read = torch.cat(texts)
        tokens = send(torch.stack([read.roll(-1), read], dim=1), device)
        blocks = (v.tensor_split(-(-len(read) // block_rows)) for v in (tokens, *states))
        parts = []
        for some_tokens, *some_states in zip(*blocks, strict=True):
            logits = [m.logits(s).to(device) for m, s in zip(models, some_states, strict=True)]
            pieces = (values.split(part_rows) for values in (some_tokens, *logits))
            parts += [reduce_logits(*piece) for piece in zip(*pieces, strict=True)]
        values = torch.cat([torch.cat(parts), *([states[0].float()] if with_states else [])], dim=1)
        later = [*backward, *range(parts[0].shape[1], values.shape[1])]
        for text in values.cpu().split([len(text) for text in texts]):
            # A place predicts the next token. What follows from reading that one is a place later.
            rows = text[:-1].numpy().copy()
            rows[:, later] = text[1:].numpy()[:, later]
            yield rows

    return in_batches([len(window) for window in windows], token_budget(on_cpu, device), score)


def reduce_logits(tokens: Tensor, *logits: Tensor) -> Tensor:
    """`tokens` has for each place the next token, and the one just read. Overwrites `logits`."""
    columns, distributions = [], []
    spare = torch.empty_like(logits[0])
    for scores in logits:
        spare = spare if spare.shape == scores.shape else torch.empty_like(scores)
        # log_softmax alone adds up 50,000 terms in a row, which costs the fifth decimal.
        scores -= scores.amax(dim=1, keepdim=True)
        written, repeated = scores.gather(1, tokens).unbind(dim=1)
        weights = scores.exp()
        total = weights.sum(dim=1)
        top = -total.log()
        rank = torch.gt(scores, written[:, None], out=spare).sum(dim=1) + 1
        mass = spare.mul_(weights).sum(dim=1).add_(written.exp()) / total
        tempered = torch.mul(scores, 1 / TEMPERATURE, out=spare).exp_().sum(dim=1).log()
        mean, variance = _moments(scores, weights, total, spare)
        columns += [written + top, rank, -(mean + top), top, variance]
        columns += [tempered + top / TEMPERATURE, mass, repeated + top]
        distributions.append((weights, total, top))
    if len(logits) == 2:
        (weights, total, first_top), (_, _, top) = distributions
        # Two sizes of one model may pad their shared vocabulary differently.
        shared = min(scores.shape[1] for scores in logits)
        first, second, weights, spare = (v[:, :shared] for v in (*logits, weights, spare))
        mean, variance = _moments(second, weights, total, spare)
        second += top[:, None]
        alignment = first.add_(first_top[:, None]).sub_(second).mul_(second)
        columns += [mean + top, variance, *_moments(alignment, weights, total, spare)]
    return torch.stack(columns, dim=1)


def _moments(
    values: Tensor, weights: Tensor, total: Tensor, spare: Tensor
) -> tuple[Tensor, Tensor]:
    weighted = torch.mul(weights, values, out=spare)
    mean = weighted.sum(dim=1) / total
    return mean, (weighted.mul_(values).sum(dim=1) / total - mean.square()).clamp_(min=0)


def is_masked(config: Any) -> bool:
    return any(name.endswith("ForMaskedLM") for name in config.architectures or ())


class MaskedModel:
    """A masked model in place of a causal one: each token is hidden once, and predicted."""

    def __init__(self, model: Snapshot, precision: str, key: str, device: torch.device) -> None:
        from transformers import AutoModelForMaskedLM

        self._network = load_model(AutoModelForMaskedLM, model, key, precision, device)
        tokenizer = tokenizer_of(model, key)
        self._mask, self._closing = tokenizer.mask_token_id, special_tokens(tokenizer)[1]
        self._device = device

    @torch.inference_mode()
    def score_windows(self, windows: Sequence[np.ndarray]) -> list[np.ndarray]:
        """For each window, `COLUMNS` for every token but the start token."""
        return [self._score(window) for window in windows]

    def _score(self, window: np.ndarray) -> np.ndarray:
        tokens = send([*window.tolist(), *self._closing], self._device)
        places = torch.arange(1, len(window), device=self._device)
        copies = tokens.repeat(_PASSES, 1)
        copies[places % _PASSES, places] = self._mask

        def hidden_only(_: Any, inputs: tuple[Tensor, ...]) -> Tensor:
            return inputs[0][places % _PASSES, places]

        # The output layer costs more than the rest, so it sees only the hidden tokens.
        with self._network.get_output_embeddings().register_forward_pre_hook(
            hidden_only, prepend=True
        ):
            logits = self._network(input_ids=copies).logits.float()
        size = _CPU_SIZES[-1] if self._device.type == "cpu" else _GPU_LOGITS
        rows, written = max(1, size // logits.shape[1]), tokens[places, None].expand(-1, 2)
        parts = map(reduce_logits, written.split(rows), logits.split(rows))
        return torch.cat(list(parts)).cpu().numpy()
