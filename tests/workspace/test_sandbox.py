"""What the sandbox stops, tried only on files and a loopback server that these tests set up."""

import shutil
import socket
import sys
from pathlib import Path

import pytest
from model_server import call, submit

from harness.workspace import sandbox


def outputs(lab, *commands, **keys):
    lab.script(*(call("bash", command=command) for command in commands), **keys)
    return lab.results(lab.run("--accept"))


@pytest.mark.usefixtures("confined")
def test_a_command_cannot_read_what_is_the_persons(project, tmp_path):
    project.run()
    for path in ("../home/.ssh/id", ".env", "checks/_helper.py", "../other/notes"):
        project.write(path, "# private\n")
    project.env["PYTHONPATH"] = str(project.root)
    paths = [
        tmp_path / "home/.ssh/id",
        tmp_path / "other/notes",
        *(project / name for name in (".env", "checks/_helper.py")),
    ]
    paths += [project / "receipts/trial.json", project / "experiments.yaml", project / ".harness/runs/*/*"]
    project.env["MY_TOKEN"] = "private-token-value"
    blind = project.experiment["data"] | {"hide_labels": True}
    files, labels, variables = outputs(
        project,
        f"cat {' '.join(map(str, paths))} 2>/dev/null | wc -c",
        f"cat {project / 'data/test.csv'}",
        "cat /proc/*/environ | grep -ac MY_TOKEN; true",
        data=blind,
    )
    assert (files, variables) == ("0\n", "0\n") and "test-99" in labels and "oak" not in labels


@pytest.mark.usefixtures("confined")
def test_a_workdir_below_an_installed_root_sees_its_code_and_not_its_receipts(empty):
    empty.write("library.py", "print('m=1 n=1')\n")
    empty.write("study/keep", "")
    empty.env["PYTHONPATH"] = str(empty.root)
    empty.declare(command=f"python -m library; ! grep -rqs metrics {empty.root}", metrics=["m"], workdir="study")
    assert (empty.run().code, empty.run().code) == (0, 0)


@pytest.mark.usefixtures("confined")
def test_steps_attempts_and_probes_write_only_to_their_own_places(project, tmp_path):
    (tools := tmp_path / "tools/bin").mkdir(parents=True)
    project.env["PATH"] += f":{tools}"
    targets = [project / "written", tmp_path / "written", tools / "written", "~/written", "~/shared/written"]
    command = f"touch {' '.join(map(str, targets))}; touch $TMPDIR/a /tmp/a && python evaluate.py"
    project.script(call("bash", command=command), submit(command), command=command, cache=["~/shared"])
    done = project.run()
    assert (done.code, done.receipt["sandbox"], done.receipt["checks"]["label-probe"]) == (0, "bubblewrap", "passed")
    assert list(tmp_path.rglob("written")) == [tmp_path / "home/shared/written"]


@pytest.mark.usefixtures("confined")
def test_a_shared_model_cache_does_not_share_its_login(empty):
    empty.write("../home/.cache/huggingface/token", "login")
    empty.write("../home/.cache/huggingface/hub/model", "weights")
    look = "cat ~/.cache/huggingface/hub/model; cat ~/.cache/huggingface/token 2>/dev/null; true"
    assert outputs(empty, look, metrics=["m"], cache=["~/.cache/huggingface"]) == ["weights\n"]


@pytest.mark.usefixtures("confined")
@pytest.mark.parametrize("network, code", [(True, 0), (False, 1)])
def test_the_network_can_be_taken_away(empty, network, code):
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = f"exec 3<>/dev/tcp/127.0.0.1/{server.getsockname()[1]} && echo m=1 n=1"
        empty.declare(command=command, metrics=["m"], network=network)
        assert empty.run().code == code


@pytest.mark.parametrize("keys, code", [({}, 0), ({"sandbox": "required"}, 2), ({"network": False}, 2)])
def test_without_bubblewrap_auto_says_so_once_and_the_others_refuse(empty, tmp_path, keys, code):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/bash").symlink_to(shutil.which("bash"))
    (tmp_path / "bin/bwrap").write_text("#!/bin/sh\necho 'no user namespaces' >&2; exit 1\n")
    (tmp_path / "bin/bwrap").chmod(0o755)
    empty.env["PATH"] = f"{tmp_path / 'bin'}:{Path(sys.executable).parent}"
    empty.declare(command="echo m=1 n=1", metrics=["m"], **keys)
    done = empty.run("--repeat", "2")
    assert (done.code, done.json[0]["sandbox"]) == (code, "none") and "no user namespaces" in done.stderr
    assert done.stderr.count("plain copies") == (code == 0)


@pytest.mark.parametrize("keys, seen", [({}, True), ({"task": "Report it."}, False), ({"network": False}, False)])
def test_slurms_sockets_are_there_only_for_the_persons_own_command(shell, empty, confined, monkeypatch, keys, seen):
    empty.write("../munge/socket", "")
    monkeypatch.setattr(sandbox, "_SLURM", [empty.root.parent / "munge"])
    empty.declare(**keys)
    assert shell(f"test -e {empty.root.parent}/munge/socket").ok == seen


@pytest.mark.parametrize("devices, asked", [({"ctl"}, True), ({"ctl", "-uvm"}, False), (set(), False)])
def test_cudas_device_is_made_before_a_command_is_confined(monkeypatch, devices, asked):
    started = []
    with monkeypatch.context() as patched:
        patched.setattr("os.path.exists", lambda path: path.removeprefix("/dev/nvidia") in devices)
        patched.setattr("subprocess.run", lambda argv, **options: started.append(argv[0]))
        sandbox._make_gpu_devices()
    assert started == ["nvidia-modprobe"] * asked
