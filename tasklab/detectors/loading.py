"""Opening a saved detector of any kind, and the probes that show whether it behaves as saved."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, cast

import numpy as np
from scipy.special import logit

from tasklab.context import Context, current, using
from tasklab.data.task import HUMAN
from tasklab.detectors import components
from tasklab.detectors.base import FORMAT, Detector
from tasklab.detectors.boundary import BoundaryPipeline
from tasklab.detectors.calibrated import Calibrated
from tasklab.detectors.components import Trust
from tasklab.detectors.description import CHECKS, MANIFEST, PROBES, check_files
from tasklab.detectors.ensemble import ENSEMBLES, Member
from tasklab.detectors.passages import PassagePipeline
from tasklab.detectors.pipeline import BasePipeline, Concat, Pipeline
from tasklab.errors import UserError, first_line, require
from tasklab.evaluation.tasks import stored_task
from tasklab.text.normalise import VERSION
from tasklab.text.segments import WORD
from tasklab.util.files import checksums, read_json, write_json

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

# A detector that ships fitted flags none of those. It must be probed where it flags, too.
_MACHINE_TEXTS = (
    "Urban green spaces offer numerous benefits for both residents and the environment. First, "
    "they improve air quality by absorbing pollutants and producing oxygen. Second, they provide "
    "opportunities for physical activity, which helps reduce the risk of chronic diseases. "
    "Additionally, parks foster a sense of community by bringing together people from diverse "
    "backgrounds. However, it is important to ensure that these spaces are accessible to everyone. "
    "In conclusion, by investing in green spaces, cities can create a healthier, more sustainable, "
    "and more inclusive environment for future generations.",
    "Effective time management is essential for achieving success in both personal and "
    "professional life. One of the most important strategies is to set clear and realistic goals. "
    "By breaking large tasks into smaller, more manageable steps, individuals can stay focused and "
    "motivated. Furthermore, it is crucial to minimize distractions, such as social media and "
    "email notifications. Taking regular breaks can also help prevent burnout and improve overall "
    "well-being. Ultimately, developing these habits can lead to increased productivity, reduced "
    "stress, and a better work-life balance.",
    "In this paper, we propose a novel approach to predicting traffic flow using deep learning "
    "techniques. Our method leverages both spatial and temporal information to capture complex "
    "patterns in the data. We evaluate the proposed approach on several real-world datasets and "
    "demonstrate that it significantly outperforms existing methods in terms of accuracy and "
    "efficiency. Furthermore, we provide a comprehensive analysis of the factors that influence "
    "its performance. Our findings provide valuable insights into the design of intelligent "
    "transportation systems and highlight promising directions for future research.",
    "Once upon a time, in a small village nestled between rolling hills, there lived a young girl "
    "named Lily. She was known for her kind heart and her insatiable curiosity. One day, while "
    "exploring the nearby forest, she stumbled upon a mysterious door hidden behind a curtain of "
    "vines. With a mix of excitement and trepidation, she took a deep breath and stepped inside. "
    "As she ventured deeper, she couldn't help but feel a sense of wonder. Little did she know "
    "that this discovery would change her life forever, and teach her the true meaning of courage.",
)

_SAMPLE, _PREFIX_CHARACTERS, _FEWEST_TEXTS, _RANDOM_WORDS = 500, 2000, 10, 120
# Float32 arithmetic moves log-odds by much less than this.
_ROUNDING = 0.02
# With a pretrained model, this share of the scores must agree. Rounding can tip a token into
# another rank or bin, which moves the score of its text alone.
_WITH_MODELS = 0.75
# Where a model runs in bfloat16 or on other hardware, ranks flip and samples differ. Then the
# typical text's log-odds may move by this much, and by this share of their size.
_COARSE, _COARSE_SHARE = 0.5, 0.1
# A median of fewer texts would follow the rounding of one.
_FEWEST_ON_A_SIDE = 3


@dataclass(frozen=True)
class Probes:
    own_texts: list[str]
    """Beside `TEXTS`, which a detector for another language or field might all score alike."""
    scores: list[float]
    """The probabilities of all texts, end to end."""
    hardware: str

    @classmethod
    def of(cls, detector: Detector, trained_on: Sequence[str] = ()) -> "Probes":
        texts = [*_MACHINE_TEXTS, *_random_texts(trained_on)]
        return cls(texts, np.hstack(_probabilities(detector, texts)).tolist(), _hardware(detector))

    def match(self, detector: Detector) -> bool:
        rows = _probabilities(detector, self.own_texts)
        stored, now = _log_odds(np.array(self.scores)), _log_odds(np.hstack(rows))
        if stored.shape != now.shape:
            return False
        changes = np.abs(now - stored)
        if (changes <= _ROUNDING).mean() >= (_WITH_MODELS if _has_models(detector) else 1):
            return True
        if not self._is_coarse(detector):
            return False
        ends = np.cumsum([len(row) for row in rows])[:-1]
        by_text = np.split(changes - _COARSE_SHARE * np.abs(stored), ends)
        excess = np.array([np.median(text) for text in by_text])
        # A fault may move only the texts that are flagged, or only the others.
        is_human = np.array([text[HUMAN] > 0 for text in np.split(stored, ends)])
        sides = [side for side in (is_human, ~is_human) if side.sum() >= _FEWEST_ON_A_SIDE]
        return all(np.median(excess[side]) <= _COARSE for side in sides)

    def _is_coarse(self, detector: Detector) -> bool:
        parts = detector.parts()
        if any("bfloat16" in components.settings_json(part).values() for part in parts):
            return True
        if any(components.tag(part, "predicts_in_bfloat16") for part in parts):
            return True
        if not _has_models(detector):
            return False
        return self.hardware != _hardware(detector) or not self.hardware.startswith("cpu")


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    # Near 1 a probability has few digits left. The other classes' small ones show a change there.
    return np.asarray(logit(probabilities.clip(1e-12, 1 - 1e-4)))


def _has_models(detector: Detector) -> bool:
    return any(components.tag(part, "runs_pretrained") for part in detector.parts())


def _random_texts(texts: Sequence[str]) -> list[str]:
    """Two texts of the commonest words, at random. They show nothing of any one training text."""
    sample = texts[:: max(1, len(texts) // _SAMPLE)]
    prefixes = (text[:_PREFIX_CHARACTERS] for text in sample)
    counts = Counter(word for prefix in prefixes for word in set(WORD.findall(prefix)))
    common = sorted((-count, word) for word, count in counts.items() if count >= _FEWEST_TEXTS)
    words, generator = [word for _, word in common[:_RANDOM_WORDS]], random.Random(0)
    return [" ".join(generator.choices(words, k=_RANDOM_WORDS)) for _ in range(2) if words]


def _probabilities(detector: Detector, own_texts: list[str]) -> list[np.ndarray]:
    texts = [*TEXTS, *own_texts]
    spans = [[(0, len(text))] for text in texts] if detector.task.probed_by_span else None
    with using(tally=Context.tally, note=Context.note):
        return list(detector.probabilities(texts, spans))


def _hardware(detector: Detector) -> str:
    if not detector.uses_gpu():
        return "cpu"
    import torch

    from tasklab.models.devices import device_name

    return f"{device_name()} {torch.backends.cpu.get_cpu_capability()}"


_SINGLE = (Pipeline, BoundaryPipeline, PassagePipeline, Calibrated)
_KINDS: dict[str, Any] = {cls.kind: cls for cls in _SINGLE} | ENSEMBLES


def write_checks(folder: Path, detector: Detector, trained_on: Sequence[str]) -> Detector:
    """Add the checks to a detector that was just saved. Returns it as reopened."""
    try:
        probes = Probes.of(detector, trained_on)
        write_json(folder / PROBES, asdict(probes))
    except (LookupError, UserError) as error:
        # Such as an extractor that looks up features which were computed for one dataset.
        probes = None
        current().note(
            f"The detector cannot score other texts than the dataset's ({first_line(error)}), so "
            "a later change in its behaviour will not be noticed."
        )
    write_json(folder / CHECKS, {"files": checksums(folder), "probes": None})
    reopened = _restore(folder, detector.trust())
    require(
        probes is None or probes.match(reopened),
        "The saved detector does not score texts as the trained one did. In your own components, "
        "`load` must restore all that `fit` learnt, and prediction may not be random.",
    )
    return reopened


def load_detector(folder: Path, trust: Trust = ()) -> Detector:
    """Refused if a file is damaged, or if the detector no longer behaves as when it was saved."""
    require((folder / MANIFEST).exists(), f"{folder} holds no saved detector.")
    checks = check_files(folder)
    detector = _restore(folder, trust)
    if checks:
        # 0.2.0 stored the probes among the checks.
        probes = read_json(folder / PROBES) if (folder / PROBES).exists() else checks["probes"]
        require(
            probes is None or Probes(**probes).match(detector),
            f"The detector in {folder} no longer gives the scores that it gave when it was saved: "
            "its code, or a library, has changed since. Restore that version (result.json lists "
            "them), or run the experiment again with force=true.",
        )
    return detector


def _restore(folder: Path, trust: Trust) -> Detector:
    manifest = read_json(folder / MANIFEST)
    require(
        manifest["format"] <= FORMAT
        and manifest["kind"] in _KINDS
        and (manifest.get("normalise") or 0) <= VERSION,
        f"{folder} was written by a newer tasklab. Upgrade to open it.",
    )
    cls = _KINDS[manifest["kind"]]
    if issubclass(cls, BasePipeline):
        places = [f"features/{number}" for number in range(manifest["extractors"])]
        *extractors, head = (components.load(folder / place, trust) for place in [*places, "head"])
        detector = cls(Concat(extractors), head, manifest["normalise"] is not None)
    else:
        settings = {f.name: manifest[f.name] for f in fields(cls) if f.name in manifest}
        members = [
            Member(name, _restore(folder / "members" / str(number), trust))
            for number, name in enumerate(manifest["members"])
        ]
        inner = {"detector": members[0].detector} if cls is Calibrated else {"members": members}
        detector = cls(**settings | inner)
    detector.task, detector.learnt = stored_task(manifest["task"], manifest["classes"]), manifest
    return cast(Detector, detector)
