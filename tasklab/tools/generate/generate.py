"""From a file of prompts, human texts or recordings to a corpus with a machine side."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from tasklab.benchmarks import load
from tasklab.data.formats.documents import check_text, documents_in
from tasklab.data.reader import Columns
from tasklab.data.rows import Row
from tasklab.data.task import HUMAN
from tasklab.errors import UserError, require, require_extra
from tasklab.models.hub import fetch_model
from tasklab.models.speech import SUFFIXES, Transcriber, Unreadable, audible_clips
from tasklab.text.segments import count_words, opening_of
from tasklab.tools import argument, option
from tasklab.tools.generate.generators import (
    Endpoint,
    GeneratorOptions,
    Local,
    ReplyLog,
    Request,
    without_reasoning,
)
from tasklab.tools.outputs import OutputKind, check_output
from tasklab.util.console import printable, progress, say
from tasklab.util.files import file_digest, json_lines, write_text
from tasklab.util.hashing import digest
from tasklab.util.seeds import random_for
from tasklab.util.settings import Rule, check_settings, choice, setting, whole

TEMPLATES = {
    "plain": "{prompt}",
    "forum": "Answer as a forum user to the question: {prompt}",
    "script": "Write the spoken words of a video with this title, and nothing else: {prompt}",
    "continue": "Continue this text. Reply with the continuation alone.\n\n{prompt}",
}
_TEMPLATE = Rule(
    f"one of {', '.join(TEMPLATES)}, or a text that holds {{prompt}}",
    lambda template: template in TEMPLATES or "{prompt}" in template,
)
_COUNTED = {
    "reused": "replies came from an earlier run",
    "short": "texts are too short to continue, and are left out",
    "refused": "prompts were refused or too long, and are left out",
    "failed": "replies were broken off by the server, and are left out. A rerun asks again",
    "empty": "replies were empty, and are left out",
    "all_cut": "replies were all reasoning or blank lines when they reached --max-tokens",
    "cut": "replies were ended by --max-tokens. That can give a machine away: see `is_cut`",
}
_BLOCKS = ("p", "div", "li", "pre", "blockquote", "tr", "h1", "h2", "h3", "h4", "h5", "h6")
# Fewer words may recur by chance.
_LEAST_ECHO = 5


@dataclass(frozen=True)
class Job:
    row: Row
    prompt: str
    """The question, or the opening to continue."""
    human: str
    """What a person wrote in reply, or after the opening. It may be empty."""


@dataclass(frozen=True)
class Design:
    """How a human row becomes a prompt, and a reply a row."""

    mode: str = setting(
        "answer",
        "Answer a prompt, continue an opening, or write a text for subtask C.",
        choice("answer", "continue", "mixed"),
    )
    opening_words: int = setting(8, "The fewest words that a model continues.", whole())
    strip_html: bool = setting(False, "Remove HTML from the prompts and texts.")
    seed: int = setting(0, "The random seed.")
    template: str | None = setting(None, "What the model is asked.", _TEMPLATE)
    machine_only: bool = setting(False, "Write no human text, and no prompt.")

    def job(self, row: Row) -> Job | None:
        """None where the text is too short to leave anything after its opening."""
        cleaned = _without_html if self.strip_html else str
        text = cleaned(row.text)
        if self.mode == "answer":
            prompt = cleaned(row.extras.get("prompt") or "")
            require(
                prompt,
                f"{row.where}: the row has no prompt. Name its column (--column prompt=NAME), or "
                "use --mode continue.",
            )
            return Job(row, prompt, text)
        if self.mode == "continue":
            opening = opening_of(text, self.opening_words)
        else:
            # As in subtask C, a person wrote at most half.
            ends = [word.end() for word in re.finditer(r"\S+", text)]
            if not (cuts := ends[self.opening_words - 1 : len(ends) // 2]):
                return None
            opening = text[: random_for(text, self.seed).choice(cuts)]
        rest = text[len(opening) :].strip()
        return Job(row, opening, rest) if rest else None

    def machine_part(self, job: Job, reply: str) -> str:
        """A model often repeats the opening, and those words are the person's."""
        if self.mode == "answer" or count_words(job.prompt) < _LEAST_ECHO:
            return reply.strip()
        echo = r"\s+".join(map(re.escape, job.prompt.split()))
        return re.sub(rf"{echo}\s*", "", reply).strip()

    def output_row(self, job: Job, model: str, text: str) -> dict[str, Any]:
        label = int(model != "human")
        if self.mode == "mixed":
            text, label = f"{job.prompt} {text}", job.prompt.count(" ") + 1
        row = {"id": f"{job.row.id}-{model}", "text": text, "label": label, "model": model}
        row |= {"source": job.row.source} if job.row.source else {}
        row["group"] = job.row.group or str(job.row.id)
        return row if self.mode == "mixed" or self.machine_only else row | {"prompt": job.prompt}


