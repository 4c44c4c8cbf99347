"""Finding and composing Hydra configs, and putting Hydra's complaints in a line or two."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_module
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from tasklab.errors import UserError, first_line, require, suggestion
from tasklab.experiment.hydra_internals import is_one_string, own_hydra, quoted, register_plugins

MODULE = "tasklab.conf"
GROUPS = ("experiment", "dataset", "features", "head", "cv", "lm", "search", "hydra/launcher")
_LAUNCH_KEYS = ("search=", "hydra.", "hydra/", "force=")
_PATH_KEYS = re.compile(
    r"\+*(\w+_dir|dataset\.(dir|train|dev|test)|glove\.source|\w+\.(model|partner|filler))"
    r"|\+*\w+\.(paraphraser|substituter)"
)


def shipped_dir() -> Path:
    return Path(str(files(MODULE)))


def options(group: str, folder: Path) -> dict[str, str]:
    """The configs of a group, each with the first comment of its file."""
    found = {}
    for path in sorted((folder / group).glob("*.yaml")):
        comment = re.search(r"^# (?!@package)(.*)", path.read_text("utf-8-sig"), re.MULTILINE)
        found[path.stem] = comment.group(1) if comment else ""
    return found


def check_config_dir(folder: Path) -> None:
    require(folder.is_dir(), f"--config-dir: {folder} is not a folder.")
    require(
        not (folder / "result.json").exists(),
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


def experiment_in(command: str | None) -> str | None:
    found = re.findall(r"(?<![\w.])experiment=([\w./-]+)", command or "")
    return found[-1] if found else None


def config_dir_of(hydra: Any) -> Path | None:
    """The `--config-dir` of the command that Hydra is running."""
    given = (s for s in hydra.runtime.config_sources if s.provider == "command-line")
    return next((Path(source.path) for source in given), None)


def compose_config(overrides: Sequence[str], config_dir: str | Path | None = None) -> DictConfig:
    overrides = [quote_paths(override) for override in overrides]
    if config_dir is not None:
        check_config_dir(Path(config_dir))
        overrides.append(f"hydra.searchpath=[{quoted(f'file://{Path(config_dir).absolute()}')}]")
    if any(override.startswith("hydra/launcher=") for override in overrides):
        register_plugins()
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
        return f"There is no {group} {name!r}.{hint} Choose from: {', '.join(choices)}."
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
        hint = f" To pass another of Lightning's arguments, write +{key}=VALUE."
        problem = f"There is no key {key!r} in this experiment; `--cfg job` shows its keys."
        return problem + hint if key.startswith("trainer.") else problem
    if isinstance(error, YAMLError):
        return "A config is not valid YAML: " + " ".join(message.split())
    return first_line(error) + "."
