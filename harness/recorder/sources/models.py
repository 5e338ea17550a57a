"""Watchers of estimators' methods, and of the functions that fit estimators."""

from __future__ import annotations

import numpy as np

from ..runtime.calls import Watch
from ..runtime.journal import journal
from . import encoders, estimators, generators, predictions
from .digests import as_matrix, key_of, part
from .label_feature import label_feature
from .metrics import METRICS, metrics_within, name_with, pair_of, values_of
from .splits import folds_within, resample
from .tables import ScriptTable, contents, key, table, vector, written

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..runtime.calls import Call, Watching

# For each library that can stop a fit early, a function that gives the features and labels which that decision read.
early_stopping: list[Callable[[Call], list[Any]]] = []
_label_names: dict[str | None, Any] = {}  # by the event of a fit


class _Training:
    """The rows and labels that a call is to fit a model on. They are read before the call, which may change them."""

    def __init__(self, call: Call) -> None:
        self.model, inputs, labels = call.argument(0), call.argument(1, "X"), call.argument(2, "y")
        inputs, labels = contents.get(inputs) or (inputs, labels)
        self.rows, self.labels, self.label_name = table(inputs), vector(labels), getattr(labels, "name", None)
        self.fields: dict[str, Any] = {"rows": key(self.rows), "labels": written(self.labels), "label_feature": None}
        self.fields["supervised"] = labels is not None
        self.fields["frozen"] = estimators.frozen_fits(self.model)
        self.fields["semi_supervised"] = type(estimators.last_step(self.model)).__module__.startswith("sklearn.semi_")
        if self.labels:
            predictions.labels.add(self.labels.key)
        column = label_feature(self.rows, self.labels) if hasattr(self.model, "predict") else None
        if column is not None:
            name = str(inputs.columns[column]) if hasattr(inputs, "columns") else None
            # Another name could be a cell of the data, as those of `get_dummies` are.
            self.suspect = {"column": column, "name": name if name == self.label_name else None}
            if estimators.may_drop_columns(self.model):
                call.notes["check_fit"] = self._confirm
            else:
                self.fields["label_feature"] = self.suspect

    def _confirm(self, inner: Call) -> None:
        """Only a column that reaches the last step is a feature."""
        model, inputs = inner.argument(0), inner.argument(1, "X")
        if hasattr(model, "predict") and len(estimators.parts(model)) == 1 and not self.fields["label_feature"]:
            matrix = as_matrix(inputs)
            if (
                matrix is not None
                and label_feature(ScriptTable(inputs, matrix), vector(inner.argument(2, "y"))) is not None
            ):
                self.fields["label_feature"] = self.suspect


def fit(call: Call) -> Watching:
    model = call.args[0]
    continued = call.kwargs.get("xgb_model", call.kwargs.get("init_model"))
    continued = model if call.name == "partial_fit" or estimators.starts_warm(model) else continued
    earlier = estimators.describe(continued)["fit"] if hasattr(continued, "fit") else None
    estimators.remember(model, None)
    training = _Training(call)
    with generators.noting_unseeded(call, type(estimators.last_step(model)).__name__):
        yield
    name, stops_on = type(estimators.last_step(model)).__name__, [*_stops_on(call), *call.notes.get("stops_on", ())]
    fields = {"state": estimators.state(model), "continues": earlier, "stops_on": stops_on[-4:], **training.fields}
    if name == "FrozenEstimator":  # its own `fit` does nothing
        fields |= {"rows": None, "labels": None, "label_feature": None}
    kinds = [kind for kind in ("Classifier", "Regressor") if estimators.is_kind(model, kind)]
    event = call.write("fit", name=name, model_kind=next(iter(kinds), ""), **fields)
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
    """The rows that decided when a fit stopped."""
    pairs = [contents.get(pair) or pair for find in early_stopping for pair in find(call)] if call.kwargs else []
    return [{"rows": key(table(pair[0])), "labels": written(vector(pair[1]))} for pair in pairs]


def transform(call: Call) -> Watching:
    rows = table(call.argument(1, "X"))
    yield
    _transformed(call, rows, call.result)


def scale(call: Call) -> Watching:
    """A function such as `scale` fits and transforms at once."""
    rows = table(call.argument(0))
    yield
    if rows and (made := table(call.result, derived=True)) and call.arguments.get("axis", 0) == 0:
        event = call.write(
            "fit", name=call.name, state=None, continues=None, rows=rows.key, labels=None, label_feature=None
        )
        call.write("transform", model={"fit": event}, learns={"inputs": call.name}, rows=rows.key, made=made.key)


