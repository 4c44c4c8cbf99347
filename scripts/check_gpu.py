"""Check tasklab on this machine's GPU, and time it beside the usual ways. It downloads nothing.

    python scripts/check_gpu.py [--tiny]

The models have the real sizes and random weights. Beside tasklab, it needs `accelerate`.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from benchmarks import random_models
from benchmarks.common import timed
from tabulate import tabulate

from tasklab.context import using
from tasklab.data.rows import Row, to_dataset
from tasklab.features.language_models import OneModel
from tasklab.features.lm import Lm
from tasklab.features.sbert import Sbert
from tasklab.heads.transformer import Transformer
from tasklab.models.devices import device, device_name
from tasklab.util.console import quiet_transformers

Timing = tuple[str, str, float, float]
"""The work, the usual way, its seconds, and ours."""
Gap = tuple[str, float, float]
"""What is compared, how far apart the two results are, and how far they may be."""

CPU = {"accelerator": "cpu"}


def cold(work: Any, **trainer: Any) -> tuple[float, Any]:
    with tempfile.TemporaryDirectory() as cache, using(cache_dir=Path(cache), trainer=trainer):
        return timed(work)


def with_trainer(folder: str, texts: list[str], labels: list[int], *, bf16: bool) -> list[float]:
    """The seconds of an epoch under the organisers' recipe, and of predicting."""
    from datasets import Dataset

    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    kept: dict[str, Any] = {}

    def tokenised() -> Any:
        return Dataset.from_dict({**tokenizer(texts, truncation=True), "label": labels})

    def fit() -> None:
        parts = tokenised().train_test_split(0.2, seed=0)
        model = transformers.AutoModelForSequenceClassification.from_pretrained(
            folder, use_kernels=False
        )
        arguments = transformers.TrainingArguments(
            f"{folder}-out", learning_rate=2e-5, weight_decay=0.01, num_train_epochs=1,
            per_device_train_batch_size=16, per_device_eval_batch_size=16, eval_strategy="epoch",
            save_strategy="no", report_to=[], disable_tqdm=True, bf16=bf16,
            use_cpu=device().type == "cpu",
        )  # fmt: skip
        collator = transformers.DataCollatorWithPadding(tokenizer)
        trainer = transformers.Trainer(model, arguments, collator, parts["train"], parts["test"])
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
        kept["trainer"] = trainer

    return [timed(fit)[0], timed(lambda: kept["trainer"].predict(tokenised()))[0]]


def fine_tuning(folder: str, texts: list[str], labels: list[int]) -> Iterator[Timing | Gap]:
    rows = to_dataset([Row(n, *pair) for n, pair in enumerate(zip(texts, labels, strict=True))])
    head = Transformer(folder)
    # The first pass on a device loads its kernels, which is not what is being timed.
    cold(lambda: head.fit(texts[:32], rows.select(range(32))), max_epochs=1)
    ours = [cold(lambda: head.fit(texts, rows), max_epochs=1)[0]]
    with using(memo={}):
        ours.append(cold(lambda: head.predict_proba(texts))[0])
    here, there = (cold(lambda: head.predict_proba(texts[:16]), **on)[1] for on in ({}, CPU))
    yield "roberta-base's probabilities, beside the CPU's", float(np.abs(here - there).max()), 0.03
    head = Transformer(folder)  # Frees the device's memory.
    for bf16 in (False, True):
        if bf16 and device().type == "cuda" and not torch.cuda.is_bf16_supported():
            continue
        usual = with_trainer(folder, texts, labels, bf16=bf16)
        for work, *seconds in zip(("fine-tuning", "prediction"), usual, ours, strict=True):
            yield f"roberta-base {work}", "Trainer with bf16" if bf16 else "Trainer", *seconds


def sbert(folder: str, texts: list[str]) -> Iterator[Timing | Gap]:
    from sentence_transformers import SentenceTransformer, util

    model, extractor = SentenceTransformer(folder, device=str(device())), Sbert(folder)
    model.encode(texts[:64])
    cold(lambda: extractor.transform(texts[:64]))
    ours, found = cold(lambda: extractor.transform(texts))
    yield "SBERT", "encode", timed(lambda: model.encode(texts))[0], ours
    expected = cold(lambda: extractor.transform(texts[:16]), **CPU)[1]
    cosine = float(util.pairwise_cos_sim(found[:16], expected).min())
    yield "1 - cosine of SBERT's vectors and the CPU's", 1 - cosine, 2e-3


def token_statistics(folder: str, texts: list[str]) -> Iterator[Timing | Gap]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, use_kernels=False).to(
        device()
    )
    extractor = Lm(statistics=["log_likelihood", "log_rank", "entropy"], model=folder)

    @torch.inference_mode()
    def unbatched(text: str) -> list[float]:
        tokens = tokenizer(
            text, truncation=True, max_length=OneModel.max_tokens, return_tensors="pt"
        )
        tokens = tokens["input_ids"].to(device())
        logs = model(tokens).logits[0, :-1].log_softmax(dim=1)
        written = logs.gather(1, tokens[0, 1:, None])
        ranks, entropies = (logs > written).sum(dim=1) + 1, -(logs.exp() * logs).sum(dim=1)
        return [float(values.mean()) for values in (written, ranks.log(), entropies)]

    unbatched(texts[0])
    cold(lambda: extractor._measure(texts[:64]))
    usual, exact = timed(lambda: list(map(unbatched, texts)))
    ours, found = cold(lambda: np.array(extractor._measure(texts)))
    yield "token statistics", "an unbatched pass", usual, ours
    yield "token statistics, beside that pass's", float(np.abs(found - exact).max()), 5e-3
    expected = cold(lambda: extractor._measure(texts[:8]), **CPU)[1]
    yield "token statistics, beside the CPU's", float(np.abs(found[:8] - expected).max()), 5e-3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--tiny", action="store_true", help="small models, to try it without a GPU")
    is_tiny = parser.parse_args().tiny
    if device().type == "cpu" and not is_tiny:
        sys.exit("torch sees no GPU. Add --tiny to try the script on the CPU.")
    quiet_transformers()
    texts, labels = random_models.texts(40 if is_tiny else 4000)
    with tempfile.TemporaryDirectory() as scratch, using():
        folders = random_models.write(Path(scratch), is_tiny=is_tiny)
        found = [
            *fine_tuning(folders["roberta"], texts, labels),
            *sbert(folders["minilm"], texts),
            *token_statistics(folders["smollm"], texts[:2000]),
        ]
    timings = [[*row, f"{row[2] / row[3]:.1f}x"] for row in found if len(row) == 4]
    gaps = [[*row, "yes" if row[1] <= row[2] else "NO"] for row in found if len(row) == 3]
    print(f"{device_name()}, torch {torch.__version__}, {len(texts):,} texts\n")
    headers = ["work", "beside", "usual, s", "ours, s", "ratio"]
    print(tabulate(timings, headers, "github", floatfmt=".2f", stralign="right"), end="\n\n")
    print(tabulate(gaps, ["largest difference", "found", "allowed", "agrees"], "github"))
    sys.exit(any(row[-1] == "NO" for row in gaps))


if __name__ == "__main__":
    main()
