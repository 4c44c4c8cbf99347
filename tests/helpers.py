import gzip
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

from tasklab.benchmarks import LAYOUTS
from tasklab.benchmarks.semeval.dataset import TRACKS
from tasklab.data.reader import Reader
from tasklab.data.rows import Row, to_dataset

ROOT = Path(__file__).parents[1]
WORDS = [consonant + vowel + "n" for consonant in "bdfgklmp" for vowel in "aeiou"]
OWN_PARTS = ["--config-dir", ROOT / "tests" / "conf", "features=shares", "head=logistic"]


def make_rows(count, seed=0, classes=2, tilt=4.0):
    """Texts in which each class favours its own words by `tilt`."""
    generator = np.random.default_rng(seed)
    rows = []
    for number in range(count):
        label = number % classes
        odds = np.where(np.arange(len(WORDS)) % max(classes, 2) == label, tilt, 1.0)
        words = generator.choice(WORDS, generator.integers(20, 50), p=odds / odds.sum())
        rows.append(
            {
                "id": number,
                "text": " ".join(words),
                "label": label,
                "model": "human" if label == 0 else f"gen{number % 3}",
                "source": f"domain{number // classes % 2}",
            }
        )
    return rows


def make_mixed_rows(count, seed=0):
    """Texts that change from the first class's words to the second's at `label`."""
    sides = make_rows(2 * count, seed, tilt=30)
    rows = []
    for number in range(count):
        human, machine = (row["text"].split() for row in sides[2 * number : 2 * number + 2])
        label = 7 * number % len(human)
        rows.append({"id": number, "text": " ".join(human[:label] + machine), "label": label})
    return rows


def as_dataset(rows):
    return to_dataset([Row(**row) for row in rows])


def write_jsonl(path, rows):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_jsonl(path):
    content = Path(path).read_bytes()
    content = gzip.decompress(content) if str(path).endswith(".gz") else content
    return [json.loads(line) for line in content.splitlines()]


def write_track(name, folder="semeval", gold=True, train_classes=None):
    """A small dataset laid out like the organisers'. Returns its overrides."""
    track = TRACKS[name]
    classes = len(track.task.classes)
    train = make_rows(60, 0, train_classes or classes)
    write_jsonl(Path(folder, track.path("train")), train)
    write_jsonl(Path(folder, track.path("dev")), make_rows(18, 1, classes))
    test = [row | {"id": 100 + 3 * row["id"]} for row in make_rows(24, 2, classes, tilt=1.5)]
    write_jsonl(Path(folder, track.path("test")), [{k: r[k] for k in ("id", "text")} for r in test])
    if gold:
        write_jsonl(Path(folder, track.path("gold")), test)
    return [f"dataset={name}", f"dataset.dir={folder}"]


def start(*arguments, **options):
    """tasklab in a process of its own."""
    command = [sys.executable, "-m", "tasklab", *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )


def finish(process, seconds=300):
    try:
        output = process.communicate(timeout=seconds)[0]
    finally:
        process.kill()
    return process.returncode, output


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return found


def records(folder="results"):
    return sorted(Path(folder).glob("runs/*"))


@contextmanager
def serve(respond, whole_request=False):
    """A server on loopback. `respond(path)` gives the status, the headers and the body."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            status, headers, body = respond(self if whole_request else self.path)
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

        do_GET = do_HEAD = do_POST = do_PUT = answer

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()


def read_rows(location, columns=()):
    """With their labels as written."""
    return Reader(LAYOUTS, columns).read(location)[0].rows


def compile_latex(body, packages="booktabs,graphicx"):
    """On a two-column page. Returns the log."""
    if not shutil.which("pdflatex"):
        (pytest.fail if os.environ.get("TASKLAB_TEST_LATEX") else pytest.skip)("no pdflatex")
    Path("paper.tex").write_text(
        r"\documentclass[11pt,twocolumn]{article}\usepackage[a4paper,margin=2.5cm]{geometry}"
        rf"\setlength\columnsep{{0.6cm}}\usepackage{{{packages}}}\begin{{document}}x "
        f"{body}\n\\end{{document}}"
    )
    command = ["pdflatex", "-halt-on-error", "paper"]
    return subprocess.check_output(command, text=True, errors="replace")
