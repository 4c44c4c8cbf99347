"""From a file of prompts or human texts to a corpus with a machine side."""

from collections.abc import Collection
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from tasklab.benchmarks import load
from tasklab.data.reader import Columns
from tasklab.data.rows import Row
from tasklab.data.task import HUMAN
from tasklab.errors import UserError, require
from tasklab.models.hub import fetch_model
from tasklab.models.lm.writer import Decoding, Writer
from tasklab.tools.generate.builder import Builder
from tasklab.tools.generate.endpoint import Endpoint
from tasklab.tools.generate.local import Local
from tasklab.tools.generate.prompts import TEMPLATES, Design
from tasklab.tools.generate.recordings import find_recordings, transcribed
from tasklab.tools.generate.replies import Generator, Journal
from tasklab.tools.outputs import Kind, check_output
from tasklab.util.console import say
from tasklab.util.files import file_digest, json_lines, write_text
from tasklab.util.settings import Rule, check_settings, setting, whole

_COUNTED = {
    "reused": "replies came from an earlier run",
    "short": "texts are too short to continue, and are left out",
    "refused": "prompts were refused or too long, and are left out",
    "failed": "replies were broken off by the server, and are left out. A rerun asks again",
    "empty": "replies were empty, and are left out",
    "all_cut": "replies were all reasoning, cut before any text. Raise --max-tokens",
    "cut": "replies were ended by --max-tokens. That can give a machine away: see `is_cut`",
}
_TEMPLATE = Rule(
    f"one of {', '.join(TEMPLATES)}, or a text that holds {{prompt}}",
    lambda template: template in TEMPLATES or "{prompt}" in template,
)


@dataclass(frozen=True, kw_only=True)
class Generate(Design):
    model: list[str]
    template: str | None = setting(None, "What the model is asked.", _TEMPLATE)
    system: str | None = setting(None, "A system message.")
    machine_only: bool = setting(False, "Write no human text, and no prompt.")
    transcriber: str = setting("openai/whisper-small", "The Whisper model for recordings.")
    limit: int | None = setting(None, "Use only the first N human rows.", whole())
    batch_size: int = setting(16, "For a local model.", whole())
    raw: bool = setting(False, "Do not use a local model's chat template.")
    endpoint: str | None = setting(None, "An OpenAI-compatible server: http://localhost:8000/v1.")
    key_variable: str = setting("OPENAI_API_KEY", "The variable that holds the server's key.")
    workers: int = setting(4, "Requests to the server at once.", whole())
    retries: int = setting(6, "For each request.", whole(0))
    decoding: Decoding = field(default_factory=Decoding)
    human: str | None = None
    column: Columns = ()
    given: Collection[str] = ()
    """The settings that the user set. A server is sent no others."""

    def __call__(self, file: str, output: Path) -> list[dict[str, Any]]:
        self._check(file, output)
        # Documents have no prompt, so they cannot be answered.
        recordings = find_recordings(file, beside_documents=self.mode == "answer")
        _require_extra("av", "Reading recordings", is_needed=bool(recordings))
        template = self.template or ("script" if recordings and self.mode == "answer" else None)
        # A mistake in --model should not cost hours of transcribing.
        generators = self._generators() if recordings else None
        rows = (
            transcribed(recordings, self.transcriber, self.limit)
            if recordings
            else self._human_rows(file)
        )
        jobs = [job for row in rows if (job := self.job(row))]
        require(jobs, f"No text of {file} is long enough to continue. Lower --opening-words.")
        generators = generators or self._generators()
        output.parent.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(output.with_name(f".{output.name}.lock"), blocking=False):
                journal = Journal(output.with_name(f"{output.name}.replies"))
                require(
                    not output.exists() or file_digest(output) in journal.outputs,
                    f"{output} exists, and is not as `generate` left it. Move it, or change -o.",
                )
                builder = Builder(self, TEMPLATES.get(template or "", template), journal)
                built = list(builder.rows(jobs, generators))
        except Timeout as error:
            raise UserError(f"Another tasklab is writing {output}. Wait for it.") from error
        builder.counts["short"] = len(rows) - len(jobs)
        for name, what in _COUNTED.items():
            if builder.counts[name]:
                say(f"{builder.counts[name]:,} {what}.")
        machines = [row for row in built if "settings" in row]
        require(machines, "No reply has any text, so nothing was written.")
        if self.machine_only:
            built = [{key: row[key] for key in row if key != "prompt"} for row in machines]
        journal.store_output(text := json_lines(built))
        write_text(output, text)
        return built

    def _check(self, file: str, output: Path) -> None:
        # The journal of replies knows whether an existing file is this command's own.
        check_output(output, Kind("a generated corpus", (".jsonl",), is_resumed=True), file)
        require(
            not (self.machine_only and self.mode == "mixed"),
            "A mixed text begins with a person's words. Leave out --machine-only.",
        )
        _require_extra("openai", "--endpoint", is_needed=bool(self.endpoint))
        _require_extra("bs4", "--strip-html", is_needed=self.strip_html)
        check_settings(self, "--")
        check_settings(self.decoding, "--")
        whole(0, self.decoding.max_tokens).check("--min-tokens", self.decoding.min_tokens)

    def _human_rows(self, location: str) -> list[Row]:
        answers = self.mode == "answer"
        rows = load(
            location,
            self.human,
            self.column,
            extras=["prompt"],
            needs_text=not answers,
            optional=True,
        ).rows
        humans = [row for row in rows if row.label in (None, HUMAN)]
        require(humans, f"{location} has no human row.")
        if len(humans) < len(rows):
            say(f"{len(rows) - len(humans):,} rows are labelled as a machine's, and are left out.")
        return humans[: self.limit]

    def _generators(self) -> dict[str, Generator]:
        generators: dict[str, Generator] = {}
        for model in dict.fromkeys(self.model):
            name = Path(model).absolute().name
            require(
                name not in (*generators, "human"), f"--model: two writers would be named {name}."
            )
            if self.endpoint:
                settings = self.system, self.workers, self.retries, self.key_variable, self.given
                generators[name] = Endpoint(self.endpoint, model, self.decoding, *settings)
            else:
                writer = Writer(fetch_model(model, None, "--model"), "--model")
                writer.check()
                generators[name] = Local(
                    writer, self.decoding, self.system, self.batch_size, self.raw
                )
        return generators


def _require_extra(module: str, feature: str, *, is_needed: bool) -> None:
    require(
        not is_needed or find_spec(module),
        f"{feature} needs an extra. In tasklab's clone, run: pip install '.[generate]'",
    )
