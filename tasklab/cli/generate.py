"""tasklab generate"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tasklab.cli import options
from tasklab.models.lm.writer import Decoding
from tasklab.tools.generate.generate import Generate
from tasklab.util.console import printable


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="rows with a prompt, a human text or both; or recordings")
    add("-o", "--output", type=Path, required=True, metavar="OUT.jsonl")
    add("--model", action="append", required=True, help="a name or folder; may be repeated")
    options.add_settings(parser, Generate)
    options.add_settings(parser, Decoding)
    options.add_human_option(parser)
    options.add_column_option(parser)


def main(arguments: Namespace) -> None:
    decoding = Decoding(**options.given(arguments, Decoding))
    generate = Generate(
        **options.given(arguments, Generate), decoding=decoding, given=set(vars(arguments))
    )
    rows = generate(arguments.file, output := arguments.output)
    machines = sum("settings" in row for row in rows)
    print(f"{machines:,} generated and {len(rows) - machines:,} human rows: {printable(output)}")
