"""Write the generated part of docs/reference.md, from conf/ and the classes that it names."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

import yaml
from hydra.utils import get_class

from tasklab.detectors.ensemble import ENSEMBLES
from tasklab.experiment.configs import options, shipped_dir
from tasklab.experiment.sweeps.search import Search
from tasklab.util.settings import default_of

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
GROUPS = {
    "dataset": "Datasets\n\nChoose one with `dataset=NAME`. Its keys begin with `dataset.`.",
    "features": "Features\n\nChoose with `features=NAME`. The keys begin with `NAME.`.",
    "head": "Heads\n\nChoose one with `head=NAME`. Its keys begin with `head.`.",
}


def class_of(name: str, *keys: str) -> Any:
    node = yaml.safe_load((shipped_dir() / f"{name}.yaml").read_text())
    for key in keys:
        node = node[key]
    return get_class(node["_target_"])


def settings(owner: Any) -> dict[tuple[str, str], Field[Any]]:
    """By name and meaning. A key that follows from the choice of config is not for users."""
    described = {
        (field.name, field.metadata["meaning"] + (rule.hint if rule else "")): field
        for field in fields(owner)
        if "meaning" in field.metadata
        for rule in [field.metadata["rule"]]
    }
    return {key: field for key, field in described.items() if not key[1].startswith("Set by")}


def with_default(field: Field[Any], prefix: str = "") -> str:
    default = default_of(field)
    if default in (None, "", [], {}):
        return f"`{prefix}{field.name}`"
    shown = default if isinstance(default, str) else json.dumps(default, separators=(",", ":"))
    return f"`{prefix}{field.name}={shown}`".replace('"', "")


def bullets(keys: Mapping[tuple[str, str], Field[Any]], prefix: str = "") -> Iterator[str]:
    return (f"- {with_default(field, prefix)}: {meaning}" for (_, meaning), field in keys.items())


def group_lines(group: str) -> Iterator[str]:
    summaries, by_class = options(group, shipped_dir()), dict[Any, list[str]]()
    for name in summaries:
        by_class.setdefault(class_of(f"{group}/{name}"), []).append(name)
    uses = Counter(key for owner in by_class for key in settings(owner))
    yield f"## {GROUPS[group]} Several of them share these keys:\n"
    yield from (f"- `{name}`: {meaning}" for (name, meaning), count in uses.items() if count > 1)
    for owner, names in by_class.items():
        shared = [with_default(field) for key, field in settings(owner).items() if uses[key] > 1]
        # docs/data.md describes the datasets.
        summary = "" if group == "dataset" else f" {summaries[names[0]]}."
        title = ", ".join(f"**`{name}`**" for name in names)
        if summary or settings(owner):
            yield f"\n{title}:{summary}" + (f" Takes {', '.join(shared)}.\n" if shared else "\n")
        yield from bullets({key: f for key, f in settings(owner).items() if uses[key] == 1})


def lines() -> Iterator[str]:
    yield from bullets(settings(class_of("cv/stratified")), "cv.")
    yield "\n## Experiments\n\nChoose one with `+experiment=NAME`.\n"
    yield from (f"- `{k}`: {v}." for k, v in options("experiment", shipped_dir()).items())
    for group in GROUPS:
        yield ""
        yield from group_lines(group)
    yield "\n## Ensembles, calibration and augmentation\n"
    yield from bullets(
        {k: f for c in ENSEMBLES.values() for k, f in settings(c).items()}, "ensemble."
    )
    for name in ("calibration", "augment"):
        yield from bullets(settings(class_of("config", name)), f"{name}.")
    yield "\n## Searches and W&B\n"
    yield from bullets(settings(Search), "hydra.sweeper.")
    yield from bullets(settings(class_of("config", "wandb")), "wandb.")


def updated(page: str) -> str:
    generated = re.sub(r"\n{3,}", "\n\n", "\n".join(lines()))
    return re.sub(r"(?s)(?<=<!-- generated -->\n).*(?=<!-- /)", lambda _: f"{generated}\n\n", page)


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text("utf-8")), "utf-8")
