import json
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import finish, records, start
from parts import WordShares
from transformers import AutoModelForSequenceClassification

import tasklab
from tasklab.heads.mlp import Mlp
from tasklab.heads.transformer import TextExamples, TextNetwork
from tasklab.models.devices import token_batches
from tasklab.models.onednn import linear
from tasklab.training import batches
from tasklab.training.trainer import Checkpoints, FineTuning


@pytest.fixture
def finetune(files, tiny_model):
    return [
        *files,
        "+experiment=roberta",
        f"head.model={tiny_model}",
        "head.learning_rate=0.01",
        "cv=none",
    ]


def scores(run):
    return [row["score"] for row in run.predictions("test")]


def test_passes_by_length_give_the_gradient_of_the_padded_batch(tiny_model, monkeypatch):
    monkeypatch.setattr(batches, "token_budget", lambda on: 64)
    model = AutoModelForSequenceClassification.from_pretrained(tiny_model)
    generator = np.random.default_rng(0)
    tokens = [generator.integers(4, 40, size) for size in (5, 40, 9, 33, 12, 7)]
    examples = TextExamples([[own] for own in tokens], np.arange(6) % 2, np.ones(6))
    total, _ = examples.totals(TextNetwork(model).eval(), np.arange(6))
    ours = torch.autograd.grad(total / 6, model.parameters())

    padded = torch.tensor(
        np.array([np.pad(t, (0, 40 - len(t)), constant_values=1) for t in tokens])
    )
    loss = model(padded, attention_mask=padded != 1, labels=torch.tensor(examples.labels)).loss
    torch.testing.assert_close(
        ours, torch.autograd.grad(loss, model.parameters()), atol=1e-5, rtol=1e-4
    )


@pytest.mark.usefixtures("onednn")
def test_the_fast_linear_layer_equals_the_usual_one():
    generator = torch.Generator().manual_seed(0)
    inputs = [
        torch.randn(s, generator=generator).requires_grad_()
        for s in ((4, 70, 128), (96, 128), (96,))
    ]
    ours, usual = linear(*inputs), torch.nn.functional.linear(*inputs)
    gradients = [torch.autograd.grad(output.sin().sum(), inputs) for output in (ours, usual)]
    torch.testing.assert_close((ours, gradients[0]), (usual, gradients[1]), atol=2e-3, rtol=1e-4)


def test_token_batches_keep_to_the_budget():
    assert token_batches([3, 50, 10, 9, 2], budget=20) == [[1], [2, 3], [0, 4]]


def test_a_fine_tune_resumes_with_the_same_predictions(finetune, monkeypatch, capsys):
    straight = tasklab.run([*finetune, "results_dir=straight"])
    finetune.append("trainer.checkpoint_minutes=0")
    save, steps, stops = Checkpoints.on_train_batch_end, [], (2, 3, 7)

    def save_then_stop(self, trainer, *rest):
        save(self, trainer, *rest)
        steps.append(trainer.global_step)
        if len(steps) in stops:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoints, "on_train_batch_end", save_then_stop)
    for _ in stops:
        with pytest.raises(KeyboardInterrupt):
            tasklab.run(finetune)
        assert list(Path("results").rglob("*.ckpt"))
    resumed = tasklab.run(finetune)
    assert capsys.readouterr().err.count("continuing from the last checkpoint") == len(stops)
    assert steps == list(range(1, 13))
    assert scores(resumed) == scores(straight)
    assert resumed.result["curves"] == straight.result["curves"]
    assert not list(Path("results").rglob("*.ckpt"))


def test_ctrl_c_during_training_can_be_pressed_again(finetune, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = signal.getsignal(signal.SIGINT)
    monkeypatch.setattr(FineTuning, "training_step", interrupt)
    with pytest.raises(KeyboardInterrupt):
        tasklab.run(finetune)
    assert signal.getsignal(signal.SIGINT) == before


def test_a_terminated_fit_does_not_report_success(finetune, monkeypatch):
    step = FineTuning.training_step

    def terminate(*arguments):
        signal.raise_signal(signal.SIGTERM)
        return step(*arguments)

    monkeypatch.setattr(FineTuning, "training_step", terminate)
    with pytest.raises(SystemExit, match="143"):
        tasklab.run(finetune)


def test_a_diverged_fit_gives_no_result(quick_run):
    with pytest.raises(tasklab.UserError, match="Training diverged"):
        quick_run(head=Mlp(learning_rate=1e30, batch_size=8))


def test_early_stopping_keeps_the_best_epoch(files, quick_run):
    def run(epochs):
        head = Mlp(learning_rate=0.03, patience=3, validation_share=0.3)
        return quick_run(
            "cv=none", f"trainer.max_epochs={epochs}", features=WordShares(4), head=head
        )

    stopped = run(100)
    losses = [point["val_loss"] for point in stopped.result["curves"]["refit"]]
    best = int(np.argmin(losses)) + 1
    assert len(losses) == best + 3 < 100
    assert scores(run(best)) == scores(stopped)


@pytest.mark.parametrize("precision", ["bf16-mixed", "bf16-true"])
@pytest.mark.parametrize("head", ["mlp", "transformer"])
def test_lower_precision_learns(head, precision, finetune, files):
    mlp = [*files, "+experiment=glove", "glove.source=trained", "head.batch_size=8", "cv=none"]
    overrides = mlp if head == "mlp" else [*finetune, "head.batch_size=4"]
    run = tasklab.run([*overrides, f"trainer.precision={precision}"])
    assert run.result["precision"] == precision
    assert run.metrics["test"]["auroc"] > 0.9


@pytest.mark.slow
def test_two_processes_fine_tune_as_one_does(finetune, tiny_model, monkeypatch):
    # Without dropout, sharing each batch between processes must change nothing but rounding.
    config = shutil.copytree(tiny_model, Path("steady")) / "config.json"
    no_dropout = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    config.write_text(json.dumps(json.loads(config.read_text()) | no_dropout))
    # 64 rows in batches of 21 leave a last batch with no row for the second process.
    finetune += ["head.model=steady", "head.batch_size=21", "head.learning_rate=0.001"]
    single = tasklab.run([*finetune, "results_dir=single"])
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    options = ["trainer.devices=2", "trainer.accelerator=cpu", "trainer.checkpoint_minutes=0"]
    code, output = finish(start(*finetune, *options, "wandb.mode=offline"))
    assert code == 0, output
    double = tasklab.load_run(*records())
    assert double.path.name == single.path.name
    assert output.count("Run: ") == len(list(Path("results/wandb").glob("offline-run-*"))) == 1
    assert [row["id"] for row in double.predictions("test")] == list(range(30))
    assert scores(double) == pytest.approx(scores(single), abs=1e-3)
    losses = [[p["val_loss"] for p in run.result["curves"]["refit"]] for run in (double, single)]
    assert losses[0] == pytest.approx(losses[1], abs=1e-3)
