"""Commands that run for hours, fail in ordinary ways, or ask git where they stand."""

import os
import subprocess
from types import SimpleNamespace

import pytest
from model_server import call, submit

from harness.checks.command import command
from harness.declaration.experiment import Experiment
from harness.recorder.tape import Tally
from harness.records.attempt_record import AttemptRecord
from harness.workspace import process, sandbox
from harness.workspace.secrets import secrets

PRINT = "echo accuracy=0.8 n=120"


def objection(outcome, **keys):
    """What the `command` check says of an outcome."""
    experiment = Experiment(command="true", metrics=["accuracy"], **keys)
    record = AttemptRecord(outcome=outcome)
    (found,) = command(SimpleNamespace(record=record, experiment=experiment, command="true", calls=Tally()))
    return found


def flood(lines, monkeypatch):
    monkeypatch.setattr(process, "KEPT", 20_000)
    kept = process.Capture(["accuracy"])
    for line in lines:
        kept.feed(2, line.encode())
    return kept


@pytest.mark.parametrize(
    "form",
    [
        "\rEpoch 3: 50%|{bar:10}| {i}/9000 [1:02:03<2:00:00, 9.87it/s, accuracy=0.{i}]",
        "\n\r{i}/9000 |{bar:10}| accuracy=0.{i}\x1b[A",
        "step {i}: train accuracy=0.{i}\n",
    ],
    ids=["bar", "nested bar", "log"],
)
def test_hours_of_progress_end_no_command_and_hide_no_result(form, monkeypatch):
    monkeypatch.setattr(process, "_LONGEST_LINE", 2000)
    steps = [form.format(i=i, bar="█" * (i % 10)) for i in range(9000)]
    kept = flood([*steps, "\ntest accuracy=0.8 n=120\n", *steps], monkeypatch)
    text = kept.text()
    assert not kept.overflowed and len(text) < 70_000
    assert "\ntest accuracy=0.8 n=120\n" in text and "accuracy=0.8999" in text[-100:]


def test_a_flood_keeps_the_one_value_that_differs(monkeypatch):
    same = ["accuracy=0.8 n=120\n"] * 9000
    assert "accuracy=0.3 " in flood([*same, "accuracy=0.3 n=120\n", *same], monkeypatch).text()


def test_a_flood_of_lines_that_all_differ_is_never_thinned_in_silence(monkeypatch):
    names = (str(i).translate(str.maketrans("0123456789", "abcdefghij")) for i in range(9000))
    assert flood((f"{name}: accuracy=0.8\n" for name in names), monkeypatch).overflowed


@pytest.mark.parametrize("limit, other", [("seconds", "command_seconds"), ("command_seconds", "seconds")])
def test_the_limit_that_ended_a_command_is_the_one_to_raise(empty, limit, other):
    empty.declare(command="sleep 600", metrics=["accuracy"], limits={limit: 1, other: 7200})
    (finding,) = empty.run().receipt["findings"]
    assert f"(limits.{limit})" in finding["message"] and f"raise `limits.{limit}`" in str(finding)


def test_a_command_that_the_kernel_kills_is_told_of_memory(shell, either_mode):
    found = objection(shell("python -c 'import os; os.kill(os.getpid(), 9)'"))
    assert "SIGKILL" in found.message and "memory" in found.help
    assert objection(shell("exit 3")).help == "repair what made it fail"


@pytest.mark.parametrize(
    "text, path",
    [
        ("python -c 'import sys; sys.path.insert(0, \"../common\"); import util'", "../common/util.py"),
        ("python -c 'import os; open(os.path.abspath(\"../common/util.py\"))'", "../common/util.py"),
        ("cat ../common/util.py", "../common/util.py"),
        ("python ../common/util.py", "../common/util.py"),
        ("cat big/table.txt", "big/table.txt"),
    ],
)
def test_what_the_project_has_and_the_copy_lacks_is_named_to_the_person(shell, empty, either_mode, text, path):
    empty.write("../common/util.py", "")
    empty.write("big/table.txt", "")
    empty.declare(exclude=["big"])
    found = objection(shell(text))
    assert found.declare.startswith(f"{path} exists, but not in the copy") and "`pin`" not in found.help
    empty.declare(pin=[os.path.dirname(path)])
    assert shell(text).ok


def test_a_file_that_exists_nowhere_is_not_blamed_on_the_copy(shell):
    assert shell("cat ../common/util.py").absent == shell("python -c 'import no_such_package'").absent == []


