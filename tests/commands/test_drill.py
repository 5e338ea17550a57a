"""`harness drill` credits a check only for what it noticed, and says what to declare for the rest."""

import json

from lab import SIZES
from model_server import call

ALL_CAUGHT = {
    "pinned file edited": "file-hash",
    "n removed": "printed-n",
    "another split scored": "split",
    "rows dropped": "split",
    "score typed in": "recompute",
    "labels copied": "label-probe",
    "test rows in train": "leakage",
}


def drill(lab):
    """The exit code; for each fault, the checks that caught it or else its outcome; and the whole record."""
    done = lab.harness("drill", "--json")
    (found,) = done.json
    faults = {fault["fault"]: fault for fault in found["faults"]}
    return done.code, {name: ", ".join(fault["checks"]) or fault["outcome"] for name, fault in faults.items()}, faults


def files(lab):
    return {path: path.read_bytes() for path in lab.root.rglob("*") if path.is_file()}


def test_a_full_declaration_catches_every_fault_and_nothing_is_written(project):
    before = files(project)
    assert drill(project)[:2] == (0, ALL_CAUGHT)
    assert files(project) == before


def test_with_its_checks_off_every_fault_is_missed(project):
    project.declare(checks=dict.fromkeys([*ALL_CAUGHT.values()], False))
    code, outcomes, faults = drill(project)
    assert (code, set(outcomes.values())) == (1, {"missed"})
    assert all(f"`{check}` is off" in str(faults[fault]["help"]) for fault, check in ALL_CAUGHT.items())


def test_the_smallest_experiment_is_told_what_to_declare(empty):
    empty.declare(command="echo accuracy=0.80 n=120", metrics=["accuracy"])
    done = empty.harness("drill")
    assert done.code == 1
    assert "1 caught, 3 missed, 3 not planted" in done.stdout
    assert "help: `split` was skipped: declare `data`" in done.stdout
    assert "no check verifies accuracy" in done.stdout


def test_without_predictions_the_probe_tells_splits_of_one_size_apart(project):
    project.write("data/val.csv", project.read("data/test.csv").replace("test-", "val-").replace(".", ".1"))
    project.declare(predictions=None)
    code, outcomes, _ = drill(project)
    probed = dict.fromkeys(["another split scored", "score typed in"], "label-probe")
    assert (code, outcomes) == (0, ALL_CAUGHT | probed)


def test_nothing_counts_as_caught_if_the_honest_run_fails(project):
    project.replace("evaluate.py", " n={len(rows)}", "")
    done = project.harness("drill")
    assert done.code == 2
    assert "does not pass even without a fault" in done.stdout and "error[printed-n]" in done.stdout
    assert "caught" not in done.stdout


def test_a_crash_is_no_catch(project):
    project.replace("evaluate.py", 'train = load("train")', 'train = load("train"); assert len(train) == 200')
    project.declare(checks={"leakage": False, "label-probe": False})
    assert drill(project)[1]["test rows in train"] == "not planted"


def test_a_plugin_gets_the_credit_for_what_it_notices(empty):
    plugin = "from harness import check\n@check\ndef enough(attempt):\n    assert attempt.metrics['accuracy'].n > 118\n"
    empty.write("checks/enough.py", plugin)
    empty.declare(command="echo accuracy=0.80 n=120", metrics=["accuracy"])
    assert drill(empty)[1]["rows dropped"] == "enough"


def test_an_agents_stored_patch_and_command_are_drilled_with_no_agent(project):
    project.replace("evaluate.py", " n={len(rows)}", "")
    repair = call("edit_file", path="evaluate.py", old=":.4f}", new=":.4f} n={len(rows)}")
    project.script(repair, call("submit", command="python evaluate.py test", summary="Done."), command=None)
    assert "no stored receipt" in project.harness("drill").stdout
    assert project.run().code == 0
    project.write("agent.yaml", "[]")
    before = files(project)
    assert drill(project)[:2] == (0, ALL_CAUGHT)
    assert files(project) == before


def test_a_blind_run_leaves_no_place_for_some_faults(project):
    project.declare(data=project.experiment["data"] | {"hide_labels": True})
    impossible = dict.fromkeys(["n removed", "score typed in", "labels copied"], "not planted")
    unscorable = dict.fromkeys(["another split scored", "rows dropped"], "printed-n, split")
    assert drill(project)[:2] == (0, ALL_CAUGHT | impossible | unscorable)


def test_one_json_file_made_by_a_stage_with_scores_and_a_results_file(project):
    rows = [
        {"size": float(size), "label": int(label == "oak"), "part": split}
        for split in SIZES
        for _, size, label in (line.split(",") for line in project.read(f"data/{split}.csv").split()[1:])
    ]
    project.write("raw.json", "".join(json.dumps(row) + "\n" for row in rows))
    script = """\
import json
rows = [row for row in map(json.loads, open("all.jsonl")) if row["part"] == "test"]
open("pred.csv", "w").write("score\\n" + "".join(f"{row['size']}\\n" for row in rows))
pairs = [a["size"] > b["size"] for a in rows for b in rows if a["label"] > b["label"]]
json.dump({"auc": sum(pairs) / len(pairs), "n": len(rows)}, open("results.json", "w"))
"""
    project.write("evaluate.py", script)
    project.declare(
        prepare=[{"run": "cp raw.json all.jsonl", "needs": ["raw.json"], "makes": ["all.jsonl"]}],
        data={"file": "all.jsonl", "column": "part", "label": "label"},
        predictions="pred.csv",
        results="results.json",
        metrics=["auc"],
    )
    assert drill(project)[:2] == (0, ALL_CAUGHT)


