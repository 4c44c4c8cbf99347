"""gdown and huggingface_hub themselves, against stand-ins for their hosts on loopback."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pandas as pd
import pytest
import requests
from helpers import (
    finish,
    make_mixed_rows,
    make_rows,
    records,
    serve,
    start,
    write_jsonl,
    write_track,
)
from tiny_models import small

from tasklab import UserError
from tasklab.benchmarks.semeval.dataset import DRIVE_FOLDERS, TRACKS, SemEval
from tasklab.experiment.configs import options, shipped_dir
from tasklab.experiment.plan import describe_data
from tasklab.models.hub import fetch_model, model_files
from tasklab.util.files import write_json
from tasklab.util.hashing import digest

QUOTA_PAGE = b'<p class="uc-error-subcaption">Too many users have downloaded this file.</p>'
DOWNLOAD_AND_RUN = """
import json, sys, huggingface_hub, tasklab
from tasklab.experiment.start import download
for command in json.loads(sys.argv[1]):
    download(command)
huggingface_hub.close_session()
attempts = []
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        attempts.append(arguments)
        raise OSError("Network is unreachable")
sys.addaudithook(refuse)
for command in json.loads(sys.argv[1]):
    tasklab.run(command)
assert not attempts, attempts
"""
HTML = {"Content-Type": "text/html"}


@pytest.fixture
def drive(monkeypatch):
    """Serves a track as Google Drive does. `fault` may replace the answer for the `faulty` file."""
    write_track("subtask_a", "published")
    files = {f"{n:030}": path for n, path in enumerate(Path("published").glob("*/*"))}
    state = {"fault": None, "faulty": "train", "requests": 0, "ranges": []}
    monkeypatch.setattr("random.uniform", lambda *_: 0)  # gdown's wait before it tries again.

    def respond(request):
        path = request.path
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
        if state["fault"] and state["faulty"] in str(file):
            return state["fault"](headers, file.read_bytes())
        if wanted := request.headers.get("Range"):
            state["ranges"].append(start := int(wanted[len("bytes=") : -1]))
            size = file.stat().st_size
            headers["Content-Range"] = f"bytes {start}-{size - 1}/{size}"
            return 206, headers, file.read_bytes()[start:]
        return 200, headers, file.read_bytes()

    with serve(respond, whole_request=True) as address:
        state["address"] = address
        send = requests.adapters.HTTPAdapter.send

        def send_to_loopback(adapter, request, **options):
            request = request.copy()
            request.url = state["address"] + request.path_url
            return send(adapter, request, **options | {"proxies": {}})

        monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send_to_loopback)
        yield state


def downloaded():
    return sorted(p.name for p in Path("downloads/semeval").glob("*/[!.]*"))


def test_a_track_is_downloaded_once(drive, cli, tiny_model):
    assert "needs no network" in cli("download", "subtask_a", f"sbert.model={tiny_model}")
    made = drive["requests"]
    cached = describe_data(SemEval(track="subtask_a").load())
    assert drive["requests"] == made
    assert cached.splits == describe_data(SemEval("published", track="subtask_a").load()).splits


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda headers, body: (200, HTML, QUOTA_PAGE), "quota"),
        (lambda headers, body: (200, headers, QUOTA_PAGE), "not a file of rows"),
        (lambda headers, body: (200, headers, body[:-40]), "cut off"),
    ],
    ids=["quota page", "page as a file", "short file"],
)
def test_a_failed_download_leaves_nothing_and_says_what_to_do(drive, fault, reason):
    drive["fault"] = fault
    with pytest.raises(UserError, match=reason) as error:
        SemEval(track="subtask_a").load()
    assert DRIVE_FOLDERS["SubtaskA"] in str(error.value)
    assert str(Path("downloads/semeval/SubtaskA/subtaskA_train_monolingual.jsonl")) in str(
        error.value
    )
    assert downloaded() == []
    drive["fault"] = None
    assert len(SemEval(track="subtask_a").load().splits["dev"]) == 18


def test_a_dropped_download_goes_on_where_it_stopped(drive):
    train = Path("published/SubtaskA/subtaskA_train_monolingual.jsonl")
    write_jsonl(train, [row | {"padding": " " * 20_000} for row in make_rows(60)])

    def once(headers, body):
        drive["fault"] = None
        return 200, headers | {"Content-Length": len(body)}, body[:-100]

    drive["fault"] = once
    assert len(SemEval(track="subtask_a").load().train) == 60
    assert drive["ranges"][0] > 0


def test_a_run_goes_on_without_the_gold_file_and_download_does_not(drive, cli):
    drive["fault"], drive["faulty"] = lambda *_: (200, HTML, QUOTA_PAGE), "gold"
    assert set(SemEval(track="subtask_a").load().scored_splits()) == {"dev"}
    assert "quota" in cli("download", "subtask_a", "+experiment=tfidf_svm", fails=True)


def test_no_network(drive):
    with serve(None) as closed:
        drive["address"] = closed
    with pytest.raises(UserError, match=r"did not answer.*\n.*dataset.dir"):
        SemEval(track="subtask_a").load()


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
        if "gated" in path:
            return 401, {"X-Error-Code": "GatedRepo"}, b"{}"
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
        gated = finish(start(*files, "sbert.model=lab/gated", env=environment))[1]
    assert "hf auth login" in gated
    assert code == 1
    assert output.startswith("Error: sbert.model: cannot get the model lab/absent")
    assert len(output.splitlines()) == len(records()) == 1


def test_deleting_the_cache_keeps_the_downloads(drive):
    SemEval(track="subtask_a").load()
    drive["requests"] = 0
    shutil.rmtree("cache", ignore_errors=True)
    assert len(SemEval(track="subtask_a").load().splits["test"]) == 24
    assert drive["requests"] == 0


def test_a_model_keeps_its_revision_with_a_damaged_pin(tiny_model):
    snapshot = shutil.copytree(tiny_model, Path("hub/models--lab--tiny/snapshots", "c" * 40))
    pin = {"folder": str(snapshot), "files": ["model.safetensors"]}
    by_name, by_commit = (f"{digest(['lab/tiny', own])}.json" for own in (None, "c" * 40))
    for name in (by_name, by_commit):
        write_json(Path("downloads/hub", name), pin)
    assert fetch_model("lab/tiny", None, "model").revision == "c" * 40
    Path("downloads/hub", by_name).write_bytes(b"")
    assert fetch_model("lab/tiny", None, "model").revision == "c" * 40


@pytest.mark.parametrize(
    ("wanted", "copies"),
    [
        (["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"],
         ["consolidated.safetensors", "original/model.safetensors", "pytorch_model.bin"]),
        (["model.safetensors", "2_Dense/pytorch_model.bin"],
         ["model.fp16.safetensors", "model-00001-of-00001.safetensors"]),
        (["pytorch_model.bin", "spm.model"], ["pytorch_model.generator.bin", "tf_model.h5"]),
    ],
)  # fmt: skip
def test_one_copy_of_the_weights_is_fetched(wanted, copies):
    assert model_files([*wanted, *copies]) == wanted


@pytest.mark.parametrize(
    "names",
    [
        ("subtaskB_train.parquet", "subtaskB_dev.csv", "subtaskB.jsonl", "subtaskB_gold.jsonl"),
        ("train.csv", "validation.parquet", "data/test-00000-of-00001.parquet", "gold/test.csv"),
    ],
)
def test_a_track_is_found_as_people_keep_it(names):
    write_track("subtask_b")
    Path("mine/data").mkdir(parents=True)
    Path("mine/gold").mkdir()
    for split, name in zip(("train", "dev", "test", "gold"), names, strict=True):
        rows = pd.read_json(Path("semeval", TRACKS["subtask_b"].path(split)), lines=True)
        rows, path = rows.rename(columns={"source": "domain"}), Path("mine", name)
        if path.suffix == ".jsonl":
            rows.to_json(path, orient="records", lines=True)
        else:
            getattr(rows, f"to_{path.suffix[1:]}")(path, index=False)
    for other in ("subtaskA_train_monolingual.jsonl", "subtaskB_dev_predictions.jsonl"):
        Path("mine", other).write_text("not this track's")
    mine, official = (
        describe_data(SemEval(f, track="subtask_b").load()) for f in ("mine", "semeval")
    )
    assert [s.hash for s in mine.splits.values()] == [s.hash for s in official.splits.values()]
    Path("mine", names[0]).with_suffix(".json").touch()
    with pytest.raises(UserError, match="several train files"):
        SemEval("mine", track="subtask_b").load()


@pytest.mark.slow
def test_after_download_no_shipped_experiment_opens_a_connection(tiny, files):
    repositories = {
        f"lab/{name}": {file.name: file.read_bytes() for file in Path(folder).iterdir()}
        for name, folder in vars(tiny).items()
    }
    named = SimpleNamespace(**{name: f"lab/{name}" for name in vars(tiny)})
    write_jsonl("mixed.jsonl", make_mixed_rows(20))
    mixed = ["dataset=files", "dataset.train=mixed.jsonl", "dataset.boundary=true"]
    commands = [
        [*(mixed if "boundary" in name else files[:2]), *small(name, named)[:-1], "cv=none"]
        for name in options("experiment", shipped_dir())
    ]
    with hub(repositories, []) as address:
        online = {"HF_ENDPOINT": address, "HF_HUB_OFFLINE": "0", "HF_HUB_CACHE": Path.cwd() / "hub"}
        subprocess.run(
            [sys.executable, "-c", DOWNLOAD_AND_RUN, json.dumps(commands)],
            env=os.environ | online,
            check=True,
        )
    assert len(records()) >= len(commands) - 2  # With small models, a few are the same.
