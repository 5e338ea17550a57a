"""`recompute`, through real runs of small projects."""

import pytest

from benchmarks.catch.case import PREDICT, REPORT, Case, code
from benchmarks.catch.honest import one_table, split_in_code
from benchmarks.catch.mistakes import MISTAKES
from benchmarks.catch_table import run

SAVED = PREDICT + "save(test, said)"
PLUGIN = """
from harness import scorer

@scorer
def errors(labels, predictions):
    return (labels != predictions).sum()
"""


def judged(*script, metrics=("accuracy",), data="breast_cancer", files=None, **declare):
    declare = {"metrics": metrics if isinstance(metrics, dict) else list(metrics), **declare}
    declare["checks"] = {"label-probe": False}
    return run(Case("case", code(*script), data=data, declare=declare, files=files or {}))


def said(receipt, severity="error"):
    return "\n".join(str(f) for f in receipt.findings if f.check == "recompute" and f.severity == severity)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("predictions in another order than ids", "out of step"),
        ("mean of batch means", "batches of 64 rows"),
        ("micro average called macro", "f1_micro"),
        ("arguments swapped", "arguments are swapped"),
        ("percent against fraction", "100*accuracy"),
        ("AUC from hard labels", "predicted classes"),
        ("(n,1) broadcast against (n,)", "broadcast"),
        ("typed-in score", "given as 0.9650, but the 143 predictions and the test labels give 0.9231"),
    ],
)
def test_a_wrong_value_fails_with_its_cause(name, cause):
    receipt = run(next(case for case in MISTAKES if case.name == name))
    assert receipt.status == "failed" and cause in said(receipt)


def test_a_rounded_value_passes_and_is_kept_in_full():
    metric = judged(PREDICT, REPORT.replace(".4f", ".1f")).metrics["accuracy"]
    assert (metric.value, metric.digits, metric.evidence) == (132 / 143, 1, ["printed", "recomputed"])


def test_a_value_one_row_off_fails():
    assert said(judged(SAVED, "print(f'accuracy={133 / 143:.3f} n=143')"))


def test_single_precision_is_allowed_for():
    single = "import struct; value = struct.unpack('f', struct.pack('f', 132 / 143))[0]"
    assert judged(SAVED, single, "print(f'accuracy={value} n=143')").checks["recompute"] == "passed"


def test_a_bare_percentage_passes_once_it_is_declared():
    receipt = judged(SAVED, "print('accuracy=92.31 n=143')", metrics={"accuracy": {"scorer": "100*accuracy"}})
    assert receipt.metrics["accuracy"].value == pytest.approx(13200 / 143)


@pytest.mark.parametrize("printed", ["accuracy=92.3", "rmse=-3.2", "r2=1.04", "mcc=-1.5"])
def test_an_impossible_value_fails_without_predictions(printed):
    receipt = judged(f"print('{printed} n=143')", metrics=[printed.partition("=")[0]], predictions=None)
    assert "cannot be" in said(receipt)


def test_an_accuracy_that_no_count_of_rows_gives_is_warned_of():
    receipt = judged("print('accuracy=0.9257 n=143')", predictions=None)
    assert receipt.status == "passed" and "no whole number" in said(receipt, "warning")
    assert not judged("print('accuracy=0.9231 n=143')", predictions=None).findings


def test_an_unknown_metric_is_skipped_until_a_scorer_is_added():
    script = SAVED, "print(f'errors={sum(a != b for a, b in zip(labels(test), said))} n=143')"
    receipt = judged(*script, metrics=["errors"])
    assert receipt.checks["recompute"] == "skipped" and "@scorer" in receipt.reasons["recompute"]
    files = {"checks/mine.py": PLUGIN}
    assert "recomputed" in judged(*script, metrics=["errors"], files=files).metrics["errors"].evidence
    assert said(judged(SAVED, "print('errors=3 n=143')", metrics=["errors"], files=files))


def test_the_receipt_says_how_an_open_name_was_read():
    receipt = judged(SAVED, """print(f"f1={f1(labels(test), said, 'malignant'):.4f} n=143")""", metrics=["f1"])
    assert "`malignant` as the positive class" in receipt.reasons["recompute"] and not receipt.findings


def test_a_declared_positive_class_binds():
    script = SAVED, """print(f"f1={f1(labels(test), said, 'benign'):.4f} n=143")"""
    assert "`benign` as the positive class" in said(judged(*script, metrics={"f1": {"scorer": "f1:malignant"}}))


def test_an_open_name_that_no_average_fits_fails():
    assert "macro average" in said(judged(SAVED, "print('f1=0.9876 n=450')", metrics=["f1"], data="digits"))