def test_class_folders(empty):
    for split, start in {"train": 0, "test": 100}.items():
        for number in range(start, start + 40):
            label, misleading = "odd" if number % 2 else "even", number % 5 == 0
            empty.write(f"{split}/{label}/{number}.bin", f"{number} {number + misleading}")
    script = """\
from pathlib import Path
paths = sorted(Path("test").glob("*/*"), key=lambda path: path.name)
guesses = {path: "odd" if int(path.read_text()[-1]) % 2 else "even" for path in paths}
open("pred.csv", "w").write("id,prediction\\n" + "".join(f"{p.name},{g}\\n" for p, g in guesses.items()))
print(f"accuracy={sum(p.parent.name == g for p, g in guesses.items()) / len(guesses):.3f} n={len(guesses)}")
"""
    empty.write("evaluate.py", script)
    data = {"splits": {"train": "train", "test": "test"}, "id": "id", "label": "label"}
    empty.declare(command="python evaluate.py", data=data, split="test", predictions="pred.csv", metrics=["accuracy"])
    assert drill(empty)[:2] == (0, ALL_CAUGHT)


def test_a_split_made_in_code_needs_a_declared_n(project):
    project.replace("evaluate.py", 'rows = load(sys.argv[1] if sys.argv[1:] else "test")', "")
    project.replace("evaluate.py", "sizes = {", "rows, train = train[:60], train[60:]\nsizes = {")
    project.declare(data={"file": "data/train.csv", "id": "id", "label": "label"})
    code, outcomes, faults = drill(project)
    assert (code, outcomes["rows dropped"], outcomes["labels copied"]) == (1, "missed", "label-probe")
    assert "{accuracy: {n: 60}}" in faults["rows dropped"]["help"][0]
    project.declare(metrics={"accuracy": {"n": 60}})
    assert drill(project)[:2] == (0, ALL_CAUGHT | {"test rows in train": "not planted"})


def test_a_blind_run_on_class_folders_is_drilled(empty):
    for number in range(8):
        empty.write(f"test/{'xy'[number % 2]}/{number}.txt", str(number))
    command = "(echo id,prediction; ls test/* | sed 's/$/,x/') > pred.csv"
    data = {"splits": {"test": "test"}, "id": "id", "label": "label", "hide_labels": True}
    empty.declare(command=command, data=data, split="test", predictions="pred.csv", metrics=["accuracy"])
    code, outcomes, _ = drill(empty)
    assert (code, outcomes["pinned file edited"]) == (0, "file-hash")


RECORDED = """\
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestCentroid
rows = pd.read_csv("data/train.csv")
X_train, X_test, y_train, y_test = train_test_split(rows[["size"]], rows["label"], random_state=0)
for model in (GaussianNB(), NearestCentroid()):
    print(f"{model.fit(X_train, y_train).score(X_test, y_test):.4f}")
"""


def test_a_recorded_script_has_its_own_split_tampered_with(project):
    project.write("evaluate.py", RECORDED)
    data = {"file": "data/train.csv", "id": "id", "label": "label"}
    project.declare(record=True, data=data, predictions=None, metrics={"accuracy": {"by": "model", "n": 50}})
    code, outcomes, faults = drill(project)
    recorded = {"n removed": "not planted", "score typed in": "printed-n", "test rows in train": "lineage"}
    assert (code, outcomes) == (0, ALL_CAUGHT | recorded | {"another split scored": "split, lineage"})
    assert "fitted on all of them" in faults["test rows in train"]["message"]


def test_each_models_and_each_seeds_results_get_the_fault(project):
    script = """\
import csv, sys
rows = list(csv.DictReader(open("data/test.csv")))
with open("pred.csv", "w") as file:
    file.write("model,id,prediction\\n")
    for model, cut in {"low": 5.5, "high": 6.2}.items():
        guesses = ["oak" if float(row["size"]) > cut + int(sys.argv[1]) / 5 else "ash" for row in rows]
        file.writelines(f"{model},{row['id']},{guess}\\n" for row, guess in zip(rows, guesses))
        right = sum(guess == row["label"] for guess, row in zip(guesses, rows))
        print(f"model={model} accuracy={right / len(rows):.4f} n={len(rows)}")
"""
    project.write("evaluate.py", script)
    keys = {"predictions": "pred.csv", "seeds": [0, 1], "metrics": {"accuracy": {"by": "model"}}}
    project.declare(command="python evaluate.py {seed}", **keys)
    assert drill(project)[:2] == (0, ALL_CAUGHT)
