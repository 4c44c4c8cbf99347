"""A small detector that finds passages, and texts for it."""

from unittest import mock

import numpy as np
from helpers import WORDS, write_jsonl

import tasklab


def sentences(count, label, seed=0):
    """Of ten words each. A machine (label 1) favours the odd ones of `WORDS`."""
    random = np.random.default_rng([seed, label])
    odds = np.where(np.arange(len(WORDS)) % 2 == label, 6.0, 1.0)
    words = random.choice(WORDS, (count, 10), p=odds / odds.sum())
    # The capital starts a sentence for the splitter.
    return " ".join(" ".join(["The", *own[1:]]) + "." for own in words)


def passage_rows(count):
    return [
        {"text": sentences(3 + n % 11, n % 2, n), "label": n % 2, "source": f"domain{n // 2 % 4}"}
        for n in range(count)
    ]


def passage_run(folder, encoder, *overrides, rows=None):
    """`+experiment=general_fast` on a tiny `encoder`, trained in a few seconds."""
    write_jsonl(folder / "passages.jsonl", rows or passage_rows(400))
    data = f"dataset=files dataset.train={folder}/passages.jsonl cv=none results_dir={folder}"
    head = f"head.model={encoder} head.max_length=32 head.lora_rank=4 head.learning_rate=0.03"
    recipe = "+experiment=general_fast trainer.max_epochs=3 wandb.mode=disabled"
    # The language of such words is anyone's guess.
    with mock.patch("tasklab.detectors.description.common_languages", return_value=None):
        return tasklab.run([*f"{recipe} {data} {head}".split(), *overrides])