@dataclass(frozen=True, kw_only=True)
class Generate(GeneratorOptions, Design):
    file: str = argument("FILE", "rows with a prompt, a human text or both; or recordings")
    output: Path = option("the corpus to write", required=True, metavar="OUT.jsonl")
    model: list[str] = option("a name or folder; may be repeated", action="append", required=True)
    transcriber: str = setting("openai/whisper-small", "The Whisper model for recordings.")
    limit: int | None = setting(None, "Use only the first N human rows.", whole())
    human: str | None = None
    column: Columns = ()

    def main(self) -> None:
        file, output = self.file, self.output
        self._check(file, output)
        # Documents have no prompt, so they cannot be answered.
        recordings = _find_recordings(file, beside_documents=self.mode == "answer")
        if recordings:
            require_extra("generate", "Reading recordings", "av")
        template = self.template or ("script" if recordings and self.mode == "answer" else None)
        # A mistake in --model should not cost hours of transcribing.
        generators = self._generators() if recordings else None
        rows = self._transcribed(recordings) if recordings else self._human_rows(file)
        jobs = [job for row in rows if (job := self.job(row))]
        require(jobs, f"No text of {file} is long enough to continue. Lower --opening-words.")
        generators = generators or self._generators()
        counts = Counter(short=len(rows) - len(jobs))
        output.parent.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(output.with_name(f".{output.name}.lock"), blocking=False):
                log = ReplyLog(output.with_name(f"{output.name}.replies"))
                require(
                    not output.exists() or file_digest(output) in log.outputs,
                    f"{output} exists, and is not as `generate` left it. Move it, or change -o.",
                )
                written = [
                    list(self._machine_rows(jobs, name, generator, template, log, counts))
                    for name, generator in generators.items()
                ]
        except Timeout as error:
            raise UserError(f"Another tasklab is writing {output}. Wait for it.") from error
        for name, what in _COUNTED.items():
            if counts[name]:
                say(f"{counts[name]:,} {what}.")
        require(any(map(any, written)), "No reply has any text, so nothing was written.")
        corpus = []
        for job, *machine_rows in zip(jobs, *written, strict=True):
            if job.human.strip() and self.mode != "mixed" and not self.machine_only:
                corpus.append(self.output_row(job, "human", job.human))
            corpus += filter(None, machine_rows)
        log.store_output(text := json_lines(corpus))
        write_text(output, text)
        machines = sum("settings" in row for row in corpus)
        humans = len(corpus) - machines
        print(f"{machines:,} generated and {humans:,} human rows: {printable(output)}")

    def _check(self, file: str, output: Path) -> None:
        # The log of replies knows whether an existing file is this command's own.
        check_output(output, OutputKind("a generated corpus", (".jsonl",), is_resumed=True), file)
        require(
            not (self.machine_only and self.mode == "mixed"),
            "A mixed text begins with a person's words. Leave out --machine-only.",
        )
        if self.endpoint:
            require_extra("generate", "--endpoint", "openai")
        if self.strip_html:
            require_extra("generate", "--strip-html", "bs4")
        check_settings(self, "--")
        check_settings(self.decoding, "--")
        whole(0, self.decoding.max_tokens).check("--min-tokens", self.decoding.min_tokens)

    def _human_rows(self, location: str) -> list[Row]:
        reading: Any = {"extras": ["prompt"], "needs_text": self.mode != "answer", "optional": True}
        rows = load(location, self.human, self.column, **reading).rows
        humans = [row for row in rows if row.label in (None, HUMAN)]
        require(humans, f"{location} has no human row.")
        if len(humans) < len(rows):
            say(f"{len(rows) - len(humans):,} rows are labelled as a machine's, and are left out.")
        return humans[: self.limit]

    def _transcribed(self, recordings: dict[str, Path]) -> list[Row]:
        model = fetch_model(self.transcriber, None, "--transcriber")
        transcriber = Transcriber(model, "--transcriber")
        transcriber.check()
        rows = []
        for name, path in progress(recordings.items(), desc="Transcribing", unit=" recordings"):
            try:
                text = transcriber.transcript(file_digest(path), audible_clips(path))
                problem = None if any(map(str.isalnum, text)) else "it is silent"
            except (Unreadable, PermissionError) as error:
                problem = str(error)
            if problem:
                say(printable(f"Skipped {path}: {problem}."))
                continue
            title = " ".join(path.stem.replace("_", " ").split())
            rows.append(Row(name, text, where=str(path), extras={"prompt": title}))
            if len(rows) == self.limit:
                break
        require(rows, "No recording has any speech, so nothing was written.")
        return rows

    def _generators(self) -> dict[str, Local | Endpoint]:
        generators: dict[str, Local | Endpoint] = {}
        for model in dict.fromkeys(self.model):
            name = Path(model).absolute().name
            require(
                name not in (*generators, "human"), f"--model: two writers would be named {name}."
            )
            generators[name] = (Endpoint if self.endpoint else Local)(model, self)
        return generators

    def _machine_rows(
        self,
        jobs: Sequence[Job],
        name: str,
        generator: Local | Endpoint,
        template: str | None,
        log: ReplyLog,
        counts: Counter[str],
    ) -> Iterator[dict[str, Any] | None]:
        """One for each job. Why one is None goes into `counts`."""
        instructs = self.mode != "answer" and generator.follows_instructions
        template = template or ("continue" if instructs else "plain")
        template = TEMPLATES.get(template, template)
        settings = {"mode": self.mode, "template": template, "seed": self.seed}
        settings |= generator.settings()
        # Not by id, which may be a position, and would move when a row is removed.
        met: Counter[str] = Counter()
        requests = []
        for job in jobs:
            met[job.prompt] += 1
            key = digest([settings, job.prompt, met[job.prompt]])
            requests.append(Request(key, template.replace("{prompt}", job.prompt), job.row.where))
        missing = [request for request in requests if not log.has(request, self.given)]
        counts["reused"] += len(requests) - len(missing)
        if missing:
            with progress(total=len(missing), desc=printable(name), unit=" texts") as bar:
                generator.answer(missing, partial(log.store, progress=bar))
        replies = {r.key: log.replies[r.key] for r in requests if log.has(r, self.given)}
        replies = without_reasoning(replies)
        for job, request in zip(jobs, requests, strict=True):
            if (reply := replies.get(request.key)) is None:
                counts["failed"] += 1
                yield None
                continue
            text = self.machine_part(job, reply.text.encode(errors="replace").decode())
            if reply.is_refusal or not text:
                reason = "all_cut" if reply.is_cut else "empty"
                counts["refused" if reply.is_refusal else reason] += 1
                yield None
                continue
            check_text(text, f"The reply to {request.where}")
            counts["cut"] += reply.is_cut
            row = self.output_row(job, name, text)
            unsent = dict.fromkeys({*reply.unset, *reply.refused} - {"seed"})
            yield row | {"is_cut": reply.is_cut, "settings": settings | unsent}


