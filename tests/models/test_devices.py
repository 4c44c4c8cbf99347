"""What differs on a GPU, as far as a CPU can show it."""

import gc
import io
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
import sentencepiece
import torch
import transformers
from helpers import ROOT, make_rows
from tiny_models import small

import tasklab
from tasklab import UserError
from tasklab.context import using
from tasklab.features.encoder import Encoder
from tasklab.features.sbert import Sbert
from tasklab.models import devices, pretrained
from tasklab.models.devices import in_batches
from tasklab.models.engine import TokenScorer
from tasklab.models.hub import fetch_model
from tasklab.models.pretrained import open_pretrained

TEXTS = [row["text"] for row in make_rows(12)]


def test_no_model_takes_kernels_from_the_hub(tiny, monkeypatch):
    asked = []
    monkeypatch.setattr(
        transformers.PreTrainedModel, "set_use_kernels", lambda _, use, *__: asked.append(use)
    )
    transformers.AutoModel.from_pretrained(tiny.encoder)
    assert asked.pop(), "transformers no longer turns them on by itself"
    open_pretrained(transformers.AutoModel, Path(tiny.encoder), "model")
    Sbert(tiny.encoder)._load()
    assert asked == [False, False]


def test_a_granted_gpu_that_torch_cannot_see_is_refused(files, tiny, monkeypatch):
    monkeypatch.setattr(devices, "visible_gpus", list)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(devices, "driver_version", lambda: (12, 4))
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    neural = [*files, *small("sbert", tiny)]
    with pytest.raises(UserError, match=r"CUDA 13.0.*only CUDA 12.4.*TORCH=cu126"):
        tasklab.run(neural)
    assert tasklab.run([*neural, "trainer.accelerator=cpu"]).metrics
    assert tasklab.run([*files, "+experiment=tfidf_svm"]).metrics


def test_cudnn_attention_is_off_once_a_gpu_is_chosen(monkeypatch):
    monkeypatch.setattr(devices, "visible_gpus", lambda: [torch.device("cuda", 0)])
    devices._turn_off_cudnn_attention.cache_clear()
    torch.backends.cuda.enable_cudnn_sdp(True)
    devices.devices()
    assert not torch.backends.cuda.cudnn_sdp_enabled()


def test_a_batch_that_runs_out_of_memory_is_halved():
    sizes = []

    def work(batch, fitting=3):
        sizes.append(len(batch))
        if len(batch) > fitting:
            raise RuntimeError("MPS backend out of memory")
        return [-position for position in batch]

    assert in_batches([5] * 10, 100, work) == [-position for position in range(10)]
    assert sizes == [10, 5, 2, 2, 2, 2, 2]
    with pytest.raises(UserError, match="even one text"):
        in_batches([5] * 10, 100, lambda batch: work(batch, 0))


@pytest.mark.parametrize("experiment", ["sbert", "bert_frozen", "lrr", "roberta"])
def test_a_detector_gives_the_same_scores_with_little_memory(experiment, files, tiny, monkeypatch):
    detector = tasklab.run([*files, *small(experiment, tiny)[:-1], "cv=none"]).detector
    texts, refused = [f"{text} ban" for text in TEXTS], []
    expected = detector.predict_proba(texts)

    def cramped(module, inputs):
        if isinstance(module, torch.nn.Embedding) and inputs[0].ndim == 2 and len(inputs[0]) > 2:
            refused.append(len(inputs[0]))
            raise torch.OutOfMemoryError

    detector.context = {"cache_dir": Path("another")}
    with torch.nn.modules.module.register_module_forward_pre_hook(cramped):
        np.testing.assert_allclose(detector.predict_proba(texts), expected, atol=1e-4)
    assert refused


def test_a_second_pair_of_language_models_replaces_the_first(tiny):
    def read(*names):
        first, *partner = (fetch_model(name, None, "lm") for name in names)
        TokenScorer(first, "lm", *partner).read(TEXTS[:1])
        return [
            weakref.ref(model._network) for model in pretrained._loaded["language model"].values()
        ]

    first = read(tiny.lm, tiny.partner)
    read(tiny.other_lm, tiny.other_lm)
    read(tiny.opened_lm)
    gc.collect()
    assert [model() for model in first] == [None, None]


@pytest.mark.parametrize("experiment", ["sbert", "openai_detector", "roberta"])
def test_tensor_cores_are_used_by_default_as_part_of_the_identity(
    experiment, files, tiny, monkeypatch
):
    overrides = [*files, *small(experiment, tiny)[:-1], "cv=none"]
    exact = tasklab.run(overrides)
    expected = exact.detector.predict_proba(TEXTS)
    monkeypatch.setattr(devices, "has_tensor_cores", lambda: True)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7")  # As in a job that is given a GPU.
    assert tasklab.run(overrides).path != exact.path
    rounded = exact.detector.predict_proba(TEXTS)
    assert 0 < np.abs(rounded - expected).max() < 0.05
    assert len(np.unique(rounded[:, 1])) == len(TEXTS)


def test_a_model_that_was_trained_in_float32_on_purpose_predicts_in_it(files, tiny, monkeypatch):
    run = tasklab.run(
        [*files, *small("roberta", tiny)[:-1], "cv=none", "trainer.precision=32-true"]
    )
    expected = run.detector.predict_proba(TEXTS)
    monkeypatch.setattr(devices, "has_tensor_cores", lambda: True)
    assert (tasklab.load_run(run.path).detector.predict_proba(TEXTS) == expected).all()


@pytest.mark.parametrize("extractor", [Sbert, Encoder])
def test_a_prefix_is_read_before_every_text(extractor, tiny):
    with using():
        plain, prefixed = extractor(tiny.encoder), extractor(tiny.encoder, prefix="ban: ")
        assert not np.allclose(plain.transform(TEXTS), prefixed.transform(TEXTS))
        expected = plain.transform([f"ban: {text}" for text in TEXTS])
        np.testing.assert_allclose(prefixed.transform(TEXTS), expected, atol=1e-5)


def test_a_deberta_with_only_a_sentencepiece_model_is_fine_tuned(files):
    Path("deberta").mkdir()
    special = {
        "pad_piece": "[PAD]",
        "bos_piece": "[CLS]",
        "eos_piece": "[SEP]",
        "unk_piece": "[UNK]",
    }
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TEXTS), model_writer=(pieces := io.BytesIO()), vocab_size=30,
        pad_id=0, bos_id=1, eos_id=2, unk_id=3, minloglevel=2, **special,
    )  # fmt: skip
    Path("deberta/spm.model").write_bytes(pieces.getvalue())
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.DebertaV2Config(vocab_size=40, intermediate_size=16, **sizes)
    transformers.DebertaV2Model(config).save_pretrained("deberta")
    keys = ["head.model=deberta", "trainer.max_epochs=1", "cv=none"]
    run = tasklab.run([*files, "+experiment=roberta", *keys])
    assert len({row["score"] for row in run.predictions("test")}) > 1


@pytest.mark.slow
def test_the_gpu_check_runs_tiny_on_the_cpu_without_wandb_or_gensim():
    code = (
        "import runpy, sys; sys.modules.update(wandb=None, gensim=None); "
        "sys.argv[1:] = ['--tiny']; sys.path.insert(0, 'scripts'); "
        "runpy.run_path('scripts/check_gpu.py', run_name='__main__')"
    )
    output = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
    assert output.count("x |") == 6
