"""How well a network's outputs meet their targets: in one batch, and over a pass by each formula that scripts use."""

from __future__ import annotations

from math import prod

import numpy as np

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


IGNORED = -100  # a target that torch's losses pass over


class Term:
    """One batch's part of a score: a sum, and how many things were summed."""

    def __init__(self, total: float, count: int, size: int, truth: Any = None, predicted: Any = None) -> None:
        self.total, self.count, self.size = float(total), int(count), size  # `size` is how many rows it was given
        self.truth, self.predicted = truth, predicted  # where there is one label a row
        self.n, self.unit = size, "rows"
        self.broadcast: tuple[float, int] | None = None  # the sum and count that the script got, if it broadcast
        self.places: Any = None  # of its rows among those of its step, if it has only some
        self.steps = range(0)  # of the pass, whose rows it has; none if that is not known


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


def guesses(outputs: Any) -> Any:
    """One number a row: the likeliest class, or the only output."""
    if outputs is None or outputs.ndim == 1:
        return outputs
    return outputs[:, 0] if outputs.shape[1] == 1 else outputs.argmax(axis=1)


def follows(predicted: Any, own: Any) -> bool:
    """Are these predictions a network's own guesses, perhaps through a rising function such as a threshold?"""
    if own is None or predicted is None or predicted.shape != own.shape:
        return False
    if own.dtype.kind != "f":
        return bool((predicted == own).all())
    steps = np.diff(predicted[np.lexsort((predicted, own))].astype(float))
    return bool((steps >= -1e-6 * np.abs(predicted).max()).all())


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
    size = len(outputs)
    is_column, has_classes = labels.size == size, outputs.ndim == 2 and outputs.shape[1] > 1
    if has_classes and labels.shape == outputs.shape and (labels.sum(axis=1) == 1).all() and _is_binary(labels):
        labels, is_column = labels.argmax(axis=1), True
    truth = labels.reshape(size).copy() if is_column else None
    if has_classes and truth is not None:
        if ((truth >= 0) & (truth < outputs.shape[1]) & (truth % 1 == 0)).all():
            yield from _of_classes("classes", truth.astype(int), probabilities(outputs))
        return
    if outputs.size == size and truth is not None and _is_binary(truth):
        scores = outputs.reshape(size).astype(float)
        is_probability = scores.min() >= 0 and scores.max() <= 1
        for taken_for, yes in [*[("probabilities", scores)] * bool(is_probability), ("logits", _sigmoid(scores))]:
            yield from _of_classes(taken_for, truth.astype(int), np.stack([1 - yes, yes], axis=1))
    if outputs.size == size and truth is not None:
        ours, theirs = outputs.reshape(size).astype(float), truth
    elif outputs.shape == labels.shape or (
        2 < outputs.ndim == labels.ndim and all(np.less_equal(outputs.shape, labels.shape))
    ):
        # A forecaster's batch holds some of the past before the days that it predicts.
        ours, theirs = outputs, labels[tuple(slice(-length, None) for length in outputs.shape)]
    else:
        return
    errors = ours - theirs
    for name, losses in ("mse", errors * errors), ("mae", np.abs(errors)):
        kept = (truth, ours) if truth is not None else ()
        yield name, "numbers", Term(losses.sum(dtype=float), errors.size, size, *kept)
    if truth is not None and outputs.shape != labels.shape and size > 1:  # a column less a row is a square
        term = Term((errors * errors).sum(), size, size, truth, ours)
        term.broadcast = ((ours.var() + truth.var() + (ours.mean() - truth.mean()) ** 2) * size**2, size**2)
        yield "mse", "a square", term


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


def of_loss(name: str, options: dict[str, Any], result: Any, outputs: Any, targets: Any) -> Term | None:
    """`result` is what the loss returned, or the sum of that. `outputs` and `targets` are None if they were large."""
    shape, wanted = options["shape"], options["target shape"]
    size = shape[0] if shape else 1
    if options["of classes"]:
        count = prod(wanted) if targets is None else int(np.count_nonzero(targets != options["ignore_index"]))
        size = wanted[0] if wanted else 1
    else:
        count = prod(shape if shape == wanted else np.broadcast_shapes(shape, wanted))
        count //= shape[1] if name == "cross_entropy" and len(shape) > 1 else 1
    if not count:
        return None
    term = Term(float(result) * (count if options["reduction"] == "mean" else 1), count, size)
    if targets is not None and targets.size == size:
        term.truth = targets.reshape(size).copy()
    if outputs is not None and term.truth is not None and outputs.ndim <= 2 and len(outputs) == size:
        term.predicted = outputs.reshape(size).astype(float) if outputs.size == size else probabilities(outputs)
        term.predicted = _sigmoid(term.predicted) if name.endswith("with_logits") else term.predicted
    if name == "nll_loss" and outputs is not None and not np.allclose(np.exp(outputs).sum(axis=-1), 1, atol=1e-2):
        options["metric"] = "loss"  # it was not given logarithms of probabilities
    if options["of classes"]:
        term.n, term.unit = count, "rows" if prod(wanted) == size else "targets"
    elif count == size * size > 1 and term.truth is not None and prod(shape) == size:
        term.broadcast, term.count = (term.total, count), size
        errors = np.nan if term.predicted is None else np.abs(term.predicted - term.truth)
        term.total = float(np.sum(errors ** {"mse_loss": 2, "l1_loss": 1}.get(name, np.nan)))
    return term
