"""Word vectors from a feed-forward next-word model (Bengio et al., 2003), pooled over a text."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tasklab.context import current
from tasklab.features.tokenising import UNKNOWN
from tasklab.features.word_vectors import WordExtractor
from tasklab.models.devices import device, send
from tasklab.models.onednn import linear
from tasklab.util.console import progress
from tasklab.util.settings import POSITIVE, setting, whole

_INITIAL_SCALE = 0.05


@dataclass(kw_only=True)
class Ngram(WordExtractor):
    n: int = setting(5, "How many words the next is predicted from.", whole(2, 5), shown=True)
    dim: int = setting(100, "The size of a word's vector.", whole(), shown=True)
    hidden_size: int = setting(128, "The width of the hidden layer.", whole())
    epochs: int = setting(1, "The number of epochs.", whole())
    batch_size: int = setting(2048, "The number of words in a batch.", whole())
    negatives: int = setting(256, "The number of negative samples.", whole())
    learning_rate: float = setting(0.01, "Adam's learning rate.", POSITIVE)

    version = 1
    uses_gpu = True

    # What runs next must draw the same random numbers whether these vectors were cached or not.
    @torch.random.fork_rng(devices=[])
    def _train(self, sequences: list[np.ndarray], size: int, seed: int) -> np.ndarray:
        windows, usable = windows_of(sequences, size, self.n)
        steps = self.epochs * -(-len(usable) // self.batch_size)
        torch.default_generator.manual_seed(seed)
        model = NextWord(size, self.n, self.dim, self.hidden_size).to(device())
        optimiser = torch.optim.Adam(model.parameters(), lr=self.learning_rate, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, steps)
        orders = (send(torch.randperm(len(usable)), usable.device) for _ in range(self.epochs))
        batches = (batch for order in orders for batch in usable[order].split(self.batch_size))
        doing = f"{current().stage}: {self.n}-gram"
        for batch in progress(batches, total=steps, desc=doing, unit=" steps"):
            drawn = usable[send(torch.randint(len(usable), (self.negatives,)), usable.device)]
            optimiser.zero_grad()
            model(windows[batch], windows[drawn, -1]).backward()
            optimiser.step()
            schedule.step()
        return model.embedding.detach()[:size].cpu().numpy()


class NextWord(nn.Module):
    """Row `size` stands for every unknown word, and the next row for the start of a text."""

    def __init__(self, size: int, n: int, dim: int, hidden_size: int) -> None:
        super().__init__()
        self.embedding = nn.Parameter(_INITIAL_SCALE * torch.randn(size + 2, dim))
        self.hidden = nn.Linear(n * dim, hidden_size)
        self.output = nn.Parameter(_INITIAL_SCALE * torch.randn(size + 1, hidden_size))

    def forward(self, windows: Tensor, negatives: Tensor) -> Tensor:
        """The loss against negatives drawn by word frequency, which the whole batch shares.

        The model's logit is a score plus the word's log frequency. Correcting for the sampling
        subtracts that same term, so only the scores remain.
        """
        contexts, targets = windows[:, :-1], windows[:, -1]
        joined = self.embedding.index_select(0, contexts.flatten()).view(len(contexts), -1)
        state = linear(joined, self.hidden.weight, self.hidden.bias).tanh()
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
