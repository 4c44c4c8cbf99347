"""Opening a Hugging Face model, holding it in memory, and saving it with a detector."""

import gc
import shutil
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import nn

from tasklab.cache import TextCache
from tasklab.context import memoised
from tasklab.contracts import Tokens
from tasklab.errors import UserError, first_line, require
from tasklab.models import onednn
from tasklab.models.devices import device, is_out_of_memory, reuse_freed_memory, shard_size
from tasklab.models.hub import Snapshot, fetch_model, local_files
from tasklab.util.console import quiet_transformers
from tasklab.util.files import atomic, read_json, write_json
from tasklab.util.settings import choice, setting, whole

# Otherwise, on a GPU, transformers fetches native code from the hub, which no record would show.
NO_KERNELS = {"use_kernels": False}
MAX_LENGTH = partial(
    setting, meaning="The most tokens that the encoder reads at once.", rule=whole(4)
)

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16}
PRECISION = partial(
    setting,
    "auto",
    "The model's [precision](experiments.md#precision).",
    choice("auto", *PRECISIONS),
    shown=True,
)
# Of each role: a pair of language models, or an encoder and an attack's model.
_MOST_LOADED = 2
_CPU_SHARD = 16
_TOKENISED_AT_ONCE = 256

Value = TypeVar("Value")
_loaded: dict[str, dict[Hashable, Any]] = defaultdict(dict)


def open_pretrained(auto_class: Any, folder: Path, key: str, **options: Any) -> Any:
    """`key` is the setting to name in a message."""
    quiet_transformers()
    if auto_class.__name__.startswith("AutoModel"):
        options |= NO_KERNELS
    try:
        return auto_class.from_pretrained(
            folder, local_files_only=True, trust_remote_code=False, **options
        )
    except (OSError, ValueError) as error:
        raise UserError(f"{key}: cannot load the model ({first_line(error)}).") from error


def config_of(snapshot: Snapshot, key: str) -> Any:
    from transformers import AutoConfig

    return memoised(("config", snapshot), lambda: open_pretrained(AutoConfig, snapshot.folder, key))


def tokenizer_of(snapshot: Snapshot, key: str) -> Any:
    from transformers import AutoTokenizer

    # A text that spells out `</s>` is still text.
    return memoised(
        ("tokenizer", snapshot),
        lambda: open_pretrained(AutoTokenizer, snapshot.folder, key, split_special_tokens=True),
    )


def special_tokens(tokenizer: Any) -> tuple[list[int], list[int]]:
    """Those that go before a text, and those that go after it."""
    sample = tokenizer("a", return_special_tokens_mask=True)
    text = np.flatnonzero(np.array(sample["special_tokens_mask"]) == 0)
    return sample["input_ids"][: text[0]], sample["input_ids"][text[-1] + 1 :]


def tokenised(tokenizer: Any, texts: Iterable[str]) -> Iterator[Tokens]:
    """Without special tokens. Blocks of texts use every core, and bound the memory."""
    remaining = iter(texts)
    while block := list(islice(remaining, _TOKENISED_AT_ONCE)):
        encoded = tokenizer(block, add_special_tokens=False, return_offsets_mapping=True)
        for ids, offsets in zip(encoded["input_ids"], encoded["offset_mapping"], strict=True):
            ends = np.fromiter(chain.from_iterable(offsets), np.int32, 2 * len(ids))
            yield Tokens(ends.reshape(-1, 2), np.array(ids, np.int32))


def class_layer(classifier: Any) -> nn.Linear:
    layers = (layer for layer in classifier.modules() if isinstance(layer, nn.Linear))
    return [layer for layer in layers if layer.out_features == classifier.config.num_labels][-1]


def check_length(snapshot: Snapshot, length: int, node: str) -> None:
    """`node` is the config node whose `model` and `max_length` these are."""
    limit = min(
        tokenizer_of(snapshot, f"{node}.model").model_max_length,
        getattr(config_of(snapshot, f"{node}.model"), "max_position_embeddings", length),
    )
    require(
        length <= limit,
        f"{node}.max_length is {length}, but the model reads at most {limit} tokens. Set "
        f"{node}.max_length={limit}.",
    )


def save_snapshot(snapshot: Snapshot, folder: Path) -> None:
    """Note the revision. Another machine cannot fetch a local folder, so that is copied."""
    if not snapshot.is_local:
        write_json(folder / "hub.json", {"revision": snapshot.revision})
        return
    for file in local_files(snapshot.folder):
        (folder / "model" / file).parent.mkdir(parents=True, exist_ok=True)
        copy = _repack if file.endswith((".bin", ".bin.index.json")) else shutil.copyfile
        copy(snapshot.folder / file, folder / "model" / file)


