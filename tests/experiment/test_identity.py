"""A run is redone when its behaviour changes, and only then."""

import importlib
import json
import random
import shutil
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ROOT, read_jsonl
from parts import Logistic, Stateless, WordShares

import tasklab
from tasklab import UserError
from tasklab.detectors.components import class_digest
from tasklab.evaluation.folds import Fold
from tasklab.features import stylometry
from tasklab.heads.mlp import Mlp
from tasklab.models import devices as compute
from tasklab.text import normalise

CLASSICAL = ["+experiment=stylometry", "cv=none"]


def test_only_a_real_edit_to_a_checkout_changes_hashes_and_only_its_own_cache():
    shutil.copytree(
        ROOT / "tasklab",
        "tasklab",
        ignore=shutil.ignore_patterns("__pycache__", "general", "general_1", "*.jsonl"),
    )
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        subprocess.check_call([*git, *words])
    script = """
import json
from pathlib import Path
from tasklab.cache import TextCache
from tasklab.detectors.base import current_code

def edit(name, old, new):
    file = Path("tasklab", name)
    file.write_text(file.read_text().replace(old, new, 1))
    look()

def look():
    print(json.dumps([current_code(), TextCache("lm", 1).folder.name]))

look()
edit("models/engine.py", "# Stands in", "# Stands, in")
edit("benchmarks/semeval/dataset.py", "The final", "The last")
edit("evaluation/metrics.py", "[::-1]", "[::1]")
edit("models/engine.py", "-1e4", "-1e5")
"""

    def looks(code):
        printed = subprocess.check_output([sys.executable, "-B", "-c", code], text=True)
        return list(map(json.loads, printed.splitlines()))

    clean, comment, docstring, edited, engine = looks(script)
    assert "+" not in clean[0]
    assert clean == comment == docstring
    assert edited[0] != clean[0] != engine[0] != edited[0]
    assert edited[1] == clean[1] != engine[1]
    # That process may have run the code from before the edits, and this one cannot.
    (restarted,) = looks(script.partition('edit("models')[0])
    assert not set(restarted) & {*clean, *engine}


def closing_over(count):
    class First(WordShares):
        def transform(self, texts):
            return super().transform(texts)[:, :count]

    return First()


SETTINGS = {"count": 1}


def how_many():
    return SETTINGS["count"]


class ReadsGlobal(WordShares):
    def transform(self, texts):
        return super().transform(texts)[:, : how_many()]


def test_a_closure_and_a_global_are_part_of_a_users_class(quick_run, monkeypatch):
    def with_global(count):
        monkeypatch.setitem(SETTINGS, "count", count)
        return ReadsGlobal()

    for make in (closing_over, with_global):
        few, many, again = (quick_run("cv=none", features=make(count)) for count in (1, 40, 1))
        assert few.path == again.path != many.path
        assert few.metrics["test"]["accuracy"] < many.metrics["test"]["accuracy"]


USES_EVERYTHING = """
import dataclasses, enum, functools, logging, re
from math import floor
from pathlib import Path
import numpy as np

LOG, WORD, TABLE, SKIP = logging.getLogger("mine"), re.compile("a"), np.arange(3), {"x", "y"}
Side = enum.Enum("Side", "LEFT RIGHT")

@functools.cache
def helper(power=2):
    return floor(power)

@dataclasses.dataclass
class Part:
    sizes: list = dataclasses.field(default_factory=list)
    scale = functools.partial(np.multiply, 5)

    @property
    def width(self):
        return 7

    def transform(self, texts):
        "A docstring."
        import late
        return [LOG, WORD, TABLE, SKIP, Side, helper, Path("p"), [late.VALUE for _ in texts]]
"""


