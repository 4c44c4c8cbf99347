"""A pipeline that scores every word of a text, and from those scores the text and its passages."""

from abc import abstractmethod
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from tasklab.contracts import Tagger, Tokens
from tasklab.data.rows import Dataset, column, with_column
from tasklab.data.task import BOUNDARY, Task, word_ends
from tasklab.detectors.base import Predictor, Spans
from tasklab.detectors.boundary import ChangePoint, word_log_odds
from tasklab.detectors.components import tag
from tasklab.detectors.pipeline import BasePipeline, Pipeline
from tasklab.heads.threshold import probabilities_of
from tasklab.text.segments import WORD, Span, sentence_spans
from tasklab.util.texts import per_text

# The lengths of the stretches that are compared, in words.
_STRETCHES = (70, 100, 140, 200, 280, 400)
# What a stretch of n words loses, over the square root of n, since a short one errs more often.
_SHORTNESS_PENALTY = 20.0
# In summed log-odds of words. A tagger errs in runs, so a sentence alone seldom makes a passage.
_CHANGE_COST = 40.0
# Taken from each word when passages are marked: to mark a person's words is the worse error.
_MARKING_MARGIN = 0.5


def strongest(log_odds: np.ndarray) -> tuple[float, slice]:
    """The stretch of words that most looks a machine's, and its strength."""
    totals, best = np.r_[0, np.cumsum(log_odds, dtype=float)], []
    for size in sorted({min(size, len(log_odds)) for size in _STRETCHES}):
        means = (totals[size:] - totals[: len(totals) - size]) / max(size, 1)
        start = int(means.argmax())
        best.append((means[start] - _SHORTNESS_PENALTY / np.sqrt(max(size, 1)), start, size))
    strength, start, size = max(best)
    return float(strength), slice(start, start + size)


@dataclass(frozen=True)
class ScoredWords:
    text: str
    starts: np.ndarray
    log_odds: np.ndarray
    """That a machine wrote each word."""

    def within(self, start: int, end: int) -> np.ndarray:
        return self.log_odds[slice(*self.starts.searchsorted([start, end]))]

    def stretch(self) -> Span:
        """The strongest one, widened to whole sentences."""
        starts = self.starts[strongest(self.log_odds)[1]]
        sentences = sentence_spans(self.text) if len(starts) else []
        touched = [(a, b) for a, b in sentences if a <= starts[-1] and b > starts[0]]
        return (touched[0][0], touched[-1][1]) if touched else (0, 0)

    def passages(self) -> list[Span]:
        """The likeliest writer of each sentence, where each change of writer has a cost."""
        sentences, leads, lead = sentence_spans(self.text), [], 0.0
        for sentence in sentences:
            # Viterbi's algorithm with two states: by how much the best path to machine leads.
            evidence = (self.within(*sentence) - _MARKING_MARGIN).sum()
            lead = np.clip(lead, -_CHANGE_COST, _CHANGE_COST) + evidence
            leads.append(lead)
        by_machine = [lead > 0]
        for lead in reversed(leads[:-1]):
            by_machine.append(lead > (-_CHANGE_COST if by_machine[-1] else _CHANGE_COST))
        runs = groupby(zip(sentences, reversed(by_machine), strict=False), key=lambda s: s[1])
        of_machine = ([span for span, _ in run] for is_machine, run in runs if is_machine)
        return [(spans[0][0], spans[-1][1]) for spans in of_machine]


class FromWords(Predictor):
    """A text is as much a machine's as its strongest stretch."""

    @abstractmethod
    def score_words(self, texts: list[str]) -> list[ScoredWords]: ...

    def probabilities(self, texts: list[str], spans: Spans | None = None) -> np.ndarray:
        wanted = zip(self.score_words(texts), spans or [[(0, len(t))] for t in texts], strict=True)
        strengths = [strongest(words.within(*span))[0] for words, own in wanted for span in own]
        return probabilities_of(np.array(strengths))

    def gives_probabilities(self) -> bool:
        return False

    def finds_passages(self) -> bool:
        return True

    def passages(self, texts: list[str]) -> list[list[Span]]:
        return [words.passages() or [words.stretch()] for words in self.score_words(texts)]


class AsBoundary(Predictor):
    """The one step up that best fits a detector's word scores, wherever in the text."""

    task = BOUNDARY

    def __init__(self, detector: Predictor) -> None:
        self.detector, self.context = detector, detector.context

    def probabilities(self, texts: list[str], spans: Spans | None = None) -> np.ndarray:
        chances = []
        for words in self.detector.score_words(texts) or []:
            tokens = Tokens(np.column_stack([words.starts, words.starts + 1]), words.log_odds)
            chances.append(ChangePoint([1.0]).chances(word_log_odds(tokens, word_ends(words.text))))
        return BOUNDARY.of_words(chances)


class PassagePipeline(FromWords, BasePipeline[Tagger]):
    kind = "passages"
    head_methods = ("accepts", "fit", "score_tokens", "save", "load")
    task_kind = Task.kind
    other_task_advice = Pipeline.other_task_advice

    def fit(self, rows: Dataset, task: Task) -> None:
        rows = sample(rows) if (sample := tag(self.head, "sample")) else rows
        self.task, texts = task, column(rows, "text")
        vars(self).pop("_fit", None)
        if "spans" in rows.column_names:
            pairs = zip(texts, column(rows, "spans"), strict=True)
            rows = with_column(rows, "spans", [own and self._moved(t, own) for t, own in pairs])
        rows = with_column(rows, "text", self.prepared(texts))
        self.head.fit(self.features.fit_transform(rows), rows)

    def score_words(self, texts: list[str]) -> list[ScoredWords]:
        def score(new: list[str]) -> list[ScoredWords]:
            tokens = self.head.score_tokens(self.features.transform(self.prepared(new)))
            return list(map(self._by_word, new, tokens))

        return per_text(self._fit, texts, score)

    def _by_word(self, text: str, tokens: Tokens) -> ScoredWords:
        if not (words := [word.span() for word in WORD.finditer(text)]):
            return ScoredWords(text, np.empty(0, int), np.empty(0))
        log_odds = word_log_odds(tokens, [end for _, end in self._moved(text, words)])
        return ScoredWords(text, np.array(words)[:, 0], np.nan_to_num(log_odds))
