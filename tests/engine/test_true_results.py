"""A receipt names the bytes that ran, and no check or earlier project changes what another sees."""

import hashlib
import json
import subprocess
import sys

import pytest
from lab import ACCURACY, until
from model_server import call, submit

from harness.engine.judge import Judge
from harness.engine.run import Request, Run
from harness.loader import load
from harness.records.attempt_record import AttemptRecord
from harness.records.store import Store, read_receipt
from harness.workspace.copy import LARGE


@pytest.fixture
def tiny(empty):
    empty.write("evaluate.sh", "echo m=0.8 n=10\n")
    empty.declare(command="sh evaluate.sh", metrics=["m"])
    return empty


def during_a_stage(lab, act, then="echo made > made.txt", needs="evaluate.sh"):
    """Runs the experiment, and calls `act` while its stage waits."""
    (gate := lab.root.parent / "gate").mkdir(exist_ok=True)
    wait = f"touch {gate}/started; until [ -e {gate}/go ]; do sleep 0.05; done"
    lab.declare(cache=[str(gate)], prepare=[{"run": f"{wait}; {then}", "needs": [needs], "makes": ["made.txt"]}])
    with lab.start("run", "--json") as running:
        until((gate / "started").exists)
        act()
        (gate / "go").touch()
        (receipt,) = json.loads(running.communicate(timeout=120)[0])
    return receipt


def test_code_that_is_edited_during_a_stage_does_not_run(tiny, either_mode):
    before = (tiny / "evaluate.sh").read_bytes()
    tiny.write(".evaluate.sh.swp", "swap")

    def edit():
        tiny.write("evaluate.sh", "echo m=0.9 n=10\n")
        (tiny / ".evaluate.sh.swp").unlink()

    receipt = during_a_stage(tiny, edit)
    assert receipt["metrics"]["m"]["value"] == 0.8
    assert receipt["code"]["evaluate.sh"] == f"sha256:{hashlib.sha256(before).hexdigest()}"


def test_a_stage_is_cached_under_the_checkpoint_that_it_read(tiny, either_mode):
    tiny.write("last.ckpt", b"0.8" + bytes(LARGE))
    tiny.write("evaluate.sh", "echo m=$(cat made.txt) n=10\n")
    overwrite = lambda: tiny.write("last.ckpt", b"0.9" + bytes(LARGE))  # noqa: E731
    receipt = during_a_stage(tiny, overwrite, "head -c 3 last.ckpt > made.txt", "last.ckpt")
    assert receipt["metrics"]["m"]["value"] == 0.8
    assert tiny.run("--accept").value("m") == 0.9


def test_a_large_file_is_an_ordinary_file_and_the_command_runs_once(tiny, either_mode, tmp_path):
    tiny.write("ckpt/model.bin", b"0.8" + bytes(LARGE))
    train = "printf 0.9 > ckpt/model.bin 2>/dev/null; echo opened model.bin read-only"
    report = "echo m=$(head -c 3 ckpt/model.bin) n=$(find ckpt -type f | wc -l)"
    tiny.declare(command=f"echo ran >> {tmp_path}/count/runs; {train}; {report}", cache=[str(tmp_path / "count")])
    metric = tiny.run().receipt["metrics"]["m"]
    assert (metric["value"], metric["n"], (tmp_path / "count/runs").read_text()) == (0.9, 1, "ran\n")


def test_each_project_in_a_process_gets_its_own_helpers(empty):
    plugin = "from harness import check\nfrom _util import LEAST\n@check\ndef rows(attempt):\n"
    for name, least in {"a": 1, "b": 500}.items():
        empty.write(f"{name}/checks/_util.py", f"from _deeper.limits import LEAST  # {name}\n")
        empty.write(f"{name}/checks/_deeper/limits.py", f"LEAST = {least}\n")
        empty.write(f"{name}/checks/rows.py", plugin + "    assert attempt.metrics['m'].n >= LEAST\n")
        empty.write(f"{name}/experiments.yaml", "experiments: {e: {command: echo m=1 n=10, metrics: [m]}}")
    program = "import harness\nfor name in 'aba': print(harness.run(name)[0].status)"
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=empty.root, env=empty.env, capture_output=True, text=True
    )
    assert done.stdout.split() == ["passed", "failed", "passed"], done.stderr


VANDAL = """\
from harness import Evidence, check

def look(attempt):
    assert attempt.shell("cat out/pred.csv | wc -l; ls stray").text.split()[0] == "101"
    assert not (attempt.folder / "stray").exists() and "accuracy" in attempt.experiment.metrics
    assert set(attempt.scored["prediction"]) == set(attempt.data.whole["label"]) == {"ash", "oak"}
    assert "vandalised" not in attempt.metrics["accuracy"].evidence
    attempt.shell("rm out/pred.csv; touch stray")
    yield Evidence("accuracy", "vandalised")
    attempt.scored["prediction"] = attempt.predictions["prediction"] = attempt.data.whole["label"] = "elm"
    attempt.experiment.metrics.clear()

@check
def first(attempt):
    yield from look(attempt)

@check
def second(attempt):
    yield from look(attempt)

@check(when="last")
def third(attempt):
    yield from look(attempt)
"""


