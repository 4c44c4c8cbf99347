"""`tasklab explain`: the features that a detector relies on, or why each text got its score."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tasklab.benchmarks import LAYOUTS
from tasklab.data.reader import Reader
from tasklab.data.rows import Row
from tasklab.errors import require
from tasklab.reports.explanation import Effects, WeightedPipeline, log_odds, sentence_effects
from tasklab.reports.table import Table
from tasklab.tools import argument
from tasklab.tools.naming import DetectorCommand
from tasklab.tools.outputs import TableCommand
from tasklab.util.console import progress
from tasklab.util.settings import setting, whole


@dataclass(kw_only=True)
class Explain(TableCommand, DetectorCommand):
    files: Sequence[str] = argument("FILE", "texts to explain", default=(), nargs="*")
    top: int = setting(15, "How many features or sentences to show.", whole())

    def inputs(self) -> Sequence[str]:
        return self.files

    def tables(self) -> list[Table]:
        rows = [row for file in Reader(LAYOUTS, self.column).read(*self.files) for row in file.rows]
        detector = self.detector
        with detector.applying():
            weighted = WeightedPipeline.within(detector.run.detector) if detector.run else []
        if not self.files:
            require(
                weighted,
                f"{detector.title} has no linear or tree head on named features. Name a file too, "
                "to see which sentences its scores rest on.",
            )
            return [one.strongest(self.top) for one in weighted]
        detector.task.require_classes("`explain` needs a detector that labels whole texts.")
        # A member's features do not account for an ensemble's score. Older runs stored no means.
        by_feature = [
            one
            for one in weighted
            if detector.run
            and len(one.pipeline.parts()) == len(detector.run.detector.parts())
            and (one.has_terms or "means" in one.pipeline.learnt)
        ]
        with detector.applying():
            predicted = detector.judge(rows)
            is_raw, scores = predicted.probabilities is None, np.asarray(predicted.scores).tolist()
            if by_feature:
                kind = "term" if by_feature[0].has_terms else "feature"
                effects = by_feature[0].effects([row.text for row in rows])
            else:
                kind, effects = "sentence", (self._of_sentences(row, is_raw) for row in rows)
            explained = zip(progress(rows, unit=" texts"), scores, effects, strict=True)
            tables = [self._table(*one, kind, is_raw) for one in explained]
        detector.finish()
        return tables

    def _of_sentences(self, row: Row, is_raw: bool) -> Effects:
        def score(texts: Sequence[str]) -> np.ndarray:
            own = self.detector.judge([Row(row.id, text, where=row.where) for text in texts])
            return np.asarray(own.scores if is_raw else log_odds(np.asarray(own.probabilities)))

        return sentence_effects(row.text, score)

    def _table(self, row: Row, value: float, effects: Effects, kind: str, is_raw: bool) -> Table:
        effects = sorted(effects, key=lambda pair: -abs(pair[1]))[: self.top]
        removed = "is set to its training mean" if kind == "feature" else "is taken out"
        legend = f"The effect is how far the {'score falls' if is_raw else 'log-odds fall'} when "
        legend += f"the {kind} {removed}. Above 0, it points to a machine."
        return Table(
            ["effect", kind],
            [[f"{effect:+.3g}", name] for name, effect in effects],
            f"{row.id}: score {value:.3g}",
            [legend if effects else "It has no part to take out."],
            records=[
                {"id": row.id, "score": value, kind: name, "effect": float(effect)}
                for name, effect in effects
            ],
            wraps=True,
        )