def _find_recordings(location: str, *, beside_documents: bool) -> dict[str, Path]:
    """By their ids. Empty if the location is to be read as texts."""
    path = Path(location).expanduser()
    documents, others = documents_in(path) if path.is_dir() else ([], [path])
    recordings = [file for file in others if file.suffix.casefold() in SUFFIXES and file.exists()]
    root = path if path.is_dir() else path.parent
    if documents and not beside_documents:
        return {}
    for file in sorted({*documents, *others} - {*recordings}) if recordings else ():
        say(printable(f"Skipped {file}: it is no recording."))
    return {file.relative_to(root).as_posix(): file for file in recordings}


def _without_html(text: str) -> str:
    from bs4 import BeautifulSoup
    from bs4.element import NavigableString

    with warnings.catch_warnings(action="ignore"):  # It warns of a text that looks like a URL.
        page = BeautifulSoup(text, "html.parser")
    pieces = []
    for node in page.descendants:
        follows_block = getattr(node.previous_sibling, "name", None) in _BLOCKS
        breaks = follows_block + (getattr(node, "name", None) in ("br", *_BLOCKS))
        # Comments, scripts and styles are strings of other types.
        pieces.append("\n" * breaks + (str(node) if type(node) is NavigableString else ""))
    return re.sub(r"\n\s*\n", "\n\n", "".join(pieces)).strip()
