"""With `by`, one metric is a table of results, and no row of it is lost or misnamed."""

import json

import pandas as pd
import pytest
from claims.reading import is_result

from harness.claims import Claims, Unread, choose_all, dimensions, labels
from harness.declaration.experiment import Experiment
from harness.records.key import Key

TWO = {"accuracy[model=svm]": (0.8, 50), "accuracy[model=Random Forest]": (0.7, 50)}


def printed(text, metrics=None, split=None, **options):
    declared = {"command": "true", "metrics": metrics or {"accuracy": {"by": "model"} | options}, "split": split}
    return choose_all(Experiment.model_validate(declared), Claims.of_text(text + "\n"), {})


@pytest.fixture
def written(tmp_path):
    def written(files, **options):
        paths = {name: tmp_path / name.replace("/", "_") for name in files}
        for name, content in files.items():
            paths[name].write_text(content if isinstance(content, str) else json.dumps(content))
        declared = {"command": "true", "results": "*", "metrics": {"accuracy": {"by": "model"} | options}}
        return choose_all(Experiment.model_validate(declared), Claims.of_text(""), paths)

    return written


def table(results):
    assert all(is_result(result) for result in results.values()), results
    return {key: (pytest.approx(result.value), result.n) for key, result in results.items()}


def refusals(results):
    return {key: result for key, result in results.items() if isinstance(result, Unread)}


@pytest.mark.parametrize(
    "form",
    [
        "model={} accuracy={} n=50",
        'model="{}" accuracy={} n=50',
        "model={} macro f1=0.5 test accuracy={} n=50",
        "Model: {}, Accuracy: {} (n=50)",
        "Model: {} Accuracy: {} (n=50)",
        "Model name: {} | acc {} | n 50",
        "accuracy={1} n=50 model={0}",
        "{}: accuracy={} n=50",
        "{}: loss=0.31 accuracy={} n=50",
        "{} loss 0.31 accuracy {} n 50",
        "{} mean absolute error=3.1 accuracy={} n=50",
        "{}: train accuracy=0.99 n=400, test accuracy={} n=50",
        "{} (test): accuracy={} n=50",
        "{} accuracy: {} (n=50)",
        "{} test set accuracy: {} (n=50)",
        "{:14} accuracy={} n=50",
        "[{}] accuracy={} n=50",
        "- **{}** - accuracy={} n=50",
        "[1/2] {} -> accuracy={} n=50",
        "seed=7 {}: accuracy={} n=50",
        "2026-03-01 10:00:01,532 INFO study: {}: accuracy={} n=50",
        "INFO:root:{}: accuracy={} n=50",
        "Accuracy of {}: {} (n=50)",
        "Accuracy for {} on the test set: {} (n=50)",
        "Accuracy ({}): {} n=50",
        '{{"model": "{}", "accuracy": {}, "n": 50}}',
        '{{"name": "{}", "accuracy": {}, "n": 50}}',
        '{{"model": "{}", "metrics": {{"accuracy": {}, "n": 50}}}}',
        "{} {{'accuracy': {}, 'n': 50}}",
        "model={} {{'accuracy': {}}} n=50",
    ],
)
def test_a_line_for_each_model(form):
    text = "\n".join([form.format("svm", 0.8), form.format("Random Forest", 0.7)])
    assert table(printed(text, split="test")) == TWO


