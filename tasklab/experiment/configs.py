"""Finding and composing Hydra configs, those of an ensemble's members too.

Hydra's complaints become a line or two.
"""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_module
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError, safe_load

from tasklab.errors import UserError, first_line, require, suggestion
from tasklab.experiment.hydra_internals import is_one_string, own_hydra, quoted
from tasklab.util.files import RESULT

MODULE = "tasklab.conf"
GROUPS = ("experiment", "dataset", "features", "head", "cv", "lm", "search", "hydra/launcher")
_LAUNCH_KEYS = ("search=", "hydra.", "hydra/", "force=")
_LAUNCHER_KEY = re.compile(r"\+*hydra[./]launcher\b")
_PATH_KEYS = re.compile(
    r"\+*(\w+_dir|dataset\.(dir|train|dev|test)|glove\.source|\w+\.(model|partner|filler))"
    r"|\+*\w+\.(paraphraser|substituter)"
)
# One dataset, one set of folds and one place for results: these come from the ensemble alone.
SHARED_KEYS = (
    *("dataset", "cv", "split_seed", "refit_on"),
    *("wandb", "results_dir", "cache_dir", "force", "quote_texts"),
)
_OWN_KEYS = ("ensemble", "calibration", "seed", "trainer", "normalise", "augment", "name")


def shipped_dir() -> Path:
    return Path(str(files(MODULE)))


def options(group: str, folder: Path) -> dict[str, str]:
    """The configs of a group, each with the first comment of its file."""
    comments = {}
    for path in sorted((folder / group).glob("*.yaml")):
        comment = re.search(r"^# (?!@package)(.*)", path.read_text("utf-8-sig"), re.MULTILINE)
        comments[path.stem] = comment.group(1) if comment else ""
    return comments


def check_config_dir(folder: Path) -> None:
    require(folder.is_dir(), f"--config-dir: {folder} is not a folder.")
    require(
        not (folder / RESULT).exists(),
        f"{folder} is a run's record, whose config.yaml Hydra would ignore. To run it again, use "
        "the `command` in its result.json.",
    )
    if folder.samefile(shipped_dir()):
        return
    for group in GROUPS:
        for name in options(group, folder).keys() & options(group, shipped_dir()).keys():
            raise UserError(
                f"{folder / group / name}.yaml has the name of a config that comes with tasklab, "
                "so Hydra would ignore it. Rename it."
            )


def quote_paths(override: str) -> str:
    """Let a path be typed as it is, with commas, brackets or accents, where that is unambiguous."""
    key, _, value = override.partition("=")
    if not _PATH_KEYS.fullmatch(key) or value[:1] in ("'", '"', ""):
        return override
    try:
        is_misread = not is_one_string(override)
    except HydraException:
        return f"{key}={quoted(value)}"
    exists = os.path.exists(os.path.expanduser(value))
    return f"{key}={quoted(value)}" if is_misread and exists else override


def own_overrides(overrides: Sequence[str]) -> list[str]:
    """Without those that only say how a run is launched."""
    return [word for word in overrides if not word.lstrip("+").startswith(_LAUNCH_KEYS)]


def command_line(overrides: Sequence[str], config_dir: Path | None) -> str:
    flags = ["--config-dir", str(config_dir)] if config_dir else []
    return shlex.join(["python", "-m", "tasklab", *flags, *own_overrides(overrides)])


def name_of_run(config: Any, command: str | None) -> str | None:
    """The `name` key, or else the checkpoint or the experiment that the command names."""
    if config["name"] is not None:
        return str(config["name"])
    for node in re.findall(r"(?<![\w.])(head|classifier)\.model=", command or ""):
        if "ensemble" not in config and node in config:
            return Path(str(config[node]["model"])).name
    experiments = re.findall(r"(?<![\w.])experiment=([\w./-]+)", command or "")
    return experiments[-1] if experiments else None


def config_dir_of(hydra: Any) -> Path | None:
    """The `--config-dir` of the command that Hydra is running."""
    given = (s for s in hydra.runtime.config_sources if s.provider == "command-line")
    return next((Path(source.path) for source in given), None)


def compose_config(overrides: Sequence[str], config_dir: str | Path | None = None) -> DictConfig:
    # A launcher has no part in one config, and only the command line registers ours.
    overrides = [quote_paths(word) for word in overrides if not _LAUNCHER_KEY.match(word)]
    if config_dir is not None:
        check_config_dir(Path(config_dir))
        overrides.append(f"hydra.searchpath=[{quoted(f'file://{Path(config_dir).absolute()}')}]")
    with own_hydra(), explained(), initialize_config_module(MODULE, version_base="1.3"):
        return compose("config", overrides)


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        raise UserError(_explain(error)) from error


