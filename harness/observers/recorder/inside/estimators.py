"""What can be told of an estimator from outside: its name, its parts, and the fit that it holds."""

from __future__ import annotations

import numpy as np

from .digests import key_of
from .tables import ByIdentity
from .watched import LEARNS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

fits = ByIdentity()  # the event that last fitted each estimator

_HOLDERS = ("steps", "transformers", "transformer_list", "estimator", "regressor")


def describe(model: Any) -> dict[str, Any]:
    """A model that was copied or unpickled has no known `fit`, and is recognised by its `state`."""
    fitted_before = _attributes(model).get("prefit") and model.estimator  # as `SelectFromModel` may be given
    fit = fits.get(fitted_before) or fits.get(model) or fits.get(last_step(model))
    return {
        "name": type(last_step(model)).__name__,
        "settings": _settings(model),
        "classifier": is_kind(model, "ClassifierMixin"),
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
    """The model, and the estimators that it was built from."""
    found = [model]
    for name in _HOLDERS:
        held = _attributes(model).get(name)
        for inner in [entry[1] for entry in held if isinstance(entry, tuple)] if isinstance(held, list) else [held]:
            found += parts(inner) if hasattr(inner, "fit") else []
    return found


def is_kind(model: Any, mixin: str) -> bool:
    return any(cls.__name__ == mixin for part in parts(last_step(model)) for cls in type(part).__mro__)


def learns(model: Any) -> dict[str, str]:
    """What a transformer takes from its rows, "labels" or "inputs", and the class of the part that does."""
    found: dict[str, str] = {}
    for part in parts(model):
        names = {name for cls in type(part).__mro__ for name in (cls.__name__, cls.__module__.rpartition(".")[0])}
        if what := next((what for name, what in LEARNS.items() if name in names), ""):
            found.setdefault(what, type(part).__name__)
    return found


def may_drop_columns(model: Any) -> bool:
    """Might a column that this model is given never reach its last step?"""
    return any(
        type(part).__name__ in ("ColumnTransformer", "FunctionTransformer")
        or not type(part).__module__.startswith(("sklearn.", "imblearn.", "xgboost.", "lightgbm."))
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