@pytest.mark.parametrize(
    "text",
    [
        "| model | accuracy | n |\n|--|--|--|\n| svm | 0.8 | 50 |\n| Random Forest | 0.7 | 50 |",
        "|clf|kernel|acc|n|\n|svm|rbf|0.8|50|\n|Random Forest|-|0.7|50|\n|mean||0.75|50|",
        "| n | accuracy | Model |\n| 50 | 0.8 | svm |\n| 50 | 0.7 | Random Forest |",
        "               accuracy   n\nsvm                 0.8  50\nRandom Forest       0.7  50",
        "             clf  accuracy   n\n0            svm       0.8  50\n1  Random Forest       0.7  50",
        "|Name|Shots|Metric|Value|n|\n|svm|0|f1|0.1|50|\n||0|acc|0.8|50|\n| - Random Forest|0|acc|0.7|50|",
        "model accuracy n\nsvm 0.8 50\nRandom Forest 0.7 50\nfinished in 3.2",
        "model     accuracy   n\nsvm       0.800     50\nRandom Forest 0.700     50",
        "| metric | svm | Random Forest |\n| accuracy | 0.8 | 0.7 |\n| n | 50 | 50 |",
        "svm: accuracy=0.8 n=50, Random Forest: accuracy=0.7 n=50",
        "svm: accuracy=0.8 n=50\nRandom Forest: accuracy=0.7 n=50\nMean accuracy=0.75 n=50\nstd: accuracy=0.05 n=50",
        "model=svm accuracy=0.8 n=50\nmodel=Random Forest accuracy=0.7 n=50\nBest: accuracy=0.8 n=50",
        "svm: accuracy=0.8 n=50\nRandom Forest: accuracy=0.7 n=50\nBest model: svm with accuracy 0.8",
        "INFO study: model=svm acc=0.8 n=50\nINFO study: model=Random Forest acc=0.7 n=50\nINFO study: acc=0.75",
        "svm: accuracy=0.8 n=50\nRandom Forest: accuracy=0.7 n=50\nAverage over models: accuracy=0.75 n=50",
        "Epoch 1: accuracy=0.2 n=50\nsvm: accuracy=0.8 n=50\nsvm top 5 accuracy=0.99\nRandom Forest: accuracy=0.7 n=50",
        '{"svm": {"accuracy": 0.8, "n": 50}, "Random Forest": {"accuracy": 0.7, "n": 50}}',
    ],
)
def test_a_table_of_models(text):
    assert table(printed(text)) == TWO


MODELS = ["baseline", "Majority Class", "3-NN", "llama 3.1", "llama3:8b", "SVC(C=1, gamma=2)", "Model 2", "drop"]
MODELS += ["weighted kNN", "Balanced Random Forest", "gpt-4o", "org/bert-base", "決定木", "classification"]


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("form", ["model={} accuracy={} n=50", "{}: accuracy={} n=50", "| {} | {} | 50 |"])
def test_a_model_may_have_any_name(form, name):
    text = "\n".join(["| method | accuracy | n |", form.format("svm", 0.8), form.format(name, 0.7)])
    assert table(printed(text)) == {"accuracy[model=svm]": (0.8, 50), f"accuracy[model={name}]": (0.7, 50)}


def test_a_longer_name_of_a_metric_is_no_model():
    text = "svm root mean squared error: 2 n=9\nsvm mean squared error: 4 n=9"
    assert table(printed(text, {"mse": {"by": "model"}})) == {"mse[model=svm]": (4, 9)}


@pytest.mark.parametrize(
    "form",
    ["task={1} model={0} accuracy={2} n=5", "{0}: task={1} accuracy={2} n=5", "{0} | {1} | accuracy={2} n=5"],
)
def test_two_dimensions_make_keys_in_the_declared_order(form):
    text = "\n".join(form.format(*row) for row in [("svm", "sums", 0.8), ("svm", "echo", 0.1), ("lr", "sums", 0.7)])
    results = printed(text + "\nmodel=svm accuracy=0.45 n=10" * ("model=" in form), by=["model", "task"])
    assert table(results) == {
        "accuracy[model=svm,task=sums]": (0.8, 5),
        "accuracy[model=svm,task=echo]": (0.1, 5),
        "accuracy[model=lr,task=sums]": (0.7, 5),
    }
    assert [(key.metric, key.by) for key in results][1] == ("accuracy", {"model": "svm", "task": "echo"})


@pytest.mark.parametrize(
    ("by", "text", "values"),
    [
        ("fold", "Fold 1: accuracy=0.8 n=50\nFold 2: accuracy=0.7 n=50", ["1", "2"]),
        ("lr", "lr=0.01 accuracy=0.8 n=50\nlr=1e-3 accuracy=0.7 n=50", ["0.01", "1e-3"]),
        ("k", "| k | accuracy | n |\n| 1 | 0.8 | 50 |\n| 5 | 0.7 | 50 |", ["1", "5"]),
        ("class", "class cat accuracy=0.8 n=50\nclass=dog accuracy=0.7 n=50", ["cat", "dog"]),
        ("subset", "subset=easy accuracy=0.8 n=50\nsubset=hard accuracy=0.7 n=50", ["easy", "hard"]),
        ("split", "train accuracy=0.8 n=50\nsplit=val accuracy=0.7 n=50", ["train", "val"]),
    ],
)
def test_a_dimension_need_not_be_a_model(by, text, values):
    assert table(printed(text, split="test", by=by)) == {
        f"accuracy[{by}={values[0]}]": (0.8, 50),
        f"accuracy[{by}={values[1]}]": (0.7, 50),
    }


