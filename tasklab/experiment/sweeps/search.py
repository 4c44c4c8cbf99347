"""A search with Optuna: propose a batch of trials, launch it, learn from it."""

import math
import os
import shlex
import threading
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import groupby, starmap
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock, Timeout
from hydra.utils import get_object, instantiate
from optuna.distributions import CategoricalDistribution
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import FrozenTrial, TrialState

from tasklab.context import using
from tasklab.errors import UserError, first_line, require, require_extra
from tasklab.evaluation.folds import NoFolds
from tasklab.experiment.configs import command_line, config_dir_of
from tasklab.experiment.hydra_internals import distribution_of
from tasklab.experiment.plan import describe_run
from tasklab.experiment.sweeps.job import Preview
from tasklab.experiment.sweeps.outcomes import Outcome, PruningThresholds, failures, read_outcomes
from tasklab.util.console import printable, say
from tasklab.util.hashing import digest
from tasklab.util.settings import FLAG, SHARE, check_settings, choice, setting, whole


@dataclass
class Search:
    sweeper: Any
    sampler: Mapping[str, Any]
    params: Mapping[str, Any] | None = None
    n_trials: int = setting(20, "The number of trials, pruned and failed ones included.", whole())
    n_jobs: int = setting(4, "How many trials are launched at once.", whole())
    metric: str | None = setting(None, "The CV metric to tune. If unset, balanced accuracy or MAE.")
    direction: str | None = setting(
        None, "If unset, it follows the metric.", choice("maximize", "minimize")
    )
    prune: bool = setting(True, "Stop a trial unless it is in the best third so far.", FLAG)
    max_failure_rate: float = setting(1.0, "Stop if a larger share of a batch fails.", SHARE)
    storage: str | None = setting(None, "An Optuna URL, in place of a file in `results/searches/`.")
    study_name: str | None = setting(None, "The name of Optuna's study.")
    custom_search_space: str | None = setting(None, "Your function of the config and a trial.")

    def run(self, arguments: list[str]) -> None:
        check_settings(self, "hydra.sweeper.")
        if "CmaEs" in self.sampler["_target_"]:
            require_extra("cmaes", "sampler=cmaes", "cmaes")
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._config, self._preview = self.sweeper.config, Preview(self.sweeper)
        self._read_space(arguments)
        identity = self._identify()
        name = self.study_name or identity
        folder = Path(str(self._config.results_dir)).expanduser() / "searches"
        file = folder / f"{digest(name)[:12]}.log"
        folder.mkdir(parents=True, exist_ok=True)
        try:
            with (
                FileLock(file.with_suffix(".lock"), blocking=False),
                warnings.catch_warnings(action="ignore"),
            ):
                self._open(name, identity, file)
                self._fill()
        except Timeout as error:
            raise UserError("Another process is running this same search. Wait for it.") from error
        self._report()

    def _read_space(self, arguments: list[str]) -> None:
        """The command line wins over the search's own ranges."""
        self._fixed: dict[str, str] = {}
        self._searched: dict[str, Any] = {}
        words = [*(f"{key}={value}" for key, value in (self.params or {}).items()), *arguments]
        for key, word in {word.partition("=")[0]: word for word in words}.items():
            try:
                with warnings.catch_warnings(action="ignore"):  # Of an end between two steps.
                    values = distribution_of(word)
            except ValueError as error:
                raise UserError(f"{key} cannot be searched so ({first_line(error)}).") from error
            if len(getattr(values, "choices", ())) == 1:
                self._fixed[key] = values.choices[0]
            else:
                self._searched[key] = values
        require(
            self._searched or self.custom_search_space,
            "There is nothing to search. Give a key a range, as in 'head.c=interval(0.1,10)'.",
        )

    def _overrides(self, chosen: Mapping[str, Any]) -> list[str]:
        return [f"{key}={value}" for key, value in (self._fixed | dict(chosen)).items()]

    def _identify(self) -> str:
        """A study is resumed only on the same data, models, code and settings."""
        # Jobs that between them name every choice, such as each group, model or file.
        choices = {k: v.choices for k, v in self._searched.items() if hasattr(v, "choices")}
        first = {key: values[0] for key, values in choices.items()}
        variants = [first, *(first | {k: v} for k, values in choices.items() for v in values[1:])]
        lows = {key: values.low for key, values in self._searched.items() if key not in choices}
        self._preview.with_own_keys([self._overrides(variant | lows) for variant in variants])
        setups, problems = [], []
        for variant in variants:
            try:
                plan = self._preview.plan(self._preview.own_keys(self._overrides(variant)))
                has_folds = not isinstance(plan.cv, NoFolds)
                require(has_folds, "A search needs scores, so it cannot use cv=none.")
                # A login node has no GPU to check the trainer's keys against.
                trainer = plan.trainer | {"accelerator": "cpu", "devices": 1, "precision": "auto"}
                with using(**plan.context() | {"trainer": trainer}):
                    corpus = self._preview.corpus(plan)
                    setups.append(describe_run(plan.for_task(corpus.task), corpus))
            except UserError as problem:  # One wrong choice fails only the trials that make it.
                problems.append(problem)
        if not setups:
            raise problems[0]
        evaluation, hashes = setups[0].dataset.evaluation(), [setup.hash for setup in setups]
        name = self.metric or evaluation.headline.objective
        self._metric = evaluation.metric(name, "hydra.sweeper.metric")
        sign = {"maximize": 1, "minimize": -1}.get(self.direction or "", 0)
        # Without a metric, what is maximised is an objective that is higher where it is better.
        self._pruning = PruningThresholds(
            name, sign if sign and self.metric else (sign or 1) * self._metric.sign
        )
        how = [self._searched, dict(self.sampler), self.prune, self.custom_search_space]
        precision = self._fixed.get("trainer.precision")
        return digest([hashes, repr(how), precision, asdict(self._pruning)])

    def _open(self, name: str, identity: str, file: Path) -> None:
        if file.exists():  # A kill can cut the last line, and the next would be appended to it.
            os.truncate(file, file.read_bytes().rfind(b"\n") + 1)
        # The journal's own lock would outlive a kill. One process writes a study, under ours.
        lock: Any = threading.Lock()
        storage = self.storage or JournalStorage(JournalFileBackend(str(file), lock))
        try:
            if self._config.force:
                with suppress(KeyError):
                    optuna.delete_study(study_name=name, storage=storage)
            direction: Any = "maximize" if self._pruning.sign > 0 else "minimize"
            self._study = optuna.create_study(
                study_name=name, storage=storage, direction=direction, load_if_exists=True
            )
        except Exception as error:  # Each database raises errors of its own.
            raise UserError(
                f"hydra.sweeper.storage cannot be used ({first_line(error)})."
            ) from error
        require(
            self._study.user_attrs.get("identity", identity) == identity,
            f"The study {name} was made with other data, settings or code. Name another, or add "
            "force=true to replace it.",
        )
        self._study.set_user_attr("identity", identity)

    def _fill(self) -> None:
        """What was killed, failed or deleted is tried again, before new trials are proposed."""
        for killed in self._study.get_trials(states=[TrialState.RUNNING]):
            self._study.tell(killed.number, state=TrialState.FAIL)
        outcomes = self._outcomes()
        left = [n for n in range(self.n_trials) if n not in outcomes or not _is_done(outcomes[n])]
        if len(left) < self.n_trials:
            say(f"Resuming the search: {self.n_trials - len(left)} trials are done.")
        launched = 0
        for _, numbers in groupby(left, lambda number: number // self.n_jobs):
            batch = [trial for number in numbers if (trial := self._propose(number))]
            if batch:
                self._launch(batch, launched)
            launched += len(batch)

    def _propose(self, number: int) -> optuna.Trial | None:
        """None once a finite space is exhausted."""
        earlier = self._trials()
        is_grid = "BruteForce" in self.sampler["_target_"]
        if is_grid and number >= math.prod(starmap(_grid_size, self._searched.items())):
            return None
        if number in earlier:
            self._study.enqueue_trial(earlier[number].params)
        keys = {key: value for key, value in self.sampler.items() if value is not None}
        if "seed" in keys:
            # A trial's draws then do not depend on how many this process has proposed before.
            keys["seed"] = int(digest([keys["seed"], number])[:7], 16)
        self._study.sampler = instantiate(keys)
        trial = self._study.ask(self._searched)
        if self.custom_search_space:
            get_object(self.custom_search_space)(self._config, trial)
        trial.set_user_attr("job", number)
        return trial

    def _launch(self, batch: list[optuna.Trial], first: int) -> None:
        folder = Path(self._config.hydra.sweep.dir)
        start = batch[0].user_attrs["job"] // self.n_jobs * self.n_jobs
        earlier = [outcome.folds for number, outcome in self._outcomes().items() if number < start]
        for position in range(first, first + len(batch)):
            self._pruning.from_trials(earlier if self.prune else []).write(folder / str(position))
        jobs = [self._preview.own_keys(self._overrides(trial.params)) for trial in batch]
        self.sweeper.launcher.launch(jobs, initial_job_idx=first)
        ended = read_outcomes(folder)
        outcomes = [ended[position] for position in range(first, first + len(batch))]
        for trial, outcome in zip(batch, outcomes, strict=True):
            self._tell(trial, outcome)
        rate = sum(bool(outcome.error) for outcome in outcomes) / len(batch)
        require(rate <= self.max_failure_rate, failures(self._outcomes()))

    def _tell(self, trial: optuna.Trial, outcome: Outcome) -> None:
        if outcome.run and self._pruning.metric not in outcome.cv:
            outcome.error = f"{self._pruning.metric} is not defined for its CV predictions"
        trial.set_user_attr("outcome", asdict(outcome))
        if not outcome.run:  # The sampler ranks a pruned trial by how far it got, and how well.
            for fold, mean in enumerate(self._pruning.running_means(outcome.folds), 1):
                trial.report(self._pruning.sign * mean, fold)
        # A sampler that has covered its space tries to stop a loop that only `optimize` has.
        with suppress(RuntimeError):
            if outcome.error or not outcome.run:
                state = TrialState.FAIL if outcome.error else TrialState.PRUNED
                self._study.tell(trial, state=state)
            else:
                self._study.tell(trial, outcome.cv[self._pruning.metric])

    def _trials(self) -> dict[int, FrozenTrial]:
        """The latest attempt at each."""
        trials = self._study.get_trials(deepcopy=False)
        return {trial.user_attrs["job"]: trial for trial in trials if "job" in trial.user_attrs}

    def _outcomes(self) -> dict[int, Outcome]:
        stored = [(n, trial.user_attrs.get("outcome")) for n, trial in self._trials().items()]
        return {number: Outcome(**outcome) for number, outcome in sorted(stored) if outcome}

    def _report(self) -> None:
        outcomes = self._outcomes()
        finished = [outcome for outcome in outcomes.values() if outcome.run and _is_done(outcome)]
        failed = sum(bool(outcome.error) for outcome in outcomes.values())
        require(finished, failures(outcomes))
        if failed:
            say(f"\n{failures(outcomes)}")
        pruned = sum(not (outcome.run or outcome.error) for outcome in outcomes.values())
        folds = sum(len(outcome.folds) for outcome in outcomes.values())
        name, sign = self._pruning.metric, self._pruning.sign
        best = max(finished, key=lambda outcome: sign * outcome.cv[name])
        print(
            f"\nOf {len(outcomes)} trials, {len(finished)} finished, {pruned} were pruned and "
            f"{failed} failed. They fitted {folds} folds.",
            f"Compare them: tasklab table {shlex.quote(str(self._config.results_dir))}",
            f"Best CV {self._metric.title}, {self._metric.show(best.cv[name])} "
            "(optimistic, being the best):",
            f"  {command_line(best.overrides, config_dir_of(self._config.hydra))}",
            f"Run: {printable(best.run)}",
            sep="\n",
        )


def _is_done(outcome: Outcome) -> bool:
    return not outcome.error and (outcome.run is None or Path(outcome.run).exists())


def _grid_size(key: str, values: Any) -> int:
    if isinstance(values, CategoricalDistribution):
        return len(values.choices)
    require(values.step, f"The grid sampler needs {key} as a range or choices.")
    steps: float = (values.high - values.low) / values.step
    return round(steps) + 1
