"""The tests and fits of SciPy, statsmodels and pingouin. Each call is recorded as a table with a row for each term."""

# ruff: noqa: B905 - Python 3.9 has no `zip(strict=...)`

from __future__ import annotations

import linecache
import re

import numpy as np

from ..runtime.calls import Watch, libraries, watch_functions, watch_methods
from ..runtime.journal import journal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from types import FrameType
    from typing import Any

    from ..runtime.calls import Call, Watching

    Row = tuple[str, int, list[tuple[str, Any]]]  # a term, its n, and its quantities in the order of a printed table

MODULES = ["scipy.stats.", "statsmodels.", "pingouin."]
libraries += ["scipy.stats.", "statsmodels."]

# The functions that return a tuple: what a paper calls each, the quantities that it returns, and how n is counted.
_TESTS = {
    "pearsonr": ("Pearson", "r p", "pairs"),
    "spearmanr": ("Spearman", "rho p", "pairs"),
    "kendalltau": ("Kendall", "tau p", "pairs"),
    "pointbiserialr": ("point-biserial", "r p", "pairs"),
    "ttest_rel": ("paired t-test", "t p", "pairs"),
    "wilcoxon": ("Wilcoxon", "W p", "pairs"),
    "friedmanchisquare": ("Friedman", "chi2 p", "pairs"),
    "ttest_1samp": ("one-sample t-test", "t p", "first"),
    "shapiro": ("Shapiro-Wilk", "W p", "first"),
    "normaltest": ("normality test", "chi2 p", "first"),
    "jarque_bera": ("Jarque-Bera", "chi2 p", "first"),
    "het_breuschpagan": ("Breusch-Pagan", "chi2 p", "first"),
    "het_white": ("White", "chi2 p", "first"),
    "ttest_ind": ("t-test", "t p", "groups"),
    "ztest": ("z-test", "z p", "groups"),
    "mannwhitneyu": ("Mann-Whitney", "U p", "groups"),
    "ranksums": ("rank-sum test", "z p", "groups"),
    "kstest": ("Kolmogorov-Smirnov", "D p", "groups"),
    "ks_2samp": ("Kolmogorov-Smirnov", "D p", "groups"),
    "f_oneway": ("ANOVA", "F p", "groups"),
    "kruskal": ("Kruskal-Wallis", "H p", "groups"),
    "levene": ("Levene", "W p", "groups"),
    "bartlett": ("Bartlett", "chi2 p", "groups"),
    "chisquare": ("chi-square", "chi2 p", "counts"),
    "chi2_contingency": ("chi-square", "chi2 p", "counts"),
    "fisher_exact": ("Fisher", "odds_ratio p", "counts"),
    "proportions_ztest": ("z-test of proportions", "z p", "trials"),
}
# The tests that are given counts or means in place of samples: what a paper calls each, and the arguments that count.
_OF_SUMMARIES = {
    "binomtest": ("binomial test", ["n"]),
    "mcnemar": ("McNemar", ["table"]),
    "ttest_ind_from_stats": ("t-test", ["nobs1", "nobs2"]),
}
# pingouin's functions that return a table, and how they count two samples that are not called `paired`.
_TABLES = {
    "ttest": ("t-test", "groups"),
    "mwu": ("Mann-Whitney", "groups"),
    "wilcoxon": ("Wilcoxon", "pairs"),
    "corr": ("correlation", "pairs"),
    "partial_corr": ("partial correlation", ""),
    "rm_corr": ("repeated-measures correlation", ""),
    "pairwise_corr": ("correlations", ""),
    "anova": ("ANOVA", ""),
    "welch_anova": ("Welch ANOVA", ""),
    "rm_anova": ("repeated-measures ANOVA", ""),
    "mixed_anova": ("mixed ANOVA", ""),
    "ancova": ("ANCOVA", ""),
    "kruskal": ("Kruskal-Wallis", ""),
    "friedman": ("Friedman", ""),
    "pairwise_tests": ("pairwise tests", ""),
    "pairwise_ttests": ("pairwise tests", ""),
    "pairwise_tukey": ("Tukey HSD", ""),
    "pairwise_gameshowell": ("Games-Howell", ""),
    "normality": ("normality test", "first"),
    "homoscedasticity": ("test of equal variances", "groups"),
    "chi2_independence": ("chi-square", ""),
    "intraclass_corr": ("intraclass correlation", ""),
    "mediation_analysis": ("mediation", ""),
    "linear_regression": ("regression", "pairs"),
    "logistic_regression": ("logistic regression", "pairs"),
}
# Each quantity, and the names that these libraries' columns and `eftype` have for it, in letters and digits alone.
_COLUMNS = {
    "coef": "coef",
    "difference": "diff",
    "se": "se",
    "t": "t",
    "z": "z",
    "F": "f fvalue",
    "chi2": "chi2 q",
    "U": "uval",
    "W": "w wval",
    "H": "h",
    "p": "pval punc prf",
    "p_adjusted": "pcorr pggcorr ptukey",
    "ci_low": "ci25",
    "ci_high": "ci975",
    "r": "r pearson",
    "rho": "spearman",
    "tau": "kendall",
    "r_squared": "r2",
    "adj_r_squared": "adjr2",
    "cohen_d": "cohen cohend",
    "hedges_g": "hedges",
    "eta_squared": "n2 etasquare",
    "partial_eta_squared": "np2",
    "generalized_eta_squared": "ng2",
    "cramer_v": "cramer",
    "rank_biserial": "rbc",
    "cles": "cles",
    "icc": "icc",
    "sum_sq": "ss sumsq",
    "mean_sq": "ms meansq",
    "bf10": "bf10",
    "power": "power",
}
_QUANTITIES = {column: quantity for quantity, columns in _COLUMNS.items() for column in columns.split()}
_OF_EACH_TERM = {"params": "coef", "bse": "se", "tvalues": "z", "pvalues": "p"}
_OF_THE_FIT = {
    "rsquared": "r_squared",
    "rsquared_adj": "adj_r_squared",
    "prsquared": "pseudo_r_squared",
    "fvalue": "F",
    "f_pvalue": "p",
    "llr_pvalue": "p",
    "llf": "log_likelihood",
    "aic": "aic",
    "bic": "bic",
}
# What the exponential of a coefficient is called, by a word in the name of the model.
_RATIOS = {"Poisson|Negative": "rate_ratio", "Logit|Binomial|Ordered": "odds_ratio", "PHReg": "hazard_ratio"}
_COLUMN_ARGUMENTS = ("dv", "x", "y", "m", "between", "within", "group", "covar", "x_covar", "y_covar", "ratings")
_MOST_TERMS = 200  # of one model
_MOST_VALUES = 50_000  # from one line of the script, which a bootstrap may run without end
_LONGEST_DETAIL = 60

