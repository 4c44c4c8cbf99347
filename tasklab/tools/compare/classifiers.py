"""How well words alone tell the sides apart, and which words do it."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.svm import LinearSVC

from tasklab.data.rows import column, numbers, take, to_dataset
from tasklab.data.splitting import hold_out
from tasklab.errors import UserError
from tasklab.evaluation.intervals import wilson
from tasklab.features.tfidf import Tfidf
from tasklab.heads.naive_bayes import NaiveBayes
from tasklab.heads.svm import Svm
from tasklab.heads.xgboost import Xgboost
from tasklab.reports.summary import percent
from tasklab.tools.compare.section import Absent, Section, Study

_HEADS = {"SVM": Svm, "Naive Bayes": NaiveBayes, "XGBoost": Xgboost}
_TEST_SHARE = 0.25
_FEWEST_TEXTS = 10
_FEWEST_FEATURES = 4
_LISTED = 15


def measure(study: Study) -> Section:
    sides = study.sides
    if min(map(len, sides.rows)) < _FEWEST_TEXTS:
        raise Absent(f"It needs {_FEWEST_TEXTS} texts on each side.")
    rows = to_dataset([replace(r, label=n) for n, side in enumerate(sides.rows) for r in side])
    tfidf, labels = Tfidf(max_n=1, content_words_only=True), numbers(rows, "label")
    try:
        train, test = hold_out(labels, numbers(rows, "unit"), _TEST_SHARE, study.seed, "A share")
        tfidf.fit(take(rows, train))
        features = tfidf.transform(column(rows, "text"))
        heads: dict[str, Any] = {name: head() for name, head in _HEADS.items()}
        for head in heads.values():
            head.fit(features[train], take(rows, train))
    except UserError as error:
        raise Absent(f"There is too little to learn from. {error}") from error
    right = {k: v.predict_proba(features[test]).argmax(1) == labels[test] for k, v in heads.items()}
    accuracy: dict[str, Any] = {
        k: {"value": float(v.mean()), "interval": wilson(v)} for k, v in right.items()
    }
    majority = float(np.bincount(labels[test]).max() / len(test))

    curve: list[dict[str, float]] = []
    words: dict[str, list[str]] = {}
    kept = np.arange(features.shape[1])
    while not curve or len(kept) >= _FEWEST_FEATURES:
        svm = LinearSVC(random_state=study.seed).fit(features[train][:, kept], labels[train])
        score = float(svm.score(features[test][:, kept], labels[test]))
        curve.append({"features": len(kept), "accuracy": score})
        words = words or _telling(np.array(tfidf.terms), svm.coef_[0], sides.names)
        kept = np.sort(kept[np.argsort(-np.abs(svm.coef_[0]), kind="stable")[: len(kept) // 2]])

    leanings = "".join(f" For {name}: {', '.join(own[:5])}." for name, own in words.items() if own)
    finding = (
        f"From content words alone, a linear SVM names the side of {percent(right['SVM'].mean())}% "
        f"of {len(test):,} held-out texts; always guessing one side gives {percent(majority)}%."
    )
    scores = [[k, *map(percent, (v["value"], *v["interval"]))] for k, v in accuracy.items()]
    return Section(
        [finding + leanings],
        {"accuracy": accuracy, "majority": majority, "removal": curve, "words": words},
        {
            "Held-out accuracy, %": (["", "accuracy", "95% from", "to"], scores),
            "The SVM as its weakest words go": (
                ["words", "accuracy, %"],
                [[own["features"], percent(own["accuracy"])] for own in curve],
            ),
            "The words that matter most": (
                list(words),
                [list(pair) for pair in zip(*words.values(), strict=False)],
            ),
        },
    )


def _telling(terms: np.ndarray, weights: np.ndarray, names: tuple[str, str]) -> dict[str, Any]:
    found = {}
    for name, own in zip(names, (-weights, weights), strict=True):
        strongest = np.argsort(-own, kind="stable")[:_LISTED]
        found[name] = terms[strongest[own[strongest] > 0]].tolist()
    return found
