"""The simulations of noise over seeds and of searches, at a small size."""

import pytest

from benchmarks.improve_search import AGENTS, Simulated, play, true_gain
from benchmarks.seed_noise import called_a_change


@pytest.mark.parametrize("change, rate", [(0, 0.05), (2.8, 0.9)])
def test_with_five_seeds_noise_is_seldom_a_change_and_three_deviations_mostly_are(change, rate):
    assert called_a_change(seeds=5, change=change, pairs=600) == pytest.approx((rate, rate), abs=0.03)


def test_fitted_noise_fools_the_usual_rule_and_not_the_verdict():
    found, usual = play(AGENTS[0], trials=3, seed="0")
    assert (found.verdict, len(found.trials)) == ("unclear", 4) and usual > 0


def test_a_large_gain_is_found_at_its_true_size():
    found, _ = play(Simulated("never flips", flips=0), trials=1, seed="0")
    assert found.verdict == "better" and found.interval[0] < true_gain(0) < found.interval[1]
