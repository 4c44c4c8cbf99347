"""Saved detectors on other corpora, without training. Each result is recorded, and not redone."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tasklab.data.labels import Labelled
from tasklab.detectors.base import current_code
from tasklab.errors import Damaged
from tasklab.record import evaluation
from tasklab.record.evaluation import Evaluated
from tasklab.record.run import Run
from tasklab.tools.evaluate.corpora import NamedCorpus
from tasklab.tools.evaluate.scoring import score_cell
from tasklab.util.console import printable, say
from tasklab.util.hashing import digest


@dataclass
class Evaluate:
    runs: Sequence[Run]
    corpora: Sequence[NamedCorpus]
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

    def _pairs(self) -> Iterator[tuple[Run, NamedCorpus, Labelled, str]]:
        """With detectors of both kinds of task, a corpus need suit only one of them."""
        for data in self.corpora:
            suited = [run for run in self.runs if data.suits(run.record.dataset)] or self.runs
            if len(suited) < len(self.runs):
                say(printable(f"{data.name} is left out for runs of the other kind of task."))
            for run in suited:
                labelled = data.labelled_for(run.record.dataset, binary=self.binary)
                yield run, data, labelled, data.digest(labelled)

    def _cell(self, run: Run, data: NamedCorpus, labelled: Labelled, data_hash: str) -> Evaluated:
        # `finished` tells a run from the one that force=true has put in its place.
        identity = [
            run.record.hash,
            run.record.finished,
            data.name,
            data_hash,
            labelled.task.classes,
        ]
        readable = re.sub(r"[^a-z0-9_.-]+", "_", data.name.lower())[:60]
        name = f"{run.record.name}-on-{readable}-{digest([identity, current_code()])[:12]}"
        path = self.folder_of(run) / evaluation.FOLDER / name
        if path.exists() and not self.force:
            with suppress(Damaged):
                return Evaluated.open(path).renewed()
        say(printable(f"Scoring {data.name} with {run.record.title} ({run.record.dataset.title})"))
        self.new.append(Evaluated.write(path, *score_cell(run, data, labelled, data_hash)))
        return self.new[-1]
