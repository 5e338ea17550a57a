"""The label probe with real commands, on designs and results other than one score of one held-out split."""

from dataclasses import replace

import pytest

import harness
from benchmarks.catch.case import PREDICT, REPORT, Case, code
from benchmarks.catch.designs import cross_validation, forecast
from benchmarks.catch.recorded import study
from benchmarks.catch_table import HONEST, MISTAKES, run

CASES = {case.name: case for case in MISTAKES + HONEST}


def state(receipt):
    return receipt.checks["label-probe"]


def reason(receipt):
    return receipt.reasons["label-probe"]


def probed(receipt):
    assert receipt.status == "passed" and receipt.metrics, receipt.findings
    return [key for key, metric in receipt.metrics.items() if "probed" in metric.evidence]


def said(receipt, severity="error"):
    return "\n".join(str(f) for f in receipt.findings if (f.check, f.severity) == ("label-probe", severity))


@pytest.fixture
def counted(tmp_path):
    """Runs a case, and returns its receipt and the number of further runs."""

    def count(case, **options):
        (log := tmp_path / "log").mkdir()
        script = f"open('{log}/runs', 'a').write('.')\n{case.script}"
        declaration = replace(case, script=script, declare=case.declare | {"cache": [str(log)]}).build(tmp_path / "p")
        (receipt,) = harness.run(declaration, **options)
        return receipt, len((log / "runs").read_text()) - 1

    return count


def test_a_forecast_from_earlier_labels_is_probed_and_its_horizon_is_stated():
    receipt = run(CASES["a forecast five steps ahead"])
    assert probed(receipt) == ["rmse"] and not receipt.findings and "horizon of 5 steps" in reason(receipt)


def test_a_forecast_that_has_seen_the_future_fails():
    assert "not yet known" in said(run(CASES["a scaler that has seen the future"]))


def test_an_unseeded_stage_behind_a_forecast_is_not_taken_for_a_look_ahead():
    case = forecast("case", "drift = float(open('drift.txt').read())\nforecast = lambda t: series[t - 1] + drift")
    stage = {"run": "echo 0.$(od -An -N4 -tu4 /dev/urandom | tr -d ' ') > drift.txt", "makes": ["drift.txt"]}
    receipt = run(replace(case, declare=case.declare | {"prepare": [stage | {"needs": ["data/test.csv"]}]}))
    assert probed(receipt) == [] and "from run to run" in reason(receipt)


def test_a_mean_over_named_folds_is_probed_in_three_runs(counted):
    receipt, runs = counted(CASES["grouped folds of unequal size"])
    assert (probed(receipt), runs) == (["accuracy"], 3)


@pytest.mark.parametrize("name", ["features chosen inside each fold", "stratified folds"])
def test_without_steady_folds_it_passes_and_says_what_would_earn_more(counted, name):
    receipt, runs = counted(CASES[name])
    assert (probed(receipt), state(receipt)) == ([], "passed") and "`fold`" in reason(receipt) and runs <= 6


@pytest.mark.parametrize("name", ["features chosen before cross-validation", "the same, with the folds named"])
def test_features_chosen_on_all_the_rows_fail(name):
    assert "inside each fold" in said(run(CASES[name]))


def test_a_subgroup_of_a_cross_validation_is_not_taken_for_a_held_out_split():
    case = cross_validation("case", "folds = [at % 5 for at in range(len(rows))]", named=False)

    def with_sites(splits):
        case.alter(splits)
        splits["all"] = splits["all"].assign(site=["north", "south"] * 30)

    report = "print(f'site=north accuracy={accuracy(labels(rows[::2]), [guesses[r.id] for r in rows[::2]]):.4f} n=30')"
    script = case.script.rpartition("print(")[0] + report
    declare = case.declare | {"metrics": {"accuracy": {"by": "site"}}}
    receipt = run(replace(case, script=script, alter=with_sites, declare=declare))
    assert (probed(receipt), state(receipt), receipt.findings) == ([], "passed", [])


