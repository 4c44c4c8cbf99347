"""gdown and huggingface_hub themselves, against stand-ins for their hosts on loopback."""

import hashlib
import io
import json
import os
import shutil
import zipfile
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from helpers import finish, records, serve, start, write_track

from tasklab import UserError
from tasklab.benchmarks.semeval.dataset import SemEval
from tasklab.benchmarks.semeval.download import DRIVE_FOLDERS
from tasklab.experiment.identity import describe_data
from tasklab.models.hub import fetch_model
from tasklab.util.files import write_json
from tasklab.util.hashing import digest

QUOTA_PAGE = b'<p class="uc-error-subcaption">Too many users have downloaded this file.</p>'
HTML = {"Content-Type": "text/html"}


@pytest.fixture
def drive(monkeypatch):
    """Serves a track as Google Drive does. `fault` may replace the answer for the dev file."""
    write_track("subtask_a", "published")
    files = {f"{n:030}": path for n, path in enumerate(Path("published").glob("*/*"))}
    state = {"fault": None, "requests": 0}

    def respond(path):
        state["requests"] += 1
        (wanted,) = parse_qs(urlsplit(path).query)["id"]
        if path.startswith("/embeddedfolderview"):
            links = "".join(
                f'<a href="https://drive.google.com/file/d/{file_id}/view">{file.name}</a>'
                for file_id, file in files.items()
                if DRIVE_FOLDERS[file.parent.name] == wanted
            )
            return 200, HTML, f"<title>folder</title>{links}".encode()
        file = files[wanted]
        headers = {
            "Content-Type": "application/octet-stream",
            "Content-Disposition": f'attachment; filename="{file.name}"',
        }
        if state["fault"] and "dev" in file.name:
            return state["fault"](headers, file.read_bytes())
        return 200, headers, file.read_bytes()

    with serve(respond) as address:
        state["address"] = address
        send = requests.adapters.HTTPAdapter.send

        def send_to_loopback(adapter, request, **options):
            request = request.copy()
            request.url = state["address"] + request.path_url
            return send(adapter, request, **options | {"proxies": {}})

        monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send_to_loopback)
        yield state


def downloaded():
    return sorted(p.name for p in Path("downloads/semeval").glob("*/*") if p.suffix != ".lock")


def test_a_track_is_downloaded_once(drive, cli, tiny_model):
    assert "needs no network" in cli("download", "subtask_a", f"sbert.model={tiny_model}")
    made = drive["requests"]
    cached = describe_data(SemEval("subtask_a").load())
    assert drive["requests"] == made
    assert cached.splits == describe_data(SemEval("subtask_a", "published").load()).splits


def first_line_only(headers, body):
    return 200, headers | {"Content-Length": len(body)}, body.splitlines(keepends=True)[0]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda headers, body: (200, HTML, QUOTA_PAGE), "quota"),
        (lambda headers, body: (200, headers, QUOTA_PAGE), "not JSON Lines"),
        (lambda headers, body: (200, headers, body[:-40]), "cut off"),
        (first_line_only, "cut off"),
    ],
    ids=["quota page", "page as a file", "short file", "dropped connection"],
)
def test_a_failed_download_leaves_nothing_and_says_what_to_do(drive, fault, reason):
    drive["fault"] = fault
    with pytest.raises(UserError, match=reason) as error:
        SemEval("subtask_a").load()
    assert DRIVE_FOLDERS["SubtaskA"] in str(error.value)
    assert str(Path("downloads/semeval/SubtaskA/subtaskA_dev_monolingual.jsonl")) in str(
        error.value
    )
    assert downloaded() == ["subtaskA_train_monolingual.jsonl"]
    drive["fault"] = None
    assert len(SemEval("subtask_a").load().splits["dev"]) == 18


def test_no_network(drive):
    with serve(None) as closed:
        drive["address"] = closed
    with pytest.raises(UserError, match=r"did not answer.*\n.*dataset.dir"):
        SemEval("subtask_a").load()


