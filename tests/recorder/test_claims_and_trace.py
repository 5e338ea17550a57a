"""The command's claim is the result. The trace confirms it or contradicts it, and never replaces it."""

import pytest
from recorded import DATA, FIT, SAY, record, study

from harness.checks.lineage.faults import allowed_faults
from harness.checks.recompute import recompute
from harness.claims import Unread
from harness.testing import run_check

P = "p = model.predict(X_test)\n"
RIGHT = 52 / 60
BY_MODEL = {"accuracy": {"by": "model"}}

BY_HAND = {
    "a mean of matches": P + 'print(f"Accuracy: {(p == y_test).mean():.4f}")',
    "with no name": P + 'print(f"Got {100 * np.mean(p == y_test.values):.2f} %")',
    "a loop over rows": P + "print('accuracy', sum(a == b for a, b in zip(p, list(y_test))) / len(p))",
    "one row at a time": (
        "hits = 0\nfor row, label in zip(X_test.values, y_test): hits += model.predict([row])[0] == label\n"
        "print('accuracy:', hits / 60)"
    ),
    "in batches": (
        "p = np.concatenate([model.predict(X_test[at:at + 25]) for at in range(0, 60, 25)])\n"
        "print('accuracy:', (p == y_test).mean())"
    ),
    "from a confusion matrix": P + "m = confusion_matrix(y_test, p); print('Accuracy:', m.trace() / m.sum())",
    "from probabilities": "print('accuracy:', (model.predict_proba(X_test).argmax(1) == y_test).mean())",
    "inside a function": (
        "def evaluate(rows, labels): return (model.predict(rows) == labels).mean()\n"
        "print(f'train accuracy {evaluate(X_train, y_train):.3f}, test accuracy {evaluate(X_test, y_test):.3f}')"
    ),
    "after a recorded baseline": (
        'print("Baseline accuracy:", DecisionTreeClassifier(max_depth=1).fit(X_train, y_train).score(X_test, y_test))\n'
        + P
        + 'print("Test accuracy:", (p == y_test).mean())'
    ),
}


@pytest.mark.parametrize("case", BY_HAND)
def test_a_score_that_was_computed_by_hand_is_confirmed_and_recomputed(tmp_path, case):
    run = record(tmp_path, study(say=BY_HAND[case]))
    result = run.result(data=DATA)
    assert (result.value, result.n) == (pytest.approx(RIGHT, abs=5e-4), 60) and "recorded" in result.evidence
    assert [each.word for each in run_check(recompute, run.attempt(data=DATA)).evidence] == ["recomputed"]
    assert run.lineage(data=DATA).state == "passed"


@pytest.mark.parametrize(
    "formula, metric",
    [("np.sqrt(((p - y_test) ** 2).mean())", "rmse"), ("np.abs(p - y_test).mean()", "mae")],
)
def test_an_error_that_was_computed_by_hand_gets_its_n(tmp_path, formula, metric):
    say = f"p = Ridge().fit(X_train, y_train).predict(X_test); print('{metric}:', {formula})"
    assert record(tmp_path, study(columns="X, y = df.iloc[:, 1:6], df.a", fit="", say=say)).result(metric).n == 60


def test_a_leak_is_found_behind_a_score_that_was_computed_by_hand(tmp_path):
    run = record(tmp_path, study(fit="model = GaussianNB().fit(X, y)", say=BY_HAND["a mean of matches"]))
    assert [finding.rule for finding in run.lineage().findings] == ["fitted-on-scored-rows"]


def test_a_claim_that_nothing_confirms_stays_the_result(tmp_path):
    result = record(tmp_path, study(say=f"{SAY}\nprint('Test accuracy: 0.9500 n=60')")).result()
    assert (result.value, result.n, result.evidence) == (0.95, 60, ("printed",))


def test_unnamed_scores_do_not_take_the_place_of_a_named_one_in_a_table(tmp_path):
    say = f"{SAY}\nprint('Accuracy:', GaussianNB().fit(X_train, y_train).score(X_test, y_test))\n"
    assert len(record(tmp_path, study(say=say)).results(BY_MODEL)) == 2
    assert isinstance(record(tmp_path, study(say=say + "print('Accuracy: 0.9512')")).result(BY_MODEL), Unread)


