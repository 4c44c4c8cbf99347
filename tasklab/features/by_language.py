"""One score for text in any language: against people who write it, or else by a common rule."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from tasklab.data.rows import Dataset, column, numbers
from tasklab.data.task import HUMAN
from tasklab.evaluation.metrics import threshold_at_fpr
from tasklab.features.pretrained import MAX_TOKENS, LanguageModels, mean_and_spread, standardised
from tasklab.models.hub import MODEL, REVISION
from tasklab.models.statistics import summarise
from tasklab.text.segments import count_words, languages_in, sentence_spans
from tasklab.util.settings import choice, list_of, number, setting

MEASURES = ("rhythm", "sentences", "marks", "rare_marks", "digits", "curvature", "log_rank")
# In English, digits and rare marks flagged the writers of stories and forum posts.
_STEADY = ("rhythm", "sentences", "marks", "curvature", "log_rank")
# Full stops, commas and question marks, in the scripts that have their own.
_COMMON_MARKS = ".,?\u060c\u06d4\u061f\u3002\u3001\u0964"
# A text whose sentences are longer was stripped of its punctuation, which then says nothing.
_LONGEST_SENTENCE = 100
_FEWEST_HUMANS, _LARGEST_DEVIATION, _STRENGTH = 20, 4, 0.1
_CHARACTERS_READ = 20_000

LinearRule = dict[str, Any]


@dataclass
class ByLanguage(LanguageModels):
    """It gives the log-odds of machine, shifted so that `target_fpr` of humans lie above 0."""

    model: str = MODEL("FacebookAI/xlm-roberta-base")
    revision: str | None = REVISION()
    max_tokens: int = MAX_TOKENS(128)
    target_fpr: float = setting(0.08, "The share of human texts to flag.", number(0, 1))
    known: list[str] = setting(
        [*_STEADY], "The measures for languages in the training split.", list_of(choice(*MEASURES))
    )
    unknown: list[str] = setting(
        [*MEASURES[:-1]], "The measures for other languages.", list_of(choice(*MEASURES))
    )

    machine_is = "higher"
    gives_log_odds = True
    state_file = "rules.json"
    node = "by_language"
    version = 1

    def fit(self, rows: Dataset) -> None:
        languages, values = self._measured(column(rows, "text"))
        is_human = numbers(rows, "label") == HUMAN
        counts = Counter(languages[is_human])
        known = sorted(name for name in counts if name and counts[name] >= _FEWEST_HUMANS)
        norms = {name: mean_and_spread(values[is_human & (languages == name)]) for name in known}
        norms[""] = mean_and_spread(values[is_human])
        # The common rule's threshold comes from languages that it was fitted without.
        common = _deviations(values, [norms[""]], self.unknown)
        rule = _fitted(common, is_human)
        unseen = _scores(rule, common)
        for name in known:
            if len(set(is_human[others := languages != name])) == 2:
                without = _fitted(common[others], is_human[others])
                unseen[~others] = _scores(without, common[~others])
        rules = {"unknown": self._shifted(rule, unseen[is_human])}
        if not is_human[own := np.isin(languages, known)].all():
            deviations = _deviations(values[own], [norms[n] for n in languages[own]], self.known)
            rule = _fitted(deviations, is_human[own])
            rules["known"] = self._shifted(rule, _scores(rule, deviations[is_human[own]]))
        self._state = norms, rules

    def transform(self, texts: Sequence[str]) -> np.ndarray:
        norms, rules = self._state
        languages, values = self._measured(texts)
        scores = _scores(rules["unknown"], _deviations(values, [norms[""]], self.unknown))
        own = np.isin(languages, [name for name in norms if name])
        if "known" in rules and own.any():
            deviations = _deviations(values[own], [norms[n] for n in languages[own]], self.known)
            scores[own] = _scores(rules["known"], deviations)
        return scores[:, None]

    def feature_names(self) -> list[str]:
        return ["log_odds"]

    def _shifted(self, rule: LinearRule, human_scores: np.ndarray) -> LinearRule:
        return rule | {"bias": rule["bias"] - threshold_at_fpr(human_scores, self.target_fpr)}

    def _measured(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        languages, values = zip(*self._once(self._measure, texts), strict=True)
        return np.array(languages), np.array(values)

    def _measure(self, texts: list[str]) -> Iterator[tuple[str, list[float]]]:
        for tokens in self._scorer().read(texts):
            # Fast-DetectGPT's curvature means the same in every language. A rank does not.
            curvature, log_rank = summarise(tokens, ["fast_detectgpt", "log_rank"])
            likelihood = curvature / np.sqrt(max(1, len(tokens))), np.log(log_rank + 0.05)
            language = "+".join(sorted(languages_in(tokens.text)))
            yield language, [*_style(tokens.text[:_CHARACTERS_READ]), *likelihood]


def _style(text: str) -> list[float]:
    lengths = [end - start for start, end in sentence_spans(text)]
    if not lengths or count_words(text) > _LONGEST_SENTENCE * len(lengths):
        return [np.nan] * 5
    marks = [sign for sign in text if unicodedata.category(sign)[0] in "PS"]
    return [
        np.log(lengths).std() if len(lengths) > 2 else np.nan,
        np.log(len(lengths)),
        np.log1p(len(set(marks))),
        np.sqrt(sum(mark not in _COMMON_MARKS for mark in marks) / len(text)),
        np.sqrt(sum(map(str.isdigit, text)) / len(text)),
    ]


def _deviations(values: np.ndarray, norms: list[Any], names: list[str]) -> np.ndarray:
    """In human standard deviations, by one norm for each row or one for all."""
    means, spreads = np.transpose(norms, (1, 0, 2))
    chosen = standardised(values, means, spreads)[:, list(map(MEASURES.index, names))]
    return np.asarray(chosen.clip(-_LARGEST_DEVIATION, _LARGEST_DEVIATION))


def _fitted(deviations: np.ndarray, is_human: np.ndarray) -> LinearRule:
    model = LogisticRegression(C=_STRENGTH).fit(deviations, ~is_human)
    return {"weights": model.coef_[0].tolist(), "bias": float(model.intercept_[0])}


def _scores(rule: LinearRule, deviations: np.ndarray) -> np.ndarray:
    return np.asarray(deviations @ rule["weights"] + rule["bias"])
