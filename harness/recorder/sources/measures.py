"""How well a network's outputs meet their targets: in one batch, and over a pass by each formula that scripts use."""

from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np

from .predictions import follows

IGNORED = -100  # a target that torch's losses pass over
# Each loss of `torch.nn.functional`, and the metric that it is.
LOSSES = {
    **dict.fromkeys(("cross_entropy", "nll_loss", "binary_cross_entropy"), "log_loss"),
    "binary_cross_entropy_with_logits": "log_loss",
    "mse_loss": "mse",
    "l1_loss": "mae",
    **dict.fromkeys(("smooth_l1_loss", "huber_loss", "poisson_nll_loss", "soft_margin_loss"), "loss"),
}


class Term:
    """One batch's part of a score: a sum, and how many things were summed."""

    def __init__(self, total: float, count: int, size: int, truth: Any = None, predicted: Any = None) -> None:
        self.total, self.count, self.size = float(total), int(count), size  # `size` is how many rows it was given
        self.truth, self.predicted = truth, predicted  # where there is one label a row
        self.n, self.unit = size, "rows"
        self.broadcast: tuple[float, int] | None = None  # the sum and count that the script got, if it broadcast
        self.places: Any = None  # of its rows among those of its step, if it has only some
        self.steps = range(0)  # of the pass, whose rows it has; none if that is not known
        self.site: dict[str, Any] | None = None  # of the call that gave it, if one did


def formulas(terms: list[Term], size: int, trains: bool) -> dict[str, float]:
    """The value by each formula. `size` is how many rows the loader had, if it dropped some."""
    count, n = sum(term.count for term in terms), sum(term.n for term in terms)
    got = np.array([term.broadcast or (term.total, term.count) for term in terms], float)
    means, rows = got[:, 0] / got[:, 1], np.array([term.size for term in terms])
    found = {"pooled": sum(term.total for term in terms) / count}
    if any(term.broadcast for term in terms):
        values = means.mean(), means @ rows / rows.sum(), got[:, 0].sum() / got[:, 1].sum(), got[:, 0].sum() / n
        return found | {f"broadcast {number}": value for number, value in enumerate(values)}
    found["per row"] = got[:, 0].sum() / rows.sum()
    if len(terms) > 1:
        found |= {"mean of means": means.mean(), "mean of means by rows": means @ rows / rows.sum()}
        found |= {"means over rows": means.sum() / rows.sum()} | ({} if trains else {"last batch": means[-1]})
    if size:
        found["over all rows"] = found["pooled"] * rows.sum() / size
    distinct: dict[str, float] = {}
    for formula, value in found.items():
        if not any(abs(value - other) <= 1e-6 * abs(other) for other in distinct.values()):
            distinct[formula] = float(value)
    return distinct


def in_order(one: Any, other: Any, own: Any, labels: list[Any]) -> tuple[Any, Any]:
    """The two sides of a comparison as truth and prediction, if the guesses or a loader's labels tell them apart."""
    orders = [(one, other), (other, one)] if one is not None and other is not None else []
    by_labels = [order for order in orders if any(np.array_equal(order[0], each) for each in labels)]
    by_guesses = [order for order in orders if follows(order[1], own)]
    by_cutoff = [order for order in by_guesses if any((order[1] == (own > cut)).all() for cut in (0.5, 0))]
    return next(iter([*by_labels, *by_cutoff, *by_guesses]), (None, None))


