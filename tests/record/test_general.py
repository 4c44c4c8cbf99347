"""The detector that ships fitted."""

import json
import re
from pathlib import Path

import docx
import pytest
from helpers import finish, read_jsonl, start, write_jsonl

import tasklab
from tasklab.benchmarks.demo import read_articles
from tasklab.detectors.loading import Probes, load_detector
from tasklab.features.pretrained import BASE, INSTRUCT
from tasklab.features.profile import Profile
from tasklab.record.run import SHIPPED

GENERAL = SHIPPED["general@1"]

ESSAY = (
    "In today's rapidly evolving world, technology plays a crucial role in shaping education. "
    "From online courses to interactive simulations, digital tools have transformed the way "
    "students learn and teachers teach. One of the most significant benefits of technology is "
    "increased accessibility, as it allows students from diverse backgrounds to access "
    "high-quality resources. Additionally, personalized learning platforms enable students to "
    "progress at their own pace, fostering a deeper understanding of the material. However, it is "
    "important to acknowledge the challenges, such as the digital divide and the potential for "
    "distraction. In conclusion, by embracing technology while addressing these challenges, "
    "educators can create a more inclusive and engaging learning environment for all students."
)


def test_it_is_small_holds_no_pickle_or_path_and_pins_its_models():
    files = [file for file in GENERAL.rglob("*") if file.is_file()]
    assert sum(file.stat().st_size for file in files) < 2_000_000
    assert {file.suffix for file in files} == {".json", ".yaml", ".safetensors"}
    pins = [json.loads(file.read_text())["revision"] for file in GENERAL.rglob("hub.json")]
    assert len(pins) == 2
    assert all(re.fullmatch("[0-9a-f]{40}", pin) for pin in pins)
    assert not re.search(r"[ =\"]/\w", (GENERAL / "result.json").read_text())
    assert tasklab.load_run("general").path == GENERAL


def test_what_follows_the_first_window_counts(tiny):
    opening = "ban den fin gon " * 10
    texts = [opening + "kun lan " * 40, opening + "lan kun " * 40]
    settings = {"model": tiny.lm, "partner": tiny.partner, "max_tokens": 16}
    read, cut = (Profile(later_tokens=n, **settings).transform(texts) for n in (8, 0))
    assert (read[:, 0] > cut[:, 0]).all()
    assert read[0, 1] != read[1, 1]
    assert cut[0, 1] == pytest.approx(cut[1, 1])


def test_it_predicts_scans_and_is_evaluated_straight_away(hub_model, monkeypatch):
    hub_model(BASE), hub_model(INSTRUCT)
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")
    Path("essays").mkdir()
    for name, text in {"machine": ESSAY, "news": read_articles()[1], "note": "See you."}.items():
        document = docx.Document()
        document.add_paragraph(text)
        document.save(f"essays/{name}.docx")
    _, said = finish(start("predict", "general", "essays", "-o", "out.jsonl"))
    machine, news, note = read_jsonl("out.jsonl")
    assert (machine["label"], news["label"], note["abstained"]) == (1, 0, "too_short")
    assert news["percentile"] < 99 <= machine["percentile"]
    assert f"machine.docx: flagged. It scores higher than {machine['percentile']:g}% of" in said

    finish(start("scan", "general", "essays", "-o", "scan.jsonl"))
    machine, news, _ = read_jsonl("scan.jsonl")
    assert min(s["score"] for s in machine["sentences"]) > max(
        s["score"] for s in news["sentences"]
    )
    assert machine["verdict"] != "machine"  # Not without the user's calibration.

    write_jsonl(
        "mine.jsonl", [{"text": ESSAY, "label": 1}, {"text": read_articles()[1], "label": 0}]
    )
    finish(start("evaluate", "general", "--on", "mine.jsonl"))
    assert tasklab.table("results", transfer=True)["name"].tolist() == ["general"]


def test_on_other_hardware_a_wrong_partner_model_is_noticed(hub_model):
    hub_model(BASE), hub_model(INSTRUCT)
    folder = GENERAL / "detector"
    stored = json.loads((folder / "probes.json").read_text())
    probes, detector = Probes(**stored | {"hardware": "another"}), load_detector(folder)
    assert probes.match(detector)
    (profile,) = detector.features.parts
    profile._saved_snapshots["profile.partner"] = profile._saved_snapshots["profile.model"]
    assert not probes.match(detector)
