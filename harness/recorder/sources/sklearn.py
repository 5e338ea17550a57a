"""scikit-learn, and the estimators with its API: imbalanced-learn's, XGBoost's, LightGBM's, CatBoost's, a script's."""

from typing import Any

import numpy as np

from ..runtime.calls import Call, Watch, Watching, libraries, passing_on, watch_functions, watch_methods, wrap
from . import estimators, metrics, predictions, splits
from .digests import as_matrix, key_of, part
from .label_feature import label_feature
from .metrics import METRICS, metrics_within, name_with, pair_of, values_of
from .splits import folds_within, noting_unseeded, saved_positions
from .tables import ScriptTable, contents, key, table, vector, write_codes, written

MODULES = ["sklearn.base", "sklearn.metrics.", "sklearn.model_selection.", "sklearn.preprocessing.", "sklearn.utils."]
MODULES += ["catboost.core"]  # which has a base class of its own
libraries += ["sklearn.", "imblearn.", "xgboost.", "lightgbm.", "catboost."]
passing_on += ["sklearn.utils.", "sklearn.metrics._scorer"]

_label_names: dict[str | None, Any] = {}  # by the event of a fit


def patch(module: Any) -> None:
    watch_functions(module, _FUNCTIONS.get(module.__name__.split(".")[1], {}))
    if module.__name__ == "sklearn.base":
        watch_methods(module.BaseEstimator, _METHODS)
    elif module.__name__ == "sklearn.model_selection._split":
        for splitter in module.BaseCrossValidator, module.BaseShuffleSplit, module._RepeatedSplits:
            watch_methods(splitter, {"split": Watch(splits.folds, splits.nested_folds)})
    elif module.__name__ == "catboost.core":
        watch_methods(module.CatBoost, _METHODS)
        module.Pool.__init__ = wrap(module.Pool.__init__, Watch(pool))


def pool(call: Call) -> Watching:
    yield
    contents.set(call.args[0], (call.argument(1, "data"), call.argument(2, "label")))


def _features_and_labels(call: Call) -> tuple[Any, Any]:
    return contents.get(call.argument(1, "X")) or (call.argument(1, "X"), call.argument(2, "y"))


class _Training:
    """The rows and labels that a call is to fit a model on. They are read before the call, which may change them."""

    def __init__(self, call: Call) -> None:
        model, (features, labels) = call.argument(0), _features_and_labels(call)
        self.model, self.rows, self.label_name = model, table(features), getattr(labels, "name", None)
        truth = vector(labels)
        self.fields: dict[str, Any] = {
            "rows": key(self.rows),
            "labels": written(truth),
            "supervised": labels is not None,
            "frozen": list(estimators.frozen_fits(model)),
            "semi_supervised": type(estimators.last_step(model)).__module__.startswith("sklearn.semi_"),
        }
        if truth:
            predictions.labels.add(truth.key)
        column = label_feature(self.rows, truth) if hasattr(model, "predict") else None
        if column is not None:
            name = str(features.columns[column]) if hasattr(features, "columns") else None
            # Another name could be a cell of the data, as those of `get_dummies` are.
            self.suspect = {"column": column, "name": name if name == self.label_name else None}
            if estimators.may_drop_columns(model):
                call.notes["check_fit"] = self._confirm
            else:
                self.fields["label_feature"] = self.suspect

    def _confirm(self, inner: Call) -> None:
        """Only a column that reaches the last step is a feature."""
        model, (features, labels) = inner.argument(0), _features_and_labels(inner)
        if hasattr(model, "predict") and len(estimators.parts(model)) == 1 and "label_feature" not in self.fields:
            matrix = as_matrix(features)
            if matrix is not None and label_feature(ScriptTable(features, matrix), vector(labels)) is not None:
                self.fields["label_feature"] = self.suspect


