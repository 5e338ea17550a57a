"""Put a wrapper around each function and method in the table."""

from __future__ import annotations

import weakref
from types import FunctionType

from . import models, scores, splits, statistics
from .calls import Watch, wrap
from .journal import journal
from .watched import FUNCTIONS, METHODS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# For each role, the watcher of the script's own calls, and that of the calls which a library makes within those.
_WATCHES = {
    role: Watch(role, own, nested)
    for role, own, nested in [
        ("fit", models.fit, models.nested_fit),
        ("transform", models.transform, None),
        ("scale", models.scale, None),
        ("predict", models.predict, None),
        ("score", models.score, None),
        ("cross_validate", models.cross_validate, None),
        ("fold", models.fold, models.fold),
        ("cross_predict", models.cross_predict, None),
        ("metric", scores.metric, scores.nested_metric),
        ("split", splits.split, None),
        ("folds", splits.folds, splits.nested_folds),
        ("resample", splits.resample, None),
        ("redraw", splits.redraw, None),
        ("test", statistics.test, None),
        ("regression", statistics.regression, None),
    ]
}
_patched: weakref.WeakSet[type] = weakref.WeakSet()


def patch(module: Any) -> None:
    """A function is replaced in the module that defines it, which is where `pickle` looks for it."""
    package = ".".join(module.__name__.split(".")[:2])
    for name, role in FUNCTIONS.get(package, {}).items():
        function = vars(module).get(name)
        if isinstance(function, FunctionType) and function.__module__ == module.__name__:
            setattr(module, name, wrap(function, _WATCHES[role]))
    for name, methods in METHODS.get(module.__name__, {}).items():
        _patch_family(getattr(module, name), methods)


def _patch_family(base: Any, methods: dict[str, str]) -> None:
    """Patch a class, its subclasses, and those that will be defined later."""
    own = vars(base).get("__init_subclass__")

    def __init_subclass__(cls: Any, /, **options: Any) -> None:
        (own.__get__(None, cls) if own else super(base, cls).__init_subclass__)(**options)
        try:
            _patch_class(cls, methods)
        except Exception as error:
            journal.problem(f"defining {cls.__name__}", error)

    base.__init_subclass__ = classmethod(__init_subclass__)
    family = [base]
    for cls in family:
        family += cls.__subclasses__()
        _patch_class(cls, methods)


def _patch_class(cls: type, methods: dict[str, str]) -> None:
    for owner in cls.__mro__:  # `score` and `predict` often come from a mixin
        if owner in _patched:
            continue
        _patched.add(owner)
        for name, role in methods.items():
            method: Any = vars(owner).get(name)
            if isinstance(method, FunctionType):
                setattr(owner, name, wrap(method, _WATCHES[role]))
            elif isinstance(getattr(method, "fn", None), FunctionType):  # made by scikit-learn's `available_if`
                method.fn = wrap(method.fn, _WATCHES[role])
