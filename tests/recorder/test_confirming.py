"""Which printed numbers are which recorded scores."""

import pytest
from recorded import SAY, record, study

from harness.checks.printed_n import printed_n
from harness.claims import Unread
from harness.testing import run_check

A = "a = accuracy_score(y_test, model.predict(X_test))\n"
MANY = "s = [KNeighborsClassifier(k).fit(X_train, y_train).score(X_test, y_test) for k in range(1, 20)]\n"
CV = "s = cross_val_score(GaussianNB(), X, y, cv=7)\n"
LOSS = 's = cross_val_score(Ridge(), X, y, scoring="neg_mean_squared_error")\n'
BY_MODEL = {"accuracy": {"by": "model"}}

# What the script ends with, the declared metric, its n, and an expression for its value.
BINDS = {
    "bare": (A + "print(a)", "accuracy", 60, "a"),
    "under a name that ends like a setting": (A + 'print(f"Model C: {a:.4f}")', "accuracy", 60, "a"),
    "a percentage": (A + 'print(f"Got {a:.0%} right")', "accuracy", 60, "a"),
    "a percentage without its sign": (A + 'print("Accuracy:", round(100 * a, 2))', "accuracy", 60, "a"),
    "two digits of the latest call": (MANY + A + 'print(f"{a:.2f}")', "accuracy", 60, "a"),
    "two digits beside another metric": (
        A + 'f = f1_score(y_test, model.predict(X_test)); print(f"acc {a:.2f} F1 {f:.2f}")',
        "accuracy",
        60,
        "a",
    ),
    "names after their numbers": (
        A + 'f = f1_score(y_test, model.predict(X_test)); print(f"{a:.3f} accuracy, {f:.3f} F1")',
        "f1",
        60,
        "f",
    ),
    "the test score beside the training score": (
        A + 't = model.score(X_train, y_train); print(f"Train {t:.2f}, test {a:.2f}")',
        "accuracy",
        60,
        "a",
    ),
    "the training score by its name": (
        A + "t = model.score(X_train, y_train); print(t, a)",
        "train_accuracy",
        180,
        "t",
    ),
    "the test score beside folds": (CV + A + 'print(s.mean()); print("test:", a)', "accuracy", 60, "a"),
    "folds by their name": (CV + A + 'print(s.mean()); print("test:", a)', "cv_accuracy", 240, "s.mean()"),
    "a report": (A + "print(classification_report(y_test, model.predict(X_test)))", "accuracy", 60, "a"),
    "an average in a report": (
        "p = model.predict(X_test); print(classification_report(y_test, p, digits=3))",
        "macro_f1",
        60,
        "f1_score(y_test, p, average='macro')",
    ),
    "a mean over folds": (
        CV + 'print("%.1f%% (+/- %.1f%%)" % (s.mean() * 100, s.std() * 100))',
        "accuracy",
        240,
        "s.mean()",
    ),
    "folds and their mean": (CV + "print(s); print(s.mean())", "accuracy", 240, "s.mean()"),
    "all folds alone": (CV + "print(s.round(3))", "accuracy", 240, "s.mean()"),
    "one fold alone": (CV + "print(s[0])", "accuracy", 35, "s[0]"),
    "repeated folds": (
        "s = cross_val_score(GaussianNB(), X, y, cv=RepeatedKFold(n_splits=3, n_repeats=2)); print(s.mean())",
        "accuracy",
        240,
        "s.mean()",
    ),
    "folds in time": (
        "s = cross_val_score(GaussianNB(), X, y, cv=TimeSeriesSplit(3)); print(s.mean())",
        "accuracy",
        180,
        "s.mean()",
    ),
    "one of several scorings": (
        's = cross_validate(GaussianNB(), X, y, scoring=["recall", "roc_auc"])["test_roc_auc"]; print(s.mean())',
        "auc",
        240,
        "s.mean()",
    ),
    "a negated loss": (LOSS + 'print("MSE: %.4f" % s.mean())', "mse", 240, "-s.mean()"),
    "the root of a mean": (LOSS + "print(np.sqrt(-s.mean()))", "rmse", 240, "np.sqrt(-s.mean())"),
    "the mean of roots": (LOSS + "print(np.sqrt(-s)); print(np.sqrt(-s).mean())", "rmse", 240, "np.sqrt(-s).mean()"),
    "the area under a curve": (
        "r = roc_curve(y_test, model.decision_function(X_test)); print(auc(r[0], r[1]))",
        "roc_auc",
        60,
        "auc(r[0], r[1])",
    ),
    "a scorer that the script calls": ('f = get_scorer("f1")(model, X_test, y_test); print(f)', "f1", 60, "f"),
    "a name of the script's own": (A + 'print(f"quality={a:.4f}")', "quality", 60, "a"),
    "a correlation": (
        'from scipy import stats; r = stats.pearsonr(df.a[:99], df.b[:99])[0]; print(f"r = {r:.4f}")',
        "pearson_r",
        99,
        "r",
    ),
    "a test of two groups": (
        'from scipy import stats; t, p = stats.ttest_ind(df.d[:50], df.d[200:]); print(f"t={t:.3f}, p={p:.3f}")',
        "p_value",
        90,
        "p",
    ),
    "pairs with gaps": (
        'from scipy import stats; df.loc[:9, "a"] = None; '
        't = stats.ttest_rel(df.a, df.b, nan_policy="omit")[0]; print(f"t={t:.4f}")',
        "t",
        230,
        "t",
    ),
    "a regression's summary": (
        'import statsmodels.formula.api as sm; df.loc[:9, "a"] = None; r = sm.ols("a ~ b + c", df).fit(); '
        "print(r.summary())",
        "r2",
        230,
        "r.rsquared",
    ),
    "a coefficient": (
        'import statsmodels.api as sm; r = sm.Logit(y, X).fit(disp=0); print(f"slope={r.params.a:.4f}")',
        "slope",
        240,
        "r.params.a",
    ),
}