def _repack(source: Path, target: Path) -> None:
    """A `pytorch_model.bin` is a pickle, and a run holds none."""
    from safetensors.torch import save_file

    def renamed(name: str) -> str:
        return name.replace("pytorch_model", "model").replace(".bin", ".safetensors")

    target = target.with_name(renamed(target.name))
    if source.suffix == ".json":
        index = read_json(source)
        shards = {name: renamed(shard) for name, shard in index["weight_map"].items()}
        write_json(target, index | {"weight_map": shards})
    else:
        weights = torch.load(source, "cpu", weights_only=True)
        # The copies untie weights that share their memory, which safetensors refuses.
        untied = {name: values.contiguous().clone() for name, values in weights.items()}
        with atomic(target) as draft:
            save_file(untied, draft, {"format": "pt"})


def load_snapshot(name: str, folder: Path, key: str) -> Snapshot:
    """What `save_snapshot` wrote into `folder`."""
    if (folder / "model").is_dir():
        require(not any(folder.rglob("*.bin")), f"{folder} holds a pickle, which is never opened.")
        return fetch_model(str(folder / "model"), None, key)
    return fetch_model(name, read_json(folder / "hub.json")["revision"], key)


def cached_model(identity: Hashable, load: Callable[[], Value], role: str = "other") -> Value:
    """What `load` returns. The two of its role that were used last stay in memory."""
    models, key = _loaded[role], (identity, device())
    if key not in models:
        if len(models) >= _MOST_LOADED:
            del models[next(iter(models))]
            gc.collect()  # Before the next is loaded: a model's parts refer to each other.
        reuse_freed_memory()
        # Building a model draws random numbers, and a warm cache builds none.
        with torch.random.fork_rng(devices=[]):
            models[key] = load()
    model: Value = models.pop(key)
    models[key] = model
    return model


def placed(model: Any, key: str, on: torch.device | None = None) -> Any:
    try:
        return model.to(on or device())
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise UserError(
            f"{key}: the model does not fit in the GPU's memory. Use a smaller one or "
            "precision=bfloat16. With trainer.devices=2, a pair of models takes a card each."
        ) from error


@dataclass(frozen=True)
class FrozenModel:
    """A model that is only run. Its parts are loaded when they are first needed."""

    model: Snapshot
    key: str
    """The setting to name in messages."""

    @cached_property
    def config(self) -> Any:
        return config_of(self.model, self.key)

    @cached_property
    def tokenizer(self) -> Any:
        return tokenizer_of(self.model, self.key)

    @property
    def is_causal(self) -> bool:
        """transformers can make a decoder of BERT too, but it was not trained as one."""
        from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, MODEL_FOR_MASKED_LM_MAPPING

        kind, config = type(self.config), self.config
        is_decoder = kind not in MODEL_FOR_MASKED_LM_MAPPING or getattr(config, "is_decoder", False)
        return kind in MODEL_FOR_CAUSAL_LM_MAPPING and is_decoder and not config.is_encoder_decoder

    def cached(
        self,
        kind: str,
        settings: Any,
        texts: Sequence[str],
        write: Callable[[list[str]], Iterable[Value]],
    ) -> list[Value]:
        """What it writes for each text. `settings` must cover all else that decides that."""
        cache = TextCache(
            kind, [self.model.revision, settings, device().type], shard_size(_CPU_SHARD)
        )
        return cache.get_encrypted(texts, write)

    def network(self, auto_class: str, precision: str | None = None) -> Any:
        """Without a `precision` it is a model that writes, which on a GPU keeps its own."""
        identity = auto_class, self.model, precision
        return cached_model(identity, lambda: self.load(auto_class, precision, device()))

    def load(self, auto_class: str, precision: str | None, on: torch.device) -> Any:
        import transformers

        dtype = torch.bfloat16 if precision == "bfloat16" else torch.float32
        # Writing multiplies a few rows at a time, for which packed weights are slower.
        packs = precision is not None and on.type == "cpu" and onednn.is_usable(dtype)
        as_saved = packs or not (precision or on.type == "cpu")
        options = {"dtype": "auto" if as_saved else dtype, "output_loading_info": True}
        auto = getattr(transformers, auto_class)
        model, loading = open_pretrained(auto, self.model.folder, self.key, **options)
        # A bare encoder's pooler is often left out of its files, and its result is not used.
        missing = sorted(name for name in loading["missing_keys"] if not name.startswith("pooler."))
        require(
            not missing,
            f"{self.key}: the model lacks weights ({', '.join(missing[:3])}), which would be "
            "random. Name one that was trained for this use.",
        )
        model.eval().requires_grad_(False)
        output = (
            class_layer(model) if "Classification" in auto_class else model.get_output_embeddings()
        )
        if packs:
            onednn.pack_linear_layers(model, dtype, output)
            return model.float()
        if dtype != torch.float32 and output is not None:
            # It stays in float32: bfloat16 would tie many ranks, or many texts' scores.
            output.weight = nn.Parameter(output.weight, requires_grad=False)  # Unties it.
            output.float().register_forward_pre_hook(lambda _, inputs: inputs[0].float())
        onednn.use_fast_linear(model)
        return placed(model, self.key, on)
