"""tasklab compare"""

import math
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tasklab.cli.options import (
    add_column_option,
    add_human_option,
    listed,
)
from tasklab.context import using
from tasklab.errors import require, require_choice, require_whole
from tasklab.features.glove import Glove
from tasklab.tools.compare.compare import SECTIONS, Report
from tasklab.tools.compare.quality import COLUMNS, RATINGS
from tasklab.tools.compare.section import Study
from tasklab.tools.compare.sides import DEMOS, Sides, read_corpus
from tasklab.tools.outputs import COMPARISON, COMPARISON_PAGE, check_output, require_folder
from tasklab.util.console import printable
from tasklab.util.files import write_json, write_text

_SETTINGS = ("seed", "roget", "glove", "sbert", "bert", "sbert_pairs", "bert_pairs")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help=f"rows with a label or a model; or {' or '.join(DEMOS)}")
    add("-o", "--output", type=Path, required=True, metavar="DIR")
    add(
        "--sides",
        nargs=2,
        default=["human", "machine"],
        metavar="WRITER",
        help="each a value of `model`, or human, or machine (default: human machine)",
    )
    every = ",".join(SECTIONS)
    add("--sections", type=listed(str), default=every, metavar="A,B", help=f"default {every}")
    add("--roget", type=Path, metavar="FILE", help="Project Gutenberg's e-book 10681, as text")
    add("--glove", metavar="FILE", help="pretrained vectors to show too; or stanford")
    add("--sbert", default=Study.sbert, metavar="MODEL", help="%(default)s")
    add("--bert", default=Study.bert, metavar="MODEL", help="%(default)s")
    add("--sbert-pairs", type=int, default=Study.sbert_pairs, metavar="N", help="%(default)s")
    add("--bert-pairs", type=int, default=Study.bert_pairs, metavar="N", help="%(default)s")
    add(
        "--weights",
        type=listed(float),
        default=list(Study.weights),
        metavar="A,C,N",
        help=f"of {', '.join(RATINGS)} (default 0.5,0.25,0.25)",
    )
    add_human_option(parser)
    add("--seed", type=int, default=0)
    add_column_option(parser)


def main(arguments: Namespace) -> None:
    folder = arguments.output
    _check_options(arguments)
    corpus = read_corpus(arguments.file, arguments.column, COLUMNS, arguments.human)
    chosen = list(dict.fromkeys(arguments.sections))
    require(
        chosen == ["quality"] or any(row.text for row in corpus),
        f"{arguments.file} has no texts. Name their column (--column text=NAME), or ask only for "
        "--sections quality.",
    )
    settings = {name: getattr(arguments, name) for name in _SETTINGS}
    sides = Sides.choose(corpus, arguments.sides, needed=chosen != ["quality"])
    study = Study(corpus, sides, weights=tuple(arguments.weights), **settings)
    with using(seed=arguments.seed):
        if arguments.glove:
            Glove(source=arguments.glove).pretrained()
        report = Report.of(Path(printable(arguments.file)).name, study, chosen)
    write_json(folder / "compare.json", report.as_json())
    write_text(folder / "compare.html", report.as_page())
    absent = [f"No section {name}. {reason}" for name, reason in report.absent.items()]
    for line in (*report.summary()["findings"], *absent, f"Page: {folder / 'compare.html'}"):
        print(printable(line))


def _check_options(arguments: Namespace) -> None:
    require_folder(arguments.output)
    check_output(arguments.output / "compare.json", COMPARISON, arguments.file)
    check_output(arguments.output / "compare.html", COMPARISON_PAGE, arguments.file)
    for name in arguments.sections or [""]:
        require_choice("Each of --sections", name, *SECTIONS)
    require_whole("--seed", arguments.seed, 0, 2**32 - 1)
    require_whole("--sbert-pairs", arguments.sbert_pairs, 2)
    require_whole("--bert-pairs", arguments.bert_pairs, 2)
    weights = arguments.weights
    require(
        len(weights) == len(RATINGS) and min(weights) >= 0 and math.isclose(sum(weights), 1),
        f"--weights must be {len(RATINGS)} numbers that add up to 1, such as 0.5,0.25,0.25.",
    )
