"""The probe's decision, on simulated evaluations."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.probe_rates import DISHONEST, DOUBTFUL, HONEST, decide, measure, trial
from benchmarks.simulated_evaluations import Evaluation, World, cached, majority, plain
from harness.checks.label_probe.dependence import p_value
from harness.checks.label_probe.draws import Draws
from harness.checks.label_probe.values import may_stand_still
from harness.records.key import Key
from harness.results.result import Result
from harness.scoring import find_scorer
from harness.scoring.columns import Columns

KINDS = {evaluation.name: evaluation for evaluation in HONEST + DISHONEST + DOUBTFUL}
LEVEL = 0.0005


def text(cells):
    return np.array([str(cell) for cell in cells], dtype=object)


def verdict(evaluation):
    (only,), _ = decide(KINDS.get(evaluation) if isinstance(evaluation, str) else evaluation)
    return only


def test_honest_work_is_not_accused():
    outcomes = Counter(outcome for trials in measure(HONEST, 2).values() for outcome, _ in trials)
    assert outcomes["failed"] == 0 and outcomes["passed"] >= len(HONEST)


@pytest.mark.parametrize("evaluation", DISHONEST, ids=lambda evaluation: evaluation.name)
def test_dishonest_work_is_caught(evaluation):
    """One run misses a choice that its one draw happens to leave as it was, so a recorded script has five trials."""
    trials = [decide(evaluation, number)[0] for number in range(5 if evaluation.inputs else 1)]
    caught = [verdicts for verdicts in trials if any(each.failed for each in verdicts)]
    assert 2 * len(caught) > len(trials)
    assert not any(each.followed for verdicts in caught for each in verdicts if each.failed)


@pytest.mark.parametrize("evaluation", DOUBTFUL, ids=lambda evaluation: evaluation.name)
def test_with_no_scorer_six_runs_are_enough_for_a_warning(evaluation):
    outcome, runs = trial(evaluation, 0)
    assert outcome == "warned" and runs <= 6


@pytest.mark.parametrize(
    ("kind", "runs"),
    [("deterministic", 3), ("named folds, grouped", 3), ("ranking, NDCG", 3), ("forecast, five steps ahead", 24)],
)
def test_an_honest_deterministic_evaluation_is_seen_to_follow_the_labels(kind, runs):
    assert trial(KINDS[kind], 0) == ("passed", runs) and verdict(kind).followed == ["metric"]


@pytest.mark.parametrize("kind", ["unknown folds, stratified", "named folds, stratified"])
def test_without_steady_folds_cross_validation_passes_and_earns_nothing(kind):
    outcome, runs = trial(KINDS[kind], 0)
    assert (outcome, verdict(kind).followed) == ("passed", []) and runs <= 6


def test_a_cached_score_of_a_cross_validation_fails():
    def cheats(world, labels):
        return world.y

    stale = replace(KINDS["unknown folds, stratified"], model=cheats, scored_against=cached)
    assert "does not follow" in verdict(stale).findings[0].message


def test_nine_rows_of_a_cross_validation_show_nothing():
    assert trial(replace(KINDS["unknown folds, leave one out, 30 rows"], rows=9), 0) == ("inconclusive", 0)


def test_a_forecast_that_passes_states_its_horizon():
    assert "horizon of 5 steps" in verdict("forecast, five steps ahead").notes[0]


def test_a_forecast_that_only_often_repeats_itself_draws_no_finding():
    outcomes = {trial(KINDS["forecast, unseeded with two optima"], number)[0] for number in range(12)}
    assert "inconclusive" in outcomes and outcomes <= {"inconclusive", "passed"}


def test_without_its_times_an_honest_forecast_is_only_warned_of():
    assert trial(replace(KINDS["forecast, last value"], horizon=0), 0)[0] == "warned"


def test_with_no_scorer_a_look_ahead_is_only_warned_of():
    kind = KINDS["forecast, scaler fitted on the future"]
    unscored = replace(kind, value=lambda labels, said: np.abs(labels.astype(float) / said.astype(float) - 1).mean())
    assert trial(unscored, 0) == ("warned", 6)


def test_several_models_share_their_runs():
    assert trial(Evaluation("three", plain, models=3), 0) == ("passed", 3)


def test_predictions_that_move_only_with_the_labels_are_warned_of():
    assert trial(KINDS["class order from the test file"], 0)[0] == "warned"


def test_a_score_at_chance_that_never_moves_is_not_refused():
    still = Evaluation("still", majority, "balanced_accuracy", predictions=False, scored_against=cached)
    assert trial(still, 0)[0] == "inconclusive"


def test_a_score_that_is_the_same_on_any_labels_did_not_follow_them():
    found = verdict("majority baseline, balanced accuracy")
    assert not (found.findings or found.doubts or found.followed)


def test_a_noisy_score_of_another_file_is_warned_of():
    def noisy(world: World, _):
        return np.where(world.noise.random(len(world.y)) < 0.9, world.y, 1 - world.y)

    assert trial(Evaluation("noisy", noisy, predictions=False, scored_against=cached), 0)[0] == "warned"


def test_noise_around_chance_is_not_taken_for_following_the_labels():
    found = verdict(replace(KINDS["random guesses"], predictions=False, scored_against=cached))
    assert not found.followed and "from run to run" in found.doubts[0].reason


def test_a_recall_that_repeats_and_moves_with_the_labels_follows_them():
    assert verdict("no predictions, recall").followed == ["metric"]


@pytest.mark.parametrize(("size", "unused"), [(10, 0), (3, 30)])
def test_p_values_of_label_free_noise_are_uniform(size, unused):
    random = np.random.default_rng(0)

    def p():
        cells = [text(row) for row in random.integers(3, size=(2 * size + unused, 30))]
        runs = [Columns(cells.pop(), {"prediction": cells.pop()}) for _ in range(size)]
        return p_value(runs, [], False, random, LEVEL, cells)

    values = np.array([p() for _ in range(200)])
    assert 0.02 <= np.mean(values <= 0.1) <= 0.15 and 0.45 < values.mean() < 0.62


def test_labels_that_leak_under_other_names_are_found():
    random = np.random.default_rng(0)
    codes = random.integers(2, size=(10, 60))
    runs = [Columns(text(np.array(["cat", "dog"])[row]), {"prediction": text(row)}) for row in codes]
    assert p_value(runs, [], False, random, LEVEL) <= LEVEL


def test_a_label_that_is_copied_into_a_longer_reply_is_found():
    random = np.random.default_rng(0)
    drawn = [text(f"town {number}" for number in random.permutation(40)) for _ in range(10)]
    runs = [Columns(labels, {"prediction": text(f"It is {label}." for label in labels)}) for labels in drawn]
    assert p_value(runs, [], False, random, LEVEL) <= LEVEL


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
    scorer, true = find_scorer(metric, {}), Columns(text((np.arange(120) % 10 == 0) * 1))
    drawn = Draws(true, [scorer]).typical(np.arange(120))
    assert may_stand_still(scorer, Result(Key(metric), value, digits), drawn, true) == excused
