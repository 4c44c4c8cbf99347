"""Any scikit-learn classifier. It is saved by skops, which runs no code when it opens a file."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.special import softmax

from tasklab.context import current
from tasklab.contracts import Features, Form
from tasklab.data.rows import Dataset, numbers
from tasklab.errors import UserError, first_line, require
from tasklab.util.settings import FLAG, TEXT, import_object, setting

_FILE = "estimator.skops"
_HARMLESS = (
    "builtins.bytearray",
    "collections.OrderedDict",
    "collections.defaultdict",
    "numpy.dtype",
    "scipy.sparse._csr.csr_array",
)


@dataclass
class Sklearn:
    estimator: str = setting(
        "sklearn.ensemble.RandomForestClassifier", "The class of the classifier.", TEXT, shown=True
    )
    params: dict[str, Any] = setting({}, "Its arguments: `+head.params.max_depth=8`.")
    standardise: bool = setting(False, "Scale dense features first, as an SVM wants.", FLAG)

    accepts: ClassVar[tuple[Form, ...]] = ("dense", "sparse")
    version: ClassVar[int] = 1

    @classmethod
    def of(cls, estimator: Any) -> "Sklearn":
        described = _described(estimator)
        return cls(described["_class"], described["params"])

    def method_title(self, features: str) -> str:
        return f"{features}-{self.estimator.rpartition('.')[2]}"

    @property
    def sets_threshold(self) -> bool:
        return isinstance(self.params.get("class_weight"), dict)

    @property
    def imported_code(self) -> list[str]:
        return list(_paths({"_class": self.estimator, "params": self.params}))

    def prepare(self) -> dict[str, Any]:
        built = self._build()
        require(
            hasattr(built, "predict_proba") or hasattr(built, "decision_function"),
            f"head.estimator: {self.estimator} is no classifier that gives scores.",
        )
        return {}

    def fit(self, features: Features, rows: Dataset) -> None:
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        model = self._build()
        seeds = [
            k for k, v in model.get_params().items() if k.endswith("random_state") and v is None
        ]
        model.set_params(**dict.fromkeys(seeds, current().seed))
        if self.standardise and not sparse.issparse(features):
            model = make_pipeline(StandardScaler(), model)
        try:
            self._model = model.fit(features, numbers(rows, "label"))
        except (TypeError, ValueError) as error:
            raise UserError(
                f"head.estimator: {self.estimator} refuses ({first_line(error)})."
            ) from error

    def predict_proba(self, features: Features) -> np.ndarray:
        if hasattr(self._model, "predict_proba"):
            return np.asarray(self._model.predict_proba(features), np.float64)
        # Margins keep their order and their labels, but are not calibrated.
        margins = self._model.decision_function(features).astype(np.float64)
        return np.asarray(
            softmax(np.c_[0 * margins, margins] if margins.ndim == 1 else margins, axis=1)
        )

    def feature_weights(self) -> np.ndarray | None:
        """None for a pipeline of the user's, whose last step may see other columns."""
        model, scale = self._model, 1
        if "standardscaler" in getattr(model, "named_steps", ()) and self.standardise:
            model, scale = model[-1], model[0].scale_
        # An SVC has a row for each pair of classes.
        is_pairwise = hasattr(model, "support_") and len(model.classes_) > 2
        if is_pairwise or not hasattr(model, "coef_"):
            return getattr(model, "feature_importances_", None)
        weights = model.coef_.toarray() if sparse.issparse(model.coef_) else model.coef_
        weights = np.atleast_2d(weights) / scale
        return np.vstack([np.zeros_like(weights), weights]) if len(weights) == 1 else weights

    def save(self, folder: Path) -> None:
        from skops import io

        io.dump(self._model, folder / _FILE)

    def load(self, folder: Path) -> None:
        from skops import io

        packages = {path.partition(".")[0] for path in self.imported_code} - {"sklearn"}
        unknown = io.get_untrusted_types(file=folder / _FILE)
        for name in unknown:
            require(
                name in _HARMLESS or name.partition(".")[0] in packages or _is_sklearns(name),
                f"{folder / _FILE} holds a {name}, which is not opened, since it could run code.",
            )
        self._model = io.load(folder / _FILE, trusted=unknown)

    def _build(self) -> Any:
        try:
            return _built({"_class": self.estimator, "params": self.params})
        except TypeError as error:
            raise UserError(f"head.params: {first_line(error)}.") from error


def _is_sklearns(name: str) -> bool:
    """Its private classes, and the functions that score features."""
    if not name.startswith("sklearn."):
        return False
    return name.startswith("sklearn.feature_selection.") or inspect.isclass(import_object(name))


def _described(value: Any) -> Any:
    """An estimator, with those inside it, as plain settings."""
    if hasattr(value, "get_params") and not inspect.isclass(value):
        defaults = {k: p.default for k, p in inspect.signature(type(value)).parameters.items()}
        pairs = value.get_params(deep=False).items()
        changed = {k: v for k, v in pairs if k not in defaults or repr(v) != repr(defaults[k])}
        return {
            "_class": _path_of(type(value)),
            "params": {k: _described(v) for k, v in changed.items()},
        }
    if callable(value):
        return {"_function": _path_of(value)}
    if isinstance(value, dict):
        return {_described(key): _described(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_described, value))
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _path_of(value: Any) -> str:
    """Without private modules, as a user would import it."""
    module = getattr(value, "__module__", None) or "numpy"
    public = module.partition("._")[0]
    is_public = getattr(import_module(public), value.__name__, None)
    return f"{public if is_public is value else module}.{value.__name__}"


def _built(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_built, value))
    if not isinstance(value, dict):
        return value
    if "_class" in value:
        params = value.get("params", {})
        return import_object(value["_class"])(**{k: _built(v) for k, v in params.items()})
    # Only what 0.2.0 saved has the first two.
    for tag, kind in (("_items", dict), ("_tuple", tuple), ("_function", import_object)):
        if tag in value:
            return kind(_built(value[tag]))
    # Settings are stored as JSON, in which the classes of `class_weight` become strings.
    return {int(k) if str(k).isdigit() else k: _built(v) for k, v in value.items()}


def _paths(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (value[tag] for tag in ("_class", "_function") if tag in value)
        value = list(value.values())
    for item in value if isinstance(value, list | tuple) else ():
        yield from _paths(item)
