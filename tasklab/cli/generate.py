"""tasklab generate"""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path

from filelock import FileLock, Timeout

from tasklab.benchmarks import LAYOUTS
from tasklab.cli.options import add_column_option, add_human_option
from tasklab.data.labels import read_sides, say_readings
from tasklab.data.reader import Reader
from tasklab.data.rows import Row
from tasklab.data.sides import forget_plain_folders
from tasklab.data.task import HUMAN
from tasklab.errors import UserError, require, require_number, require_whole
from tasklab.models.hub import fetch_model
from tasklab.models.lm.writer import Decoding, Writer
from tasklab.tools.generate.builder import Builder
from tasklab.tools.generate.endpoint import Endpoint
from tasklab.tools.generate.local import Local
from tasklab.tools.generate.prompts import MODES, TEMPLATES, Design
from tasklab.tools.generate.replies import Generator, Journal
from tasklab.tools.outputs import Kind, check_output
from tasklab.util.console import printable, say
from tasklab.util.files import file_digest, json_lines, write_text

_COUNTED = {
    "reused": "replies came from an earlier run",
    "short": "texts are too short to continue, and are left out",
    "refused": "prompts were refused or too long, and are left out",
    "empty": "replies were empty, and are left out",
    "cut": "replies were ended by --max-tokens. That can give a machine away: see `is_cut`",
}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="rows with a prompt, a human text, or both")
    add("-o", "--output", type=Path, required=True, metavar="OUT.jsonl")
    add("--model", action="append", required=True, help="a name or folder; may be repeated")
    add("--mode", choices=MODES, default="answer", help="mixed is subtask C's (default answer)")
    add("--template", help=f"{', '.join(TEMPLATES)}, or a text that holds {{prompt}}")
    add("--system", help="a system message")
    add("--opening-words", type=int, default=8, metavar="N", help="at least (default 8)")
    add("--strip-html", action="store_true", help="from the file's prompts and texts")
    add("--machine-only", action="store_true", help="write no human text, and no prompt")
    add("--limit", type=int, metavar="N", help="use only the first N human rows")
    add_human_option(parser)
    add("--seed", type=int, default=0)
    for own in fields(Decoding):
        name = f"--{own.name.replace('_', '-')}"
        add(name, type=type(own.default), default=own.default, metavar="N", help="%(default)s")
    add_column_option(parser)
    add = parser.add_argument_group("for a local model").add_argument
    add("--batch-size", type=int, default=16, metavar="N", help="%(default)s")
    add("--raw", action="store_true", help="do not use the model's chat template")
    add = parser.add_argument_group("for an OpenAI-compatible server").add_argument
    add("--endpoint", metavar="URL", help="such as http://localhost:8000/v1")
    add("--key-variable", default="OPENAI_API_KEY", metavar="NAME", help="%(default)s")
    add("--workers", type=int, default=4, metavar="N", help="requests at once (default 4)")
    add("--retries", type=int, default=6, metavar="N", help="%(default)s")


def main(arguments: Namespace) -> None:
    output = arguments.output
    _check_options(arguments)
    design = Design(arguments.mode, arguments.opening_words, arguments.strip_html, arguments.seed)
    rows = _human_rows(arguments)
    jobs = [job for row in rows if (job := design.job(row))]
    require(jobs, f"No text of {arguments.file} is long enough to continue. Lower --opening-words.")
    generators = _generators(arguments)
    output.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(output.with_name(f".{output.name}.lock"), blocking=False):
            template = TEMPLATES.get(arguments.template, arguments.template)
            journal = Journal(output.with_name(f"{output.name}.replies"))
            require(
                not output.exists() or file_digest(output) in journal.outputs,
                f"{output} exists, and is not as `generate` left it. Move it, or change -o.",
            )
            builder = Builder(design, template, journal)
            built = list(builder.rows(jobs, generators))
    except Timeout as error:
        raise UserError(f"Another tasklab is writing {output}. Wait for it.") from error
    builder.counts["short"] = len(rows) - len(jobs)
    for name, what in _COUNTED.items():
        if builder.counts[name]:
            say(f"{builder.counts[name]:,} {what}.")
    machines = sum("settings" in row for row in built)
    require(machines, "No reply has any text, so nothing was written.")
    if arguments.machine_only:
        built = [
            {key: row[key] for key in row if key != "prompt"} for row in built if "settings" in row
        ]
    journal.keep_output(text := json_lines(built))
    write_text(output, text)
    print(f"{machines:,} generated and {len(built) - machines:,} human rows: {printable(output)}")


def _check_options(arguments: Namespace) -> None:
    output = arguments.output
    # The journal of replies knows whether an existing file is this command's own.
    check_output(output, Kind("a generated corpus", (".jsonl",), lambda _: True), arguments.file)
    require(
        not (arguments.machine_only and arguments.mode == "mixed"),
        "A mixed text begins with a person's words. Leave out --machine-only.",
    )
    template = arguments.template
    require(
        template in (None, *TEMPLATES) or "{prompt}" in template,
        f"--template must be {', '.join(TEMPLATES)}, or a text that holds {{prompt}}.",
    )
    for name in ("opening_words", "max_tokens", "batch_size", "workers", "limit"):
        if (value := getattr(arguments, name)) is not None:
            require_whole(f"--{name.replace('_', '-')}", value)
    require_whole("--min-tokens", arguments.min_tokens, 0, arguments.max_tokens)
    require_whole("--top-k", arguments.top_k, 0)
    require_whole("--retries", arguments.retries, 0)
    require_number("--temperature", arguments.temperature, 0)
    require_number("--repetition-penalty", arguments.repetition_penalty, 0.01)
    require(0 < arguments.top_p <= 1, "--top-p must be above 0, and at most 1.")


def _human_rows(arguments: Namespace) -> list[Row]:
    answers = arguments.mode == "answer"
    (file,) = Reader(LAYOUTS, arguments.column, ["prompt"], may_lack_text=answers).read(
        arguments.file
    )
    forget_plain_folders(file, arguments.human)
    read_sides([file], arguments.human)
    say_readings([file])
    rows = file.rows
    humans = [row for row in rows if row.label in (None, HUMAN)]
    require(humans, f"{arguments.file} has no human row.")
    if len(humans) < len(rows):
        say(f"{len(rows) - len(humans):,} rows are labelled as a machine's, and are left out.")
    return humans[: arguments.limit]


def _generators(arguments: Namespace) -> dict[str, Generator]:
    decoding = Decoding(**{own.name: getattr(arguments, own.name) for own in fields(Decoding)})
    generators: dict[str, Generator] = {}
    for model in dict.fromkeys(arguments.model):
        name = Path(model).absolute().name
        require(name not in (*generators, "human"), f"--model: two writers would be named {name}.")
        if arguments.endpoint:
            settings = (
                arguments.system,
                arguments.workers,
                arguments.retries,
                arguments.key_variable,
            )
            generators[name] = Endpoint(arguments.endpoint, model, decoding, *settings)
        else:
            writer = Writer(fetch_model(model, None, "--model"), "--model")
            writer.check()
            generators[name] = Local(
                writer, decoding, arguments.system, arguments.batch_size, arguments.raw
            )
    return generators
