"""Mirroring a run to Weights & Biases. It gets settings and numbers, and never a text."""

import io
import os
import shlex
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, redirect_stderr
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tasklab.errors import first_line
from tasklab.experiment.configs import is_agents_run
from tasklab.experiment.sweeps.outcomes import Pruned
from tasklab.record.evaluation import EvaluationRecord
from tasklab.record.schema import RunRecord, Setup
from tasklab.util.console import say
from tasklab.util.settings import choice, number, setting


@dataclass
class Tracking:
    """The `wandb.*` keys."""

    mode: str = setting(
        "auto",
        "`auto` follows `WANDB_MODE`, and is otherwise online if you are logged in.",
        choice("auto", "online", "offline", "disabled"),
    )
    project: str = setting("tasklab", "As in W&B.")
    entity: str | None = setting(None, "As in W&B.")
    group: str | None = setting(None, "If unset, a sweep is one group.")
    name: str | None = setting(None, "If unset, the name of the run's folder.")
    notes: str | None = setting(None, "As in W&B.")
    tags: list[str] = setting([], "As in W&B.")
    timeout: float = setting(15, "Seconds to wait for the server before going offline.", number(1))


class Tracker:
    """A W&B run whose failures cost one line of output and nothing else."""

    def __init__(self, options: Tracking, folder: Path) -> None:
        self._options, self._folder = options, folder
        self._run: Any = None
        self._stages: set[str] = set()
        self._has_failed = False

    def started(self, setup: Setup, run_id: str) -> AbstractContextManager[None]:
        return self._open(setup.name, run_id, setup.settings() | {"dataset": setup.dataset.name})

    @contextmanager
    def _open(self, name: str, run_id: str, config: dict[str, Any]) -> Iterator[None]:
        with self._guarded():
            self._start(name, run_id, config)
        exit_code = 1
        try:
            yield
            exit_code = 0
        except Pruned:
            exit_code = 0
            raise
        finally:
            with self._guarded():
                self._finish(exit_code)

    def log_evaluations(self, evaluations: Sequence[tuple[str, str, EvaluationRecord]]) -> None:
        """One W&B run for all, with a table. Each comes after its name and training data."""
        config = {"runs": sorted({cell.run for *_, cell in evaluations})}
        with self._open("evaluate", uuid.uuid4().hex[:12], config), self._guarded():
            if self._run is None:
                return
            import wandb

            names = sorted({name for *_, cell in evaluations for name in cell.metrics})
            table = wandb.Table(columns=["name", "trained on", "data", *names])
            for title, trained_on, cell in evaluations:
                scores = map(cell.metrics.get, names)
                table.add_data(title, trained_on, cell.data, *scores)
                prefix = f"{cell.run}/{cell.data}"
                self._run.summary.update({f"{prefix}/{k}": v for k, v in cell.metrics.items()})
            self._run.log({"evaluations": table})

    def report_to_agent(self, done: RunRecord) -> None:
        """`wandb agent` waits for a metric even from a run that was done before."""
        if is_agents_run():
            with self.started(done, ""):
                self.log_record(done)

    def log_point(self, stage: str, point: Mapping[str, float]) -> None:
        if self._run is None:
            return
        with self._guarded():
            if stage not in self._stages:
                self._stages.add(stage)
                self._run.define_metric(f"{stage}/*", step_metric=f"{stage}/epoch")
            self._run.log({f"{stage}/{name}": value for name, value in point.items()})

    def log_record(self, record: RunRecord) -> None:
        if self._run is None:
            return
        with self._guarded():
            scores = record.metrics | {f"fold{n}": fold for n, fold in enumerate(record.folds, 1)}
            summary = {f"{part}/{name}": v for part in scores for name, v in scores[part].items()}
            for split, baselines in record.baselines.items():
                summary |= {f"{split}/{name}_baseline": v for name, v in baselines.items()}
            # In the history too, where W&B's Hyperband and Bayesian sweeps look.
            self._run.log(summary)
            self._run.summary.update(summary)
            for split, matrix in record.confusion.items():
                plot = _confusion_plot(split, record.dataset.classes, matrix)
                self._run.log({f"{split}/confusion_matrix": plot})

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not self._has_failed:
                say(f"W&B failed ({first_line(error)}). The run's own record is not affected.")
            self._has_failed = True

    def _start(self, name: str, run_id: str, config: dict[str, Any]) -> None:
        options = self._options
        mode = os.environ.get("WANDB_MODE", "auto") if options.mode == "auto" else options.mode
        if mode == "disabled":
            return
        # Otherwise even an offline run reports to W&B's error tracker.
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        keys: dict[str, Any] = asdict(options) | {"name": options.name or name}
        del keys["mode"], keys["timeout"]
        if is_agents_run():
            run_id = os.environ["WANDB_RUN_ID"]
            keys |= {"project": os.environ.get("WANDB_PROJECT") or options.project, "entity": None}
        keys["settings"] = {
            "silent": True,
            # Terminal output and uncommitted changes may both hold users' texts.
            "console": "off",
            "save_code": False,
            "disable_git": True,
            "init_timeout": options.timeout,
            "finish_timeout": 4 * options.timeout,
        }
        start = partial(wandb.init, reinit="create_new", dir=self._folder, config=config, **keys)
        if mode in ("auto", "online") and _is_logged_in():
            try:
                # W&B announces the login on standard error before it reads `silent`.
                with redirect_stderr(io.StringIO()):
                    self._run = start(mode="online", id=run_id, resume="allow")
                return
            except wandb.Error as error:
                say(f"W&B cannot be reached ({first_line(error)}): logging offline.")
                run_id += "-offline"  # W&B holds on to the id of the failed start.
        elif mode == "online":
            say("wandb.mode is online, but you have not run `wandb login`: logging offline.")
        self._run = start(mode="offline", id=run_id)

    def _finish(self, exit_code: int) -> None:
        run, self._run = self._run, None
        if run is None:
            return
        folder, address = Path(run.dir).parent, None if run.offline else run.url
        run.finish(exit_code)
        if exit_code == 0:
            sync = f"logged offline. To upload: wandb sync {shlex.quote(os.path.relpath(folder))}"
            say(f"W&B: {address or sync}")


def _is_logged_in() -> bool:
    """Asked of the files and the environment, because W&B itself would prompt."""
    import wandb
    from requests.utils import get_netrc_auth

    settings = wandb.setup().settings
    return bool(
        settings.api_key or settings.identity_token_file or get_netrc_auth(settings.base_url)
    )


def _confusion_plot(split: str, classes: list[str], matrix: list[list[int]]) -> Any:
    import wandb

    # W&B wants a true and a predicted class for each row.
    true, predicted = np.divmod(np.arange(np.size(matrix)).repeat(np.ravel(matrix)), len(classes))
    title = f"Confusion matrix, {split}"
    return wandb.plot.confusion_matrix(None, true.tolist(), predicted.tolist(), classes, title)
