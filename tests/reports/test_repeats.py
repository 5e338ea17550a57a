"""What is said of several runs of one experiment."""

from itertools import combinations
from statistics import fmean

import pytest
from invented import finding, receipt, step

from harness.records.receipt import Tokens
from harness.reports.repeats import describe
from harness.stats.repeats import pass_all, pass_at, repeats


@pytest.mark.parametrize("passed", range(7))
@pytest.mark.parametrize("k", [1, 3, 6])
def test_the_estimates_are_the_mean_over_every_choice_of_k_runs(k, passed):
    choices = list(combinations([True] * passed + [False] * (6 - passed), k))
    assert pass_at(k, passed, 6) == pytest.approx(fmean(map(any, choices)))
    assert pass_all(k, passed, 6) == pytest.approx(fmean(map(all, choices)))


def test_a_run_that_could_not_be_judged_is_in_no_figure():
    found = repeats([receipt(), receipt("failed"), receipt("error", findings=[finding()])])
    assert (found.errors, found.judged, found.pass_at[1], found.fired) == (1, 2, 0.5, {})


def test_a_value_that_differs_still_passed_the_checks():
    assert repeats([receipt(), receipt("differs")]).passed == 2


def test_the_spread_leaves_out_numbers_that_failed_their_checks():
    spread = repeats([receipt(value=0.7), receipt(value=0.9), receipt("failed", value=1.0)]).metrics["accuracy"]
    assert (spread.count, spread.most, spread.mean) == (2, 0.9, pytest.approx(0.8))
    assert spread.deviation == pytest.approx(0.02**0.5)


def test_the_text_tells_first_attempts_from_repairs_and_counts_a_check_once_a_run():
    repaired = receipt(
        attempts=3,
        findings=[finding(), finding(attempt=2)],
        steps=[step(1), step(2), step(3)],
        tokens=Tokens(input=1500),
        backend="scripted",
    )
    text = describe([receipt(backend="scripted"), repaired, receipt("gave-up", backend="scripted")])
    assert "3 runs (scripted agent)" in text
    assert "2 of 3 (67%, 95% Wilson interval 21% to 94%)" in text
    assert "1 at the first attempt, 1 only after a check objected" in text
    assert "split in 1 run" in text
    assert "from 0 to 1,500" in text


def test_errors_alone_give_no_rate():
    text = describe([receipt("error"), receipt("error")])
    assert "2 runs could not be judged" in text
    assert "%" not in text
