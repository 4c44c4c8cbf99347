"""Models and files from the Hugging Face hub, pinned to a revision and usable offline."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tasklab.context import current, memoised
from tasklab.errors import UserError, first_line, require
from tasklab.util.console import say
from tasklab.util.files import data_dir, file_digest, read_json, write_json
from tasklab.util.hashing import digest
from tasklab.util.settings import setting

_TIMEOUT_SECONDS = 10
_SETTINGS = (".json", ".txt", ".model", ".codes", ".jinja", ".spm")
_OTHER_COPIES = ("onnx/", "openvino/", "coreml/", "original/", "checkpoint-")
# In the order in which transformers prefers them.
_WEIGHTS = (
    r"model\.safetensors",
    r"model(\.safetensors)?-\d+-of-\d+\.safetensors",
    r"pytorch_model\.bin",
    r"pytorch_model-\d+-of-\d+\.bin",
    r".*\.safetensors",
)

SBERT = "sentence-transformers/all-MiniLM-L6-v2"
"""The default sentence encoder. A command can name it here without importing torch."""
MODEL = partial(setting, meaning="A name on the Hugging Face hub, or a folder.", shown=True)
REVISION = partial(
    setting, None, "The model's commit on the hub. If unset, the one first downloaded.", shown=True
)


@dataclass(frozen=True)
class Snapshot:
    folder: Path
    revision: str
    """The hub's commit, or a digest of a local folder's content."""
    is_local: bool = False

    def identity(self) -> dict[str, str]:
        """What identifies the model in a run's hash, where a folder's path has no place."""
        return {"revision": self.revision} | ({"model": "local folder"} if self.is_local else {})

    def weight_bytes(self) -> int:
        return sum(file.stat().st_size for file in self.folder.iterdir() if _is_weights(file))


def fetch_model(name: str, revision: str | None, key: str) -> Snapshot:
    """A model by hub name or folder. `key` is the setting to name in a message."""
    # The folds share one answer: a local folder is hashed, and an absent hub is waited for.
    return memoised(("model", str(name), revision), lambda: _fetch_model(name, revision, key))


def fetched_model(revision: str) -> Snapshot:
    """One that this run has fetched. A saved detector notes only its revision."""
    models = (value for value in current().memo.values() if isinstance(value, Snapshot))
    return next(model for model in models if model.revision == revision)


def _fetch_model(name: str, revision: str | None, key: str) -> Snapshot:
    require(isinstance(name, str) and name, f"{key} must be a hub name or a folder, not {name!r}.")
    folder = Path(name).expanduser()
    # A revision is the hub's, whatever folder of that name happens to be here.
    if folder.is_dir() and revision is None:
        files = local_files(folder)
        require(any(map(_is_weights, files)), f"{key}: the folder {name} holds no model weights.")
        return Snapshot(folder, digest({f: file_digest(folder / f) for f in files}), is_local=True)
    advice = (
        f"Check the name, set {key} to a local folder, or run `tasklab download` on a machine "
        "with internet that shares TASKLAB_DATA and HF_HOME with this one."
    )
    snapshot = _fetch(name, revision, model_files, f"{key}: cannot get the model {name}", advice)
    weights = any(map(_is_weights, snapshot.folder.rglob("*")))
    require(weights, f"{key}: {name} has no PyTorch weights. {advice}")
    return snapshot


def fetch_file(repository: str, file: str, problem: str, advice: str) -> Path:
    path = _fetch(repository, None, lambda _: [file], problem, advice).folder / file
    require(path.exists(), f"{problem}. {advice}")
    return path


def _is_weights(file: str | Path) -> bool:
    return str(file).endswith((".safetensors", ".bin"))


def local_files(folder: Path) -> list[str]:
    return model_files([p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file()])


def model_files(files: list[str]) -> list[str]:
    """One copy of the weights: repositories often hold the same ones in five formats."""
    files = [file for file in files if not file.startswith((".", *_OTHER_COPIES))]
    weights: dict[Path, list[str]] = {}
    for pattern in _WEIGHTS:
        matching = [Path(file) for file in files if re.fullmatch(pattern, Path(file).name)]
        for folder in {file.parent for file in matching} - weights.keys():
            weights[folder] = [file.as_posix() for file in matching if file.parent == folder]
    return [f for f in files if f.endswith(_SETTINGS) or f in weights.get(Path(f).parent, ())]


def _fetch(
    repository: str,
    revision: str | None,
    choose: Callable[[list[str]], list[str]],
    problem: str,
    advice: str,
) -> Snapshot:
    from huggingface_hub import model_info, snapshot_download

    pinned = revision
    if pin := _read_pin(repository, revision):
        folder, files = pin
        if all((folder / file).exists() for file in files):
            return Snapshot(folder, folder.name)
        pinned = folder.name
    download = partial(snapshot_download, repository)
    try:
        info = model_info(repository, revision=pinned, timeout=_TIMEOUT_SECONDS)
    except Exception as error:  # The HTTP client's errors share no base class with the hub's.
        try:
            folder = Path(download(revision=pinned, local_files_only=True, allow_patterns="*.json"))
        except (OSError, ValueError):
            raise _refusal(error, repository, problem, advice) from error
        say(f"The hub did not answer: using the copy of {repository} in Hugging Face's cache.")
        return Snapshot(folder, folder.name)
    files = choose([sibling.rfilename for sibling in info.siblings or []])
    say(f"Fetching {repository}")
    try:
        folder = Path(download(revision=info.sha, allow_patterns=files))
    except Exception as error:
        raise _refusal(error, repository, problem, advice) from error
    for alias in (revision, info.sha):
        write_json(_pin_file(repository, alias), {"folder": str(folder), "files": files})
    return Snapshot(folder, folder.name)


def _refusal(error: Exception, repository: str, problem: str, advice: str) -> UserError:
    from huggingface_hub.errors import GatedRepoError

    if isinstance(error, GatedRepoError) or isinstance(error.__cause__, GatedRepoError):
        return UserError(
            f"{problem}: it is gated. Accept its terms at https://huggingface.co/{repository}, "
            "and log in with `hf auth login`, or set HF_TOKEN."
        )
    return UserError(f"{problem} ({first_line(error)}). {advice}")


def _pin_file(repository: str, revision: str | None) -> Path:
    """The hub's cache cannot tell a whole snapshot from a partial one, so a pin lists files."""
    return data_dir("hub") / f"{digest([repository, revision])}.json"


def _read_pin(repository: str, revision: str | None) -> tuple[Path, list[str]] | None:
    """A pin is written under its name and its commit, so if one is damaged the other stands in."""
    own, home = _pin_file(repository, revision), f"models--{repository.replace('/', '--')}"
    others = sorted(own.parent.glob("*.json"), key=lambda file: file.stat().st_mtime)
    for file in [own, *others] if own.exists() else ():
        with suppress(ValueError, KeyError, TypeError):
            pin = read_json(file)
            folder = Path(pin["folder"])
            if file == own or (home in folder.parts and revision in (None, folder.name)):
                return folder, pin["files"]
    return None
