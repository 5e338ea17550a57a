"""`harness init` drafts a declaration that `harness run` accepts."""

import json

import pytest
from drafting import drafted, init, run

CHECKED = ["printed", "recomputed", "probed"]


@pytest.fixture
def fresh(project):
    (project / "experiments.yaml").unlink()
    return project


def test_a_project_with_three_splits_needs_no_edit(fresh):
    before = set(fresh.root.iterdir())
    assert drafted(fresh) == {
        "command": "python evaluate.py",
        "data": {
            "splits": {name: f"data/{name}.csv" for name in ("train", "val", "test")},
            "id": "id",
            "label": "label",
        },
        "split": "test",
        "predictions": "out/pred.csv",
        "metrics": {"accuracy": {}},
    }
    assert set(fresh.root.iterdir()) - before == {fresh / "experiments.yaml", fresh / ".harness"}
    assert "# guess" in fresh.read("experiments.yaml") and "`expect: VALUE`" in fresh.read("experiments.yaml")
    assert run(fresh).metrics["accuracy"].evidence == CHECKED


def test_a_script_that_scores_another_split_is_not_declared_right(fresh):
    experiment, said = init(fresh, "python", "evaluate.py", "val")
    assert experiment["split"] == "test"
    assert "`harness run` will find:\nerror[split]" in said


def test_n_is_counted_for_a_script_that_prints_none(fresh):
    fresh.replace("evaluate.py", " n={len(rows)}", "")
    assert drafted(fresh)["metrics"] == {"accuracy": {"n_from": "predictions"}}


def test_it_says_which_key_would_raise_the_evidence(fresh):
    fresh.replace("evaluate.py", '"out/pred.csv"', "os.devnull")
    assert "predictions" not in drafted(fresh)
    assert "`predictions`" in fresh.read("experiments.yaml")


def test_a_results_file_and_a_metric_of_ones_own(empty):
    empty.write("saved.txt", json.dumps({"eval_bleu": 27.5, "eval_samples": 300, "eval_runtime": 1.5, "epoch": 2.0}))
    experiment = drafted(empty, "cp saved.txt eval_results.json")
    assert (experiment["results"], experiment["metrics"]) == ("eval_results.json", {"bleu": {}})
    assert "`scorer`" in empty.read("experiments.yaml")
    assert run(empty).metrics["bleu"].value == 27.5


def test_a_training_log_takes_the_last_value_and_says_so(empty):
    experiment = drafted(empty, "printf", r"epoch 1 acc=0.7 n=50\nepoch 2 acc=0.8 n=50\n")
    assert experiment["metrics"] == {"accuracy": {"take": "last"}}
    assert "the last of several" in empty.read("experiments.yaml")


def shown(lab, output):
    """A command that prints this, as a program in any language might."""
    lab.write("shown.log", output)
    return "cat shown.log"


def values(lab):
    return {key: metric.value for key, metric in run(lab).metrics.items()}


def test_each_model_is_a_result(empty):
    command = shown(empty, "model=svm accuracy=0.7 n=50\nmodel=knn accuracy=0.8 n=50\n")
    assert drafted(empty, command)["metrics"] == {"accuracy": {"by": "model"}}
    assert values(empty) == {"accuracy[model=svm]": 0.7, "accuracy[model=knn]": 0.8}


def test_no_task_of_a_suite_is_dropped(empty):
    results = {task: {"alias": task, "acc,none": 0.5, "acc_stderr,none": 0.1} for task in ("sums", "echo")}
    results["words"] = {"alias": "words", "exact_match,strict": 0.25}
    sizes = {task: {"original": 20, "effective": 20} for task in results}
    command = shown(empty, json.dumps({"results": results, "n-samples": sizes}))
    experiment = drafted(empty, f"{command} > results_2025-01-02T03-04-05.json")
    assert experiment["results"] == "results_*.json"
    assert values(empty) == {"accuracy[task=sums]": 0.5, "accuracy[task=echo]": 0.5, "exact_match": 0.25}


@pytest.mark.parametrize(
    "output",
    [
        "accuracy=0.8 n=20\ncat: accuracy=0.9 n=10\ndog: accuracy=0.7 n=10",
        "Overall accuracy: 0.8 (n=20)\n  cat accuracy: 0.9 (n=10)\n  dog accuracy: 0.7 (n=10)",
        "Accuracy: 0.8 (n=20)\nAccuracy of cat : 90 %\nAccuracy of dog : 70 %",
        "Overall\naccuracy=0.8 n=20\nClass cat\naccuracy=0.9 n=10\nClass dog\naccuracy=0.7 n=10",
        "overall accuracy=0.8 n=20\nclass 0 accuracy=0.9 n=10\nclass 1 accuracy=0.7 n=10",
    ],
)
def test_the_overall_line_is_drafted_and_the_classes_are_named(empty, output):
    drafted(empty, shown(empty, output))
    assert values(empty) == {"accuracy": 0.8}
    assert "dog" in empty.read("experiments.yaml") or "0.7 n=10" in empty.read("experiments.yaml")


