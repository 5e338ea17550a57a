"""`harness init` drafts an unchanged script or notebook from what the recorder saw."""

import random

import pytest
from drafting import drafted, init, run
from notebooks import notebook

from harness.claims import Claims
from harness.commands.init.expected import SavedValues
from harness.records.key import Key
from harness.results.result import Result

FIT = """\
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestCentroid
rows = pd.read_csv("leaves.csv")
X, y = rows[["width", "length"]], rows["tree"] == "oak"
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
model = GaussianNB().fit(X_train, y_train)
"""


def leaves(count, seed=3):
    """The label is neither the first column nor the last, and another column has a label's usual name."""
    draw = random.Random(seed)
    trees = [draw.choice(["ash", "oak"]) for _ in range(count)]
    rows = [f"{draw.gauss(tree == 'oak', 1):.5f},{tree},{draw.gauss(0, 1):.5f},{draw.choice('ab')}\n" for tree in trees]
    return "width,tree,length,class\n" + "".join(rows)


@pytest.fixture
def study(empty):
    empty.write("leaves.csv", leaves(168))
    empty.write("test.csv", "id,label\n1,a\n2,b\n")
    return empty


def test_the_file_the_label_and_each_model_come_from_the_recording(study):
    study.write("notes.txt", "read, and no table")
    models = "(model, NearestCentroid().fit(X_train, y_train))"
    prints = (
        f"for each in {models}:\n    print(each.score(X_test, y_test))\nprint('train', each.score(X_train, y_train))\n"
    )
    study.write("study.py", f"{FIT}open('notes.txt').read()\n{prints}")
    experiment, said = init(study)
    assert experiment == {
        "command": "python study.py",
        "record": True,
        "data": {"file": "leaves.csv", "label": "tree"},
        "split": "test",
        "metrics": {"accuracy": {"by": "model"}},
        "pin": ["notes.txt"],
    }
    assert "[model=NearestCentroid]" in said and "output line 3: train" in said
    assert "No check objects" in said


def test_it_says_which_line_run_will_object_to(study):
    study.write("study.py", FIT.replace("fit(X_train, y_train)", "fit(X, y)") + "print(model.score(X_test, y_test))\n")
    said = init(study)[1].partition("`harness run` will find:")[2]
    assert "error[lineage]" in said and "study.py:8" in said


def test_the_files_that_were_fitted_and_scored_are_the_splits(study):
    study.write("later.csv", leaves(47, seed=4))
    later = 'later = pd.read_csv("later.csv")\nprint(model.fit(X, y).score(later[X.columns], later["tree"] == "oak"))\n'
    study.write("study.py", FIT + later)
    experiment, said = init(study)
    assert experiment["data"] == {"splits": {"train": "leaves.csv", "test": "later.csv"}, "label": "tree"}
    assert "No check objects" in said


def test_each_number_of_a_report_is_drafted_under_one_name(study):
    report = "print(classification_report(y_test, model.predict(X_test), digits=3))\n"
    study.write("study.py", f"from sklearn.metrics import classification_report\n{FIT}{report}")
    averaged = {f"{name}_{kind}" for name in ("precision", "recall", "f1") for kind in ("macro", "weighted")}
    assert drafted(study)["metrics"].keys() == {"accuracy", *averaged}


F1_AND_A_DUMMY = """\
from sklearn.dummy import DummyClassifier
print("F1", f1_score(y_test, model.predict(X_test)))
print("Accuracy", DummyClassifier().fit(X_train, y_train).score(X_test, y_test))
"""
METRICS = "from sklearn.metrics import classification_report, f1_score, r2_score\n"


@pytest.mark.parametrize(
    ("ending", "metrics", "said"),
    [
        ("print('Accuracy:', (model.predict(X_test) == y_test).mean())", {"accuracy": {}}, "n=42"),
        ("print('Accuracy:', model.score(X_train, y_train))", {"train_accuracy": {}}, "n=126"),
        ("print('Accuracy:', r2_score(y_test, X_test['width']))", {"accuracy": {"scorer": "r2"}}, "n=42"),
        (F1_AND_A_DUMMY, {"f1": {}}, "output line 2: Accuracy"),
    ],
    ids=["by hand", "on training rows", "under another name", "a dummy's"],
)
def test_a_score_is_drafted_as_what_the_trace_shows_it_to_be(study, ending, metrics, said):
    study.write("study.py", METRICS + FIT + ending)
    experiment, output = init(study)
    assert experiment["metrics"] == metrics and said in output and "error[" not in output


