"""Watchers of scikit-learn's metrics."""

from __future__ import annotations

import numpy as np

from ..runtime.calls import Call
from . import predictions
from .tables import vector, written

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..runtime.calls import Watching

# The functions whose own name, without `_score`, is that of what they return.
_NAMED_AS_THEIR_METRIC = """
    accuracy_score balanced_accuracy_score top_k_accuracy_score precision_score recall_score f1_score fbeta_score
    jaccard_score cohen_kappa_score hamming_loss zero_one_loss roc_auc_score average_precision_score log_loss hinge_loss
    r2_score explained_variance_score median_absolute_error max_error adjusted_rand_score adjusted_mutual_info_score
    normalized_mutual_info_score homogeneity_score completeness_score v_measure_score
"""
# Each function, and the name of what it returns.
METRICS = {function: function.removesuffix("_score") for function in _NAMED_AS_THEIR_METRIC.split()} | {
    "matthews_corrcoef": "mcc",
    "roc_curve": "roc_auc",  # its area, which scripts take with `auc`
    "brier_score_loss": "brier",
    "mean_absolute_error": "mae",
    "mean_squared_error": "mse",
    "root_mean_squared_error": "rmse",
    "mean_squared_log_error": "msle",
    "root_mean_squared_log_error": "rmsle",
    "mean_absolute_percentage_error": "mape",
    "mean_pinball_loss": "pinball_loss",
    "mean_poisson_deviance": "poisson_deviance",
    "mean_gamma_deviance": "gamma_deviance",
    "precision_recall_fscore_support": "precision recall f1",
    "classification_report": "",  # whatever the metrics that it calls return
}
_ROOTS = {"mse": "rmse", "msle": "rmsle"}
# With any other option, such as `sample_weight` or `labels`, the value is not the one that its name stands for.
_PLAIN_OPTIONS = {"average", "pos_label", "zero_division", "squared", "multi_class", "drop_intermediate"}
_PLAIN_OPTIONS |= {"target_names", "digits", "output_dict"}
_NUMBERS = (int, float, np.number)
_DEFAULTS = {"normalize": True, "adjusted": False, "multioutput": "uniform_average", "beta": 1}


def metric(call: Call) -> Watching:
    yield
    given = [_readable(call.argument(at)) for at in (0, 1)]
    truth, predicted = map(vector, given)
    values = truth and predicted and values_of(call)
    if not (truth and predicted and values):
        return
    in_order = None
    first, second = map(_is_prediction, given, (truth, predicted))
    if first and not second:
        given, truth, predicted, in_order = given[::-1], predicted, truth, _with_arguments_swapped(call)
    predictions.labels.add(truth.key)
    source = predictions.same_as(given[1], predicted)
    derived = None if source else predictions.derived_from(predicted) or predictions.network_behind(predicted)
    pair = _pair(call, truth, predicted) | {"made_by": source or derived, "unchanged": bool(source)}
    call.write("score", function=call.name, values=values, in_order=in_order, **pair)


def _readable(data: Any) -> Any:
    """A tensor as an array. It is on the host, or else scikit-learn could not have read it either."""
    return data.numpy(force=True) if hasattr(data, "requires_grad") else data


def _is_prediction(data: Any, found: Any) -> bool:
    # Labels that are all alike, or that some threshold would separate, follow a network's outputs too.
    return predictions.is_prediction(data, found) or bool(predictions.network_behind(found, exactly=True))


def nested_metric(call: Call) -> Watching:
    """Leave the call with the fold that it scores, or else with the script's `score`, or with the nearest report."""
    roles = [outer.role for outer in call.within]
    if roles and "fit" not in roles:
        if roles[-1] != "metric":
            metrics_within(call.within[roles.index("fold") if "fold" in roles else 0]).append(call)
        elif call.within[-1].name == "classification_report":
            metrics_within(call.within[-1]).append(call)
    yield


def metrics_within(call: Call) -> list[Call]:
    found: list[Call] = call.notes.setdefault("metrics", [])
    return found


def pair_of(call: Call) -> dict[str, Any]:
    """The truth and the predictions of a metric that a library called."""
    return _pair(call, vector(call.argument(0)), vector(call.argument(1)))


def _pair(call: Call, truth: Any, predicted: Any) -> dict[str, Any]:
    label = call.arguments.get("pos_label")
    positive = None if label is None else str(label)
    return {"truth": written(truth), "predicted": written(predicted), "plain": _is_plain(call), "positive": positive}


def values_of(call: Call) -> dict[str, float]:
    """Each number that a metric returned, by name. A number for each class is not a result."""
    result, options = call.result, call.arguments
    if call.name == "classification_report":
        found = {name: value for inner in metrics_within(call) for name, value in values_of(inner).items()}
        if "f1_micro" in found and "accuracy" in str(result):
            found["accuracy"] = found["f1_micro"]  # which the report shows in place of its micro averages
            return {name: value for name, value in found.items() if "micro" not in name}
        return found
    if call.name == "roc_curve":
        result = (np.diff(result[0]) * (result[1][1:] + result[1][:-1])).sum() / 2
    names = name_with(call.name, options).split()
    values = result if len(names) > 1 else [result]
    return {name: float(values[at]) for at, name in enumerate(names) if isinstance(values[at], _NUMBERS)}


def name_with(function: str, options: dict[str, Any]) -> str:
    """The names of what a metric returns with these options, such as `f1_macro`."""
    names, average = METRICS[function], options.get("average")
    if options.get("squared") is False:
        return _ROOTS[names]
    if options.get("normalize") is False:
        return f"{names}_total"
    if names == "top_k_accuracy":
        return f"top_{options.get('k', 2)}_accuracy"
    suffix = f"_{average}" if average in ("macro", "micro", "weighted", "samples") else ""
    return " ".join(name + suffix for name in names.split())


def _is_plain(call: Call) -> bool:
    """Return whether the metric's name says how to get its value from the truth and the predictions."""
    options = list(call.arguments.items())[2:]
    return all(
        name in _PLAIN_OPTIONS or value is None or (np.isscalar(value) and value == _DEFAULTS.get(name, ()))
        for name, value in options
        if (name, call.name) != ("labels", "log_loss") and name != "k"
    )


def _with_arguments_swapped(call: Call) -> dict[str, float]:
    """The values with truth and prediction in their right places. This runs within the call, so it is not recorded."""
    first, second, *_ = arguments = dict(call.arguments)
    arguments[first], arguments[second] = arguments[second], arguments[first]
    again = Call(call.role, call.function, (), arguments)
    again.notes = call.notes = {}
    try:
        again.result = call.function(**arguments)
    except ValueError:  # it cannot be computed that way round, so the script's order was the only one
        return {}
    return values_of(again)