def hub(repositories, requested):
    commit = "c" * 40

    def respond(path):
        requested.append(path)
        for name, files in repositories.items():
            if path.startswith(f"/api/models/{name}/tree/"):
                listing = [
                    {"type": "file", "path": f, "size": len(c), "oid": hashlib.sha1(c).hexdigest()}
                    for f, c in files.items()
                ]
                return 200, {}, json.dumps(listing).encode()
            if path.startswith(f"/api/models/{name}"):
                siblings = [{"rfilename": file} for file in files]
                return (
                    200,
                    {},
                    json.dumps({"id": name, "sha": commit, "siblings": siblings}).encode(),
                )
            if path.startswith(f"/{name}/resolve/"):
                content = files[path.split("/", 5)[5]]
                return (
                    200,
                    {"X-Repo-Commit": commit, "ETag": hashlib.sha1(content).hexdigest()},
                    content,
                )
        return 404, {"X-Error-Code": "RepoNotFound"}, b"{}"

    return serve(respond)


@pytest.mark.slow
def test_after_download_a_run_needs_no_hub(tiny_model, files):
    with zipfile.ZipFile(glove := io.BytesIO(), "w") as archive:
        for dim in (50, 300):
            archive.writestr(f"glove.6B.{dim}d.txt", f"ban{' 1' * dim}\nben{' 2 0' * (dim // 2)}\n")
    model = {file.name: file.read_bytes() for file in tiny_model.iterdir()}
    repositories = {
        "stanfordnlp/glove": {"glove.6B.zip": glove.getvalue(), "glove.840B.300d.zip": b"huge"},
        "lab/tiny": model | {"pytorch_model.bin": b"again", "onnx/model.onnx": b"and again"},
    }
    experiment = [*files[1:], "+experiment=sbert_glove", "sbert.model=lab/tiny", "cv=none"]
    requested = []
    with hub(repositories, requested) as address:
        environment = os.environ | {
            "HF_ENDPOINT": address,
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_CACHE": "hub",
            "HF_HUB_DISABLE_TELEMETRY": "1",
        }
        code, output = finish(start("download", "files", *experiment, env=environment))
        assert code == 0, output
        fetched = {path.rpartition("/")[2] for path in requested if "/resolve/" in path}
        assert fetched == {"glove.6B.zip", *model}

        requested.clear()
        code, output = finish(start("dataset=files", *experiment, env=environment))
        assert code == 0, output
        assert "revision=cccccccc" in output
        assert "source=stanford, dim=300" in output
        assert requested == []

        code, output = finish(start(*files, "sbert.model=lab/absent", env=environment))
    assert code == 1
    assert output.startswith("Error: sbert.model: cannot get the model lab/absent")
    assert len(output.splitlines()) == len(records()) == 1


def test_deleting_the_cache_keeps_the_downloads(drive):
    # Release 0.1 kept them in the cache.
    shutil.copytree("published", "cache/semeval")
    SemEval("subtask_a").load()
    shutil.rmtree("cache")
    assert len(SemEval("subtask_a").load().splits["test"]) == 24
    assert drive["requests"] == 0


def test_a_model_keeps_its_revision_without_the_cache_and_with_a_damaged_pin(tiny_model):
    snapshot = shutil.copytree(tiny_model, Path("hub/models--lab--tiny/snapshots", "c" * 40))
    pin = {"folder": str(snapshot), "files": ["model.safetensors"]}
    by_name, by_commit = (f"{digest(['lab/tiny', own])}.json" for own in (None, "c" * 40))
    for name in (by_name, by_commit):
        write_json(Path("cache/hub", name), pin)
    assert fetch_model("lab/tiny", None, "model").revision == "c" * 40
    shutil.rmtree("cache")
    assert fetch_model("lab/tiny", None, "model").revision == "c" * 40
    Path("downloads/hub", by_name).write_bytes(b"")
    assert fetch_model("lab/tiny", None, "model").revision == "c" * 40
