import numpy as np
import pytest
import torch
from helpers import WORDS, as_dataset, make_rows, read_jsonl, write_jsonl
from safetensors.numpy import load_file
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import tasklab
from tasklab.heads.transformer import TextExamples, TextNetwork, Truncation
from tasklab.training.weights import RowWeighting


@pytest.fixture
def finetune(files, tiny):
    return [*files, "+experiment=roberta", f"head.model={tiny.encoder}", "cv=none"]


def predicts_the_same_again(run):
    texts = [row["text"] for row in read_jsonl("test.jsonl")]
    return tasklab.load_run(run.path).detector.predict(texts) == run.predictions("test")


@pytest.mark.parametrize(
    ("way", "expected"),
    [
        ("head", [[0, 1, 2, 3]]),
        ("head_tail", [[0, 1, 18, 19]]),
        ("chunks", [[0, 1, 2, 3], [8, 9, 10, 11], [16, 17, 18, 19]]),
    ],
)
def test_ways_of_reading_a_long_text(way, expected, tiny):
    tokenizer = AutoTokenizer.from_pretrained(tiny.encoder)
    long, short = Truncation(tokenizer, 6, way, 3).chunks([" ".join(WORDS[:20]), WORDS[0]])
    assert [own.tolist() for own in long] == [[0, *(4 + w for w in own), 2] for own in expected]
    assert [own.tolist() for own in short] == [[0, 4, 2]]


def test_the_adversary_learns_the_domain_and_the_encoder_gets_its_gradient_reversed(tiny):
    classifier = AutoModelForSequenceClassification.from_pretrained(tiny.encoder)
    network = TextNetwork(classifier, domains=2).eval()
    pieces = [[np.array([0, word, word + 1, 2])] for word in range(4, 10)]
    labels, domains, rows = np.arange(6) % 2, np.arange(6) // 3, np.arange(6)
    watched = [classifier.classifier.dense.weight, network.added["adversary"][0].weight]

    def gradients(loss):
        return torch.autograd.grad(loss, watched, materialize_grads=True)

    plain = gradients(TextExamples(pieces, labels, np.ones(6)).totals(network, rows)[0])
    opposed = TextExamples(pieces, labels, np.ones(6), None, domains, 0.3).totals(network, rows)[0]
    guesses = network.added["adversary"](network(pieces, None)[1])
    own = gradients(torch.nn.functional.cross_entropy(guesses, torch.tensor(domains)) * 6)
    torch.testing.assert_close(gradients(opposed), (plain[0] - 0.3 * own[0], own[1]))


def test_classes_and_groups_count_as_asked():
    cells = [(0, "a")] * 6 + [(0, "b")] * 2 + [(1, "a")] * 2
    rows = as_dataset(
        [{"id": n, "text": str(n), "label": c, "source": s} for n, (c, s) in enumerate(cells)]
    )

    def totals(of_classes, of_groups):
        head = RowWeighting(class_weights=of_classes, group_weights=of_groups)
        return np.add.reduceat(head.row_weights(rows), [0, 6, 8])

    np.testing.assert_allclose(totals(None, None), [6, 2, 2])
    np.testing.assert_allclose(totals("balanced", None), [3.75, 1.25, 5])
    np.testing.assert_allclose(totals(None, "source"), [4, 4, 2])
    np.testing.assert_allclose(totals([1, 6], "source"), [2, 2, 6])


def test_class_weights_move_a_fine_tune(finetune):
    lopsided = [*finetune, "head.learning_rate=0.003", "trainer.max_epochs=1"]
    cautious, eager = (
        tasklab.run([*lopsided, f"head.class_weights={w}"]) for w in ([9, 1], [1, 9])
    )
    assert cautious.metrics["test"]["recall"] < 0.5 < eager.metrics["test"]["recall"]


def test_extra_features_tell_what_the_encoder_cannot_read(finetune):
    for split, count in (("train", 80), ("test", 30)):
        rows = make_rows(count, count, tilt=1)
        write_jsonl(
            f"{split}.jsonl", [r | {"text": r["text"] + " ?!"[: 2 + r["label"]]} for r in rows]
        )
    beside = ["features=[text,stylometry]", "stylometry.groups=[punctuation]"]
    run = tasklab.run([*finetune, *beside, "head.max_length=8", "head.learning_rate=0.01"])
    assert run.metrics["test"]["accuracy"] > 0.95
    assert predicts_the_same_again(run)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_lora_trains_and_saves_only_adapters_and_new_layers(precision, finetune):
    write_jsonl("train.jsonl", make_rows(120, 0, tilt=12))
    write_jsonl("test.jsonl", make_rows(30, 1, tilt=12))
    lora = ["head.lora_rank=2", f"head.lora_base_precision={precision}", "trainer.max_epochs=4"]
    run = tasklab.run([*finetune, *lora, "head.learning_rate=0.01", "head.batch_size=8"])
    assert run.metrics["test"]["accuracy"] > 0.8
    saved = load_file(run.path / "detector" / "head" / "state" / "added.safetensors")
    assert all("lora_" in n or n.startswith(("classifier.classifier.", "classes")) for n in saved)
    assert all(weights.any() for name, weights in saved.items() if "lora_B" in name)
    assert predicts_the_same_again(run)
