"""Every neural path on the stand-in accelerator. test_accelerator.py runs this file on its own."""

import numpy as np
import pytest
import tiny_models
import torch
from accelerator import stand_in
from helpers import make_mixed_rows, make_rows, write_jsonl

import tasklab
from tasklab.attacks.rewording import Paraphraser, Substitution
from tasklab.context import using
from tasklab.heads.mlp import MlpModule
from tasklab.models import devices, pretrained
from tasklab.models.engine import TokenScorer
from tasklab.models.hub import fetch_model
from tasklab.models.writer import Decoding, Writer
from tasklab.training.trainer import FineTuning

TEXTS = [row["text"] for row in make_rows(4)]


@pytest.fixture(autouse=True)
def cards(monkeypatch):
    monkeypatch.setattr(devices, "visible_gpus", lambda: stand_in.CARDS)
    monkeypatch.setattr(torch, "Generator", stand_in.Generator)
    monkeypatch.setattr(devices, "memory_of", lambda _: 1 << 30)
    pretrained._loaded.clear()


@pytest.fixture
def waits_in_steps(monkeypatch):
    waits = []
    for module in (FineTuning, MlpModule):

        def step(self, *arguments, real=module.training_step):
            assert self.device.type == stand_in.NAME
            stand_in.waits.clear()
            loss = real(self, *arguments)
            waits.extend(stand_in.waits)
            return loss

        monkeypatch.setattr(module, "training_step", step)
    return waits


def test_the_stand_in_refuses_what_a_gpu_would():
    first, second = (torch.ones(2).to(card) for card in stand_in.CARDS)
    for mistake in (
        lambda: first + torch.ones(2),
        lambda: first + second,
        lambda: first.numpy(),
        lambda: first.double(),
        lambda: first.exponential_(generator=torch.Generator()),
    ):
        with pytest.raises((RuntimeError, TypeError)):
            mistake()
    stand_in.waits.clear()
    assert (first * 2).sum().item() == 4
    assert stand_in.waits


@pytest.mark.parametrize(
    "recipe",
    [
        "sbert_ngram",
        "bert_frozen",
        "openai_detector",
        "binoculars",
        "detectgpt",
        "llmixtic",
        "roberta",
        "roberta head.lora_rank=2 head.adversary=source head.reading=chunks head.max_length=16",
        "radar_train",
        "boundary_tagger",
        "boundary_lm",
    ],
)
def test_an_experiment_predicts_on_the_card_as_on_the_cpu(recipe, tiny, waits_in_steps):
    experiment, *keys = recipe.split()
    is_boundary = "boundary" in experiment
    write_jsonl("rows.jsonl", (make_mixed_rows if is_boundary else make_rows)(24))
    data = ["dataset=files", "dataset.train=rows.jsonl", f"dataset.boundary={is_boundary}"]
    small = tiny_models.small(experiment, tiny)[:-1]
    run = tasklab.run([*data, *small, *keys, "cv=none", "trainer.max_epochs=1"])
    assert run.result["device"] == stand_in.NAME
    assert waits_in_steps == []
    there = np.hstack(list(run.detector.predict_proba(TEXTS)))
    with using(trainer={"accelerator": "cpu"}, cache_dir=run.path.parent / "cpu-cache"):
        here = np.hstack(list(tasklab.load_run(run.path).detector.predict_proba(TEXTS)))
    np.testing.assert_allclose(there, here, atol=1e-3)


def test_a_pair_takes_a_card_each_if_it_is_given_two_or_needs_them(tiny, monkeypatch, tmp_path):
    pair = TokenScorer(fetch_model(tiny.lm, None, "m"), "lm", fetch_model(tiny.partner, None, "m"))

    def read(name, **trainer):
        pretrained._loaded.clear()
        with using(trainer=trainer, cache_dir=tmp_path / name):
            values = pair.read(TEXTS)[0].values
        return values, [
            model.device.index for model in pretrained._loaded["language model"].values()
        ]

    expected, _ = read("cpu", accelerator="cpu")
    assert read("unset")[1] == read("one", devices=1)[1] == [0, 0]
    values, used = read("two", devices=2)
    assert used == [0, 1]
    np.testing.assert_allclose(values, expected, atol=1e-3)
    monkeypatch.setattr(devices, "memory_of", lambda _: 1000)
    assert read("crowded")[1] == [0, 1]


def test_writing_and_attacks_run_on_the_card(tiny, tmp_path):
    writer = Writer(fetch_model(tiny.talker, None, "m"), "m")
    prompts = [writer.encode(text, as_chat=False) for text in TEXTS]
    assert len({w.text for w in writer.write(prompts, range(4), Decoding(6, 2, top_p=0.9))}) > 1
    assert Paraphraser(writer.model, "m", "Reword: {text}")(TEXTS, 1, 0) != TEXTS
    masked = Substitution(
        fetch_model(tiny_models.masked(tmp_path / "m", tiny.encoder), None, "m"), "m"
    )
    with using(trainer={"accelerator": "cpu"}):
        expected = masked(TEXTS, 0.5, 0)
    assert masked(TEXTS, 0.5, 0) == expected != TEXTS
