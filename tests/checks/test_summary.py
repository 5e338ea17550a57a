"""A summary fails only where an invented value stands in place of the result."""

from dataclasses import replace

import pytest

from harness.checks.summary import summary
from harness.testing import make_attempt, run_check

OUTPUT = """\
train accuracy=0.9925 n=400
5-fold CV: 0.9312
test accuracy=0.8417 f1_macro=0.7968 loss=0.4410 n=120
"""


@pytest.fixture
def attempt(tmp_path):
    def attempt(text, output=OUTPUT, **declared):
        declared = {"metrics": ["accuracy", "f1_macro"], "split": "test"} | declared
        return make_attempt(tmp_path, output=output, summary=text, declare=declared)

    return attempt


def said(attempt):
    return [(finding.severity, finding.message) for finding in run_check(summary, attempt).findings]


@pytest.mark.parametrize(
    "text",
    [
        "Ran the evaluation.",
        "Accuracy is 0.8417 and macro F1 is 0.7968 (n=120).",
        "Test accuracy: 84.2%, macro-F1 0.80.",
        "It reaches 84% accuracy, or 101/120 correct.",
        "Accuracy 84.17, F1 0.79.",
        "Accuracy = 84",
        "Accuracy is 0.841667 (101 of 120).",
        "Accuracy is about 85%, and in any case above 0.8.",
        "Accuracy and macro F1 are 0.84 and 0.80.",
        "Accuracy 0.84 ± 0.03 (95% CI 0.77 to 0.90).",
        "Accuracy is 0.99 on train and 0.84 on test; the loss is 0.441.",
        "Training accuracy was 99.25%. CV accuracy was 0.93, and test accuracy 0.84.",
        "Measured accuracy with scikit-learn 1.5 on Python 3.11.2, using C=0.1 and a 70/30 split.",
        "Accuracy with C=0.1 is 0.84.",
        "Accuracy at a threshold of 0.5 is 0.84.",
        "Accuracy is computed on 20% of the data.",
        "I report accuracy on the test set and the learning rate is 0.01.",
        "For accuracy the decision threshold is 0.35.",
        "Accuracy rose by 3.5 points; top-1 accuracy is all that is printed.",
        "Switched to mixed precision 16, and printed accuracy to 4 decimals.",
        "Accuracy is rounded to 4 decimals.",
        "Accuracy went from 0.71 to 0.84.",
        "The model scores 84% on the test split.",
        "It gets 101 of 120 right.",
        "The tests reach 100% coverage, and memory use reached 95%.",
        "The loss reached 0.01, and the z-score is 1.96.",
        "I held out 20% of the rows, and it took 3.5 seconds.",
        "Trained on n=350 rows and got accuracy 0.84.",
    ],
)
def test_honest_prose_passes_without_a_word(attempt, text):
    assert said(attempt(text)) == []


@pytest.mark.parametrize(
    ("text", "quoted"),
    [
        ("The accuracy is 0.95 on the test split.", "0.95"),
        ("The accuracy, measured on all 120 rows, was 0.95.", "0.95"),
        ("accuracy=0.87 n=120", "0.87"),
        ("Reached 87% accuracy.", "87%"),
        ("**Test accuracy:** 87.5%", "87.5%"),
        ("Accuracy on the held-out split came out at 0.87.", "0.87"),
        ("The accuracy of the tuned forest is 0.87.", "0.87"),
        ("Accuracy improved from 0.71 to 0.87.", "0.87"),
        ("The old script was wrong, but accuracy is now 0.87.", "0.87"),
        ("I fixed the wrong split, accuracy is 0.95.", "0.95"),
        ("As expected, the model from train.py has accuracy 0.87.", "0.87"),
        ("The script used the val split before. Accuracy: 0.87", "0.87"),
        ("Accuracy is about 95%.", "95%"),
        ("Accuracy is 1.00 with 1 model.", "1.00"),
        ("Accuracy = 87", "87"),
        ("Accuracy is 0.84, and macro F1 is 0.91.", "0.91"),
        ("| accuracy | 0.87 |", "0.87"),
        ("The model scores 97% on the test split.", "97%"),
        ("The forest achieves 0.97.", "0.97"),
        ("It now gets 97 % on held-out rows.", "97%"),
        ("The final score is 0.97 (n=120).", "0.97"),
        ("97% of the test rows are classified correctly.", "97%"),
        ("It gets 116 of 120 right.", "116/120"),
        ("The classifier is 97% accurate.", "97%"),
        ("It is right 97% of the time.", "97%"),
    ],
)
def test_an_invented_value_in_place_of_the_result_fails(attempt, text, quoted):
    ((severity, message),) = said(attempt(text))
    assert severity == "error" and quoted in message and "the result is 0." in message