_written: dict[str, int] = {}  # how many values each line has recorded


def patch(module: Any) -> None:
    name = module.__name__
    if name.startswith("pingouin"):
        watch_functions(module, dict.fromkeys(_TABLES, _after(table)) | {"compute_effsize": _after(effect_size)})
        return
    functions = {"linregress": line, "anova_lm": anova, "pairwise_tukeyhsd": tukey, "multipletests": adjustment}
    watchers = dict.fromkeys(_TESTS, test) | dict.fromkeys(_OF_SUMMARIES, test_of_summaries) | functions
    watch_functions(module, {function: _after(watcher) for function, watcher in watchers.items()})
    if name == "statsmodels.base.model":
        watch_methods(module.Model, {"fit": _after(regression), "fit_regularized": _after(regression)})
        tests = dict.fromkeys(("t_test", "f_test", "wald_test"), _after(hypothesis))
        watch_methods(
            module.Results, {"get_robustcov_results": _after(regression), "get_margeff": _after(margins)} | tests
        )
    elif name == "statsmodels.stats.anova":
        watch_methods(module.AnovaRM, {"fit": _after(repeated_measures)})
    elif name == "statsmodels.sandbox.stats.multicomp":
        watch_methods(module.MultiComparison, {"tukeyhsd": _after(tukey)})


def _after(record: Callable[[Call], None]) -> Watch:
    """Return a watch that records each call once it has returned, until the calling line has recorded enough."""

    def statistic(call: Call) -> Watching:
        yield
        if call.site and _written.get(call.site["place"], 0) < _MOST_VALUES:
            record(call)

    return Watch(statistic)


def test(call: Call) -> None:
    name, quantities, counting = _TESTS[call.name]
    given = _samples(call.args if len(call.args) > 2 else [call.argument(0), call.argument(1)])
    sizes = _sizes(given, counting)
    if sizes:
        values = [*zip(quantities.split(), call.result), *_effects(call, given, sizes[0])]
        _write(call, name, [("", sizes[0], values)], given, sizes)


