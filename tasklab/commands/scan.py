"""tasklab scan"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict, fields, replace
from pathlib import Path

from tasklab.commands.options import (
    add_column_option,
    add_human_option,
    add_run_argument,
    applying,
    check_output,
)
from tasklab.documents.collection import Collector
from tasklab.documents.conformal import Calibration, usable
from tasklab.documents.formats import READERS
from tasklab.documents.presentation import DEFAULT_FPR, Findings
from tasklab.documents.windows import Rules, scan
from tasklab.errors import UserError, require
from tasklab.runs.record import Run
from tasklab.support.files import json_lines, write_text

_RULES = {
    "min_sentences": "the fewest sentences in a window",
    "max_sentences": "the most sentences in a window",
    "window_words": "between those two, a window grows until it has this many words",
    "share": "a document is flagged when more than this share of its sentences are",
    "min_words": "a shorter document gets no verdict",
}


def add_arguments(parser: ArgumentParser) -> None:
    add_run_argument(parser)
    parser.add_argument(
        "documents",
        nargs="+",
        metavar="DOCUMENT",
        help=".txt, .md, .docx or .pdf; a folder of them; or a file of rows",
    )
    parser.add_argument("-o", "--output", type=Path, help="JSON Lines, a row for each document")
    parser.add_argument("--html", type=Path, metavar="PAGE", help="a page with shaded sentences")
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--calibrate", metavar="HUMAN_FILE", help="known-human writing: a folder, or rows"
    )
    source.add_argument("--calibration", type=Path, metavar="FILE", help="one that was saved")
    parser.add_argument(
        "--fpr", type=float, help=f"the share of human documents flagged (default {DEFAULT_FPR})"
    )
    parser.add_argument("--save-calibration", type=Path, metavar="FILE")
    for rule in fields(Rules):
        parser.add_argument(
            f"--{rule.name.replace('_', '-')}",
            type=type(rule.default),
            metavar="N",
            help=f"{_RULES[rule.name]} (default {rule.default})",
        )
    parser.add_argument(
        "--labels",
        choices=("auto", "classes", "boundary", "none"),
        default="auto",
        help="what the labels of rows are; boundary is subtask C's",
    )
    add_human_option(parser)
    add_column_option(parser)


def main(arguments: Namespace) -> None:
    run = Run(arguments.run, arguments.trust)
    _check_options(arguments, run)
    calibration = None
    if arguments.calibration:
        calibration = Calibration.load(arguments.calibration, run.detector_digest())
    rules = _rules(arguments, calibration)
    collector = Collector(dict(arguments.column), arguments.labels, arguments.human)
    documents = collector.collect(arguments.documents)
    require(documents, "\n".join(collector.problems))

    with applying(run) as notes:
        if arguments.calibrate:
            calibration = _calibrate(arguments, run, rules, collector)
        scanned = scan(run.detector, documents, rules)
    findings = Findings(
        run.path.name, scanned, rules, calibration, run.trained_on(), notes, collector.problems
    )
    if arguments.output:
        write_text(arguments.output, json_lines(findings.rows))
    if arguments.html:
        write_text(arguments.html, findings.as_page())
    print(findings.as_text())
    if collector.problems:
        raise UserError("\n".join(["the rest was done, but not these:", *collector.problems]))


def _check_options(arguments: Namespace, run: Run) -> None:
    require(
        arguments.calibrate or (arguments.fpr is None and not arguments.save_calibration),
        "--fpr and --save-calibration need --calibrate HUMAN_FILE.",
    )
    outputs = [p for p in (arguments.output, arguments.html, arguments.save_calibration) if p]
    require(
        len({path.resolve() for path in outputs}) == len(outputs),
        "Two outputs have the same name. Give each its own.",
    )
    inputs = [*arguments.documents, arguments.calibrate, arguments.calibration]
    for output in outputs:
        # Beside the documents is a natural place for a result, as long as it replaces none.
        is_document = output.suffix.casefold() in READERS
        guarded = [own for own in inputs if own and (is_document or not Path(own).is_dir())]
        check_output(output, run.path, *guarded)


def _rules(arguments: Namespace, saved: Calibration | None) -> Rules:
    given = {name: value for name in _RULES if (value := getattr(arguments, name)) is not None}
    if saved is None:
        return Rules(**given)
    for name, value in given.items():
        require(
            value == (own := asdict(saved.rules)[name]),
            f"{arguments.calibration} was made with --{name.replace('_', '-')} {own}, and holds "
            "for no other value. Leave that option out, or use --calibrate again.",
        )
    return saved.rules


def _calibrate(arguments: Namespace, run: Run, rules: Rules, collector: Collector) -> Calibration:
    source, fpr = arguments.calibrate, DEFAULT_FPR if arguments.fpr is None else arguments.fpr
    own = replace(collector, problems=[])
    known = own.collect([source])
    require(known, "\n".join(f"--calibrate: {problem}" for problem in own.problems))
    collector.problems += own.problems
    scanned = scan(run.detector, usable(known, rules, fpr, source, run.trained_on()), rules)
    calibration = Calibration.fit(scanned, fpr, source, run.path.name, run.detector_digest())
    if arguments.save_calibration:
        calibration.save(arguments.save_calibration)
    return calibration
