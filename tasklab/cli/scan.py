"""tasklab scan"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict, fields
from pathlib import Path

from tasklab.benchmarks import LAYOUTS
from tasklab.cli.options import (
    add_column_option,
    add_human_option,
    add_judge_all_option,
    add_run_argument,
    applying,
)
from tasklab.data.formats.writing import write_rows
from tasklab.data.reader import Reader
from tasklab.detectors.scope import Scope
from tasklab.errors import UserError, require
from tasklab.record.run import Run
from tasklab.tools.outputs import CALIBRATION, SCAN_PAGE, VERDICTS, check_output
from tasklab.tools.scan.collection import Document, collect
from tasklab.tools.scan.conformal import Calibration, usable
from tasklab.tools.scan.presentation import DEFAULT_FPR, Findings
from tasklab.tools.scan.verdicts import flat_verdict
from tasklab.tools.scan.windows import Rules, scan
from tasklab.util.files import write_text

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
    parser.add_argument(
        "-o", "--output", type=Path, help=".jsonl, .csv or the like: a row a document"
    )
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
    add_judge_all_option(parser)
    add_human_option(parser)
    add_column_option(parser)


def main(arguments: Namespace) -> None:
    run = Run(arguments.run, arguments.trust)
    _check_options(arguments)
    problems: list[str] = []
    reader = Reader(LAYOUTS, arguments.column, problems=problems)
    locations = [arguments.documents, [arguments.calibrate] if arguments.calibrate else []]
    documents, known = collect(reader, locations, arguments.labels, arguments.human)
    require(documents and (known or not arguments.calibrate), "\n".join(problems))

    with applying(run) as notes:
        scope = Scope() if arguments.judge_all else run.detector.scope
        calibration = arguments.calibration and Calibration.load(arguments.calibration, run)
        rules = _rules(arguments, calibration)
        if arguments.calibrate:
            calibration = _calibrate(arguments, run, rules, known, scope)
        if calibration and not arguments.judge_all:
            scope = scope.within(calibration.languages)
        scanned = scan(run.detector, documents, rules, scope)
    unread = [*reader.skipped, *problems]
    findings = Findings(
        run.path.name, scanned, rules, calibration, scope, run.trained_on(), notes, unread
    )
    if arguments.output:
        write_rows(arguments.output, findings.rows, flat_verdict)
    if arguments.html:
        write_text(arguments.html, findings.as_page())
    print(findings.as_text())
    if problems:
        raise UserError("\n".join(["the rest was done, but not these:", *problems]))


def _check_options(arguments: Namespace) -> None:
    require(
        arguments.calibrate or (arguments.fpr is None and not arguments.save_calibration),
        "--fpr and --save-calibration need --calibrate HUMAN_FILE.",
    )
    named = (
        (arguments.output, VERDICTS),
        (arguments.html, SCAN_PAGE),
        (arguments.save_calibration, CALIBRATION),
    )
    outputs = [(path, kind) for path, kind in named if path]
    require(
        len({path.resolve() for path, _ in outputs}) == len(outputs),
        "Two outputs have the same name. Give each its own.",
    )
    inputs = [*arguments.documents, arguments.calibrate, arguments.calibration]
    for path, kind in outputs:
        check_output(path, kind, *filter(None, inputs))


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


def _calibrate(
    arguments: Namespace, run: Run, rules: Rules, known: list[Document], scope: Scope
) -> Calibration:
    source, fpr = arguments.calibrate, DEFAULT_FPR if arguments.fpr is None else arguments.fpr
    documents, languages = usable(known, rules, fpr, source, run.trained_on(), scope)
    scanned = scan(run.detector, documents, rules, scope)
    calibration = Calibration.fit(scanned, fpr, source, languages, run)
    if arguments.save_calibration:
        calibration.save(arguments.save_calibration)
    return calibration
