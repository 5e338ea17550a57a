"""Watchers of SciPy's tests and of statsmodels' fits: what they return, and on how many rows."""

from __future__ import annotations

import numpy as np

from .watched import FITTED, TESTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .calls import Call, Watching

_MOST_VALUES = 200  # of one attribute, such as a regression's coefficients


def test(call: Call) -> Watching:
    yield
    statistic, counting = TESTS[call.name]
    result = call.result
    values = {statistic: result[0], "p_value": result.pvalue if hasattr(result, "pvalue") else result[1]}
    if call.name == "linregress":
        values |= {"intercept": result.intercept, "pearson": result.rvalue}
    if all(np.ndim(value) == 0 for value in values.values()) and (count := _rows(call, counting)):
        call.write("statistic", name=call.name, n=count, values=values, others=[])


def _rows(call: Call, counting: str) -> int | None:
    """None where the samples are not plain columns of numbers, since a wrong n is worse than none."""
    given = call.args if len(call.args) > 2 else [call.argument(0), call.argument(1)]
    samples = [np.asarray(sample) for sample in given if np.ndim(sample) and not np.ma.isMaskedArray(sample)]
    if not samples or len(samples) != sum(np.ndim(sample) > 0 for sample in given):
        return None
    if counting == "counts":
        total = samples[0].sum()
        return int(total) if (samples[0] % 1 == 0).all() else None
    if any(sample.ndim != 1 for sample in samples):
        return None
    present = [sample == sample for sample in samples]  # with a missing value, a test gives NaN or leaves it out
    if counting == "pairs":
        return int(np.all(present, axis=0).sum())
    return int(sum(mask.sum() for mask in (present if counting == "groups" else present[:1])))


def regression(call: Call) -> Watching:
    yield
    fitted = getattr(call.result, "_results", call.result)
    # A result keeps each value that it is asked for, and would then pickle differently. So a copy is asked.
    copy = object.__new__(type(fitted))
    vars(copy).update(vars(fitted), _cache=dict(getattr(fitted, "_cache", {})))
    values, others = {}, []
    for attribute, name in FITTED.items():
        numbers = _numbers(copy, attribute)
        if name and len(numbers) == 1:
            values[name] = numbers[0]
        else:
            others += numbers
    if count := _numbers(copy, "nobs") or _numbers(call.args[0], "nobs"):
        call.write("statistic", name=type(call.args[0]).__name__, n=int(count[0]), values=values, others=others)


def _numbers(result: Any, attribute: str) -> list[float]:
    try:
        return list(np.asarray(getattr(result, attribute), float).ravel()[:_MOST_VALUES])
    except Exception:  # each kind of model lacks some of them, and says so in its own way
        return []