def test_a_classification_report_by_class():
    report = " precision recall f1-score support\n\ncat 0.9 0.8 0.8 30\ndog 0.6 0.7 0.6 20\n\nmacro avg 0.7 0.7 0.7 50"
    assert table(printed(report, {"recall": {"by": "class"}})) == {
        "recall[class=cat]": (0.8, 30),
        "recall[class=dog]": (0.7, 20),
    }


def test_a_pattern_names_the_dimension_in_a_group():
    text = "== svm ==\nhits 0.8 of n=50\n== Random Forest ==\nhits 0.7 of n=50"
    assert table(printed(text, pattern=r"== (?P<model>[\w ]+) ==\nhits (?P<value>\S+)")) == TWO
    assert table(printed("svm: hits 0.8 n=50\nRandom Forest: hits 0.7 n=50", pattern=r"hits (?P<value>\S+)")) == TWO


@pytest.mark.parametrize("value", ["nan", "0,7", "0.7 n=50\nlr: accuracy=0.6"])
def test_a_row_that_cannot_be_read_is_refused_and_the_others_stand(value):
    results = printed(f"svm: accuracy=0.8 n=50\nlr: accuracy={value} n=50")
    assert results["accuracy[model=svm]"].value == 0.8
    assert "accuracy[model=lr]" in refusals(results)["accuracy[model=lr]"].message


@pytest.mark.parametrize("cells", [",50", "#DIV/0!,50", "about 0.6,50"])
def test_a_row_of_a_file_without_its_number_does_not_go_missing(written, cells):
    files = {"m.csv": f"model,accuracy,n\nsvm,0.8,50\nlr,{cells}\nsvm,,\nRandom Forest,0.7,50\n"}
    assert list(refusals(written(files))) == ["accuracy[model=lr]"]
    assert table(written(files, by={"model": ["svm", "Random Forest"]})) == TWO


def test_a_failed_row_does_not_end_a_printed_table():
    results = printed("|model|accuracy|n|\n|svm|0.8|50|\n|lr|failed|-|\n|knn|0.7|50|")
    assert list(refusals(results)) == ["accuracy[model=lr]"] and results["accuracy[model=knn]"].value == 0.7


def test_take_last_is_for_each_row():
    log = "\n".join(
        f"model={name} epoch={i} accuracy=0.{i} n=50" for name, last in [("a", 3), ("b", 5)] for i in range(last)
    )
    assert table(printed(log, take="last")) == {"accuracy[model=a]": (0.2, 50), "accuracy[model=b]": (0.4, 50)}


def test_required_values_are_exactly_those():
    by = {"task": ["sums", "echo"]}
    both = "task=Sums accuracy=0.8 n=5\ntask=echo accuracy=0.1 n=5\ntask=all accuracy=0.45 n=10"
    assert list(table(printed(both, by=by))) == ["accuracy[task=sums]", "accuracy[task=echo]"]
    found = refusals(printed("task=sums accuracy=0.8 n=5\ntask=easy accuracy=0.9 n=5", by=by))
    assert list(found) == ["accuracy[task=easy]", "accuracy[task=echo]"]
    assert "sums, echo" in found["accuracy[task=easy]"].message and "required" in found["accuracy[task=echo]"].message


def test_each_model_needs_each_required_task():
    text = "model=a task=x accuracy=0.8 n=5\nmodel=a task=y accuracy=0.8 n=5\nmodel=b task=x accuracy=0.8 n=5"
    assert list(refusals(printed(text, by=["model", {"task": ["x", "y"]}]))) == ["accuracy[model=b,task=y]"]


