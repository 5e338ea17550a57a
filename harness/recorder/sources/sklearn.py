"""scikit-learn, and with it every estimator that derives from its base class, such as imbalanced-learn's."""

from __future__ import annotations

from ..runtime.calls import Watch, libraries, passing_on, watch_functions, watch_methods
from . import metrics, models, splits

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..runtime.calls import Call

MODULES = ["sklearn.base", "sklearn.metrics.", "sklearn.model_selection.", "sklearn.preprocessing.", "sklearn.utils."]
libraries += ["sklearn.", "imblearn."]
passing_on += ["sklearn.utils.", "sklearn.metrics._scorer"]

_FUNCTIONS = {
    "metrics": dict.fromkeys(metrics.METRICS, Watch(metrics.metric, metrics.nested_metric)),
    "model_selection": {
        "train_test_split": Watch(splits.split),
        "cross_val_score": Watch(models.cross_validate),
        "cross_validate": Watch(models.cross_validate),
        "cross_val_predict": Watch(models.cross_predict),
        "_fit_and_score": Watch(models.fold, models.fold),
    },
    "preprocessing": dict.fromkeys(("scale", "minmax_scale", "maxabs_scale", "robust_scale"), Watch(models.scale)),
    "utils": dict.fromkeys(("resample", "shuffle"), Watch(splits.redraw)),
}


def patch(module: Any) -> None:
    watch_functions(module, _FUNCTIONS.get(module.__name__.split(".")[1], {}))
    if module.__name__ == "sklearn.base":
        watch_methods(module.BaseEstimator, models.METHODS)
    elif module.__name__ == "sklearn.model_selection._split":
        for splitter in module.BaseCrossValidator, module.BaseShuffleSplit, module._RepeatedSplits:
            watch_methods(splitter, {"split": Watch(splits.folds, splits.nested_folds)})


def _stops_on(call: Call) -> list[Any]:
    stops = call.kwargs.get("X_val") is not None and getattr(call.args[0], "do_early_stopping_", False)
    return [(call.kwargs["X_val"], call.kwargs.get("y_val"))] if stops else []


models.early_stopping.append(_stops_on)