REFUSED = {
    "made up": A + 'print("accuracy=0.9833")',
    "never printed": A,
    "printed before the call": 'print("0.8667")\n' + A + "assert round(a, 4) == 0.8667, a",
    "under another metric's name": A + 'print(f"F1: {a:.4f}")',
    "as another quantity": A + 'print(f"threshold = {a:.4f}")',
    "two digits of an earlier call": MANY
    + 'print("%.2f" % next(a for a in s if abs(a - s[-1]) > 0.02 and round(a, 2) != a))',
    "a whole number": A + 'print("rows:", round(100 * a))',
    "a cell among data": A + "print(np.array([0.123, 0.456, round(a, 3), 0.999]))",
    "another metric's value": "print(f1_score(y_test, model.predict(X_test)))",
}


@pytest.mark.parametrize("case", BINDS)
def test_a_reported_score_gets_its_n(tmp_path, case):
    say, metric, n, value = BINDS[case]
    found = record(tmp_path, study(say=f"{say}\nopen('value', 'w').write(str({value}))")).result(metric)
    assert not isinstance(found, Unread), found
    assert (found.n, found.n_from, found.evidence) == (n, "recorded", ("printed", "recorded"))
    assert found.value == pytest.approx(float((tmp_path / "value").read_text()), abs=0.51 * 10.0**-found.digits)


@pytest.mark.parametrize("case", REFUSED)
def test_a_coincidence_confirms_nothing(tmp_path, case):
    run = record(tmp_path, study(say=REFUSED[case]))
    found = run.result()
    assert run.trace.scores and (isinstance(found, Unread) or (found.n, found.evidence) == (None, ("printed",)))


def test_several_values_need_by_or_take(tmp_path):
    say = (
        "for m in GaussianNB(), make_pipeline(KNeighborsClassifier(1)), KNeighborsClassifier(9):\n"
        "    print(m.fit(X_train, y_train).score(X_test, y_test))"
    )
    run = record(tmp_path, study(say=say))
    values = list(map(float, run.output.split()))
    assert "by: model" in run.result().declare
    assert run.result({"accuracy": {"take": "last"}}).value == pytest.approx(values[-1])
    found = {key.by["model"]: each.value for key, each in run.results(BY_MODEL).items()}
    assert found == pytest.approx(
        dict(zip(["GaussianNB", "KNeighborsClassifier", "KNeighborsClassifier 2"], values, strict=True))
    )
    assert "required for GaussianNB, SVC" in run.result({"accuracy": {"by": {"model": ["GaussianNB", "SVC"]}}}).message


@pytest.mark.parametrize("reverse", [False, True])
def test_a_model_keeps_its_number_in_a_table_sorted_by_score(tmp_path, reverse):
    say = (
        "s = [KNeighborsClassifier(k).fit(X_train, y_train).score(X_test, y_test) for k in (1, 9, 170)]\n"
        f"np.savetxt('scores', s); print(*sorted(s, reverse={reverse}), sep='\\n')"
    )
    found = {key.by["model"]: each.value for key, each in record(tmp_path, study(say=say)).results(BY_MODEL).items()}
    scores = list(map(float, next(tmp_path.rglob("scores")).read_text().split()))
    assert len(set(scores)) == 3
    assert [found[f"KNeighborsClassifier{number}"] for number in ("", " 2", " 3")] == pytest.approx(scores)


def test_models_that_workers_score_are_numbered_as_they_are_printed(tmp_path):
    say = (
        "import multiprocessing, os, time\n"
        "def scored(k):\n"
        "    while k == 1 and not os.path.exists('second'): time.sleep(0.05)\n"
        "    score = KNeighborsClassifier(k).fit(X_train, y_train).score(X_test, y_test)\n"
        "    open('second', 'w').close()\n"
        "    return score\n"
        "with multiprocessing.get_context('fork').Pool(2) as pool: print(*pool.map(scored, (1, 170), 1), sep='\\n')"
    )
    run = record(tmp_path, study(say=say))
    found = {key.by["model"]: each.value for key, each in run.results(BY_MODEL).items()}
    first, second = map(float, run.output.split())
    assert first != second
    assert found == pytest.approx({"KNeighborsClassifier": first, "KNeighborsClassifier 2": second})