def _transformed(call: Call, rows: ScriptTable | None, result: Any) -> None:
    model = call.args[0]
    if rows and (made := table(result, derived=True)) and made.count == rows.count:
        learns = estimators.learns(model)
        call.write("transform", model=estimators.describe(model), learns=learns, rows=rows.key, made=made.key)
        encoders.write(call.site, type(model).__name__, made.key, encoders.categories_of(model, call.argument(1, "X")))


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
    model, inputs = call.args[0], call.argument(1, "X")
    inputs, labels = contents.get(inputs) or (inputs, call.argument(2, "y"))
    rows, truth = table(inputs), vector(labels)
    yield
    if not rows or not isinstance(call.result, (int, float, np.number)):
        return
    made_by = call.write("predict", model=estimators.describe(model), rows=rows.key, method="score")
    name, inner = _metric_behind(metrics_within(call)[::-1], float(call.result))
    if inner:
        pair, value = pair_of(inner), values_of(inner)[name]
    else:
        predicted, value = written(vector(call.notes.get("predicted"))), float(call.result)
        plain = type(model).__module__.startswith("catboost.")  # which computes scikit-learn's default by itself
        name = _scoring_name(model, None, "score") if plain else "score"
        pair = {"truth": written(truth), "predicted": predicted, "plain": plain, "positive": None}
    call.write("score", function="score", values={name: value}, in_order=None, made_by=made_by, unchanged=True, **pair)


def _metric_behind(metrics: list[Call], value: float) -> tuple[str, Call | None]:
    """The first of these calls that returned this value or, as a loss does, its negation."""
    found = ((name, call) for call in metrics for name, own in values_of(call).items() if abs(own) == abs(value))
    return next(found, ("", None))


def cross_validate(call: Call) -> Watching:
    training = _Training(call)
    with generators.noting_unseeded(call, type(estimators.last_step(training.model)).__name__ + " or its splitter"):
        yield
    scoring = call.arguments.get("scoring")
    results = call.result if isinstance(call.result, dict) else {"test_score": call.result}
    for column, values in results.items():
        side, _, title = column.partition("_")
        if side == "test":
            _write_folds(call, training, _scoring_name(training.model, _scoring(scoring, title), title), values)


def fold(call: Call) -> Watching:
    """One fold of a cross-validation, in whichever process it runs. Those of a search have `parameters`."""
    yield
    if metrics_within(call) and call.arguments.get("parameters") is None:
        test, name = np.asarray(call.arguments["test"], np.int32), type(estimators.last_step(call.args[0])).__name__
        scored = [inner for inner in metrics_within(call) if len(inner.argument(0)) == len(test)]
        pairs = [{"values": values_of(inner), **pair_of(inner)} for inner in scored]
        call.write("fold", model=name, test=key_of(test), pairs=pairs)


def _searched(call: Call, training: _Training) -> None:
    search = training.model
    title = search.refit if isinstance(search.refit, str) and search.multimetric_ else "score"
    if f"split0_test_{title}" in search.cv_results_ and not hasattr(search, "n_resources_"):
        values = [search.cv_results_[f"split{at}_test_{title}"][search.best_index_] for at in range(search.n_splits_)]
        name = _scoring_name(search, _scoring(search.scoring, title), title)
        _write_folds(call, training, name, values, candidates=len(search.cv_results_["params"]))


def _write_folds(call: Call, training: _Training, name: str, values: Any, candidates: int = 0) -> None:
    if folds_within(call) and len(folds_within(call)) == len(values):
        call.write(
            "cross_validation",
            model=estimators.describe(training.model),
            metric=name,
            values=list(map(float, values)),
            folds=_test_sides(call),
            candidates=candidates,
            **training.fields,
        )


def cross_predict(call: Call) -> Watching:
    training = _Training(call)
    yield
    fields = {"method": call.arguments.get("method", "predict"), "folds": _test_sides(call), **training.fields}
    _predicted(call, training.rows, **fields)


def _test_sides(call: Call) -> list[Any]:
    return [journal.array(np.asarray(test, np.int32)) for _, test in folds_within(call)]


def _scoring(scoring: Any, title: str) -> Any:
    if isinstance(scoring, dict):
        return scoring[title]
    return scoring if title == "score" else title


def _scoring_name(model: Any, scoring: Any, title: str) -> str:
    """The metric behind a `scoring` argument, without the sign that scikit-learn gives a loss."""
    if scoring is None:
        searching = [part.scoring for part in estimators.parts(model) if getattr(part, "scoring", None)]
        if searching:
            return _scoring_name(model, searching[0], title)
        kinds = {"Classifier": "accuracy", "Regressor": "r2"}
        return next((name for kind, name in kinds.items() if estimators.is_kind(model, kind)), "score")
    if isinstance(scoring, str):
        from sklearn.metrics import get_scorer

        title, scoring = scoring, get_scorer(scoring)
    function = getattr(getattr(scoring, "_score_func", None), "__name__", "")
    return name_with(function, scoring._kwargs) if METRICS.get(function) else title


# The methods of scikit-learn's API, which other libraries share.
METHODS = {
    **dict.fromkeys(("fit", "partial_fit", "fit_transform", "fit_predict"), Watch(fit, nested_fit)),
    **dict.fromkeys(("predict", "predict_proba", "decision_function"), Watch(predict, nested_predict)),
    "transform": Watch(transform),
    "score": Watch(score),
    "fit_resample": Watch(resample),
}