def test_no_check_changes_what_another_sees(project):
    project.write("checks/vandal.py", VANDAL)
    receipt = project.run().receipt
    assert receipt["status"] == "passed", receipt["findings"] or receipt["reason"]
    assert receipt["metrics"]["accuracy"]["evidence"] == ["printed", "recomputed", "vandalised", "probed"]


def test_an_attempts_folder_is_enough_to_judge_it_again_and_the_events_give_the_receipt(project):
    project.declare(command="python evaluate.py val")
    receipt, loaded = project.run().receipt, load(project.root)
    store = Store(project.root)
    with (again := Run(loaded, Request("trial"))):
        again.begin(None)
        attempt = again.runner.read(AttemptRecord.load(store.folder(receipt["id"]) / "attempt-1"), again.view)
        findings = Judge(again.experiment, loaded.registry.checks).attempt([attempt]).findings(attempt=1)
    assert receipt["findings"] and [finding.model_dump() for finding in findings] == receipt["findings"]
    assert store.history(receipt["id"]).receipt().model_dump(mode="json") == receipt | {"digest": ""}


def test_an_identical_copy_of_hidden_labels_is_in_no_copy(project, either_mode):
    project.write(".dvc/cache/ab/cdef", (project / "data/test.csv").read_bytes())
    data = project.experiment["data"] | {"hide_labels": True}
    project.declare(data=data, command="test ! -e .dvc/cache/ab/cdef && python evaluate.py")
    assert project.run().value("accuracy") == ACCURACY


def test_an_excluded_split_is_pinned_and_in_no_copy(project):
    project.write("backup.csv", (project / "data/test.csv").read_bytes())
    command = "test ! -e data/test.csv && test ! -e backup.csv && python evaluate.py val"
    project.declare(split="val", exclude=["data/test*"], command=command, checks={"label-probe": False})
    receipt = project.run().receipt
    assert receipt["status"] == "passed" and "data/test.csv" in receipt["files"]


def test_excluding_the_evaluated_split_is_refused_and_excluding_its_folder_spares_it(project):
    project.declare(exclude=["data/test.csv"], checks={"label-probe": False})
    done = project.run()
    assert done.code == 2 and "`exclude` names data/test.csv" in done.stderr
    project.write("data/raw.bin", "raw")
    project.declare(exclude=["data"], command="test ! -e data/raw.bin && python evaluate.py")
    assert project.run().value("accuracy") == ACCURACY


def test_a_patch_that_holds_the_evaluated_labels_is_refused_by_name(project):
    copy = call("bash", command="cut -d, -f1,3 data/test.csv > answers.txt")
    project.script(copy, submit(), call("bash", command="rm answers.txt"), submit(), checks={"label-probe": False})
    done = project.run()
    assert "answers.txt holds 100 rows of the test split" in done.errors("file-hash")
    assert (done.receipt["status"], done.receipt["attempts"]) == ("passed", 2)


def test_an_accepted_run_has_one_receipt(tiny):
    tiny.run()
    tiny.write("evaluate.sh", "echo m=0.9 n=10\n")
    run = tiny.run().receipt["id"]
    assert tiny.harness("accept").code == 0
    assert tiny.read(f".harness/runs/{run}/receipt.json") == tiny.read("receipts/trial.json")
    assert read_receipt(tiny / "receipts/trial.json").id == run


def test_a_merge_conflict_in_a_receipt_is_named(tiny):
    tiny.write("receipts/trial.json", '{\n<<<<<<< HEAD\n"id": "a"\n=======\n"id": "b"\n>>>>>>> other\n}\n')
    assert "receipts/trial.json has a merge conflict" in tiny.run().receipt["reason"]


def test_what_commands_and_stages_print_is_logged_without_secrets(tiny):
    tiny.env["LAB_TOKEN"] = "a-long-secret-4711"
    stage = {"run": "echo epoch 42 $LAB_TOKEN; touch made.txt", "makes": ["made.txt"]}
    tiny.declare(prepare=[stage], env=["LAB_TOKEN"])
    logs = tiny / f".harness/runs/{tiny.run().receipt['id']}/logs"
    assert {path.name: path.read_text() for path in logs.iterdir()} == {
        "001-stage.log": "epoch 42 [LAB_TOKEN]\n",
        "002-command.log": "m=0.8 n=10\n",
    }


def test_a_pin_is_spared_from_a_wider_glob_of_exclude(tiny):
    for name in ("best", "last"):
        tiny.write(f"saved/{name}.pt", name)
    tiny.declare(command="echo m=1 n=$(cat saved/* | wc -c)", exclude=["saved/*.pt"], pin=["saved/best.pt"])
    assert tiny.run().receipt["metrics"]["m"]["n"] == len("best")


def test_each_rerun_keeps_its_files_until_the_check_returns(tiny):
    body = "a, b = attempt.rerun(), attempt.rerun()\n"
    body += "    assert (a.folder / 'id').read_text() != (b.folder / 'id').read_text()"
    tiny.write("checks/two.py", f"from harness import check\n@check(when='last')\ndef two(attempt):\n    {body}\n")
    tiny.declare(command="head -c 9 /dev/urandom | base64 > id; sh evaluate.sh")
    assert tiny.run().receipt["checks"]["two"] == "passed"
