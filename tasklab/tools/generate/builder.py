"""A parallel or mixed corpus, from jobs and generators."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tasklab.data.formats.decoding import check_text
from tasklab.tools.generate.prompts import TEMPLATES, Design, Job
from tasklab.tools.generate.replies import Generator, Journal, Reply, Request, without_reasoning
from tasklab.util.console import printable, progress
from tasklab.util.hashing import digest


@dataclass
class Builder:
    design: Design
    template: str | None
    journal: Journal
    counts: Counter[str] = field(default_factory=Counter)

    def rows(
        self, jobs: Sequence[Job], generators: Mapping[str, Generator]
    ) -> Iterator[dict[str, Any]]:
        written = [list(self._written(jobs, *named)) for named in generators.items()]
        for job, *machines in zip(jobs, *written, strict=True):
            if self.design.mode != "mixed" and job.human.strip():
                yield self.design.human_row(job)
            yield from filter(None, machines)

    def _written(
        self, jobs: Sequence[Job], name: str, generator: Generator
    ) -> Iterator[dict[str, Any] | None]:
        instructs = self.design.mode != "answer" and generator.follows_instructions
        template = self.template or TEMPLATES["continue" if instructs else "plain"]
        settings = {"mode": self.design.mode, "template": template, "seed": self.design.seed}
        settings |= generator.settings()
        # Not by id, which may be a position, and would move when a row is removed.
        met: Counter[str] = Counter()
        requests = []
        for job in jobs:
            met[job.prompt] += 1
            key = digest([settings, job.prompt, met[job.prompt]])
            requests.append(Request(key, template.replace("{prompt}", job.prompt), job.row.where))
        replies = self._replies(requests, name, generator)
        for job, request in zip(jobs, requests, strict=True):
            if (reply := replies.get(request.key)) is None:
                self.counts["failed"] += 1
                yield None
                continue
            text = self.design.machine_part(job, reply.text.encode(errors="replace").decode())
            if reply.is_refusal or not text:
                reason = "all_cut" if reply.is_cut else "empty"
                self.counts["refused" if reply.is_refusal else reason] += 1
                yield None
                continue
            check_text(text, f"The reply to {request.where}")
            self.counts["cut"] += reply.is_cut
            row = self.design.machine_row(job, name, text)
            unsent = dict.fromkeys({*reply.unset, *reply.refused} - {"seed"})
            yield row | {"is_cut": reply.is_cut, "settings": settings | unsent}

    def _replies(
        self, requests: Sequence[Request], name: str, generator: Generator
    ) -> dict[str, Reply]:
        """By their keys. Those that the journal lacks are asked for."""
        stored = ((request.key, self.journal.replies.get(request.key)) for request in requests)
        replies = {key: reply for key, reply in stored if reply and generator.would_give(reply)}
        self.counts["reused"] += len(replies)
        missing = [request for request in requests if request.key not in replies]
        with progress(total=len(missing), desc=printable(name), unit=" texts") as bar:

            def store(request: Request, reply: Reply) -> None:
                self.journal.store(request, reply)
                replies[request.key] = reply
                bar.update()

            if missing:
                generator.answer(missing, store)
        return dict(zip(replies, without_reasoning(list(replies.values())), strict=True))
