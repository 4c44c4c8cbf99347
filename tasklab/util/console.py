"""Messages and progress bars. They go to standard error, so that results can be piped."""

import logging
import sys
import warnings
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def progress(items: Iterable[Any] | None = None, **options: Any) -> tqdm:
    # In a job's log every refresh is another line, so refresh rarely there.
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(items, leave=False, delay=interval, mininterval=interval, maxinterval=60, **options)


def printable(text: object) -> str:
    """Users' text with its control characters spelled out, so it cannot drive the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def error_message(error: Exception) -> str:
    return "Error: " + "\n".join(map(printable, str(error).split("\n")))


def quiet_transformers() -> None:
    from transformers.utils import logging as transformers_logging

    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    logging.getLogger("sentence_transformers").setLevel(logging.ERROR)


def quiet_lightning() -> None:
    for name in ("pytorch_lightning", "lightning_fabric", "lightning"):
        logging.getLogger(name).setLevel(logging.ERROR)
        warnings.filterwarnings("ignore", module=name)
