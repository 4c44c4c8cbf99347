import json
import os
import shutil
from pathlib import Path

import torch
from tiny_models import small
from transformers import AutoModelForCausalLM

import tasklab
from tasklab.context import memoised, using
from tasklab.models.hardware import Parameters, count_parameters
from tasklab.models.hub import Snapshot


def test_a_record_names_the_machine_and_counts_each_model_once(files, tiny):
    pair = ["+experiment=binoculars", "lm.statistics=[binoculars,lrr]", "head=linear", "cv=none"]
    size = AutoModelForCausalLM.from_pretrained(tiny.lm).num_parameters()
    for partner, models in ((tiny.partner, 2), (tiny.lm, 1)):
        record = tasklab.run([*files, *pair, f"lm.model={tiny.lm}", f"lm.partner={partner}"]).record
        # Two weights and a bias for each of two classes.
        assert record.parameters == Parameters(frozen=models * size, fitted=6)
    assert 1 <= record.hardware.cores <= os.cpu_count()
    assert record.hardware.cpu
    assert record.hardware.memory_gib > 0.5


def test_a_fine_tuned_model_counts_as_fitted(files, tiny):
    run = tasklab.run([*files, *small("roberta", tiny)])
    size = run.detector.head._network.classifier.num_parameters()
    assert run.record.parameters == Parameters(frozen=0, fitted=size)


def test_a_users_component_is_not_counted(quick_run):
    assert quick_run("cv=none").record.parameters is None


def test_a_hubs_model_is_counted_from_its_pickle_without_its_tied_weights(tiny):
    model = AutoModelForCausalLM.from_pretrained(tiny.lm)
    folder = Path(shutil.copytree(tiny.lm, "hub", ignore=shutil.ignore_patterns("*.safetensors")))
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    Path("detector").mkdir()
    Path("detector/hub.json").write_text(json.dumps({"revision": "abc"}))
    with using(memo={}):
        memoised("fetched", lambda: Snapshot(folder, "abc"))
        assert count_parameters(Path("detector")) == Parameters(model.num_parameters(), None)
