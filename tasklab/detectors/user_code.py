"""A digest of a user's class as it is in memory, where comments and file names have no part."""

import copyreg
import dis
import hashlib
import inspect
import sys
import sysconfig
import uuid
from collections.abc import Iterator, Mapping
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from tasklab.context import current
from tasklab.errors import first_line
from tasklab.util.hashing import digest

_STANDARD_LIBRARY = [Path(sysconfig.get_path(name)) for name in ("stdlib", "platstdlib")]
_PICKLE_PROTOCOL = 4


def class_digest(cls: type) -> str:
    """Of its code, closures and defaults, and of the globals and the user's modules that it names.

    If one of those cannot be read, the digest is new each time, so no result is taken for done.
    """
    try:
        return digest(_Outline(cls).of(cls))
    except Exception as error:  # An object may refuse to give its state in any way.
        current().note(
            f"{cls.__name__} uses an object that cannot be hashed ({first_line(error)}), so this "
            "run is never skipped as done. Make that object inside `fit` or `load`."
        )
        return uuid.uuid4().hex


def is_installed(file: str | Path) -> bool:
    path = Path(file)
    in_site = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return in_site or any(path.is_relative_to(folder) for folder in _STANDARD_LIBRARY)


class _Outline:
    """Turns a value into JSON. A library's code is only named, and the user's is followed."""

    def __init__(self, root: type) -> None:
        self._root = root.__module__
        self._met: dict[int, tuple[int, Any]] = {}

    def of(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, complex, str):
            return repr(value)
        if isinstance(value, bytes):
            return hashlib.sha256(value).hexdigest()
        if type(value) is tuple:
            return ["tuple", *map(self.of, value)]
        if isinstance(value, set | frozenset):
            return ["set", *map(self.of, sorted(value, key=repr))]
        if isinstance(value, CodeType):
            return self._code(value)
        if id(value) in self._met:
            return self._met[id(value)][0]
        # The value is kept too, or another could take its id.
        self._met[id(value)] = len(self._met), value
        return self._first_meeting(value)

    def _first_meeting(self, value: Any) -> Any:
        if type(value) is list:
            return [self.of(item) for item in value]
        if type(value) is dict:
            return [[self.of(key), self.of(item)] for key, item in value.items()]
        if isinstance(value, ModuleType):
            return (
                self._namespace(vars(value)) if self._is_users(value.__name__) else value.__name__
            )
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, FunctionType) and self._is_users(value.__globals__.get("__name__")):
            return self._function(value)
        if isinstance(value, property):
            return self.of((value.fget, value.fset))
        if isinstance(value, cached_property):
            return self.of(value.func)
        if wrapped := getattr(value, "__wrapped__", None):
            return self.of(wrapped)
        if inspect.ismethod(value):
            return self.of((value.__func__, value.__self__))
        if inspect.isroutine(value) or inspect.isdatadescriptor(value):
            owner = getattr(value, "__self__", None)
            return [getattr(value, "__name__", ""), self.of(owner)]
        reduce = copyreg.dispatch_table.get(type(value))
        state = reduce(value) if reduce else value.__reduce_ex__(_PICKLE_PROTOCOL)
        if isinstance(state, str):
            return state
        return [self.of(list(part) if isinstance(part, Iterator) else part) for part in state]

    def _class(self, cls: type) -> Any:
        if not self._is_users(cls.__module__):
            return [cls.__qualname__, vars(cls).get("version") if _is_ours(cls) else None]
        return [self.of(cls.__bases__), self._namespace(vars(cls))]

    def _namespace(self, names: Mapping[str, Any]) -> Any:
        return [
            [name, self.of(value)]
            for name, value in sorted(names.items())
            if inspect.isfunction(value) or not name.startswith(("__", "_abc_"))
        ]

    def _function(self, function: FunctionType) -> Any:
        code, scope = function.__code__, function.__globals__
        steps = list(_instructions(code))
        named = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        if named & {"globals", "eval"}:
            named = set(scope)
        imported = [
            self._imported(step.argval, level.argval, names.argval, scope)
            for level, names, step in zip(steps, steps[1:], steps[2:], strict=False)
            if step.opname == "IMPORT_NAME"
        ]
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        return [
            self._code(code, function.__doc__),
            self.of([function.__defaults__, function.__kwdefaults__, closure, imported]),
            self._namespace({name: scope[name] for name in named & scope.keys()}),
        ]

    def _code(self, code: CodeType, docstring: str | None = None) -> Any:
        constants = tuple(None if value is docstring else value for value in code.co_consts)
        arguments = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        return self.of((code.co_code, code.co_exceptiontable, code.co_names, arguments, constants))

    def _imported(self, name: str, level: int, names: Any, scope: dict[str, Any]) -> Any:
        """The user's module that a function imports when it runs."""
        if level or self._is_users(name):
            return __import__(name, scope, None, names, level)
        return None

    def _is_users(self, module: str | None) -> bool:
        package = (module or "builtins").partition(".")[0]
        if package == "tasklab":
            return module == self._root
        if package in ("__main__", self._root.partition(".")[0]):
            return True
        if package in sys.stdlib_module_names:
            return False
        if package in sys.modules:
            loaded = vars(sys.modules[package])
            places = [loaded["__file__"]] if loaded.get("__file__") else loaded.get("__path__", ())
        else:
            spec = find_spec(package)
            places = (spec.submodule_search_locations or [spec.origin]) if spec else ()
        return any(not is_installed(place) for place in places)


def _is_ours(cls: type) -> bool:
    return cls.__module__.startswith("tasklab.")


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Those of nested functions and comprehensions too."""
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
