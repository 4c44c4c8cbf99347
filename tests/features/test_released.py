import numpy as np
import pytest
import tiny_models
import torch
from helpers import make_rows, read_jsonl, write_jsonl
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

import tasklab
from tasklab.features.classifier import Classifier
from tasklab.features.encoder import Encoder

TEXTS = [row["text"] for row in make_rows(5)]


@pytest.mark.parametrize("file", ["xsum_gpt-4.jsonl", "writing_gpt-3.5-turbo.jsonl"])
def test_openai_detector_gives_the_published_scores(file, real_data, hub_model):
    rows = read_jsonl(real_data / "corpora" / file)[::25]
    write_jsonl("rows.jsonl", rows)
    overrides = ["dataset=files", "dataset.train=rows.jsonl", "dataset.test=rows.jsonl", "cv=none"]
    model = hub_model(Classifier.model)
    run = tasklab.run([*overrides, "+experiment=openai_detector", f"classifier.model={model}"])
    scores = [row["score"] for row in run.predictions("test")]
    np.testing.assert_allclose(scores, [row["published_score"] for row in rows], atol=0.005)


@pytest.mark.parametrize(("machine_class", "output"), [(0, 0), ("2", 2), ("bot", 1)])
def test_the_named_class_is_the_machine(machine_class, output, tiny_model, tmp_path):
    folder = tiny_models.classifier(tmp_path / "model", tiny_model, ("Person", "Bot", "Both"))
    inputs = AutoTokenizer.from_pretrained(folder)(TEXTS, padding=True, return_tensors="pt")
    with torch.no_grad():
        logits = AutoModelForSequenceClassification.from_pretrained(folder)(**inputs).logits
    log_odds = Classifier(folder, machine_class=machine_class).transform(TEXTS)
    np.testing.assert_allclose(log_odds[:, 0], logits.softmax(dim=1)[:, output].logit(), atol=1e-5)


@pytest.mark.parametrize(
    ("label", "asked", "sign"),
    [
        ("LABEL_0", "high", 1),
        ("LABEL_0", 0, 1),
        ("x", "low", -1),
        ("AI", None, 1),
        ("Human", None, -1),
    ],
)
def test_one_logit_is_the_log_odds_of_one_side(label, asked, sign, tiny_model, tmp_path):
    folder = tiny_models.classifier(tmp_path / "model", tiny_model, (label,))
    inputs = AutoTokenizer.from_pretrained(folder)(TEXTS, padding=True, return_tensors="pt")
    logits = AutoModelForSequenceClassification.from_pretrained(folder)(**inputs).logits.detach()
    log_odds = Classifier(folder, machine_class=asked).transform(TEXTS)
    np.testing.assert_allclose(log_odds, sign * logits, atol=1e-5)
    if asked:
        with pytest.raises(tasklab.UserError, match="one logit"):
            Classifier(folder).prepare()


@pytest.mark.parametrize(("labels", "output"), [(("Fake", "Real"), 0), (("Human", "ChatGPT"), 1)])
def test_the_names_of_two_outputs_show_the_machine(labels, output, tiny_model, tmp_path):
    folder = tiny_models.classifier(tmp_path / "model", tiny_model, labels)
    named = Classifier(folder, machine_class=output).transform(TEXTS)
    np.testing.assert_array_equal(Classifier(folder).transform(TEXTS), named)


def test_no_class_is_guessed_and_no_random_layer_passes_for_a_classifier(tiny_model, tmp_path):
    for labels in (("LABEL_0", "LABEL_1"), ("Real", "Human")):
        folder = tiny_models.classifier(tmp_path / labels[0], tiny_model, labels)
        with pytest.raises(tasklab.UserError, match=rf"machine_class.*0 \({labels[0]}\), 1"):
            Classifier(folder).prepare()
    with pytest.raises(tasklab.UserError, match="not a trained text classifier"):
        Classifier(str(tiny_model), machine_class=0).prepare()


@pytest.mark.parametrize("pooling", ["mean", "first"])
def test_a_frozen_encoder_pools_the_models_own_states(pooling, tiny_model):
    inputs = AutoTokenizer.from_pretrained(tiny_model)(TEXTS[1], return_tensors="pt")
    with torch.no_grad():
        states = AutoModel.from_pretrained(tiny_model)(**inputs).last_hidden_state[0]
    pooled = Encoder(str(tiny_model), pooling=pooling).transform(TEXTS)[1]
    np.testing.assert_allclose(
        pooled, states.mean(0) if pooling == "mean" else states[0], atol=1e-5
    )
