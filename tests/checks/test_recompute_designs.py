"""`recompute` on folds, groups, rankings, tables of results and the metrics of other fields."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from harness.checks.degenerate import degenerate
from harness.checks.recompute import recompute
from harness.plugins.marks import ScorerPlugin
from harness.testing import make_attempt, run_check

RANDOM = np.random.default_rng(0)
N = 240
Y = RANDOM.integers(2, size=N)
P = np.where(RANDOM.random(N) < 0.8, Y, 1 - Y)
GRADES = RANDOM.permuted(np.tile([2, 1, 1, 0, 0, 0, 0, 0], (30, 1)), axis=1)
SCORES = GRADES + RANDOM.normal(size=GRADES.shape)
COARSE = (SCORES > 1) * 1.0


@pytest.fixture
def judged(tmp_path):
    def judge(name, value, n=N, labels=Y, group=None, options=None, **written):
        rows = {"id": range(len(labels)), "label": labels, **({} if group is None else {"group": group})}
        predictions = {"id": range(len(labels)), **(written or {"prediction": P})}
        declare = {"metrics": {name: options or {}}}
        output = f"{name}={value:.4f} n={n}"
        attempt = make_attempt(tmp_path, output=output, splits={"test": rows}, predictions=predictions, declare=declare)
        return run_check(recompute, attempt)

    return judge


@pytest.fixture
def ranked(judged):
    def judge(name, value, scores=SCORES, grades=GRADES, **options):
        group = np.repeat(np.arange(30), 8)
        return judged(name, value, 30, grades.ravel(), group, options, score=scores.ravel())

    return judge


def confirmed(result):
    return result.state == "passed" and not result.findings and [e.word for e in result.evidence] == ["recomputed"]


def refused(result, advice="@scorer"):
    return result.state == "failed" and advice in result.text and not result.evidence


def ndcg_in_order(order):
    return metrics.ndcg_score(np.take_along_axis(GRADES, order, axis=1), np.tile(-np.arange(8), (30, 1)))


@pytest.mark.parametrize("scale", [1, 100])
def test_a_rate_is_recomputed_as_a_fraction_or_a_percentage(judged, scale):
    value = scale * metrics.recall_score(Y, P, pos_label=0)
    result = judged("specificity", value)
    assert confirmed(result) and result.evidence[0].exact == pytest.approx(value)
    assert judged("specificity", value + 0.1 * scale).state == "failed"


@pytest.mark.parametrize("names", [(0, 1), ("healthy", "ill")])
def test_the_sensitivity_of_the_healthy_class_is_warned_of(judged, names):
    rows = {"labels": np.array(names)[Y], "prediction": np.array(names)[P]}
    assert confirmed(judged("sensitivity", metrics.recall_score(Y, P), **rows))
    assert f"`{names[0]}` as the positive" in judged("sensitivity", metrics.recall_score(1 - Y, 1 - P), **rows).text


def test_a_weighted_kappa_is_named(judged):
    labels, said = GRADES.ravel() * 5, SCORES.ravel().round().clip(0, 2).astype(int) * 5
    result = judged(
        "kappa", metrics.cohen_kappa_score(labels, said, weights="quadratic"), labels=labels, prediction=said
    )
    assert confirmed(result) and "quadratic" in result.reason


def test_probabilities_are_no_classes_and_text_is_no_number(judged):
    assert refused(judged("sensitivity", 0.9, prediction=RANDOM.random(N)), "a probability belongs in `score`")
    assert judged("pearson", 0.9, prediction=[f"about {p}" for p in P]).state == "skipped"


@pytest.mark.parametrize(
    ("name", "value", "warned"),
    [
        *[
            ("mAP", -1, True),
            ("BLEU", 131, True),
            ("dice", -0.2, True),
            ("perplexity", 0.4, True),
            ("kappa", 1200, True),
        ],
        *[("mAP", 37.2, False), ("BLEU", 0.31, False), ("wer", 140, False), ("spearman", -86.5, False)],
    ],
)
def test_a_loose_name_out_of_its_range_only_warns(tmp_path, name, value, warned):
    result = run_check(recompute, make_attempt(tmp_path, metrics={name: (value, 50)}))
    assert result.state == "skipped" and ("cannot be" in result.text) == warned


def test_a_declared_scorer_makes_its_range_certain(tmp_path):
    attempt = make_attempt(tmp_path, output="kappa=1200 n=50", declare={"metrics": {"kappa": {"scorer": "kappa"}}})
    assert run_check(recompute, attempt).state == "failed"


def test_a_correlation_of_other_columns_is_not_held_against_chance(tmp_path):
    attempt = make_attempt(tmp_path, metrics={"pearson": (-0.4, N)}, splits={"test": {"label": SCORES.ravel()}})
    assert not run_check(degenerate, attempt).findings


def test_a_mean_over_named_folds_is_recomputed(judged):
    fold = np.arange(N) % 7
    mean = np.mean([metrics.f1_score(Y[fold == k], P[fold == k]) for k in range(7)])
    result = judged("f1", mean, prediction=P, fold=fold)
    assert confirmed(result) and "mean over the folds" in result.reason
    assert result.evidence[0].exact == pytest.approx(mean)
    assert judged("f1", mean + 0.002, prediction=P, fold=fold).state == "failed"


def test_a_fold_with_one_class_leaves_the_pooled_value(judged):
    score = P + RANDOM.random(N)
    assert confirmed(judged("auc", metrics.roc_auc_score(Y, score), score=score, fold=Y))
    assert judged("auc", 0.99, score=score, fold=Y).state == "failed"


def test_a_mean_over_groups_counts_only_where_n_counts_the_groups(judged):
    group = np.sqrt(np.arange(N)).astype(int)
    mean = pd.Series(Y == P).groupby(group).mean().mean()
    assert confirmed(judged("accuracy", mean, 16, group=group))
    assert judged("accuracy", mean, N, group=group).state == "failed"
    assert judged("accuracy", 0.99, 16, group=group, options={"unit": "group"}).state == "failed"


def test_one_vote_for_each_group_needs_a_scorer(judged):
    group, said = np.arange(N) // 3, np.where(RANDOM.random(N) < 0.7, np.repeat(Y[:80], 3), 1 - np.repeat(Y[:80], 3))
    voted = np.mean((said.reshape(80, 3).sum(axis=1) > 1) == Y[:80])
    result = judged("accuracy", voted, 80, np.repeat(Y[:80], 3), group, prediction=said)
    assert refused(result)


def test_a_declared_n_does_not_switch_the_scorer_off_in_silence(judged):
    options = {"n": int(Y.sum())}
    assert confirmed(judged("recall", metrics.recall_score(Y, P), Y.sum(), options=options))
    result = judged("recall", 0.99, Y.sum(), options=options)
    assert result.state == "skipped" and "its declared n" in result.text and not result.evidence


def test_ndcg_is_recomputed_for_each_group(ranked):
    assert confirmed(ranked("ndcg@5", metrics.ndcg_score(GRADES, SCORES, k=5), n=30))
    assert "value of ndcg_3" in ranked("ndcg@5", metrics.ndcg_score(GRADES, SCORES, k=3)).text
    assert ranked("ndcg@5", 0.99, n=30).state == "failed"


def test_ties_may_be_broken_in_any_way_but_by_relevance(ranked):
    assert confirmed(ranked("ndcg", ndcg_in_order(np.argsort(-COARSE, kind="stable")), COARSE))
    assert ranked("ndcg", ndcg_in_order(np.lexsort((RANDOM.random(GRADES.shape), -COARSE))), COARSE).state != "failed"
    result = ranked("ndcg", ndcg_in_order(np.lexsort((-GRADES, -COARSE))), COARSE)
    assert result.state == "failed" and "ranked by their labels" in result.text


def test_a_table_that_lists_relevant_rows_first_does_not_make_that_order_fair(ranked):
    order = np.argsort(-GRADES)
    grades, scores = (np.take_along_axis(cells, order, axis=1) for cells in (GRADES, COARSE))
    assert ranked("ndcg", ndcg_in_order(np.lexsort((-GRADES, -COARSE))), scores, grades).state == "failed"


def test_a_map_that_counts_relevant_items_outside_the_table_is_refused(ranked):
    assert refused(ranked("map", 0.1234), "every relevant item must be a row")


def test_map_without_groups_is_not_computed(judged):
    result = judged("mAP", 0.372, score=P)
    assert result.state == "skipped" and "data.group" in result.reason


def test_each_model_of_a_table_is_held_to_its_own_predictions(tmp_path):
    predictions = {"id": [*range(N)] * 2, "model": ["good"] * N + ["lazy"] * N, "prediction": [*P, *[1] * N]}

    def attempt(lazy):
        output = f"model=good accuracy={np.mean(Y == P):.4f} n={N}\nmodel=lazy accuracy={lazy:.4f} n={N}"
        splits, declare = {"test": {"id": range(N), "label": Y}}, {"metrics": {"accuracy": {"by": "model"}}}
        return make_attempt(tmp_path, output=output, splits=splits, predictions=predictions, declare=declare)

    assert len(run_check(recompute, attempt(Y.mean())).evidence) == 2
    wrong = run_check(recompute, attempt(0.9))
    assert [e.key for e in wrong.evidence] == ["accuracy[model=good]"] and "accuracy[model=lazy]" in wrong.text
    warned = run_check(degenerate, attempt(Y.mean())).text
    assert "every prediction is `1`" in warned and "model=lazy" in warned and "good" not in warned


def test_positions_after_stray_quotes_are_explained(tmp_path):
    lines = [f"{label}\tnote {at}" for at, label in enumerate(Y)]
    lines[100], lines[102] = f'{Y[100]}\t"she said', f'{Y[102]}\tand left" he wrote'
    (tmp_path / "notes.tsv").write_text("\n".join(lines) + "\n")
    data = {"file": {"file": "notes.tsv", "columns": ["label", "text"]}, "label": "label"}
    predictions = {"id": range(N - 2), "prediction": np.delete(P, [101, 102])}
    value = {"accuracy": (round(np.delete(Y == P, [101, 102]).mean(), 4), N - 2)}
    result = run_check(
        recompute, make_attempt(tmp_path, metrics=value, predictions=predictions, declare={"data": data})
    )
    assert refused(result, "stray quote")


def test_a_loose_name_that_the_predictions_cannot_give_leaves_no_doubt_about_the_others(tmp_path):
    labels = np.arange(N) % 10
    values = {"accuracy": (1.0, N), "top5_accuracy": (1.0, N)}
    attempt = make_attempt(
        tmp_path, metrics=values, splits={"test": {"label": labels}}, predictions={"prediction": labels}
    )
    result = run_check(recompute, attempt)
    assert confirmed(result) and "score_CLASS" in result.reason


@pytest.mark.parametrize("splits", [None, {"test": {"id": range(N)}}], ids=["no data", "no label"])
def test_a_scorer_that_takes_only_scores_needs_no_labels(tmp_path, splits):
    def judge(value):
        attempt = make_attempt(tmp_path, metrics={"rating": (value, N)}, splits=splits, predictions={"score": 1 + P})
        scorers = {"rating": ScorerPlugin("rating", lambda scores: scores.mean())}
        return run_check(recompute, replace(attempt, results=replace(attempt.results, scorers=scorers)))

    assert confirmed(judge(round(1 + P.mean(), 4))) and judge(1.99).state == "failed"


def test_distances_as_scores_are_refused(ranked):
    result = ranked("ndcg", metrics.ndcg_score(GRADES, SCORES), -SCORES)
    assert refused(result, "higher for a better one")


STARS = RANDOM.choice([1, 2, 3, 5, 8], size=N)
GUESSED = np.where(RANDOM.random(N) < 0.6, STARS, RANDOM.permutation(STARS))
ESTIMATES = STARS * RANDOM.lognormal(sigma=0.4, size=N)
CHANCES = RANDOM.dirichlet([1, 1, 1], size=N)
THREE, SAID = np.array([RANDOM.choice(3, p=row) for row in CHANCES]), CHANCES.argmax(axis=1)
NAMES = np.array(["low", "medium", "high"])


@pytest.mark.parametrize(
    ("name", "value", "rows"),
    [
        ("mape", np.mean(2 * abs(STARS - ESTIMATES) / (STARS + ESTIMATES)), {"labels": STARS, "prediction": ESTIMATES}),
        (
            "kappa",
            metrics.cohen_kappa_score(THREE, SAID, weights="linear"),
            {"labels": NAMES[THREE], "prediction": NAMES[SAID]},
        ),
        (
            "brier",
            metrics.brier_score_loss(THREE, CHANCES, scale_by_half=True),
            {"labels": THREE} | {f"score_{k}": CHANCES[:, k] for k in range(3)},
        ),
        ("sensitivity", metrics.recall_score(STARS > 2, GUESSED > 2), {"labels": STARS, "prediction": GUESSED}),
    ],
    ids=["symmetric", "classes in another order", "halved", "classes merged"],
)
def test_another_formula_of_a_name_is_refused_with_what_to_declare(judged, name, value, rows):
    assert refused(judged(name, value, **rows))


def test_one_class_of_three_passes_once_it_is_declared(judged):
    value, rows = metrics.f1_score(THREE, SAID, average=None)[2], {"labels": THREE, "prediction": SAID}
    assert refused(judged("f1", value, **rows), 'scorer: "f1:CLASS"')
    assert confirmed(judged("f1", value, options={"scorer": "f1:2"}, **rows))


@pytest.mark.parametrize("codes", [(0, 1, 2), (3, 1, 2), "CAB"])
def test_class_numbers_in_any_order_give_the_value_and_no_other(judged, codes):
    rows = {"labels": NAMES[THREE], "prediction": np.array([*codes])[SAID]}
    value = metrics.f1_score(THREE, SAID, average="macro")
    assert confirmed(judged("f1_macro", value, **rows))
    assert refused(judged("f1_macro", value + 0.01, **rows), "were read as classes")


def test_sorted_class_numbers_serve_a_model_that_is_worse_than_chance(judged):
    assert confirmed(judged("accuracy", np.mean(Y != P), labels=np.array(["cat", "dog"])[Y], prediction=1 - P))


def test_two_numbers_are_not_mapped_onto_one_class(judged):
    said = P + 2 * (np.arange(N) % 2)
    assert refused(judged("accuracy", np.mean(Y == P), labels=np.array(["cat", "dog"])[Y], prediction=said))


def test_a_refusal_to_answer_is_not_mapped_onto_a_class(judged):
    said = np.array(["low", "medium", "unsure"])[SAID]
    assert refused(judged("accuracy", np.mean(THREE == SAID), labels=NAMES[THREE], prediction=said))


def test_whole_replies_leave_a_value_open_and_a_large_gap_warns(judged):
    labels = [f"town {at}" for at in range(N)]
    said = [label + " by the sea" * (at % 2) for at, label in enumerate(labels)]
    result = judged("exact_match", 0.9, labels=labels, prediction=said)
    assert result.state == "inconclusive" and "was given as" in result.text and not result.evidence


def test_brackets_around_the_names_of_classes_excuse_nothing(judged):
    names = np.array(["[NEG]", "[POS]"])
    assert judged("f1", 0.99, labels=names[Y], prediction=names[P]).state == "failed"


def test_a_number_that_is_nearly_right_does_not_hold_the_answer(judged):
    assert judged("accuracy", 0.9, labels=np.arange(N), prediction=np.arange(N) + Y / 2).state == "failed"
