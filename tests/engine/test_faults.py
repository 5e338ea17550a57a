"""Kills, interrupts, full disks and floods lose nothing and leave nothing running."""

import json
import resource
import signal
import subprocess
import threading
from functools import partial

import pytest
from lab import Sleeper, until
from model_server import call

from harness.records.store import read_receipt
from harness.workspace import process


@pytest.fixture
def tiny(empty):
    empty.declare(command="echo m=1 n=1", metrics=["m"])
    return empty


def test_a_time_out_ends_children_that_left_the_group(tiny, either_mode):
    sleep = Sleeper()
    tiny.declare(command=f"setsid {sleep.command} & {sleep.command}", limits={"command_seconds": 1})
    assert "ran out of time" in tiny.run().errors("command")
    until(lambda: not sleep.count())


def test_a_child_that_outlives_a_good_command_is_ended(tiny, either_mode):
    sleep = Sleeper()
    tiny.declare(command=f"{sleep.command} & echo m=1 n=1")
    assert tiny.run().code == 0
    until(lambda: not sleep.count())


@pytest.mark.parametrize("number, jobs", [(signal.SIGINT, 1), (signal.SIGTERM, 2), (signal.SIGHUP, 1)])
def test_an_interrupt_leaves_a_receipt_for_each_run_that_began(tiny, either_mode, number, jobs):
    sleep = Sleeper()
    tiny.script(call("bash", command="true"), call("bash", command=sleep.command))
    heed = partial(signal.signal, number, signal.SIG_DFL)  # pytest itself may run under nohup
    with tiny.start("run", "--json", "--repeat", 3, "--jobs", jobs, preexec_fn=heed) as running:
        until(lambda: sleep.count() == jobs)
        running.send_signal(number)
        receipts = json.loads(running.communicate(timeout=60)[0])
    assert (
        running.returncode == 130
        and [(r["status"], r["reason"], len(r["steps"])) for r in receipts] == [("error", "interrupted", 1)] * jobs
    )
    assert len(list(tiny.root.glob(".harness/runs/*/receipt.json"))) == jobs
    until(lambda: not sleep.count())


def test_a_kill_leaves_the_transcript_and_no_process_and_the_next_run_tidies_up(tiny, either_mode, tmp_path):
    sleep, temporary = Sleeper(), tmp_path / "temporary"
    temporary.mkdir()
    tiny.env["TMPDIR"] = str(temporary)
    tiny.script(call("bash", command="echo first"), call("bash", command=f"setsid {sleep.command} & {sleep.command}"))
    with tiny.start("run") as running:
        until(lambda: sleep.count() == 2)
        assert "removed 0 runs" in tiny.harness("clean", "--keep", "0").stdout
        running.kill()
    until(lambda: not sleep.count())
    assert "first" in next(tiny.root.glob(".harness/runs/*/transcript.jsonl")).read_text()
    subprocess.run(["touch", "-d", "1 minute ago", *temporary.glob("*/in-use")], check=True)
    assert tiny.run("--no-agent").code == 0 and not list(temporary.iterdir())


def test_first_runs_at_once_store_exactly_one_receipt(tiny):
    running = [tiny.start("run", "--json") for _ in range(5)]
    receipts = [json.loads(each.communicate()[0])[0] for each in running]
    assert [receipt["status"] for receipt in receipts] == ["passed"] * 5
    assert [receipt["id"] for receipt in receipts if receipt["stored"]] == [
        read_receipt(tiny / "receipts/trial.json").id
    ]


def test_a_write_that_runs_out_of_room_leaves_the_stored_receipt_whole(tiny):
    tiny.run()
    stored = tiny.read("receipts/trial.json")
    done = tiny.harness("run", "--accept", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1700, 1700)))
    assert done.code == 2 and "cannot write receipts/trial.json" in done.stderr and "Traceback" not in done.stderr
    assert [path.name for path in (tiny / "receipts").iterdir()] == ["trial.json"]
    assert tiny.read("receipts/trial.json") == stored and tiny.run().code == 0


