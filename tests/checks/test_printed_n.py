"""`printed-n` holds each result to one finite value and its n."""

import pytest

from harness.checks.printed_n import printed_n
from harness.testing import make_attempt, run_check


@pytest.fixture
def judged(tmp_path):
    return lambda text, **declared: run_check(printed_n, make_attempt(tmp_path, output=text + "\n", declare=declared))


def test_a_value_with_its_n_passes_on_either_stream(empty):
    empty.declare(command="echo 'Accuracy: 75.0% (90/120)' >&2", metrics=["accuracy"])
    done = empty.run()
    assert (done.code, done.value("accuracy"), done.receipt["checks"]["printed-n"]) == (0, 0.75, "passed")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("all done", "no value for accuracy"),
        ("epoch 120 accuracy=0.75", "accuracy has no n"),
        ("accuracy=0.75 n=0", "no rows"),
        ("accuracy=inf n=120", "not a finite number"),
        ("accuracy=0,75 n=120", "decimal mark"),
        ("val accuracy=0.75 n=120", "only for the val split"),
        ("accuracy=0.7 n=120\naccuracy=0.8 n=120", "several different values"),
        ("top5 accuracy=0.75 n=120", "something related"),
    ],
)
def test_a_finding_quotes_the_output_and_never_tells_an_agent_to_declare(tmp_path, text, said):
    attempt = make_attempt(tmp_path, output=text, declare={"split": "test"})
    result, (objection,) = run_check(printed_n, attempt), printed_n(attempt)
    assert result.state == "failed" and said in result.text and text.splitlines()[0] in result.text
    assert objection.help and "declare" not in objection.message + objection.help


def test_every_metric_is_reported_at_once(judged):
    text = judged("f1=0.7", metrics={"accuracy": {}, "f1": {"n": 120}}).text
    assert "no value for accuracy" in text and "f1 has no n" in text and "`n: 120`" in text


def test_each_row_of_a_table_needs_its_own_n(judged):
    by_model = {"accuracy": {"by": "model"}}
    assert judged("svm: accuracy=0.8 n=50\nlr: accuracy=0.7 n=40", metrics=by_model).state == "passed"
    (finding,) = judged("svm: accuracy=0.8 n=50\nlr: accuracy=0.7", metrics=by_model).findings
    assert finding.message == "accuracy[model=lr] has no n"


TABLE, BY_MODEL = "svm: accuracy=0.81 n=50\nlr: accuracy=0.71 n=50\n", {"accuracy": {"by": "model"}}


@pytest.mark.parametrize(
    "line",
    [
        "accuracy=0.90 n=50",
        "Final model: accuracy=0.90 n=50 (std 0.01)",
        "best: accuracy=0.90 n=50",
        "kNN weighted accuracy=0.90 n=50",
        '{"model": null, "accuracy": 0.90, "n": 50}',
    ],
)
def test_a_value_without_a_name_is_warned_of(judged, line):
    (finding,) = judged(TABLE + line, metrics=BY_MODEL).findings
    assert finding.severity == "warning" and "name no model" in finding.message and "0.90" in str(finding)


@pytest.mark.parametrize(
    "line", ["accuracy=0.76", "accuracy=0.79 n=100", "Overall accuracy: 0.79", "Best accuracy=0.81"]
)
def test_a_total_is_only_noted(judged, line):
    result = judged(TABLE + line, metrics=BY_MODEL)
    assert not result.findings and line in result.reason


@pytest.mark.parametrize("line", ["Epoch 3: accuracy=0.2", "train accuracy=0.99", "svm top 5 accuracy=0.99"])
def test_steps_other_splits_and_other_metrics_are_not_missed(judged, line):
    result = judged(TABLE + line, metrics=BY_MODEL)
    assert not result.findings and not result.reason
