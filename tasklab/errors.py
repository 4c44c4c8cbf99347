"""The one exception that means "fix your input" and not "report a bug"."""

import difflib
from collections.abc import Sequence


class UserError(Exception):
    """A mistake in a file, key or option. The message names the cause and the fix."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise UserError(message)


def require_whole(key: str, value: object, low: int = 1, high: int | None = None) -> None:
    valid = type(value) is int and value >= low and (high is None or value <= high)
    bounds = f"of at least {low}" if high is None else f"from {low} to {high}"
    require(valid, f"{key} must be a whole number {bounds}, not {value!r}.")


def require_number(key: str, value: object, low: float, below: float = float("inf")) -> None:
    valid = isinstance(value, int | float) and low <= value < below
    bounds = f"of at least {low}" + (f" and below {below}" if below < float("inf") else "")
    require(valid, f"{key} must be a number {bounds}, not {value!r}.")


def require_choice(key: str, value: object, *choices: object) -> None:
    listed = ", ".join(str(choice) for choice in choices)
    require(value in choices, f"{key} must be one of {listed}, not {value!r}.")


def first_line(error: BaseException) -> str:
    """A library's complaint, short enough to quote inside one of our messages."""
    lines = str(error).strip().splitlines()
    return lines[0][:200].rstrip(". ") if lines else type(error).__name__


def suggestion(word: str, choices: Sequence[str]) -> str:
    close = difflib.get_close_matches(word, choices, n=1)
    return f" Did you mean {close[0]}?" if close else ""