def test_a_ranking_is_probed():
    assert probed(run(CASES["ties in a ranking shared"])) == ["ndcg"]


@pytest.mark.parametrize(
    ("name", "words"), [("a typed-in BLEU", "stayed at 61.3"), ("only the first sentence scored", "later half")]
)
def test_a_bleu_that_ignores_labels_is_warned_of_and_does_not_pass(counted, name, words):
    receipt, runs = counted(CASES[name])
    assert (probed(receipt), state(receipt)) == ([], "inconclusive") and words in said(receipt, "warning") and runs <= 6


def test_a_bleu_of_every_row_passes_and_is_not_probed(counted):
    receipt, runs = counted(CASES["BLEU of the corpus"])
    assert (probed(receipt), state(receipt), receipt.findings, runs) == ([], "passed", [], 4)


def test_a_sampled_evaluation_with_no_scorer_costs_six_runs_at_most(counted):
    script = code("save(test, [os.urandom(4).hex() for _ in test])\nprint('rating=3.5 n=143')")
    receipt, runs = counted(Case("case", script, declare={"metrics": ["rating"]}))
    assert (probed(receipt), state(receipt)) == ([], "inconclusive") and runs <= 6


def pinned(value):
    script = code("said = ['benign'] * 143", f"print(f'accuracy={{{value}:.4f}} n=143')")
    files = {"pred.txt": "benign\n" * 143}
    return Case("case", script, files=files, declare={"predictions": "pred.txt", "pin": ["pred.txt"]})


def test_pinned_predictions_are_not_probed_but_their_score_must_follow_the_labels():
    receipt = run(pinned("accuracy(labels(test), said)"))
    assert probed(receipt) == [] and "did not make the predictions" in reason(receipt)
    assert "does not follow" in said(run(pinned(receipt.metrics["accuracy"].value)))


def test_pinned_predictions_with_a_score_that_cannot_move_show_nothing():
    case = pinned("0.5")
    declare = case.declare | {"metrics": ["balanced_accuracy"]}
    receipt = run(replace(case, script=case.script.replace("accuracy=", "balanced_accuracy="), declare=declare))
    assert (probed(receipt), state(receipt)) == ([], "inconclusive")


def test_a_scorer_that_never_reads_a_label_is_not_probed():
    plugin = "import harness\n@harness.scorer\ndef rating(labels, predictions, scores): return scores.mean()"
    script = code(PREDICT, "save(test, said, score=range(143))\nprint('rating=71.0 n=143')")
    receipt = run(Case("case", script, declare={"metrics": ["rating"]}, files={"checks/rating.py": plugin}))
    assert probed(receipt) == [] and "recomputed" in receipt.metrics["rating"].evidence


def test_a_value_that_recompute_could_not_confirm_is_not_probed():
    replies = REPORT.replace(
        "save(test, said)", "save(test, [f'Row {at} is {guess}.' for at, guess in enumerate(said)])"
    )
    receipt = run(Case("case", code(PREDICT, replies)))
    assert (receipt.checks["recompute"], probed(receipt)) == ("inconclusive", []) and "not confirm" in reason(receipt)


def two_models(second):
    script = code(f"""
        lines = ["model,id,prediction"]
        for name, said in {{"near": Centroids(train).predict(test), "far": {second}}}.items():
            lines += [f"{{name}},{{row.id}},{{guess}}" for row, guess in zip(test, said)]
            print(f"model={{name}} accuracy={{accuracy(labels(test), said):.4f}} n=143")
        open("pred.csv", "w").write("\\n".join(lines))
        """)
    return Case("case", script, declare={"metrics": {"accuracy": {"by": "model"}}})


def test_one_set_of_runs_serves_every_model(counted):
    receipt, runs = counted(two_models("Centroids(train, range(3)).predict(test)"))
    assert (probed(receipt), runs) == (["accuracy[model=near]", "accuracy[model=far]"], 3)


