"""Speech by eSpeak, heard by the real whisper-tiny."""

import os
import shutil
import subprocess
import wave
from pathlib import Path

import av
import numpy as np
import pytest
from helpers import read_jsonl

from tasklab.models.speech import RATE, Transcriber, Unreadable, audible_clips

OPENING = "Good morning. Today we are going to talk about the history of music."
CLOSING = "Thank you very much for your attention, and see you next week."


def write_wave(path, samples):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").tobytes())
    return Path(path)


def spoken(text):
    if not shutil.which("espeak-ng"):
        (pytest.fail if os.environ.get("TASKLAB_TEST_SPEECH") else pytest.skip)("no espeak-ng")
    subprocess.run(["espeak-ng", "-v", "en-us", "-s", "140", "-w", "said.wav", text], check=True)
    return np.concatenate(list(audible_clips(Path("said.wav"))))


def test_a_long_recording_is_cut_in_its_pauses_and_loses_nothing():
    sound = np.sin(np.arange(70 * RATE) / 5) / 2
    for second in (24, 51):
        sound[second * RATE : (second + 1) * RATE] = 0
    pieces = list(audible_clips(write_wave("long.wav", sound)))
    assert (np.cumsum(list(map(len, pieces))) // RATE).tolist() == [24, 51, 70]
    np.testing.assert_allclose(np.concatenate(pieces), sound, atol=1e-4)


def test_a_playlist_opens_no_other_file():
    write_wave("other.wav", np.sin(np.arange(RATE)))
    Path("list.mp3").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(Unreadable):
        list(audible_clips(Path("list.mp3")))


def test_recordings_are_the_human_side(hub_model, tiny, cli, monkeypatch):
    Path("talks").mkdir()
    talk = [spoken(OPENING), np.zeros(65 * RATE), spoken(CLOSING)]
    write_wave("talks/The_history of music.WAV", np.concatenate(talk))
    with av.open("said.wav") as source, av.open("talks/Goodbye.mp4", "w") as video:
        stream = video.add_stream("aac", rate=44_100)
        for frame in [*source.decode(audio=0), None]:
            video.mux(stream.encode(frame))
    write_wave("talks/silent.wav", np.zeros(RATE))
    Path("talks/broken.mp3").write_text("no sound")
    command = ["generate", "talks", "--model", tiny.talker, "--max-tokens", 4, "--min-tokens", 4]
    command += ["--transcriber", hub_model("openai/whisper-tiny")]
    said = []
    monkeypatch.setattr("tasklab.tools.generate.generate.say", said.append)

    cli(*command, "-o", "corpus.jsonl")
    rows = read_jsonl("corpus.jsonl")
    humans = {row["prompt"]: row["text"].lower() for row in rows if row["label"] == 0}
    assert list(humans) == ["Goodbye", "The history of music"]
    assert "very much" in humans["Goodbye"]
    assert (
        0
        <= humans["The history of music"].find("today")
        < humans["The history of music"].find("very much")
    )
    assert len(humans["The history of music"].split()) < 35
    assert [row["settings"]["template"][:16] for row in rows if row["label"]] == [
        "Write the spoken"
    ] * 2
    assert [line.split(" (")[0] for line in said if "Skipped" in line] == [
        "Skipped talks/broken.mp3: it cannot be read",
        "Skipped talks/silent.wav: it is silent.",
    ]

    Path("talks/broken.mp3").unlink()
    monkeypatch.delattr(Transcriber, "_heard")
    cli(*command, "-o", "again.jsonl")
    assert read_jsonl("again.jsonl") == rows
