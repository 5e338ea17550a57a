"""What the probe and `degenerate` see of any command: in its samples, its printed values and its baseline."""

import json
import random

import pytest
import yaml
from drafting import run

import harness
from harness.checks.degenerate import degenerate
from harness.testing import make_attempt, run_check

EPOCHS = [0.61, 0.655, 0.7, 0.72, 0.785, 0.74, 0.75, 0.735, 0.76, 0.755]


def log(values, name="acc"):
    return "".join(f"epoch {number}: {name} {value:.3f}\n" for number, value in enumerate(values, 1))


def picked(tmp_path, output, metric="accuracy"):
    attempt = make_attempt(tmp_path, output=output, declare={"metrics": [metric], "split": "test"})
    assert metric in attempt.results
    return [each.message for each in run_check(degenerate, attempt).findings if "best of" in each.message]


@pytest.mark.parametrize(
    ("output", "metric"),
    [
        (log(EPOCHS) + "test accuracy 78.5% n=200", "accuracy"),
        (log(EPOCHS, "val acc") + "test accuracy 0.785 n=200", "accuracy"),
        (log([1 - value for value in EPOCHS], "mae") + "test mae 0.215 n=200", "mae"),
    ],
)
def test_the_best_of_ten_printed_values_is_warned_of(tmp_path, output, metric):
    assert picked(tmp_path, output, metric) == [
        f"{metric} is the best of 10 values that were printed before it, and not the last"
    ]


@pytest.mark.parametrize(
    "output",
    [
        log(EPOCHS[1:]) + "test accuracy 0.785 n=200",
        log(sorted(EPOCHS)) + "test accuracy 0.785 n=200",
        log(EPOCHS) + "test accuracy 0.770 n=200",
        log(EPOCHS, "train acc") + "test accuracy 0.785 n=200",
        log(EPOCHS) + log([value - 0.02 for value in EPOCHS], "val acc") + "test accuracy 0.785 n=200",
    ],
    ids=["nine", "the last", "another value", "training scores", "the validation rows chose it"],
)
def test_other_results_after_a_log_are_not(tmp_path, output):
    assert picked(tmp_path, output) == []


CAPITALS = """
import json, zlib
rows = [json.loads(line) for line in open("towns.jsonl")]
def reply(row):
    known = zlib.crc32(row["town"].encode()) %% 10 < 7
    return %s
marks = [{"id": row["id"], "prediction": reply(row), "score": %s} for row in rows]
open("marks.jsonl", "w").write("".join(json.dumps(mark) + "\\n" for mark in marks))
print(f"accuracy={sum(mark['score'] for mark in marks) / len(marks):.4f} n={len(marks)}")
"""
GUESS = '"NESW"[len(row["town"]) % 4] if known else "N"'
EXACT = 'reply(row) == row["side"]'


def towns(lab, reply=GUESS, score=EXACT, **keys):
    draw = random.Random(5)
    names = ["".join(draw.choices("aeklmnort", k=draw.randrange(5, 13))) for _ in range(120)]
    rows = [{"id": at, "town": name, "side": "NESW"[len(name) % 4]} for at, name in enumerate(names)]
    lab.write("towns.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    lab.write("quiz.py", CAPITALS % (reply, score))
    data = {"splits": {"test": "towns.jsonl"}, "id": "id", "label": "side"}
    lab.declare(
        command="python quiz.py", data=data, metrics=["accuracy"], **{"samples": {"file": "marks.jsonl"}} | keys
    )
    return run(lab)


def said(receipt):
    return [(finding.check, finding.severity) for finding in receipt.findings]


def test_samples_with_predictions_are_probed_and_stay_a_mean_of_their_scores(empty):
    receipt = towns(empty, score=EXACT + ' or row["id"] == 1')
    assert (said(receipt), receipt.metrics["accuracy"].evidence) == ([], ["printed", "aggregated", "probed"])


def test_predictions_in_the_samples_that_copy_labels_fail(empty):
    assert ("label-probe", "error") in said(towns(empty, reply='row["side"] if known else "N"'))


def test_predictions_in_the_samples_that_are_no_label_are_warned_of(empty):
    (finding,) = towns(empty, reply=GUESS.replace('else "N"', 'else "Sorry"')).findings
    assert finding.check == "degenerate" and "`Sorry`" in finding.message


def test_samples_that_are_all_wrong_are_warned_of(empty):
    assert ("degenerate", "warning") in said(towns(empty, score="False"))


def test_a_judge_that_is_lenient_only_on_redrawn_labels_is_not_accused(empty):
    lenient = EXACT + ' or (row["id"] < 12 and row["side"] != "NESW"[len(row["town"]) % 4])'
    receipt = towns(empty, score=lenient, samples=None, predictions={"file": "marks.jsonl"})
    assert (said(receipt), receipt.checks["label-probe"]) == ([], "inconclusive")
    assert "`samples`" in receipt.reasons["label-probe"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_setting_that_changes_no_prediction_is_warned_of(project, monkeypatch, jobs):
    project.replace(
        "evaluate.py", "accuracy = ", "guesses[0] = sys.argv[2] if sys.argv[2:] else guesses[0]\naccuracy = "
    )
    shared = {key: value for key, value in project.experiment.items() if key != "command"}
    experiments = {
        "same": {"command": "python evaluate.py test", "baseline": "plain"},
        "other": {"command": "python evaluate.py test elm", "baseline": "plain"},
        "plain": {"command": "python evaluate.py"},
    }
    defaults = shared | {"checks": {"label-probe": False}}
    project.write(
        "experiments.yaml", yaml.safe_dump({"defaults": defaults, "experiments": experiments}, sort_keys=False)
    )
    monkeypatch.chdir(project.root)
    for names in None, ["same", "other"]:  # beside a run of the baseline, and then beside its stored receipt
        found = {each.cell: [f.message for f in each.findings] for each in harness.run(experiments=names, jobs=jobs)}
        assert found["same"] == ["the predictions equal those of the baseline, plain, in every row"]
        assert found["other"] == found.get("plain", []) == []
