"""The command line: a verb, or else an experiment for Hydra."""

import os
import sys

from tasklab.commands import dispatch
from tasklab.errors import UserError
from tasklab.support.console import error_message, printable


def main() -> None:
    try:
        dispatch(sys.argv[1:])
    except UserError as error:
        sys.exit(error_message(error))
    except BrokenPipeError:
        # The reader, such as `head`, has left. Python would complain again while exiting.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (PermissionError, IsADirectoryError, NotADirectoryError, FileExistsError) as error:
        sys.exit(f"Error: {printable(error.filename2 or error.filename)}: {error.strerror}.")
    except KeyboardInterrupt:
        print("\nInterrupted. Finished work is kept for the next time.", file=sys.stderr)
        sys.exit(130)


if __name__ == "__main__":
    main()