def test_everything_that_a_class_reaches_is_in_its_digest(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def digest(old="", new="", late=1, name="mine"):
        Path(f"{name}.py").write_text(USES_EVERYTHING.replace(old, new))
        Path("late.py").write_text(f"VALUE = {late}")
        importlib.invalidate_caches()
        try:
            return class_digest(importlib.import_module(name).Part)
        finally:
            del sys.modules[name], sys.modules["late"]

    same = {digest(), digest("A docstring", "Other"), digest(":\n", ":  # Remark.\n\n")}
    assert same == {digest(name="moved")}
    edits = ['"a")', '"b")'], ["(3)", "(4)"], ['"y"', '"z"'], ["=2", "=3"], ["5)", "6)"], ["7", "8"]
    changed = {digest(*edit) for edit in (*edits, ["RIGHT", "UP"])} | {digest(late=2)}
    assert len(changed | same) == 9


LOCK = threading.Lock()


class Locked(WordShares):
    def fit(self, rows):
        with LOCK:
            pass


def test_what_cannot_be_hashed_is_never_skipped(quick_run):
    first, second = (quick_run("cv=none", features=Locked()) for _ in range(2))
    assert first.path != second.path
    assert "never skipped" in first.result["notes"][0]


@dataclass
class Weighted(Logistic):
    by_class: dict = None
    pair: tuple = ()

    def predict_proba(self, features):
        assert self.pair == (Path("a"), 2)
        scaled = super().predict_proba(features) * [self.by_class.get(n, 1) for n in range(2)]
        return scaled / scaled.sum(axis=1, keepdims=True)


def test_a_setting_comes_back_with_its_types(quick_run):
    run = quick_run("cv=none", head=Weighted(by_class={0: 1, 1: 50}, pair=(Path("a"), 2)))
    texts = [row["text"] for row in read_jsonl("test.jsonl")]
    stored = [row["score"] for row in run.predictions("test")]
    assert [row["score"] for row in run.detector.predict(texts)] == pytest.approx(stored)
    other = quick_run("cv=none", head=Weighted(by_class={"0": 1, "1": 50}, pair=(Path("a"), 2)))
    assert other.path != run.path


class Forgetful(Stateless):
    yields, shift = "dense", 0

    def fit(self, rows):
        self.shift = 1

    def transform(self, texts):
        return np.roll(WordShares().transform(texts), self.shift, axis=1)


def test_a_detector_that_does_not_survive_saving_is_never_published(quick_run):
    with pytest.raises(UserError, match="`load` must restore"):
        quick_run("cv=none", features=Forgetful())
    assert not Path("results/runs").exists()


def test_a_change_in_built_in_behaviour_is_refused_with_its_calibration(files, cli, monkeypatch):
    run = tasklab.run([*files, *CLASSICAL]).path
    scan = ["scan", run, "test.jsonl", "--min-words", 5]
    cli(*scan, "--calibrate", "dev.jsonl", "--fpr", 0.2, "--save-calibration", "c.json")
    monkeypatch.setattr(stylometry, "_MATTR_WINDOW", 25)
    for command in (["predict", run, "test.jsonl"], [*scan, "--calibration", "c.json"]):
        assert "no longer gives the scores" in cli(*command, fails=True)


def test_a_newer_normalisation_still_opens_older_detectors(files, monkeypatch):
    run = tasklab.run([*files, *CLASSICAL])
    monkeypatch.setattr("tasklab.detectors.loading.VERSION", normalise.VERSION + 1)
    assert tasklab.load_run(run.path).detector.normalise


def test_only_settings_that_can_matter_make_a_new_run(files):
    first = tasklab.run([*files, *CLASSICAL, "head.c=1"])
    for same in ("head.c=1.0", "trainer.max_epochs=3", "trainer.precision=bf16-mixed"):
        assert tasklab.run([*files, *CLASSICAL, same]).path == first.path
    with pytest.raises(UserError, match=r"trainer.max_epoch is not.*Did you mean max_epochs"):
        tasklab.run([*files, *CLASSICAL, "+trainer.max_epoch=3"])


def test_the_hash_holds_the_precision_that_auto_stands_for(quick_run, monkeypatch):
    def path(*overrides):
        return quick_run("cv=none", "trainer.max_epochs=1", *overrides, head=Mlp()).path

    on_cpu, mixed = path(), path("trainer.precision=bf16-mixed")
    assert path("trainer.precision=32-true") == on_cpu != mixed
    monkeypatch.setattr(compute, "precision", lambda **_: "bf16-mixed")
    assert path() == mixed


def test_a_runs_detector_uses_the_runs_cache(files, tiny):
    overrides = [f"sbert.model={tiny.encoder}", "head=linear", "cv=none", "cache_dir=own"]
    run = tasklab.run([*files, *overrides])
    shards = len(list(Path("own").rglob("*.safetensors")))
    run.detector.predict(["ban den " * 20])
    assert len(list(Path("own").rglob("*.safetensors"))) == shards + 1
    assert not list(Path("cache").rglob("*.safetensors"))


def test_the_callers_generators_are_left_as_they_were(quick_run):
    def draws(work):
        for seed in (random.seed, np.random.seed, torch.manual_seed):
            seed(123)
        work()
        return random.random(), np.random.rand(), torch.rand(1).item()  # noqa: NPY002

    def work():
        run = quick_run("cv=none", "trainer.max_epochs=1", head=Mlp())
        run.detector.predict(["ban den " * 20])

    assert draws(work) == draws(lambda: None)


@dataclass
class OwnFolds:
    scored: int
    trained: int
    name = "own"

    def split(self, rows, task):
        return [Fold("1", np.arange(self.trained, len(rows)), np.arange(self.scored))]


@pytest.mark.parametrize(
    ("scored", "message"), [(20, "leaves 60 unscored"), (80, "trains on rows")]
)
def test_a_users_folds_must_score_every_row_unseen(scored, message, quick_run):
    own = [
        "cv=none",
        "cv._target_=test_identity.OwnFolds",
        f"+cv.scored={scored}",
        "+cv.trained=20",
    ]
    with pytest.raises(UserError, match=message):
        quick_run(*own)
