"""The one exception that means "fix your input" and not "report a bug"."""

import difflib
import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec


class UserError(Exception):
    """A mistake in a file, key or option. The message names the cause and the fix."""


class Damaged(UserError):
    """A file of a run's record is not as it was written."""

    def __init__(self, file: object, cause: object = "", advice: str = "") -> None:
        reason = first_line(cause) if isinstance(cause, BaseException) else cause
        advice = advice or "Copy it again, or rerun the experiment with force=true."
        super().__init__(f"{file} is damaged ({reason}). {advice}")


_DISK_ADVICE = {
    **dict.fromkeys(
        (errno.ENOSPC, errno.EDQUOT, errno.EFBIG), "Free some space, and run it again."
    ),
    **dict.fromkeys((errno.EROFS, errno.EACCES), "Use another place, or get access to it."),
    **dict.fromkeys((errno.EISDIR, errno.ENOTDIR, errno.EEXIST, errno.EPERM), "Check the path."),
}


@contextmanager
def disk_errors() -> Iterator[None]:
    """A full, read-only or forbidden place as a `UserError`."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        # Libraries in Rust and C++ raise errors of their own, which quote the system's words.
        code = next((code for code in _DISK_ADVICE if os.strerror(code) in str(error)), None)
        if code is None:
            raise
        file = getattr(error, "filename2", None) or getattr(error, "filename", None)
        place = f"{file}: " if file else ""
        raise UserError(f"{place}{os.strerror(code)}. {_DISK_ADVICE[code]}") from error


def require(condition: object, message: str) -> None:
    if not condition:
        raise UserError(message)


def require_extra(extra: str, feature: str, *modules: str) -> None:
    advice = f"In tasklab's clone, run: pip install '.[{extra}]'"
    require(all(map(find_spec, modules)), f"{feature} needs an extra. {advice}")


def first_line(error: BaseException) -> str:
    """A library's complaint, short enough to quote inside one of our messages."""
    lines = str(error).strip().splitlines()
    return lines[0][:200].rstrip(". ") if lines else type(error).__name__


def suggestion(word: str, choices: Sequence[str]) -> str:
    close = difflib.get_close_matches(word, choices, n=1)
    return f" Did you mean {close[0]}?" if close else ""
