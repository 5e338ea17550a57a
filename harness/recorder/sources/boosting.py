"""XGBoost, LightGBM and CatBoost: the rows on which they stop early, and CatBoost's own base class."""

from __future__ import annotations

from ..runtime.calls import Watch, libraries, watch_methods, wrap
from . import models
from .tables import contents

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..runtime.calls import Call, Watching

MODULES = ["xgboost", "lightgbm", "catboost.core"]
libraries += ["xgboost.", "lightgbm.", "catboost."]


def patch(module: Any) -> None:
    if module.__name__ == "catboost.core":
        watch_methods(module.CatBoost, models.METHODS)
        module.Pool.__init__ = wrap(module.Pool.__init__, Watch(pool))


def pool(call: Call) -> Watching:
    yield
    contents.set(call.args[0], (call.argument(1, "data"), call.argument(2, "label")))


def _stops_on(call: Call) -> list[Any]:
    """Without early stopping, an `eval_set` is only logged. LightGBM heeds every set, and the others the last."""
    model, given = call.args[0], call.kwargs.get("eval_set")
    if call.kwargs.get("eval_X") is not None:
        both: Any = call.kwargs["eval_X"], call.kwargs.get("eval_y")
        given = list(zip(*both)) if isinstance(both[0], tuple) else both  # noqa: B905  Python 3.9 has no `strict`
    if given is None:
        return []
    sets = given if isinstance(given, list) else [given]
    sets = [each for each in sets if isinstance(each, (tuple, list)) or contents.get(each)]
    if hasattr(model, "get_all_params"):  # CatBoost keeps the best iteration unless it is told not to
        options = model.get_all_params()
        return sets[-1:] if options.get("use_best_model") or "od_type" in options else []
    if hasattr(model, "get_booster"):
        return sets[-1:] if hasattr(model, "best_iteration") else []
    return sets if getattr(model, "best_iteration_", 0) else []


models.early_stopping.append(_stops_on)
