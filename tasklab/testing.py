"""The checks that tasklab's own extractors and heads pass. Call them in your tests.

Each raises an AssertionError that names the broken rule.
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from tasklab.benchmarks.demo import Demo
from tasklab.context import current, using
from tasklab.contracts import Extractor, Head
from tasklab.data.rows import Dataset, column, numbers
from tasklab.detectors import components
from tasklab.detectors.pipeline import Concat
from tasklab.errors import UserError
from tasklab.util.seeds import generators_restored, seed_libraries

AWKWARD = ("", " \r\n", "qqqq zzzz", "\u4e2d\u6587 \U0001f600\ufffd", "ban den " * 20_000)


@generators_restored()
def check_extractor(extractor: Any, rows: Dataset | None = None, texts: Sequence[str] = ()) -> Any:
    """It is fitted on `rows`, or on the demo's. Returns the features of `texts` and `AWKWARD`."""
    _expect(isinstance(extractor, Extractor), "It needs yields, fit, transform, save and load.")
    rows, texts = _examples(rows, texts)
    before = components.describe(extractor)
    twin = components.clone(extractor)
    seed_libraries(current().seed)
    extractor.fit(rows)
    joined = Concat([extractor])
    try:
        features = joined.transform(texts)
    except UserError as error:
        raise AssertionError(error) from error
    _expect(components.describe(extractor) == before, "`fit` must not change the settings.")
    if (names := joined.feature_names()) is not None:
        width = (features[0].values if extractor.yields == "tokens" else features).shape[1]
        _expect(len(set(names)) == len(names) == width, "Each column needs a name of its own.")
    with tempfile.TemporaryDirectory() as cache, using(cache_dir=Path(cache), memo={}):
        seed_libraries(current().seed)
        twin.fit(rows)
        alone = [_rows(twin.transform([text]))[0] for text in reversed(texts)][::-1]
        _expect(
            _same(alone, _rows(features), 1e-4),
            "A text's features must not depend on the other texts, or on chance.",
        )
    with tempfile.TemporaryDirectory() as folder:
        restored = _reopened(extractor, Path(folder)).transform(texts)
    _expect(_same(_rows(restored), _rows(features), 1e-5), "`load` must restore what `fit` learnt.")
    return features


@generators_restored()
def check_head(
    head: Any, extractor: Any = None, rows: Dataset | None = None, texts: Sequence[str] = ()
) -> np.ndarray:
    """It is fitted on the features of `extractor`, or of one that suits it.

    Returns the probabilities of `texts` and `AWKWARD`.
    """
    _expect(isinstance(head, Head), "It needs accepts, fit, predict_proba, save and load.")
    rows, texts = _examples(rows, texts)
    extractor = extractor or _extractor_for(head)
    extractor.fit(rows)
    seen, unseen = extractor.transform(column(rows, "text")), extractor.transform(texts)
    of_copies = []
    for copy in (components.clone(head), head):
        before = components.describe(copy)
        seed_libraries(current().seed)
        if name_columns := components.tag(copy, "name_columns"):
            name_columns(Concat([extractor]).feature_names())
        copy.fit(seen, rows)
        _expect(components.describe(copy) == before, "`fit` must not change the settings.")
        of_copies.append(np.asarray(copy.predict_proba(unseen)))
    again, probabilities = of_copies
    _expect(
        probabilities.shape == (len(texts), len(np.unique(numbers(rows, "label"))))
        and (probabilities >= 0).all()
        and np.allclose(probabilities.sum(axis=1), 1),
        "`predict_proba` must give each text a probability for each label, summing to 1.",
    )
    _expect(np.array_equal(again, probabilities), "The same seed must give the same fit.")
    alone = head.predict_proba(unseen[3:4])
    _expect(
        _same(alone, probabilities[3:4], 1e-4), "A text's result must not depend on the others."
    )
    with tempfile.TemporaryDirectory() as folder:
        restored = _reopened(head, Path(folder)).predict_proba(unseen)
    _expect(_same(restored, probabilities, 0), "`load` must restore what `fit` learnt.")
    return probabilities


def _expect(condition: object, rule: str) -> None:
    if not condition:
        raise AssertionError(rule)


def _examples(rows: Dataset | None, texts: Sequence[str]) -> tuple[Dataset, list[str]]:
    rows = Demo().load().limit(120, None, 0).train if rows is None else rows
    return rows, [*(texts or column(rows, "text")[:6]), *AWKWARD]


def _extractor_for(head: Any) -> Any:
    from tasklab.features.stylometry import Stylometry
    from tasklab.features.text import Text
    from tasklab.features.tfidf import Tfidf

    kinds = {"dense": Stylometry, "sparse": Tfidf, "text": Text}
    form = next((form for form in head.accepts if form in kinds), None)
    _expect(form, "Pass an extractor that yields what this head accepts.")
    return kinds[str(form)]()


def _reopened(component: Any, folder: Path) -> Any:
    components.save(component, folder)
    return components.load(folder, components.needed_trust(component))


def _rows(features: Any) -> list[Any]:
    return list(features.toarray() if sparse.issparse(features) else features)


def _same(first: Any, second: Any, tolerance: float) -> bool:
    """Of rows, which are arrays, texts or `Tokens`."""

    def agree(one: Any, other: Any) -> bool:
        if isinstance(one, str):
            return bool(one == other)
        one, other = (np.asarray(getattr(row, "values", row)) for row in (one, other))
        # Half precision rounds more coarsely than that.
        slack = 20 * tolerance if one.dtype == np.float16 else tolerance
        return one.shape == other.shape and np.allclose(one, other, slack, slack)

    return len(first) == len(second) and all(map(agree, first, second))
