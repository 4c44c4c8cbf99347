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
from tasklab.heads.passage_tagger import PassageTagger
from tasklab.record.run import SHIPPED

DECLARATION = (
    "When in the Course of human events, it becomes necessary for one people to dissolve the "
    "political bands which have connected them with another, and to assume among the powers of the "
    "earth, the separate and equal station to which the Laws of Nature and of Nature's God entitle "
    "them, a decent respect to the opinions of mankind requires that they should declare the "
    "causes which impel them to the separation. We hold these truths to be self-evident, that "
    "all men are created equal, that they are endowed by their Creator with certain unalienable "
    "Rights, that among these are Life, Liberty and the pursuit of Happiness."
)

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


@pytest.mark.parametrize(
    ("name", "models"), [("general", 2), ("general_fast", 1), ("general@1", 2)]
)
def test_it_is_small_holds_no_pickle_or_path_and_pins_its_models(name, models):
    folder = tasklab.load_run(name).path
    files = [file for file in folder.rglob("*") if file.is_file()]
    assert sum(file.stat().st_size for file in files) < 10_000_000
    assert {file.suffix for file in files} == {".json", ".yaml", ".safetensors"}
    pins = [json.loads(file.read_text())["revision"] for file in folder.rglob("hub.json")]
    assert len(pins) == models
    assert all(re.fullmatch("[0-9a-f]{40}", pin) for pin in pins)
    assert not re.search(r"[ =\"]/\w", (folder / "result.json").read_text())


def test_what_follows_the_first_window_counts(tiny):
    opening = "ban den fin gon " * 10
    texts = [opening + "kun lan " * 40, opening + "lan kun " * 40]
    settings = {"model": tiny.lm, "partner": tiny.partner, "max_tokens": 16}
    read, cut = (Profile(later_tokens=n, **settings).transform(texts) for n in (8, 0))
    assert (read[:, 0] > cut[:, 0]).all()
    assert read[0, 1] != read[1, 1]
    assert cut[0, 1] == pytest.approx(cut[1, 1])


def test_it_reads_whole_documents_and_marks_the_machines_passage(hub_model, monkeypatch):
    hub_model(BASE), hub_model(PassageTagger.model)
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")
    Path("essays").mkdir()
    news, other = read_articles()[1], " ".join(read_articles()[2:7])
    texts = {
        "a_machine": ESSAY,
        "b_late": f"{other} {ESSAY}",
        "c_blanks": ESSAY.replace(" ", "\u2800"),
        "d_news": news,
        "e_twice": f"{news} {news}",
        "f_famous": DECLARATION,
        "g_note": "See you.",
    }
    for name, text in texts.items():
        document = docx.Document()
        document.add_paragraph(text)
        document.save(f"essays/{name}.docx")
    _, said = finish(start("predict", "general", "essays", "-o", "out.jsonl"))
    machine, late, blanks, once, twice, _, note = rows = read_jsonl("out.jsonl")
    assert [row["label"] for row in rows] == [1, 1, 1, 0, 0, 0, 0]
    assert (blanks["score"], twice["score"]) == pytest.approx(
        (machine["score"], once["score"]), 0.1
    )
    assert note["abstained"] == "too_short"
    assert once["percentile"] < 99 <= machine["percentile"]
    assert "probabilities" not in machine
    assert "a_machine.docx: flagged." in said
    (passage,) = late["passages"]
    assert len(other) > 3000
    assert abs(passage["start"] - len(other)) < 250
    assert passage["end"] == len(texts["b_late"])

    finish(start("scan", "general", "essays", "-o", "scan.jsonl"))
    for scanned, row in zip(read_jsonl("scan.jsonl"), rows, strict=True):
        assert (scanned["verdict"] == "machine") == row["label"]
        assert (scanned["score"], scanned["passages"]) == (row["score"], row["passages"])

    write_jsonl("mine.jsonl", [{"text": ESSAY, "label": 1}, {"text": news, "label": 0}])
    finish(start("evaluate", "general_fast", "--on", "mine.jsonl"))
    table = tasklab.table("results", transfer=True, metric="accuracy")
    assert table[["name", "mine: accuracy"]].to_numpy().tolist() == [["general_fast", 1]]


def test_on_other_hardware_a_wrong_partner_model_is_noticed(hub_model):
    hub_model(BASE), hub_model(INSTRUCT)
    folder = SHIPPED["general@1"] / "detector"
    stored = json.loads((folder / "probes.json").read_text())
    probes, detector = Probes(**stored | {"hardware": "another"}), load_detector(folder)
    assert probes.match(detector)
    (profile,) = detector.features.parts
    profile._saved_snapshots["profile.partner"] = profile._saved_snapshots["profile.model"]
    assert not probes.match(detector)
