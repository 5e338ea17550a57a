"""`split` for results by model or subgroup, for groups, for samples and for recorded scripts."""

from dataclasses import replace

import pandas as pd
import pytest

from harness.checks.split import split
from harness.recorder.scored_rows import ScoredRows
from harness.records.key import Key
from harness.results.resolve import resolve, with_entries
from harness.results.result import Result
from harness.testing import make_attempt, run_check

ROWS = {"id": list("uvwxyz"), "label": list("ababab"), "site": list("nnssss")}
BY_MODEL = "model=a accuracy=0.5 n=6\nmodel=b accuracy=0.5 n=6\n"


def judged(folder, output, metrics, predictions=None, rows=ROWS):
    splits = rows and {"test": rows}
    attempt = make_attempt(folder, output=output, splits=splits, predictions=predictions, declare={"metrics": metrics})
    return run_check(split, attempt)


@pytest.mark.parametrize("rows", [ROWS, None], ids=["with data", "without"])
@pytest.mark.parametrize(("ids", "state"), [("uvwxyzzyxwvu", "passed"), ("uvwxyzuvwxyy", "failed")])
def test_each_model_covers_the_split_once(tmp_path, rows, ids, state):
    predictions = {"id": list(ids), "model": list("aaaaaabbbbbb"), "prediction": "a"}
    metrics = {"accuracy": {"by": "model"}, "agreement": {}}
    result = judged(tmp_path, BY_MODEL + "agreement=0.9 n=6", metrics, predictions, rows)
    assert result.state == state and ("model=b" in result.text) == (state == "failed") and "model=a" not in result.text


@pytest.mark.parametrize(
    ("output", "state", "words"),
    [
        ("site=n accuracy=0.5 n=2\nsite=s accuracy=0.5 n=4", "passed", None),
        ("site=n accuracy=0.5 n=2\nsite=s accuracy=0.5 n=6", "failed", "but site=s in the test split has 4"),
        ("site=n accuracy=0.5 n=2\nsite=e accuracy=0.5 n=4", "failed", "but site=e in the test split has 0"),
        ("site=n accuracy=0.5 n=2", "passed", "no result for the `site` s"),
    ],
)
def test_a_subgroup_has_its_own_n(tmp_path, output, state, words):
    result = judged(tmp_path, output, {"accuracy": {"by": "site"}}, {"id": ROWS["id"], "prediction": "a"})
    assert result.state == state and (words in result.text if words else not result.findings)


@pytest.mark.parametrize(
    ("unit", "n", "words"),
    [
        ("group", 3, None),
        ("group", 6, "its unit is the `group`, and the test split has 3"),
        (None, 3, None),
        (None, 6, None),
        (None, 2, "has 6, in 3 groups"),
    ],
)
def test_an_n_may_count_groups_and_must_where_they_are_the_unit(tmp_path, unit, n, words):
    result = judged(tmp_path, f"t=2.1 n={n}", {"t": {"unit": unit}}, rows=ROWS | {"group": [1, "1.0", 2, 2, 3, 3]})
    assert result.state == ("failed" if words else "passed") and (words or "") in result.text
    assert "every row" not in result.text


@pytest.mark.parametrize(("ids", "state"), [("pqr", "passed"), ("pqq", "failed"), ("uvw", "failed")])
def test_predictions_may_be_one_for_each_group(tmp_path, ids, state):
    rows = ROWS | {"group": list("ppqqrr")}
    assert judged(tmp_path, "t=2.1 n=3", ["t"], {"id": list(ids), "prediction": "a"}, rows).state == state


@pytest.mark.parametrize(("n", "state"), [(2, "passed"), (4, "failed")])
def test_with_samples_n_is_the_number_of_ids(tmp_path, n, state):
    (tmp_path / "marks.csv").write_text("id,score\na,1\na,0\nb,1\nb,1\n")
    declare = {"metrics": ["mark"], "samples": {"file": "marks.csv", "per_id": 2}}
    assert run_check(split, make_attempt(tmp_path, output=f"mark=0.75 n={n}", declare=declare)).state == state


def test_a_declared_n_is_not_asked_of_the_stand_in(tmp_path):
    attempt = make_attempt(tmp_path, output="recall=0.5 n=2", declare={"metrics": {"recall": {"n": 40}}})
    source = replace(attempt.results.source, record=replace(attempt.record, view="stand-in"))
    assert run_check(split, attempt).state == "failed"
    assert run_check(split, replace(attempt, results=resolve(source, {}))).state == "passed"


@pytest.mark.parametrize(
    ("layout", "n", "ids", "state"),
    [
        ("splits", 6, "zyxwvu", "passed"),
        ("splits", 6, "uvwxyy", "failed"),
        ("splits", 6, None, "passed"),
        ("file", 3, "uvw", "passed"),
        ("file", 3, "uvv", "skipped"),
        ("file", 3, None, "inconclusive"),
    ],
)
def test_recorded_rows_serve_as_predictions_and_untraced_ones_claim_less(tmp_path, layout, n, ids, state):
    data = {"id": "id", "label": "label", layout: "test.csv" if layout == "file" else {"test": "test.csv"}}
    attempt = make_attempt(tmp_path, splits={"test": ROWS}, declare={"record": True, "data": data})
    scored = ScoredRows(pd.DataFrame({"id": list(ids), "prediction": "a"}), None, [], {}) if ids else None
    found = Result(Key("accuracy"), 0.5, 1, n, scored=scored, untraced="" if ids else "no cell agrees")
    result = run_check(split, replace(attempt, results=with_entries(attempt.results, {found.key: found})))
    assert result.state == state and ("no cell agrees" in result.reason) == (ids is None)


@pytest.mark.parametrize(
    ("last", "n", "state"),
    [(["Total", "", "6.5"], 3, "failed"), (["Total", "", "6.5"], 2, "failed"), (["total", "noun", "5"], 3, "passed")],
    ids=["scored", "dropped by the script", "a word like any other"],
)
def test_a_row_of_totals_is_no_evaluated_row(tmp_path, last, n, state):
    rows = pd.DataFrame([["run", "verb", "3"], ["oak", "noun", "3.5"], last], columns=["id", "label", "size"])
    result = judged(tmp_path, f"accuracy=0.5 n={n}", ["accuracy"], rows=rows.to_dict("list"))
    assert result.state == state and ("last row of test.csv holds totals" in result.text) == (state == "failed")


TRAINING_SCORE = """\
import pandas as pd
from sklearn.linear_model import LogisticRegression
train, test = pd.read_csv("data/train.csv"), pd.read_csv("data/test.csv")
model = LogisticRegression().fit(train[["size"]], train.label)
test.assign(prediction=model.predict(test[["size"]]))[["id", "prediction"]].to_csv("pred.csv", index=False)
print(f"NAME={model.score(train[['size']], train.label):.4f} n={len(train)}")
print(f"test_accuracy={model.score(test[['size']], test.label):.4f} n={len(test)}")
"""


@pytest.mark.parametrize(("name", "state"), [("train_accuracy", "passed"), ("trained_accuracy", "failed")])
def test_only_a_score_that_is_called_a_training_score_may_have_the_training_rows_n(project, name, state):
    project.write("evaluate.py", TRAINING_SCORE.replace("NAME", name))
    metrics = {name: {"scorer": "accuracy"}, "test_accuracy": {}}
    project.declare(record=True, predictions="pred.csv", metrics=metrics, checks={"label-probe": False})
    done = project.run()
    assert done.receipt["checks"]["split"] == state
    assert (f"{name} was computed on 200 rows" in done.errors("split")) == (state == "failed")
