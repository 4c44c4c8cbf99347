"""One job of a sweep: what Hydra calls for it, here or on another node, and its preview."""

import math
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict

from tasklab.context import using
from tasklab.errors import UserError, first_line, require
from tasklab.experiment.configs import GROUPS, command_line, config_dir_of, member_has
from tasklab.experiment.hydra_internals import current_job, is_node_key, job_overrides
from tasklab.experiment.sweeps.outcomes import Outcome, Pruned, PruningThresholds
from tasklab.util.console import error_message, say

if TYPE_CHECKING:
    from tasklab.data.corpus import Corpus
    from tasklab.experiment.plan import Plan


def run_job(config: DictConfig) -> float:
    """The CV objective, for a sweeper that is not ours to maximise."""
    # Imported here, because `--cfg job` needs none of it.
    from tasklab.experiment.start import run_config

    hydra = current_job()
    if hydra.mode != RunMode.MULTIRUN or "tasklab" not in hydra.sweeper._target_:
        launcher = hydra.runtime.choices["hydra/launcher"]
        try:
            require(
                launcher == "basic" or hydra.mode == RunMode.MULTIRUN,
                f"hydra/launcher={launcher} works only with -m. Add -m.",
            )
            run = run_config(config, *_origin())
        except UserError as error:
            # Hydra would put a line of its own above any other exception.
            raise SystemExit(error_message(error)) from error
        return run.record.objective("cv") if "cv" in run.metrics else math.nan

    folder = Path(hydra.runtime.output_dir)
    outcome = Outcome(job_overrides(), error="it was stopped before it finished")
    outcome.write(folder)
    config.wandb.group = config.wandb.group or f"sweep-{folder.parent.name}"
    say(f"\nJob {hydra.job.num}: {outcome.words()}")
    try:
        run = run_config(
            config, *_origin(), str(folder), PruningThresholds.read(folder).should_prune
        )
    except Pruned as pruned:
        say("Pruned: on these folds, it is not in the best third of the trials.")
        outcome.error, outcome.folds = None, pruned.folds
    except Exception as error:
        is_bug = not isinstance(error, UserError)
        say(traceback.format_exc() if is_bug else error_message(error))
        outcome.error = f"{type(error).__name__}: {first_line(error)}" if is_bug else str(error)
    else:
        scores = run.metrics.get("cv", {}), run.record.folds
        outcome = Outcome(outcome.overrides, None, str(run.path), *scores)
    outcome.write(folder)
    return math.nan


def run_stage_job(stage: str, config: DictConfig) -> None:
    """One fold, or the refit. If it fails, the job's last step tries again and reports."""
    from tasklab.experiment.plan import make_plan
    from tasklab.experiment.run import run_stage

    folder, command = _origin()
    try:
        plan = make_plan(config, config_dir=folder, command=command)
        run_stage(plan, stage, current_job().runtime.output_dir)
    except Exception as error:
        say(error_message(error) if isinstance(error, UserError) else traceback.format_exc())


def _origin() -> tuple[Path | None, str]:
    """The user's folder of configs, and the command line of this job alone."""
    folder = config_dir_of(current_job())
    return folder, command_line(job_overrides(), folder)


class Preview:
    """What a sweeper or a launcher, once Hydra has set it up, can know of a job beforehand."""

    def __init__(self, plugin: Any) -> None:
        self._loader, self._master = plugin.hydra_context.config_loader, plugin.config
        self._config_dir = config_dir_of(plugin.config.hydra)
        self._configs: dict[tuple[str, ...], DictConfig] = {}
        self._corpus: tuple[str, Corpus] | None = None

    def with_own_keys(self, jobs: Sequence[Sequence[str]]) -> list[list[str]]:
        """Each job without the keys that only other jobs have. A key that none has is refused."""
        own = list(map(self.own_keys, jobs))
        taken = [{_key(word) for word in job} for job in own]
        for key in dict.fromkeys(_key(word) for job in jobs for word in job):
            takers = sum(key in keys for keys in taken)
            require(takers, f"There is no key {key!r} in any job of this sweep.")
            if takers < len(jobs):
                say(f"{key} applies only to the jobs that have that key.")
        return own

    def own_keys(self, job: Sequence[str]) -> list[str]:
        shape = [w for w in job if w[0] in "+~" or _key(w) in GROUPS or "/" in _key(w)]
        config, own = self._composed(shape), []
        for word in job:
            if not is_node_key(word) or _has(config, _key(word)):
                own.append(word)
            elif "ensemble" in config and member_has(config, _key(word), self._config_dir):
                own.append(f"+{word}")
        return own

    def plan(self, job: Sequence[str]) -> "Plan":
        from tasklab.experiment.plan import make_plan

        return make_plan(self._composed(job), config_dir=self._config_dir)

    def corpus(self, plan: "Plan") -> "Corpus":
        identity = repr([plan.config["dataset"], plan.split_seed])
        if self._corpus is None or self._corpus[0] != identity:
            with using(**plan.context()):
                self._corpus = identity, plan.load_corpus()
        return self._corpus[1]

    def _composed(self, job: Sequence[str]) -> DictConfig:
        if (words := tuple(job)) not in self._configs:
            config = self._loader.load_sweep_config(self._master, list(job))
            with open_dict(config):
                del config["hydra"]
            self._configs[words] = config
        return self._configs[words]


def _key(override: str) -> str:
    return override.lstrip("+~").partition("=")[0]


def _has(config: DictConfig, key: str) -> bool:
    node, _, name = key.rpartition(".")
    keys = OmegaConf.select(config, node)
    return name in keys.keys() if isinstance(keys, DictConfig) else OmegaConf.is_list(keys)  # noqa: SIM118
