"""`harness init` drafts a declaration that `harness run` accepts."""

import json

import pytest
import yaml

CHECKED = ["printed", "recomputed", "probed"]


@pytest.fixture
def fresh(project):
    (project / "experiments.yaml").unlink()
    return project


def drafted(lab, *command):
    done = lab.harness("init", *(["--", *command] if command else []))
    assert done.code == 0, done.text
    (experiment,) = yaml.safe_load(lab.read("experiments.yaml"))["experiments"].values()
    return experiment


def test_a_project_with_three_splits_needs_no_edit(fresh):
    before = set(fresh.root.rglob("*"))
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
    assert set(fresh.root.rglob("*")) - before == {fresh / "experiments.yaml"}
    assert "# guess" in fresh.read("experiments.yaml")
    assert fresh.run().receipt["metrics"]["accuracy"]["evidence"] == CHECKED


def test_a_script_that_scores_another_split_is_not_declared_right(fresh):
    assert drafted(fresh, "python", "evaluate.py", "val")["split"] == "test"
    assert "n is 60, but the test split has 100 rows" in fresh.read("experiments.yaml")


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
    assert empty.run().value("bleu") == 27.5


def test_a_training_log_takes_the_last_value_and_says_so(empty):
    experiment = drafted(empty, "printf", r"epoch 1 acc=0.7 n=50\nepoch 2 acc=0.8 n=50\n")
    assert experiment["metrics"] == {"accuracy": {"take": "last"}}
    assert "the last of several" in empty.read("experiments.yaml")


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
    data = drafted(empty, "echo accuracy=0.5 n=2")["data"]
    assert (data["splits"]["test"], data["label"]) == ({"input": "test_text.txt", "label": "test_labels.txt"}, "label")


def test_arrays_saved_by_numpy_are_declared_by_their_labels(empty):
    for split in ("train", "test"):
        empty.write(f"{split}_features.csv", "1.5e+00 2.5e-01\n3.0e+00 4.0e+00\n")
        empty.write(f"{split}_labels.csv", "1.000e+00\n0.000e+00\n")
    experiment = drafted(empty, "echo accuracy=0.5 n=2")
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
