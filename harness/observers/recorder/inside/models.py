"""Watchers of estimators' methods, and of the functions that fit estimators."""

from __future__ import annotations

import numpy as np

from . import estimators, predictions
from .cells import as_matrix, part
from .digests import key_of
from .journal import journal
from .label_feature import label_feature
from .scores import name_with, pair_of, values_of
from .tables import Table, key, table, vector, written
from .watched import METRICS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .calls import Call, Watching


class _Training:
    """The rows and labels that a call is to fit a model on. They are read before the call, which may change them."""

    def __init__(self, call: Call) -> None:
        self.model, inputs, labels = call.argument(0), call.argument(1, "X"), call.argument(2, "y")
        self.rows, self.labels = table(inputs), vector(labels)
        self.fields: dict[str, Any] = {"rows": key(self.rows), "labels": written(self.labels), "label_feature": None}
        if self.labels:
            predictions.labels.add(self.labels.key)
        if hasattr(self.model, "predict") and (column := label_feature(self.rows, self.labels)) is not None:
            name = str(inputs.columns[column]) if hasattr(inputs, "columns") else None
            # Another name could be a cell of the data, as those of `get_dummies` are.
            self.suspect = {"column": column, "name": name if name == getattr(labels, "name", None) else None}
            if estimators.may_drop_columns(self.model):
                call.check_fit = self._confirm
            else:
                self.fields["label_feature"] = self.suspect

    def _confirm(self, inner: Call) -> None:
        """Only a column that reaches the last step is a feature."""
        model, inputs = inner.argument(0), inner.argument(1, "X")
        if hasattr(model, "predict") and len(estimators.parts(model)) == 1 and not self.fields["label_feature"]:
            matrix = as_matrix(inputs)
            if matrix is not None and label_feature(Table(inputs, matrix), vector(inner.argument(2, "y"))) is not None:
                self.fields["label_feature"] = self.suspect


def fit(call: Call) -> Watching:
    model = call.args[0]
    earlier = estimators.fits.get(model) if call.name == "partial_fit" else None
    estimators.remember(model, None)
    training = _Training(call)
    yield
    name = type(estimators.last_step(model)).__name__
    event = call.write("fit", name=name, state=estimators.state(model), continues=earlier, **training.fields)
    estimators.remember(model, event)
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
    if call.within and call.within[0].check_fit:
        call.within[0].check_fit(call)
    yield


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


def _transformed(call: Call, rows: Table | None, result: Any) -> None:
    model = call.args[0]
    if rows and (made := table(result, derived=True)) and made.count == rows.count:
        learns = estimators.learns(model)
        call.write("transform", model=estimators.describe(model), learns=learns, rows=rows.key, made=made.key)


def predict(call: Call) -> Watching:
    rows = table(call.argument(1, "X"))
    yield
    _predicted(call, rows)


def _predicted(call: Call, rows: Table | None) -> None:
    event = call.write("predict", model=estimators.describe(call.args[0]), rows=key(rows), method=call.name)
    predictions.remember(call.result, event)


def score(call: Call) -> Watching:
    rows, truth = table(call.argument(1, "X")), vector(call.argument(2, "y"))
    yield
    if not rows or not isinstance(call.result, (int, float, np.number)):
        return
    made_by = call.write("predict", model=estimators.describe(call.args[0]), rows=rows.key, method="score")
    name, inner = _metric_behind(call.metrics[::-1], float(call.result))
    pair = pair_of(inner) if inner else {"truth": written(truth), "predicted": None, "plain": False, "positive": None}
    values = {name: values_of(inner)[name]} if inner else {"score": float(call.result)}
    call.write("score", function="score", values=values, in_order=None, made_by=made_by, unchanged=True, **pair)


def _metric_behind(metrics: list[Call], value: float) -> tuple[str, Call | None]:
    """The first of these calls that returned this value or, as a loss does, its negation."""
    found = ((name, call) for call in metrics for name, own in values_of(call).items() if abs(own) == abs(value))
    return next(found, ("", None))


def cross_validate(call: Call) -> Watching:
    training = _Training(call)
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
    if call.metrics and call.arguments.get("parameters") is None:
        test, name = np.asarray(call.arguments["test"], np.int32), type(estimators.last_step(call.args[0])).__name__
        scored = [inner for inner in call.metrics if len(inner.argument(0)) == len(test)]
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
    if call.folds and len(call.folds) == len(values):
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
    model, method = estimators.describe(training.model), call.arguments.get("method", "predict")
    event = call.write("predict", model=model, method=method, folds=_test_sides(call), **training.fields)
    predictions.remember(call.result, event)


def _test_sides(call: Call) -> list[Any]:
    return [journal.array(np.asarray(test, np.int32)) for _, test in call.folds or ()]


def _scoring(scoring: Any, title: str) -> Any:
    if isinstance(scoring, dict):
        return scoring[title]
    return scoring if title == "score" else title


def _scoring_name(model: Any, scoring: Any, title: str) -> str:
    """The metric behind a `scoring` argument, without the sign that scikit-learn gives a loss."""
    if scoring is None:
        if searching := [part.scoring for part in estimators.parts(model) if getattr(part, "scoring", None)]:
            return _scoring_name(model, searching[0], title)
        kinds = {"ClassifierMixin": "accuracy", "RegressorMixin": "r2"}
        return next((name for mixin, name in kinds.items() if estimators.is_kind(model, mixin)), "score")
    if isinstance(scoring, str):
        from sklearn.metrics import get_scorer

        title, scoring = scoring, get_scorer(scoring)
    function = getattr(getattr(scoring, "_score_func", None), "__name__", "")
    return name_with(function, scoring._kwargs) if METRICS.get(function) else title
