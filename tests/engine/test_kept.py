"""What the final attempt wrote outlives its copy."""

import signal

import pytest
from lab import Sleeper, until
from model_server import call, submit

from harness.errors import HarnessError
from harness.loader import load
from harness.workspace import kept
from harness.workspace.copy import Copy
from harness.workspace.tree import Tree

SCORE = "echo loss=0.3 n=40"


def outputs(lab):
    """The text of each kept file, by its name in its run's folder."""
    folders = sorted(lab.root.glob(".harness/runs/*/kept"))
    return [{name: path.read_text() for name, path in kept.files(folder).items()} for folder in folders]


@pytest.mark.parametrize("ending, code", [(SCORE, 0), ("echo loss=0.3", 1), ("exit 9", 1)])
def test_new_and_changed_files_are_kept_however_the_command_ends(empty, either_mode, ending, code):
    empty.write("notes", "old")
    empty.write("input", "same")
    write = "mkdir ckpt; echo w > ckpt/9.pt; ln -s ckpt/9.pt best.pt; echo new > notes; echo up > ../notes"
    empty.declare(command=f"{write}; {ending}", metrics=["loss"])
    done = empty.run()
    assert (done.code, done.receipt["kept"], empty.read("notes")) == (code, {}, "old")
    assert outputs(empty) == [{"ckpt/9.pt": "w\n", "best.pt": "w\n", "notes": "new\n", "(up)/notes": "up\n"}]
    assert f"kept 4 outputs (11 bytes) in .harness/runs/{done.receipt['id']}/kept/" in done.stderr


@pytest.mark.parametrize("place", ["command", "stage", "seed"])
def test_an_interrupt_keeps_the_last_checkpoint(empty, place):
    sleep = Sleeper()
    train = f"echo 3 > epoch; {sleep.command}"
    keys = {
        "command": {"command": train},
        "stage": {"command": SCORE, "prepare": [{"run": train, "makes": ["model"]}]},
        "seed": {"command": f"{train} # {{seed}}", "seeds": [1, 2]},
    }
    empty.declare(metrics=["loss"], **keys[place])
    with empty.start("run") as running:
        until(sleep.count)
        running.send_signal(signal.SIGTERM)
        said = running.communicate(timeout=60)[1]
    assert (running.returncode, outputs(empty)) == (130, [{"epoch": "3\n"}]) and "kept 1 output" in said


def test_a_stage_that_saves_under_another_name_than_it_makes_loses_nothing(empty):
    empty.declare(command=SCORE, metrics=["loss"], prepare=[{"run": "echo w > model.pth", "makes": ["model.pt"]}])
    assert (empty.run().code, outputs(empty)) == (1, [{"model.pth": "w\n"}])


def test_a_stages_other_files_are_kept_and_the_commands_win(empty):
    stage = {"run": "echo w > model; echo 9 > last.pt; echo stage > log", "makes": ["model"]}
    empty.declare(command=f"echo command > log; {SCORE}", metrics=["loss"], prepare=[stage])
    assert (empty.run().code, outputs(empty)) == (0, [{"last.pt": "9\n", "log": "command\n"}])


def test_a_scripts_own_cache_folder_is_kept_and_pythons_is_not(empty):
    empty.write("helper.py", "")
    empty.declare(command=f"mkdir .cache; echo w > .cache/model; python -c 'import helper'; {SCORE}", metrics=["loss"])
    assert (empty.run().code, outputs(empty)) == (0, [{".cache/model": "w\n"}])


def test_what_a_confined_command_saves_to_the_home_folder_or_tmp_is_kept(empty, confined, tmp_path):
    write = f"echo a > ~/model; echo b > ~/.history; echo c > {tmp_path}/model; echo d > $TMPDIR/scrap"
    empty.declare(command=f"{write}; {SCORE}", metrics=["loss"], sandbox="required")
    assert empty.run().code == 0 and not (tmp_path / "model").exists() and not (tmp_path / "home/model").exists()
    assert outputs(empty) == [{f"(outside){tmp_path}/home/model": "a\n", f"(outside){tmp_path}/model": "c\n"}]


def test_the_next_sweep_rescues_what_a_killed_run_had_written(empty, tmp_path):
    sleep, temporary = Sleeper(), tmp_path / "temporary"
    temporary.mkdir()
    empty.env["TMPDIR"] = str(temporary)
    empty.write("input", "same")
    empty.declare(command=f"mkdir ckpt; echo 3 > ckpt/epoch; echo 3 > log; {sleep.command}", metrics=["loss"])
    with empty.start("run") as running:
        until(sleep.count)
        running.kill()
    empty.write(next(empty.root.glob(".harness/runs/*")) / "kept/log", "of a second try")
    until(lambda: empty.harness("clean") and not list(temporary.iterdir()))
    assert outputs(empty) == [{"ckpt/epoch": "3\n", "log": "of a second try"}]


def test_keep_false_drops_them(empty):
    empty.declare(command=f"echo w > model; {SCORE}", metrics=["loss"], keep=False)
    done = empty.run()
    assert (done.code, outputs(empty)) == (0, []) and "kept" not in done.stderr


def test_only_the_final_attempt_is_kept_and_no_rerun(empty):
    second = f"head -c 9 /dev/urandom | base64 | tee second; {SCORE}"
    steps = call("bash", command="echo 0 > /dev/null"), submit("echo 1 > first; false"), submit(second)
    empty.script(*steps, metrics=["loss"], checks={"repeatable": True})
    done = empty.run()
    ((name, text),) = outputs(empty)[0].items()
    assert name == "second" and text in empty.read(f".harness/runs/{done.receipt['id']}/attempt-2/output.txt")


def test_init_keeps_what_its_run_wrote_though_it_drafts_nothing(empty):
    done = empty.harness("init", "--", "echo w > model")
    assert (done.code, outputs(empty)) == (1, [{"model": "w\n"}]) and "kept 1 output" in done.stderr
    assert empty.read(".harness/.gitignore") == "*\n"


def test_clean_removes_outputs_only_when_asked_and_never_the_stored_runs(empty):
    empty.declare(command=f"echo w > model; {SCORE}", metrics=["loss"])
    stored, later = (empty.run().receipt["id"] for _ in range(2))
    assert "--outputs" in empty.harness("clean", "--keep", 0).stdout
    assert [path.name for path in (empty / f".harness/runs/{later}").iterdir()] == ["kept"]
    assert len(outputs(empty)) == 2 and empty.harness("report").code == 0
    assert f"{later}/kept/model" in empty.harness("clean", "--outputs").stdout
    assert [path.name for path in (empty / ".harness/runs").iterdir()] == [stored]


def test_outputs_that_the_project_has_no_room_for_are_left_in_the_temporary_folder(empty, tmp_path):
    empty.declare(command="true", metrics=["loss"])
    (tmp_path / "scratch").mkdir()
    copy = Copy(tmp_path / "scratch/copy", load(empty.root).layout("trial"))
    copy.sync(Tree())
    copy.path("model").write_text("w")
    empty.write("blocked", "a file, where a folder is needed")
    with pytest.raises(HarnessError, match="harness-kept-"):
        kept.save(copy, empty / "blocked/kept")
    assert [path.read_text() for path in tmp_path.glob("harness-kept-*/model")] == ["w"]
