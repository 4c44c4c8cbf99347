import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import wait_until

from tasklab import cache
from tasklab.cache import TextCache, cached_arrays
from tasklab.models.hub import fetch_model
from tasklab.models.pretrained import FrozenModel

JOB = """
import sys, time
from pathlib import Path
import numpy as np
from tasklab import cache

name, seconds = sys.argv[1], float(sys.argv[2])
cache.SHARD_TEXTS = 5

def encode(texts):
    with open(f"{name}.encoded", "a") as log:
        log.write("".join(text + "\\n" for text in texts))
    time.sleep(seconds)
    return [np.array([int(text)]) for text in texts]

Path(f"{name}.ready").touch()
while not Path("go").exists():
    time.sleep(0.01)
arrays = cache.TextCache("test", 1).get([str(n) for n in range(60)], encode)
assert np.concatenate(arrays).tolist() == list(range(60))
"""


def start_job(name, seconds):
    job = subprocess.Popen([sys.executable, "-c", JOB, name, str(seconds)])
    wait_until(Path(f"{name}.ready").exists)
    return job


class Lengths:
    def __init__(self):
        self.encoded = []

    def __call__(self, texts):
        self.encoded += texts
        return [np.ones((len(text), 2)) for text in texts]


def test_each_text_is_encoded_once_for_each_identity():
    encoder = Lengths()
    assert [len(a) for a in TextCache("t", 1).get(["a", "bb", "a", ""], encoder)] == [1, 2, 1, 0]
    assert [len(a) for a in TextCache("t", 1).get(["ccc", "bb"], encoder)] == [3, 2]
    TextCache("t", 2).get(["a"], encoder)
    assert encoder.encoded == ["bb", "a", "", "ccc", "a"]


def test_only_the_shards_of_the_wanted_texts_are_opened(monkeypatch):
    TextCache("t", 1, 2).get(list("abcdefghijkl"), Lengths())
    opened, load = [], cache._load
    monkeypatch.setattr(cache, "_load", lambda path: opened.append(path) or load(path))
    assert len(TextCache("t", 1, 2).get(["c", "new"], Lengths())[1]) == 3
    assert len(opened) == 2


@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_bytes(b"x" * 5000)])
def test_the_index_is_made_again_from_the_shards(damage):
    TextCache("t", 1, 2).get(["a", "bb", "ccc"], Lengths())
    damage(*Path("cache").rglob("index.sqlite"))
    assert list(map(len, TextCache("t", 1).get(["ccc", "a"], None))) == [3, 1]


def test_transposed_arrays_come_back_as_they_were():
    array = np.arange(6.0).reshape(2, 3).T
    for stored in TextCache("t", 1).get(["a", "b"], lambda texts: [array] * len(texts)):
        assert stored.tolist() == array.tolist()


@pytest.mark.slow
def test_jobs_that_start_together_share_the_encoding():
    jobs = [start_job(name, 0.2) for name in "abc"]
    Path("go").touch()
    assert [job.wait(60) for job in jobs] == [0, 0, 0]
    shares = [log.read_text().split() for log in Path().glob("*.encoded")]
    assert sorted(int(text) for share in shares for text in share) == list(range(60))
    assert len(shares) > 1


@pytest.mark.slow
def test_a_job_killed_while_encoding_blocks_no_one():
    Path("go").touch()
    stuck = start_job("stuck", 600)
    try:
        wait_until(Path("stuck.encoded").exists)
        other = start_job("other", 0)
        wait_until(lambda: len(list(Path("cache").rglob("*.safetensors"))) == 11)
        assert other.poll() is None
    finally:
        stuck.kill()
        stuck.wait()
    assert other.wait(60) == 0
    assert not list(Path("cache").rglob("*.claim"))


def test_an_interruption_keeps_whole_shards_and_no_part_of_one(monkeypatch):
    monkeypatch.setattr(cache, "SHARD_TEXTS", 2)
    encoder, save = Lengths(), cache.save_file

    def save_only_once(arrays, path, metadata):
        if len(encoder.encoded) > 2:
            path.write_bytes(b"half")
            raise KeyboardInterrupt
        save(arrays, path, metadata)

    with monkeypatch.context() as patch:
        patch.setattr(cache, "save_file", save_only_once)
        with pytest.raises(KeyboardInterrupt):
            TextCache("t", 1).get(list("abcd"), encoder)
    left = [p.suffix for p in Path("cache").rglob("*.*") if p.suffix not in (".lock", ".sqlite")]
    assert left == [".safetensors"]
    TextCache("t", 1).get(list("abcd"), encoder)
    assert encoder.encoded == list("abcdcd")


@pytest.mark.parametrize(
    "damage",
    [lambda b: b[:-8], lambda b: b"", lambda b: b[:-900] + bytes(800) + b[-100:]],
    ids=["cut", "emptied", "zeros"],
)
def test_damaged_entries_are_made_again(damage):
    def fetch():
        arrays, _ = cached_arrays("f", 1, lambda: {"values": np.arange(1, 200)})
        return arrays["values"].tolist(), TextCache("t", 1).get(["a" * 99], Lengths())[0].tolist()

    whole = fetch()
    for entry in Path("cache").rglob("*.safetensors"):
        entry.write_bytes(damage(entry.read_bytes()))
    assert fetch() == whole
    assert TextCache("t", 1).get(["a" * 99], None)[0].all()


def test_a_cached_text_can_be_read_only_with_the_text_that_it_was_made_from(tiny):
    texts = ["a private essay about my family", ""]
    model = FrozenModel(fetch_model(tiny.lm, None, "model"), "model")
    for write in (lambda new: map(str.upper, new), None):
        assert model.cached("attacks", 1, texts, write) == [text.upper() for text in texts]
    (shard,) = Path("cache").rglob("*.safetensors")
    assert b"PRIVATE" not in shard.read_bytes()


def test_the_package_of_every_kind_exists():
    assert all(
        Path(cache.__file__).with_name(kind.package).is_dir() for kind in cache.KINDS.values()
    )