def test_values_that_nothing_tells_apart_are_refused_with_what_might():
    ((key, refusal),) = printed("clf=a accuracy=0.8 n=5\nclf=b accuracy=0.7 n=5").items()
    assert key == "accuracy" and "without its model" in refusal.message
    assert "clf" in refusal.declare and "declare" not in refusal.help and len(refusal.notes) == 2


def test_too_many_results_are_refused(monkeypatch):
    monkeypatch.setattr(dimensions, "MOST_RESULTS", 3)
    (refusal,) = printed("\n".join(f"model=m{i} accuracy=0.5 n=5" for i in range(4))).values()
    assert "limit of 3 results" in refusal.message


def test_no_row_is_lost_in_a_long_table():
    assert len(table(printed("\n".join(f"model=m{i} accuracy=0.5 n=5" for i in range(2100))))) == 2100


SVM, FOREST = {"accuracy": 0.8, "n": 50}, {"accuracy": 0.7, "n": 50}


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({"m.csv": "model,accuracy,n\nsvm,0.8,50\nRandom Forest,0.7,50\n"}, {}),
        ({"m.csv": ",accuracy,n\nsvm,0.8,50\nRandom Forest,0.7,50\n"}, {}),
        ({"m.csv": "model,metric,value,n\nsvm,accuracy,0.8,50\nsvm,f1,0.1,50\nRandom Forest,accuracy,0.7,50\n"}, {}),
        ({"m.csv": "model,hit,kept\nsvm,0.8,50\nRandom Forest,0.7,50\n"}, {"key": "hit", "n_key": "kept"}),
        ({"m.json": [{"model": "svm"} | SVM, {"model": "Random Forest"} | FOREST]}, {}),
        ({"m.json": {"study": {"models": {"svm": {"test": SVM}, "Random Forest": {"test": FOREST}}}}}, {}),
        ({"m.json": {"svm": SVM | {"old": {"accuracy": 0.1, "n": 9}}, "Random Forest": FOREST}}, {}),
        ({"m.json": {"rows": 50, "accuracy": {"svm": 0.8, "Random Forest": 0.7, "std": 0.05}}}, {"n_key": "rows"}),
        (
            {"m.json": {"svm": {"hit": 0.8, "k": 50}, "Random Forest": {"hit": 0.7, "k": 50}}},
            {"key": "*.hit", "n_key": "*.k"},
        ),
        ({"m.json": {"runs": [{"model": "svm"} | SVM, {"model": "Random Forest"} | FOREST], "summary": SVM}}, {}),
        ({"out/svm.json": SVM, "out/Random Forest.json": FOREST}, {}),
        ({"svm/metrics.json": SVM, "Random Forest/metrics.json": FOREST}, {}),
        ({"m.txt": "rows: 50\nsvm: accuracy=0.8\nRandom Forest: accuracy=0.7\n"}, {"n_key": "rows"}),
    ],
)
def test_a_results_file_holds_a_table(written, files, options):
    assert table(written(files, **options)) == TWO


def suite():
    scores = {"drop": {"acc,none": 0.25, "acc_norm,none": 0.5}, "test_law": {"acc,none": 0.75}}
    sizes = {"drop": {"original": 60, "effective": 60}, "test_law": {"original": 40, "effective": 20}}
    return {"results": scores, "n-samples": sizes}


def test_each_task_of_a_suite_keeps_its_own_n_and_its_limit(written):
    results = written({"results.json": suite()}, by="task")
    assert table(results) == {"accuracy[task=drop]": (0.25, 60), "accuracy[task=test_law]": (0.75, 20)}
    assert [result.total for result in results.values()] == [None, 40]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("num_q\tall\t12\nmap\tall\t0.28", {"n_key": "num_q"}, {"map": (0.28, 12)}),
        ("Test rows: 1,200\nTrain rows: 9\nmap=0.28", {"n_key": "rows"}, {"map": (0.28, 1200)}),
        ("kept=12\nhits 0.28", {"n_key": "kept", "pattern": r"hits (?P<value>\S+)"}, {"map": (0.28, 12)}),
        (
            "kept=12\na: map=0.2\nb: map=0.3",
            {"n_key": "kept", "by": "x"},
            {"map[x=a]": (0.2, 12), "map[x=b]": (0.3, 12)},
        ),
        (
            "x=a kept=12\nx=b kept=7\nx=a map=0.2\nx=b map=0.3",
            {"n_key": "kept", "by": "x"},
            {"map[x=a]": (0.2, 12), "map[x=b]": (0.3, 7)},
        ),
    ],
)
def test_n_key_names_an_n_on_a_line_of_its_own(text, options, expected):
    assert table(printed(text, {"map": options}, "test")) == expected


