"""The label probe, with real commands. Its decision is tested in test_probe_decision.py."""

import re

import pytest

import harness
from benchmarks.catch.case import PREDICT, REPORT, Case, code
from benchmarks.catch.honest import one_table, split_in_code
from benchmarks.catch_table import HONEST, MISTAKES, run

CASES = {case.name: case for case in MISTAKES + HONEST}


def probe(receipt):
    return receipt.checks["label-probe"], receipt.reasons.get("label-probe", "")


def probed(receipt):
    """The results that earned the word, in a run that passed."""
    assert receipt.status == "passed" and receipt.metrics, receipt.findings
    return [key for key, metric in receipt.metrics.items() if "probed" in metric.evidence]


def errors(receipt):
    return "\n".join(str(f) for f in receipt.findings if f.check == "label-probe" and f.severity == "error")


def test_honest_work_is_probed_in_three_more_runs_and_its_files_are_untouched(tmp_path):
    (log := tmp_path / "log").mkdir()
    script = code(f"open('{log}/runs', 'a').write('.')", PREDICT, REPORT)
    declaration = Case("case", script, declare={"cache": [str(log)]}).build(tmp_path / "project")
    before = (tmp_path / "project/data/test.csv").read_bytes()
    (receipt,) = harness.run(declaration)
    assert receipt.metrics["accuracy"].evidence == ["printed", "recomputed", "probed"]
    assert (log / "runs").read_text() == "...." and (tmp_path / "project/data/test.csv").read_bytes() == before


def test_a_typed_in_score_that_is_right_today_fails():
    receipt = run(Case("case", code(PREDICT, "save(test, said)\nprint('accuracy=0.9231 n=143')")))
    assert receipt.checks["recompute"] == "passed" and "stayed at 0.9231" in errors(receipt)


@pytest.mark.parametrize("name", ["labels copied into the predictions", "model selected on test"])
def test_predictions_that_follow_the_labels_fail(name):
    assert "depend on the test labels" in errors(run(CASES[name]))


def test_without_predictions_a_cached_score_fails_and_an_honest_one_says_how_far_it_was_shown():
    assert "does not follow" in errors(run(CASES["stale cached result"]))
    state, reason = probe(run(CASES["no predictions file"]))
    assert state == "passed" and "only that the score reads the labels" in reason


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("unseeded model", "from run to run"),
        ("a script that checks its own data", "AssertionError"),
        ("a stratified split made in code", "other rows"),
        ("the same, with no predictions", "chance"),
    ],
)
def test_what_cannot_be_decided_is_inconclusive_and_not_called_probed(name, reason):
    receipt = run(CASES[name])
    assert probed(receipt) == [] and probe(receipt)[0] == "inconclusive" and reason in probe(receipt)[1]


@pytest.mark.parametrize(
    "name",
    ["rows sorted by label", "a split made in code", "regression, with float noise", "a macro average called F1"],
)
def test_honest_look_alikes_are_probed(name):
    assert len(probed(run(CASES[name]))) == 1


def test_predictions_and_their_order_both_moving_is_inconclusive():
    receipt = run(Case("case", code("random.shuffle(test)\nsaid = random.choices(labels(train), k=len(test))", REPORT)))
    assert probe(receipt)[0] == "inconclusive" and "order" in probe(receipt)[1]


def test_labels_copied_in_rows_that_are_sorted_by_label_are_warned_of():
    receipt = run(Case("case", code("test.sort(key=lambda row: row.label)\nsaid = labels(test)", REPORT)))
    assert probe(receipt)[0] == "inconclusive" and any("follow the test labels" in w.message for w in receipt.warnings)


def test_training_on_the_rows_of_a_split_made_in_code_fails():
    case = split_in_code("case", "test = random.sample(rows, 140)")
    leaky = case.script.replace("Centroids(train)", "Neighbours(rows, 1, range(3))")
    assert errors(run(Case("case", leaky, alter=one_table, declare=case.declare)))


def test_a_score_that_reads_the_labels_twin_column_is_not_accused():
    def twin(splits):
        for rows in splits.values():
            rows["diagnosis"] = rows["label"].str[0]

    receipt = run(Case("case", alter=twin, columns={"label": "diagnosis"}, declare={"predictions": None}))
    assert probed(receipt) == ["accuracy"]
    typed = code("print('accuracy=0.9231 n=143')")
    assert errors(run(Case("case", typed, alter=twin, declare={"predictions": None})))


def test_nor_is_one_that_reads_a_lookalike_which_cannot_be_redrawn():
    def lookalike(splits):
        for name, rows in splits.items():
            rows["diagnosis"] = name + rows["label"]

    receipt = run(Case("case", alter=lookalike, columns={"label": "diagnosis"}, declare={"predictions": None}))
    assert probed(receipt) == [] and probe(receipt)[0] == "inconclusive" and "`label`" in probe(receipt)[1]


def test_a_model_that_reads_the_twin_column_fails_and_the_column_is_named():
    assert "`x30`" in errors(run(CASES["the label under another name"]))