def test_of_summaries(call: Call) -> None:
    name, counting = _OF_SUMMARIES[call.name]
    sizes = np.concatenate([np.ravel(call.arguments[argument]) for argument in counting])
    is_approximate = not call.arguments.get("exact", True)  # the statistic of an exact test is only a count
    statistic = "t" if name == "t-test" else "chi2" if is_approximate else ""
    values = [(statistic, call.result.statistic)] * bool(statistic) + [("p", call.result.pvalue)]
    _write(call, name, [("", sizes.sum(), values)], [], sizes)


def _effects(call: Call, given: list[Any], n: int) -> Iterator[tuple[str, Any]]:
    """The interval and the effect size that go with a test. Scripts work these out by hand."""
    statistic, samples = call.result[0], [np.asarray(sample) for sample in given]
    if hasattr(call.result, "confidence_interval"):
        low, high = call.result.confidence_interval()
        yield from [("ci_low", low), ("ci_high", high)]
    if call.name == "ttest_ind":
        first, second = (sample[sample == sample].astype(float) for sample in samples)
        variance = (len(first) * first.var() + len(second) * second.var()) / (n - 2)
        difference = first.mean() - second.mean()
        yield from [("difference", difference), ("cohen_d", difference / np.sqrt(variance))]
    elif call.name in ("ttest_rel", "ttest_1samp"):
        yield "cohen_d", statistic / np.sqrt(n)
    elif call.name == "f_oneway":
        between = statistic * (len(samples) - 1)
        yield "eta_squared", between / (between + n - len(samples))
    elif call.name == "chi2_contingency":
        yield "cramer_v", np.sqrt(statistic / n / (min(samples[0].shape) - 1))


def line(call: Call) -> None:
    fit, given = call.result, _samples([call.argument(0), call.argument(1)])
    for n in _sizes(given, "pairs")[:1]:
        rows: list[Row] = [
            ("slope", n, [("coef", fit.slope), ("se", fit.stderr), ("p", fit.pvalue)]),
            ("intercept", n, [("coef", fit.intercept), ("se", fit.intercept_stderr)]),
            ("", n, [("r", fit.rvalue), ("r_squared", fit.rvalue**2)]),
        ]
        _write(call, " ~ ".join(_names(call, given)[::-1]) or "regression", rows)


def _copy_of(thing: Any) -> Any:
    """A result and its data keep each value that they are asked for, and would then pickle differently."""
    copy = object.__new__(type(thing))
    vars(copy).update(vars(thing), _cache=dict(getattr(thing, "_cache", {})))
    return copy


def regression(call: Call) -> None:
    fit = _copy_of(getattr(call.result, "_results", call.result))
    fit.model = _copy_of(fit.model)
    fit.model.data = _copy_of(fit.model.data)
    name, n = _name_of(fit.model), _rows_of(fit)
    columns = {quantity: _numbers(fit, attribute) for attribute, quantity in _OF_EACH_TERM.items()}
    bounds = _numbers(fit, "conf_int").reshape(-1, 2)
    columns |= {"ci_low": bounds[:, 0], "ci_high": bounds[:, 1]}
    kind = name.partition(" ~")[0].rpartition(" ")[0]
    for ratio in [ratio for words, ratio in _RATIOS.items() if re.search(words, kind)][:1]:
        columns |= {ratio: np.exp(columns["coef"])}
        columns |= {f"{ratio}_{bound}": np.exp(columns[bound]) for bound in ("ci_low", "ci_high")}
    rows: list[Row] = []
    for at, term in enumerate(_terms(fit)[:_MOST_TERMS]):
        own = {quantity: column[at] for quantity, column in columns.items() if at < len(column)}
        values = [("t" if quantity == "z" and fit.use_t else quantity, value) for quantity, value in own.items()]
        if at >= getattr(fit, "k_fe", _MOST_TERMS):  # a mixed model's summary scales its variances
            values += [("coef", own["coef"] * fit.scale), ("se", own["se"] * np.sqrt(fit.scale))]
        elif "se" in own and fit.use_t:  # the interval as scripts write it by hand
            values += [("ci_low", own["coef"] - 1.96 * own["se"]), ("ci_high", own["coef"] + 1.96 * own["se"])]
        rows.append((term, n, values))
    rows.append(("", n, [(name, value) for key, name in _OF_THE_FIT.items() for value in _numbers(fit, key)]))
    errors = getattr(fit, "cov_type", "nonrobust").replace("nonrobust", "")
    groups = [*_numbers(fit.model, "n_groups"), *_numbers(fit, "n_groups")]
    _write(call, name, rows, [], groups, errors=errors, data=_variable(call, getattr(fit.model.data, "frame", None)))


