"""How well words alone tell the sides apart, and which words do it."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.svm import LinearSVC

from tasklab.data.rows import column, numbers, take, to_dataset
from tasklab.data.splitting import hold_out
from tasklab.data.task import BINARY
from tasklab.errors import UserError
from tasklab.evaluation.assessment import assess
from tasklab.evaluation.gold import GoldRows, Predictions
from tasklab.features.tfidf import Tfidf
from tasklab.heads.naive_bayes import NaiveBayes
from tasklab.heads.svm import Svm
from tasklab.heads.xgboost import Xgboost
from tasklab.reports.table import Table, percent, show_rate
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
        train, test = hold_out(
            labels, numbers(rows, "unit"), _TEST_SHARE, study.options.seed, "A share"
        )
        tfidf.fit(take(rows, train))
        features = tfidf.transform(column(rows, "text"))
        heads: dict[str, Any] = {name: head() for name, head in _HEADS.items()}
        for head in heads.values():
            head.fit(features[train], take(rows, train))
    except UserError as error:
        raise Absent(f"There is too little to learn from. {error}") from error
    gold, accuracy = GoldRows(labels[test], numbers(rows, "unit")[test]), {}
    for name, head in heads.items():
        predicted = Predictions(head.predict_proba(features[test]).argmax(1))
        accuracy[name] = assess(BINARY, gold, predicted, intervals=["accuracy"]).rate("accuracy")
    majority = float(np.bincount(labels[test]).max() / len(test))

    curve: list[dict[str, float]] = []
    words: dict[str, list[str]] = {}
    kept = np.arange(features.shape[1])
    while not curve or len(kept) >= _FEWEST_FEATURES:
        svm = LinearSVC(random_state=study.options.seed).fit(
            features[train][:, kept], labels[train]
        )
        score = float(svm.score(features[test][:, kept], labels[test]))
        curve.append({"features": len(kept), "accuracy": score})
        words = words or _telling(np.array(tfidf.terms), svm.coef_[0], sides.names)
        kept = np.sort(kept[np.argsort(-np.abs(svm.coef_[0]), kind="stable")[: len(kept) // 2]])

    leanings = "".join(f" For {name}: {', '.join(top[:5])}." for name, top in words.items() if top)
    svm_accuracy = accuracy["SVM"]["value"] or 0
    finding = (
        f"From content words alone, a linear SVM names the side of {percent(svm_accuracy)}% "
        f"of {len(test):,} held-out texts; always guessing one side gives {percent(majority)}%."
    )
    scores = [[name, show_rate(rate)] for name, rate in accuracy.items()]
    removal = [[step["features"], percent(step["accuracy"])] for step in curve]
    telling = [list(pair) for pair in zip(*words.values(), strict=False)]
    return Section(
        [finding + leanings],
        {"accuracy": accuracy, "majority": majority, "removal": curve, "words": words},
        [
            Table(["", "accuracy [95%]"], scores, "Held-out accuracy, %"),
            Table(["words", "accuracy, %"], removal, "The SVM as its weakest words go"),
            Table(list(words), telling, "The words that matter most"),
        ],
    )


def _telling(terms: np.ndarray, weights: np.ndarray, names: tuple[str, str]) -> dict[str, Any]:
    found = {}
    for name, signed in zip(names, (-weights, weights), strict=True):
        strongest = np.argsort(-signed, kind="stable")[:_LISTED]
        found[name] = terms[strongest[signed[strongest] > 0]].tolist()
    return found