def test_a_bare_recall_is_a_sensitivity_and_no_specificity(tmp_path):
    run = record(tmp_path, study(say=P + "print(recall_score(y_test, p))"))
    assert run.result("sensitivity").n == 60 and isinstance(run.result("specificity"), Unread)


def test_held_out_rows_do_not_confirm_a_training_score(tmp_path):
    run = record(tmp_path, study(say="print('Train accuracy:', model.score(X_test, y_test))"))
    assert run.result("train_accuracy").node is None


TREE = "tree = DecisionTreeClassifier(random_state=0).fit(X_train, y_train)\n" + P
# What the script ends with, in which `{}` is right or wrong; the metrics; and the rule.
CONTRADICTIONS = {
    "n": ("print(f'accuracy={{model.score(X_test[:41], y_test[:41]):.4f}} n={}')", (41, 60), "accuracy", "wrong-n"),
    "metric": (P + "print('F1:', {}(y_test, p), 'n=60')", ("f1_score", "accuracy_score"), "f1", "wrong-metric"),
    "metric, by hand": (
        P + "print('F1:', {}, 'n=60')",
        ("2 * (p & y_test).sum() / (p.sum() + y_test.sum())", "(p == y_test).mean()"),
        "f1",
        "wrong-metric",
    ),
    "model, in a heading": (
        TREE + "print('== Logistic regression ==\\nAccuracy:', model.score(X_test, y_test))\n"
        "print('== Decision tree ==\\nAccuracy:', {}.score(X_test, y_test))",
        ("tree", "model"),
        BY_MODEL,
        "wrong-model",
    ),
    "model": (
        TREE + "print('Logistic regression accuracy:', accuracy_score(y_test, p))\n"
        "print('Decision tree accuracy:', accuracy_score(y_test, {}))",
        ("tree.predict(X_test)", "p"),
        BY_MODEL,
        "wrong-model",
    ),
}


@pytest.mark.parametrize("case", CONTRADICTIONS)
def test_a_claim_that_the_trace_contradicts_is_an_error_that_names_both_lines(tmp_path, case):
    say, (right, wrong), metrics, rule = CONTRADICTIONS[case]
    assert record(tmp_path, study(say=say.format(right))).lineage(metrics).findings == []
    (finding,) = record(tmp_path, study(say=say.format(wrong))).lineage(metrics).findings
    assert (finding.severity, finding.rule) == ("error", rule)
    assert "study.py:" in finding.notes[0] and "output line" in finding.notes[-1]


def test_a_declared_scorer_settles_what_a_name_means(tmp_path):
    say = "print('Accuracy:', 100 * Ridge().fit(X_train, y_train).score(X_test, y_test), '%')"
    run = record(tmp_path, study(columns="X, y = df.iloc[:, 1:6], df.a", fit="", say=say))
    assert "scorer: r2" in run.lineage().text
    assert run.lineage({"accuracy": {"scorer": "r2"}}).state == "passed"


def test_an_allowed_rule_only_warns_and_names_its_results(tmp_path):
    run = record(tmp_path, study(fit=FIT.replace("X_train, y_train", "X, y")))
    allow = {"allow": ["fitted-on-scored-rows"]}
    (finding,) = run.lineage(options=allow).findings
    assert (finding.severity, finding.rule, finding.results) == ("warning", "fitted-on-scored-rows", ["accuracy"])
    assert allowed_faults(run.attempt(checks={"lineage": allow})) == {"accuracy"}
    assert run.lineage(options={"allow": ["auc-of-classes"]}).state == "failed"


def test_catboost_is_recorded_also_through_a_pool(tmp_path):
    fit = "from catboost import *; model = CatBoostClassifier(5, verbose=0, allow_writing_files=False).fit({})"
    for given, state in ("X_train, y_train", "passed"), ("Pool(X_train, y_train)", "passed"), ("Pool(X, y)", "failed"):
        run = record(tmp_path, study(fit=fit.format(given), say="print(model.score(X_test, y_test))"))
        assert (run.result().n, run.lineage().state) == (60, state)