def test_a_training_score_that_is_called_a_test_score_is_not_declared_right(study):
    study.write("study.py", FIT + "print('Test accuracy:', model.score(X_train, y_train))\n")
    experiment, said = init(study)
    assert list(experiment["metrics"]) == ["accuracy"] and "error[lineage]" in said


def test_reports_that_are_printed_as_dictionaries_are_drafted_for_each_model(study):
    loop = "for each in model, NearestCentroid().fit(X_train, y_train):\n"
    report = "    print(classification_report(y_test * 1, each.predict(X_test) * 1, output_dict=True))\n"
    study.write("study.py", METRICS + FIT + loop + report)
    experiment, said = init(study)
    assert experiment["metrics"]["f1_macro"] == {"by": "model"} and "No check objects" in said


def test_a_table_whose_header_lacks_the_row_names_is_read_as_r_wrote_it(study):
    header, *rows = leaves(168).replace(",", " ").splitlines()
    header = " ".join(f'"{name}"' for name in header.split())
    study.write("leaves.txt", "\n".join([header, *(f'"{at}" {row}' for at, row in enumerate(rows, 1))]))
    script = FIT.replace('"leaves.csv"', '"leaves.txt", sep=" "')
    study.write("study.py", script + "print(model.score(X_test, y_test))\n")
    assert drafted(study)["data"] == {"file": "leaves.txt", "label": "tree"}


def test_a_first_line_that_the_script_read_as_a_row_is_no_header(study):
    study.write("leaves.csv", "?,ash,?,c\n" + leaves(167).partition("\n")[2])
    read = 'pd.read_csv("leaves.csv", names=["width", "tree", "length", "class"], na_values="?").fillna(0)'
    study.write("study.py", FIT.replace('pd.read_csv("leaves.csv")', read) + "print(model.score(X_test, y_test))\n")
    data = drafted(study)["data"]
    assert len(data["file"]["columns"]) == 4 and data["label"] == "column2"


def test_an_emptied_row_does_not_make_the_header_a_row(study):
    study.write("leaves.csv", leaves(168) + ",,,\n")
    study.write("study.py", FIT.replace('.csv")', '.csv").dropna()') + "print(model.score(X_test, y_test))\n")
    assert drafted(study)["data"] == {"file": "leaves.csv", "label": "tree"}


def test_a_file_that_only_shares_the_classes_does_not_hold_the_scored_rows(study):
    draw = random.Random(5)
    for name, rows in {"train.csv": 450, "test.csv": 150}.items():
        lines = (
            f"{draw.gauss(kind, 1):.4f},{draw.gauss(0, 1):.4f},{kind}\n" for kind in draw.choices(range(3), k=rows)
        )
        study.write(name, "a,b,kind\n" + "".join(lines))
    script = """import pandas as pd
from sklearn.naive_bayes import GaussianNB
train, test = pd.read_csv("train.csv"), pd.read_csv("test.csv")
model = GaussianNB().fit(train.drop(columns="kind").values, train.kind.values)
print(model.score(test.drop(columns="kind").values, test.kind.values))
"""
    study.write("study.py", script)
    assert drafted(study)["data"] == {"splits": {"train": "train.csv", "test": "test.csv"}, "label": "kind"}


def test_two_files_that_the_script_stacks_are_not_taken_for_its_splits(study):
    study.write("later.csv", leaves(47, seed=4))
    read = 'pd.concat([pd.read_csv("leaves.csv"), pd.read_csv("later.csv")])'
    study.write("study.py", FIT.replace('pd.read_csv("leaves.csv")', read) + "print(model.score(X_test, y_test))\n")
    experiment, said = init(study)
    assert "data" not in experiment and sorted(experiment["pin"]) == ["later.csv", "leaves.csv"]
    assert "No check objects" in said


def test_rows_from_a_library_are_no_files_rows(study):
    made = "from sklearn.datasets import load_iris\nX, y = load_iris(return_X_y=True)\nX_train,"
    study.write("study.py", FIT.replace("X_train,", made, 1) + "print('accuracy', model.score(X_test, y_test))\n")
    experiment = drafted(study)
    assert "data" not in experiment and experiment["pin"] == ["leaves.csv"]
    assert "found in no file" in study.read("experiments.yaml")