def fit(call: Call) -> Watching:
    model, name = call.args[0], estimators.name_of(call.args[0])
    goes_on = call.name == "partial_fit" or estimators.starts_warm(model)
    earlier = estimators.fit_of(model if goes_on else call.kwargs.get("xgb_model", call.kwargs.get("init_model")))
    estimators.remember(model, None)
    training = _Training(call)
    with noting_unseeded(call, name):
        yield
    stops_on = [*_stops_on(call), *call.notes.get("stops_on", ())][-4:]
    fields = {"state": estimators.state(model), "continues": earlier, "stops_on": stops_on, **training.fields}
    if name == "FrozenEstimator":  # its own `fit` does nothing
        fields |= {"rows": None, "labels": None, "label_feature": None}
    event = call.write("fit", name=name, model_kind=estimators.kind_of(model), **fields)
    estimators.remember(model, event)
    _label_names[event] = training.label_name
    if call.name == "fit_transform":
        _transformed(call, training.rows, call.result)
    elif call.name == "fit_predict":
        _predicted(call, training.rows)
    elif training.rows and hasattr(model, "get_support") and "labels" in estimators.learns(model):
        # A script often asks which columns were chosen, and then takes them itself.
        _transformed(call, training.rows, part(training.rows.matrix, columns=np.flatnonzero(model.get_support())))
    if hasattr(model, "best_index_") and hasattr(model, "cv_results_"):
        _searched(call, training)


def nested_fit(call: Call) -> Watching:
    if not call.within or call.within[0].argument(0) is not call.args[0]:
        estimators.fits.set(call.args[0], None)  # whatever it was fitted on before, it no longer is
    notes = call.within[0].notes if call.within else {}
    if "check_fit" in notes:
        notes["check_fit"](call)
    yield
    notes.setdefault("stops_on", []).extend(_stops_on(call))


def _stops_on(call: Call) -> list[dict[str, str | None]]:
    sets = estimators.stopping_sets(call.args[0], call.kwargs)
    return [{"rows": key(table(features)), "labels": written(vector(labels))} for features, labels, *_ in sets]


def transform(call: Call) -> Watching:
    rows = table(call.argument(1, "X"))
    yield
    _transformed(call, rows, call.result)


def scale(call: Call) -> Watching:
    """A function such as `scale` fits and transforms at once."""
    rows = table(call.argument(0))
    yield
    made = rows and table(call.result, derived=True)
    if rows and made and call.arguments.get("axis", 0) == 0:
        event = call.write("fit", name=call.name, rows=rows.key)
        call.write("transform", model={"fit": event}, learns={"inputs": call.name}, rows=rows.key, made=made.key)


def _transformed(call: Call, rows: ScriptTable | None, result: Any) -> None:
    model, made = call.args[0], rows and table(result, derived=True)
    if rows and made and made.count == rows.count:
        learns = estimators.learns(model)
        call.write("transform", model=estimators.describe(model), learns=learns, rows=rows.key, made=made.key)
        write_codes(call.site, type(model).__name__, made, estimators.categories_of(model, call.argument(1, "X")))


def predict(call: Call) -> Watching:
    rows = table(call.argument(1, "X"))
    yield
    _predicted(call, rows)


def nested_predict(call: Call) -> Watching:
    """Leave the predictions with the model's own `score`, in case that calls no watched metric."""
    yield
    if len(call.within) == 1 and call.within[0].role == "score" and call.name == "predict":
        call.within[0].notes["predicted"] = call.result


def _predicted(call: Call, rows: ScriptTable | None, /, **fields: Any) -> None:
    model, found = estimators.describe(call.args[0]), vector(call.result)
    classes = getattr(call.args[0], "classes_", None) if model["classifier"] else None
    fit = model["fit"]
    at_hand = predictions.labels_at_hand(call, found.count, fit, _label_names.get(fit), classes) if found else []
    fields = {"rows": key(rows), "method": call.name, "values": written(found), "at_hand": at_hand, **fields}
    predictions.remember(call.result, found, call.write("predict", model=model, **fields))


def score(call: Call) -> Watching:
    model, (features, labels) = call.args[0], _features_and_labels(call)
    rows, truth = table(features), vector(labels)
    yield
    if not rows or not isinstance(call.result, (int, float, np.number)):
        return
    made_by = call.write("predict", model=estimators.describe(model), rows=rows.key, method="score")
    # The last metric within it that returned this value or, as a loss does, its negation.
    inner = [(each, name, value) for each in metrics_within(call)[::-1] for name, value in values_of(each).items()]
    metric, name, value = next((each for each in inner if abs(each[2]) == abs(call.result)), (None, "", 0))
    if metric:
        pair = pair_of(metric)
    else:
        predicted, value = written(vector(call.notes.get("predicted"))), float(call.result)
        plain = type(model).__module__.startswith("catboost.")  # which computes scikit-learn's default by itself
        name = _scoring_name(model, None, "score") if plain else "score"
        pair = {"truth": written(truth), "predicted": predicted, "plain": plain, "positive": None}
    call.write("score", values={name: value}, in_order=None, made_by=made_by, unchanged=True, **pair)


