"""Mirroring a run to Weights & Biases. It gets settings and numbers, and never a text."""

import io
import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tasklab.errors import first_line, require_choice, require_number
from tasklab.util.console import say


@dataclass
class Tracking:
    """The `wandb.*` keys."""

    mode: str = "auto"
    project: str = "tasklab"
    entity: str | None = None
    group: str | None = None
    name: str | None = None
    notes: str | None = None
    tags: list[str] = field(default_factory=list)
    timeout: float = 15

    def __post_init__(self) -> None:
        require_choice("wandb.mode", self.mode, "auto", "online", "offline", "disabled")
        require_number("wandb.timeout", self.timeout, 1)


class Tracker:
    """A W&B run whose failures cost one line of output and nothing else."""

    def __init__(self, options: Tracking, folder: Path) -> None:
        self._options, self._folder = options, folder
        self._run: Any = None
        self._stages: set[str] = set()
        self._has_failed = False

    @contextmanager
    def started(self, name: str, run_id: str, config: Mapping[str, Any]) -> Iterator[None]:
        with self._guarded():
            self._start(name, run_id, config)
        exit_code = 1
        try:
            yield
            exit_code = 0
        finally:
            with self._guarded():
                self._finish(exit_code)

    def log_point(self, stage: str, point: Mapping[str, float]) -> None:
        if self._run is None:
            return
        with self._guarded():
            if stage not in self._stages:
                self._stages.add(stage)
                self._run.define_metric(f"{stage}/*", step_metric=f"{stage}/epoch")
            self._run.log({f"{stage}/{name}": value for name, value in point.items()})

    def log_result(self, result: Mapping[str, Any]) -> None:
        if self._run is None:
            return
        with self._guarded():
            summary = {
                f"{split}/{name}": value
                for split, metrics in result["metrics"].items()
                for name, value in (metrics | _baselines(result, split)).items()
            }
            for number, metrics in enumerate(result["folds"], 1):
                summary |= {f"fold{number}/{name}": value for name, value in metrics.items()}
            self._run.summary.update(summary)
            classes = result["dataset"]["classes"]
            self._run.log(
                {
                    f"{split}/confusion_matrix": _confusion_plot(split, classes, matrix)
                    for split, matrix in result["confusion"].items()
                }
            )

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not self._has_failed:
                say(f"W&B failed ({first_line(error)}). The run's own record is not affected.")
            self._has_failed = True

    def _start(self, name: str, run_id: str, config: Mapping[str, Any]) -> None:
        options = self._options
        mode = os.environ.get("WANDB_MODE", "auto") if options.mode == "auto" else options.mode
        if mode == "disabled":
            return
        # Otherwise even an offline run reports to W&B's error tracker.
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        def start(mode: Any, run_id: str) -> Any:
            settings = wandb.Settings(
                silent=True,
                # Terminal output and uncommitted changes may both hold users' texts.
                console="off",
                save_code=False,
                disable_git=True,
                init_timeout=options.timeout,
                finish_timeout=4 * options.timeout,
            )
            return wandb.init(
                mode=mode,
                id=run_id,
                resume="allow" if mode == "online" else None,
                reinit="create_new",
                dir=self._folder,
                project=options.project,
                entity=options.entity,
                group=options.group,
                name=options.name or name,
                notes=options.notes,
                tags=options.tags,
                config=dict(config),
                settings=settings,
            )

        if mode in ("auto", "online") and _is_logged_in():
            try:
                # W&B announces the login on standard error before it reads `silent`.
                with redirect_stderr(io.StringIO()):
                    self._run = start("online", run_id)
                return
            except wandb.Error as error:
                say(f"W&B cannot be reached ({first_line(error)}): logging offline.")
                run_id += "-offline"  # W&B holds on to the id of the failed start.
        elif mode == "online":
            say("wandb.mode is online, but you have not run `wandb login`: logging offline.")
        self._run = start("offline", run_id)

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


def _baselines(result: Mapping[str, Any], split: str) -> dict[str, float]:
    return {f"{name}_baseline": value for name, value in result["baselines"][split].items()}


def _confusion_plot(split: str, classes: list[str], matrix: list[list[int]]) -> Any:
    import wandb

    cells = [
        [true, predicted, count]
        for true, counts in zip(classes, matrix, strict=True)
        for predicted, count in zip(classes, counts, strict=True)
    ]
    columns = ["Actual", "Predicted", "nPredictions"]
    return wandb.plot_table(
        "wandb/confusion_matrix/v1",
        wandb.Table(columns=list(columns), data=cells),
        fields={name: name for name in columns},
        string_fields={"title": f"Confusion matrix, {split}"},
    )