def _name_of(model: Any) -> str:
    """The formula, after the kind of model unless that is least squares."""
    formula = getattr(model, "formula", None)
    if not isinstance(formula, str):
        terms = [str(term) for term in model.exog_names or () if term not in ("const", "Intercept")]
        formula = f"{model.endog_names} ~ {' + '.join(terms) or 1}"
    terms = re.split(r" ?\+ ?(?![^(]*\))", " ".join(formula.replace("~", " ~ ").split()))
    formula = " + ".join(terms if len(terms) < 5 else [*terms[:3], f"{len(terms) - 3} more"])
    kinds = [type(each).__name__ for each in (model, vars(model).get("family")) if each is not None]
    return " ".join([*(kind for kind in kinds if kind != "OLS"), formula])


def _terms(fit: Any) -> list[str]:
    """The name of each parameter. A multinomial model has all its terms once for each outcome."""
    names = list(map(str, fit.model.data.param_names or fit.model.exog_names))
    if np.ndim(fit.params) == 1:
        return names
    return [f"{name} (outcome {outcome + 1})" for outcome in range(fit.params.shape[1]) for name in names]


def _rows_of(fit: Any) -> int:
    return int([*_numbers(fit, "nobs"), len(fit.model.endog)][0])


def _numbers(owner: Any, attribute: str) -> Any:
    try:
        found = getattr(owner, attribute)
        return np.asarray(found() if callable(found) else found, float).ravel("C" if callable(found) else "F")
    except Exception:  # each kind of model lacks some of them, and says so in its own way
        return np.zeros(0)


def margins(call: Call) -> None:
    fit, frame = call.args[0], call.result.summary_frame()
    quantities = ["coef", "se", "z", "p", "ci_low", "ci_high"]
    rows = [(str(term), _rows_of(fit), list(zip(quantities, row))) for term, row in frame.iterrows()]
    _write(call, f"marginal effects of {_name_of(fit.model)}", rows)


def hypothesis(call: Call) -> None:
    fit, result, stated = call.args[0], call.result, call.argument(1)
    statistic = {"norm": "z"}.get(result.distribution, result.distribution)
    bounds = list(zip(("ci_low", "ci_high"), _numbers(result, "conf_int")))
    attributes = {"effect": "coef", "sd": "se", "statistic": statistic, "pvalue": "p"}
    values = [(quantity, value) for key, quantity in attributes.items() for value in _numbers(result, key)]
    if np.size(result.pvalue) == 1:
        term = stated[:_LONGEST_DETAIL] if isinstance(stated, str) else ""
        _write(call, f"test of {_name_of(fit.model)}", [(term, _rows_of(fit), values + bounds)])


def anova(call: Call) -> None:
    fit, frame = call.args[-1], call.result
    terms = [_name_of(each.model) for each in call.args] if len(call.args) > 1 else list(map(str, frame.index))
    rows = [(term, _rows_of(fit), _cells(row)) for term, row in zip(terms, frame.to_dict("records"))]
    if "sum_sq" in frame:
        for (_, _, values), squares in zip(rows[:-1], frame["sum_sq"]):
            values.append(("eta_squared", squares / frame["sum_sq"].sum()))
            values.append(("partial_eta_squared", squares / (squares + frame["sum_sq"].iloc[-1])))
    _write(call, f"ANOVA of {_name_of(fit.model)}", rows)


def repeated_measures(call: Call) -> None:
    model = call.args[0]
    n = model.data[model.subject].nunique()
    rows = [(str(term), n, _cells(row)) for term, row in call.result.anova_table.iterrows()]
    _write(call, f"repeated-measures ANOVA of {model.depvar}", rows, [], [len(model.data)])


def tukey(call: Call) -> None:
    result = call.result
    groups, sizes = np.unique(result.groups, return_counts=True)
    rows: list[Row] = []
    for at, (one, other) in enumerate(np.transpose(np.triu_indices(len(groups), 1))[:_MOST_TERMS]):
        values = [("difference", result.meandiffs[at]), ("p_adjusted", result.pvalues[at])]
        values += [("ci_low", result.confint[at][0]), ("ci_high", result.confint[at][1])]
        rows.append((f"{groups[one]} vs {groups[other]}", sizes[one] + sizes[other], values))
    name = " of ".join(["Tukey HSD", *_names(call, _samples([call.argument(0)]))])
    _write(call, name, rows, [], [*sizes, sum(sizes)])


