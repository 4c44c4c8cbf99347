"""What a record holds of a detector: its parts, its scope, and the digests of its files.

None of it needs the detector's libraries.
"""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from tasklab.errors import Damaged
from tasklab.text.segments import common_languages, count_words, has_words, languages_in
from tasklab.util.files import file_digest, read_json
from tasklab.util.hashing import digest
from tasklab.util.texts import by_blocks


class Part(Struct, omit_defaults=True):
    name: str
    settings: dict[str, Any]
    resolved: dict[str, Any]
    """What the settings came to, such as a revision or a file's digest."""
    code: str
    """A built-in component's version, or the digest of a user's class."""
    summary: str = ""
    """The settings that a reader most needs to see."""

    def filled_settings(self) -> dict[str, Any]:
        """With those that were left open filled in."""
        pairs = self.settings.items()
        return {k: self.resolved.get(k, v) if v in (None, "auto") else v for k, v in pairs}


class Description(Struct, omit_defaults=True):
    """A pipeline has `features` and a `head`. An ensemble has `ensemble` and `members`."""

    normalise: bool
    features: list[Part] = []
    head: Part | None = None
    ensemble: Part | None = None
    members: list[Description] = []
    trainer: dict[str, Any] = {}
    """Of a member: the `trainer.*` keys that it is fitted with."""
    calibration: dict[str, Any] | None = None
    augment: dict[str, Any] | None = None

    def own_parts(self) -> list[Part]:
        return [part for part in (*self.features, self.head, self.ensemble) if part]

    def all_parts(self) -> list[Part]:
        return [*self.own_parts(), *(part for one in self.members for part in one.all_parts())]

    def deciding(self) -> list[Any]:
        """What enters the hash."""
        # The members as typed may hold paths. What they came to is below.
        typed = {"members": None} if self.ensemble else {}
        parts = [[p.name, p.code, p.settings | p.resolved | typed] for p in self.own_parts()]
        members = [[member.deciding(), member.trainer] for member in self.members]
        return [self.normalise, parts, members, self.calibration, self.augment]


Abstention = Literal["too_short", "language", "not_prose"]

_SAMPLE = 5000
# A language is learnt from this share of the sample, or from this many of its texts.
_LANGUAGE_SHARE, _LANGUAGE_TEXTS = 0.05, 50


@dataclass(frozen=True)
class Scope:
    min_words: int = 0
    languages: list[str] | None = None
    """None allows any."""

    @classmethod
    def learn(cls, human_texts: Sequence[str]) -> Scope:
        """From the human texts alone: only they show a detector what not to flag."""
        order = np.random.default_rng(0).permutation(len(human_texts))
        sample = [human_texts[position] for position in order[:_SAMPLE]]
        shortest, short = np.percentile([count_words(text) for text in sample], [1, 5])
        return cls(
            max(1, int(min(shortest, short / 2))),
            common_languages(map(languages_in, sample), _LANGUAGE_SHARE, _LANGUAGE_TEXTS),
        )

    def within(self, languages: list[str] | None) -> Scope:
        if languages is None:
            return self
        shared = [code for code in languages if self.languages is None or code in self.languages]
        return replace(self, languages=shared)

    def abstention(self, text: str) -> Abstention | None:
        if not has_words(text, self.min_words):
            return "too_short"
        return "language" if self.is_foreign(text) else None

    def count_outside(self, texts: Sequence[str]) -> dict[str, int]:
        return dict(Counter(filter(None, self.abstentions(texts))))

    def abstentions(self, texts: Sequence[str]) -> list[Abstention | None]:
        return list(chain.from_iterable(by_blocks(self._abstentions, texts, "Checking the scope")))

    def _abstentions(self, texts: Sequence[str]) -> list[Abstention | None]:
        return list(map(self.abstention, texts))

    def is_foreign(self, text: str) -> bool:
        return self.languages is not None and not self.covers(languages_in(text))

    def covers(self, languages: frozenset[str]) -> bool:
        return self.languages is None or languages.issubset(self.languages)

    def in_words(self) -> str:
        listed = ", ".join(self.languages or ())
        where = f"these languages: {listed}" if listed else "any language"
        return f"texts of {self.min_words:,} or more words, in {where}"


MANIFEST, CHECKS, PROBES = "detector.json", "checks.json", "probes.json"


def check_files(folder: Path) -> dict[str, Any] | None:
    """The checks, once the files have passed them. Format 1 has none."""
    file = folder / MANIFEST
    try:
        if not (folder / CHECKS).exists() and read_json(file)["format"] == 1:
            return None
        checks: dict[str, Any] = read_json(file := folder / CHECKS)
        for name, expected in checks["files"].items():
            file = folder / name
            if file_digest(file) != expected and not has_digest(file.read_bytes(), expected):
                raise ValueError("it is not as it was saved")
    except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
        raise Damaged(file, error) from error
    return checks


def has_digest(content: bytes, sha256: str) -> bool:
    """Text may have other line ends than it was saved with, since git converts them."""
    lines = content.replace(b"\r\n", b"\n")
    is_binary = b"\0" in content
    forms = [content] if is_binary else [content, lines, lines.replace(b"\n", b"\r\n")]
    return any(hashlib.sha256(form).hexdigest() == sha256 for form in forms)


def detector_digest(folder: Path) -> str:
    """What a calibration knows its detector by. It is the same with either kind of line end."""
    checks = check_files(folder)
    # Format 1 lists no files.
    files = [folder / CHECKS] if checks else sorted(folder.rglob("[!.]*"))
    digests = dict(checks["files"]) if checks else {}
    for file in filter(Path.is_file, files):
        digests[file.relative_to(folder).as_posix()] = (
            hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
            if file.suffix == ".json"
            else file_digest(file)
        )
    return digest(digests)
