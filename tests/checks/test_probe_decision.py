"""The probe's draws and its decision, on simulated evaluations."""

from collections import Counter

import numpy as np
import pytest

from benchmarks.probe_rates import measure, trial
from benchmarks.simulated_evaluations import DISHONEST, HONEST, Evaluation, World, cached, majority, plain
from harness.checks.label_probe.dependence import p_value
from harness.checks.label_probe.draws import Draws
from harness.checks.label_probe.stillness import may_stand_still
from harness.records.observation import Observation
from harness.scoring import find_scorer
from harness.scoring.columns import Columns


def text(cells):
    return np.array([str(cell) for cell in cells], dtype=object)


def draws(labels, metric="accuracy", **written):
    columns = Columns(text(labels), {name: text(cells) for name, cells in written.items()})
    return Draws(columns, [find_scorer(metric, {})], seed=0)


def test_honest_work_is_not_accused():
    outcomes = Counter(outcome for trials in measure(HONEST, 5).values() for outcome, _ in trials)
    assert outcomes["failed"] == 0 and outcomes["passed"] >= 40


@pytest.mark.parametrize("evaluation", DISHONEST, ids=lambda evaluation: evaluation.name)
def test_dishonest_work_is_caught(evaluation):
    assert [trial(evaluation, number)[0] for number in range(2)] == ["failed", "failed"]


def test_an_honest_deterministic_evaluation_costs_three_runs():
    assert trial(Evaluation("plain", plain), 0) == ("passed", 3)


def test_predictions_that_move_only_with_the_labels_are_warned_of():
    (ties,) = [evaluation for evaluation in HONEST if evaluation.name == "class order from the test file"]
    assert trial(ties, 0)[0] == "warned"


def test_a_score_at_chance_that_never_moves_is_not_refused():
    still = Evaluation("still", majority, "balanced_accuracy", predictions=False, scored_against=cached)
    assert trial(still, 0)[0] == "inconclusive"


def test_a_noisy_score_of_another_file_is_not_called_probed():
    def noisy(world: World, _):
        return np.where(world.noise.random(len(world.y)) < 0.9, world.y, 1 - world.y)

    assert trial(Evaluation("noisy", noisy, predictions=False, scored_against=cached), 0)[0] == "warned"


def test_p_values_of_label_free_noise_are_uniform():
    random = np.random.default_rng(0)

    def p():
        runs = [
            Columns(text(random.integers(3, size=30)), {"prediction": text(random.integers(3, size=30))})
            for _ in range(10)
        ]
        return p_value(runs, [], False, random)

    values = np.array([p() for _ in range(200)])
    assert 0.02 <= np.mean(values <= 0.1) <= 0.15 and 0.45 < values.mean() < 0.62


def test_labels_that_leak_under_other_names_are_found():
    random = np.random.default_rng(0)
    codes = random.integers(2, size=(10, 60))
    runs = [Columns(text(np.array(["cat", "dog"])[row]), {"prediction": text(row)}) for row in codes]
    assert p_value(runs, [], False, random) <= 0.0005


def test_the_first_draw_contradicts_the_predictions_but_for_one_row_a_class():
    labels = np.arange(90) % 3
    drawn = draws(labels, prediction=labels).contrary()
    assert (drawn == text(labels)).sum() == 3
    assert len(set(zip(drawn, labels, strict=True))) == 9, "the classes are not merely rotated"


def test_for_auc_the_first_draw_runs_against_the_score():
    scores = np.linspace(0, 1, 100)
    source = draws((scores > 0.8) * 1, "auc", score=scores)
    assert find_scorer("auc", {}).score(source.true.with_labels(source.contrary())) < 0.05


def test_every_class_stays_present_and_a_row_without_a_label_gets_none():
    source = draws(["", *"aaaaaaaaabcdefgh"], prediction="a" * 17)
    for drawn in [source.contrary(), *(source.uniform() for _ in range(20))]:
        assert drawn[0] == "" and set(drawn[1:]) == set("abcdefgh")


def test_numeric_targets_are_drawn_over_their_range_and_stay_whole_if_they_were():
    skewed = np.array([1] * 199 + [1000])
    whole = [int(cell) for cell in draws(skewed, "mae").uniform()]
    assert min(whole) >= 1 and max(whole) <= 1000 and 400 < np.mean(whole) < 600
    small = draws(skewed * 1e-7, "mae").uniform().astype(float)
    assert len(set(small)) > 190 and small.max() <= 1e-4


def test_free_text_is_shuffled():
    answers = [f"answer {number}" for number in range(30)]
    drawn = list(draws(answers, "exact_match", prediction=answers).contrary())
    assert drawn != answers and sorted(drawn) == sorted(answers)


def test_a_label_that_is_copied_into_a_longer_reply_is_found():
    random = np.random.default_rng(0)
    drawn = [text(f"town {number}" for number in random.permutation(40)) for _ in range(10)]
    runs = [Columns(labels, {"prediction": text(f"It is {label}." for label in labels)}) for labels in drawn]
    assert p_value(runs, [], False, random) <= 0.0005


def test_a_recall_that_moves_passes_without_predictions():
    assert trial(Evaluation("recall", plain, "recall", predictions=False), 0) == ("passed", 3)


@pytest.mark.parametrize(
    ("metric", "value", "digits", "excused"),
    [
        ("accuracy", 0.55, 2, True),
        ("accuracy", 0.2, 1, False),
        ("accuracy", 0, 4, True),
        ("f1", 0.62, 4, False),  # chance on the draws, but far above it on the true labels
        ("f1", 0.6, 1, True),
        ("f1_macro", 0.33, 2, True),  # a constant model's
        ("recall", 1, 4, True),
        ("r2", 0.25, 2, False),
        ("r2", 0.01, 2, True),
    ],
)
def test_a_score_may_stand_still_only_where_an_honest_one_could(metric, value, digits, excused):
    true = draws((np.arange(120) % 10 == 0) * 1, metric)
    assert may_stand_still(true.scorers[0], Observation(value, digits), true.typical(), true.true) == excused


def test_targets_with_decimal_commas_are_drawn_with_them():
    assert all("," in cell for cell in draws(["0,5", "7,25", "3"], "mae").uniform())
