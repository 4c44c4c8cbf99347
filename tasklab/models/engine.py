"""From texts to scored tokens: windows, the cache, and one pass that is reduced as it goes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tasklab.cache import ComputeArrays, TextCache
from tasklab.context import current
from tasklab.errors import require
from tasklab.models import devices
from tasklab.models.devices import in_batches, send, token_budget
from tasklab.models.hub import Snapshot
from tasklab.models.pretrained import FrozenModel, cached_model, special_tokens, tokenised
from tasklab.models.statistics import COLUMNS, CROSS_COLUMNS, TEMPERATURE, ScoredTokens
from tasklab.text.segments import Span
from tasklab.util.settings import whole

_CPU_SHARD = 128
# Beyond this share of a GPU's memory, weights leave too little room for batches.
_CROWDED = 0.8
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

    def __init__(self, model: FrozenModel, precision: str, device: torch.device) -> None:
        self._network = model.load("AutoModelForCausalLM", precision, device)
        self.device = device
        self._output = self._network.get_output_embeddings()
        with torch.inference_mode():
            states = self.states(torch.tensor([[3, 4], [3, 5]]))
            self.vocabulary: int = self._output(states[0]).shape[-1]
            probe = torch.linspace(-50, 50, self.vocabulary, device=device)[None]
            self._rescales = not torch.equal(self._finish(probe.clone()), probe)
        require(
            torch.allclose(states[0, 0], states[1, 0], rtol=1e-3, atol=1e-3),
            f"{model.key}: this model sees the tokens that it should predict. Name a causal model.",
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


@torch.inference_mode()
def _score_masked(model: FrozenModel, precision: str, window: np.ndarray) -> np.ndarray:
    """With a masked model in place of a causal one: each token is hidden once, and predicted."""
    device = devices.device()
    load = partial(model.load, "AutoModelForMaskedLM", precision, device)
    network = cached_model((model.model, precision), load, "language model")
    tokens = send([*window.tolist(), *special_tokens(model.tokenizer)[1]], device)
    places = torch.arange(1, len(window), device=device)
    copies = tokens.repeat(_PASSES, 1)
    copies[places % _PASSES, places] = model.tokenizer.mask_token_id

    def hidden_only(_: Any, inputs: tuple[Tensor, ...]) -> Tensor:
        return inputs[0][places % _PASSES, places]

    # The output layer costs more than the rest, so it sees only the hidden tokens.
    with network.get_output_embeddings().register_forward_pre_hook(hidden_only, prepend=True):
        logits = network(input_ids=copies).logits.float()
    size = _CPU_SIZES[-1] if device.type == "cpu" else _GPU_LOGITS
    rows, written = max(1, size // logits.shape[1]), tokens[places, None].expand(-1, 2)
    return (
        torch.cat(list(map(reduce_logits, written.split(rows), logits.split(rows)))).cpu().numpy()
    )


class _TextWindows(NamedTuple):
    windows: list[str]
    """Token numbers, spelt out. They are the cache's keys, so any two readings share windows."""
    new_tokens: list[int]
    """How many tokens at the end of each window no earlier window has scored."""
    offsets: np.ndarray
    is_long: bool


