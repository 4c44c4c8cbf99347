"""The command line: a command, whose module is imported only when used, or else an experiment."""

import os
import re
import shlex
import sys
from argparse import SUPPRESS, ArgumentParser
from collections.abc import Callable, Sequence
from dataclasses import Field, dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from tasklab import __version__
from tasklab.context import using
from tasklab.errors import require, suggestion
from tasklab.tools import argument, build, fields_of, key_and_value, option, type_of
from tasklab.util.files import data_dir
from tasklab.util.settings import default_of


@dataclass
class List:
    config_dir: Path | None = option("also show your own configs", None)

    def main(self) -> None:
        from tasklab.experiment.configs import GROUPS, check_config_dir, options, shipped_dir

        if self.config_dir:
            check_config_dir(self.config_dir)
        for group in GROUPS:
            print(f"+{group}=" if group in ("experiment", "lm", "search") else f"{group}=")
            own = options(group, self.config_dir) if self.config_dir else {}
            for name, description in (options(group, shipped_dir()) | own).items():
                print(f"  {name:<16} {description}".rstrip())


@dataclass
class Download:
    dataset: str = argument("DATASET", "such as subtask_a")
    overrides: Sequence[str] = argument(
        "KEY=VALUE",
        "the experiment whose vectors and models to fetch too, such as +experiment=roberta",
        default=(),
        nargs="*",
    )
    config_dir: Path | None = option("your own configs", None)

    def main(self) -> None:
        from tasklab.experiment.start import download

        keys = [f"dataset={self.dataset.removeprefix('dataset=')}", *self.overrides]
        download(keys, self.config_dir)
        what = f"tasklab {shlex.join(keys)}" if self.overrides else self.dataset
        print(f"Ready: {what} needs no network with the folder {data_dir()}")


def _tool(name: str) -> Callable[[], type]:
    return lambda: resolve_name(f"tasklab.tools.{name}")


VERBS: dict[str, tuple[Callable[[], type], str]] = {
    "list": (lambda: List, "Show the experiments, datasets, features and heads"),
    "table": (_tool("table:Tables"), "Compare runs"),
    "export": (_tool("export:Export"), "Write the leaderboard submission"),
    "score": (_tool("score:Score"), "Score predictions as the organisers do"),
    "evaluate": (_tool("evaluate:Evaluate"), "Score any detector on any corpus, without training"),
    "plot": (_tool("table:Plot"), "Draw ROC curves, learning curves and the like"),
    "explain": (
        _tool("explain:Explain"),
        "Show which features or sentences drive a detector's scores",
    ),
    "download": (lambda: Download, "Fetch what an experiment needs, for nodes without internet"),
    "check": (_tool("check:Check"), "Describe data files, their duplicates and their shortcuts"),
    "predict": (_tool("predict:Predict"), "Apply a detector to a file"),
    "scan": (_tool("scan:Scan"), "Mark the machine-written passages of documents"),
    "audit": (_tool("audit:Audit"), "Attack detectors, and count their false positives"),
    "generate": (
        _tool("generate.generate:Generate"),
        "Write the machine side of a parallel or mixed corpus",
    ),
    "compare": (_tool("compare.compare:Compare"), "Show how the two sides of a corpus differ"),
}
_VERB_LINES = "\n".join(f"  {verb:<10}{purpose}" for verb, (_, purpose) in VERBS.items())
_HELP = f"""\
tasklab: a benchmark harness for detecting machine-generated text.

Run an experiment:  tasklab [-m] [--config-dir DIR] [key=value ...]
  tasklab +experiment=sbert_glove                       on the built-in demo
  tasklab +experiment=sbert_glove dataset=subtask_a     on SemEval-2024 Task 8
  tasklab dataset=subtask_b features=[sbert,ngram] head.hidden_layers=3
  tasklab -m +experiment=glove glove.dim=100,200,300 hydra/launcher=slurm
  tasklab +experiment=glove --cfg job                   show its keys, run nothing

Or run a command:  tasklab COMMAND [--help]
{_VERB_LINES}

To judge texts with no training:  tasklab predict general essay.docx

`python -m tasklab` is the same as `tasklab`."""

# A field of one of these names is the same option in every command.
_SHARED = {
    "human": option('the human label, if it is not 0 or "human"', metavar="LABEL"),
    "binary": option("count other labels as machine"),
    "judge_all": option("leave nothing out, and also judge short, foreign and unusual texts"),
    "threshold": option(
        "flag scores above X, for a detector that has no threshold; may be repeated",
        action="append",
        metavar="[NAME=]X",
    ),
    "trust": option(
        "let the detector import this module of yours; may be repeated",
        action="append",
        metavar="MODULE",
    ),
    "column": option(
        "read a column under another name, such as text=essay; may be repeated",
        action="append",
        type=key_and_value,
        metavar="OURS=YOURS",
    ),
}