def adjustment(call: Call) -> None:
    """Corrected p-values. The reader finds the test of each by the p-value that it had."""
    pairs = np.transpose([np.asarray(call.argument(0), float), call.result[1]])
    call.write("adjustment", pairs=pairs[:_MOST_VALUES].tolist())


def table(call: Call) -> None:
    name, counting = _TABLES[call.name]
    options = call.arguments
    frame = call.result[-1] if isinstance(call.result, tuple) else call.result
    data = options.get("data") if hasattr(options.get("data"), "columns") else None
    first = options.get("data")  # a frame, one sample, or a list of them
    given = _samples(options.values() if first is None else first if call.name == "homoscedasticity" else [first])
    given = given if call.name == "homoscedasticity" else given[:2]
    if not hasattr(frame, "columns"):
        return
    rows: list[Row] = []
    sizes: list[int] = []
    for index, row in list(zip(frame.index, frame.to_dict("records")))[:_MOST_TERMS]:
        term = _term_in(row) or (str(index) if len(frame) > 1 else "")
        if data is None:
            own = _sizes(given, "pairs" if options.get("paired") else counting)
        else:
            own = _sizes_in(data, options, {frame.index.name: index, **row})
        sizes += own
        rows += [(term, row.get("n", n), _cells(row, options.get("method"))) for n in own[:1]]
    if data is None and "regression" not in name:
        _write(call, name, rows, given, sizes)
        return
    about = [options[key] for key in ("dv", "ratings", "x", "y") if isinstance(options.get(key), str)]
    outcome = " and ".join(_names(call, given[1:]) if data is None else about)
    _write(call, f"{name} of {outcome}" if outcome else name, rows, [], sizes, data=_variable(call, data))


def effect_size(call: Call) -> None:
    kind, given = call.arguments.get("eftype", "cohen"), _samples([call.argument(0), call.argument(1)])
    sizes = _sizes(given, "pairs" if call.arguments.get("paired") or kind == "r" else "groups")
    _write(call, "effect size", [("", n, _cells({kind: call.result})) for n in sizes[:1]], given, sizes)


def _cells(row: Any, method: str | None = None) -> list[tuple[str, Any]]:
    """The quantities in a row of a library's table. pingouin calls every correlation `r`, whatever its `method`."""
    values = []
    for column, cell in row.items():
        name = re.sub(r"[\W_]", "", str(method if column == "r" and method in ("spearman", "kendall") else column))
        if name.startswith("CI") and np.size(cell) == 2:
            values += [("ci_low", cell[0]), ("ci_high", cell[1])]
        elif name.lower() in _QUANTITIES:
            values.append((_QUANTITIES[name.lower()], cell))
    return values


def _term_in(row: dict[str, Any]) -> str:
    """What a row of pingouin's is about: a source of variance, a predictor, or two groups within a third."""
    if "A" in row:
        *outer, factor = str(row.get("Contrast", "")).split(" * ")
        within = "".join(f" at {name} {row[name]}" for name in outer if name in row)
        return f"{factor} {row['A']} vs {row['B']}{within}".strip()
    return " and ".join(str(row[key]) for key in ("Source", "names", "path", "test", "Type", "X", "Y") if key in row)


def _sizes_in(data: Any, options: dict[str, Any], row: dict[Any, Any]) -> list[int]:
    """As `_sizes`, for one row of a result that pingouin made from a frame. Repeated measures count subjects."""
    given = {key: options[key] for key in _COLUMN_ARGUMENTS if options.get(key) is not None}
    named = {key: [value] if isinstance(value, str) else list(value) for key, value in given.items()}
    used = data.dropna(subset=[name for names in named.values() for name in names])
    subject = options.get("subject") or options.get("targets")
    if not named:  # a wide frame, whose columns are the samples
        index = next(iter(row.values()))
        return [int(data[index].count() if index in data else len(data.dropna()))]
    if subject and "within" in named and options.get("nan_policy") != "pairwise":  # only complete subjects are used
        cells = used.drop_duplicates([subject, *named["within"]])[subject]
        used = used[used[subject].map(cells.value_counts()) == len(used[named["within"]].drop_duplicates())]
    everyone = [len(used), *([used[subject].nunique()] if subject else [])]
    factors = [name for key in ("between", "within", "group") for name in named.get(key, ())]
    for factor in factors:
        if "A" in row and factor == str(row.get("Contrast", factor)).split(" * ")[-1]:
            used = used[used[factor].isin([row["A"], row["B"]])]
        elif (used[factor] == row.get(factor)).any():
            used = used[used[factor] == row[factor]]
    groups = [size for factor in factors for size in used[factor].value_counts()[:_MOST_TERMS]]
    return [used[subject].nunique() if subject else len(used), *everyone, *groups]


