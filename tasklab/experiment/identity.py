"""What a run is, before it is carried out: its data, its detector, its hash and its name."""

import json
import platform
import re
from importlib.metadata import distribution, version

from tasklab.data.corpus import Corpus
from tasklab.data.rows import content_hash, ids_of
from tasklab.detectors import components
from tasklab.detectors.base import current_code
from tasklab.evaluation.folds import Fold
from tasklab.experiment.plan import Plan
from tasklab.record.schema import FORMAT, DatasetRecord, Folding, Protocol, Setup, Split, run_hash
from tasklab.util.edits import IS_CHECKOUT, git
from tasklab.util.hashing import digest

_LIBRARIES = (
    *("tasklab", "torch", "pytorch-lightning", "transformers", "sentence-transformers"),
    *("datasets", "gensim", "scikit-learn", "numpy", "hydra-core"),
)


def describe_run(plan: Plan, corpus: Corpus) -> Setup:
    data, detector = describe_data(corpus), plan.detector.describe()
    cv = Folding(plan.cv.name, components.settings_of(plan.cv))
    if type(plan.cv).__module__ != Fold.__module__:
        cv.code = components.code_of(plan.cv)
    trainer = components.deciding_trainer_keys(plan.detector.parts())
    protocol = Protocol(cv, plan.seed, plan.split_seed, trainer, current_code())
    method, hashed = plan.detector.title(), run_hash(data, detector, protocol)
    readable = re.sub(r"[^a-z0-9_.-]+", "_", f"{corpus.name}-{method}".lower()).strip("._-")
    device, arithmetic = "cpu", "32-true"
    if plan.detector.uses_gpu():
        from tasklab.models.devices import device_name, precision

        device, arithmetic = device_name(), precision()
    return Setup(
        format=FORMAT,
        name=f"{readable[:80]}-{hashed}",
        hash=hashed,
        method=method,
        title=plan.name or method,
        dataset=data,
        detector=detector,
        protocol=protocol,
        versions={"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES},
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


def _commit() -> str | None:
    """tasklab's own commit, for a checkout or an install from git."""
    if IS_CHECKOUT:
        described = git("describe", "--always", "--dirty", "--abbrev=40", "--exclude=*")
        return described.decode().strip() or None
    source = json.loads(distribution("tasklab").read_text("direct_url.json") or "{}")
    return source.get("vcs_info", {}).get("commit_id")  # type: ignore[no-any-return]
