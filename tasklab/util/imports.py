"""A class or function, by the path that a setting gives."""

from importlib import import_module
from typing import Any

from tasklab.errors import UserError, first_line, require


def import_object(path: str) -> Any:
    module, _, name = str(path).rpartition(".")
    try:
        found = getattr(import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"Cannot import {path} ({first_line(error)}). Write MODULE.NAME, and run from the "
            "folder that holds your module, or put that folder on PYTHONPATH."
        ) from error
    # A record may name anything that a trusted module has imported, such as `os.system`.
    home = str(getattr(found, "__module__", None))
    require(
        callable(found) and home.partition(".")[0] == module.partition(".")[0],
        f"{path} is not a class or function that is defined in {module}.",
    )
    return found
