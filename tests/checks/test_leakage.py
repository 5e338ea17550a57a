"""Rows that the evaluated split shares with another are found, and an honest split is left alone."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from harness.checks.leakage import leakage
from harness.data.dataset import Dataset
from harness.data.ids import by_chance, partners, twins
from harness.declaration.experiment import Experiment
from harness.errors import CheckFailed, CheckWarning, HarnessError, Inconclusive, Skipped
from harness.recorder.scored_rows import ScoredRows
from harness.records.attempt_record import AttemptRecord, Submission
from harness.records.key import Key
from harness.results.attempt import Attempt
from harness.results.resolve import resolve, with_entries
from harness.results.result import Result
from harness.results.rows import Rows
from harness.testing import make_attempt, run_check


def rows(start, stop, **columns):
    numbers = range(start, stop)
    usual = {"id": [f"r{n}" for n in numbers], "text": [f"fine text {n}" for n in numbers], "label": "walrus"}
    return pd.DataFrame(usual | columns)


@pytest.fixture
def findings(tmp_path):
    def findings(splits, split="test", options=None, **data):
        for name, frame in splits.items():
            if isinstance(frame, pd.DataFrame):
                frame.to_csv(tmp_path / f"{name}.csv", index=False)
        tables = {name: f"{name}.csv" if isinstance(f, pd.DataFrame) else f for name, f in splits.items()}
        layout = {"file": "all.csv"} if "all" in splits else {"splits": tables}
        experiment = Experiment(metrics="accuracy", split=split, data={"id": "id", "label": "label"} | layout | data)
        source = Rows(experiment, AttemptRecord(Submission("")), Dataset(experiment.data, split, tmp_path.joinpath))
        return list(leakage(Attempt(experiment, resolve(source, {}), workspace=None), **options or {}))

    return findings


def failure(found):
    (only,) = found
    assert isinstance(only, CheckFailed)
    return "\n".join([only.message, *only.notes])


def test_separate_splits_pass(findings):
    assert findings({"train": rows(0, 80), "val": rows(80, 90), "test": rows(90, 120)}) == []


def test_one_shared_id_fails_and_names_its_split(findings):
    said = failure(findings({"train": rows(0, 80), "val": rows(80, 91, text="v"), "test": rows(90, 120)}))
    assert "1 of the 30 test rows shares an id with val" in said
    assert "test row 1 (id r90) and val row 11 (id r90)" in said


def test_copies_are_found_under_new_ids_labels_case_and_spaces(findings):
    copies = rows(100, 112, id=list("abcdefghijkl"), label="narwhal")
    copies["text"] = [f" ＦINE\u00a0 Text\t{n}" if n % 2 else f"ﬁne  TEXT {n} " for n in range(100, 112)]
    splits = {"train": pd.concat([rows(0, 100), copies]), "test": rows(100, 140)}
    said = failure(findings(splits))
    assert "12 of the 40 test rows share inputs with train" in said
    assert "fine text 100" in said and "walrus" not in said and "narwhal" not in said
    assert "11 are allowed" in failure(findings(splits, options={"allow": 11}))
    assert findings(splits, options={"allow": 12}) == []


def test_a_copy_is_found_behind_other_headers_number_spellings_and_a_saved_index(findings, tmp_path):
    test = pd.DataFrame({"x": range(20), "y": 1, "label": 0})
    test.to_csv(tmp_path / "indexed.csv")
    test[::-1].astype(float).reset_index(drop=True).rename(columns=str.upper).to_csv(tmp_path / "floats.csv")
    assert "20 of the 20" in failure(findings({"train": "floats.csv", "test": "indexed.csv"}, id=None))


def test_long_integers_and_cells_that_only_join_alike_are_not_confused(findings):
    train = pd.DataFrame({"n": [2**60 + 1, 5], "a": ["x", "ab"], "b": ["y", "c"], "label": 0})
    test = pd.DataFrame({"n": [2**60 + 2, 5], "a": ["x", "a"], "b": ["y", "bc"], "label": 0})
    assert findings({"train": train, "test": test}, id=None, options={"allow": 0}) == []


def test_inputs_can_be_narrowed_to_some_columns(findings):
    splits = {"train": rows(0, 20, text=list("abcdefghijklmnopqrst"), url=range(20))}
    splits["test"] = rows(20, 40, text=splits["train"]["text"], url=range(20, 40))
    assert findings(splits) == []
    assert "20 of the 20" in failure(findings(splits, options={"inputs": ["Text"]}))
    with pytest.raises(HarnessError, match="did you mean `text`"):
        findings(splits, options={"inputs": ["txet"]})


def test_natural_duplicates_only_warn(findings):
    iris = load_iris(as_frame=True).frame.rename(columns={"target": "label"})
    splits = {"train": iris.drop(index=range(0, 150, 2)), "test": iris[::2]}  # rows 101 and 142 are equal
    (found,) = findings(splits, id=None)
    assert isinstance(found, CheckWarning) and "1 of the 75" in found.message
    assert failure(findings(splits, id=None, options={"allow": 0}))


@pytest.mark.parametrize(("size", "values"), [(300, 4), (300, 200), (300, 5000), (6000, 3000)])
def test_random_splits_of_rows_with_duplicates_are_seldom_accused(size, values):
    random, accused = np.random.default_rng(1), 0
    for _ in range(8):
        keys = twins([[pd.Series(random.integers(values, size=size)).astype(str)]], fold=True)
        shared = (partners(keys, size // 4) >= 0).sum()
        accused += bool(shared) and not by_chance(keys, size // 4, shared)[1]
    assert accused == 0


def test_a_leak_stands_out_among_many_natural_duplicates():
    cells = np.random.default_rng(1).integers(20_000, size=20_000)
    cells[-1000:] = cells[:1000]
    keys = twins([[pd.Series(cells).astype(str)]], fold=True)
    assert not by_chance(keys, 4000, (partners(keys, 4000) >= 0).sum())[1]


def test_a_patient_in_two_splits_fails_but_an_unknown_one_does_not(findings):
    train = rows(0, 3, patient=["p1", "p2", ""])
    assert findings({"train": train, "test": rows(3, 5, patient=["p3", ""])}, group="patient") == []
    said = failure(findings({"train": train, "test": rows(3, 5, patient=["p2", ""])}, group="patient"))
    assert "1 of the 2 test rows shares a patient with train" in said and ": p2" in said


def test_row_numbers_that_start_again_in_each_file_are_no_shared_ids(findings):
    assert findings({"train": rows(0, 50, id=range(50)), "test": rows(50, 70, id=range(20))}) == []
    assert "by id" in failure(findings({"train": rows(0, 50, id=range(50)), "test": rows(30, 50, id=range(30, 50))}))
    assert "20 of the 20" in failure(findings({"train": rows(0, 50, id=range(50)), "test": rows(0, 20, id=range(20))}))


def test_the_column_that_names_the_split_is_no_input(findings):
    both = pd.concat([rows(0, 30, part="train"), rows(15, 45, part="test")]).drop(columns="id")
    assert "15 of the 30" in failure(findings({"all": both}, column="part", id=None))


def test_files_are_compared_by_content_not_by_name(findings, tmp_path):
    for split, content in {"train": b"one", "test": b"two"}.items():
        (tmp_path / split / "walrus").mkdir(parents=True)
        (tmp_path / split / "walrus/1.png").write_bytes(content)
    splits = {"train": "train", "test": "test"}
    assert findings(splits, options={"allow": 0}) == []
    (tmp_path / "train/walrus/2.png").write_bytes(b"two")
    said = failure(findings(splits, options={"allow": 0}))
    assert "test file 1.png and train file 2.png" in said and "walrus" not in said


@pytest.mark.parametrize(
    ("early", "late"),
    [
        ("9", "10"),
        ("2023-12-31", "2024-01-01 08:00"),
        ("2024-01-01T12:00:00+05:00", "2024-01-01T09:00:00Z"),
        ("31/01/2024", "01/02/2024"),
        ("1/31/24", "2/1/24"),
        ("Dec 5, 2023", "Apr 1, 2024"),
        ("01/02/2023", "01/02/2024"),
    ],
)
def test_evaluated_rows_must_follow_the_training_rows(findings, early, late):
    def timed(train, test):
        return findings({"train": rows(0, 2, day=[early, train]), "test": rows(2, 4, day=[test, ""])}, time="day")

    assert timed(early, late) == timed(late, late) == []
    assert "1 of the 2 test rows has a `day` before" in failure(timed(late, early))


def test_test_rows_may_come_after_an_evaluated_val(findings):
    splits = {"train": rows(0, 2, day=1), "val": rows(2, 4, day=2), "test": rows(4, 6, day=3)}
    assert findings(splits, split="val", time="day") == []


@pytest.mark.parametrize(("train", "test", "why"), [("01/02/2024", "02/01/2024", "could be"), ("x", "y", "not times")])
def test_times_are_not_guessed(findings, train, test, why):
    with pytest.raises(Inconclusive, match=why):
        findings({"train": rows(0, 1, day=train), "test": rows(1, 2, day=test)}, time="day")


def test_with_nothing_to_compare_it_says_what_to_declare(findings):
    with pytest.raises(Skipped, match="declare the training data"):
        findings({"test": rows(0, 5)})
    with pytest.raises(Skipped, match="no input column in common"):
        findings({"train": rows(0, 5)[["label"]], "test": rows(5, 9)[["label"]]}, id=None)


def test_a_group_is_the_same_once_pandas_has_saved_it_as_a_float(findings):
    splits = {"train": rows(0, 3, patient=[None, 17, 18]), "test": rows(3, 5, patient=[17, 19])}
    assert "1 of the 2 test rows shares a patient" in failure(findings(splits, group="patient"))


def test_a_row_number_or_the_name_of_the_split_does_not_hide_a_copy(findings):
    train, test = rows(0, 80, idx=range(80), part="train"), rows(60, 80, idx=range(100, 120), part="test")
    assert "20 of the 20 test rows share inputs" in failure(findings({"train": train, "test": test}, id=None))


def test_with_hidden_labels_the_agent_is_shown_no_row(findings):
    splits = {"train": rows(0, 30, name="walrus"), "test": rows(10, 30, name="walrus")}
    (found,) = findings(splits, hide_labels=True)
    assert "20 of the 20" in found.message and found.notes == [] and "test row 1 and train row 11" in found.declare
    assert "walrus" not in repr(vars(found)) and "r10" not in repr(vars(found))


def test_advice_to_allow_a_leak_is_for_the_person_alone(findings):
    (found,) = findings({"train": rows(0, 30), "test": rows(10, 30)})
    assert "allow: 20" in found.declare and "allow" not in found.help


def in_code(folder, predictions, output="accuracy=0.5 n=4", metrics="accuracy"):
    rows(0, 8, patient=list("aabbccdd"), site=list("nsnsnsns")).to_csv(folder / "all.csv", index=False)
    data = {"file": "all.csv", "id": "id", "label": "label", "group": "patient"}
    predictions = predictions | {"id": [f"r{n}" for n in predictions["id"]], "prediction": "walrus"}
    attempt = make_attempt(folder, output=output, predictions=predictions, declare={"data": data, "metrics": metrics})
    return run_check(leakage, attempt)


@pytest.mark.parametrize(("second", "state"), [([4, 5], "passed"), ([5, 6], "failed")])
def test_each_models_own_split_is_judged(tmp_path, second, state):
    output = "model=a accuracy=0.5 n=2\nmodel=b accuracy=0.5 n=2"
    predictions = {"id": [0, 1, *second], "model": list("aabb")}
    assert in_code(tmp_path, predictions, output, {"accuracy": {"by": "model"}}).state == state


def test_subgroups_of_one_split_are_not_compared_with_each_other(tmp_path):
    output = "site=n accuracy=0.5 n=2\nsite=s accuracy=0.5 n=2"
    assert in_code(tmp_path, {"id": [0, 1, 2, 3]}, output, {"accuracy": {"by": "site"}}).state == "passed"


@pytest.mark.parametrize(("folds", "state"), [("00110011", "passed"), ("00110001", "failed"), (None, "skipped")])
def test_a_group_lies_in_one_fold(tmp_path, folds, state):
    result = in_code(tmp_path, {"id": range(8)} | ({"fold": list(folds)} if folds else {}))
    assert result.state == state and ("2 of the 8 rows share a patient" in result.text) == (state == "failed")


def test_sealed_rows_are_not_quoted(tmp_path):
    splits = {"train": rows(0, 30), "test": rows(10, 30)}
    result = run_check(leakage, make_attempt(tmp_path, splits=splits, declare={"sealed": True, "task": "Evaluate."}))
    assert result.state == "failed" and "fine text" not in repr(result) and "r10" not in repr(result)


@pytest.mark.parametrize(("fitted", "alike"), [((0, 1), False), ((0, 1, 3), True), (None, True)])
def test_duplicates_that_a_recorded_script_dropped_are_no_training_rows(tmp_path, fitted, alike):
    rows(0, 4, text=list("abcc")).to_csv(tmp_path / "all.csv", index=False)
    attempt = make_attempt(
        tmp_path, declare={"record": True, "data": {"file": "all.csv", "id": "id", "label": "label"}}
    )
    scored = ScoredRows(pd.DataFrame({"id": ["r2"], "prediction": "walrus"}), fitted, [], {})
    found = Result(Key("accuracy"), 1, 1, n=1, scored=scored)
    result = run_check(leakage, replace(attempt, results=with_entries(attempt.results, {found.key: found})))
    assert result.state == "passed" and ("shares inputs" in result.text) == alike
