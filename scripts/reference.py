"""Print docs/reference.md, from the files in conf/ and the classes that they name.

python scripts/reference.py > docs/reference.md
"""

import json
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

import yaml
from hydra.utils import get_class

from tasklab.detectors.ensemble import Stack, Vote
from tasklab.experiment.configs import options, shipped_dir
from tasklab.experiment.sweeps.search import Search
from tasklab.util.settings import default_of

OPENING = """\
# Reference

The keys of every component, generated from the classes. Set one as `KEY=VALUE`, such as
`head.dropout=0.1`. The keys of a run as a whole are in [Experiments](experiments.md#keys), and a
verb's options are in `tasklab VERB --help`.
"""
# For each group: its title, and what stands before a key, if that is not the choice's name.
GROUPS = {
    "dataset": ("Datasets", "dataset"),
    "cv": ("Folds", "cv"),
    "features": ("Features", None),
    "head": ("Heads", "head"),
}


def read(name: str) -> Any:
    return yaml.safe_load((shipped_dir() / f"{name}.yaml").read_text())


def keys(owner: Any, prefix: str) -> Iterator[str]:
    declared = [f for f in fields(owner) if "meaning" in f.metadata]
    if declared:
        yield "| Key | Default | Meaning |\n|---|---|---|"
    for field in declared:
        default, meaning, rule = default_of(field), *map(field.metadata.get, ("meaning", "rule"))
        shown = default if isinstance(default, str) else json.dumps(default).replace('"', "")
        meaning += rule.hint if rule else ""
        yield f"| `{prefix}.{field.name}` | `{shown}` | {meaning.strip()} |"
    yield ""


def lines() -> Iterator[str]:
    yield OPENING
    yield "## Experiments\n\n| `+experiment=` | |\n|---|---|"
    yield from (f"| `{k}` | {v} |" for k, v in options("experiment", shipped_dir()).items())
    yield ""
    for group, (title, prefix) in GROUPS.items():
        yield f"## {title}\n"
        by_class: dict[str, dict[str, str]] = {}
        for name, summary in options(group, shipped_dir()).items():
            by_class.setdefault(read(f"{group}/{name}")["_target_"], {})[name] = summary
        for target, choices in by_class.items():
            yield f"### {', '.join(f'`{name}`' for name in choices)}\n"
            for name, summary in choices.items():
                yield f"- `{name}`: {summary}." if len(choices) > 1 else f"{summary}."
            yield ""
            yield from keys(get_class(target), prefix or name)
    yield "## Around a detector\n"
    yield "[Ensembles](ensembles.md) explains `ensemble.members` and `ensemble.method`.\n"
    for method in (Vote, Stack):
        yield f"### `+experiment={method.kind}`\n"
        yield from keys(method, "ensemble")
    for name in ("calibration", "augment", "wandb"):
        yield f"### `{name}`\n"
        yield from keys(get_class(read("config")[name]["_target_"]), name)
    yield "## Searches\n"
    yield from keys(Search, "hydra.sweeper")


if __name__ == "__main__":
    print("\n".join(lines()).replace("\n\n\n", "\n\n").strip())