def _explain(error: Exception) -> str:
    message = str(error)
    if isinstance(error, MissingConfigException) and error.options:
        group, _, name = (error.missing_cfg_file or "").rpartition("/")
        choices = list(error.options)
        hint = suggestion(name, choices)
        own = "For a config of your own, add --config-dir FOLDER."
        return f"There is no {group} {name!r}.{hint} Choose from: {', '.join(choices)}. {own}"
    if isinstance(error, OverrideParseException):
        return (
            f"Cannot read {error.override!r}. Write key=value, and quote a value with unusual "
            "characters: \"key='a (b)'\"."
        )
    if ambiguous := re.match(r"Ambiguous value for argument '(.*?)=(.*)'", message):
        key, value = ambiguous.groups()
        return f"{key} has several values. Add -m to sweep them, or write a list: {key}=[{value}]."
    if "does not support sweep type" in message or "requires --multirun" in message:
        return "Several values need -m, and an interval needs a search: add +search=ranges."
    if unknown := re.match(r"Could not override '(.*?)'", message):
        key = unknown.group(1)
        if key in GROUPS:
            return f"Write +{key}=NAME, with a plus sign."
        whose = "Lightning's other arguments" if "trainer." in key else "an ensemble's members"
        hint = f" For {whose}, write +{key}=VALUE." if "." in key else ""
        return f"There is no key {key!r} in this experiment; `--cfg job` shows its keys.{hint}"
    if isinstance(error, YAMLError):
        return "A config is not valid YAML: " + " ".join(message.split())
    return first_line(error) + "."


def is_agents_run() -> bool:
    """Whether `wandb agent` started this process. It has then made a W&B run, and waits for it."""
    return bool(os.environ.get("WANDB_SWEEP_ID") and os.environ.get("WANDB_RUN_ID"))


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
        for name, value in config[key].items():
            having = [taker for taker in takers if _has(*taker, name, config_dir)]
            # Where none has it, a head or an extractor may still take it, or else will name it.
            for member, node in having or [taker for taker in takers if taker[1] == key]:
                OmegaConf.update(member, node, literal({name: value}), force_add=True)
    return composed


def member_has(ensemble: DictConfig, key: str, config_dir: Path | None) -> bool:
    """Whether `+key=...` on the ensemble would reach a member that has it."""
    config: Any = OmegaConf.to_container(ensemble, resolve=True)
    top, name = key.split(".")[:2]
    return any(
        _has(member, node, name, config_dir)
        for member in member_configs(config, config_dir)
        for node in _nodes_for(top, member)
    )


def _has(member: DictConfig, node: str, name: str, config_dir: Path | None) -> bool:
    if "ensemble" in member:
        return member_has(member, f"{node}.{name}", config_dir)
    return name in member[node].keys()  # noqa: SIM118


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


def keys_set_by(member: str) -> list[str]:
    """The keys that an entry of `ensemble.members` overrides."""
    return [word.lstrip("+~").partition("=")[0] for word in _overrides(member)]


def _overrides(member: str) -> list[str]:
    return [word if "=" in word else f"+experiment={word}" for word in shlex.split(member)]


@cache
def _shipped_defaults() -> Any:
    return safe_load((shipped_dir() / "config.yaml").read_bytes())


def _compose(member: str, config: Mapping[str, Any], config_dir: Path | None) -> DictConfig:
    try:
        words, keys = _overrides(member), keys_set_by(member)
        for key in keys:
            require(
                key.partition(".")[0] not in SHARED_KEYS,
                f"{key} is the same for all members. Set it on the ensemble.",
            )
        composed = compose_config(words, config_dir)
    except (UserError, ValueError) as error:
        raise UserError(f"ensemble.members, {member!r}: {error}") from error
    for key in SHARED_KEYS if "seed" in keys else (*SHARED_KEYS, "seed"):
        OmegaConf.update(composed, key, literal(config[key]), merge=False, force_add=True)
    composed.name = literal(name_of_run(composed, " ".join(words)) or member)
    if is_agents_run():  # The agent's one W&B run is the ensemble's.
        composed.wandb.mode = "disabled"
    for key, value in config["trainer"].items():
        if value is not None and f"trainer.{key}" not in keys:
            OmegaConf.update(composed, f"trainer.{key}", literal(value), force_add=True)
    if config["augment"]["attacks"] or config["augment"]["continuers"]:
        composed.augment = literal(config["augment"])
    # Only members are augmented, so changed `augment` keys are theirs. So are changed
    # `calibration` keys, unless the ensemble itself is calibrated.
    is_calibrated = config["calibration"]["method"] != "none"
    for node in ["augment"] if is_calibrated else ["augment", "calibration"]:
        for key, value in config[node].items():
            if value != _shipped_defaults()[node].get(key):
                OmegaConf.update(composed, f"{node}.{key}", literal(value), force_add=True)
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
