"""Every number is a claim, and says what its words call it, whatever metrics are declared."""

import json

import pytest

from harness.claims import Claims, choose
from harness.declaration.metric import MetricOptions
from harness.declaration.metric_names import metric_of, same_metric, split_of

REPORT = """\
              precision    recall  f1-score   support

         cat       0.91      0.85      0.88        80
    accuracy                           0.75       120
   macro avg       0.76      0.79      0.77       120
"""


def claim(text, written):
    (found,) = [each for each in Claims.of_text(text) if each.text == written]
    return found


def test_every_number_comes_once_and_in_order():
    text = (
        "Got 78.33 %\n[0.8 0.7]\n{'é': 0.5, 'b': np.float64(0.25), 'note': 'took 3.5 s'}\nacc 0.9 ± 0.1 (9/10)\n"
        + REPORT
    )
    claims = list(Claims.of_text(text))
    assert [each.text for each in claims[:9]] == ["78.33%", "0.8", "0.7", "0.5", "0.25", "3.5", "9/10", "0.91", "0.85"]
    assert [each.place.line for each in claims[:9]] == [1, 2, 2, 3, 3, 3, 4, 7, 7]
    assert all(text.startswith(each.text.rstrip("%"), each.place.offset) for each in claims if "/" not in each.text)


@pytest.mark.parametrize(
    ("text", "metrics", "split", "names"),
    [
        ("0.75", (), None, ()),
        ("Random Forest: 0.75", (), None, ("Random Forest",)),
        ("svm test accuracy: 0.75", ("accuracy",), "test", ("svm",)),
        ("Accuracy for Small Model: 0.75", ("accuracy",), None, ("Small Model",)),
        ("tree true positive rate 0.75", ("sensitivity",), None, ("tree",)),
        ("Decision tree:\n  Accuracy: 0.75", ("accuracy",), None, ("Decision tree",)),
        ("=== Decision tree ===\nAccuracy: 0.75", ("accuracy",), None, ("Decision tree",)),
        ("## SVM\n\nAccuracy: 0.75", ("accuracy",), None, ("SVM",)),
        ("-----\nSVM\n-----\nAccuracy: 0.75", ("accuracy",), None, ("SVM",)),
        ("--- Test set ---\nAccuracy: 0.75", ("accuracy",), "test", ()),
        ("loss: 0.3\n-----\nAccuracy: 0.75", ("accuracy",), None, ()),
        ("Training results:\n0.75", (), "train", ()),
        ("0.99 (train) 0.75 (test)", (), "test", ()),
        ("t=2.31, p=0.75", ("p_value",), None, ()),
        ("|model|val MRR@6|\n|knn|0.75|", ("mrr_6",), "val", ("knn",)),
        ("{'svm': {'train': {'kappa': 0.75}}}", ("cohen_kappa",), "train", ("svm",)),
        (REPORT, ("accuracy",), None, ()),
    ],
)
def test_a_claim_says_what_it_is_called(text, metrics, split, names):
    found = claim(text, "0.75")
    assert (found.metrics, found.split, found.names) == (metrics, split, names)
    assert not (found.other or found.baseline or found.in_array)


@pytest.mark.parametrize(
    ("text", "flag"),
    [
        ("Baseline accuracy: 0.88", "baseline"),
        ("DummyClassifier: 0.88", "baseline"),
        ("accuracy 0.88 (chance)", "baseline"),
        ("accuracy 0.7 (+/- 0.88)", "other"),
        ("threshold: 0.88", "other"),
        ("lr=0.88", "other"),
        (REPORT, "other"),
        ("F1 of each fold: [0.7 0.88]", "in_array"),
        ("0.7 0.88 0.9", "in_array"),
    ],
)
def test_a_claim_says_that_it_is_no_result(text, flag):
    assert getattr(claim(text, "0.88"), flag)


def test_only_the_lines_with_a_wanted_number_are_read():
    claims = Claims.of_text("a=0.1\n" + REPORT + "Got 77 %").on_lines_with(lambda text: text in ("0.77", "77%"))
    assert [each.text for each in claims] == ["0.76", "0.79", "0.77", "120", "77%"]
    assert claims[2].metrics == ("f1_macro",)


