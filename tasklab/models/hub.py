"""Models and files from the Hugging Face hub, pinned to a revision and usable offline."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tasklab.context import memoised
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

MODEL = partial(setting, meaning="A name on the Hugging Face hub, or a folder.", shown=True)
REVISION = partial(setting, None, "A commit on the hub. Unset, the one first fetched.", shown=True)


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
        return sum(
            file.stat().st_size for file in self.folder.iterdir() if _has_weights([file.name])
        )


def fetch_model(name: str, revision: str | None, key: str) -> Snapshot:
    """A model by hub name or folder. `key` is the setting to name in a message."""
    # The folds share one answer: a local folder is hashed, and an absent hub is waited for.
    return memoised(("model", str(name), revision), lambda: _fetch_model(name, revision, key))


def _fetch_model(name: str, revision: str | None, key: str) -> Snapshot:
    require(isinstance(name, str) and name, f"{key} must be a hub name or a folder, not {name!r}.")
    folder = Path(name).expanduser()
    # A revision is the hub's, whatever folder of that name happens to be here.
    if folder.is_dir() and revision is None:
        present = [p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file()]
        files = model_files(present)
        require(_has_weights(files), f"{key}: the folder {name} holds no model weights.")
        return Snapshot(folder, digest({f: file_digest(folder / f) for f in files}), is_local=True)
    advice = (
        f"Check the name, set {key} to a local folder, or run `tasklab download` on a machine "
        "with internet that shares TASKLAB_DATA and HF_HOME with this one."
    )
    snapshot = _fetch(name, revision, model_files, f"{key}: cannot get the model {name}", advice)
    weights = _has_weights([path.name for path in snapshot.folder.rglob("*")])
    require(weights, f"{key}: {name} has no PyTorch weights. {advice}")
    return snapshot


def fetch_file(repository: str, file: str, problem: str, advice: str) -> Path:
    snapshot = memoised(
        ("file", repository, file),
        lambda: _fetch(repository, None, lambda _: [file], problem, advice),
    )
    path = snapshot.folder / file
    require(path.exists(), f"{problem}. {advice}")
    return path


def _has_weights(files: list[str]) -> bool:
    return any(file.endswith((".safetensors", ".bin")) for file in files)


def model_files(files: list[str]) -> list[str]:
    """One copy of the weights: repositories often hold the same ones in five formats."""
    files = [file for file in files if not file.startswith((".", *_OTHER_COPIES))]
    forms = {
        file: form
        for form, pattern in reversed(list(enumerate(_WEIGHTS)))
        for file in files
        if re.fullmatch(pattern, Path(file).name)
    }

    def is_preferred(file: str) -> bool:
        return forms[file] == min(forms[f] for f in forms if Path(f).parent == Path(file).parent)

    return [
        file for file in files if file.endswith(_SETTINGS) or (file in forms and is_preferred(file))
    ]


def _fetch(
    repository: str,
    revision: str | None,
    choose: Callable[[list[str]], list[str]],
    problem: str,
    advice: str,
) -> Snapshot:
    from huggingface_hub import model_info, snapshot_download

    pins = data_dir("hub")

    # The hub's cache cannot tell a whole snapshot from an interrupted one, so a pin lists files.
    def pin_file(of_revision: str | None) -> Path:
        return pins / f"{digest([repository, of_revision])}.json"

    pinned = revision
    if pin_file(revision).exists():
        pin = _read_pin(pin_file(revision)) or _twin_of(pin_file(revision), repository, revision)
        if pin and all((pin.folder / file).exists() for file in pin.files):
            return Snapshot(pin.folder, pin.folder.name)
        pinned = pin.folder.name if pin else revision
    try:
        info = model_info(repository, revision=pinned, timeout=_TIMEOUT_SECONDS)
    except Exception as error:  # The HTTP client's errors share no base class with the hub's.
        try:
            folder = Path(
                snapshot_download(
                    repository, revision=pinned, local_files_only=True, allow_patterns="*.json"
                )
            )
        except (OSError, ValueError):
            raise _refusal(error, repository, problem, advice) from error
        say(f"The hub did not answer: using the copy of {repository} in Hugging Face's cache.")
        return Snapshot(folder, folder.name)
    files = choose([sibling.rfilename for sibling in info.siblings or []])
    say(f"Fetching {repository}")
    try:
        folder = Path(snapshot_download(repository, revision=info.sha, allow_patterns=files))
    except Exception as error:
        raise _refusal(error, repository, problem, advice) from error
    for alias in (revision, info.sha):
        write_json(pin_file(alias), {"folder": str(folder), "files": files})
    return Snapshot(folder, folder.name)


def _refusal(error: Exception, repository: str, problem: str, advice: str) -> UserError:
    from huggingface_hub.errors import GatedRepoError

    if isinstance(error, GatedRepoError) or isinstance(error.__cause__, GatedRepoError):
        return UserError(
            f"{problem}: it is gated. Accept its terms at https://huggingface.co/{repository}, "
            "and log in with `hf auth login`, or set HF_TOKEN."
        )
    return UserError(f"{problem} ({first_line(error)}). {advice}")


class _Pin(NamedTuple):
    folder: Path
    files: list[str]


def _read_pin(file: Path) -> _Pin | None:
    try:
        stored = read_json(file)
        return _Pin(Path(stored["folder"]), stored["files"])
    except (ValueError, KeyError, TypeError):
        return None


def _twin_of(damaged: Path, repository: str, revision: str | None) -> _Pin | None:
    """A pin is written under its name and under its commit, so each can stand in for the other."""
    home = f"models--{repository.replace('/', '--')}"
    for file in sorted(damaged.parent.glob("*.json"), key=lambda file: file.stat().st_mtime):
        pin = _read_pin(file)
        if pin and home in pin.folder.parts and revision in (None, pin.folder.name):
            return pin
    return None
