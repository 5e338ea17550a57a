"""What can be told of an estimator from outside: its name, its parts, and the fit that it holds."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..runtime.calls import libraries, signature
from .digests import key_of
from .tables import ByIdentity, contents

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
    fit = fit_of(model)
    return {
        "name": name_of(model),
        "parts": sorted({type(part).__name__ for part in given_parts(model)}),
        "settings": _settings(model),
        "classifier": kind_of(model) == "Classifier",
        "reads_all_columns": not may_drop_columns(model),
        "fit": fit,
        "state": None if fit else state(model),
    }


def fit_of(model: Any) -> Any:
    fitted_before = _attributes(model).get("prefit") and model.estimator  # as `SelectFromModel` may be given
    return fits.get(fitted_before) or fits.get(model) or fits.get(last_step(model))


def remember(model: Any, fit: str | None) -> None:
    """A pipeline's steps and a search's best estimator were fitted on the same rows."""
    for part in parts(model, ("steps", "best_estimator_")):
        fits.set(part, fit)


def last_step(model: Any) -> Any:
    steps = _attributes(model).get("steps")
    return last_step(steps[-1][1]) if isinstance(steps, list) and steps and isinstance(steps[-1], tuple) else model


def name_of(model: Any) -> str:
    return type(last_step(model)).__name__


def parts(model: Any, holders: Iterable[str] = _HOLDERS) -> list[Any]:
    """The model, and the estimators in these attributes of it and of them. By default its rows pass through those."""
    return [model, *(part for inner in _held(model, holders) for part in parts(inner, holders))]


def given_parts(model: Any) -> list[Any]:
    """The model, and every estimator that the script built it from. A forest's own trees are not among them."""
    holders = (*signature(type(model).__init__).parameters, "best_estimator_")
    return [model, *(part for inner in _held(model, holders) for part in given_parts(inner))]


def _held(model: Any, holders: Iterable[str]) -> list[Any]:
    found = []
    for held in map(_attributes(model).get, holders):
        pairs = [entry for entry in held if isinstance(entry, tuple) and entry[1:]] if isinstance(held, list) else []
        found += [held, *(entry[1] for entry in pairs)]
    return [inner for inner in found if hasattr(inner, "fit") and not isinstance(inner, type)]


def frozen_fits(model: Any) -> Iterator[dict[str, Any]]:
    """The fits that stay as they are when the model is fitted, each with what it took from its rows."""
    for part in given_parts(model):
        if type(part).__name__ == "FrozenEstimator" or str(_attributes(part).get("cv")) == "prefit":
            for inner in _held(part, ("estimator", "base_estimator", "estimators")):
                takes = {"model": name_of(inner)} if hasattr(inner, "predict") else learns(inner)
                yield {"model": describe(inner), "learns": takes}


def starts_warm(model: Any) -> bool:
    return _attributes(last_step(model)).get("warm_start") is True


def stopping_sets(model: Any, options: dict[str, Any]) -> list[Any]:
    """The features and labels that decided when a fit with these options stopped. Else they were only logged."""
    if options.get("X_val") is not None:  # scikit-learn's own boosting
        return [(options["X_val"], options.get("y_val"))] if getattr(model, "do_early_stopping_", False) else []
    given = options.get("eval_set")
    if options.get("eval_X") is not None:
        both: Any = options["eval_X"], options.get("eval_y")
        given = list(zip(*both)) if isinstance(both[0], tuple) else both  # noqa: B905  Python 3.9 has no `strict`
    sets = [contents.get(each) or each for each in (given if isinstance(given, list) else [given])]
    sets = [each for each in sets if isinstance(each, (tuple, list))]
    if sets and hasattr(model, "get_all_params"):  # CatBoost keeps the best iteration unless it is told not to
        settings = model.get_all_params()
        return sets[-1:] if settings.get("use_best_model") or "od_type" in settings else []
    if sets and hasattr(model, "get_booster"):  # XGBoost heeds the last set, and LightGBM every one
        return sets[-1:] if hasattr(model, "best_iteration") else []
    return sets if sets and getattr(model, "best_iteration_", None) else []


def kind_of(model: Any) -> str:
    """It is a "Classifier", a "Regressor", or neither."""
    classes = [cls.__name__.removesuffix("Mixin") for part in parts(last_step(model)) for cls in type(part).__mro__]
    return next((kind for kind in ("Classifier", "Regressor") for name in classes if name.endswith(kind)), "")


def learns(model: Any) -> dict[str, str]:
    """What a transformer takes from its rows, "labels" or "inputs", and the class of the part that does."""
    found: dict[str, str] = {}
    for part in parts(model):
        names = {name for cls in type(part).__mro__ for name in (cls.__name__, cls.__module__.rpartition(".")[0])}
        what = next((what for name, what in _LEARNS.items() if name in names), "")
        if what:
            found.setdefault(what, type(part).__name__)
    return found


def categories_of(model: Any, data: Any) -> Iterator[tuple[object, Iterable[Any]]]:
    """For each column that a transformer encodes, its name and its categories in the order of their codes."""
    for part in parts(model, ("steps", "transformers_")):  # a `ColumnTransformer` fits copies of its parts
        learned, unnamed = _attributes(part), getattr(data, "name", None)
        if "categories_" in learned:
            names = learned.get("feature_names_in_", range(len(learned["categories_"])))
            yield from zip(names, learned["categories_"])  # noqa: B905
        elif "vocabulary_" in learned:
            yield unnamed, sorted(learned["vocabulary_"], key=learned["vocabulary_"].get)
        elif "classes_" in learned and not hasattr(part, "predict") and len(parts(part)) == 1:
            yield unnamed, learned["classes_"]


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


def _attributes(thing: Any) -> dict[str, Any]:
    return getattr(thing, "__dict__", {})