@dataclass(frozen=True)
class TokenScorer(FrozenModel):
    partner: Snapshot | None = None
    """A second model with the same vocabulary."""
    precision: str = "float32"
    max_tokens: int = 256
    stride: int | None = None
    """How far each window moves on. None cuts a text after the first."""

    def check(self) -> None:
        if self.stride is not None:
            # A window may need a start token, and needs a token before the first that it scores.
            whole(1, self.max_tokens - 2).check(f"{self.key}.stride", self.stride)
        for model in self._models():
            self._check_model(model)
        require(
            self.tokenizer.get_vocab() == self._models()[-1].tokenizer.get_vocab(),
            f"{self.key}.model and {self.key}.partner have different vocabularies, so their "
            "predictions cannot be compared. Name two of one family, such as a model and its "
            "instruction-tuned twin.",
        )

    def _check_model(self, model: FrozenModel) -> None:
        limit = getattr(model.config.get_text_config(), "max_position_embeddings", None) or np.inf
        if not model.is_causal:
            require(
                any(name.endswith("ForMaskedLM") for name in model.config.architectures or ()),
                f"{self.key}: this {model.config.model_type} model does not predict the next "
                "token, or a masked one. Name a language model, such as openai-community/gpt2.",
            )
            require(
                not self.partner,
                f"{self.key}: a masked model cannot be one of a pair. Choose statistics of one "
                "model.",
            )
            limit = min(limit, model.tokenizer.model_max_length) - 1  # For its closing token.
        require(
            self.max_tokens <= limit,
            f"{self.key}.max_tokens is {self.max_tokens}, but the model reads at most {limit} "
            f"tokens. Lower it; {self.key}.stride reads the rest of a long text.",
        )
        require(
            model.tokenizer.is_fast,
            f"{self.key}: the model's tokenizer gives no character offsets. Use one "
            "that has a tokenizer.json.",
        )

    def read(self, texts: Sequence[str]) -> list[ScoredTokens]:
        windowed = list(self._windowed(texts))
        treatment = "cut" if self.stride is None else "read in overlapping windows"
        current().tally(
            f"{self.key}: texts longer than {self.max_tokens} tokens, and so {treatment}",
            [text for text, one in zip(texts, windowed, strict=True) if one.is_long],
        )
        values = _per_text(windowed, self._cache("lm", *self._models()), self._score, self._width())
        return list(map(ScoredTokens, texts, [one.offsets for one in windowed], values))

    def read_spans(
        self, texts: Sequence[str], spans: Sequence[Sequence[Span]]
    ) -> Iterator[ScoredTokens]:
        """Each span of each text, from one reading of the whole text."""
        stride = self.stride or min(self.max_tokens * 3 // 4, self.max_tokens - 2)
        read = zip(replace(self, stride=stride).read(texts), spans, strict=True)
        return (tokens.within(*span) for tokens, wanted in read for span in wanted)

    def states(self, texts: Sequence[str]) -> list[np.ndarray]:
        """The first model's last hidden state at each token of `read`, which shares the pass."""

        def compute(windows: list[str]) -> list[np.ndarray]:
            require(self.is_causal, f"{self.key}: hidden states need a causal model.")
            scored, width = self._score(windows, with_states=True), self._width()
            self._cache("lm", *self._models()).put(windows, [rows[:, :width] for rows in scored])
            return [rows[:, width:].astype(np.float16) for rows in scored]

        size = self.config.get_text_config().hidden_size
        return _per_text(list(self._windowed(texts)), self._cache("states", self), compute, size)

    def _models(self) -> list[FrozenModel]:
        return [FrozenModel(model, self.key) for model in (self.model, self.partner) if model]

    def _width(self) -> int:
        return 2 * len(COLUMNS) + len(CROSS_COLUMNS) if self.partner else len(COLUMNS)

    def _windowed(self, texts: Sequence[str]) -> Iterator[_TextWindows]:
        start_tokens, _ = special_tokens(self.tokenizer)
        for offsets, tokens in tokenised(self.tokenizer, texts):
            yield self._windows(start_tokens, tokens.tolist(), offsets)

    def _windows(
        self, start_tokens: list[int], tokens: list[int], offsets: np.ndarray
    ) -> _TextWindows:
        room = self.max_tokens - len(start_tokens)
        first = done = 0 if start_tokens else 1
        windows, counts = [], []
        for start in range(0, len(tokens), self.stride) if self.stride else [0]:
            end = min(start + room, len(tokens))
            if end > done:
                windows.append(" ".join(map(str, start_tokens + tokens[start:end])))
                counts.append(end - done)
                done = end
        return _TextWindows(windows, counts, offsets[first:done].copy(), len(tokens) > room)

    def _cache(self, kind: str, *models: FrozenModel) -> TextCache:
        identity = [[one.model.revision for one in models], devices.arithmetic_of(self.precision)]
        return TextCache(kind, identity, devices.shard_size(_CPU_SHARD))

    def _loaded(self) -> Iterator[CausalModel]:
        """A partner takes a second card if the run has one. Outside a run, only if it must."""
        cards = devices.devices()
        weights = sum(one.model.weight_bytes() for one in self._models())
        if "devices" not in current().trainer and weights < _CROWDED * devices.memory_of(cards[0]):
            cards = cards[:1]
        for one, card in zip(self._models(), cards * 2, strict=False):
            load = partial(CausalModel, one, self.precision, card)
            yield cached_model((one.model, self.precision, card), load, "language model")

    def _score(self, windows: list[str], *, with_states: bool = False) -> list[np.ndarray]:
        tokens = [np.array(window.split(), np.int64) for window in windows]
        with devices.matrix_products(self.precision):
            if self.is_causal:
                scored = score_windows(list(self._loaded()), tokens, with_states=with_states)
            else:
                scored = [_score_masked(self, self.precision, window) for window in tokens]
        require(
            all(np.isfinite(values).all() for values in scored),
            f"{self.key}: the model returned NaN or infinity. Check its weights and precision.",
        )
        # Either model of a pair then needs no pass of its own.
        for number, model in enumerate(self._models() if self.partner else ()):
            half = slice(number * len(COLUMNS), (number + 1) * len(COLUMNS))
            self._cache("lm", model).put(windows, [values[:, half] for values in scored])
        return scored


def _per_text(
    windowed: Sequence[_TextWindows], cache: TextCache, compute: ComputeArrays, width: int
) -> list[np.ndarray]:
    """Each text's rows, from those of its windows."""
    scored = iter(cache.get([window for one in windowed for window in one.windows], compute))
    by_text = []
    for one in windowed:
        parts = [next(scored)[-count:] for count in one.new_tokens]
        parts = parts or [np.empty((0, width), np.float32)]
        by_text.append(parts[0] if len(parts) == 1 else np.concatenate(parts))
    return by_text
