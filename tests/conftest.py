import gc
import os
import subprocess
import sys
from copy import deepcopy
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import make_rows, write_jsonl
from hypothesis import HealthCheck, settings

import tasklab
from tasklab.evaluation.metrics import RESAMPLES

# Now, because the hub's client reads it once, when a test module first imports it.
os.environ["HF_HUB_OFFLINE"] = "1"
# So that scores are the same on every CPU. Tests of the default ask for `cpu_default`.
os.environ["TASKLAB_CPU_BFLOAT16"] = "0"

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"hub_model", "cluster", "real_data"}.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    gc.set_threshold(50_000)


def pytest_runtest_setup():
    # The libraries hold millions of objects, which every full collection would walk again.
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def quicker():
    """Most of a small experiment's time goes to work that is the same in every test."""
    from tasklab.evaluation import metrics, shortcuts
    from tasklab.experiment import configs

    compose, guess, guesses = configs.compose, shortcuts.guess, {}
    once = cache(lambda name, words: compose(name, list(words)))

    def composed(name, words):
        has_own_configs = any(word.startswith("hydra.searchpath") for word in words)
        return compose(name, words) if has_own_configs else deepcopy(once(name, tuple(words)))

    def guessed(*arrays):
        if (key := tuple((one.shape, one.tobytes()) for one in arrays)) not in guesses:
            guesses[key] = guess(*arrays)
        return guesses[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(configs, "compose", composed)
        patch.setattr(shortcuts, "guess", guessed)
        patch.setattr(metrics, "RESAMPLES", 100)  # A test of the bounds asks for `all_resamples`.
        patch.setattr(os, "fsync", lambda _: None)
        yield


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """An empty folder and cache for each test, and no way out to W&B."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in [name for name in os.environ if name.startswith("WANDB_")]:
        monkeypatch.delenv(name)
    variables = {
        "TASKLAB_CACHE": tmp_path / "cache",
        "TASKLAB_DATA": tmp_path / "downloads",
        "PYTHONPATH": os.pathsep.join(
            filter(None, [str(Path(__file__).parent), os.getenv("PYTHONPATH")])
        ),
        "NETRC": tmp_path / "no-netrc",
        "WANDB_MODE": "disabled",
        "WANDB_ERROR_REPORTING": "false",
        "WANDB_X_DISABLE_STATS": "true",
        "WANDB_X_DISABLE_META": "true",
        **{f"WANDB_{kind}_DIR": tmp_path / "wandb-home" for kind in ("CONFIG", "CACHE", "DATA")},
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))


@pytest.fixture
def all_resamples(monkeypatch):
    monkeypatch.setattr("tasklab.evaluation.metrics.RESAMPLES", RESAMPLES)


@pytest.fixture
def cpu_default(monkeypatch):
    """bfloat16, if this CPU has it."""
    monkeypatch.delenv("TASKLAB_CPU_BFLOAT16")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("TASKLAB_TEST_DATA")
    if not folder:
        pytest.skip("TASKLAB_TEST_DATA does not name a folder of real data")
    return Path(folder)


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A real RoBERTa, small and untrained, over the words of `make_rows`."""
    import torch
    from helpers import WORDS
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast, RobertaConfig, RobertaModel

    folder = tmp_path_factory.mktemp("models") / "tiny-roberta"
    vocabulary = {word: row for row, word in enumerate(["<s>", "<pad>", "</s>", "<unk>", *WORDS])}
    words = Tokenizer(models.WordLevel(vocabulary, unk_token="<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", unk_token="<unk>", model_max_length=512
    ).save_pretrained(folder)
    torch.manual_seed(0)
    config = RobertaConfig(
        vocab_size=len(vocabulary),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
        max_position_embeddings=514,
        initializer_range=0.1,
    )
    RobertaModel(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny(tmp_path_factory, tiny_model):
    """The folders of a small model of each kind."""
    import tiny_models

    folder = tmp_path_factory.mktemp("models")
    return SimpleNamespace(
        encoder=str(tiny_model),
        lm=tiny_models.causal(folder / "lm"),
        opened_lm=tiny_models.causal(folder / "opened", start_token=True),
        partner=tiny_models.causal(folder / "partner", seed=1),
        other_lm=tiny_models.causal(folder / "other", "gpt2", extra=["ban den"]),
        talker=tiny_models.talker(folder / "talker"),
        filler=tiny_models.filler(folder / "filler"),
        classifier=tiny_models.classifier(folder / "classifier", tiny_model),
    )


@pytest.fixture(scope="session")
def hub_model():
    """The folder of a real model. Another process fetches it, since this one is kept offline."""
    code = (
        "import sys; from tasklab.models.hub import fetch_model; "
        "print(fetch_model(sys.argv[1], None, 'model').folder)"
    )

    @cache
    def fetch(name):
        online = os.environ | {"HF_HUB_OFFLINE": "0"}
        command = [sys.executable, "-c", code, name]
        return subprocess.check_output(command, env=online, text=True).strip()

    return fetch


@pytest.fixture
def onednn(monkeypatch):
    """Take the path of processors with AVX-512, which gives the same numbers on any x86."""
    import torch

    if not torch.backends.mkl.is_available():
        pytest.skip("oneDNN is used only on x86")
    from tasklab.models import onednn

    monkeypatch.setattr(onednn, "is_quicker", lambda: True)
    onednn.is_usable.cache_clear()
    yield
    onednn.is_usable.cache_clear()


@pytest.fixture
def files():
    """Overrides for a small dataset that can be learnt, in the current folder."""
    for seed, (split, count) in enumerate({"train": 80, "dev": 20, "test": 30}.items()):
        write_jsonl(f"{split}.jsonl", make_rows(count, seed))
    return ["dataset=files", *(f"dataset.{s}={s}.jsonl" for s in ("train", "dev", "test"))]


@pytest.fixture
def quick_run(files):
    """Run an experiment with real but instant components."""
    from parts import Logistic, WordShares

    def run(*overrides, features=None, head=None):
        dataset = [] if any(word.startswith("dataset=") for word in overrides) else files
        return tasklab.run(
            [*dataset, *overrides], features=features or WordShares(), head=head or Logistic()
        )

    return run


@pytest.fixture
def cli(monkeypatch, capsys):
    """The command line in this process. Returns what it printed, or its error message."""
    from tasklab.__main__ import main

    def call(*arguments, fails=False):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["tasklab", *map(str, arguments)])
        if fails:
            with pytest.raises(SystemExit) as stop:
                main()
            assert stop.value.code
            return str(stop.value.code)
        main()
        return capsys.readouterr().out

    return call
