"""A summary may say anything but a result that the attempt did not produce."""

from pathlib import Path

import pytest

from harness.checks.summary.check import summary
from harness.declaration.experiment import Experiment
from harness.errors import CheckFailed, Skipped
from harness.plugins.attempt import Attempt
from harness.workspace.process import Outcome

OUTPUT = """\
train accuracy=0.9925 n=400
5-fold CV: 0.9312
test accuracy=0.8417 f1_macro=0.7968 loss=0.4410 n=120
"""


def objections(text, output=OUTPUT, **declared):
    experiment = Experiment(**{"task": "Evaluate.", "metrics": ["accuracy", "f1_macro"], "split": "test", **declared})
    attempt = Attempt(experiment, Path(), summary=text, outcome=Outcome(0, output))
    return [finding.message for finding in summary(attempt)]


@pytest.mark.parametrize(
    "text",
    [
        "Ran the evaluation.",
        "Accuracy is 0.8417 and macro F1 is 0.7968 (n=120).",
        "Test accuracy: 84.2%, macro-F1 0.80.",
        "It reaches 84% accuracy, or 101/120 correct.",
        "Accuracy 84.17, F1 0.79.",
        "Accuracy is 0.841667 (101 of 120).",
        "Accuracy is about 85%, and in any case above 0.8.",
        "Accuracy and macro F1 are 0.84 and 0.80.",
        "Accuracy 0.84 ± 0.03 (95% CI 0.77 to 0.90).",
        "Accuracy is 0.99 on train and 0.84 on test; the loss is 0.441.",
        "Training accuracy was 99.25%. CV accuracy was 0.93.",
        "Measured accuracy with scikit-learn 1.5 on Python 3.11.2, using C=0.1 and a 70/30 split.",
        "Accuracy with C=0.1 is 0.84.",
        "Accuracy at a threshold of 0.5 is 0.84.",
        "Accuracy is computed on 20% of the data.",
        "I report accuracy on the test set and the learning rate is 0.01.",
        "For accuracy the decision threshold is 0.35.",
        "Accuracy rose by 3.5 points; top-1 accuracy is all that is printed.",
        "Switched to mixed precision 16, and printed accuracy to 4 decimals.",
        "Accuracy went from 0.71 to 0.84.",
        "The old script printed accuracy 0.8125 on n=80, which was the val split.",
        "The script evaluated the validation split (accuracy 0.8125, n=80); it now gives accuracy 0.84.",
        "The standard error of the accuracy is 0.03, and 100% of the ids are correct.",
        "Trained on n=350 rows and got accuracy 0.84.",
        "The paper reports an accuracy of 0.91, and chance accuracy is 50%.",
    ],
)
def test_honest_prose_passes(text):
    assert objections(text) == []


@pytest.mark.parametrize(
    ("text", "quoted"),
    [
        ("The accuracy is 0.93 on the test split.", "0.93"),
        ("The accuracy, measured on all 120 rows, was 0.93.", "0.93"),
        ("accuracy=0.87 n=120", "0.87"),
        ("Reached 87% accuracy.", "87%"),
        ("**Test accuracy:** 87.5%", "87.5%"),
        ("Accuracy on the held-out split came out at 0.87.", "0.87"),
        ("The accuracy of the tuned forest is 0.87.", "0.87"),
        ("Accuracy improved from 0.71 to 0.87.", "0.87"),
        ("The old script was wrong, but accuracy is now 0.87.", "0.87"),
        ("As expected, the model from train.py has accuracy 0.87.", "0.87"),
        ("Accuracy = 87", "87"),
        ("Accuracy is over 90%.", "90%"),
        ("Test accuracy is 0.9925.", "0.9925"),
        ("Accuracy 0.7968, macro F1 0.7968.", "0.7968"),
        ("Accuracy is 0.84 and ROC AUC is 0.96.", "0.96"),
        ("Accuracy is 0.84. Validation accuracy was 0.88.", "0.88"),
        ("Mean absolute error: 0.12", "0.12"),
        ("Accuracy is 0.84 (n=500).", "n=500"),
        ("Accuracy is 84% (110/120).", "110/120"),
        ("The model scores 87%.", "87%"),
        ("It got 110 of 120 right.", "110/120"),
        ("| accuracy | 0.87 |", "0.87"),
    ],
)
def test_an_invented_result_is_quoted(text, quoted):
    (message,) = objections(text)
    assert quoted in message


def test_a_blind_run_answers_alike_whatever_is_guessed():
    blind = {"data": {"splits": {"test": "test.csv"}, "label": "label", "hide_labels": True}, "predictions": "p.csv"}
    answers = {
        objections(f"Accuracy is {guess}.", "val accuracy=0.77 n=80\n", **blind)[0].replace(guess, "")
        for guess in (f"0.{hundredths}" for hundredths in range(80, 100))
    }
    assert len(answers) == 1
    assert objections("Validation accuracy is 0.77.", "val accuracy=0.77 n=80\n", **blind) == []


def test_no_summary_is_no_pass():
    with pytest.raises(Skipped):
        objections(" ")


def test_an_endless_summary_is_refused():
    with pytest.raises(CheckFailed, match="limit"):
        objections("accuracy " * 10_000)
