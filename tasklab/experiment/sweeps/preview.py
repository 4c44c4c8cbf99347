"""What a sweep can know of its jobs before it launches them."""

from collections.abc import Sequence
from typing import Any

from omegaconf import DictConfig, OmegaConf, open_dict

from tasklab.context import using
from tasklab.data.corpus import Corpus
from tasklab.errors import require
from tasklab.evaluation.folds import Fold, NoFolds, Stratified
from tasklab.experiment.configs import GROUPS, config_dir_of, member_has
from tasklab.experiment.hydra_internals import is_node_key
from tasklab.experiment.identity import describe_run
from tasklab.experiment.plan import Plan, make_plan
from tasklab.record.schema import Setup
from tasklab.util.console import say


class Preview:
    def __init__(self, plugin: Any) -> None:
        """Of a sweeper or a launcher, once Hydra has set it up."""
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

    def plan(self, job: Sequence[str]) -> Plan:
        return make_plan(self._composed(job), config_dir=self._config_dir)

    def setup(self, job: Sequence[str]) -> Setup:
        """As it would be on a CPU: a login node has no GPU to check the trainer's keys against."""
        plan = self.plan(job)
        trainer = plan.trainer | {"accelerator": "cpu", "devices": 1, "precision": "auto"}
        with using(**plan.context() | {"trainer": trainer}):
            return describe_run(plan, self.corpus(plan))

    def corpus(self, plan: Plan) -> Corpus:
        identity = repr([plan.config["dataset"], plan.split_seed])
        if self._corpus is None or self._corpus[0] != identity:
            with using(**plan.context()):
                self._corpus = identity, plan.load_corpus()
        return self._corpus[1]

    def fold_count(self, plan: Plan) -> int:
        """Only folds that follow from the data need it to be read."""
        if type(plan.cv) in (Stratified, NoFolds):
            return getattr(plan.cv, "folds", 0)
        corpus = self.corpus(plan)
        with using(**plan.context()):
            folds: list[Fold] = plan.cv.split(corpus.train, corpus.task)
        return len(folds)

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