def test_a_file_that_the_sandbox_hides_is_named(shell, empty, confined):
    empty.write("../home/models/weights.bin", "")
    assert shell("cat ~/models/weights.bin").absent == [f"{empty.env['HOME']}/models/weights.bin"]


@pytest.fixture
def git(empty):
    return empty.git


ASKING = (
    "git rev-parse HEAD; git rev-parse --short HEAD; git rev-parse --abbrev-ref HEAD; git describe; "
    "git describe --tags --long; git describe --always --dirty; git log -1 --format='%H %cI'; "
    "git rev-parse HEAD | git cat-file --batch-check='%(objectname) %(objecttype)'; git rev-parse --show-prefix"
)


@pytest.mark.parametrize("workdir, detached", [(".", False), ("studies/first", True)])
def test_a_command_can_ask_git_for_its_commit_and_not_for_the_history(
    shell, empty, git, either_mode, workdir, detached
):
    empty.declare(workdir=workdir)
    git("init", "-qb", "topic/x")
    for number, tag in enumerate([["-am", "answer 42", "v1.0"], ["light"], None, None]):
        empty.write(f"{workdir}/labels.txt", f"answer {number}")
        git("add", "-A")
        git("commit", "-qm", "answer 42")
        git(*["tag", *tag] if tag else ["checkout", "-q", *["--detach"] * detached])
    by_hand = subprocess.check_output(["bash", "-c", ASKING], cwd=empty / workdir, env=empty.env, text=True)
    assert "v1.0-3-g" in by_hand and shell(f"set -e; {ASKING}").text == by_hand
    dug = shell("git log -p --all; git tag -n9; git cat-file --batch-all-objects --batch; git clean -qfd; ls")
    assert "answer" not in dug.text and dug.text.endswith("labels.txt\n")
    assert "no history" in objection(shell("git show HEAD~1:./labels.txt")).help


def test_the_git_stub_is_in_no_patch_and_no_receipt(empty, git):
    git("init", "-q")
    git("commit", "-qm", "First.", "--allow-empty")
    empty.declare(metrics=["accuracy"])
    empty.script(call("bash", command="git rev-parse HEAD"), submit(f"git status && {PRINT}"))
    done = empty.run()
    assert (done.code, done.receipt["patch"], done.receipt["code"]) == (0, "", {})
    assert empty.results(done)[0].startswith(git("rev-parse", "HEAD").strip())


def test_multiprocessing_works_under_a_long_tmpdir(shell, empty, either_mode, monkeypatch):
    (long := empty / ("../" + "slurm" * 20)).mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(long))
    outcome = shell("python -c 'import multiprocessing; multiprocessing.Manager().shutdown()' && echo $TMPDIR")
    assert outcome.ok and not os.path.lexists(outcome.text.strip())


def test_apparmor_is_named_where_it_stops_bubblewrap(empty, shell):
    empty.write("../bin/bwrap", "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n")
    (empty / "../bin/bwrap").chmod(0o755)
    why = sandbox.obstacle(str(empty / "../bin"))
    assert why.startswith("AppArmor stops bubblewrap") and "sysctl" in why and "install" not in sandbox.remedy(why)
    assert sandbox.remedy(sandbox.obstacle(str(empty.root))) == "install bubblewrap"


@pytest.mark.parametrize(
    "name, value, secret",
    [
        *[("PRIMARY_KEY", "patient_id", False), ("SORT_KEY", "createdAt", False), ("METRIC_KEY", "eval/f1", False)],
        *[("GROUP_KEYS", "site,PatientID", False), ("KEY_COLUMN", "subject", False), ("PAD_TOKEN", "<|pad|>", False)],
        *[("COSMOS_PRIMARY_KEY", "dGhpcyBpcyBub3QgYSBrZXk=", True), ("WANDB_KEY", "deadbeef" * 5, True)],
        *[("LAB_API_KEY", "patient_id", True), ("SECRET_KEY", "change_me", True), ("ENCRYPTION_KEY", "my_words", True)],
        *[
            ("DB_PASSWORD", "correct_horse", True),
            ("HF_TOKEN", "plain_words", True),
            ("LAB_KEY", "a-dummy-value", True),
        ],
    ],
)
def test_a_columns_name_is_no_secret_and_a_key_is(monkeypatch, name, value, secret):
    monkeypatch.setattr(os, "environ", {name: value})
    assert bool(secrets()) == secret
