"""The harness's own metrics, against scikit-learn called as a script would call it."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from harness.errors import HarnessError
from harness.plugins.marks import ScorerPlugin
from harness.scoring import BadPredictions, Unscorable, find_scorer, known_scorers
from harness.scoring.columns import Columns


def frame(labels, predictions=None, **scores):
    columns = {"label": labels, **({} if predictions is None else {"prediction": predictions}), **scores}
    return pd.DataFrame({name: [str(cell) for cell in cells] for name, cells in columns.items()})


def scorer(name):
    return find_scorer(name, {})


def classified(classes, n=90, seed=0):
    """Labels, predictions and probabilities of a middling model."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(n) % (classes + 1) % classes)
    odds = np.exp(rng.normal(size=(n, classes)) + np.eye(classes)[labels])
    return labels, odds.argmax(axis=1), odds / odds.sum(axis=1, keepdims=True)


def by_class(probabilities):
    return {f"score_{number}": column for number, column in enumerate(probabilities.T)}


Y, P, S = classified(3)
Y2, P2, S2 = classified(2)
T = np.random.default_rng(1).normal(50, 10, size=(2, 90))
THREE, TWO, NUMERIC = frame(Y, P, **by_class(S)), frame(Y2, P2, score=S2[:, 1]), frame(T[0], T[1])