@pytest.mark.parametrize(
    ("lines", "cause"),
    [("", "was not found"), ("kept=12\nkept=7", "several"), ("kept=0.5", "not a count"), ("train kept=9", "not found")],
)
def test_an_n_key_that_gives_no_one_count_is_refused(lines, cause):
    assert cause in printed(f"{lines}\nmap=0.28 n=3", {"map": {"n_key": "kept"}})["map"].message


NAMES = ["accuracy", "f1_macro", "recall@5", "en_de_bleu", "de_en_bleu", "PondBench_score", "точность"]
NAMES += [f"loss_{i}" for i in range(2 * labels.FEW)]


@pytest.mark.parametrize(
    "layout",
    [
        lambda values: "\n".join(f"{name}={value} n=9" for name, value in values.items()),
        lambda values: " ".join(f"{name}={value}" for name, value in values.items()) + " n=9",
        lambda values: json.dumps(values | {"n": 9}),
        lambda values: "\t".join([*values, "n"]) + "\n" + "\t".join(map(str, [*values.values(), 9])),
        lambda values: "| metric | value | n |\n" + "\n".join(f"| {k} | {v} | 9 |" for k, v in values.items()),
    ],
    ids=["lines", "one line", "object", "columns", "rows"],
)
def test_many_metrics_are_each_read_as_they_would_be_alone(layout):
    values = {name: (place + 1) / 1000 for place, name in enumerate(NAMES)}
    results = printed(layout({name.lower(): value for name, value in values.items()}), NAMES)
    assert list(results) == NAMES and table(results) == {name: (value, 9) for name, value in values.items()}


WARNING = "fit.py:9: ConvergenceWarning: it failed to converge:\n\nScale the data as shown in:\n    the guide\n"
FRAME = pd.DataFrame({"model": ["svm", "Random Forest"], "accuracy": [0.8, 0.7], "n": 50})


@pytest.mark.parametrize(
    "text",
    [
        f"model          accuracy   n\nsvm            0.8       50\n{WARNING}Random Forest  0.7       50",
        f"|model|accuracy|n|\n|svm|0.8|50|\n{WARNING * 15}|Random Forest|0.7|50|",
        f"| model | accuracy | n |\n| svm | 0.8 | 50 |\n{WARNING}| lr | crashed |\n| Random Forest | 0.7 | 50 |",
        "|name|accuracy|n|\n|svm|0.8|50|\n{'name': 'Random Forest', 'accuracy': 0.7, 'n': 50}\n|mean|0.75|50|",
        "|model|accuracy|n|\n|svm|0.8|50|\n\n|Random Forest|0.7|50|\n\n|model|f1|n|\n|lr|0.1|50|",
        "|model|accuracy|n|\n|svm|0.8|50|\n|Random Forest|0.7|50|\nAnd the F1:\n|svm|0.1|50|\n|lr|0.1|50|",
        str(FRAME.set_index("model")),
        str(FRAME.assign(kernel="rbf").set_index(["kernel", "model"])),
        FRAME.assign(**{"other" * 20: 1}).to_string(line_width=60),
        "│ model ┆ accuracy ┆ n │\n│ --- ┆ --- ┆ --- │\n│ str ┆ f64 ┆ i64 │\n"
        "│ svm ┆ 0.8 ┆ 50 │\n│ Random Forest ┆ 0.7 ┆ 50 │",
        "            model accuracy  n\n9             svm      0.8 50\n10  Random Forest      0.7 50",
        "INFO:main:svm: accuracy=0.8 n=50\nINFO:trees.eval:Random Forest: accuracy=0.7 n=50",
    ],
)
def test_a_table_is_read_to_its_end_however_it_is_laid_out_or_interrupted(text):
    assert table(printed(text)) == TWO


