"""Transcribing recordings with Whisper (Radford et al., 2023). Each is heard once."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch

from tasklab.cache import TextCache
from tasklab.errors import require
from tasklab.models.devices import device, send
from tasklab.models.hub import Snapshot
from tasklab.models.pretrained import config_of, open_pretrained
from tasklab.models.store import frozen_model
from tasklab.util.audio import RATE

_PIECES_AT_ONCE = 8


@dataclass(frozen=True)
class Transcriber:
    model: Snapshot
    key: str
    """The setting to name in messages."""

    def check(self) -> None:
        kind = config_of(self.model, self.key).model_type
        require(kind == "whisper", f"{self.key}: name a Whisper model, not a {kind} model.")

    def transcript(self, content: str, pieces: Iterable[np.ndarray]) -> str:
        """`content` is the recording's digest. `pieces` are not read if it is known."""
        cache = TextCache("transcripts", [self.model.revision, device().type])
        (stored,) = cache.get([content], lambda _: [self._heard(pieces)])
        return stored.tobytes().decode()

    @torch.inference_mode()
    def _heard(self, pieces: Iterable[np.ndarray]) -> np.ndarray:
        from transformers import AutoModelForSpeechSeq2Seq, AutoProcessor

        network = frozen_model(AutoModelForSpeechSeq2Seq, self.model, self.key, None)
        processor = open_pretrained(AutoProcessor, self.model.folder, self.key)
        # A model for many languages might otherwise translate.
        task = {"task": "transcribe"} if network.generation_config.is_multilingual else {}
        remaining, said = iter(pieces), []
        while batch := list(islice(remaining, _PIECES_AT_ONCE)):
            features = processor(batch, sampling_rate=RATE, return_tensors="pt").input_features
            written = network.generate(send(features, device(), network.dtype), **task)
            said += processor.batch_decode(written.cpu(), skip_special_tokens=True)
        return np.frombuffer(" ".join(" ".join(said).split()).encode(), np.uint8)
