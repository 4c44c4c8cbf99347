"""Transcribing the sound of a recording or a video with Whisper (Radford et al., 2023)."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np
import torch

from tasklab.cache import library_version
from tasklab.errors import UserError, first_line, require
from tasklab.models.devices import device, send
from tasklab.models.pretrained import FrozenModel, open_pretrained

RATE = 16_000
SUFFIXES = (
    *(".wav", ".mp3", ".m4a", ".flac", ".ogg", ".opus", ".aac", ".wma", ".aiff"),
    *(".mp4", ".mov", ".mkv", ".webm", ".avi"),
)
_FRAME = RATE // 5
# Whisper hears 30 seconds at once.
_SHORTEST, _LONGEST = 20 * RATE, 30 * RATE
# About -54 dB. Whisper invents words for a clip without any.
_SILENCE = 0.002

_CLIPS_AT_ONCE = 8


class Unreadable(UserError):
    pass


def audible_clips(path: Path) -> Iterator[np.ndarray]:
    """Mono samples at `RATE`. A recording of any length needs only a clip's memory."""
    return (clip for clip in _clips(path) if _loudness(clip).max(initial=0) > _SILENCE)


def _clips(path: Path) -> Iterator[np.ndarray]:
    held, count = [np.empty(0, np.float32)], 0
    for samples in _decoded(path):
        held.append(samples)
        count += len(samples)
        while count > _LONGEST:
            sound = np.concatenate(held)
            quietest = int(_loudness(sound[_SHORTEST:_LONGEST]).argmin())
            cut = _SHORTEST + quietest * _FRAME + _FRAME // 2
            yield sound[:cut]
            held, count = [sound[cut:]], count - cut
    yield np.concatenate(held)


def _loudness(sound: np.ndarray) -> np.ndarray:
    frames = sound[: len(sound) // _FRAME * _FRAME].reshape(-1, _FRAME)
    return np.asarray(frames.std(axis=1))


def _decoded(path: Path) -> Iterator[np.ndarray]:
    import av

    resampler = av.AudioResampler("flt", "mono", RATE)
    try:
        # With no protocol allowed, a playlist under a recording's name can open nothing else.
        with (
            path.open("rb") as file,
            av.open(file, "r", options={"protocol_whitelist": "none"}) as media,
        ):
            if not media.streams.audio:
                raise Unreadable("it has no sound track")
            for frame in chain(media.decode(audio=0), [None]):
                yield from (part.to_ndarray()[0] for part in resampler.resample(frame))
    except (av.FFmpegError, OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or first_line(error)
        raise Unreadable(f"it cannot be read ({reason})") from error


class Transcriber(FrozenModel):
    def check(self) -> None:
        kind = self.config.model_type
        require(kind == "whisper", f"{self.key}: name a Whisper model, not a {kind} model.")

    def transcript(self, content: str, clips: Iterable[np.ndarray]) -> str:
        """`content` is the recording's digest. `clips` are not read if it is known."""
        decoder = library_version("av")
        return self.cached("transcripts", decoder, [content], lambda _: [self._heard(clips)])[0]

    @torch.inference_mode()
    def _heard(self, clips: Iterable[np.ndarray]) -> str:
        from transformers import AutoProcessor

        network = self.network("AutoModelForSpeechSeq2Seq")
        processor = open_pretrained(AutoProcessor, self.model.folder, self.key)
        # A model for many languages might otherwise translate.
        task = {"task": "transcribe"} if network.generation_config.is_multilingual else {}
        remaining, said = iter(clips), []
        while batch := list(islice(remaining, _CLIPS_AT_ONCE)):
            features = processor(batch, sampling_rate=RATE, return_tensors="pt").input_features
            written = network.generate(send(features, device(), network.dtype), **task)
            said += processor.batch_decode(written.cpu(), skip_special_tokens=True)
        return " ".join(" ".join(said).split())