def probabilities(outputs: Any) -> Any:
    """Of each class, from probabilities, their logarithms or logits."""
    outputs = outputs.astype(float)
    if outputs.min() >= 0 and np.allclose(outputs.sum(axis=1), 1, atol=1e-2):
        return outputs
    powers = np.exp(outputs - outputs.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def against(outputs: Any, labels: Any) -> Iterator[tuple[str, str, Term]]:
    """Each usual score of these outputs, were these their labels: its name, what it takes them for, and its term."""
    size, shapes = len(outputs), (outputs.shape, labels.shape)
    is_column, has_classes = labels.size == size, outputs.ndim == 2 and outputs.shape[1] > 1
    if has_classes and labels.shape == outputs.shape and (labels.sum(axis=1) == 1).all() and _is_binary(labels):
        labels, is_column = labels.argmax(axis=1), True
    truth = labels.reshape(size).copy() if is_column else None
    if has_classes and truth is not None:
        if ((truth >= 0) & (truth < outputs.shape[1]) & (truth % 1 == 0)).all():
            yield from _of_classes("classes", truth.astype(int), probabilities(outputs))
        return
    if outputs.size == size and truth is not None:
        yield from _of_one_output(outputs.reshape(size).astype(float), truth, outputs.shape != labels.shape)
    elif outputs.shape == labels.shape or (2 < outputs.ndim == labels.ndim and np.less_equal(*shapes).all()):
        # A forecaster's batch holds some of the past before the days that it predicts.
        yield from _of_errors(outputs - labels[tuple(slice(-length, None) for length in outputs.shape)])


def _of_one_output(scores: Any, truth: Any, may_broadcast: bool) -> Iterator[tuple[str, str, Term]]:
    size, errors = len(truth), scores - truth
    if _is_binary(truth):
        is_probability = scores.min() >= 0 and scores.max() <= 1
        for taken_for, yes in [*[("probabilities", scores)] * bool(is_probability), ("logits", _sigmoid(scores))]:
            yield from _of_classes(taken_for, truth.astype(int), np.stack([1 - yes, yes], axis=1))
    yield from _of_errors(errors, truth, scores)
    if may_broadcast and size > 1:  # a column less a row is a square
        term = Term((errors * errors).sum(), size, size, truth, scores)
        term.broadcast = ((scores.var() + truth.var() + errors.mean() ** 2) * size**2, size**2)
        yield "mse", "a square", term


def _of_errors(errors: Any, truth: Any = None, predicted: Any = None) -> Iterator[tuple[str, str, Term]]:
    for name, losses in ("mse", errors * errors), ("mae", np.abs(errors)):
        yield name, "numbers", Term(losses.sum(dtype=float), errors.size, len(errors), truth, predicted)


def _of_classes(taken_for: str, truth: Any, chances: Any) -> Iterator[tuple[str, str, Term]]:
    size, classes = len(truth), chances.argmax(axis=1)
    yield "accuracy", taken_for, Term((classes == truth).sum(), size, size, truth, classes)
    yield "log_loss", taken_for, Term(-np.log(chances[np.arange(size), truth]).sum(), size, size, truth, chances)
    if chances.shape[1] > 5:
        above = (chances > chances[np.arange(size), truth, None]).sum(axis=1)
        yield "top_5_accuracy", taken_for, Term((above < 5).sum(), size, size)


def _is_binary(values: Any) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def _sigmoid(logits: Any) -> Any:
    return 1 / (1 + np.exp(-logits))


def of_comparison(left: Any, right: Any) -> Term | None:
    """The hits of `left == right`. Which side is the prediction is not known yet."""
    for axis in (0, 1) if left.ndim == 2 and left.shape == right.shape and min(left.shape) > 1 else ():
        # Each label is set against the k likeliest classes, of which the first counts.
        changes = sorted(np.count_nonzero(np.diff(side, axis=axis)) for side in (left, right))
        if changes == [0, left.size - left.shape[1 - axis]]:
            return of_comparison(left.take(0, axis), right.take(0, axis))
    ours, theirs = left.reshape(-1).copy(), right.reshape(-1).copy()
    is_square = left.shape != right.shape and np.broadcast(left, right).size > left.size
    size = left.size if left.size in left.shape or not left.ndim else len(left)
    ignored = np.count_nonzero((ours == IGNORED) | (theirs == IGNORED))
    term = Term((ours == theirs).sum(), left.size - ignored, size, *((theirs, ours) if size == left.size else ()))
    if is_square:
        (classes, times), sorted_theirs = np.unique(ours, return_counts=True), np.sort(theirs)
        hits = np.searchsorted(sorted_theirs, classes, side="right") - np.searchsorted(sorted_theirs, classes)
        term.broadcast = (float(times @ hits), left.size**2)
    return term if term.count else None


class Loss:
    """One call of a loss function, with these arguments by name."""

    def __init__(self, function: str, given: dict[str, Any], result: Any) -> None:
        self.function, self.ignored = function, given.get("ignore_index", IGNORED)
        self.shape, self.target_shape = tuple(given["input"].shape), tuple(given["target"].shape)
        self.of_classes = function in ("cross_entropy", "nll_loss") and not given["target"].is_floating_point()
        is_sum = result.ndim or given.get("size_average") is False
        self.is_mean = not is_sum and given.get("reduction", "mean") == "mean"
        is_weighted = given.get("weight") is not None or given.get("pos_weight") is not None
        self.metric = "loss" if is_weighted or given.get("label_smoothing") else LOSSES[function]

    def term(self, result: Any, outputs: Any, targets: Any) -> Term | None:
        """`result` is what it returned, or the sum of that. `outputs` and `targets` are None if they were large."""
        name, shape, wanted = self.function, self.shape, self.target_shape
        if self.of_classes:
            count = prod(wanted) if targets is None else int(np.count_nonzero(targets != self.ignored))
        else:
            count = prod(shape if shape == wanted else np.broadcast_shapes(shape, wanted))
            count //= shape[1] if name == "cross_entropy" and len(shape) > 1 else 1
        size = next(iter(wanted if self.of_classes else shape), 1)
        term = Term(float(result) * (count if self.is_mean else 1), count, size)
        if targets is not None and targets.size == size:
            term.truth = targets.reshape(size).copy()
        if outputs is not None and term.truth is not None and outputs.shape[:1] == (size,):
            term.predicted = outputs.reshape(size).astype(float) if outputs.size == size else probabilities(outputs)
            term.predicted = _sigmoid(term.predicted) if name.endswith("with_logits") else term.predicted
        if name == "nll_loss" and outputs is not None and not np.allclose(np.exp(outputs).sum(axis=-1), 1, atol=1e-2):
            self.metric = "loss"  # it was not given logarithms of probabilities
        if self.of_classes:
            term.n, term.unit = count, "rows" if prod(wanted) == size else "targets"
        elif count == size * size > 1 and term.truth is not None and prod(shape) == size:
            term.broadcast, term.count = (term.total, count), size
            errors = np.nan if term.predicted is None else np.abs(term.predicted - term.truth)
            term.total = float(np.sum(errors ** {"mse_loss": 2, "l1_loss": 1}.get(name, np.nan)))
        return term if count else None