def test_two_models_with_one_value_are_two_results(tmp_path):
    say = (
        "s = [m.fit(X_train, y_train).score(X_test, y_test) for m in (model, make_pipeline(model))]\n"
        "for a in s: print(a)"
    )
    assert [key.by["model"] for key in record(tmp_path, study(say=say)).results(BY_MODEL)] == [
        "LogisticRegression",
        "LogisticRegression 2",
    ]


def test_one_score_printed_twice_is_one_result(tmp_path):
    run = record(tmp_path, study(say=f"{SAY}\nprint(classification_report(y_test, model.predict(X_test)))"))
    assert list(run.results(BY_MODEL)) == ["accuracy[model=LogisticRegression]"]
    assert (run.result().value, run.result().n) == (0.87, 60)


def test_models_keep_the_names_that_the_output_gives_them(tmp_path):
    say = (
        'for k in 1, 9: print(f"model=knn{k} accuracy={KNeighborsClassifier(k).fit(X_train, '
        'y_train).score(X_test, y_test):.4f}")'
    )
    found = record(tmp_path, study(say=say)).results(BY_MODEL)
    assert {key: each.n for key, each in found.items()} == {"accuracy[model=knn1]": 60, "accuracy[model=knn9]": 60}


def test_short_numbers_that_are_printed_late_stay_ambiguous(tmp_path):
    say = (
        "s = [KNeighborsClassifier(k).fit(X_train, y_train).score(X_test[:57], y_test[:57]) for k in (1, "
        "9)]\nfor a in s: print(f'accuracy: {a:.2f}')"
    )
    assert "several different values" in record(tmp_path, study(say=say)).result().message


LATE = "s = [KNeighborsClassifier(k).fit(X_train, y_train).score(X_test[:57], y_test[:57]) for k in (1, 3, 9)]\n"


@pytest.mark.parametrize("say", ["for a in s: print(f'{a:.2f}')", "print(*np.round(s, 2))"])
def test_a_row_or_column_of_short_numbers_binds_as_a_whole(tmp_path, say):
    run = record(tmp_path, study(say=LATE + say))
    found = run.results(BY_MODEL).values()
    assert [each.value for each in found] == pytest.approx(list(map(float, run.output.split())), abs=0.005)
    assert [each.n for each in found] == [57] * 3


def test_a_short_number_that_cannot_bind_does_not_just_go_missing(tmp_path):
    run = record(tmp_path, study(say=LATE + "print(f'accuracy: {s[0]:.2f}'); print(f'accuracy: {s[2]:.6f}')"))
    (finding,) = run_check(printed_n, run.attempt(BY_MODEL)).findings
    assert finding.severity == "warning" and "in no result" in finding.message and "line 1" in finding.notes[0]


def test_an_exact_number_is_not_taken_for_a_rounded_one(tmp_path):
    run = record(tmp_path, study(say="print(model.score(X_test[:10], model.predict(X_test[:10]).copy()))"))
    assert (run.output, run.result().digits) == ("1.0\n", 4)


def test_a_results_file_binds_too(tmp_path):
    run = record(tmp_path, study(say=A + "import json; json.dump({'accuracy': a}, open('out.json', 'w'))"))
    assert run.result(results="out.json").n == 60


def test_the_trace_says_what_was_opened_and_not_written_first(tmp_path):
    run = record(tmp_path, study(say=f"{SAY}\ndf.to_csv('copy.csv'); pd.read_csv('copy.csv')"))
    assert run.trace.opened == ["plants.csv"]


def test_a_short_number_in_a_table_is_not_confirmed_by_another_models_earlier_score(tmp_path):
    scores = "n, k = (m.fit(X_train, y_train).score(X_test, y_test) for m in (GaussianNB(), KNeighborsClassifier(1)))\n"
    table = "print(f'KNN: accuracy {n:.2f}'); print(f'nearest neighbour: accuracy {k:.2f}')"
    run = record(tmp_path, study(say=scores + table))
    typed, true = run.results(BY_MODEL).values()
    assert typed.value != true.value and (typed.n, true.n) == (None, 60)


def test_a_number_that_a_call_returned_is_not_taken_for_another_metric_of_the_same_value(tmp_path):
    """The AUC of classes is their macro recall."""
    say = "for score in recall_score, roc_auc_score: print(score(y_test, model.predict(X_test)))"
    run = record(tmp_path, study(say=f"from sklearn.metrics import recall_score, roc_auc_score\n{say}"))
    found = run.results({"recall": {}, "roc_auc": {}})
    assert [each.value for each in found.values()] == pytest.approx(list(map(float, run.output.split())))


def test_a_digit_in_a_warning_under_a_heading_is_no_score(tmp_path):
    fit = "model = KNeighborsClassifier(1).fit(X_train, y_train)"
    say = "model.predict(X_train)\nprint('Accuracy of the model:\\ncopy-1.aside/study.py:1: FutureWarning: soon')"
    assert list(record(tmp_path, study(fit=fit, say=say)).attempt().results.confirmations) == []