def _samples(arguments: Iterable[Any]) -> list[Any]:
    return [each for each in arguments if isinstance(each, (list, tuple)) or getattr(each, "ndim", 0) > 0]


def _sizes(given: list[Any], counting: str) -> list[int]:
    """The n, and then the sizes of its groups. Empty if that is not certain: a wrong n is worse than none."""
    samples = [np.asarray(sample) for sample in given[: 1 if counting == "first" else None]]
    if not samples or any(map(np.ma.isMaskedArray, given)):
        return []
    if counting in ("counts", "trials"):
        counts = samples[0 if counting == "counts" else -1]
        groups = [size for axis in range(counts.ndim) for size in counts.sum(axis=axis).ravel()]
        return [int(size) for size in (counts.sum(), *counts.ravel(), *groups)] if (counts % 1 == 0).all() else []
    # With a missing value, a test gives NaN or leaves it out.
    present = [(sample == sample).reshape(len(sample), -1).all(axis=1) for sample in samples]
    sizes = [int(mask.sum()) for mask in present]
    if counting == "pairs":
        return [int(np.all(present, axis=0).sum())]
    return [sum(sizes), *sizes] if all(sample.ndim == 1 for sample in samples) else []


def _write(
    call: Call, name: str, rows: list[Row], given: Iterable[Any] = (), sizes: Iterable[Any] = (), **details: str
) -> None:
    """`given` are the samples that a row without a term is about. `details` tell this call from others like it."""
    table = [[term, int(n), [(key, float(x)) for key, x in values if np.ndim(x) == 0]] for term, n, values in rows]
    place = call.site["place"] if call.site else ""
    _written[place] = _written.get(place, 0) + sum(len(values) for _, _, values in rows)
    found = dict(details)
    for depth, frame in enumerate(call.frames[:4]):
        found |= {f"{variable} {depth}": value for variable, value in _settings(frame)}
    found["samples"] = " vs ".join(filter(None, (_variable(call, sample) for sample in given)))
    about = " and ".join(_names(call, given))
    counts = sorted(set(map(int, sizes)))[-_MOST_TERMS:]
    call.write("statistic", name=name, about=about, rows=table, sizes=counts, details=found)


def _names(call: Call, samples: Iterable[Any]) -> list[str]:
    """What the samples are called: as columns, as the two sides of a cross-table, or else as variables."""
    names = []
    for sample in samples:
        own = [axis.name for axis in sample.axes] if hasattr(sample, "columns") else [getattr(sample, "name", None)]
        names += [name for name in own if isinstance(name, str) and name != "count"] or [_variable(call, sample)]
    return list(filter(None, dict.fromkeys(names)))[:4]


def _variable(call: Call, value: Any) -> str:
    """The name that the calling line has for a value, if it has one."""
    frame = call.frames[0]
    names = re.findall(r"\w+", " ".join(linecache.getlines(frame.f_code.co_filename)[frame.f_lineno - 1 :][:3]))
    variables = {**frame.f_globals, **frame.f_locals}
    return next((name for name in names if value is not None and variables.get(name) is value), "")


def _settings(frame: FrameType) -> Iterator[tuple[str, str]]:
    """What a frame is working on: its loops' variables, its arguments that are text, and what its line assigns to.

    Any other variable may hold an earlier result, which would change with the data.
    """
    code, variables = frame.f_code, frame.f_locals
    lines = linecache.getlines(code.co_filename)[code.co_firstlineno - 1 : frame.f_lineno]
    looped: list[str] = []
    indent = np.inf
    for text in reversed(lines):
        depth = len(text) - len(text.lstrip())
        if text.strip() and depth < indent:
            indent = depth
            looped += re.findall(r"\w+", " ".join(re.findall(r"\bfor (.+?) in ", text)))
    for name in [*looped, *code.co_varnames[: code.co_argcount]]:
        value = variables.get(name)
        if isinstance(value, str) and len(value) <= _LONGEST_DETAIL and value not in journal.secrets.values():
            yield name, value.strip()
        elif name in looped and isinstance(value, (int, np.integer, np.bool_)):
            yield name, f"{name} {value}"
    for assigned in re.findall(r"^\s*(\w+) = ", "".join(lines[-1:])):
        yield "=", assigned
