"""What is said of several runs of one experiment."""

from itertools import combinations
from statistics import fmean

import pytest
from invented import finding, receipt, step

from harness.records.receipt import Tokens
from harness.reports.repeats import describe, figures, pass_all, pass_at
from harness.reports.rows import rows_of


@pytest.mark.parametrize("passed", range(7))
@pytest.mark.parametrize("k", [1, 3, 6])
def test_the_estimates_are_the_mean_over_every_choice_of_k_runs(k, passed):
    choices = list(combinations([True] * passed + [False] * (6 - passed), k))
    assert pass_at(k, passed, 6) == pytest.approx(fmean(map(any, choices)))
    assert pass_all(k, passed, 6) == pytest.approx(fmean(map(all, choices)))


def test_a_run_that_could_not_be_judged_is_in_no_figure():
    found = dict(figures([receipt(), receipt("failed"), receipt("error", findings=[finding()])]))
    assert found["errors"].startswith("1 run ") and found["passed checks"].startswith("1 of 2 ")
    assert found["pass@k"].startswith("k=1: 50%") and "checks fired" not in found


def test_a_value_that_differs_still_passed_the_checks():
    assert "2 of 2" in describe([receipt(), receipt("differs")])


def test_the_spread_leaves_out_numbers_that_failed_their_checks():
    runs = [receipt(value=0.7), receipt(value=0.9), receipt("failed", value=1.0)]
    assert dict(figures(runs))["accuracy"] == "from 0.7000 to 0.9000, over 2 runs that passed"
    assert rows_of(runs)[0].value == "0.8000 ± 0.1414"


def test_the_text_tells_first_attempts_from_repairs_and_counts_a_check_once_a_run():
    repaired = receipt(
        attempts=3,
        findings=[finding(), finding(attempt=2)],
        steps=[step(1), step(2), step(3)],
        tokens=Tokens(input=1500),
        backend="scripted",
    )
    text = describe([receipt(backend="scripted"), repaired, receipt("gave-up", backend="scripted")])
    assert "2 of 3 (67%, 95% Wilson interval 21% to 94%)" in text
    assert "1 at the first attempt, 1 only after a check objected" in text
    assert "split in 1 run" in text
    assert "from 0 to 1,500" in text


def test_errors_alone_give_no_rate():
    text = describe([receipt("error"), receipt("error")])
    assert "2 runs could not be judged" in text
    assert "%" not in text


def test_the_two_attempts_of_a_search_are_no_objection():
    search = receipt(backend="scripted", attempts=2, declaration={"improve": {}})
    assert "2 at the first attempt, 0 only after a check objected" in describe([search, search])


def test_one_failure_in_a_thousand_is_not_a_hundred_per_cent():
    assert "999 of 1000 (99.9%," in describe([receipt()] * 999 + [receipt("failed")])
