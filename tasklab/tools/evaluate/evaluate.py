"""Saved detectors on other corpora, without training. Each result is recorded, and not redone."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tasklab.detectors.base import current_code
from tasklab.errors import Damaged, UserError, require
from tasklab.record import evaluation
from tasklab.record.evaluation import Evaluated
from tasklab.record.run import Run
from tasklab.tools.evaluate.corpora import Data, Reading
from tasklab.tools.evaluate.scoring import score_cell
from tasklab.util.console import printable, say
from tasklab.util.hashing import digest


@dataclass
class Evaluate:
    runs: Sequence[Run]
    corpora: Sequence[Data]
    binary: bool = False
    force: bool = False
    results_dir: Path | None = None
    new: list[Evaluated] = field(default_factory=list)

    def __call__(self) -> list[tuple[Run, Evaluated]]:
        # All labels are read first, so that a mistake in the last file costs no scoring.
        return [(pair[0], self._cell(*pair)) for pair in list(self._pairs())]

    def folder_of(self, run: Run) -> Path:
        """Beside the run, if that is in a results folder."""
        beside = run.path.parents[1] if run.path.parent.name == "runs" else Path("results")
        return self.results_dir or beside

    def _pairs(self) -> Iterator[tuple[Run, Data, Reading, str]]:
        """With detectors of both kinds of task, a corpus need suit only one of them."""
        for data in self.corpora:
            tasks = {run.record.dataset.evaluation().task for run in self.runs}
            readings, problems = {}, []
            for task in tasks:
                try:
                    reading = data.reading(task, binary=self.binary)
                    readings[task] = reading, data.digest(reading)
                except UserError as problem:
                    problems.append(str(problem))
            require(readings, min(problems, default=""))
            for message in sorted(set(problems)):
                say(printable(f"Left out for some runs: {message}"))
            for run in self.runs:
                if reading_and_hash := readings.get(run.record.dataset.evaluation().task):
                    yield run, data, *reading_and_hash

    def _cell(self, run: Run, data: Data, reading: Reading, data_hash: str) -> Evaluated:
        # `finished` tells a run from the one that force=true has put in its place.
        identity = [run.record.hash, run.record.finished, data.name, data_hash, reading[0].classes]
        readable = re.sub(r"[^a-z0-9_.-]+", "_", data.name.lower())[:60]
        name = f"{run.record.name}-on-{readable}-{digest([identity, current_code()])[:12]}"
        path = self.folder_of(run) / evaluation.FOLDER / name
        if path.exists() and not self.force:
            with suppress(Damaged):
                return Evaluated.open(path).renewed()
        say(printable(f"Scoring {data.name} with {run.record.title} ({run.record.dataset.title})"))
        self.new.append(Evaluated.write(path, *score_cell(run, data, reading, data_hash)))
        return self.new[-1]