@pytest.mark.parametrize("name", [".harness", "receipts"])
def test_a_folder_that_cannot_be_written_is_named(tiny, name):
    tiny.write(name, "a file is in the way")
    done = tiny.run()
    assert done.code == 2 and "cannot write" in done.receipt["reason"] and name in done.receipt["reason"]


def test_a_flood_is_cut_and_a_metric_in_its_middle_is_still_read(tiny):
    flood = "yes 'a line of a log' | head -c 20000000"
    tiny.declare(command=f"{flood}; printf '\\n\\377\\nbleu=7 n=1\\n'; {flood}", metrics=["bleu"])
    assert tiny.run().value("bleu") == 7
    assert next(tiny.root.glob(".harness/runs/*/attempt-1/output.txt")).stat().st_size < 3 * process.KEPT


def test_output_past_the_limit_ends_the_command(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "OUTPUT_LIMIT", 32 << 20)
    outcome = process.execute(["yes"], tmp_path, {"PATH": "/usr/bin:/bin"}, 600, threading.Event())
    assert "limit of 32 MiB" in outcome.stopped and len(outcome.text) < 3 * process.KEPT


def test_one_failure_does_not_stop_the_others_and_the_worst_sets_the_exit_code(empty):
    experiments = {
        "differs": {"command": "echo m=1 n=1", "metrics": {"m": {"expect": 2}}},
        "fails": {"command": "false", "metrics": ["m"]},
        "breaks": {"command": "true", "metrics": ["m"], "pin": ["absent"]},
        "passes": {"command": "echo m=1 n=1", "metrics": ["m"]},
    }
    empty.write("experiments.yaml", json.dumps({"experiments": experiments}))
    done = empty.run()
    assert (done.code, [receipt["status"] for receipt in done.json]) == (2, ["differs", "failed", "error", "passed"])
    assert empty.run("-e", "differs", "-e", "fails").code == 1


def test_an_interrupt_before_the_first_command_still_leaves_a_receipt(tiny, tmp_path):
    (tiny / ".git").mkdir()
    tiny.write("../bin/git", "#!/bin/sh\nkill -INT $PPID; exit 1\n")
    (tmp_path / "bin/git").chmod(0o755)
    tiny.env["PATH"] = f"{tmp_path / 'bin'}:{tiny.env['PATH']}"
    done = tiny.run("--repeat", 2)
    assert (done.code, done.receipt["reason"]) == (130, "interrupted")
    assert read_receipt(tiny / f".harness/runs/{done.receipt['id']}/receipt.json").status == "error"


@pytest.mark.parametrize("streams, code", [(">&-", 0), ("2>&-", 0), ("2>/dev/full", 2), ("2>&1 | true", 0)])
def test_a_run_that_nobody_reads_is_still_recorded(tiny, streams, code):
    command = f"set -o pipefail; python -P -m harness run --json --junit junit.xml {streams}"
    assert subprocess.run(["bash", "-c", command], cwd=tiny.root, env=tiny.env, capture_output=True).returncode == code
    assert (tiny / "receipts/trial.json").exists() and "trial" in tiny.read("junit.xml")


def test_a_script_may_wait_for_all_its_children(tiny, either_mode):
    tiny.write("reap.py", "import os\ntry:\n    os.wait()\nexcept ChildProcessError:\n    print('m=1 n=1')\n")
    tiny.declare(command="python reap.py", limits={"command_seconds": 30})
    assert tiny.run().code == 0


def test_the_receipt_has_the_code_that_ran_and_not_a_later_edit(tiny):
    tiny.write("run.sh", "echo m=1 n=1\n")
    edit = f"open({str(tiny / 'run.sh')!r}, 'a').write('# later')"
    tiny.write("checks/editor.py", f"from harness import check\n@check\ndef editor(attempt):\n    {edit}\n")
    tiny.declare(command="sh run.sh")
    assert tiny.run().code == 0 and "code has changed since (run.sh)" in tiny.harness("verify").stdout