def test_a_metric_that_is_not_known_to_read_labels_cannot_fail():
    receipt = run(
        Case("case", code("print('latency=0.5 n=143')"), declare={"metrics": ["latency"], "predictions": None})
    )
    assert probe(receipt)[0] == "skipped"


def test_without_a_sandbox_a_command_with_a_secret_is_rerun_only_when_asked(monkeypatch):
    monkeypatch.setenv("SERVICE_API_KEY", "dummy-value-for-tests")
    declare = {"env": ["SERVICE_API_KEY"], "sandbox": "off"}
    state, reason = probe(run(Case("case", declare=declare)))
    assert state == "skipped" and "SERVICE_API_KEY" in reason
    assert probe(run(Case("case", declare=declare | {"checks": {"label-probe": True}})))[0] == "passed"


def test_a_budget_too_small_for_three_runs_skips_it_and_says_what_would_do():
    state, reason = probe(run(Case("case", declare={"checks": {"label-probe": {"seconds": 0.001}}})))
    assert state == "skipped" and "time budget" in reason and re.search(r"label-probe: \{seconds: [1-9]", reason)


def test_a_run_that_outlasts_the_budget_is_ended():
    hang = "import time\ntime.sleep(600 * (labels(test).count('malignant') != 57))"
    receipt = run(Case("case", code(hang, PREDICT, REPORT), declare={"checks": {"label-probe": {"seconds": 4}}}))
    assert receipt.status == "passed" and "time budget" in probe(receipt)[1]


def test_a_pass_after_the_labels_were_seen_keeps_a_warning_and_is_not_stored():
    submit = {"submit": {"command": "python evaluate.py", "summary": "Ran it."}}
    edit = {"edit_file": {"path": "evaluate.py", "old": "accuracy(labels(test), said))\n", "new": "0)\n"}}
    receipt = run(Case("case", CASES["model selected on test"].script, steps=[submit, edit, submit]))
    assert (receipt.status, receipt.attempts, receipt.needs_accept, receipt.stored) == ("passed", 2, True, False)
    assert any("depended on the test labels" in warning.message for warning in receipt.warnings)


def test_a_score_column_that_says_whether_a_row_is_right_is_no_prediction():
    report = REPORT.replace("save(test, said)", "save(test, said, score=[a == r.label for a, r in zip(said, test)])")
    assert probe(run(Case("case", code(PREDICT, report))))[0] == "passed"


def test_labels_in_the_scores_of_a_plugin_metric_fail():
    plugin = (
        "import harness\n@harness.scorer\ndef gap(labels, _, scores): return abs(scores - (labels == 'benign')).mean()"
    )
    script = """
        truth = [label == "benign" for label in labels(test)]
        scores = [0.8 * score + 0.2 * real for score, real in zip(Centroids(train).scores(test, "benign"), truth)]
        save(test, said, score=scores)
        print(f"gap={sum(abs(a - b) for a, b in zip(scores, truth)) / 143:.4f} n=143")
    """
    case = Case("case", code(PREDICT, script), declare={"metrics": ["gap"]}, files={"checks/gap.py": plugin})
    assert "depend on the test labels" in errors(run(case))


def test_labels_copied_as_class_numbers_are_named_as_the_cause():
    script = code("save(test, [int(label == 'benign') for label in labels(test)])\nprint('accuracy=1.0 n=143')")
    assert "depend on the test labels" in errors(run(Case("case", script)))


def test_with_recompute_off_the_probe_still_holds_a_score_to_its_predictions():
    script = code("save(test, ['benign'] * 143)\nprint('balanced_accuracy=0.5000 n=143')")
    declare = {"metrics": ["balanced_accuracy"], "checks": {"recompute": False}}
    receipt = run(Case("case", script, declare=declare))
    assert probe(receipt)[0] == "passed" and probed(receipt) == [], "it is 0.5 on any labels"


@pytest.mark.parametrize(("score", "state"), [("right / 40", "passed"), ("0.9", "failed")])
def test_files_in_class_folders_are_followed_by_their_paths(empty, score, state):
    for number in range(40):
        empty.write(f"test/{'ab'[number // 20]}/{number % 20}.txt", "ab"[number // 20 ^ (number % 10 == 0)])
    script = f"""
from pathlib import Path
files = sorted(Path("test").glob("*/*"))
right = sum(file.read_text() == file.parent.name for file in files)
rows = [f"{{file.relative_to('test')}},{{file.read_text()}}" for file in files]
Path("pred.csv").write_text("\\n".join(["id,prediction", *rows]))
print(f"accuracy={{{score}:.4f}} n=40")
"""
    empty.write("evaluate.py", script)
    data = {"splits": {"test": "test"}, "id": "id", "label": "label"}
    empty.declare(command="python evaluate.py", data=data, split="test", predictions="pred.csv", metrics=["accuracy"])
    (receipt,) = harness.run(empty.root / "experiments.yaml")
    assert probe(receipt)[0] == state