def cross_validate(call: Call) -> Watching:
    training = _Training(call)
    with noting_unseeded(call, f"{estimators.name_of(training.model)} or its splitter"):
        yield
    results = call.result if isinstance(call.result, dict) else {"test_score": call.result}
    for column, values in results.items():
        side, _, title = column.partition("_")
        if side == "test":
            _write_folds(call, training, _scoring_name(training.model, call.arguments.get("scoring"), title), values)


def fold(call: Call) -> Watching:
    """One fold of a cross-validation, in whichever process it runs. Those of a search have `parameters`."""
    yield
    if metrics_within(call) and call.arguments.get("parameters") is None:
        test = np.asarray(call.arguments["test"], np.int32)
        scored = [inner for inner in metrics_within(call) if len(inner.argument(0)) == len(test)]
        pairs = [{"values": values_of(inner), **pair_of(inner)} for inner in scored]
        call.write("fold", model=estimators.name_of(call.args[0]), test=key_of(test), pairs=pairs)


def _searched(call: Call, training: _Training) -> None:
    search = training.model
    title = search.refit if isinstance(search.refit, str) and search.multimetric_ else "score"
    if f"split0_test_{title}" in search.cv_results_ and not hasattr(search, "n_resources_"):
        values = [search.cv_results_[f"split{at}_test_{title}"][search.best_index_] for at in range(search.n_splits_)]
        name = _scoring_name(search, search.scoring, title)
        _write_folds(call, training, name, values, candidates=len(search.cv_results_["params"]))


def _write_folds(call: Call, training: _Training, metric: str, values: Any, candidates: int = 0) -> None:
    if 0 < len(folds_within(call)) == len(values):
        scores = {"metric": metric, "values": values, "folds": _test_sides(call), "candidates": candidates}
        call.write("cross_validation", model=estimators.describe(training.model), **scores, **training.fields)


def cross_predict(call: Call) -> Watching:
    training = _Training(call)
    yield
    fields = {"method": call.arguments.get("method", "predict"), "folds": _test_sides(call), **training.fields}
    _predicted(call, training.rows, **fields)


def _test_sides(call: Call) -> list[Any]:
    return [saved_positions(test) for _, test in folds_within(call)]


def _scoring_name(model: Any, scoring: Any, title: str) -> str:
    """The metric that a `scoring` argument gives under this title, without the sign that scikit-learn gives a loss."""
    if isinstance(scoring, dict) or title != "score":  # there are several
        scoring = scoring[title] if isinstance(scoring, dict) else title
    if scoring is None:  # then a search within the model may have one
        scoring = next(filter(None, (getattr(part, "scoring", None) for part in estimators.parts(model))), None)
    if scoring is None:
        return {"Classifier": "accuracy", "Regressor": "r2"}.get(estimators.kind_of(model), "score")
    if isinstance(scoring, str):
        from sklearn.metrics import get_scorer

        title, scoring = scoring, get_scorer(scoring)
    function = getattr(getattr(scoring, "_score_func", None), "__name__", "")
    return name_with(function, scoring._kwargs) if METRICS.get(function) else title


_METHODS = {
    **dict.fromkeys(("fit", "partial_fit", "fit_transform", "fit_predict"), Watch(fit, nested_fit)),
    **dict.fromkeys(("predict", "predict_proba", "decision_function"), Watch(predict, nested_predict)),
    "transform": Watch(transform),
    "score": Watch(score),
    "fit_resample": Watch(splits.resample),
}
# The functions of each package.
_FUNCTIONS = {
    "metrics": dict.fromkeys(METRICS, Watch(metrics.metric, metrics.nested_metric)),
    "model_selection": {
        "train_test_split": Watch(splits.split),
        **dict.fromkeys(("cross_val_score", "cross_validate"), Watch(cross_validate)),
        "cross_val_predict": Watch(cross_predict),
        "_fit_and_score": Watch(fold, fold),
    },
    "preprocessing": dict.fromkeys(("scale", "minmax_scale", "maxabs_scale", "robust_scale"), Watch(scale)),
    "utils": dict.fromkeys(("resample", "shuffle"), Watch(splits.redraw)),
}
