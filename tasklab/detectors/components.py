"""Copying, describing, hashing, saving and loading any extractor or head."""

import copy
import copyreg
import dis
import hashlib
import importlib
import inspect
import json
import os
import sys
import sysconfig
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property, reduce
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from tasklab.context import current
from tasklab.contracts import Component, Tags
from tasklab.detectors.description import Part
from tasklab.errors import UserError, first_line, require
from tasklab.util.files import file_digest, read_json, write_json
from tasklab.util.hashing import digest
from tasklab.util.settings import from_tagged, import_object, shown_settings, tagged, whole_numbers

Trust = Collection[str | type]
"""The modules, by name, and the classes that a saved detector may use beyond our own."""

# A built-in component's kind is its module's name. Saved detectors hold it, so never rename one.
_PACKAGES = ("tasklab.features", "tasklab.heads")
_BUILT_IN_TAGS = {"uses_gpu": False, "uses_trainer": False}
_MANIFEST, _STATE = "component.json", "state"
# Settings that are newer than their kind, with the value that a detector saved without them had.
_UNSTORED_SETTINGS = {"sbert": {"precision": "float32"}}
_RUN_TIME_TRAINER_KEYS = ("accelerator", "devices", "checkpoint_minutes")


def _class_path(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def is_built_in(component: object) -> bool:
    return type(component).__module__.rpartition(".")[0] in _PACKAGES


def name_of(component: object) -> str:
    cls = type(component)
    return cls.__module__.rpartition(".")[2] if is_built_in(component) else cls.__name__


def built_in_class(kind: str) -> Any:
    """The class with a `version` in the module of that name, or None."""
    for path in (f"{package}.{kind}" for package in _PACKAGES):
        if kind.isidentifier() and find_spec(path):
            for _, cls in inspect.getmembers(importlib.import_module(path), inspect.isclass):
                if cls.__module__ == path and "version" in vars(cls):
                    return cls
    return None


def tag(component: object, name: str) -> Any:
    """One of `Tags`. Only that one is read, since another's property may import a user's code."""
    default = getattr(Tags, name)
    if is_built_in(component):
        default = _BUILT_IN_TAGS.get(name, default)
    return getattr(component, name, default)


def settings_of(component: object) -> dict[str, Any]:
    cls = type(component)
    settings = {}
    for name, parameter in inspect.signature(cls).parameters.items():
        require(
            parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY),
            f"{cls.__name__} must name each of its arguments, so that it can be copied and saved: "
            f"replace `{parameter}`.",
        )
        require(
            hasattr(component, name),
            f"{cls.__name__} must store its argument `{name}` as `self.{name}`, so that it can be "
            "copied and saved.",
        )
        settings[name] = getattr(component, name)
    return settings


def settings_json(component: object) -> dict[str, Any]:
    try:
        return dict(json.loads(json.dumps(settings_of(component), default=os.fspath)))
    except TypeError as error:
        raise UserError(
            f"The arguments of {type(component).__name__} must be numbers, strings, lists or "
            "mappings, so that they can be saved. Build other objects from those in `fit`."
        ) from error


def as_config(component: object) -> dict[str, Any]:
    return {"_target_": _class_path(type(component)).replace(":", "."), **settings_json(component)}


def allow_imports_from_here() -> None:
    """`python -m tasklab` finds a user's module in the current folder. So should `tasklab`."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())


def clone(component: Any) -> Any:
    """An unfitted copy."""
    return type(component)(**copy.deepcopy(settings_of(component)))


def describe(component: Component) -> Part:
    """Prepare a component, and say what it really is: its settings, resources and code."""
    resolved = prepare() if (prepare := tag(component, "prepare")) else {}
    settings = settings_json(component)
    exact = tagged(settings_of(component))
    if is_built_in(component):
        settings = whole_numbers(settings)
    else:
        exact = _with_file_digests(exact)
    resolved = {name: value for name, value in exact.items() if value != settings[name]} | resolved
    if named := named_code(component):
        resolved |= {"code": digest([_named_digest(path) for path in named])}
    part = Part(name_of(component), settings, resolved, code_of(component))
    filled = part.filled_settings()
    shown = {key: filled[key] for key in shown_settings(component) if filled[key]}
    # A commit is known by its start.
    part.summary = ", ".join(
        f"{k}={v[:8] if k.endswith('revision') else v}" for k, v in shown.items()
    )
    return part


def named_code(component: object) -> list[str]:
    """The import paths, outside tasklab and scikit-learn, in a component's settings."""
    return [path for path in tag(component, "imported_code") if not path.startswith("sklearn.")]


def needed_trust(component: object) -> list[str | type]:
    """What a saved copy of it must be trusted with."""
    return [type(component), *(path.rpartition(".")[0] for path in named_code(component))]