@pytest.mark.parametrize(
    ("name", "rows", "expected"),
    [
        ("acc", THREE, metrics.accuracy_score(Y, P)),
        ("100*accuracy", THREE, 100 * metrics.accuracy_score(Y, P)),
        ("EM", THREE, metrics.accuracy_score(Y, P)),
        ("Balanced Accuracy", THREE, metrics.balanced_accuracy_score(Y, P)),
        ("macro-F1", THREE, metrics.f1_score(Y, P, average="macro")),
        ("precision_weighted", THREE, metrics.precision_score(Y, P, average="weighted")),
        ("micro recall", THREE, metrics.recall_score(Y, P, average="micro")),
        ("recall:2", THREE, metrics.recall_score(Y == 2, P == 2)),
        ("matthews_correlation", THREE, metrics.matthews_corrcoef(Y, P)),
        ("roc_auc_macro", THREE, metrics.roc_auc_score(Y, S, multi_class="ovr")),
        ("log_loss", THREE, metrics.log_loss(Y, S)),
        ("eval_f1", TWO, metrics.f1_score(Y2, P2)),
        ("precision:0", TWO, metrics.precision_score(Y2, P2, pos_label=0)),
        ("AUROC", TWO, metrics.roc_auc_score(Y2, S2[:, 1])),
        ("auprc", TWO, metrics.average_precision_score(Y2, S2[:, 1])),
        ("logloss", TWO, metrics.log_loss(Y2, S2)),
        ("auc", frame(Y2, S2[:, 1]), metrics.roc_auc_score(Y2, S2[:, 1])),
        ("auc", frame(Y2, score_0=S2[:, 0]), metrics.roc_auc_score(Y2, S2[:, 1])),
        ("mean_absolute_error", NUMERIC, metrics.mean_absolute_error(*T)),
        ("MSE", NUMERIC, metrics.mean_squared_error(*T)),
        ("rmse", NUMERIC, metrics.mean_squared_error(*T) ** 0.5),
        ("Sensitivity", TWO, metrics.recall_score(Y2, P2)),
        ("specificity", TWO, metrics.recall_score(Y2, P2, pos_label=0)),
        ("FPR", TWO, 1 - metrics.recall_score(Y2, P2, pos_label=0)),
        ("false negative rate", TWO, 1 - metrics.recall_score(Y2, P2)),
        ("PPV", TWO, metrics.precision_score(Y2, P2)),
        ("Neg Pred Value", TWO, metrics.precision_score(Y2, P2, pos_label=0)),
        ("specificity_macro", THREE, np.mean([metrics.recall_score(c != Y, c != P) for c in range(3)])),
        ("Kappa", THREE, metrics.cohen_kappa_score(Y, P)),
        ("brier_score", TWO, metrics.brier_score_loss(Y2, S2[:, 1])),
        ("brier", THREE, np.square(S - np.eye(3)[Y]).sum(axis=1).mean()),
        ("top2_accuracy", THREE, metrics.top_k_accuracy_score(Y, S, k=2)),
        ("MAPE", NUMERIC, metrics.mean_absolute_percentage_error(*T)),
        ("pearson_r", NUMERIC, stats.pearsonr(*T)[0]),
        ("eval_spearmanr", NUMERIC, stats.spearmanr(*T)[0]),
        ("R²", NUMERIC, metrics.r2_score(*T)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_usual_spelling_gives_scikit_learns_value(name, rows, expected):
    assert scorer(name).score(rows) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("name", ["bleu", "latency", "val_loss", "accuracy:cat", "mcc_macro", "f1:"])
def test_an_unknown_name_has_no_scorer(name):
    assert scorer(name) is None


RATES = {  # each is a library's function, and whether it is about the other classes and counts their misses
    "precision": (metrics.precision_score, False, False),
    "positive_predictive_value": (metrics.precision_score, False, False),
    "negative_predictive_value": (metrics.precision_score, True, False),
    "recall": (metrics.recall_score, False, False),
    "sensitivity": (metrics.recall_score, False, False),
    "specificity": (metrics.recall_score, True, False),
    "false_negative_rate": (metrics.recall_score, False, True),
    "false_positive_rate": (metrics.recall_score, True, True),
    "f1": (metrics.f1_score, False, False),
}
PLAIN = {
    "accuracy": metrics.accuracy_score,
    "exact_match": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "mcc": metrics.matthews_corrcoef,
    "mae": metrics.mean_absolute_error,
    "mse": metrics.mean_squared_error,
    "rmse": metrics.root_mean_squared_error,
    "r2": metrics.r2_score,
    "mape": metrics.mean_absolute_percentage_error,
    "pearson": lambda y, p: stats.pearsonr(y, p)[0],
    "spearman": lambda y, p: stats.spearmanr(y, p)[0],
}


def by_library(base, variant, y, p, scores):
    """A variant's value by scikit-learn or SciPy. The classes are numbered from 1."""
    hot = y[:, None] == np.arange(1, scores.shape[1] + 1)
    if base in PLAIN:
        return PLAIN[base](y, p)
    if base == "cohen_kappa":
        return metrics.cohen_kappa_score(y, p, weights=variant.weights or None)
    if base == "log_loss":
        return metrics.log_loss(np.ones(len(y)), scores[hot], labels=[0, 1])
    if base == "brier":
        return metrics.brier_score_loss(hot.ravel(), scores.ravel()) * (scores.shape[1] if variant.summed else 1)
    if base == "top_k_accuracy":
        return metrics.top_k_accuracy_score(y, scores, k=variant.top)
    if variant.average == "ovo":
        scores = scores.clip(1e-300)
        return metrics.roc_auc_score(y, scores / scores.sum(axis=1, keepdims=True), multi_class="ovo")
    if base not in RATES:
        function, own = getattr(metrics, f"{base}_score"), int(variant.positive or 1) - 1
        return (
            function(hot, scores, average=variant.average) if variant.average else function(hot[:, own], scores[:, own])
        )
    function, of_others, misses = RATES[base]
    classes = [int(variant.positive)] if variant.positive else np.unique(y if variant.labelled_only else [y, p])
    real, said = ((side[:, None] == classes) != of_others for side in (y, p))
    pairs = [(real.ravel(), said.ravel())] if variant.average == "micro" else zip(real.T, said.T, strict=True)
    rates = [function(truth, guess != misses, zero_division=variant.undefined) for truth, guess in pairs]
    return np.average(rates, weights=(y[:, None] == classes).sum(axis=0) if variant.average == "weighted" else None)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("classes", "seed", "decimals"), [(2, 0, 1), (2, 1, 8), (3, 2, 1), (4, 3, 8)])
def test_a_resample_scores_as_the_library_scores_those_rows(classes, seed, decimals):
    labels, predictions, probabilities = classified(classes, 60, seed)
    predictions[:3] = 8
    rows = frame(
        labels + 1, predictions + 1, **{f"score_{c + 1}": p for c, p in enumerate(probabilities.round(decimals).T)}
    )
    drawn = np.random.default_rng(seed).integers(60, size=60)
    columns, resample = (
        Columns.of(rows),
        (labels[drawn] + 1, predictions[drawn] + 1, probabilities.round(decimals)[drawn]),
    )
    for found in map(scorer, known_scorers()):
        if not found.reads_groups and (classes, found.base) != (2, "top_k_accuracy"):
            for each in (each for each in found.variants(columns) if each.scale == 1):
                assert each.resampler(columns)(drawn) == pytest.approx(
                    by_library(each.base, each.variant, *resample)
                ), each


def test_a_resample_without_a_class_has_no_auc():
    with pytest.raises(Unscorable):
        scorer("auc").resampler(TWO)(np.flatnonzero(Y2 == 1))


def test_one_equals_its_float_spelling_and_other_text_stays_text():
    assert scorer("accuracy").score(frame([1, 0, "007", "None"], [1.0, 0.0, "7", "NA"])) == 0.5


def test_the_positive_class_is_not_guessed():
    rows = frame(["cat", "cat", "cat", "dog"], ["cat", "cat", "dog", "dog"])
    with pytest.raises(Unscorable, match="precision:CLASS"):
        scorer("precision").score(rows)
    assert scorer("precision").fitting(rows, 0.5, 4).variant.positive == "dog"
    assert scorer("precision:cat").fitting(rows, 0.5, 4) is None


def test_the_average_is_not_guessed():
    with pytest.raises(Unscorable, match="f1_macro"):
        scorer("f1").score(THREE)
    assert scorer("f1").fitting(THREE, metrics.f1_score(Y, P, average="weighted"), 8).variant.average == "weighted"


def test_the_predictions_show_which_class_a_score_is_about():
    names = np.array(["ham", "spam"])
    for column in (0, 1):
        rows = frame(names[Y2], names[P2], score=S2[:, column])
        assert scorer("auc").score(rows) == pytest.approx(metrics.roc_auc_score(Y2, S2[:, 1]))


def test_a_score_may_be_the_confidence_in_the_predicted_class():
    rows = frame(Y2, P2, score=S2.max(axis=1))
    assert "confidence" in scorer("auc").fitting(rows, metrics.roc_auc_score(Y2, S2[:, 1]), 8).variant.wording


def test_predictions_that_were_rounded_for_their_file_still_fit():
    rows, true = frame(T[0], T[1].round(1)), metrics.mean_squared_error(*T)
    assert scorer("mse").fitting(rows, true, 6)
    assert scorer("mse").fitting(rows, true * 1.02, 6) is None
    assert scorer("log_loss").fitting(frame(Y, P, **by_class(S.round(2))), metrics.log_loss(Y, S), 6)


def test_what_is_lacking_is_named():
    with pytest.raises(Unscorable, match="`score` column"):
        scorer("auc").score(frame(Y2, P2))
    with pytest.raises(Unscorable, match="for each class"):
        scorer("log_loss").score(THREE.drop(columns="score_2"))
    with pytest.raises(BadPredictions, match="1 of 2 rows"):
        scorer("mae").score(frame([1, 2], [1, "nan"]))
    with pytest.raises(Unscorable, match="no row has the declared positive class"):
        scorer("f1:7").score(THREE)


def test_a_plugin_gets_labels_in_one_spelling_and_scores_if_it_asks():
    def confident_hits(labels, predictions, scores):
        return ((labels == predictions) & (scores > 0.5)).sum() / (labels == "1").sum()

    found = find_scorer("Confident hits", {"confident_hits": ScorerPlugin("confident_hits", confident_hits)})
    rows = frame([1, 1, 0], [1.0, 1.0, 0.0], score=[0.9, 0.4, 0.1])
    assert found.score(rows) == 0.5
    assert found.resampler(rows)(np.array([0, 0, 2])) == 1
    with pytest.raises(Unscorable), np.errstate(invalid="ignore"):
        found.resampler(rows)(np.array([2]))


def test_finding_a_scorer_loads_no_numerical_library():
    code = "import sys, harness.scoring as s; s.find_scorer('f1_macro', {}); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("classes", [(-1, 1), ("<=50K", ">50K"), ("C", "C++")])
def test_classes_that_differ_only_in_punctuation_stay_apart(classes):
    rows = frame(np.array(classes)[Y2], np.array(classes)[P2])
    assert scorer("accuracy").fitting(rows, 1, 4) is None


def test_true_is_one_whichever_side_has_it():
    expected = pytest.approx(metrics.f1_score(Y2, P2))
    assert scorer("f1").score(frame(Y2, P2 == 1)) == expected
    assert scorer("f1").score(frame(Y2 == 1, P2)) == expected


def test_a_class_that_is_never_predicted_may_count_as_precise():
    said = np.minimum(P, 1)
    lenient = metrics.precision_score(Y, said, average="macro", zero_division=1)
    found = scorer("precision_macro").fitting(frame(Y, said), lenient, 8)
    assert not found.variant.usual and found.resampler(frame(Y, said))(np.arange(len(Y))) == pytest.approx(lenient)


def test_an_epsilon_in_a_divisor_is_allowed_for():
    precision, recall = metrics.precision_score(Y2, P2), metrics.recall_score(Y2, P2)
    assert scorer("f1").fitting(frame(Y2, P2), 2 * precision * recall / (precision + recall + 1e-5), 12)


def test_decimal_commas_are_read_and_thousands_are_not_guessed():
    assert scorer("mae").score(frame(["1,5", "20"], ["0,25", "20,75"])) == 1
    with pytest.raises(Unscorable):
        scorer("mae").score(frame(["1,500", "20"], [1500, 20]))


def test_a_plugin_allows_for_scores_that_were_rounded_for_their_file():
    def brier(labels, predictions, scores):
        return ((scores - (labels == "1")) ** 2).mean()

    found, true = find_scorer("brier", {"brier": ScorerPlugin("brier", brier)}), np.mean((S2[:, 1] - Y2) ** 2)
    rows = frame(Y2, P2, score=S2[:, 1].round(2))
    assert found.fitting(rows, true, 8) and found.fitting(rows, true + 0.02, 8) is None


def test_a_plugin_that_raises_is_named():
    found = find_scorer("broken", {"broken": ScorerPlugin("broken", lambda labels, predictions: 1 / 0)})
    with pytest.raises(HarnessError, match=r"the scorer `broken`.*ZeroDivisionError"):
        found.score(THREE)


@pytest.mark.parametrize("name", ["f1", "f1:bird", "auc", "mae"])
def test_what_a_blind_run_would_show_the_agent_quotes_no_label(name):
    with pytest.raises(Unscorable) as raised:
        scorer(name).score(frame(np.array(["walrus", "zebra"])[Y2], np.array(["walrus", "zebra"])[P2], score=S[:, 0]))
    assert "walrus" not in str(raised.value) and "zebra" not in str(raised.value)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda truth, guess: (truth == guess).sum(), 2),
        (lambda *both: (both[0] == both[1]).sum(), 2),
        (lambda scores: scores.sum(), 6),
        (lambda predictions, scores: scores[predictions == "b"].sum(), 5),
        (lambda labels, scores, groups, k=10: scores[(labels == "a") & (groups == "x")].sum() * k, 30),
    ],
)
def test_a_plugin_gets_the_inputs_that_it_asks_for(function, expected):
    rows = frame("aab", "abb", score=[1, 2, 3], group="xxy")
    assert find_scorer("own", {"own": ScorerPlugin("own", function)}).score(rows) == expected