@pytest.mark.parametrize("outer", [[], ["kernel"]])
def test_the_name_of_an_index_may_have_blanks_in_it(outer):
    frame = FRAME.assign(kernel="rbf").rename(columns={"model": "ml model"}).set_index([*outer, "ml model"])
    found = table(printed(str(frame), by="ml_model"))
    assert found == {key.replace("model", "ml_model"): value for key, value in TWO.items()}


def test_the_last_epoch_of_an_interrupted_table_is_the_last():
    text = "epoch  accuracy   n\n    1     0.700  50\nsaved the model\n    2     0.800  50\nelapsed  3.2  s"
    assert table(printed(text, {"accuracy": {"take": "last"}})) == {"accuracy": (0.8, 50)}


def test_a_name_that_ends_in_a_number_does_not_end_a_table():
    assert len(table(printed(FRAME.replace("svm", "k NN 3")[::-1].to_string(index=False)))) == 2


def test_a_table_that_pandas_cut_short_is_refused():
    assert refusals(printed(str(pd.DataFrame({"model": map("m{}".format, range(99)), "accuracy": 0.5, "n": 50}))))


@pytest.mark.parametrize(
    "row", ["lr: accuracy=failed n=50", "lr: accuracy=[0.7, 0.8]", '{"model": "lr", "accuracy": [0.7, 0.8]}']
)
def test_a_line_without_its_number_does_not_go_missing(row):
    assert list(refusals(printed(f"svm: accuracy=0.8 n=50\n{row}"))) == ["accuracy[model=lr]"]


@pytest.mark.parametrize("name", ["(30, 50]", "[50, 65)", ">90", "self-training"])
@pytest.mark.parametrize("form", ["kind={} accuracy=0.8 n=50", "{}: accuracy=0.8 n=50"])
def test_a_name_may_be_a_range_or_hold_the_name_of_a_split(form, name):
    assert table(printed(form.format(name), split="test", by="kind")) == {Key("accuracy", {"kind": name}): (0.8, 50)}


def test_a_dimension_that_is_named_twice_on_one_line_is_refused():
    (refusal,) = printed("model=svm accuracy=0.8 n=50 | model=knn accuracy=0.7 n=50").values()
    assert "several different values" in refusal.message and "pattern" in refusal.declare


def test_a_score_is_never_the_value_of_a_dimension():
    results = printed("Accuracy for Small Model: 0.71 n=50\nPlain Accuracy: 0.78 n=50")
    assert table(results) == {"accuracy[model=Small Model]": (0.71, 50), "accuracy[model=Plain]": (0.78, 50)}


def test_a_total_row_is_no_model_if_its_n_is_the_sum_of_the_others(written):
    rows = "model,accuracy,n\nsvm,0.8,50\nRandom Forest,0.7,50\n"
    results = written({"m.csv": rows + "Total,1.5,100\n"})
    assert table(results) == TWO and [each.text for each in results.left_out["accuracy"].totals] == ["1.5"]
    assert "accuracy[model=Total]" in written({"m.csv": rows + "Total,0.9,50\n"})


def test_a_short_name_does_not_turn_one_classs_score_into_the_models():
    report = "a {'1': {'f1-score': 0.9, 'support': 3}, 'macro avg': {'f1-score': 0.7, 'support': 5}}"
    assert list(refusals(printed(report, {"f1": {"by": "model", "take": "last"}}))) == ["f1"]
    assert table(printed(report, {"f1_macro": {"by": "model"}})) == {"f1_macro[model=a]": (0.7, 5)}


def test_a_negative_cell_does_not_shift_its_row_of_a_frame():
    frame = pd.DataFrame({"Model": ["Linear Regression", "SVR"], "MAE": [4213.8357, 8597.45121], "R2": [0.78, -0.07]})
    frame.insert(1, "RMSE", [5829.472572, 12893.253835])
    found = printed(str(frame), {name: {"by": "model"} for name in ("rmse", "mae", "r2")})
    values = {key.metric: claim.value for key, claim in found.items() if key.by == {"model": "SVR"}}
    assert values == {"rmse": 12893.253835, "mae": 8597.45121, "r2": -0.07} and len(found) == 6
