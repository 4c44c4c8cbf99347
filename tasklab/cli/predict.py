"""tasklab predict"""

from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path

from tasklab.benchmarks import read_rows
from tasklab.cli.options import (
    add_column_option,
    add_judge_all_option,
    add_run_argument,
    applying,
)
from tasklab.data.formats.writing import write_rows
from tasklab.record.run import Run
from tasklab.reports.summary import abstentions
from tasklab.tools.outputs import PREDICTIONS, check_output
from tasklab.util.console import printable, say
from tasklab.util.files import json_lines


def add_arguments(parser: ArgumentParser) -> None:
    add_run_argument(parser)
    add = parser.add_argument
    add("file", metavar="FILE", help="rows, a document, a folder, or - for standard input")
    add("-o", "--output", type=Path, help=".jsonl, .csv, .xlsx and the like; default: printed")
    add_judge_all_option(parser)
    add_column_option(parser)


def main(arguments: Namespace) -> None:
    run = Run(arguments.run, arguments.trust)
    if arguments.output:
        check_output(arguments.output, PREDICTIONS, arguments.file)
    rows = read_rows(arguments.file, arguments.column)
    with applying(run) as notes:
        texts, ids = [row.text for row in rows], [row.id for row in rows]
        predictions = run.detector.predict(texts, ids, judge_all=arguments.judge_all)
    if arguments.output:
        write_rows(arguments.output, predictions, run.detector.task.flat_row)
    else:
        print(json_lines(predictions), end="")
    judged = [row for row in predictions if "abstained" not in row]
    counts = Counter(row.get("label_name", "boundaries") for row in judged)
    tally = ", ".join(f"{count:,} {printable(name)}" for name, count in counts.most_common())
    say(f"{len(judged):,} predicted: {tally}" if judged else "0 predicted")
    if spared := Counter(row["abstained"] for row in predictions if "abstained" in row):
        say(
            f"Not judged: {abstentions(spared)}. The detector's scope is "
            f"{run.detector.scope.in_words()}. --judge-all judges them all the same."
        )
    for line in notes:
        say(line)
