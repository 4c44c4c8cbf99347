"""From a composed config to the objects of one experiment, and to its hash and name."""

import inspect
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any, cast

from hydra.errors import InstantiationException
from hydra.utils import get_object, instantiate
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from tasklab.benchmarks.files import Files
from tasklab.context import default_cache_dir
from tasklab.contracts import Extractor, Head, Tagger
from tasklab.data.corpus import Corpus, Source, load_corpus
from tasklab.data.rows import (
    column,
    content_hash,
    digest_of_texts,
    ids_of,
    sketches_of,
    with_column,
)
from tasklab.data.task import Task
from tasklab.detectors import components
from tasklab.detectors.base import Detector, current_code
from tasklab.detectors.boundary import BoundaryPipeline
from tasklab.detectors.calibrated import Balanced, Calibrated
from tasklab.detectors.ensemble import ENSEMBLES, ByTask, Ensemble, Member, Stack, Vote
from tasklab.detectors.passages import PassagePipeline
from tasklab.detectors.pipeline import Pipeline
from tasklab.errors import UserError, first_line, require, suggestion
from tasklab.evaluation.folds import Fold, Scheme
from tasklab.experiment.configs import (
    keys_set_by,
    literal,
    member_configs,
    model_pairs,
    name_of_run,
)
from tasklab.experiment.tracking import Tracking
from tasklab.models.hardware import versions
from tasklab.record.schema import FORMAT, DatasetRecord, Folding, Protocol, Setup, Split, run_hash
from tasklab.util.hashing import IS_CHECKOUT, digest, git, rows_digest
from tasklab.util.settings import FLAG, check_settings, choice, whole

# Every other top-level key is an extractor, which is what makes `glove.dim=100` work.
_KEYS = (
    *("dataset", "head", "cv", "calibration", "augment", "normalise", "seed", "split_seed"),
    *("trainer", "wandb", "results_dir", "cache_dir", "force", "name", "quote_texts", "refit_on"),
)
_SHARED_DATASET_KEYS = ("limit", "train_limit", "suggests")
_TRAINER_KEYS = {"accelerator", "devices", "precision", "max_epochs", "checkpoint_minutes"}
_MAX_DEPTH = 4


@dataclass(frozen=True)
class Plan:
    config: dict[str, Any]
    source: Source
    detector: Detector
    cv: Scheme
    seed: int
    split_seed: int
    refits_on_dev: bool
    trainer: dict[str, Any]
    tracking: Tracking
    results_dir: Path
    cache_dir: Path
    force: bool
    name: str | None = None
    command: str | None = None
    """The command line that runs it. None where objects were passed from Python."""
    members: Sequence["Plan"] = ()
    """Of an ensemble: each as an experiment of its own."""

    def context(self) -> dict[str, Any]:
        """What `context.using` needs for this experiment."""
        fields = ("seed", "split_seed", "trainer", "cache_dir")
        return {name: getattr(self, name) for name in fields} | {"memo": {}}

    def uses_gpu(self) -> bool:
        return self.trainer.get("accelerator") != "cpu" and self.detector.uses_gpu()

    def is_built_in(self) -> bool:
        """Whether it runs no code of the user's."""
        objects = [self.source, self.cv, self.detector, *self.detector.parts()]
        return all(map(_is_ours, objects)) and not any(
            map(components.named_code, self.detector.parts())
        )

    def with_splits(self, splits: Mapping[str, Any]) -> "Plan":
        """With rows from Python, or paths, in the place of a user's files."""
        source = self.source
        if not isinstance(source, Files):
            raise UserError("`train`, `dev` and `test` need dataset=files. Leave out the dataset.")
        members = [member.with_splits(splits) for member in self.members]
        return replace(self, source=replace(source, **splits), command=None, members=members)

    def for_task(self, task: Task) -> "Plan":
        """Where the task chooses a recipe, the run is that recipe's own, under this name."""
        if not isinstance(self.detector, ByTask):
            return self
        own = self.members[self.detector.position(task)].for_task(task)
        return replace(own, config=self.config, name=self.name, command=self.command)

    def stages(self, folds: int) -> list[str]:
        """The fits that need not wait for each other. A vote's are those of its members."""
        if isinstance(self.detector, Vote):
            numbered = enumerate(self.members, 1)
            return [f"member{n}/{stage}" for n, one in numbered for stage in one.stages(folds)]
        return [*(f"fold{fold}" for fold in range(1, folds + 1)), "refit"]

    def load_corpus(self) -> Corpus:
        return load_corpus(self.source, self.config["dataset"], self.split_seed)

    def for_refit(self, corpus: Corpus) -> Corpus:
        """Its train split is what the saved detector learns from. The others are predicted."""
        if not self.refits_on_dev:
            return corpus
        from datasets import concatenate_datasets

        held_out = corpus.held_out()
        require(
            "dev" in corpus.scored_splits(),
            f"refit_on=[train,dev] needs a dev split with labels, and {corpus.name} has none.",
        )
        dev = held_out.pop("dev")
        require(
            all(digest_of_texts(rows) != digest_of_texts(dev) for rows in held_out.values()),
            "refit_on=[train,dev] would train on the test texts: dev and test are the same here.",
        )
        rows = concatenate_datasets([corpus.train, dev])
        # Each split numbered its own units, and a dev text may repeat a training text.
        rows = with_column(rows, "unit", sketches_of(rows).units(column(rows, "group")))
        note = (
            f"The saved detector also learnt from the {len(dev):,} dev rows, so dev is not scored."
        )
        return replace(corpus, splits={"train": rows, **held_out}, notes=[*corpus.notes, note])