def test_a_label_that_the_script_makes_leaves_the_file_declared(study):
    binned = FIT.replace('rows[["width", "length"]], rows["tree"] == "oak"', 'rows[["width"]], rows["length"] > 0')
    study.write("study.py", binned + "print(model.score(X_test, y_test))\n")
    assert drafted(study)["data"] == {"file": "leaves.csv"}
    assert "no column of the data" in study.read("experiments.yaml")
    assert run(study).metrics["accuracy"].n == 42


def test_rows_that_a_resampler_made_up_do_not_hide_the_file(study):
    smote = "from imblearn.over_sampling import SMOTE\nX, y = SMOTE(random_state=0).fit_resample(X, y)\nX_train,"
    study.write("study.py", FIT.replace("X_train,", smote, 1) + "print(model.score(X_test, y_test))\n")
    assert init(study)[0]["data"] == {"file": "leaves.csv", "label": "tree"}


def test_a_notebook_is_expected_to_show_its_saved_value(study):
    pytest.importorskip("nbclient")
    study.write("my study.ipynb", notebook((FIT, ""), ("model.score(X_test, y_test)", "0.95")))
    experiment, said = init(study, "my study.ipynb")
    assert experiment["metrics"] == {"accuracy": {"expect": 0.95}}
    assert "differs: accuracy" in said
    study.replace("experiments.yaml", "    record:", "    checks: {label-probe: false}\n    record:")
    receipt = run(study)
    assert (receipt.status, receipt.metrics["accuracy"].n) == ("differs", 42)


@pytest.mark.parametrize(
    ("now", "saved", "value", "expected"),
    [
        ("np.float64(0.8125)", "0.79", 0.8125, "0.7900"),
        ("0.5\n0.8125", "0.4\n0.79", 0.8125, "0.7900"),
        ("Accuracy: 81.25% (2.0%)", "Accuracy: 79.0% (3.1%)", 0.8125, "0.7900"),
        ("MAE: -4.25", "MAE: -4.5", 4.25, "4.5000"),
        ("accuracy 0.8125", "recall 0.79", 0.8125, None),
        ("0.8125 0.8125", "0.7 0.79", 0.8125, "0.7000"),
        ("0.5\n0.8125", "0.79", 0.8125, None),
    ],
)
def test_a_saved_value_counts_only_where_it_is_certainly_the_same_result(now, saved, value, expected):
    output = f"[cell 1]\n{now}\n[cell 2]\n0.1\n"
    values = SavedValues(output, {"[cell 1]": saved, "[cell 2]": "0.2"})
    claim = next(claim for claim in Claims.of_text(output) if claim.place.line == now.count("\n") + 2)
    result = Result(Key("accuracy"), value, 4, claim=claim)
    assert str(values.of(result)) == str(expected)


def test_a_look_at_the_data_is_neither_drafted_nor_listed(study):
    study.write("study.py", f"{FIT}print(X.abs().head())\nprint(rows.describe())\nprint(model.score(X_test, y_test))\n")
    experiment, said = init(study)
    assert experiment["metrics"] == {"accuracy": {}} and "not drafted" not in said


def test_a_recall_that_is_also_printed_as_a_sensitivity_is_drafted(study):
    recall = "from sklearn.metrics import recall_score\nr = recall_score(y_test, model.predict(X_test))\n"
    study.write("study.py", f"{FIT}{recall}print(r)\nprint('Sensitivity:', r)\nprint('Sensitivity:', 0.987654)\n")
    assert init(study)[0]["metrics"]["recall"] == {}


def test_a_frame_of_models_is_drafted_by_their_names_and_not_by_its_row_numbers(study):
    scores = "[each.score(X_test, y_test) for each in (model, NearestCentroid().fit(X_train, y_train))]"
    study.write("study.py", f"{FIT}print(pd.DataFrame({{'models': ['bayes', 'centroid'], 'Accuracy': {scores}}}))\n")
    _, said = init(study)
    assert "=centroid]" in said and "index" not in said


