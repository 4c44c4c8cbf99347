"""From a config to its run, or to its downloads.

A run that is done is recognised before any model library is imported.
"""

import os
import platform
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from tasklab.benchmarks.base import FileDataset
from tasklab.cache import load_json, store_json
from tasklab.context import default_cache_dir, using
from tasklab.data.corpus import content_of
from tasklab.errors import UserError, disk_errors
from tasklab.experiment.configs import compose_config, is_agents_run, member_configs
from tasklab.experiment.workspace import show
from tasklab.record.run import Run, built_in_source
from tasklab.reports.summary import setup_text
from tasklab.util.console import say
from tasklab.util.files import RESULT, checksums, data_dir, file_digest

# These say where a run goes and what it is called, and name no file that it reads.
_NO_INPUTS = ("wandb", "results_dir", "cache_dir", "name")


@disk_errors()
def run_config(
    composed: DictConfig, config_dir: Path | None, command: str | None, *of_sweep: Any
) -> Run:
    """`of_sweep` are the further arguments of `run_experiment`."""
    inputs = name = source = None
    with suppress(Exception):  # Whatever is wrong with it, `make_plan` will name.
        config: Any = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
        cache_dir = Path(config["cache_dir"] or default_cache_dir()).expanduser()
        with using(cache_dir=cache_dir):
            content = content_of(named := built_in_source(config["dataset"]))
            source = None if content else named
            inputs = [content, _inputs(config, config_dir)]
            name = load_json("done", _identity(inputs))
    if inputs and name and not is_agents_run():
        folder = Path(str(config["results_dir"]), "runs", name).expanduser()
        if (folder / RESULT).exists():
            run = Run(folder, (), {"cache_dir": cache_dir.absolute(), "trainer": config["trainer"]})
            say(setup_text(run.record))
            return show(run, was_done=True, name=config["name"])

    if isinstance(source, FileDataset):
        source.require_files()

    from tasklab.experiment.plan import make_plan
    from tasklab.experiment.run import run_experiment

    plan = make_plan(composed, config_dir=config_dir, command=command)
    run = run_experiment(plan, *of_sweep)
    # The files may have been written to while it ran.
    if inputs and inputs[0] and not plan.force and plan.is_built_in():
        with using(cache_dir=cache_dir), suppress(OSError):
            if inputs == [content_of(plan.source), _inputs(config, config_dir)]:
                store_json("done", _identity(inputs), run.path.name)
    return run


def _identity(inputs: Any) -> Any:
    """With what else can change a hash: the models' pinned revisions, and the precision."""
    gpus = [os.environ.get("CUDA_VISIBLE_DEVICES"), *map(str, Path("/dev").glob("nvidia*"))]
    return [
        inputs,
        checksums(data_dir("hub")),
        platform.node(),
        gpus,
        os.environ.get("TASKLAB_CPU_BFLOAT16"),
    ]


def _inputs(config: Mapping[str, Any], config_dir: Path | None) -> list[Any]:
    """The config and its members', and the content of every file or folder that they name."""
    # As pairs, since a digest ignores the order of keys, and that is the order of the features.
    inputs: list[Any] = [(key, value) for key, value in config.items() if key != "name"]
    nodes = [node for key, node in config.items() if key not in (*_NO_INPUTS, "dataset")]
    for path in filter(os.path.exists, map(os.path.expanduser, _strings(nodes))):
        inputs.append(checksums(Path(path)) if os.path.isdir(path) else file_digest(Path(path)))
    for member in member_configs(config, config_dir) if "ensemble" in config else ():
        own: Any = OmegaConf.to_container(member, resolve=True)
        inputs.append(_inputs(own, config_dir))
    return inputs


def _strings(node: Any) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, list | dict):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _strings(child)


def download(overrides: list[str], config_dir: Path | None = None) -> None:
    """With only the dataset's keys, it fetches the data, and not the default experiment's model."""
    from tasklab.experiment.plan import make_plan

    plan = make_plan(compose_config(overrides, config_dir), config_dir=config_dir)

    def fetch_data() -> None:
        getattr(plan.source, "download", plan.source.load)()

    only_data = all(word.lstrip("+").startswith("dataset") for word in overrides)
    # A login node has no GPU to check the trainer's settings against.
    with using(**plan.context() | {"trainer": {}}):
        problems = []
        # One host being down is no reason to leave what the other has.
        for fetch in [fetch_data] if only_data else [fetch_data, plan.detector.describe]:
            try:
                fetch()
            except UserError as problem:
                problems.append(str(problem))
    if problems:
        raise UserError("\n".join(problems))