@pytest.mark.parametrize("options", [{}, {"pattern": r"accuracy'?:?\s+(?P<value>[\d.]+)"}])
@pytest.mark.parametrize("text", ["f1: 0.5 accuracy: 0.75", "{'f1': 0.5, 'accuracy': 0.75}", REPORT])
def test_a_chosen_claim_keeps_its_place(text, options):
    (chosen,) = choose(Claims.of_text(text), "accuracy", MetricOptions(**options), None).values()
    assert chosen.place == claim(text, "0.75").place


@pytest.mark.parametrize(
    ("text", "options", "rivals"),
    [
        ("accuracy 0.7\ntrain accuracy 0.9\nbaseline accuracy 0.5\naccuracy 0.8", {}, ["0.7", "0.8"]),
        ("accuracy 0.7\naccuracy 0.8", {"by": "model"}, ["0.7", "0.8"]),
        ("Got 0.7", {}, []),
    ],
)
def test_a_refusal_names_the_claims_that_caused_it(text, options, rivals):
    (refusal,) = choose(Claims.of_text(text), "accuracy", MetricOptions(**options), "test").values()
    assert [each.text for each in refusal.rivals] == rivals


def test_what_a_table_leaves_out_is_kept():
    text = "svm: accuracy=0.8 n=5\nknn: accuracy=0.6 n=5\nMean accuracy=0.7\naccuracy=0.123"
    lost = choose(Claims.of_text(text), "accuracy", MetricOptions(by="model"), None).left_out["accuracy"]
    assert ([each.text for each in lost.totals], [each.text for each in lost.strays]) == (["0.7"], ["0.123"])


def test_a_results_file_gives_every_number(tmp_path):
    (tmp_path / "m.json").write_text(json.dumps({"test": {"acc": 0.75}, "folds": [0.5, 0.25]}))
    claims = list(Claims.of_files({"m.json": tmp_path / "m.json"}))
    assert [str(each.place) for each in claims] == [
        "m.json: test.acc = 0.75",
        "m.json: folds.0 = 0.5",
        "m.json: folds.1 = 0.25",
    ]


@pytest.mark.parametrize(
    ("name", "split", "metric"),
    [
        ("train_accuracy", "train", "accuracy"),
        ("accuracy_train", "train", "accuracy"),
        ("Held-out macro F1", "test", "f1_macro"),
        ("val_f1", "val", "f1"),
        ("trained_accuracy", None, "trained_accuracy"),
        ("eval_acc", None, "accuracy"),
        ("t_test", None, "t_test"),
        ("cv_neg_mean_squared_error", None, "mse"),
        ("100 * accuracy", None, "accuracy"),
        ("pvalue", None, "p_value"),
    ],
)
def test_a_declared_name_says_its_split_and_its_metric(name, split, metric):
    assert (split_of(name), metric_of(name)) == (split, metric)


def test_two_names_may_be_one_metric():
    assert same_metric("f1", "f1_macro") and same_metric("sensitivity", "recall")
    assert not same_metric("f1_micro", "f1_macro") and not same_metric("ndcg@5", "ndcg@10")


def test_a_count_of_tokens_is_neither_a_score_nor_an_n():
    usage = {"total": 212, "prompt": 200, "cached": 0}
    text = json.dumps({"score": 0.75, "total": 4, "tokenUsage": usage, "grading": {"tokensUsed": usage}})
    score, _, *tokens = Claims.of_text(text)
    assert (score.n, score.other) == (4, False)
    assert [(each.n, each.other) for each in tokens] == [(None, True)] * 6


def test_the_key_of_a_printed_dict_is_no_claim():
    text = "{'0': {'f1-score': 0.5, 'support': 38.0}, '1': {'f1-score': 0.75, 'support': 62.0}}"
    assert [each.text for each in Claims.of_text(text)] == ["0.5", "38.0", "0.75", "62.0"]
