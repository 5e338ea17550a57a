"""SciPy's tests and statsmodels' fits: what they return, and on how many rows."""

from __future__ import annotations

import numpy as np

from ..runtime.calls import Watch, libraries, watch_functions, watch_methods

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..runtime.calls import Call, Watching

MODULES = ["scipy.stats.", "statsmodels.base.model"]
libraries += ["scipy.stats.", "statsmodels."]

# SciPy's tests: the name of the statistic, and how its rows are counted.
_TESTS = {
    "pearsonr": ("pearson", "pairs"),
    "spearmanr": ("spearman", "pairs"),
    "kendalltau": ("kendall_tau", "pairs"),
    "pointbiserialr": ("point_biserial", "pairs"),
    "linregress": ("slope", "pairs"),
    "ttest_rel": ("t_statistic", "pairs"),
    "wilcoxon": ("w_statistic", "pairs"),
    "friedmanchisquare": ("chi2", "pairs"),
    "ttest_1samp": ("t_statistic", "first"),
    "shapiro": ("w_statistic", "first"),
    "normaltest": ("statistic", "first"),
    "ttest_ind": ("t_statistic", "groups"),
    "mannwhitneyu": ("u_statistic", "groups"),
    "ranksums": ("z_statistic", "groups"),
    "ks_2samp": ("ks_statistic", "groups"),
    "f_oneway": ("f_statistic", "groups"),
    "kruskal": ("h_statistic", "groups"),
    "levene": ("w_statistic", "groups"),
    "bartlett": ("statistic", "groups"),
    "chisquare": ("chi2", "counts"),
    "chi2_contingency": ("chi2", "counts"),
    "fisher_exact": ("odds_ratio", "counts"),
}

# Attributes of a statsmodels result. One without a name here confirms a claim only where that has the declared name.
_FITTED = {
    "rsquared": "r2",
    "rsquared_adj": "adjusted_r2",
    **dict.fromkeys(("fvalue", "f_pvalue", "aic", "llf", "params", "bse", "tvalues", "pvalues"), ""),
}
_MOST_VALUES = 200  # of one attribute, such as a regression's coefficients


def patch(module: Any) -> None:
    if module.__name__ == "statsmodels.base.model":
        watch_methods(module.Model, {"fit": Watch(regression)})
    else:
        watch_functions(module, dict.fromkeys(_TESTS, Watch(test)))


def test(call: Call) -> Watching:
    yield
    statistic, counting = _TESTS[call.name]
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
    for attribute, name in _FITTED.items():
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