@pytest.mark.parametrize("one", ["benign", "malignant"])
def test_class_numbers_are_mapped_and_then_the_value_must_agree(one):
    numbered = PREDICT + f"save(test, [int(guess == '{one}') for guess in said])"
    honest = judged(numbered, "print('accuracy=0.9231 n=143')")
    assert "recomputed" in honest.metrics["accuracy"].evidence and f"`1` as `{one}`" in honest.reasons["recompute"]
    assert honest.metrics["accuracy"].interval_method == "Wilson"
    assert "give 0.9231" in said(judged(numbered, "print('accuracy=0.9860 n=143')"))


def test_answers_compared_without_case_pass_with_a_warning():
    receipt = judged(PREDICT, REPORT.replace("save(test, said)", "save(test, map(str.title, said))"))
    assert receipt.checks["recompute"] == "passed" and "case and spaces" in said(receipt, "warning")


def test_auc_without_scores_is_skipped_unless_it_came_from_the_classes():
    honest = judged(SAVED, "print('auc=0.9820 n=143')", metrics=["auc"])
    assert honest.checks["recompute"] == "skipped" and "`score`" in honest.reasons["recompute"]
    assert "predicted classes" in said(judged(SAVED, "print('auc=0.9094 n=143')", metrics=["auc"]))


def test_missing_numbers_do_not_drop_out_of_a_mean():
    script = "save(test, ['nan'] * 5 + labels(test)[5:])", "print('mae=0.00 n=111')"
    assert "5 of 111 rows" in said(judged(*script, metrics=["mae"], data="diabetes"))


def test_a_metric_declared_to_be_about_other_rows_is_left_alone():
    metrics = {"accuracy": {}, "f1_macro": {"n": 50}}
    receipt = judged(PREDICT, REPORT, "print('f1_macro=0.7 n=50')", metrics=metrics)
    assert receipt.status == "passed" and receipt.metrics["f1_macro"].evidence == ["printed"]


def test_coarse_scores_do_not_excuse_an_auc_from_the_classes():
    coarse = "save(test, said, score=[(guess == 'malignant') * 0.5 + (at == 0) / 5 for at, guess in enumerate(said)])"
    assert "predicted classes" in said(judged(PREDICT, coarse, "print('auc=0.9094 n=143')", metrics=["auc"]))


def test_classes_counted_from_zero_against_labels_from_one_are_mapped():
    def from_one(splits):
        for rows in splits.values():
            rows["label"] += 1

    script = code(PREDICT, REPORT.replace("save(test, said)", "save(test, [int(guess) - 1 for guess in said])"))
    receipt = run(Case("case", script, data="digits", alter=from_one))
    assert receipt.status == "passed" and "`0` as `1`" in receipt.reasons["recompute"]


def test_an_f1_of_shared_words_needs_a_scorer():
    def answers(splits):
        for rows in splits.values():
            rows["label"] = "the sample " + rows["id"]

    shared_words = "fmean(len(set(a.split()) & set(b.split())) / 3 for a, b in zip(labels(test), said))"
    script = code(
        "said = [f'a sample {row.id}' for row in test]\nsave(test, said)", f"print('f1', {shared_words}, 'n=143')"
    )
    receipt = run(Case("case", script, alter=answers, declare={"metrics": ["f1"]}))
    assert "@scorer" in said(receipt)


def test_an_impossible_value_can_be_repaired_without_predictions():
    submit = {"submit": {"command": "python evaluate.py", "summary": "Ran it."}}
    steps = [submit, {"edit_file": {"path": "evaluate.py", "old": "100 * ", "new": ""}}, submit]
    script = code(PREDICT, REPORT.replace("{accuracy(", "{100 * accuracy("))
    receipt = run(Case("case", script, declare={"predictions": None}, steps=steps))
    assert (receipt.status, receipt.attempts) == ("passed", 2)


def test_a_value_that_only_coarse_scores_could_explain_fails():
    script = """
        near = Neighbours(train, 5, [1]).nearest
        votes = [near(row).count("malignant") / 5 for row in test]
        save(test, said, score_malignant=votes)
        print(f"auc={auc(labels(test), votes) + 0.03:.4f} n=143")
    """
    receipt = judged(PREDICT, script, metrics=["auc"])
    assert "more digits" in said(receipt)


def test_a_blind_run_refuses_class_numbers_for_class_names_and_quotes_no_label():
    script = code(PREDICT, "save(test, [int(guess == 'benign') for guess in said])")
    refusal = said(run(Case("case", script, columns={"hide_labels": True})))
    assert "not written as the labels" in refusal and "benign" not in refusal


def test_predictions_that_name_no_row_of_a_split_made_in_code_fail_and_crash_nothing():
    script = code("test = [row._replace(id=f'x{at}') for at, row in enumerate(read('all')[:9])]", PREDICT, REPORT)
    receipt = run(Case("case", script, alter=one_table, declare=split_in_code("case", "").declare))
    (error,) = (finding for finding in receipt.findings if finding.severity == "error")
    assert error.check == "split" and "must name the test rows" in error.message
