"""Run tables 1 to 4 of Wei (2024) for subtasks A and B, and print our scores beside the paper's.

    python scripts/reproduce_paper.py dataset.dir=FOLDER
    python scripts/reproduce_paper.py hydra/launcher=slurm hydra.launcher.partition=gpu

Other arguments are overrides for every run. Run it again to finish what was interrupted.
"""

import argparse
import subprocess
import sys
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from tasklab import Run
from tasklab.benchmarks.semeval.dataset import PUBLISHED, paper_method, published
from tasklab.experiment.configs import quoted
from tasklab.experiment.sweeps.outcomes import read_outcomes
from tasklab.reports.table import Table, as_markdown, as_terminal, percent, with_interval
from tasklab.util.files import write_text

TRACKS = ("subtask_a", "subtask_b")
SWEEPS = {
    "glove": ["glove.dim=100,200,300"],
    "ngram": ["ngram.n=2,3,4,5"],
    "sbert": ["head.hidden_layers=1,2,3,4"],
    "sbert_glove": ["glove.dim=300"],
    "sbert_ngram": [],
    "roberta": [],
}


def run_sweeps(experiments: Sequence[str], glove: str, results: Path, rest: list[str]) -> list[Run]:
    folder = results / "sweeps" / f"paper-{datetime.now():%Y%m%d-%H%M%S-%f}"
    processes = []
    for experiment in experiments:
        command = [
            *(sys.executable, "-m", "tasklab", "-m", f"+experiment={experiment}"),
            f"dataset={','.join(TRACKS)}",
            *SWEEPS[experiment],
            *([f"glove.source={quoted(glove)}"] if "glove" in experiment else []),
            f"results_dir={quoted(results)}",
            f"hydra.sweep.dir={quoted(folder / experiment)}",
            f"wandb.group={folder.name}",
            *rest,
        ]
        processes.append(subprocess.Popen(command, stdout=sys.stderr))
        # A cluster takes all the sweeps at once. One machine takes them in turn.
        if "hydra/launcher=slurm" not in rest:
            processes[-1].wait()
    for process in processes:
        process.wait()
    outcomes = (o for name in experiments for o in read_outcomes(folder / name).values())
    return [Run(outcome.run) for outcome in outcomes if outcome.run]


def method_of(run: Run) -> str | None:
    # Where trained vectors stand in for Stanford's, the sheet says so.
    return paper_method(run.record.settings() | {"glove.source": "stanford"})


def ours(run: Run | None, split: str) -> str:
    if run is None or split not in run.metrics:
        return "not run" if run is None else "not scored"
    return with_interval(run.metrics[split]["accuracy"], run.record.intervals[split]["accuracy"])


def sheet(track: str, runs: list[Run], glove: str) -> Table:
    by_method = {method_of(run): run for run in runs}
    dataset, baselines = runs[0].record.dataset, runs[0].record.baselines
    rows = []
    for method in PUBLISHED:
        run = by_method.get(method)
        figures = (published(track, method) or ()) if dataset.official else ()
        name = method + (" (trained)" if "GloVe" in method and glove == "trained" else "")
        rows.append([name, *(ours(run, s) for s in ("cv", "dev", "test")), *map(str, figures)])
    for name, title in (("majority", "(majority class)"), ("formatting", "(formatting only)")):
        scores = [
            percent(baselines[s][name]) if s in baselines else "" for s in ("cv", "dev", "test")
        ]
        rows.append([title, *scores])

    sizes = ", ".join(f"{split.rows:,} {name}" for name, split in dataset.splits.items())
    legend = ["Accuracy in % with its 95% interval."]
    headers = ["method", "CV", "dev", "test"]
    if dataset.official:
        headers += ["paper CV", "paper test"]
    else:
        legend.append("These are not SemEval scores, and cannot be compared with the paper's.")
    if glove == "trained":
        legend.append("GloVe vectors were trained on each training fold; they are not Stanford's.")
    data = "the official files" if dataset.official else "stand-in data"
    return Table(headers, rows, f"{track} on {data} ({sizes})", legend)


def published_sheet() -> Table:
    """Kept apart from ours where the data differ."""
    rows = [[method, *map(str, figures)] for method, figures in PUBLISHED.items()]
    headers = ["method", "A CV", "A test", "B CV", "B test"]
    return Table(
        headers, rows, "Published by Wei (2024), on the official files", ["Accuracy in %."]
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--glove", default="stanford", help="stanford, trained, or glove.6B.zip")
    parser.add_argument("--skip", nargs="+", default=[], choices=SWEEPS, help="experiments")
    parser.add_argument("--results-dir", type=Path, default=Path("results"))
    parser.add_argument("-o", "--output", type=Path, help="also write the tables as Markdown")
    arguments, overrides = parser.parse_known_args()
    experiments = [name for name in SWEEPS if name not in arguments.skip]
    runs = run_sweeps(experiments, arguments.glove, arguments.results_dir, overrides)

    by_track = {t: [run for run in runs if run.record.dataset.track == t] for t in TRACKS}
    sheets = [sheet(track, own, arguments.glove) for track, own in by_track.items() if own]
    if not all(run.record.dataset.official for run in runs):
        sheets.append(published_sheet())
    print(as_terminal(sheets))
    if arguments.output and sheets:
        write_text(arguments.output, as_markdown(sheets))
    expected = len(TRACKS) * sum("".join(SWEEPS[name]).count(",") + 1 for name in experiments)
    if len(runs) < expected:
        sys.exit(f"{expected - len(runs)} of {expected} runs failed: see the errors above.")


if __name__ == "__main__":
    main()