def dispatch(arguments: Sequence[str]) -> None:
    if arguments and (verb := arguments[0]) in VERBS:
        given = vars(parser_of(verb).parse_intermixed_args(arguments[1:]))
        # Outside a context nothing is memoised, and a tokenizer would be opened for every text.
        with using():
            build(given.pop("command"), given).main()
    elif not arguments or {"-h", "--help"}.intersection(arguments) or arguments[0] == "help":
        print(_HELP)
    elif arguments[0] == "--version":
        print(f"tasklab {__version__}")
    else:
        require(
            not re.fullmatch(r"\w+", arguments[0]),
            f"{arguments[0]!r} is neither a command nor a key=value."
            f"{suggestion(arguments[0], [*VERBS])} See `tasklab --help`.",
        )
        _run_experiments(arguments)


def parser_of(verb: str) -> ArgumentParser:
    load, purpose = VERBS[verb]
    parser = ArgumentParser(f"tasklab {verb}", description=f"{purpose}.")
    parser.set_defaults(command=(command := load()))
    for declared in fields_of(command):
        if not (metadata := _SHARED.get(declared.name, declared).metadata):
            continue
        how = dict(metadata.get("parsing") or _parsing_of_setting(declared))
        if how.pop("is_positional", False):
            parser.add_argument(declared.name, default=declared.default, **how)
            continue
        flags = ["-o"] if declared.name == "output" else []
        flags.append(f"--{declared.name.replace('_', '-')}")
        how |= {"action": "store_true"} if declared.type is bool else {}
        parser.add_argument(*flags, default=SUPPRESS, **how)
    return parser


def _parsing_of_setting(declared: Field[Any]) -> dict[str, Any]:
    default, kind, rule = default_of(declared), type_of(declared), declared.metadata["rule"]
    meaning = declared.metadata["meaning"].replace("%", "%%") + (rule.hint if rule else "")
    if kind is bool:
        return {"help": meaning}

    def values(text: str) -> list[Any]:
        return [kind(part.strip()) for part in text.split(",") if part.strip()]

    how = {"type": kind, "metavar": {int: "N", float: "X"}.get(kind)}
    if isinstance(default, list):
        values.__name__ = f"comma-separated {kind.__name__}"  # For argparse's error message.
        how, default = {"type": values, "metavar": "A,B,..."}, ", ".join(map(str, default))
    return how | {"help": meaning if default in (None, "") else f"{meaning} Default: {default}"}


def _run_experiments(arguments: Sequence[str]) -> None:
    """Hydra runs one experiment, or sweeps several."""
    import hydra

    from tasklab.experiment import configs
    from tasklab.experiment.hydra_internals import deferred, register_plugins, use_grid_sweeper
    from tasklab.experiment.sweeps.job import run_job

    parser = ArgumentParser(add_help=False, allow_abbrev=False, prog="tasklab")
    parser.add_argument("--config-dir", "-cd", type=Path)
    known, rest = parser.parse_known_args(arguments)
    flags = []
    if known.config_dir:
        configs.check_config_dir(known.config_dir)
        flags = ["--config-dir", str(known.config_dir)]
    if configs.is_agents_run():
        rest = list(map(_from_agent, rest))
    # Hydra's parser refuses a flag that stands between two overrides.
    overrides = [word for word in rest if "=" in word and not word.startswith("-")]
    others = [word for word in rest if word not in overrides]
    overrides = [configs.quote_paths(override) for override in overrides]
    is_sweep = any(word in ("-m", "--multirun") for word in rest)
    require(
        not (is_sweep and {"--cfg", "-c"}.intersection(rest)),
        "--cfg shows the settings of one run. Leave out -m, and give each key one value.",
    )
    # Otherwise Hydra prints every exception itself, a user's mistake with its traceback.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    register_plugins()
    use_grid_sweeper()
    with configs.explained():
        if is_sweep or any(word.startswith("+search=") for word in rest):
            overrides = deferred(overrides, configs.GROUPS)
        sys.argv[1:] = [*overrides, *flags, *others]
        hydra.main(f"pkg://{configs.MODULE}", "config", version_base="1.3")(run_job)()


def _from_agent(word: str) -> str:
    """`wandb agent` writes `--key=value`, with Python's spelling of the value."""
    return re.sub(r"=None$", "=null", word.removeprefix("--")) if "=" in word else word