def test_a_result_that_is_not_drafted_is_named(empty):
    command = shown(empty, "accuracy=0.8 n=20\ntop5_accuracy=0.95\njudge score: 3.5\n")
    assert list(drafted(empty, f"{command}; echo '{{\"bleu\": 27.5}}' > more.json")["metrics"]) == ["accuracy"]
    not_drafted = empty.read("experiments.yaml").partition("not drafted")[2]
    assert all(value in not_drafted for value in ("0.95", "3.5", "27.5"))


def test_rates_and_cut_offs_are_drafted_if_they_have_an_n_and_else_listed(empty):
    output = "Hit@6: 0.800 | MRR@6: 0.489 | Accuracy: 0.700 | n=30\nrefusal rate: 12% (n=50)\nHit@1: 0.433\n"
    drafted(empty, shown(empty, output))
    assert values(empty) == {"accuracy": 0.7, "hit@6": 0.8, "mrr@6": 0.489, "refusal_rate": 0.12}
    assert "Hit@1: 0.433" in empty.read("experiments.yaml").partition("not drafted")[2]


@pytest.mark.parametrize(
    ("output", "keys"),
    [
        ("C=0.1 r2=0.8 n=20\nC=1.0 r2=0.7 n=20", ["r2[c=0.1]", "r2[c=1.0]"]),
        (
            "Lasso alpha 0.1: r2=0.8 n=20\nbatch-norm: r2=0.7 n=20",
            ["r2[model=Lasso alpha 0.1]", "r2[model=batch-norm]"],
        ),
    ],
)
def test_a_model_whose_name_looks_like_a_setting_is_a_result(empty, output, keys):
    drafted(empty, shown(empty, output))
    assert values(empty) == dict(zip(keys, (0.8, 0.7), strict=True))


def test_a_column_that_is_not_drafted_is_listed_though_its_row_is(empty):
    drafted(
        empty, shown(empty, "| model | gist | MRR |\n|---|---|---|\n| bm25 | 0.81 | 0.52 |\n| dense | 0.72 | 0.44 |")
    )
    assert "0.81" in empty.read("experiments.yaml").partition("not drafted")[2]


def test_the_result_after_a_long_training_log_is_drafted_alone(empty):
    log = "".join(f"epoch {n} loss={1 / (n + 2):.5f} val_acc=0.{n % 90 + 10}\n" for n in range(3000))
    assert drafted(empty, shown(empty, f"{log}test accuracy=0.81 n=200"))["metrics"] == {"accuracy": {}}


def test_a_count_of_tokens_is_no_metric(empty):
    command = shown(empty, json.dumps({"pass_rate": 0.75, "tokenUsage": {"total": 212, "prompt": 200, "cached": 0}}))
    assert list(drafted(empty, f"{command} > report.json")["metrics"]) == ["pass_rate"]
    assert "n=212" not in empty.read("experiments.yaml")


def test_a_score_that_is_only_printed_for_training_is_called_so(empty):
    assert drafted(empty, "echo train accuracy=0.9 n=80")["metrics"] == {"train_accuracy": {}}


def test_no_result_is_taken_from_source_code(empty):
    empty.write("fit.R", "decay = 0.75\n")
    output = "> damping = 0.25\ndecay = 0.75\nCall: fit(x, shrinkage = 0.5)\nreward = 1.5\n"
    assert list(drafted(empty, f"{shown(empty, output)} # fit.R")["metrics"]) == ["reward"]


def test_a_table_under_any_name_is_read_by_the_one_reader(empty):
    empty.write("leaves.data", "".join(f"{i}.5,{'ash' if i % 2 else 'oak'}\n" for i in range(20)))
    data = drafted(empty, "test -f leaves.data && echo reward=0.5 n=10")["data"]
    assert data == {"file": {"file": "leaves.data", "columns": ["column1", "column2"]}, "label": "column2"}
    assert run(empty).status == "passed"


def test_data_that_a_run_would_refuse_is_only_pinned(empty):
    empty.write("train.csv", "text,label\none,a\n")
    empty.write("test.csv", "id,text,label\n1,two,a\n2,three,b\n")
    experiment = drafted(empty, "test -f train.csv -a -f test.csv && echo reward=0.5 n=2")
    assert "data" not in experiment and sorted(experiment["pin"]) == ["test.csv", "train.csv"]
    assert "train.csv has no column `id`" in empty.read("experiments.yaml")
    assert run(empty).status == "passed"