def make_plan(
    composed: DictConfig,
    extractors: Sequence[Extractor] = (),
    head: Head | None = None,
    *,
    config_dir: Path | None = None,
    command: str | None = None,
    depth: int = 0,
) -> Plan:
    """`extractors` join those of the config, and `head` replaces its head."""
    try:
        config: Any = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise UserError(f"{error.full_key}: {first_line(error)}.") from error
    components.allow_imports_from_here()
    for key in ("seed", "split_seed"):
        whole(0, 2**32 - 1).check(key, config[key])
    require(
        config["refit_on"] in (["train"], ["train", "dev"], ["dev", "train"]),
        f"refit_on must be [train] or [train,dev], not {config['refit_on']!r}.",
    )
    is_ensemble = "ensemble" in config
    for key in ("force", "quote_texts"):
        FLAG.check(key, config[key])
    if not is_ensemble or config["normalise"] is not None:
        FLAG.check("normalise", config["normalise"])
    for key in ("dataset", "cv") if is_ensemble else ("dataset", "cv", "head"):
        require(
            isinstance(config.get(key), dict) and "_target_" in config[key],
            f"{key} must be a config with a `_target_`. `tasklab list` shows the choices.",
        )
    if added := config["trainer"].keys() - _TRAINER_KEYS:
        from tasklab.training.trainer import check_trainer_keys

        check_trainer_keys(sorted(added))

    dataset = {k: v for k, v in config["dataset"].items() if k not in _SHARED_DATASET_KEYS}
    source = _build("dataset", dataset)
    require(isinstance(source, Source), f"dataset: {dataset['_target_']} has no `load` method.")
    members: list[Plan] = []
    detector: Detector
    if is_ensemble:
        require(not extractors and head is None, "An ensemble's parts are its members' own.")
        require(depth < _MAX_DEPTH, "ensemble.members: an ensemble cannot be its own member.")
        members = [
            make_plan(member, config_dir=config_dir, command=command, depth=depth + 1)
            for member in member_configs(config, config_dir)
        ]
        detector = _ensemble(config, members)
    else:
        configured = [_build(key, node) for key, node in _extractor_nodes(config).items()]
        chosen = _build("head", config["head"]) if head is None else head
        tagging = PassagePipeline if components.tag(chosen, "finds_passages") else BoundaryPipeline
        kind: Any = tagging if isinstance(chosen, Tagger) else Pipeline
        detector = kind.of([*configured, *extractors], chosen, normalise=bool(config["normalise"]))
        augmented = _build("augment", config["augment"], detector=detector)
        detector = augmented if augmented.attacks or augmented.continuers else detector
    calibration = _build("calibration", config["calibration"], detector=detector)
    # A benchmark's runs keep its makers' rules, under which the published scores were got.
    detector = _corrected(calibration, balances=isinstance(source, Files) or not _is_ours(source))
    given: dict[str, object] = {components.name_of(part): part for part in extractors}
    given |= {} if head is None else {"head": head}
    for key, part in given.items():
        check_settings(part, f"{key}.")
    return Plan(
        config=config | {key: components.as_config(part) for key, part in given.items()},
        source=source,
        detector=detector,
        cv=_build("cv", config["cv"]),
        seed=config["seed"],
        split_seed=config["split_seed"],
        refits_on_dev="dev" in config["refit_on"],
        trainer=config["trainer"],
        tracking=_build("wandb", config["wandb"]),
        results_dir=_folder("results_dir", config["results_dir"]),
        cache_dir=_folder("cache_dir", config["cache_dir"] or default_cache_dir()),
        force=bool(config["force"]),
        name=name_of_run(config, command),
        command=None if given else command,
        members=members,
    )


def _is_ours(component: object) -> bool:
    return type(component).__module__.startswith("tasklab.")


def _corrected(calibration: Calibrated, *, balances: bool) -> Detector:
    """`Balanced` goes around the last stage that learns a threshold from the classes' shares."""

    def balanced(detector: Detector) -> Detector:
        return Balanced(detector) if balances and detector.follows_class_shares() else detector

    if calibration.method == "temperature":
        return replace(calibration, detector=balanced(calibration.detector))
    return balanced(calibration.detector if calibration.method == "none" else calibration)


