"""What a saved detector survives: git's line ends, other users, other hardware and age."""

import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import as_dataset, make_rows
from parts import Logistic
from scipy.special import expit

import tasklab
from tasklab.context import using
from tasklab.data.task import BINARY
from tasklab.detectors import components, loading
from tasklab.detectors.description import detector_digest
from tasklab.detectors.loading import load_detector, write_checks
from tasklab.detectors.pipeline import Pipeline
from tasklab.errors import Damaged
from tasklab.features.sbert import Sbert
from tasklab.features.tfidf import Tfidf
from tasklab.heads.naive_bayes import NaiveBayes
from tasklab.heads.transformer import Transformer

ROWS = make_rows(40)
TEXTS = [row["text"] for row in ROWS]


def test_line_ends_change_neither_a_detector_nor_its_digest():
    detector, folder = Pipeline.of([Tfidf()], NaiveBayes(), normalise=True), Path("detector")
    detector.fit(as_dataset(ROWS), BINARY)
    detector.save(folder)
    write_checks(folder, detector, TEXTS)
    before = detector_digest(folder)
    for file in folder.rglob("*.json"):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert load_detector(folder).predict(TEXTS) == detector.predict(TEXTS)
    assert detector_digest(folder) == before
    with (folder / "head/component.json").open("a") as file:
        file.write(" ")
    with pytest.raises(Damaged, match=r"component\.json"):
        load_detector(folder)


@pytest.mark.parametrize("umask", [0o022, 0o007])
def test_the_umask_decides_who_may_read_the_weights(umask, tiny):
    head = Transformer(tiny.encoder)
    with using(trainer={"max_epochs": 1}):
        head.fit(TEXTS, as_dataset(ROWS))
    before = os.umask(umask)
    try:
        components.save(head, Path("head"))
    finally:
        os.umask(before)
    modes = {file.name: file.stat().st_mode & 0o777 for file in Path("head/state").iterdir()}
    assert {"model.safetensors", "added.safetensors"} <= modes.keys()
    assert set(modes.values()) == {0o666 & ~umask}


def test_an_sbert_that_was_saved_without_a_precision_keeps_float32(tiny):
    components.save(Sbert(tiny.encoder), folder := Path("sbert"))
    assert components.load(folder, ()).precision == "auto"
    manifest = json.loads((folder / "component.json").read_text())
    del manifest["settings"]["precision"]
    (folder / "component.json").write_text(json.dumps(manifest))
    assert components.load(folder, ()).precision == "float32"


@pytest.mark.parametrize(
    ("human", "machine", "matches"),
    [(-5.2, 5.3, True), (-5, 3, False), (-5, -1, False), (-3, 5, False)],
)
def test_on_other_hardware_probes_notice_a_change_on_either_side(human, machine, matches):
    def detector_scoring(of_humans, of_machines):
        def probabilities(texts, spans):
            odds = [of_humans if text in loading.TEXTS else of_machines for text in texts]
            return expit(np.outer(odds, [-1, 1]))

        detector = Pipeline.of([Sbert()], Logistic(), normalise=True)
        detector.task, detector.probabilities = BINARY, probabilities
        return detector

    stored = replace(loading.Probes.of(detector_scoring(-5, 5)), hardware="another")
    assert stored.match(detector_scoring(human, machine)) == matches


def test_a_run_that_git_gave_crlf_opens_whole(quick_run):
    run = quick_run("cv=none")
    before = run.predictions("test"), run.detector_digest()
    for file in run.path.rglob("*.json*"):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    again = tasklab.load_run(run.path, trust="parts")
    assert (again.predictions("test"), again.detector_digest()) == before
    assert again.trained_on().keys == run.trained_on().keys
    assert again.detector.predict(TEXTS) == run.detector.predict(TEXTS)
