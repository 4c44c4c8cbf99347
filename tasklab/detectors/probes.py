"""A detector's scores for a few fixed texts, which show whether it still behaves as when saved."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tasklab.context import Context, using
from tasklab.detectors import components
from tasklab.detectors.base import Detector
from tasklab.text.words import WORD

# Saved detectors hold their scores for exactly these. Never edit one.
TEXTS = (
    "Public libraries play an important role in modern communities. They provide free access to "
    "information, support lifelong learning, and offer a welcoming space for people of all ages. "
    "Moreover, they help to bridge the digital divide by lending computers and teaching essential "
    "skills. In conclusion, investing in libraries ensures that everyone has the opportunity to "
    "learn, connect, and thrive.",
    "ok so i finaly got the bike fixed!! took AGES cos the guy didnt have the part (a bottom "
    "bracket? no idea) and then it rained, obviously. Anyway. Rode it home, chain fell off twice. "
    "TWICE. my brother says thats normal but he also says he's going to run a marathon so... "
    "anyone know a better shop??  not the one by the station",
    "We measured the thermal conductivity of 14 sintered samples between 80 and 300 K. Below 120 K "
    "it follows a power law with exponent 2.3 \u00b1 0.1; above, it saturates near 4.7 W/(m K). "
    "Grain size, rather than porosity, explains most of the variance [3, 7]. However, two samples "
    "cracked on cooling, and we exclude them.\n\nThe results are summarised in Table 2: the model "
    "over-estimates boundary scattering by roughly 18%.",
    "\u201cYou\u2019re late,\u201d she said. He wasn\u2019t, but the kettle had boiled dry and the "
    "cat was on the table again, so he let it stand. Outside, the ferry sounded its horn \u2014 "
    "once, twice \u2014 and the gulls went up like thrown paper. He hung his coat on the nail. He "
    "sat. He thought about the letter, and about the letter, and about nothing at all, until she "
    "put the cup in front of him and went out to see to the hens, leaving the door open behind her "
    "as she had every morning for thirty-one years. It was cold. He drank it anyway.",
    "Am Morgen war der Weg zum Bahnhof gesperrt, deshalb sind wir \u00fcber die alte Br\u00fccke "
    "gelaufen. \u041f\u043e\u0435\u0437\u0434 \u0443\u0436\u0435 \u0443\u0448\u0451\u043b. "
    "\u6211\u4eec\u7b49\u4e86\u4e00\u4e2a\u5c0f\u65f6\u3002 Then we gave up and had lunch.",
    "Thanks, see you on Tuesday.",
)

_SAMPLE, _OPENING, _FEWEST_TEXTS, _JUMBLE_WORDS = 500, 2000, 10, 120
# Float32 arithmetic stays well within this share of a probability.
_ROUNDING = 0.01
# With a pretrained model, this share of the scores must. Rounding can tip a token into another
# rank or bin, which moves the score of its text alone.
_WITH_MODELS = 0.75
# Where a model runs in bfloat16 or on other hardware, ranks flip and samples differ. Then only
# this much change in the typical probability counts.
_COARSE = 0.1


@dataclass(frozen=True)
class Probes:
    own_texts: list[str]
    """Beside `TEXTS`, which a detector for another language or field might all score alike."""
    scores: list[float]
    hardware: str

    @classmethod
    def of(cls, detector: Detector, trained_on: Sequence[str] = ()) -> "Probes":
        texts = _jumbles(trained_on)
        return cls(texts, _scores(detector, texts).tolist(), _hardware(detector))

    def match(self, detector: Detector) -> bool:
        stored, found = np.array(self.scores), _scores(detector, self.own_texts)
        if stored.shape != found.shape:
            return False
        agreeing = np.isclose(found, stored, rtol=_ROUNDING, atol=1e-12).mean()
        if agreeing >= (_WITH_MODELS if _has_models(detector) else 1):
            return True
        return self._is_coarse(detector) and bool(np.median(np.abs(found - stored)) <= _COARSE)

    def _is_coarse(self, detector: Detector) -> bool:
        parts = detector.parts()
        if any("bfloat16" in components.settings_json(part).values() for part in parts):
            return True
        if not _has_models(detector):
            return False
        return self.hardware != _hardware(detector) or not self.hardware.startswith("cpu")


def _has_models(detector: Detector) -> bool:
    return any(hasattr(part, "on_tensor_cores") for part in detector.parts())


def _jumbles(texts: Sequence[str]) -> list[str]:
    """Two texts of the commonest words, at random. They show nothing of any one training text."""
    sample = texts[:: max(1, len(texts) // _SAMPLE)]
    counts = Counter(word for text in sample for word in set(WORD.findall(text[:_OPENING])))
    common = sorted((-count, word) for word, count in counts.items() if count >= _FEWEST_TEXTS)
    words, generator = [word for _, word in common[:_JUMBLE_WORDS]], random.Random(0)
    return [" ".join(generator.choices(words, k=_JUMBLE_WORDS)) for _ in range(2) if words]


def _scores(detector: Detector, own_texts: list[str]) -> np.ndarray:
    texts = [*TEXTS, *own_texts]
    spans = [[(0, len(text))] for text in texts] if detector.task.probed_by_span else None
    with using(tally=Context.tally, note=Context.note):
        return np.hstack(list(detector.probabilities(texts, spans)))


def _hardware(detector: Detector) -> str:
    if not detector.uses_gpu():
        return "cpu"
    import torch

    from tasklab.models.devices import device_name

    return f"{device_name()} {torch.backends.cpu.get_cpu_capability()}"
