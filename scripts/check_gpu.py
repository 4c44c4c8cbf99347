"""Check tasklab on this machine's GPU, and time it beside the usual ways. It downloads nothing.

    python scripts/check_gpu.py [--tiny]

The models have the real sizes and random weights. Beside tasklab, it needs `accelerate`.
The shipped `general` is checked too if its models are on this machine. What is skipped is named.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import torch
import transformers
from benchmarks import random_models
from benchmarks.common import timed
from tabulate import tabulate

import tasklab
from tasklab.context import using
from tasklab.data.rows import Row, to_dataset
from tasklab.features.lm import Lm
from tasklab.features.pretrained import BASE, OneModel
from tasklab.features.profile import Profile
from tasklab.features.sbert import Sbert
from tasklab.heads.passage_tagger import PassageTagger
from tasklab.heads.radar import Radar
from tasklab.heads.transformer import Transformer
from tasklab.models.devices import device, device_name, visible_gpus
from tasklab.models.hub import fetch_model
from tasklab.models.writer import Decoding, Writer
from tasklab.util.console import quiet_transformers, say
from tasklab.util.files import json_lines, write_text

Timing = tuple[str, str, float, float]
"""The work, the usual way, its seconds, and ours."""
Gap = tuple[str, float, float]
"""What is compared, how far apart the two results are, and how far they may be."""

CPU = {"accelerator": "cpu"}
_SPARE_BYTES = 512 << 20


def cold(work: Any, **trainer: Any) -> tuple[float, Any]:
    with tempfile.TemporaryDirectory() as cache, using(cache_dir=Path(cache), trainer=trainer):
        return timed(work)


def on_both(work: Any) -> list[np.ndarray]:
    """What it gives on this device, and on the CPU."""
    with using(memo={}):
        here = np.array(cold(work)[1])
    with using(memo={}):
        return [here, np.array(cold(work, **CPU)[1])]


def as_rows(texts: list[str], labels: list[int]) -> Any:
    return to_dataset([Row(n, *pair) for n, pair in enumerate(zip(texts, labels, strict=True))])


def with_trainer(folder: str, texts: list[str], labels: list[int], *, bf16: bool) -> list[float]:
    """The seconds of an epoch under the organisers' recipe, and of predicting."""
    from datasets import Dataset

    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    fitted: dict[str, Any] = {}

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
        fitted["trainer"] = trainer

    return [timed(fit)[0], timed(lambda: fitted["trainer"].predict(tokenised()))[0]]


def fine_tuning(folder: str, texts: list[str], labels: list[int]) -> Iterator[Timing | Gap]:
    rows = as_rows(texts, labels)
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
    ours, vectors = cold(lambda: extractor.transform(texts))
    yield "SBERT", "encode", timed(lambda: model.encode(texts))[0], ours
    expected = cold(lambda: extractor.transform(texts[:16]), **CPU)[1]
    cosine = float(util.pairwise_cos_sim(vectors[:16], expected).min())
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
    ours, values = cold(lambda: np.array(extractor._measure(texts)))
    yield "token statistics", "an unbatched pass", usual, ours
    yield "token statistics, beside that pass's", float(np.abs(values - exact).max()), 5e-3
    expected = cold(lambda: extractor._measure(texts[:8]), **CPU)[1]
    yield "token statistics, beside the CPU's", float(np.abs(values[:8] - expected).max()), 5e-3


def model_pair(folders: dict[str, str], texts: list[str]) -> Iterator[Gap]:
    pair = {"model": folders["smollm"], "partner": folders["partner"]}
    here, there = on_both(lambda: Lm(statistics=["binoculars"], **pair)._measure(texts))
    yield "Binoculars, beside the CPU's", float(np.abs(here - there).max()), 5e-3
    # The mean, since one token that crosses a bin's edge moves a feature by a whole step.
    here, there = on_both(lambda: Profile(**pair).transform(texts))
    yield "the profile, beside the CPU's (mean)", float(np.abs(here - there).mean()), 5e-3


