"""Which printed numbers are which statistics of SciPy, statsmodels and pingouin."""

import random

import pytest
from recorded import record

from harness.checks.lineage import lineage
from harness.recorder.reported import QUANTITIES
from harness.results.result import Result
from harness.testing import run_check

START = """\
import numpy as np, pandas as pd, statsmodels.api as sm, statsmodels.formula.api as smf
from scipy import stats
df = pd.read_csv("ponds.csv")
"""
TABLE = {"by": ["model", "term"]}
FULL, ALL, KNOWN = "fish ~ depth + weed", 120, 110  # ten ponds have no `weed`
TERMS = ["Intercept", "depth", "weed"]
COLUMNS = ["coef", "se", "t", "p", "ci_low", "ci_high"]


def ponds(seed=1):
    draw, lines = random.Random(seed), ["lake,shore,visit,depth,weed,fish,frozen"]
    for at in range(ALL):
        depth, weed = draw.uniform(1, 9), draw.uniform(0, 300)
        fish = 4 + 1.5 * depth + 0.004 * weed + at % 2 + (at // 6) % 3 + draw.gauss(0, 2)
        cells = [at // 6, ["north", "south"][at % 2], "abc"[at % 3], f"{depth:.2f}", f"{weed:.0f}" * (at % 12 > 0)]
        lines.append(",".join(map(str, [*cells, f"{fish:.2f}", int(draw.gauss(depth, 3) < 5)])))
    return "\n".join(lines) + "\n"


def tables(folder, script, seed=1):
    """Each result's n, by its quantity, model and term."""
    run = record(folder, START + script, {"ponds.csv": ponds(seed)})
    results = [each for each in run.results(dict.fromkeys(QUANTITIES, TABLE)).values() if isinstance(each, Result)]
    return {
        (result.key.metric, *result.key.by.values()): result.n for result in results if "recorded" in result.evidence
    }


def grid(quantities, model, terms, n):
    return {(quantity, model, term): n for quantity in quantities for term in terms}


FIT = f'fit = smf.ols("{FULL}", df).fit()\n'
OF_THE_FIT = ["r_squared", "adj_r_squared", "F", "p", "log_likelihood", "aic", "bic"]
CASES = {
    "a summary": (
        FIT + "print(df.describe().round(2)); print(fit.summary()); print(df.head(20))",
        grid(COLUMNS, FULL, TERMS, KNOWN) | grid(OF_THE_FIT, FULL, ["overall"], KNOWN),
    ),
    "models side by side": (
        FIT + "from statsmodels.iolib.summary2 import summary_col\n"
        'print(summary_col([smf.ols("fish ~ depth", df).fit(), fit], stars=True, float_format="%.3f"))',
        grid(["coef", "se"], FULL, TERMS, KNOWN)
        | grid(["coef", "se"], "fish ~ depth", TERMS[:2], ALL)
        | grid(OF_THE_FIT[:2], FULL, ["overall"], KNOWN)
        | grid(OF_THE_FIT[:2], "fish ~ depth", ["overall"], ALL),
    ),
    "a series and a frame": (
        FIT + 'print(fit.params); print(pd.DataFrame({"error": fit.bse, "p": fit.pvalues}).round(4))',
        grid(["coef", "se", "p"], FULL, TERMS, KNOWN),
    ),
    "one formula on each subset": (
        'for shore, part in df.groupby("shore"):\n'
        '    fit = smf.ols("fish ~ weed", part).fit()\n'
        '    print(f"{shore}: b = {fit.params.weed:.4f}, p = {fit.pvalues.weed:.2f}")',
        grid(["coef", "p"], "fish ~ weed (north)", ["weed"], 50)
        | grid(["coef", "p"], "fish ~ weed (south)", ["weed"], 60),
    ),
    "tests of counts and of means": (
        "from statsmodels.stats.contingency_tables import mcnemar\n"
        'print(f"p = {stats.binomtest(61, n=100).pvalue:.4f}")\n'
        "print(stats.ttest_ind_from_stats(5.1, 1.2, 30, 4.4, 1.5, 45))\n"
        "print(mcnemar([[50, 19], [7, 24]], exact=False))",
        {("p", "binomial test", "overall"): 100}
        | grid(["t", "p"], "t-test", ["overall"], 75)
        | grid(["chi2", "p"], "McNemar", ["overall"], 100),
    ),
    "two subsets by their variables": (
        'early = smf.ols("fish ~ depth", df[:50]).fit()\nlate = smf.ols("fish ~ depth", df[50:]).fit()\n'
        'print(f"{late.params.depth:.3f} against {early.params.depth:.3f}")',
        {("coef", "fish ~ depth (early)", "depth"): 50, ("coef", "fish ~ depth (late)", "depth"): 70},
    ),
    "robust errors": (
        FIT + 'robust = fit.model.fit(cov_type="HC3")\n'
        'for each in fit, robust: print(f"depth {each.params.depth:.5f} ({each.bse.depth:.5f})")',
        grid(["coef", "se"], FULL, ["depth"], KNOWN) | grid(["coef", "se"], f"{FULL} (HC3)", ["depth"], KNOWN),
    ),
    "matrices, odds ratios and marginal effects": (
        'fit = sm.Logit(df.frozen, sm.add_constant(df[["depth"]])).fit(disp=0)\n'
        "print(np.exp(fit.params)); print(fit.get_margeff().margeff)",
        grid(["odds_ratio"], "Logit frozen ~ depth", ["const", "depth"], ALL)
        | {("coef", "marginal effects of Logit frozen ~ depth", "depth"): ALL},
    ),
    "a generalized and a mixed model": (
        'print(smf.glm("frozen ~ depth", df, family=sm.families.Binomial()).fit().summary().tables[1])\n'
        'print(smf.mixedlm("fish ~ depth", df, groups="lake").fit().summary().tables[1])',
        grid(["coef", "se", "z", *COLUMNS[3:]], "GLM Binomial frozen ~ depth", TERMS[:2], ALL)
        | grid(["coef", "se", "z", *COLUMNS[3:]], "MixedLM fish ~ depth", TERMS[:2], ALL)
        | grid(["coef", "se"], "MixedLM fish ~ depth", ["lake Var"], ALL),
    ),
    "an analysis of variance": (
        FIT + "print(sm.stats.anova_lm(fit, typ=2))",
        grid(["sum_sq", "F", "p"], f"ANOVA of {FULL}", TERMS[1:], KNOWN)
        | {("sum_sq", f"ANOVA of {FULL}", "Residual"): KNOWN},
    ),
    "pairs of groups": (
        "from statsmodels.stats.multicomp import pairwise_tukeyhsd\nprint(pairwise_tukeyhsd(df.fish, df.visit))",
        grid(["difference", "p_adjusted", *COLUMNS[4:]], "Tukey HSD of fish", ["a vs b", "a vs c", "b vs c"], 80),
    ),
    "tests in sentences": (
        "a, b = df.fish[:30], df.fish[30:80]; t = stats.ttest_ind(a, b)\nr = stats.spearmanr(df.fish, df.depth)\n"
        "d = (a.mean() - b.mean()) / np.sqrt((29 * a.var() + 49 * b.var()) / 78)\n"
        'print(f"t({t.df:.0f}) = {t.statistic:.2f}, p = {t.pvalue:.2f}, d = {d:.2f}, n = 30 and 50")\n'
        'print(f"rho = {r.statistic:.2f}, p < 0.001")\n'
        'print("chi2 = %.2f, p = %.3f" % stats.chi2_contingency(pd.crosstab(df.visit, df.frozen))[:2])',
        grid(["t", "p", "cohen_d"], "t-test", ["fish"], 80)
        | {("rho", "Spearman", "fish and depth"): ALL}
        | grid(["chi2", "p"], "chi-square", ["visit and frozen"], ALL),
    ),
    "a p-value near the smallest float, after an arrow": (
        'print("p ->", stats.chisquare([1390, 0]).pvalue)',
        {("p", "chi-square", "overall"): 1390},
    ),
    "corrected p-values": (
        'raw = [stats.pearsonr(df.lake, df[name]).pvalue for name in ("depth", "frozen")]\n'
        'print(sm.stats.multipletests(raw, method="sidak")[1])',
        grid(["p_adjusted"], "Pearson", ["lake and depth", "lake and frozen"], ALL),
    ),
    "pingouin's tables": (
        "import pingouin as pg\n"
        'print(pg.anova(df, dv="weed", between="visit").round(3))\n'
        'print(pg.pairwise_tests(df, dv="weed", between="visit")[["A", "B", "T", "hedges"]].round(2))\n'
        'print(pg.rm_anova(df, dv="fish", within="visit", subject="lake")[["F"]])\n'
        'print(pg.corr(df.fish, df.weed)[["n", "r", "CI95"]])',
        grid(["F", "p", "partial_eta_squared"], "ANOVA of weed", ["visit"], KNOWN)
        | grid(["t", "hedges_g"], "pairwise tests of weed", ["visit a vs b", "visit a vs c"], 70)
        | grid(["t", "hedges_g"], "pairwise tests of weed", ["visit b vs c"], 80)
        | {("F", "repeated-measures ANOVA of fish", "visit"): 20}
        | grid(["r", "ci_low", "ci_high"], "correlation", ["fish and weed"], KNOWN),
    ),
    "a group's mean that equals an intercept": (
        'fit = smf.ols("fish ~ shore", df).fit()\n'
        'print(f"north {df.fish[::2].mean():.6f} n=60"); print(fit.params.round(3))',
        grid(["coef"], "fish ~ shore", ["Intercept", "shore[T.south]"], ALL),
    ),
    "numbers that no call returned": (
        FIT + 'print(df.describe().round(1)); print(df.round(1).head(50)); print("coef = 1.2345, alpha = 0.05")',
        {},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_each_statistic_has_its_model_its_term_and_its_n_whatever_the_data(tmp_path, case):
    script, expected = CASES[case]
    assert tables(tmp_path / "one", script) == expected
    assert tables(tmp_path / "other", script, seed=2) == expected


def test_a_number_printed_before_its_fit_is_no_result(tmp_path):
    value = record(tmp_path, START + FIT + "print(fit.params.depth)", {"ponds.csv": ponds()}).output
    assert tables(tmp_path, f'print("depth {value.strip()}")\n' + FIT) == {}


def test_a_printed_n_that_counts_dropped_rows_is_an_error(tmp_path):
    say = 'print(f"depth: {fit.params.depth:.3f} (n={len(df)})")'
    run = record(tmp_path, START + FIT + say, {"ponds.csv": ponds()})
    (finding,) = run_check(lineage, run.attempt({"coef": TABLE})).findings
    assert "n=120, but its value is that of 110 rows" in finding.message


def test_listed_terms_are_the_only_ones_and_each_is_required(tmp_path):
    run = record(tmp_path, START + FIT + "print(fit.params)", {"ponds.csv": ponds()})
    assert list(run.results({"coef": {"by": ["model", {"term": ["depth"]}]}})) == [f"coef[model={FULL},term=depth]"]
    assert "required for the term width" in run.result({"coef": {"by": ["model", {"term": ["width"]}]}}).message


def test_the_scripts_own_names_for_model_and_term_are_kept(tmp_path):
    say = 'for term, value in fit.params.items(): print(f"model=main term={term} coef={value:.4f}")'
    results = record(tmp_path, START + FIT + say, {"ponds.csv": ponds()}).results({"coef": TABLE})
    assert {key: each.n for key, each in results.items()} == {f"coef[model=main,term={t}]": KNOWN for t in TERMS}


def test_a_table_may_be_written_to_a_file(tmp_path):
    save = 'pd.DataFrame({"b": fit.params, "se": fit.bse}).round(4).to_csv("table.csv")'
    results = record(tmp_path, START + FIT + save, {"ponds.csv": ponds()}).results({"se": TABLE}, results="table.csv")
    assert {key: each.n for key, each in results.items()} == {f"se[model={FULL},term={t}]": KNOWN for t in TERMS}


def test_each_column_of_two_tables_keeps_its_model_though_they_print_alike(tmp_path):
    script = """from statsmodels.iolib.summary2 import summary_col
parts = {"all": df, "north": df[df.shore == "north"], "south": df[df.shore == "south"]}
fits = []
for weights in 1, 1 + 1e-7:
    for name, part in parts.items():
        fits.append(smf.ols("fish ~ depth + visit + frozen", part.assign(depth=part.depth * weights)).fit())
print(summary_col(fits[:3])); print(summary_col(fits[3:]))"""
    found = [key for key in tables(tmp_path, script) if key[0] in ("coef", "se")]
    assert len(found) == 2 * 6 * 5
