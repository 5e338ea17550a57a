"""A search's verdict compares like with like."""

import os

import pytest
from lab import Sleeper, until
from model_server import call, submit

import harness
from harness.engine import runner

COMMAND = "test -s test.bin && echo loss=$(cat level){seed} size=3 n=9"


def level(value):
    return call("write_file", path="level", content=value)


@pytest.fixture
def search(empty):
    """The loss is what the file `level` holds, and its last digit is the seed."""
    for name, content in {"test.bin": "true", "val.bin": "other", "level": "0.50"}.items():
        empty.write(name, content)
    keys = {"sealed": {"test.bin": "val.bin"}, "seeds": [1, 2, 3], "improve": {"metric": "loss"}}
    empty.declare(command=COMMAND, metrics=["loss", "size"], **keys)
    return empty


def test_neither_final_run_loads_what_was_left_in_a_cache(search, either_mode):
    search.write("shared/model", "0.10")
    command = "cp -n level shared/model; " + COMMAND.replace("cat level", "cat shared/model")
    search.script(
        call("write_file", path="notes", content="tidied"), submit(command), command=command, cache=["shared"]
    )
    gain = search.run().receipt["improvement"]
    assert (gain["baseline"], gain["value"]) == (0.502, 0.502) and search.read("shared/model") == "0.10"


def test_the_commands_own_scoring_gives_a_verdict_only_with_edit(search):
    search.script(level("0.30"), submit(COMMAND))
    gain = search.run().receipt["improvement"]
    assert gain["verdict"] == "unclear" and "declare `edit`" in gain["basis"] and gain["interval"][1] < 0
    search.script(level("0.30"), submit(COMMAND), edit=["level"])
    gain = search.run().receipt["improvement"]
    assert gain["verdict"] == "better" and "the command's own scoring" in gain["basis"]


@pytest.mark.parametrize("value, worse", [("0.90", True), ("0.30", False)])
def test_a_worse_patch_is_not_offered_and_applying_it_warns(search, value, worse):
    search.script(level(value), submit(COMMAND), edit=["level"])
    done = search.harness("run")
    assert done.code == 0 and ("harness apply" in done.stdout + done.stderr) != worse
    assert ("scored worse" in search.harness("apply").stdout) == worse


def test_a_trial_that_loses_evidence_is_not_counted_and_its_submission_is_unclear(project):
    replies = "python evaluate.py && sed -i -E '2,$ s/^([^,]*),([a-z]*)/\\1,I think \\1 is a \\2/' out/pred.csv"
    trials = [call("trial", command=command) for command in (replies, "python evaluate.py")]
    project.script(*trials, submit(replies), improve={"trials": 2}, checks={"label-probe": False})
    done = project.run()
    gain = done.receipt["improvement"]
    assert "accuracy is no longer recomputed, as it was in trial 0" in project.results(done)[0]
    assert len(gain["trials"]) == 2 and gain["verdict"] == "unclear" and "no longer recomputed" in gain["basis"]


def test_a_search_is_resumed_only_for_the_result_that_its_trials_measured(search):
    sleep = Sleeper()
    search.script(level("0.30"), call("trial", command=COMMAND), call("bash", command=sleep.command))
    with search.start("run") as running:
        until(sleep.count)
        running.kill()
    search.script(submit(COMMAND), improve={"metric": "size", "goal": "min"})
    assert "the result to `improve`" in search.run("--resume").receipt["reason"]
    search.script(submit(COMMAND), improve={"metric": "loss", "trials": 9})
    assert len(search.run("--resume").receipt["improvement"]["trials"]) == 2


def test_each_trial_is_resolved_once(search, monkeypatch):
    search.script(level("0.30"), call("trial", command=COMMAND), call("trial", command=COMMAND), submit(COMMAND))
    monkeypatch.setattr(os, "environ", search.env)
    outputs, resolve = [], runner.resolve
    monkeypatch.setattr(
        runner, "resolve", lambda rows, *rest: outputs.append(rows.record.output) or resolve(rows, *rest)
    )
    (receipt,) = harness.run(search / "experiments.yaml")
    # Under each of three seeds: three trials, the submission on the stand-in, and the two final runs.
    assert receipt.status == "passed" and len(list(filter(None, outputs))) == 3 * 6


LUCKY = """\
import os
earlier = len(os.listdir(COUNTER))
open(f"{COUNTER}/{earlier}", "w").close()
wrong = (40, 40, 40 - DRIFT, 40, 0)[earlier]  # trial 0, a trial, its submission, and the two final runs
guesses = [row["label"] if at >= wrong * len(rows) // 100 else {"ash": "oak", "oak": "ash"}[row["label"]]
           for at, row in enumerate(rows)]
accuracy ="""


@pytest.mark.parametrize("drift, verdict", [(10, "unclear"), (0, "better")])
def test_a_gain_that_an_unseeded_command_shows_by_itself_is_unclear(project, tmp_path, drift, verdict):
    (tmp_path / "runs").mkdir()
    project.replace("evaluate.py", "accuracy =", f"COUNTER, DRIFT = {str(tmp_path / 'runs')!r}, {drift}\n{LUCKY}")
    steps = call("write_file", path="notes", content="tidied"), call("trial", command="python evaluate.py"), submit()
    project.script(*steps, improve={"trials": 2}, sandbox="off", checks={"label-probe": False})
    gain = project.run().receipt["improvement"]
    assert gain["verdict"] == verdict and ("two runs of the submitted code" in gain["basis"]) == bool(drift)