def test_a_group_that_is_drawn_twice_is_two_groups_to_a_plugin():
    found = find_scorer("own", {"own": ScorerPlugin("own", lambda groups: groups.nunique())})
    assert found.resampler(frame("aab", "abb", group="xxy"))(np.array([0, 1, 0, 1, 2])) == 3


def test_a_plugin_is_not_taken_for_another_spelling_of_a_loose_name():
    plugins = {"kappa": ScorerPlugin("kappa", lambda labels, predictions: 0)}
    assert find_scorer("Kappa", plugins).plugin and not find_scorer("cohen_kappa", plugins).plugin


def test_top_k_counts_a_class_that_is_no_rows_label():
    labels, _, probabilities = classified(4)
    rows = frame(labels, **by_class(probabilities))[labels < 3]
    expected = metrics.top_k_accuracy_score(labels[labels < 3], probabilities[labels < 3], k=2, labels=range(4))
    assert scorer("acc@2").score(rows) == pytest.approx(expected)


def test_a_plugins_metric_may_be_a_mean_over_folds():
    found = find_scorer("own", {"own": ScorerPlugin("own", lambda labels, predictions: (labels == predictions).mean())})
    rows = frame("aaab", "aaaa", fold="1112")
    assert found.score(rows) == 0.75 and found.fitting(rows, 0.5, 4).variant.mean_over == "fold"
