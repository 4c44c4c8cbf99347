"""Five statistics of a language model, beside one unbatched pass that sorts the vocabulary."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.common import Inputs, Timing, timed
from tasklab.context import current, using
from tasklab.data.rows import column
from tasklab.features.language_models import BASE
from tasklab.features.lm import Lm
from tasklab.models.devices import device
from tasklab.models.hub import fetch_model
from tasklab.models.onednn import PackedLinear

ROWS = 8
REPEATS = 2
LONG_TEXT_CHARACTERS = 100_000


def _observed(logits: Tensor, tokens: Tensor) -> Tensor:
    return logits.log_softmax(dim=1).gather(1, tokens[:, None])[:, 0]


def _log_ranks(logits: Tensor, tokens: Tensor) -> Tensor:
    places = (logits.argsort(dim=1, descending=True) == tokens[:, None]).nonzero()[:, 1]
    return (places + 1.0).log()


def _entropy(logits: Tensor, _: Tensor) -> Tensor:
    return -(logits.softmax(dim=1) * logits.log_softmax(dim=1)).sum(dim=1).mean()


def _fast_detectgpt(logits: Tensor, tokens: Tensor) -> Tensor:
    chances, logs = logits.softmax(dim=1), logits.log_softmax(dim=1)
    mean = (chances * logs).sum(dim=1)
    variance = (chances * logs.square()).sum(dim=1) - mean.square()
    return (_observed(logits, tokens) - mean).sum() / variance.sum().sqrt()


def one_pass(logits_of: Callable[[], Tensor], tokens: Tensor) -> list[Tensor]:
    logits = logits_of()
    likelihood, log_rank = _observed(logits, tokens).mean(), _log_ranks(logits, tokens).mean()
    others = _entropy(logits, tokens), -likelihood / log_rank, _fast_detectgpt(logits, tokens)
    return [likelihood, log_rank, *others]


def five_passes(logits_of: Callable[[], Tensor], tokens: Tensor) -> list[Tensor]:
    statistics = (
        lambda logits: _observed(logits, tokens).mean(),
        lambda logits: _log_ranks(logits, tokens).mean(),
        lambda logits: _entropy(logits, tokens),
        lambda logits: -_observed(logits, tokens).mean() / _log_ranks(logits, tokens).mean(),
        lambda logits: _fast_detectgpt(logits, tokens),
    )
    return [statistic(logits_of()) for statistic in statistics]


@torch.inference_mode()
def usual(way: Any, model: Any, texts: list[Tensor]) -> np.ndarray:
    rows = [way(lambda ids=ids: model(ids[None]).logits[0, :-1], ids[1:]) for ids in texts]
    return np.array([[float(value) for value in row] for row in rows])


@torch.inference_mode()
def matrix_peak(size: int = 2048) -> float:
    """FLOP a second of a large float32 product, by the quicker of the two libraries."""
    values = torch.randn(size, size)
    packed = PackedLinear(values, None, torch.float32)
    ways = (lambda: values @ values, lambda: packed(values))
    return 2 * size**3 / min(timed(way, repeats=10)[0] for way in ways)


def peak_memory(texts: list[str]) -> float:
    """GB that a new process holds at most while it reads all of a very long text among others."""
    code = (
        "import sys; from pathlib import Path; from tasklab.context import using\n"
        "from tasklab.features.lm import Lm\n"
        "with using(cache_dir=Path(sys.argv[1])):\n"
        "    Lm(stride=254)._measure(sys.stdin.read().split('\\0'))\n"
        # Not getrusage, which would count what this process inherits from the benchmark.
        "print(Path('/proc/self/status').read_text().split('VmHWM:')[1].split()[0])"
    )
    command = [sys.executable, "-c", code, str(current().cache_dir)]
    return int(subprocess.check_output(command, input="\0".join(texts), text=True)) * 1024 / 1e9


def measure(inputs: Inputs) -> Iterator[Timing]:
    texts = column(inputs.corpus.limit(ROWS, None, seed=0).train, "text")
    extractor, folder = Lm(), fetch_model(BASE, None, "lm.model").folder
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).to(device())
    encoded = AutoTokenizer.from_pretrained(folder)(texts, truncation=True, max_length=256)
    tokens = [torch.tensor(ids, device=device()) for ids in encoded["input_ids"]]

    usual(one_pass, model, tokens[:1])
    usual_seconds, expected = timed(lambda: usual(one_pass, model, tokens), REPEATS)
    five_seconds, _ = timed(lambda: usual(five_passes, model, tokens))
    extractor._measure(["Loading the model is not timed. " * 40])
    caches = iter(range(REPEATS))

    def ours() -> Any:
        with using(cache_dir=current().cache_dir / str(next(caches))):
            return extractor._measure(texts)

    our_seconds, found = timed(ours, REPEATS)
    count = sum(map(len, tokens))
    # Two operations a weight and token. Attention is left out, so the share is understated.
    share = 2 * model.num_parameters() * count / our_seconds / matrix_peak()
    everything = " ".join(column(inputs.corpus.train, "text"))
    memory = peak_memory([*texts, everything[:LONG_TEXT_CHARACTERS]])
    error = float(np.abs(np.array(found) - expected).max())
    check = (
        f"largest difference {error:.0e}; {five_seconds / our_seconds:.1f}x one pass for each "
        f"statistic; {count / our_seconds:.0f} tokens a "
        f"second, {share:.0%} of the matrix peak; {memory:.1f} GB with a "
        f"{LONG_TEXT_CHARACTERS:,}-character text"
    )
    work = f"SmolLM2-135M, {len(texts)} texts, float32"
    yield Timing(work, usual_seconds, our_seconds, check, error < 1e-3)