def shipped_general() -> Iterator[Gap]:
    paragraphs = (Path(__file__).parents[1] / "docs" / "documents.md").read_text("utf-8")
    texts = sorted(paragraphs.split("\n\n"), key=len)[-8:]
    try:
        for model in (BASE, PassageTagger.model):
            fetch_model(model, None, "general")
    except tasklab.UserError:
        say("Skipped the shipped `general`: its two models are not on this machine.")
        return
    # Opening it also checks its scores on its own probe texts.
    here, there = on_both(lambda: tasklab.load_run("general").detector.predict_proba(texts))
    yield "general's scores, beside the CPU's", float(np.abs(here - there).max()), 0.03


@torch.inference_mode()
def generation(folder: str, texts: list[str]) -> Iterator[Gap]:
    """Rounding may tip a greedy choice, so each token need only be nearly the CPU's best."""
    writer = Writer(fetch_model(folder, None, "model"), "model")
    prompts = [writer.encode(text, as_chat=False)[: 5 + 7 * n] for n, text in enumerate(texts)]
    decoding = Decoding(max_tokens=32, temperature=0)
    replies = cold(lambda: writer.write(prompts, range(len(prompts)), decoding))[1]
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, use_kernels=False)
    shortfalls = []
    for prompt, reply in zip(prompts, replies, strict=True):
        tokens = torch.tensor(prompt + writer.encode(reply.text, as_chat=False))
        logits = model(tokens[None]).logits[0, len(prompt) - 1 : -1]
        written = logits.gather(1, tokens[len(prompt) :, None])[:, 0]
        shortfalls.append((logits.amax(dim=1) - written).max())
    yield "a generated token's logit, below the CPU's best", float(np.max(shortfalls)), 0.25


def radar(folders: dict[str, str], texts: list[str], labels: list[int]) -> Iterator[Gap]:
    # GPUs before Ampere train in float16, in which T5 overflows.
    for precision in ("auto", "16-mixed") if device().type == "cuda" else ("auto",):
        head = Radar(folders["roberta"], max_length=32, paraphraser=folders["t5"])
        cold(partial(head.fit, texts, as_rows(texts, labels)), max_epochs=1, precision=precision)
        here, there = on_both(partial(head.predict_proba, texts[:16]))
        work = f"RADAR's probabilities (precision {precision}), beside the CPU's"
        yield work, float(np.abs(here - there).max()), 0.03


def two_devices(folder: str, texts: list[str], labels: list[int]) -> Iterator[Gap]:
    """As a command, since Lightning starts the second process by running that again."""
    if device().type != "cpu" and len(visible_gpus()) < 2:
        say("Skipped DDP: it needs two GPUs.")
        return
    place = Path(folder).with_name("ddp")
    rows = [{"text": text, "label": label} for text, label in zip(texts, labels, strict=True)]
    write_text(place / "train.jsonl", json_lines(rows))
    keys = "+experiment=roberta dataset=files dataset.train=train.jsonl dataset.test_share=0.25 "
    keys += "cv=none wandb.mode=disabled cache_dir=cache trainer.max_epochs=1 trainer.devices=2"
    command = [sys.executable, "-m", "tasklab", *keys.split(), f"head.model={folder}"]
    subprocess.run(command, cwd=place, check=True, stdout=sys.stderr)
    run = tasklab.load_run(next((place / "results" / "runs").glob("[!.]*")))
    scored = run.predictions("test")[:16]
    there = cold(lambda: run.detector.predict([texts[row["id"]] for row in scored]), **CPU)[1]
    gaps = [abs(a["score"] - b["score"]) for a, b in zip(scored, there, strict=True)]
    yield "a DDP run's scores, beside its saved detector's on the CPU", float(np.max(gaps)), 0.03


