"""report.html: one run on one page."""

from collections.abc import Mapping

import numpy as np

from tasklab.data.corpus import Corpus
from tasklab.record.schema import Record
from tasklab.reports import summary
from tasklab.reports.pages import render_page
from tasklab.reports.table import percent, with_interval


def run_page(record: Record, corpus: Corpus, predicted: Mapping[str, np.ndarray]) -> str:
    evaluation = record.dataset.evaluation()
    return render_page(
        evaluation.template,
        result=record,
        setup=summary.setup_lines(record),
        scores=summary.score_table(record),
        remarks=summary.remarks(record),
        splits={s: evaluation.page_values(corpus.rows_of(s), predicted[s]) for s in record.metrics},
        is_binary=corpus.task.is_binary,
        percent=percent,
        with_interval=with_interval,
    )
