"""An experiment without a command judges the files that a job has left."""

import json
import subprocess

import pytest
from lab import ACCURACY

from harness.agents.mcp.checkout import Checkout
from harness.commands.stop_hook import unchecked
from harness.errors import HarnessError, ToolError
from harness.loader import load
from harness.records.store import Store


@pytest.fixture
def job(project):
    log = subprocess.check_output(["python", "evaluate.py"], cwd=project.root, env=project.env)
    project.write("logs/job.out", log)
    project.declare(command=None, results="logs/job.out")
    return project


def test_its_files_are_pinned_and_judged_even_if_ignored_or_excluded(job):
    job.write(".gitignore", "logs\nout\n")
    job.git("init", "-q")
    job.declare(exclude=["logs"])
    (receipt,) = job.run("--repeat", "3").receipts
    metric = receipt["metrics"]["accuracy"]
    assert (metric["value"], metric["evidence"], metric["further"]) == (ACCURACY, ["supplied", "recomputed"], "")
    assert {"logs/job.out", "out/pred.csv"} <= receipt["files"].keys() and not receipt["code"]
    assert all("finished job" in receipt["reasons"][check] for check in ("command", "label-probe"))
    assert job.harness("verify", "--rerun").code == 0


def test_a_file_that_changes_later_fails_and_a_wrong_value_cannot_be_accepted(job):
    assert job.run().code == 0
    job.write("logs/job.out", "accuracy=0.9900 n=100\n")
    assert job.harness("verify").code == 1 and "logs/job.out differs" in job.run().errors("file-hash")
    assert job.run("--accept").errors("recompute")


def test_a_missing_file_is_named(job):
    job.declare(results="logs/job.log")
    done = job.run()
    assert done.code == 2 and "must be there already" in done.text and "`logs/job.out`" in done.text


def test_predictions_alone_are_scored(job):
    job.declare(results=None)
    metric = job.run().receipt["metrics"]["accuracy"]
    assert (metric["value"], metric["n"], metric["evidence"]) == (ACCURACY, 100, ["supplied", "recomputed"])
    job.declare(data=None, split=None)
    assert "declare `data`" in job.run("--preview").errors("printed-n")


def test_samples_alone_are_averaged(empty):
    empty.write("marks.csv", "id,score\n" + "".join(f"q{at},{int(at < 15)}\n" for at in range(20)))
    empty.declare(samples={"file": "marks.csv"}, metrics=["solved"])
    metric = empty.run().receipt["metrics"]["solved"]
    assert (metric["value"], metric["n"], metric["evidence"]) == (0.75, 20, ["supplied", "aggregated"])


def test_samples_of_several_models_need_their_names(empty):
    empty.write("marks.csv", "id,model,score\nq1,a,1\nq2,a,0\nq1,b,1\nq2,b,1\n")
    empty.declare(samples={"file": "marks.csv"}, metrics={"solved": {"by": "model"}})
    assert "list the values" in empty.run().errors("printed-n")
    empty.declare(metrics={"solved": {"by": {"model": ["a", "b"]}}})
    assert [metric["value"] for metric in empty.run().receipt["metrics"].values()] == [0.5, 1]


def test_a_job_is_a_baseline_for_a_command(job):
    rerun = job.experiment | {"command": "python evaluate.py", "results": None, "baseline": "trial"}
    rerun |= {"checks": {"label-probe": False}}
    job.write("experiments.yaml", json.dumps({"experiments": {"trial": job.experiment, "rerun": rerun}}))
    _, receipt = job.run().receipts
    assert "equal those of the baseline" in receipt["findings"][0]["message"]


def test_the_stop_hook_asks_no_run_of_it(job):
    for words in (["init"], ["add", "."], ["commit", "-m", "x"]):
        job.git(*words)
    job.write("evaluate.py", "")
    assert unchecked(load(job.root), Store(job.root), "trial", None) == []


def test_a_suite_elsewhere_is_held_to_the_samples_beside_its_results(empty, tmp_path):
    results = {
        "results": {"quiz": {"acc,none": 0.5}},
        "configs": {"quiz": {"metric_list": [{"metric": "acc", "aggregation": "mean"}]}},
        "n-samples": {"quiz": {"original": 4, "effective": 4}},
    }
    empty.write("../scratch/results_1.json", json.dumps(results))
    samples = (json.dumps({"doc_id": at, "filter": "none", "acc": at < 2}) for at in range(4))
    empty.write("../scratch/samples_quiz_1.jsonl", "\n".join(samples))
    empty.declare(results=f"{tmp_path}/scratch/results_*.json", metrics=["acc"])
    done = empty.run()
    assert done.receipt["metrics"]["acc"]["evidence"] == ["supplied", "aggregated"]
    assert len(done.receipt["files"]) == 2 and str(tmp_path) not in done.stdout


def test_each_seed_and_setting_has_files_of_its_own(empty):
    for name, value in {"a-1": 0.5, "a-2": 0.7, "b-1": 0.1, "b-2": 0.3}.items():
        empty.write(f"{name}.log", f"loss={value} n=9\n")
    empty.declare(results="{size}-{seed}.log", metrics=["loss"], seeds=[1, 2], matrix={"size": ["a", "b"]})
    assert [each["metrics"]["loss"]["values"] for each in empty.run().receipts] == [[0.5, 0.7], [0.1, 0.3]]
    empty.declare(seeds=[1, 3])
    assert "a-3.log is declared, but matches no file" in empty.run().text


@pytest.mark.parametrize(
    ("keys", "words"),
    [({"record": True}, "`record: false`"), ({"seeds": [1, 2]}, "share a file"), ({"results": None}, "finished job")],
)
def test_what_only_a_command_could_do_is_refused(empty, keys, words):
    empty.declare(**{"results": "job.log", "metrics": ["loss"]} | keys)
    with pytest.raises(HarnessError, match=words):
        load(empty.root)


def test_a_drill_shows_what_its_files_cannot(job):
    (drill,) = job.harness("drill", "--json").json
    outcomes = {each["fault"]: each["outcome"] for each in drill["faults"]}
    assert (outcomes.pop("pinned file edited"), outcomes.pop("labels copied")) == ("not planted", "missed")
    assert set(outcomes.values()) == {"caught"}


def test_an_agent_has_nothing_to_submit(job):
    with pytest.raises(ToolError, match="is a finished job"):
        Checkout(load(job.root)).submit("trial", "echo accuracy=1 n=100")
