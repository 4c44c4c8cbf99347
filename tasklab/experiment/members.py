"""From an ensemble's config to its members' configs, each that of an ordinary experiment."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from tasklab.errors import UserError, require
from tasklab.experiment.agent import is_agents_run
from tasklab.experiment.configs import compose_config, experiment_in

# One dataset, one set of folds and one place for results: these come from the ensemble alone.
SHARED_KEYS = ("dataset", "cv", "split_seed", "wandb", "results_dir", "cache_dir", "force")
_OWN_KEYS = ("ensemble", "calibration", "seed", "trainer", "normalise", "augment", "name")


def member_configs(config: Mapping[str, Any], config_dir: Path | None) -> list[DictConfig]:
    """A node that is not the ensemble's own, as in `+lm.max_tokens=128`, goes to its members."""
    node = config["ensemble"]
    members: Any = node.get("members") if isinstance(node, dict) else None
    require(
        isinstance(members, list) and len(members) > 1 and all(isinstance(m, str) for m in members),
        "ensemble.members must list two or more experiments, as in "
        "'ensemble.members=[tfidf_svm,\"lrr lm.max_tokens=128\"]'.",
    )
    composed = [_compose(member, config, config_dir) for member in members]
    # `lm` first, so that a node's own keys win over it.
    for key in sorted(config.keys() - {*SHARED_KEYS, *_OWN_KEYS}, key=lambda key: key != "lm"):
        takers = [(member, node) for member in composed for node in _nodes_for(key, member)]
        require(
            takers and isinstance(config[key], dict) and "_target_" not in config[key],
            f"An ensemble has no `{key}` of its own, and no member to pass that on to. Set it in "
            "one of ensemble.members.",
        )
        for member, node in takers:
            shared = config[key].items()
            kept = {k: v for k, v in shared if node == key or k in member[node]}
            OmegaConf.update(member, node, literal(kept), force_add=True)
    return composed


def member_has(ensemble: DictConfig, key: str, config_dir: Path | None) -> bool:
    """Whether `+key=...` on the ensemble would reach a member that has it."""
    config: Any = OmegaConf.to_container(ensemble, resolve=True)
    top, _, name = key.partition(".")
    return any(
        name.partition(".")[0] in member.get(node, {}).keys()  # noqa: SIM118
        for member in member_configs(config, config_dir)
        for node in _nodes_for(top, member)
    )


def model_pairs(nodes: Mapping[Any, Any]) -> list[str]:
    """The extractors that `+lm=NAME` sets: all that read a pair of language models."""
    return [
        key
        for key in nodes
        if isinstance(nodes[key], Mapping) and "partner" in nodes[key] and "_target_" in nodes[key]
    ]


def _nodes_for(key: str, member: DictConfig) -> list[str]:
    if key == "lm" and "ensemble" not in member:
        return model_pairs(member)
    return [key] if key in member or "ensemble" in member else []


def _compose(member: str, config: Mapping[str, Any], config_dir: Path | None) -> DictConfig:
    try:
        words = [w if "=" in w else f"+experiment={w}" for w in shlex.split(member)]
        keys = [word.lstrip("+~").partition("=")[0] for word in words]
        for key in keys:
            require(
                key.partition(".")[0] not in (*SHARED_KEYS, "seed"),
                f"{key} is the same for all members. Set it on the ensemble.",
            )
        composed = compose_config(words, config_dir)
    except (UserError, ValueError) as error:
        raise UserError(f"ensemble.members, {member!r}: {error}") from error
    for key in (*SHARED_KEYS, "seed"):
        OmegaConf.update(composed, key, literal(config[key]), merge=False, force_add=True)
    composed.name = composed.name or literal(experiment_in(" ".join(words)) or member)
    if is_agents_run():  # The agent's one W&B run is the ensemble's.
        composed.wandb.mode = "disabled"
    for key, value in config["trainer"].items():
        if value is not None and f"trainer.{key}" not in keys:
            OmegaConf.update(composed, f"trainer.{key}", literal(value), force_add=True)
    if config["augment"]["attacks"]:
        composed.augment = literal(config["augment"])
    if config["normalise"] is not None:
        composed.normalise = config["normalise"]
    return composed


def literal(value: Any) -> Any:
    """Values are already resolved, so what still looks like an interpolation is only text."""
    if isinstance(value, Mapping):
        return {key: literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return [literal(item) for item in value]
    return value.replace("${", r"\${") if isinstance(value, str) else value
