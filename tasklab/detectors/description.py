"""What a detector really is, as a run's record and its hash hold it."""

from __future__ import annotations

from typing import Any

from msgspec import Struct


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
