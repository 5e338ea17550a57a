"""`printed-n` as a run shows it."""

import pytest


def printing(lab, text, **declared):
    lab.write("said.txt", text + "\n")
    lab.declare(**{"command": "cat said.txt >&2", "metrics": ["accuracy"]} | declared)
    return lab.run()


def test_a_value_with_its_n_passes_on_either_stream(empty):
    done = printing(empty, "Accuracy: 75.0% (90/120)")
    assert (done.code, done.value("accuracy"), done.receipt["checks"]["printed-n"]) == (0, 0.75, "passed")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("all done", "no value for accuracy"),
        ("epoch 120 accuracy=0.75", "accuracy has no n"),
        ("accuracy=0.75 n=0", "no rows"),
        ("accuracy=inf n=120", "not a finite number"),
        ("val accuracy=0.75 n=120", "only for the val split"),
    ],
)
def test_a_finding_says_what_is_wrong_and_quotes_the_output(empty, text, said):
    done = printing(empty, text, split="test")
    assert done.code == 1
    assert said in done.errors("printed-n") and text in done.errors("printed-n")


def test_every_metric_is_reported_at_once(empty):
    errors = printing(empty, "f1=0.7", metrics={"accuracy": {}, "f1": {"n": 120}}).errors("printed-n")
    assert "no value for accuracy" in errors and "f1 has no n" in errors and "`n: 120`" in errors