def _ensemble(config: Mapping[str, Any], plans: Sequence[Plan]) -> Ensemble:
    settings, shared = dict(config["ensemble"]), config["trainer"]
    choice(*ENSEMBLES).check("ensemble.method", method := settings.pop("method", None))
    cls, members = ENSEMBLES[method], []
    for name, plan in zip(settings.pop("members"), plans, strict=True):
        detector = plan.detector
        if cls is Stack and isinstance(detector, Balanced):
            detector = detector.detector  # The stack's own intercept would undo the shift.
        trainer = {key: value for key, value in plan.trainer.items() if value != shared.get(key)}
        seed = plan.seed if "seed" in keys_set_by(name) else None
        members.append(Member(name, detector, trainer, seed))
    node = {"_target_": f"{cls.__module__}.{cls.__name__}"} | settings
    return cast(Ensemble, _build("ensemble", node, members=members))


def _extractor_nodes(config: Mapping[str, Any]) -> dict[str, Any]:
    # Two files without the line would be merged into one extractor, without a word from Hydra.
    require(
        "features" not in config,
        "A features config must begin with the line `# @package NAME`, NAME being the file's "
        "name. Its keys are then set as NAME.key=value.",
    )
    nodes = {key: node for key, node in config.items() if key not in _KEYS}
    if "_target_" not in nodes.get("lm", ["_target_"]) and (takers := model_pairs(nodes)):
        shared = nodes.pop("lm")
        nodes |= {key: nodes[key] | shared for key in takers}
    for key, node in nodes.items():
        require(
            isinstance(node, dict) and "_target_" in node,
            f"`{key}` is neither a key of tasklab nor one of the chosen features."
            + suggestion(key, _KEYS),
        )
    return nodes


def _build(key: str, node: Mapping[str, Any], **objects: Any) -> Any:
    target = node["_target_"]
    try:
        signature = inspect.signature(get_object(target))
    except ImportError as error:
        raise UserError(
            f"{key}: cannot import {target} ({first_line(error.__cause__ or error)}). Run from "
            "the folder that holds its module, or put that folder on PYTHONPATH."
        ) from error
    try:
        signature.bind(**{name: None for name in (*node, *objects) if not name.startswith("_")})
        build = instantiate(literal(node), _convert_="all", _partial_=True)
    except TypeError as error:
        keys = ", ".join(name for name in signature.parameters if name not in objects)
        raise UserError(f"{key}: {error}. Its keys: {keys or 'none'}.") from error
    except InstantiationException as error:
        raise (error.__cause__ or error) from None
    check_settings(built := build(**objects), f"{key}.")
    return built


def _folder(key: str, value: object) -> Path:
    folder = Path(str(value)).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"{key}: cannot use {folder} as a folder ({error.strerror}).") from error
    return folder


def describe_run(plan: Plan, corpus: Corpus) -> Setup:
    data, detector = describe_data(corpus), plan.detector.describe()
    cv = Folding(plan.cv.name, components.settings_of(plan.cv))
    if type(plan.cv).__module__ != Fold.__module__:
        cv.code = components.code_of(plan.cv)
    trainer = components.deciding_trainer_keys(plan.detector.parts())
    refit_on = ["train", "dev"] if plan.refits_on_dev else None
    protocol = Protocol(cv, plan.seed, plan.split_seed, trainer, current_code(), refit_on)
    method, hashed = plan.detector.title(), run_hash(data, detector, protocol)
    readable = re.sub(r"[^a-z0-9_.-]+", "_", f"{corpus.name}-{method}".lower()).strip("._-")
    device, arithmetic = "cpu", "32-true"
    if plan.detector.uses_gpu():
        from tasklab.models.devices import device_name, precision

        device, arithmetic = device_name(), trainer.get("precision") or precision()
    return Setup(
        format=FORMAT,
        name=f"{readable[:80]}-{hashed}",
        hash=hashed,
        method=method,
        title=plan.name or method,
        dataset=data,
        detector=detector,
        protocol=protocol,
        versions=versions(),
        commit=_commit(),
        command=plan.command,
        device=device,
        precision=arithmetic,
    )


def describe_data(corpus: Corpus) -> DatasetRecord:
    splits = {}
    for name, rows in corpus.splits.items():
        splits[name] = Split(
            rows=len(rows),
            limited=name in corpus.limited,
            class_counts=corpus.class_counts(name),
            label_map=corpus.label_maps.get(name, {}),
            ids_hash=digest(ids_of(rows)),
            hash=content_hash(rows),
            file=corpus.files.get(name, ""),
            rows_hash=rows_digest(ids_of(rows), column(rows, "text_key"), column(rows, "label")),
        )
    return DatasetRecord(
        name=corpus.name,
        origin=corpus.origin,
        track=corpus.track,
        demo=corpus.is_demo,
        official=corpus.is_official(),
        task=corpus.task.kind,
        classes=list(corpus.task.classes),
        label_map=splits["train"].label_map,
        labels_read=corpus.readings,
        splits=splits,
        benchmark=corpus.benchmark,
    )


@cache
def _commit() -> str | None:
    """tasklab's own commit, for a checkout or an install from git."""
    if IS_CHECKOUT:
        described = git("describe", "--always", "--dirty", "--abbrev=40", "--exclude=*")
        return described.decode().strip() or None
    source = json.loads(distribution("tasklab").read_text("direct_url.json") or "{}")
    return source.get("vcs_info", {}).get("commit_id")  # type: ignore[no-any-return]