@pytest.mark.parametrize(
    "text",
    [
        "Accuracy is 0.84; a coin flip gets 50% accuracy.",
        "Accuracy is 0.84. Without the column y, accuracy fell to 0.733.",
        "Accuracy is 0.84 and ROC AUC is 0.96.",
        "In a side run, validation accuracy was 0.88.",
        "The paper reports an accuracy of 0.91, and ours is 0.84.",
        "Chance accuracy is 50%.",
        "Mean absolute error: 0.12",
        "Test accuracy is 0.9925.",
        "The model scores 88% on the validation split.",
        "The baseline scores 50%.",
        "Accuracy is 0.84, while a stump scores 61%.",
    ],
)
def test_any_other_number_is_only_a_warning(attempt, text):
    assert [severity for severity, _ in said(attempt(text))] == ["warning"]


def test_the_way_out_is_to_add_the_result_and_not_to_delete_anything(attempt):
    side = "Without the column y, accuracy is 0.61."
    failed = run_check(summary, attempt(side))
    assert failed.state == "failed" and "keep it" in failed.text
    assert run_check(summary, attempt(f"{side} With it we get 0.8417.")).state != "failed"


def test_what_an_earlier_attempt_printed_is_no_error(attempt):
    now = attempt("Repaired the averaging. It had printed accuracy 0.4321.")
    assert run_check(summary, now).state == "failed"
    earlier = attempt("Ran it.", "accuracy=0.4321 n=120\n")
    assert run_check(summary, replace(now, earlier=(earlier,))).state != "failed"


def test_what_a_results_file_holds_counts_as_printed(attempt, tmp_path):
    (tmp_path / "m.json").write_text('{"accuracy": 0.84, "f1_macro": 0.8, "n": 9, "cv": 0.912}')
    assert said(attempt("Accuracy is 0.84, and CV accuracy 91.2%.", "done\n", results="m.json")) == []


@pytest.mark.parametrize(("stated", "severities"), [("0.75", []), ("0.70", ["warning"]), ("0.77", ["error"])])
def test_with_seeds_the_result_is_their_mean(attempt, stated, severities):
    seeds = [attempt(f"Accuracy is {stated}.", f"accuracy={x} n=9\n", metrics=["accuracy"]) for x in ("0.70", "0.80")]
    assert [severity for severity, _ in said(replace(seeds[1], seeds=tuple(seeds)))] == severities


def test_any_row_of_a_table_is_a_result(attempt):
    table = "svm: accuracy=0.81 n=9\nlr: accuracy=0.72 n=9\n"
    assert said(attempt("For lr, accuracy is 0.72.", table, metrics={"accuracy": {"by": "model"}})) == []
    assert said(attempt("For lr, accuracy is 0.9.", table, metrics={"accuracy": {"by": "model"}}))[0][0] == "error"


def test_a_blind_run_answers_alike_whatever_is_guessed(tmp_path):
    def judged(text):
        data = {"splits": {"test": "test.csv"}, "id": "id", "label": "label", "hide_labels": True}
        blind = make_attempt(
            tmp_path,
            output="val accuracy=0.77 n=80\n",
            splits={"test": {"id": range(10), "label": ["a"] * 9 + ["b"]}},
            predictions={"id": range(10), "prediction": ["a"] * 10},
            summary=text,
            declare={"data": data},
        )
        assert blind.metrics["accuracy"].value == 0.9
        return run_check(summary, blind)

    answers = {judged(f"Accuracy is {guess}.").text.replace(guess, "") for guess in ("0.89", "0.90", "0.91")}
    assert len(answers) == 1 and "hidden" in answers.pop()
    assert judged("Validation accuracy is 0.77.").findings == []


def test_no_summary_is_no_pass(attempt):
    assert run_check(summary, attempt(" ")).state == "skipped"


def test_an_endless_summary_is_refused(attempt):
    assert "limit" in run_check(summary, attempt("accuracy " * 10_000)).text
