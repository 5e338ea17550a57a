"""Several runs at once, in threads and on a real local Dask cluster of separate processes."""

import json
import os
import signal

import pytest
from lab import Sleeper, until


def results(done):
    keys = ("experiment", "status", "metrics", "checks", "files", "code", "findings")
    return [{key: receipt[key] for key in keys} for receipt in done.json]


@pytest.fixture
def several(project):
    wrong = project.experiment | {"command": "python evaluate.py val"}
    project.write("experiments.yaml", json.dumps({"experiments": {"good": project.experiment, "wrong": wrong}}))
    return project


@pytest.fixture
def cluster(empty):
    distributed = pytest.importorskip("distributed")
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "env": empty.env,
    }
    with (
        distributed.LocalCluster(**options, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as local,
        distributed.Client(local) as client,
    ):
        yield client


def test_jobs_give_what_a_serial_run_gives(several):
    together = several.run("--repeat", "2", "--jobs", "4")
    assert results(together) == results(several.run("--repeat", "2"))
    assert "good #2  | ✓ passed" in together.stderr and "4 of 4 done" in together.stderr


def test_the_first_planned_run_is_stored_whichever_ends_first(empty):
    command = "if mkdir ~/shared/first; then sleep 2; echo m=1 n=1; else echo m=2 n=1; fi"
    empty.declare(command=command, metrics=["m"], cache=["~/shared"])
    first, second = empty.run("--repeat", "2", "--jobs", "2", "--accept").json
    assert (first["stored"], second["status"], json.loads(empty.read("receipts/trial.json"))["id"]) == (
        True,
        "differs",
        first["id"],
    )


def test_a_cluster_gives_what_a_serial_run_gives(several, cluster):
    done = several.run("--repeat", "2", "--cluster", cluster.scheduler.address)
    assert done.code == 1 and results(done) == results(several.run("--repeat", "2"))
    assert json.loads(several.read("receipts/good.json"))["id"] == done.json[0]["id"]


def busy_workers(cluster):
    return [address for address, tasks in cluster.processing().items() if tasks]


def test_a_killed_worker_loses_no_result_and_doubles_none(empty, cluster):
    sleep = Sleeper()
    empty.declare(command=f"mkdir shared/first && {sleep.command}; echo m=1 n=1", metrics=["m"], cache=["shared"])
    with empty.start("run", "--json", "--repeat", 3, "--cluster", cluster.scheduler.address) as running:
        until(lambda: sleep.count() and len(busy_workers(cluster)) == 1)
        (address,) = busy_workers(cluster)
        os.kill(cluster.run(os.getpid, workers=[address])[address], signal.SIGKILL)
        receipts = json.loads(running.communicate(timeout=120)[0])
    assert [receipt["status"] for receipt in receipts] == ["passed"] * 3 and not sleep.count()
    assert sorted(os.listdir(empty / ".harness/runs")) == [receipt["id"] for receipt in receipts]


def test_an_interrupt_reaches_the_workers(empty, cluster):
    sleep = Sleeper()
    empty.declare(command=sleep.command, metrics=["m"])
    with empty.start("run", "--json", "--cluster", cluster.scheduler.address) as running:
        until(sleep.count)
        running.send_signal(signal.SIGINT)
        (receipt,) = json.loads(running.communicate(timeout=60)[0])
    assert (running.returncode, receipt["reason"]) == (130, "interrupted")
    until(lambda: not sleep.count())


def test_a_scheduler_that_is_not_there_is_an_error(project):
    pytest.importorskip("distributed")
    done = project.harness("run", "--cluster", "absent.json")
    assert done.code == 2 and "cannot reach" in done.stderr


def test_seeds_spread_over_the_workers_and_get_the_persons_environment(empty, cluster, tmp_path):
    """Each seed waits until another has begun, and a worker has one thread."""
    meet = f"touch {tmp_path}/met/{{seed}}; until [ $(ls {tmp_path}/met | wc -l) -gt 1 ]; do sleep 0.05; done"
    report = "echo {seed} > model-{seed}; echo m={seed} n=1${PYTHONHASHSEED}${OMP_NUM_THREADS}${MKL_NUM_THREADS}"
    plugin = "from harness import check\n@check\ndef left(attempt):\n"
    plugin += "    assert attempt.shell('cat model-*').text == f'{attempt.record.seed}\\n'"
    empty.write("checks/left.py", plugin)
    empty.env["OMP_NUM_THREADS"] = "6"
    empty.declare(command=f"{meet}; {report}", seeds=[1, 2, 3], metrics=["m"], keep=["model-{seed}"])
    empty.declare(cache=[str(tmp_path / "met")], limits={"command_seconds": 60})
    receipt = empty.run("--cluster", cluster.scheduler.address).receipt
    assert receipt["status"] == "passed", receipt["findings"] or receipt["reason"]
    assert (receipt["metrics"]["m"]["values"], receipt["metrics"]["m"]["n"]) == ([1, 2, 3], 16)
    assert empty.read(f".harness/runs/{receipt['id']}/kept/model-3") == "3\n"
