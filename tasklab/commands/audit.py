"""tasklab audit"""

import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tasklab.attacks.arsenal import NAMES, Arsenal
from tasklab.attacks.edits import EDITS
from tasklab.commands.options import (
    add_column_option,
    add_human_option,
    add_run_argument,
    applying,
    check_output_folder,
    listed,
)
from tasklab.data.formats.records import column_name
from tasklab.errors import require, require_number, require_whole
from tasklab.features.sbert import Sbert
from tasklab.robustness.audit import Audit
from tasklab.robustness.presentation import as_page, as_text
from tasklab.robustness.subject import Subject
from tasklab.runs.record import Run
from tasklab.support.console import printable
from tasklab.support.files import write_json, write_text

_SETS = {"edits": tuple(EDITS), "all": NAMES, "none": ()}
_OUTPUTS = ("audit.json", "audit.html", "attacked")


def add_arguments(parser: ArgumentParser) -> None:
    add_run_argument(parser)
    add = parser.add_argument
    add("file", metavar="FILE", help="labelled rows; human rows alone will do")
    add("-o", "--output", type=Path, required=True, metavar="DIR")
    add(
        "--attacks",
        type=listed(str),
        default="edits",
        metavar="A,B",
        help=f"edits (the default: the first nine), all, none, or some of {', '.join(NAMES)}",
    )
    add("--strength", type=listed(float), default="0.2,1", help="default %(default)s")
    add("--limit", type=int, default=200, help="machine texts for each attack (default 200)")
    add("--fpr", type=float, default=0.05, help="that fixes the threshold (default 0.05)")
    add("--by", action="append", default=[], metavar="COLUMN", help="groups the human texts")
    add("--max-words", type=int, metavar="N", help="cut every text first")
    add("--no-lengths", action="store_true", help="skip scoring the texts at several lengths")
    add("--seed", type=int, default=0)
    add_human_option(parser)
    add("--all-human", action="store_true", help="for a file without labels")
    add("--paraphraser", default=Arsenal.paraphraser, metavar="MODEL", help="default %(default)s")
    add("--prompt", default=Arsenal.prompt, help='for the paraphraser; default "%(default)s"')
    add("--substituter", default=Arsenal.substituter, metavar="MODEL", help="default %(default)s")
    add("--queries", type=int, default=Arsenal.queries, help="for guided, a text (default 20)")
    add("--sbert", default=Sbert.model, metavar="MODEL", help="measures the meaning kept")
    add_column_option(parser)


def main(arguments: Namespace) -> None:
    run, folder = Run(arguments.run, arguments.trust), arguments.output
    _check_options(arguments, run)
    by = [column_name(name) for name in arguments.by]
    subject = Subject.read(
        arguments.file,
        dict(arguments.column),
        by=by,
        human=arguments.human,
        all_human=arguments.all_human,
        trained_on=run.trained_on(),
        max_words=arguments.max_words,
    )
    names = [name for own in arguments.attacks for name in _SETS.get(own, [own])]
    models = arguments.paraphraser, arguments.prompt, arguments.substituter, arguments.queries
    audit = Audit(
        run,
        subject,
        Arsenal("--", *models),
        attacks=list(dict.fromkeys(names)),
        strengths=list(dict.fromkeys(arguments.strength)),
        by=by,
        fpr=arguments.fpr,
        limit=arguments.limit,
        seed=arguments.seed,
        encoder=Sbert(arguments.sbert),
        with_lengths=not arguments.no_lengths,
    )
    folder.mkdir(parents=True, exist_ok=True)
    # An earlier audit in the folder stays whole until this one has succeeded.
    with tempfile.TemporaryDirectory(prefix=".draft", dir=folder) as draft:
        with applying(run) as notes:
            found = audit.carry_out(Path(draft))
        (folder / "attacked").mkdir(exist_ok=True)
        for name in NAMES:
            for earlier in (folder / "attacked").glob(f"{name}-[01]*.jsonl"):
                earlier.unlink()
        for file in Path(draft).iterdir():
            file.replace(folder / "attacked" / file.name)
    found["settings"]["max_words"] = arguments.max_words
    found |= {"file": Path(printable(arguments.file)).name, "notes": [*subject.notes, *notes]}
    write_json(folder / "audit.json", found)
    write_text(folder / "audit.html", as_page(found))
    print(f"{as_text(found)}\nPage: {printable(folder / 'audit.html')}")


def _check_options(arguments: Namespace, run: Run) -> None:
    require(
        run.result["dataset"]["task"] != "boundary",
        "This run finds boundaries, and an audit needs one that labels whole texts.",
    )
    require_number("--fpr", arguments.fpr, 0, below=1)
    require_whole("--limit", arguments.limit)
    require_whole("--seed", arguments.seed, 0)
    if arguments.max_words is not None:
        require_whole("--max-words", arguments.max_words)
    check_output_folder(arguments.output, _OUTPUTS, arguments.file, run.path)
