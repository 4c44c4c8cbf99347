"""The sound of a recording or a video, in pieces that end in a pause."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from tasklab.errors import UserError, first_line

RATE = 16_000
SUFFIXES = (
    *(".wav", ".mp3", ".m4a", ".flac", ".ogg", ".opus", ".aac", ".wma", ".aiff"),
    *(".mp4", ".mov", ".mkv", ".webm", ".avi"),
)
_FRAME = RATE // 5
# Whisper hears 30 seconds at once.
_SHORTEST, _LONGEST = 20 * RATE, 30 * RATE
# About -54 dB. Whisper invents words for a piece without any.
_SILENCE = 0.002


class Unreadable(UserError):
    pass


def audible_pieces(path: Path) -> Iterator[np.ndarray]:
    """Mono samples at `RATE`. A recording of any length needs only a piece's memory."""
    return (piece for piece in _pieces(path) if _loudness(piece).max(initial=0) > _SILENCE)


def _pieces(path: Path) -> Iterator[np.ndarray]:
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
