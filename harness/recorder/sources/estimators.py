"""What can be told of an estimator from outside: its name, its parts, and the fit that it holds."""

from __future__ import annotations

import functools
import inspect

import numpy as np

from ..runtime.calls import libraries
from .digests import key_of
from .tables import ByIdentity

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

fits = ByIdentity()  # the event that last fitted each estimator

_HOLDERS = ("steps", "transformers", "transformer_list", "estimator", "regressor")
# What a transformer learns from its rows, by a class that it derives from or by its package. The first match counts.
_LEARNS = {
    "VarianceThreshold": "",
    **dict.fromkeys(("SelectorMixin", "LinearDiscriminantAnalysis", "TargetEncoder", "_PLS"), "labels"),
    "NeighborhoodComponentsAnalysis": "labels",
    **dict.fromkeys(("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"), "inputs"),
    **dict.fromkeys(("QuantileTransformer", "PowerTransformer", "sklearn.impute", "sklearn.decomposition"), "inputs"),
}


def describe(model: Any) -> dict[str, Any]:
    """A model that was copied or unpickled has no known `fit`, and is recognised by its `state`."""
    fitted_before = _attributes(model).get("prefit") and model.estimator  # as `SelectFromModel` may be given
    fit = fits.get(fitted_before) or fits.get(model) or fits.get(last_step(model))
    return {
        "name": type(last_step(model)).__name__,
        "parts": sorted({type(part).__name__ for part in given_parts(model)}),
        "settings": _settings(model),
        "classifier": is_kind(model, "Classifier"),
        "reads_all_columns": not may_drop_columns(model),
        "fit": fit,
        "state": None if fit else state(model),
    }


def remember(model: Any, fit: str | None) -> None:
    """A pipeline's steps and a search's best estimator were fitted on the same rows."""
    fits.set(model, fit)
    for inner in [*(step[1] for step in _steps(model)), _attributes(model).get("best_estimator_")]:
        if hasattr(inner, "fit"):
            remember(inner, fit)


def last_step(model: Any) -> Any:
    steps = _steps(model)
    return last_step(steps[-1][1]) if steps else model


def parts(model: Any) -> list[Any]:
    """The model, and the estimators that its rows pass through."""
    return [model, *(part for inner in _held(model, _HOLDERS) for part in parts(inner))]


def fitted_parts(model: Any) -> list[Any]:
    """The same, but a `ColumnTransformer` fits copies of its parts, and these are the copies."""
    return [model, *(part for inner in _held(model, ("steps", "transformers_")) for part in fitted_parts(inner))]


def given_parts(model: Any) -> list[Any]:
    """The model, and every estimator that the script built it from. A forest's own trees are not among them."""
    kind: type = type(model)
    names = (*_parameters(kind), "best_estimator_")
    return [model, *(part for inner in _held(model, names) for part in given_parts(inner))]


def _held(model: Any, names: tuple[str, ...]) -> list[Any]:
    found = []
    for held in map(_attributes(model).get, names):
        pairs = [entry for entry in held if isinstance(entry, tuple) and entry[1:]] if isinstance(held, list) else []
        found += [held, *(entry[1] for entry in pairs)]
    return [inner for inner in found if hasattr(inner, "fit") and not isinstance(inner, type)]


@functools.lru_cache(maxsize=512)
def _parameters(cls: Any) -> tuple[str, ...]:
    return tuple(inspect.signature(cls.__init__).parameters)


def frozen_fits(model: Any) -> list[dict[str, Any]]:
    """The fits that stay as they are when the model is fitted, each with what it took from its rows."""
    found = []
    for part in given_parts(model):
        if type(part).__name__ == "FrozenEstimator" or str(_attributes(part).get("cv")) == "prefit":
            for inner in _held(part, ("estimator", "base_estimator", "estimators")):
                takes = {"model": type(last_step(inner)).__name__} if hasattr(inner, "predict") else learns(inner)
                found += [{"model": describe(inner), "takes": what, "name": name} for what, name in takes.items()]
    return found


def starts_warm(model: Any) -> bool:
    return _attributes(last_step(model)).get("warm_start") is True


def is_kind(model: Any, kind: str) -> bool:
    """Is it a "Classifier", or a "Regressor"?"""
    endings = (kind, f"{kind}Mixin")
    return any(cls.__name__.endswith(endings) for part in parts(last_step(model)) for cls in type(part).__mro__)


def learns(model: Any) -> dict[str, str]:
    """What a transformer takes from its rows, "labels" or "inputs", and the class of the part that does."""
    found: dict[str, str] = {}
    for part in parts(model):
        names = {name for cls in type(part).__mro__ for name in (cls.__name__, cls.__module__.rpartition(".")[0])}
        what = next((what for name, what in _LEARNS.items() if name in names), "")
        if what:
            found.setdefault(what, type(part).__name__)
    return found


def may_drop_columns(model: Any) -> bool:
    """Might a column that this model is given never reach its last step?"""
    return any(
        type(part).__name__ in ("ColumnTransformer", "FunctionTransformer")
        or not type(part).__module__.startswith(tuple(libraries))
        for part in parts(model)
    )


def state(model: Any) -> str | None:
    """A digest of some of the numbers that a model has learned, or None if none can be found."""
    learned = [np.asarray(array.flat[:256], float) for array in _learned(model, 6)]
    return type(model).__name__ + key_of(np.concatenate(learned)) if learned else None


def _learned(thing: Any, depth: int) -> Iterator[Any]:
    if isinstance(thing, np.ndarray) and thing.dtype.kind == "f":
        yield thing
    elif type(thing).__name__ == "Tree":
        yield from (thing.threshold, thing.weighted_n_node_samples)
    elif depth and isinstance(thing, (list, tuple, np.ndarray)):
        for item in (*thing[:1], *thing[-1:]) if getattr(thing, "ndim", 1) else ():
            yield from _learned(item, depth - 1)
    elif depth and hasattr(thing, "fit"):
        for name, value in sorted(_attributes(thing).items()):
            if name == "steps" or (name != "classes_" and "_" in (name[0], name[-1])):
                yield from _learned(value, depth - 1)


def _settings(model: Any) -> str:
    """The same for two models that were set up alike, whatever their seeds."""
    plain = [
        (type(part).__name__, name, value)
        for part in parts(model)
        for name, value in sorted(_attributes(part).items())
        if isinstance(value, (str, int, float)) and "_" not in (name[0], name[-1]) and name != "random_state"
    ]
    return key_of(np.frombuffer(repr(plain).encode("utf-8", "replace"), np.uint8))


def _steps(model: Any) -> list[Any]:
    steps = _attributes(model).get("steps")
    return steps if isinstance(steps, list) and all(isinstance(step, tuple) for step in steps) else []


def _attributes(thing: Any) -> dict[str, Any]:
    return getattr(thing, "__dict__", {})
