import re
from pathlib import Path

import numpy as np
import pytest
from helpers import make_rows, write_jsonl
from parts import WordShares

import tasklab
from tasklab.experiment.configs import quoted


@pytest.fixture
def runs(quick_run):
    write_jsonl("test.jsonl", make_rows(200, seed=2, tilt=2))
    name = "name=" + quoted("_$\\nonsense$")
    trained = [quick_run(name, f"dataset.train_limit={size}", "cv=none") for size in (20, 80)]
    trained.append(quick_run("name=weak", "cv=none", features=WordShares(3)))
    tasklab.evaluate(trained, {"news": make_rows(40, 5), "people": make_rows(40, 6)[::2]})
    return trained


def test_datasets_of_one_name_are_told_apart_by_their_sizes(quick_run, cli):
    for limit in (20, 24):
        quick_run(f"dataset.limit={limit}", "cv=none")
    said = cli("plot", "roc", "--dataset", "other", "-o", "roc.pdf", fails=True)
    (name,) = re.findall(r"'(.*)' for .*\(24 train", said)
    assert name in tasklab.plot("roc", dataset=name).axes[0].get_title()


def test_each_kind_is_written_and_replaces_only_a_figure(runs, cli):
    for kind, suffix in (
        ("roc", "pdf"),
        ("length", "svg"),
        ("confusion", "png"),
        ("learning", "pdf"),
    ):
        for again in (kind, "transfer"):
            cli("plot", again, "-o", f"{kind}.{suffix}")
    assert Path("roc.pdf").read_bytes().startswith(b"%PDF")
    Path("mine.pdf").write_bytes(b"%PDF mine")
    assert "Nothing was changed" in cli("plot", "roc", "-o", "mine.pdf", fails=True)
    assert "needs human and machine" in cli(
        "plot", "roc", "--on", "people", "-o", "a.pdf", fails=True
    )


def test_the_figures_show_the_recorded_numbers(runs):
    weak = runs[2].metrics["test"]
    (axes,) = tasklab.plot("roc", names=["weak"]).axes
    rates, recalls = axes.lines[0].get_data()
    assert axes.get_xscale() == "log"
    assert recalls[np.isclose(rates, 5)] == pytest.approx(100 * weak["recall_at_5pct_fpr"])

    sizes, scores = tasklab.plot("learning", metric="auroc").axes[0].lines[0].get_data()
    assert list(sizes) == [20, 80]
    assert scores == pytest.approx([100 * run.metrics["test"]["auroc"] for run in runs[:2]])

    counts = [
        int(text.get_text()) for text in tasklab.plot("confusion", names=["weak"]).axes[0].texts
    ]
    assert counts == np.ravel(runs[2].result["confusion"]["test"]).tolist()

    row = tasklab.table(transfer=True).iloc[-1]
    shown = [text.get_text() for text in tasklab.plot("transfer").axes[0].texts[-2:]]
    assert shown == [f"{100 * row[key]:.1f}" for key in ("news: auroc", "people: fpr")]
    assert len(tasklab.plot("roc", on="news").legends[0].texts) == 3


def test_a_learning_curve_may_be_of_an_evaluated_corpus(runs):
    (curve, _) = tasklab.plot("learning", on="news").axes[0].lines
    assert curve.get_xdata().tolist() == [20, 80]
    with pytest.raises(tasklab.UserError, match="No run has a value for AUROC"):
        tasklab.plot("learning", on="people", metric="auroc")
