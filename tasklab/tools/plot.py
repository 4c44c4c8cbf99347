"""A figure of the runs in a folder."""

from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from tasklab.errors import require
from tasklab.record.schema import SCORED_SPLITS
from tasklab.reports import figures
from tasklab.reports.results import Results, evaluations_in
from tasklab.reports.systems import find_runs, grouped, systems_of
from tasklab.reports.views import Matrix, dataset_text, is_unofficial, on_split
from tasklab.tools.outputs import FIGURE, check_output
from tasklab.tools.table import METRIC
from tasklab.util.console import printable, say
from tasklab.util.files import atomic
from tasklab.util.settings import check_settings, choice, setting

KINDS = ("roc", "length", "confusion", "learning", "transfer")


@dataclass(kw_only=True)
class Plot:
    kind: str
    folder: Path
    on: str | None = setting(None, "A corpus that `evaluate` has scored, by its name.")
    dataset: str | None = setting(None, "If the runs have several: the one to draw.")
    split: str | None = setting(None, "Default: test, or else dev or CV.", choice(*SCORED_SPLITS))
    names: list[str] = setting([], "Only the runs with these names.")
    metric: str | None = setting(None, "For `learning` and `transfer`.", METRIC)

    def write(self, output: Path) -> None:
        check_output(output, FIGURE)
        figure, suffix = self.figure(), output.suffix.casefold()[1:]
        with figures.styled(), atomic(output) as partial:
            figure.savefig(partial, format=suffix)

    def figure(self) -> Figure:
        choice(*KINDS).check("The kind of plot", self.kind)
        check_settings(self, "--")
        with figures.styled():
            if self.kind == "transfer":
                metrics = [self.metric] if self.metric else []
                return figures.transfer(Matrix(evaluations_in(self.folder, self.names), metrics))
            title, results = self._on_corpus(self.on) if self.on else self._on_split()
            if self.kind == "learning":
                return figures.learning(title, results, self.metric)
            for source in results.distinct("source"):
                source.evaluation.task.require_classes(f"`plot {self.kind}` needs classes.")
            draw = {"roc": figures.roc, "length": figures.length, "confusion": figures.confusion}
            return draw[self.kind](title, results)

    def _on_corpus(self, name: str) -> tuple[str, Results]:
        corpora = evaluations_in(self.folder, self.names).by("data")
        choice(*sorted(corpora)).check("--on", name)
        scored = [part for part in corpora[name].by("source").values() if part.defined_metrics()]
        require(scored, f"Each detector was trained on all rows of {name}.")
        return name, Results(score for part in scored for score in part)

    def _on_split(self) -> tuple[str, Results]:
        datasets = grouped(systems_of(find_runs(self.folder), self.names), lambda s: s.trained_on)
        choices = "--dataset chooses among:" + "".join(
            "\n  " + printable(f"{name!r} for {dataset_text(systems[0].record.dataset)}")
            for name, systems in datasets.items()
        )
        title = self.dataset or max(datasets, key=lambda title: len(datasets[title]))
        require(title in datasets, f"No dataset is called {title!r}. {choices}")
        if len(datasets) > 1 and not self.dataset:
            say(f"Plotting {printable(title)}. {choices}")
        results = on_split(datasets[title], self.split)
        is_caveated = is_unofficial(results[0].detector.record.dataset)
        return results[0].data + (" (not SemEval scores)" if is_caveated else ""), results
