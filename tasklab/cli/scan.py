"""tasklab scan"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tasklab.cli import options
from tasklab.errors import require
from tasklab.record.run import Run
from tasklab.tools.scan.scan import Scan
from tasklab.tools.scan.windows import Rules


def add_arguments(parser: ArgumentParser) -> None:
    options.add_run_argument(parser)
    add = parser.add_argument
    add("documents", nargs="+", metavar="DOCUMENT", help=".txt, .md, .docx, .pdf, a folder or rows")
    add("-o", "--output", type=Path, help=".jsonl, .csv or the like: a row a document")
    options.add_settings(parser, Scan)
    options.add_settings(parser, Rules)
    options.add_judge_all_option(parser)
    options.add_human_option(parser)
    options.add_column_option(parser)


def main(arguments: Namespace) -> None:
    scan = Scan(**options.given(arguments, Scan), rules=options.given(arguments, Rules))
    findings = scan(Run(arguments.run, arguments.trust), arguments.documents)
    print(findings.as_text())
    problems = findings.problems
    require(not problems, "\n".join(["the rest was done, but not these:", *problems]))
