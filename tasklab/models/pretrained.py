"""Opening a Hugging Face model, and finding the same one again from a saved detector."""

import shutil
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from tasklab.context import remember
from tasklab.errors import UserError, first_line, require
from tasklab.models.hub import Snapshot, fetch_model, model_files
from tasklab.util.console import quiet_transformers
from tasklab.util.files import atomic, read_json, write_json
from tasklab.util.settings import setting, whole

# Otherwise, on a GPU, transformers fetches native code from the hub, which no record would show.
NO_KERNELS = {"use_kernels": False}
MAX_LENGTH = partial(
    setting, meaning="The most tokens that the model reads at once.", rule=whole(4)
)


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

    return remember(("config", snapshot), lambda: open_pretrained(AutoConfig, snapshot.folder, key))


def tokenizer_of(snapshot: Snapshot, key: str) -> Any:
    from transformers import AutoTokenizer

    # A text that spells out `</s>` is still text.
    return remember(
        ("tokenizer", snapshot),
        lambda: open_pretrained(AutoTokenizer, snapshot.folder, key, split_special_tokens=True),
    )


def special_tokens(tokenizer: Any) -> tuple[list[int], list[int]]:
    """Those that go before a text, and those that go after it."""
    sample = tokenizer("a", return_special_tokens_mask=True)
    text = np.flatnonzero(np.array(sample["special_tokens_mask"]) == 0)
    return sample["input_ids"][: text[0]], sample["input_ids"][text[-1] + 1 :]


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


def keep(snapshot: Snapshot, folder: Path) -> None:
    """Note the revision. Another machine cannot fetch a local folder, so that is copied."""
    if not snapshot.is_local:
        write_json(folder / "hub.json", {"revision": snapshot.revision})
        return
    present = snapshot.folder.rglob("*")
    for file in model_files([path.relative_to(snapshot.folder).as_posix() for path in present]):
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


def kept(name: str, folder: Path, key: str) -> Snapshot:
    """What `keep` wrote into `folder`."""
    if (folder / "model").is_dir():
        require(not any(folder.rglob("*.bin")), f"{folder} holds a pickle, which is never opened.")
        return fetch_model(str(folder / "model"), None, key)
    return fetch_model(name, read_json(folder / "hub.json")["revision"], key)