def best_gpu(folders: dict[str, str], texts: list[str]) -> Iterator[Gap]:
    """Its recipe for each subtask, with smaller models."""
    pair = f"lm.model={folders['smollm']} lm.partner={folders['partner']} lm.precision=auto"
    keys = f"+experiment=best_gpu {pair} +head.model={folders['roberta']} cv=none "
    keys += f"trainer.max_epochs=1 wandb.mode=disabled results_dir={folders['roberta']}-runs "
    keys += f"cache_dir={folders['roberta']}-cache dataset=files"
    boundaries = f"dataset.boundary=true augment.continuers=[{folders['smollm']}]"
    for subtask, labels, own in (("A", 2, ""), ("B", 3, ""), ("C", 8, boundaries)):
        rows = [
            {"text": text[:600], "label": n % labels, "source": f"domain {n // 8 % 2}"}
            for n, text in enumerate(texts)
        ]
        detector = tasklab.run([*keys.split(), *own.split()], train=rows).path
        here, there = on_both(partial(scores_of, detector, texts[:4]))
        yield f"best_gpu on {subtask}, beside the CPU's", float(np.abs(here - there).max()), 0.05


def scores_of(run: Path, texts: list[str]) -> list[float]:
    return [row["score"] for row in tasklab.load_run(run).detector.predict(texts, judge_all=True)]


def full_memory(folder: str, texts: list[str]) -> Iterator[Gap]:
    """Batches are sized for the whole GPU, so with most of it taken they must shrink."""
    if device().type != "cuda":
        say("Skipped full memory: it needs CUDA.")
        return
    extractor = Lm(statistics=["log_likelihood"], model=folder)
    roomy = cold(lambda: np.array(extractor._measure(texts)))[1]
    torch.cuda.empty_cache()
    free, _ = torch.cuda.mem_get_info(device())
    taken = torch.empty(max(0, free - _SPARE_BYTES), dtype=torch.uint8, device=device())
    before = torch.cuda.memory_stats(device())["num_ooms"]
    cramped = cold(lambda: np.array(extractor._measure(texts)))[1]
    failures = torch.cuda.memory_stats(device())["num_ooms"] - before
    del taken
    work = f"token statistics, after running out of memory {failures} times"
    yield work, float(np.abs(cramped - roomy).max()), 5e-3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--tiny", action="store_true", help="small models, to try it without a GPU")
    is_tiny = parser.parse_args().tiny
    if device().type == "cpu" and not is_tiny:
        sys.exit("torch sees no GPU. Add --tiny to try the script on the CPU.")
    huggingface_hub.constants.HF_HUB_OFFLINE = True
    os.environ["TASKLAB_CPU_BFLOAT16"] = "0"  # The CPU is the reference.
    quiet_transformers()
    texts, labels = random_models.texts(40 if is_tiny else 4000)
    with tempfile.TemporaryDirectory() as scratch, using():
        folders = random_models.write(Path(scratch), is_tiny=is_tiny)
        results = [
            *fine_tuning(folders["roberta"], texts, labels),
            *sbert(folders["minilm"], texts),
            *token_statistics(folders["smollm"], texts[:2000]),
            *model_pair(folders, texts[:8]),
            *([] if is_tiny else shipped_general()),
            *generation(folders["smollm"], texts[:16]),
            *radar(folders, texts[:64], labels[:64]),
            *best_gpu(folders, texts[:40]),
            *two_devices(folders["roberta"], texts[:400], labels[:400]),
            *full_memory(folders["smollm"], texts[:2000]),
        ]
    timings = [[*row, f"{row[2] / row[3]:.1f}x"] for row in results if len(row) == 4]
    gaps = [[*row, "yes" if row[1] <= row[2] else "NO"] for row in results if len(row) == 3]
    print(f"{device_name()}, torch {torch.__version__}, {len(texts):,} texts\n")
    headers = ["work", "beside", "usual, s", "ours, s", "ratio"]
    print(tabulate(timings, headers, "github", floatfmt=".2f", stralign="right"), end="\n\n")
    print(tabulate(gaps, ["largest difference", "measured", "allowed", "agrees"], "github"))
    sys.exit(any(row[-1] == "NO" for row in gaps))


if __name__ == "__main__":
    main()
