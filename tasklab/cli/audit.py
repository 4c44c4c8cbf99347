"""tasklab audit"""

import tempfile
from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path

from tasklab.attacks.catalogue import NAMES, Arsenal
from tasklab.attacks.edits import EDITS
from tasklab.cli.options import (
    add_column_option,
    add_human_option,
    add_run_argument,
    applying,
    listed,
)
from tasklab.data.formats.records import column_name
from tasklab.errors import require, require_number, require_whole
from tasklab.features.sbert import Sbert
from tasklab.record.run import Run
from tasklab.reports.summary import abstentions
from tasklab.tools.audit.audit import Audit, attacked_name
from tasklab.tools.audit.presentation import as_page, as_text
from tasklab.tools.audit.texts import Subject
from tasklab.tools.outputs import (
    ATTACKED,
    AUDIT,
    AUDIT_PAGE,
    check_output,
    is_replaceable,
    require_folder,
)
from tasklab.util.console import printable
from tasklab.util.files import read_json, write_json, write_text

_SETS = {"edits": tuple(EDITS), "all": NAMES, "none": ()}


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
        arguments.column,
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
    wanted = [attacked_name(name, strength) for name in names for strength in arguments.strength]
    earlier = _earlier_files(folder, arguments.file, wanted)
    folder.mkdir(parents=True, exist_ok=True)
    # An earlier audit in the folder stays whole until this one has succeeded.
    with tempfile.TemporaryDirectory(prefix=".draft", dir=folder) as draft:
        with applying(run) as notes:
            found = audit.carry_out(Path(draft))
        (folder / "attacked").mkdir(exist_ok=True)
        for file in earlier:
            file.unlink()
        for file in Path(draft).iterdir():
            file.replace(folder / "attacked" / file.name)
    rows = [*subject.humans, *subject.machines]
    if outside := Counter(filter(None, (run.detector.scope.abstention(row.text) for row in rows))):
        notes.append(
            f"Texts outside the detector's scope: {abstentions(outside)}. They are judged here, "
            "and `predict` would not judge them."
        )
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


def _earlier_files(folder: Path, source: str, wanted: list[str]) -> list[Path]:
    """Those that an earlier audit wrote to attacked/. Any other file in the way is refused."""
    for place in (folder, folder / "attacked"):
        require_folder(place)
    check_output(report := folder / "audit.json", AUDIT, source)
    check_output(folder / "audit.html", AUDIT_PAGE, source)
    rows = read_json(report)["attacks"] if report.exists() and report.stat().st_size else []
    listed = [
        attacked_name(row["attack"], row["strength"])
        for row in rows
        if row["attack"] in NAMES and row["strength"] is not None
    ]
    for name in wanted:
        file = folder / "attacked" / name
        check_output(file, ATTACKED, source)
        require(
            name in listed or not file.exists(),
            f"{file} exists, and no audit in {folder} wrote it. Choose another folder.",
        )
    files = (folder / "attacked" / name for name in listed)
    return [
        f for f in files if f.is_file() and is_replaceable(f, ATTACKED) and not _same(f, source)
    ]


def _same(file: Path, source: str) -> bool:
    return file.resolve() == Path(source).resolve()
