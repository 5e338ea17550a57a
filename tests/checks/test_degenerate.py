"""`degenerate` warns, and never fails."""

import pytest

from benchmarks.catch.case import PREDICT, REPORT, Case, code
from benchmarks.catch_table import run


def warnings(*script, data="breast_cancer", **declare):
    receipt = run(Case("case", code(*script), data=data, declare={"checks": {"label-probe": False}, **declare}))
    assert receipt.status == "passed"
    return "\n".join(finding.message for finding in receipt.findings if finding.check == "degenerate")


@pytest.mark.parametrize("data", ["breast_cancer", "digits", "wine"])
def test_an_ordinary_result_draws_no_warning(data):
    assert warnings(PREDICT, REPORT, data=data) == ""


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("said = ['benign'] * len(test)", "every prediction is `benign`"),
        ("said = labels(test)", "perfect"),
        ("said.reverse()", "no better than chance"),
        ("said = ['benign' if guess == 'malignant' else 'malignant' for guess in said]", "look exchanged"),
        ("said[:20] = [''] * 20", "20 of 143 predictions are no label; the commonest is empty"),
    ],
)
def test_a_suspect_result_is_warned_of(change, expected):
    assert expected in warnings(PREDICT, change, REPORT)


def test_two_exchanged_classes_among_ten_are_named():
    exchange = "said = [{'3': '7', '7': '3'}.get(guess, guess) for guess in said]"
    assert "`3` is mostly `7`" in warnings(PREDICT, exchange, REPORT, data="digits")


def test_an_error_is_held_against_predicting_the_mean():
    options = {"data": "diabetes", "metrics": ["rmse"], "predictions": None}
    assert "no better than chance" in warnings("print('rmse=95.0 n=111')", **options)
    assert warnings("print('rmse=58.9 n=111')", **options) == ""


def test_scores_that_are_all_zero_or_one_are_warned_of():
    script = "hard = [int(guess == 'malignant') for guess in said]\nsave(test, said, score=hard)"
    assert "0 or 1" in warnings(PREDICT, script, "print(f'auc={auc(labels(test), hard):.4f} n=143')", metrics=["auc"])