def test_nothing_is_written_where_any_declaration_would_be_refused(empty):
    empty.write("checks/broken.py", "import no_such_module\n")
    done = empty.harness("init", "--", "echo accuracy=0.5 n=2")
    assert done.code == 2 and "no_such_module" in done.stderr and not (empty / "experiments.yaml").exists()


def test_a_table_beyond_the_project_is_found_from_the_failure(empty):
    empty.write("../shared/rows.csv", "x,label\n1,a\n2,b\n")
    empty.write("evaluate.py", "import os\nopen(os.path.join('..', 'shared', 'rows.csv'))\nprint('reward=0.5 n=2')\n")
    assert drafted(empty)["data"]["file"] == "../shared/rows.csv"


def test_a_column_that_names_the_split(empty):
    rows = "".join(f"{i},p{i // 2},{'Test' if i > 5 else 'Train'},{'ab'[i % 2]}\n" for i in range(10))
    empty.write("données 1.csv", "row_id,patient,fold,outcome\n" + rows)
    experiment = drafted(empty, "wc -l 'données 1.csv' > /dev/null; echo accuracy=0.5 n=4 # yes: no")
    assert experiment["data"] == {"file": "données 1.csv", "column": "fold", "id": "row_id", "label": "outcome"}
    assert experiment["split"] == "Test" and experiment["command"].endswith("# yes: no")
    assert "# group: patient" in empty.read("experiments.yaml")


def test_a_file_without_a_header_outside_the_project(empty):
    empty.write("../sms.tsv", "".join(f"{'spam' if i % 3 else 'ham'}\tmessage {i}\n" for i in range(30)))
    data = drafted(empty, "test -f ../sms.tsv && echo accuracy=0.5 n=10")["data"]
    assert data == {"file": {"file": "../sms.tsv", "columns": ["column1", "column2"]}, "label": "column1"}


def test_inputs_and_labels_in_files_of_their_own(empty):
    for split in ("train", "test"):
        empty.write(f"{split}_text.txt", f"{split} one\n{split} two\n")
        empty.write(f"{split}_labels.txt", "0\n1\n")
    data = drafted(empty, "paste test_text.txt test_labels.txt > /dev/null; echo accuracy=0.5 n=2")["data"]
    assert (data["splits"]["test"], data["label"]) == ({"input": "test_text.txt", "label": "test_labels.txt"}, "label")


def test_a_file_that_the_command_did_not_read_is_not_joined_to_the_labels(empty):
    empty.write("test_notes.txt", "one\ntwo\n")
    empty.write("test_labels.txt", "0\n1\n0\n")
    drafted(empty, "test -f test_labels.txt && echo accuracy=0.5 n=3")
    assert "test_notes.txt" not in empty.read("experiments.yaml")


def test_arrays_saved_by_numpy_are_declared_by_their_labels(empty):
    for split in ("train", "test"):
        empty.write(f"{split}_features.csv", "1.5e+00 2.5e-01\n3.0e+00 4.0e+00\n")
        empty.write(f"{split}_labels.csv", "1.000e+00\n0.000e+00\n")
    experiment = drafted(empty, "test -f train_features.csv -a -f test_features.csv && echo accuracy=0.5 n=2")
    assert experiment["data"]["splits"]["test"] == {"file": "test_labels.csv", "columns": ["column1"]}
    assert sorted(experiment["pin"]) == ["test_features.csv", "train_features.csv"]


def test_data_that_cannot_be_read_is_pinned_and_explained(empty):
    empty.write("mail.csv", "label,text\nham,déjà\n".encode("latin-1"))
    assert drafted(empty, "test -f mail.csv && echo accuracy=0.5 n=1")["pin"] == ["mail.csv"]
    assert "not UTF-8" in empty.read("experiments.yaml")


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        ([], 2, "cannot tell which command"),
        (["--", "echo no such model; exit 4"], 1, "no such model"),
        (["--", "echo all done"], 1, "reported no metric"),
        (["--seconds", "0.2", "--", "sleep", "30"], 1, "ran out of time"),
    ],
)
def test_nothing_is_written_without_a_result(empty, words, code, said):
    done = empty.harness("init", *words)
    assert (done.code, list(empty.root.iterdir())) == (code, [])
    assert said in done.stderr


def test_nothing_is_overwritten(project):
    declared = project.read("experiments.yaml")
    assert project.harness("init").code == 2
    assert project.harness("init", "--claude-code").code == 0
    assert project.read("experiments.yaml") == declared
    assert "harness" in json.loads(project.read(".mcp.json"))["mcpServers"]