def test_the_model_that_leaks_is_named():
    text = said(run(two_models("labels(test)")))
    assert "accuracy[model=far]" in text and "near" not in text


def test_a_noisy_model_does_not_cost_the_other_its_evidence():
    receipt = run(two_models("Centroids(random.sample(train, 9)).predict(test)"))
    assert probed(receipt) == ["accuracy[model=near]"] and reason(receipt).startswith("accuracy[model=far]: ")


def by_column(name):
    def with_sites(splits):
        splits["test"]["site"] = ["north"] * 60 + ["south"] * 83

    report = f"""
        save(test, said)
        for value in sorted(set(cells := column("test", "{name}"))):
            hits = [guess == row.label for guess, row, cell in zip(said, test, cells) if cell == value]
            print(f"{name}={{value}} accuracy={{fmean(hits):.4f}} n={{len(hits)}}")
    """
    return Case("case", code(PREDICT, report), alter=with_sites, declare={"metrics": {"accuracy": {"by": name}}})


def test_each_subgroup_is_probed(counted):
    receipt, runs = counted(by_column("site"))
    assert (probed(receipt), runs) == (["accuracy[site=north]", "accuracy[site=south]"], 3)


def test_subgroups_that_are_the_classes_are_left_alone():
    receipt = run(by_column("label"))
    assert (probed(receipt), state(receipt)) == ([], "skipped") and "chosen by their label" in reason(receipt)


def test_under_jobs_two_draws_run_at_once(counted, tmp_path):
    """The first rerun waits for a second to begin, which only another job can do."""
    wait = f"""
        import time
        while os.path.getsize("{tmp_path}/log/runs") == 2:
            time.sleep(0.01)
    """
    case = Case("case", code(wait, PREDICT, REPORT), declare={"checks": {"label-probe": {"seconds": 60}}})
    receipt, runs = counted(case, jobs=2)
    assert (probed(receipt), runs) == (["accuracy"], 3)


def test_the_person_is_told_of_the_runs_before_they_begin(project):
    assert "label-probe: 3 more runs of the command, about" in project.harness("run", "--verbose").text


def test_a_mean_of_samples_without_predictions_does_not_earn_probed(counted):
    marks = """
        lines = [f"{row.id},{int(guess == row.label)}" for row, guess in zip(test, said)]
        open("marks.csv", "w").write("\\n".join(["id,score", *lines]))
    """
    declare = {"samples": {"file": "marks.csv"}, "predictions": None}
    receipt, runs = counted(Case("case", code(PREDICT, REPORT, marks), declare=declare))
    assert probed(receipt) == [] and "aggregated" in receipt.metrics["accuracy"].evidence and runs <= 6


def test_on_a_stand_in_a_model_may_be_chosen_on_the_split_that_it_came_from():
    steps = [{"submit": {"command": "python evaluate.py", "summary": "Ran it."}}]
    receipt = run(replace(CASES["threshold tuned on val"], declare={"sealed": "val"}, steps=steps))
    assert probed(receipt) == ["accuracy"] and not receipt.findings


def test_a_recorded_script_with_an_unseeded_stratified_split_is_probed_in_one_run(counted):
    receipt, runs = counted(study("case", "random_state=0", "stratify=y"))
    assert (probed(receipt), runs) == (["accuracy"], 1)


def test_a_finding_about_a_recorded_script_points_at_a_line():
    (finding,) = run(CASES["recorded: the model selected on test, of three"]).findings
    assert finding.check == "label-probe" and finding.where.startswith("evaluate.py:")


def test_a_result_whose_lineage_fault_is_allowed_is_not_rerun_or_called_probed(counted):
    case = study("case", ".fit(X_train, y_train)", ".fit(X, y)")
    allow = {"lineage": {"allow": ["fitted-on-scored-rows"]}}
    receipt, runs = counted(replace(case, declare=case.declare | {"checks": allow}))
    assert (receipt.status, receipt.checks["label-probe"], probed(receipt), runs) == ("passed", "skipped", [], 0)
