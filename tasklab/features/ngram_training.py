"""A feed-forward next-word model (Bengio et al., 2003), trained with a sampled softmax."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tasklab.context import current
from tasklab.features.tokenising import UNKNOWN
from tasklab.models.devices import device, send
from tasklab.models.onednn import linear
from tasklab.util.console import progress

_INITIAL_SCALE = 0.05


class NextWord(nn.Module):
    """Row `size` stands for every unknown word, and the next row for the start of a text."""

    def __init__(self, size: int, n: int, dim: int, hidden_size: int) -> None:
        super().__init__()
        self.embedding = nn.Parameter(_INITIAL_SCALE * torch.randn(size + 2, dim))
        self.hidden = nn.Linear(n * dim, hidden_size)
        self.output = nn.Parameter(_INITIAL_SCALE * torch.randn(size + 1, hidden_size))

    def forward(self, contexts: Tensor) -> Tensor:
        joined = self.embedding.index_select(0, contexts.flatten()).view(len(contexts), -1)
        return linear(joined, self.hidden.weight, self.hidden.bias).tanh()

    def sampled_loss(self, contexts: Tensor, targets: Tensor, negatives: Tensor) -> Tensor:
        """The loss against negatives drawn by word frequency, which the whole batch shares.

        The model's logit is a score plus the word's log frequency. Correcting for the sampling
        subtracts that same term, so only the scores remain.
        """
        state = self(contexts)
        outputs = self.output.index_select(0, torch.cat([targets, negatives]))
        right, wrong = outputs.split([len(targets), len(negatives)])
        right_scores = (state * right).sum(dim=1, keepdim=True)
        scores = torch.cat([right_scores, linear(state, wrong)], dim=1)
        return functional.cross_entropy(scores, torch.zeros_like(targets))


def windows_of(sequences: Sequence[np.ndarray], size: int, n: int) -> tuple[Tensor, Tensor]:
    """Every run of n + 1 words (a view, not a copy), and the runs that end in a word of a text."""
    start = np.full(n, size + 1, dtype=np.int64)
    stream = torch.from_numpy(np.concatenate([p for words in sequences for p in (start, words)]))
    stream[stream == UNKNOWN] = size
    windows = stream.to(device()).unfold(0, n + 1, 1)
    return windows, (windows[:, -1] <= size).nonzero().squeeze(1)


def train_ngram(
    sequences: Sequence[np.ndarray],
    size: int,
    seed: int,
    *,
    n: int,
    dim: int,
    hidden_size: int,
    epochs: int,
    batch_size: int,
    negatives: int,
    learning_rate: float,
) -> np.ndarray:
    """The embedding table, with a row for each of `size` words."""
    windows, usable = windows_of(sequences, size, n)
    steps = epochs * -(-len(usable) // batch_size)
    # What runs next must draw the same random numbers whether these vectors were cached or not.
    with (
        torch.random.fork_rng(devices=[]),
        progress(total=steps, desc=f"{current().stage}: {n}-gram", unit=" steps") as bar,
    ):
        torch.default_generator.manual_seed(seed)
        model = NextWord(size, n, dim, hidden_size).to(device())
        optimiser = torch.optim.Adam(model.parameters(), lr=learning_rate, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, steps)
        for _ in range(epochs):
            for positions in usable[send(torch.randperm(len(usable)), usable.device)].split(
                batch_size
            ):
                batch = windows[positions]
                chosen = send(torch.randint(len(usable), (negatives,)), usable.device)
                drawn = windows[usable[chosen], -1]
                optimiser.zero_grad()
                model.sampled_loss(batch[:, :-1], batch[:, -1], drawn).backward()
                optimiser.step()
                schedule.step()
                bar.update()
    return model.embedding.detach()[:size].cpu().numpy()
