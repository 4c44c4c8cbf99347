import gzip
import json
import re
import struct
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest
import wandb
import yaml
from helpers import OWN_PARTS, ROOT, read_jsonl, records, serve
from wandb.proto.wandb_internal_pb2 import Record

import tasklab
from tasklab.heads.mlp import Mlp

BLOCK, HEADER = 32 * 1024, 7


def read_offline_run(file):
    """W&B's private format: a 7-byte header, then records in pieces that never cross a block."""
    data, position, pieces = file.read_bytes(), HEADER, b""
    while position + HEADER <= len(data):
        if BLOCK - position % BLOCK < HEADER:
            position += BLOCK - position % BLOCK
            continue
        _, size, kind = struct.unpack_from("<IHB", data, position)
        pieces += data[position + HEADER : position + HEADER + size]
        position += HEADER + size
        if kind in (1, 4):  # A whole record, or the last piece of one.
            yield Record.FromString(pieces)
            pieces = b""


def values(items):
    return {item.key or "/".join(item.nested_key): json.loads(item.value_json) for item in items}


@pytest.fixture(autouse=True)
def own_wandb_service(monkeypatch):
    monkeypatch.delenv("WANDB_MODE")
    yield
    wandb.teardown()


def test_a_sweep_is_one_group_whose_offline_runs_hold_the_metrics(files, cli, capsys):
    cli("-m", *files, *OWN_PARTS[:-1], "trainer.max_epochs=2", "cv.folds=2", "seed=0,1")
    wandb.teardown()
    groups = []
    for file in Path("results/wandb").glob("offline-run-*/*.wandb"):
        logged = list(read_offline_run(file))
        (run,) = [record.run for record in logged if record.HasField("run")]
        groups.append(run.run_group)
        result = json.loads(Path("results/runs", run.display_name, "result.json").read_text())
        summary = {k: v for record in logged for k, v in values(record.summary.update).items()}
        history = [values(record.history.item) for record in logged if record.HasField("history")]

        assert values(run.config.update)["seed"] == result["protocol"]["seed"]
        for split in ("cv", "dev", "test"):
            assert summary[f"{split}/auroc"] == result["metrics"][split]["auroc"]
        for stage in ("fold1", "fold2", "refit"):
            curve = [row[f"{stage}/val_loss"] for row in history if f"{stage}/val_loss" in row]
            assert curve == [point["val_loss"] for point in result["curves"][stage]]
        (table,) = file.parent.glob("files/media/table/test/confusion_matrix*")
        counts = [cell[-1] for cell in json.loads(table.read_text())["data"]]
        assert counts == [count for row in result["confusion"]["test"] for count in row]
        uploaded = b"".join(p.read_bytes() for p in file.parent.rglob("*") if p.is_file())
        assert not any(row["text"][:30].encode() in uploaded for row in read_jsonl("test.jsonl"))
    assert len(groups) == 2
    assert groups[0] == groups[1] != ""


def test_without_a_login_one_line_says_how_to_sync(quick_run, capsys):
    quick_run("cv=none")
    (line,) = [line for line in capsys.readouterr().err.splitlines() if "wandb" in line.lower()]
    assert Path(line.partition("wandb sync ")[2]).is_dir()


@pytest.mark.parametrize("broken", ["wandb.init", "wandb.Run.log", "wandb.Run.finish"])
def test_a_failure_of_wandb_never_costs_a_result(broken, quick_run, monkeypatch, capsys):
    monkeypatch.setattr(broken, lambda *_, **__: 1 / 0)
    assert quick_run("cv=none", "trainer.max_epochs=3", head=Mlp()).metrics["test"]
    assert capsys.readouterr().err.count("W&B failed") == 1


@pytest.mark.slow
def test_with_a_login_it_goes_online_and_falls_back_if_the_server_fails(
    quick_run, monkeypatch, capsys
):
    requested = []
    with serve(lambda path: (requested.append(path) or 503, {}, b"")) as address:
        monkeypatch.setenv("WANDB_BASE_URL", address)
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        quick_run("cv=none", "wandb.timeout=1")
        wandb.teardown()
    assert "/graphql" in requested
    assert "logged offline" in capsys.readouterr().err
    assert len(records()) == 1


@pytest.mark.slow
def test_wandb_agent_drives_the_example_and_hears_from_a_finished_run_too(files, monkeypatch):
    example = yaml.safe_load((ROOT / "examples/wandb_sweep.yaml").read_text())
    example["command"][1:2] = [sys.executable]
    example["command"][-2:-1] = [*files[:2], "+experiment=tfidf_svm", "cv.folds=2"]
    chosen = {"head.c": 2, "dataset.limit": None}
    arguments = {key: {"value": value} for key, value in chosen.items()}
    orders = [
        {"type": "run", "run_id": f"run{n}", "args": arguments, "program": ""} for n in (1, 2)
    ]
    sweep = {"state": "RUNNING", "config": json.dumps(example), "runs": {"edges": []}}
    heard = defaultdict(str)

    def respond(request):
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        body = gzip.decompress(body) if request.headers.get("Content-Encoding") else body
        if "file_stream" in request.path:
            heard[request.path.split("/")[-2]] += body.decode()
            return 200, {}, b"{}"
        if request.command == "PUT":
            return 200, {}, b""
        asked = json.loads(body or "{}")
        query, variables = asked.get("query", ""), asked.get("variables") or {}
        project = {"name": "p", "entity": {"name": "e"}}
        bucket = {"id": "b", "name": variables.get("name"), "config": "{}", "project": project}
        uploads = [{"name": f, "uploadUrl": f"{address}/up"} for f in variables.get("files", ())]
        data = {
            "viewer": {"entity": "e", "username": "e", "flags": "{}"},
            "project": {"sweep": sweep},
            "createAgent": {"agent": {"id": "a"}},
            "upsertBucket": {"bucket": bucket},
            "model": {"bucket": None},
            "createRunFiles": {"runID": "b", "uploadHeaders": [], "files": uploads},
        }
        if "agentHeartbeat" in query:
            is_idle = not json.loads(variables["runState"])
            commands = [orders.pop(0)] if orders and is_idle else []
            data["agentHeartbeat"] = {"agent": {"id": "a"}, "commands": json.dumps(commands)}
        return 200, {"Content-Type": "application/json"}, json.dumps({"data": data}).encode()

    with serve(respond, whole_request=True) as address:
        monkeypatch.setenv("WANDB_BASE_URL", address)
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        command = [sys.executable, "-m", "wandb", "agent", "--count", "2", "e/p/s"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=240, check=False)
    output = done.stdout + done.stderr
    assert len(records()) == output.count("Already done") == 1, output
    score = tasklab.load_run(*records()).metrics["cv"]["balanced_accuracy"]
    for run in ("run1", "run2"):
        sent = re.search(example["metric"]["name"] + r'\\":\s*([\d.]+)', heard[run])
        assert sent, output
        assert float(sent[1]) == score


def test_evaluate_logs_its_new_cells(quick_run):
    run = quick_run("cv=none", "wandb.mode=disabled")
    for _ in range(2):
        tasklab.evaluate(run, "dev.jsonl")
    wandb.teardown()
    (file,) = Path("results/wandb").glob("offline-run-*/*.wandb")
    summary = {k: v for r in read_offline_run(file) for k, v in values(r.summary.update).items()}
    assert summary[f"{run.path.name}/dev/auroc"] == run.metrics["dev"]["auroc"]