def _named_digest(path: str) -> str:
    value = import_object(path)
    module = sys.modules[value.__module__]
    if is_installed(getattr(module, "__file__", None) or ""):
        return str(getattr(sys.modules[module.__name__.partition(".")[0]], "__version__", ""))
    return class_digest(value)


def code_of(component: object) -> str:
    """The version of a built-in component, or the digest of a user's class."""
    cls = type(component)
    return str(vars(cls)["version"]) if is_built_in(component) else class_digest(cls)


def deciding_trainer_keys(parts: Iterable[object]) -> dict[str, Any]:
    """Those of the current `trainer.*` keys that can change what these components learn."""
    if not (trained := [part for part in parts if tag(part, "uses_trainer")]):
        return {}
    from tasklab.models.devices import precision

    fine_tuning = any(tag(part, "runs_pretrained") for part in trained)
    keys = {**current().trainer, "precision": precision(fine_tuning=fine_tuning)}
    return {k: v for k, v in keys.items() if k not in _RUN_TIME_TRAINER_KEYS and v is not None}


def _with_file_digests(value: Any) -> Any:
    """A setting with each file's path replaced by the digest of its content."""
    if isinstance(value, list):
        return [_with_file_digests(item) for item in value]
    if isinstance(value, dict):
        return {key: _with_file_digests(item) for key, item in value.items()}
    if isinstance(value, str) and os.path.isfile(path := os.path.expanduser(value)):
        return f"sha256:{file_digest(Path(path))}"
    return value


def save_state(component: Component, folder: Path) -> None:
    """Write what it learnt, in files whose mode follows the umask."""
    folder.mkdir(parents=True, exist_ok=True)
    component.save(folder)
    # safetensors writes with mode 0600. A hard link's mode is that of its file in the cache.
    for file in folder.rglob("*.safetensors"):
        if file.stat().st_nlink == 1:
            file.chmod(folder.stat().st_mode & 0o666)


def save(component: Component, folder: Path) -> None:
    """Write a component with what is needed to rebuild it."""
    save_state(component, folder / _STATE)
    kind = {"kind": name_of(component)}
    if not is_built_in(component):
        kind = {"kind": "user", "class": _class_path(type(component))}
    write_json(folder / _MANIFEST, kind | {"settings": tagged(settings_of(component))})


def load(folder: Path, trust: Trust) -> Any:
    manifest = read_json(folder / _MANIFEST)
    kind = manifest["kind"]
    cls = _trusted_class(manifest["class"], trust) if kind == "user" else built_in_class(kind)
    require(cls, f"{folder} holds a component of kind {kind!r}: upgrade tasklab.")
    component = cls(**_UNSTORED_SETTINGS.get(kind, {}) | from_tagged(manifest["settings"]))
    for path in named_code(component):
        _require_trust(path.rpartition(".")[0], trust)
    component.load(folder / _STATE)
    return component


def _require_trust(module: str, trust: Trust) -> None:
    require(
        module in trust,
        f"This detector needs code from the module {module!r}. If you trust it, add "
        f"`--trust {module}` (from Python, trust=[{module!r}]).",
    )
    allow_imports_from_here()


def _trusted_class(path: str, trust: Trust) -> Any:
    for trusted in trust:
        if isinstance(trusted, type) and _class_path(trusted) == path:
            return trusted
    module, _, name = path.partition(":")
    _require_trust(module, trust)
    try:
        cls = reduce(getattr, name.split("."), importlib.import_module(module))
    except (ImportError, AttributeError) as error:
        raise UserError(
            f"Cannot import {path} ({first_line(error)}). Run from the folder that holds "
            "the module, or put that folder on PYTHONPATH."
        ) from error
    # The record may name anything that the trusted module has imported, such as `os.system`.
    require(
        isinstance(cls, type) and _class_path(cls) == path,
        f"{path} is not a class defined in {module}, so this detector cannot be opened.",
    )
    return cls


_STANDARD_LIBRARY = [Path(sysconfig.get_path(name)) for name in ("stdlib", "platstdlib")]
_PICKLE_PROTOCOL = 4


def class_digest(cls: Any) -> str:
    """Of a class, function or object: its code, closures, defaults, globals and modules.

    They are read as they are in memory, where comments and file names have no part.
    If one of those cannot be read, the digest is new each time, so no result is taken for done.
    """
    try:
        return digest(_Outline(cls).of(cls))
    except Exception as error:  # An object may refuse to give its state in any way.
        name = getattr(cls, "__name__", type(cls).__name__)
        current().note(
            f"{name} uses an object that cannot be hashed ({first_line(error)}), so this "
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
        # First, since a decorated method has a `__wrapped__` too, which lacks its object.
        if inspect.ismethod(value):
            return self.of((value.__func__, value.__self__))
        if wrapped := getattr(value, "__wrapped__", None):
            return self.of(wrapped)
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
            is_ours = cls.__module__.startswith("tasklab.")
            return [cls.__qualname__, vars(cls).get("version") if is_ours else None]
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


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Those of nested functions and comprehensions too."""
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