def test_a_searchs_progress_and_best_score_are_no_results_beside_a_table_of_models(study):
    search = """\
from sklearn.model_selection import GridSearchCV
search = GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9, 0.1, 1, 10]}, verbose=3).fit(X_train, y_train)
print(f"Best CV accuracy: {search.best_score_:.4f}")
print(f"Bayes: accuracy = {model.score(X_test, y_test):.4f}")
print(f"Centroid: accuracy = {NearestCentroid().fit(X_train, y_train).score(X_test, y_test):.4f}")
"""
    study.write("study.py", FIT + search)
    experiment, said = init(study)
    assert experiment["metrics"] == {"accuracy": {"by": "model"}} and "2 results" in said and "error[" not in said


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_searchs_progress_is_no_earlier_score_that_it_happens_to_equal(study, jobs):
    searches = f"""\
from sklearn.model_selection import GridSearchCV
first = GridSearchCV(GaussianNB(), {{"var_smoothing": [1e-9, 0.1, 1, 10]}}).fit(X_train, y_train)
again = {{"var_smoothing": [first.best_params_["var_smoothing"]]}}
GridSearchCV(GaussianNB(), again, verbose=3, n_jobs={jobs}).fit(X_train, y_train)
print(f"accuracy = {{model.score(X_test, y_test):.4f}}")
"""
    study.write("study.py", FIT + searches)
    experiment, said = init(study)
    assert experiment["metrics"] == {"accuracy": {}} and "error[" not in said


def test_a_counter_is_no_result_when_workers_finish_out_of_order(study):
    progress = "for fold in (1, 2, 3, 5, 4): print(f'[CV {fold}/5] END')\n"
    study.write("study.py", FIT + progress + "print(f'accuracy = {model.score(X_test, y_test):.4f}')\n")
    assert init(study)[0]["metrics"] == {"accuracy": {}}


def test_a_score_that_names_no_model_is_drafted_beside_one_that_does(study):
    scores = """\
from sklearn.metrics import accuracy_score
print(f"Model accuracy: {model.score(X_test, y_test):.4f}")
print(f"Naive accuracy: {accuracy_score(y_test, X_test.length > 9):.4f}")
"""
    study.write("study.py", FIT + scores)
    said = init(study)[1]
    assert "[model=Naive]" in said and "[model=GaussianNB]" in said and "not drafted" not in said


def test_a_searchs_folds_are_not_listed(study):
    search = 'GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9, 0.1, 1, 10]}, verbose=3).fit(X_train, y_train)\n'
    say = "print(f'accuracy = {model.score(X_test, y_test):.4f}')\n"
    study.write("study.py", f"from sklearn.model_selection import GridSearchCV\n{FIT}{search}{say}")
    assert "[CV" not in init(study)[1]


def test_a_wide_table_without_a_header_is_drafted_within_100_columns(empty):
    empty.env["COLUMNS"], draw = "100", random.Random(1)
    rows = [[f"{draw.gauss(at % 2, 3):.3f}" for _ in range(300)] + [str(at % 2)] for at in range(80)]
    empty.write("leaves.csv", "".join(",".join(row) + "\n" for row in rows))
    script = FIT.replace('.csv")', '.csv", header=None)').replace("fit(X_train, y_train)", "fit(X, y)")
    script = script.replace('rows[["width", "length"]], rows["tree"] == "oak"', "rows.iloc[:, :300], rows[300]")
    empty.write("study.py", script + "print('accuracy', model.score(X_test, y_test))\n")
    experiment, said = init(empty)
    assert experiment["data"] == {"file": {"file": "leaves.csv", "columns": 301}, "label": "column301"}
    assert "error[lineage]" in said and max(map(len, said.splitlines())) <= 100


REGRESSION = """\
import statsmodels.formula.api as smf
print(smf.ols("width ~ length + tree", rows[:100]).fit().summary())
"""


def test_a_regression_goes_from_init_to_a_receipt_with_nothing_typed(study):
    study.write("study.py", 'import pandas as pd\nrows = pd.read_csv("leaves.csv")\n' + REGRESSION)
    experiment, said = init(study)
    assert list(experiment) == ["command", "record", "metrics", "pin"] and "No check objects" in said
    assert experiment["metrics"]["coef"] == {"by": ["model", "term"]} and "width ~ length + tree, n=100" in said
    receipt = run(study)
    assert not receipt.findings and {metric.n for metric in receipt.metrics.values()} == {100}
    assert "se[model=width ~ length + tree,term=tree[T.oak]]" in receipt.metrics


def test_a_regression_beside_a_classifier_is_not_held_to_the_test_split(study):
    study.write("later.csv", leaves(47, seed=4))
    later = 'later = pd.read_csv("later.csv")\nprint(model.fit(X, y).score(later[X.columns], later["tree"] == "oak"))\n'
    study.write("study.py", FIT + later + REGRESSION)
    assert "splits" in drafted(study)["data"]
    receipt = run(study)
    assert not receipt.findings and {metric.n for metric in receipt.metrics.values()} == {47, 100}
    assert {"recomputed", "probed"} <= set(receipt.metrics["accuracy"].evidence)
