"""RADAR's policy gradient. test_contracts.py and test_protocol.py cover its detector."""

import numpy as np
import torch
from helpers import as_dataset, make_rows
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from tasklab.context import using
from tasklab.heads import radar
from tasklab.heads.radar import ParaphrasePolicy, clipped_policy_loss


def test_the_policy_is_scored_as_it_was_sampled(tiny):
    network = AutoModelForSeq2SeqLM.from_pretrained(tiny.filler)
    paraphraser = ParaphrasePolicy(
        network, AutoTokenizer.from_pretrained(tiny.filler), "{text}"
    ).train()
    torch.manual_seed(0)
    rollout = paraphraser.sample([" ".join(["ban"] * (1 + 7 * n % 20)) for n in range(200)])
    logs, _ = paraphraser(rollout)
    labels = rollout.tokens.masked_fill(~rollout.written, -100)
    logits = network(**rollout.prompts, labels=labels).logits
    losses = torch.nn.functional.cross_entropy(logits.mT, labels, reduction="none")
    torch.testing.assert_close(-logs, losses[rollout.written], atol=1e-4, rtol=1e-4)


def test_a_ratio_past_the_clip_gains_nothing_more_but_is_still_punished():
    logs = torch.tensor([0.5, 0.5, 0.0], requires_grad=True)
    clipped_policy_loss(logs, torch.zeros(3), torch.tensor([1.0, -1.0, 1.0]), 0.2).backward()
    np.testing.assert_allclose(3 * logs.grad, [0, np.exp(0.5), -1], rtol=1e-6)


def test_the_paraphraser_learns_to_evade_a_detector_that_stands_still(tiny, monkeypatch):
    rows = make_rows(160, tilt=30)
    texts = [row["text"][:23] for row in rows]
    common = {"learning_rate": 0.01, "paraphraser": tiny.filler, "prompt": "{text}"}
    taught = radar.Transformer(tiny.encoder, learning_rate=0.01)
    with using(trainer={"max_epochs": 4}):
        taught.fit(texts, as_dataset(rows))

    def evasion(rate):
        head = radar.Radar(tiny.encoder, **common, paraphraser_learning_rate=rate, patience=9)
        head.learning_rate, head._tokenizer, points = 1e-12, taught._tokenizer, []
        monkeypatch.setattr(head, "_open", lambda *_: taught._network.classifier)
        with using(trainer={"max_epochs": 4}, log=points.append):
            head.fit(texts, as_dataset(rows))
        return points[-1]["evasion"]

    assert evasion(0.02) > evasion(0) + 0.1


def test_the_paraphraser_stays_out_of_float16(tiny):
    network = AutoModelForSeq2SeqLM.from_pretrained(tiny.filler)
    # As in T5, whose feed-forward layers give more than float16 holds.
    network.encoder.block[0].layer[1].DenseReluDense.wo.weight.data *= 1e7
    paraphraser = ParaphrasePolicy(
        network, AutoTokenizer.from_pretrained(tiny.filler), "{text}"
    ).train()
    with torch.autocast("cpu", torch.float16):
        rollout = paraphraser.sample(["ban den fin", "gon kun"])
        logs, _ = paraphraser(rollout)
    assert torch.equal(logs, paraphraser(rollout)[0])
