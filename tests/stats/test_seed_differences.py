"""Differences over seeds, against published values."""

import pytest
from scipy import stats

from harness.stats.intervals import detectable_change, noise_margin, seed_difference

# The extra hours of sleep under two drugs, from Student's paper of 1908. The expected figures are those that R's
# t.test prints for its `sleep` data.
FIRST = [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0]
SECOND = [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]


@pytest.mark.parametrize(
    "paired, interval, p", [(True, (0.7001142, 2.4598858), 0.002833), (False, (-0.2054832, 3.3654832), 0.07939)]
)
def test_it_gives_the_published_intervals(paired, interval, p):
    found = seed_difference(FIRST, SECOND, paired=paired)
    assert found.interval == pytest.approx(interval, abs=1e-6) and found.p == pytest.approx(p, rel=1e-3)


def test_unequal_numbers_of_seeds_agree_with_scipy():
    theirs = stats.ttest_ind(SECOND[:3], FIRST, equal_var=False)
    found = seed_difference(FIRST, SECOND[:3], paired=False)
    assert (*found.interval, found.p) == pytest.approx((*theirs.confidence_interval(), theirs.pvalue))


@pytest.mark.parametrize("before, after", [([1], [2]), ([1, 1], [2, 2])])
def test_without_noise_to_measure_there_is_no_interval(before, after):
    assert seed_difference(before, after, paired=True) is None


def test_the_noise_margin_and_its_power_follow_students_distribution():
    assert noise_margin(sd=1, stored_seeds=5, new_seeds=5) == pytest.approx(2.776 * (2 / 5) ** 0.5, abs=1e-3)
    shift = detectable_change(sd=1, stored_seeds=5, new_seeds=5) / (2 / 5) ** 0.5
    assert stats.nct.sf(2.776445, 4, shift) == pytest.approx(0.9)
