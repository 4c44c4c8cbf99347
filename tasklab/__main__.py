"""The entry point: a command, or else an experiment for Hydra."""

import atexit
import gc
import io
import os
import sys

from tasklab.cli import dispatch
from tasklab.errors import UserError, disk_errors
from tasklab.util.console import error_message

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def main() -> None:
    # The libraries make millions of lasting objects, which the collector would walk again and
    # again while they are imported, and once more on leaving.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        # On Windows, redirected output is in a code page that lacks most characters.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    try:
        with disk_errors():
            dispatch(sys.argv[1:])
            sys.stdout.flush()
    except UserError as error:
        try:
            sys.stdout.flush()
        except OSError:
            _abandon_output()
        sys.exit(error_message(error))
    except BrokenPipeError:
        _abandon_output()  # The reader, such as `head`, has left.
        sys.exit(1)
    except KeyboardInterrupt:
        print("\nInterrupted. Finished work is kept for the next time.", file=sys.stderr)
        sys.exit(130)


def _abandon_output() -> None:
    """Python would try to write it again while exiting, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


if __name__ == "__main__":
    main()
