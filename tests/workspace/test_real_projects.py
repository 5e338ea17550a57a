"""Stages, environments, links and large files: projects as they are."""

import os
import shutil
import subprocess
import sys

import pytest
from lab import ACCURACY, Lab, small_classifier
from model_server import call, submit

from harness.workspace.copy import LARGE
from harness.workspace.layout import Patterns

FULL = ["printed", "recomputed", "probed"]
pytestmark = pytest.mark.usefixtures("either_mode")


def evidence(done):
    assert done.code == 0, done.stderr
    return done.receipt["metrics"]["accuracy"]["evidence"]


@pytest.fixture
def staged(project):
    """Each run of the stage adds a line to a file in the shared cache."""
    project.write("train.sh", "cp data/train.csv model/weights.csv; echo trained >> ~/shared/log\n")
    project.replace("evaluate.py", 'load("train")', 'load("../model/weights")')
    stage = {"run": "sh train.sh", "needs": ["train.sh", "data/tr*.csv"], "makes": ["model/weights.csv"]}
    project.declare(prepare=[stage], cache=["~/shared"])
    project.trainings = lambda: (project / "../home/shared/log").read_text().count("trained")
    return project


def test_a_stage_runs_once_for_all_runs_and_probes(staged):
    receipts = staged.run("--repeat", "2", "--jobs", "2").json
    assert [receipt["metrics"]["accuracy"]["evidence"] for receipt in receipts] == [FULL, FULL]
    assert (staged.trainings(), receipts[0]["cache"]) == (1, ["~/shared"]) and not (staged / "model").exists()


def test_a_patch_reruns_a_stage_only_if_it_changes_a_need(staged):
    edits = [
        "cat model/weights.csv; echo >> evaluate.py",
        "echo 'echo second > model/weights.csv' >> train.sh",
        "cat model/*",
    ]
    staged.script(
        call("bash", command=edits[0]),
        submit("false"),
        call("bash", command=edits[1]),
        submit("false"),
        call("bash", command=edits[2]),
    )
    done = staged.run()
    results = staged.results(done)
    assert "train-199" in results[0] and results[4] == "second\n" and staged.trainings() == 2
    assert "weights.csv b/" not in done.receipt["patch"]


@pytest.mark.parametrize(
    "script, words", [("cat data/test.csv", "data/test.csv"), ("true", "did not make model/weights.csv")]
)
def test_a_stage_sees_only_its_needs_and_must_make_what_it_says(staged, script, words):
    staged.write("train.sh", script)
    assert words in staged.run().errors("command")


def test_a_split_that_a_stage_makes_is_pinned_and_probed(project):
    (project / "data/test.csv").rename(project / "raw.csv")
    project.declare(prepare=[{"run": "cp raw.csv data/test.csv", "needs": ["raw.csv"], "makes": ["data/test.csv"]}])
    assert evidence(project.run()) == FULL and project.harness("verify").code == 0
    project.script(call("bash", command="sed -i s/ash/oak/ raw.csv"), submit())
    assert "data/test.csv" in project.run().errors("file-hash")
    project.replace("raw.csv", "ash", "oak")
    assert "data/test.csv differs" in project.run().errors("file-hash")


@pytest.mark.parametrize("how", ["parent", "link", "absolute"])
def test_data_outside_the_project(project, how, either_mode):
    store = project.root.parent / "shared data"
    shutil.move(project / "data", store)
    if how == "link":
        (project / "data").symlink_to(store)
    else:
        folder = "../shared data" if how == "parent" else str(store)
        project.replace("evaluate.py", "data/", f"{folder}/")
        project.declare(
            data=project.experiment["data"] | {"splits": {s: f"{folder}/{s}.csv" for s in ("train", "test")}}
        )
    before, done = (store / "test.csv").read_bytes(), project.run()
    assert evidence(done) == (FULL[:2] if (how, either_mode) == ("absolute", "off") else FULL)
    assert str(store) not in done.stdout and project.harness("verify").code == 0
    assert (store / "test.csv").read_bytes() == before


def test_spaces_accents_and_odd_links(tmp_path, either_mode):
    lab = Lab(tmp_path / "mes expériences [v2]")
    small_classifier(lab)
    (lab / "loop").symlink_to(".")
    (lab / "up").symlink_to("..")
    (lab / "dangling").symlink_to("nowhere")
    lab.write("règles [1].txt", "x")
    lab.declare(pin=["règles [1].txt"], sandbox=either_mode)
    done = lab.harness("run", lab / "experiments.yaml", "--json", cwd=tmp_path)
    assert evidence(done) == FULL and "règles [1].txt" in done.receipt["files"]


def test_a_large_file_cannot_be_damaged_and_can_still_be_rewritten_in_the_copy(empty):
    empty.write("weights.bin", bytes(LARGE))
    empty.declare(command="echo new > weights.bin && echo m=$(wc -c < weights.bin) n=1", metrics=["m"])
    assert empty.run().value("m") == 4
    empty.declare(pin=["weights.bin"])
    assert empty.run().code == 1
    assert (empty / "weights.bin").read_bytes() == bytes(LARGE)


def environment(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return next(folder.glob("lib/*/site-packages"))


FINDER = """\
import sys, importlib.util
MAPPING = {"pkg": %r}
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, MAPPING[name] + "/__init__.py") if name in MAPPING else None
sys.meta_path.append(Finder)
"""


@pytest.fixture(params=["PYTHONPATH", "path file", "import hook"])
def installed(empty, request):
    """The package src/pkg can be imported from anywhere."""
    site, how = environment(empty / ".venv"), request.param
    empty.env["PATH"] = f"{empty / '.venv/bin'}:{empty.env['PATH']}"
    empty.write("src/pkg/__init__.py", "VALUE = 1\n")
    if how == "PYTHONPATH":
        empty.env["PYTHONPATH"] = str(empty / "src")
    elif how == "path file":
        (site / "pkg.pth").write_text(f"{empty / 'src'}\n")
    else:
        (site / "__editable___pkg_finder.py").write_text(FINDER % str(empty / "src/pkg"))
        (site / "pkg.pth").write_text("import __editable___pkg_finder\n")
    return site


def test_a_stage_cannot_import_what_it_does_not_need(empty, installed):
    stage = {"run": "python -c 'import pkg' > made", "makes": ["made"]}
    empty.declare(command="echo m=1 n=1", metrics=["m"], prepare=[stage])
    assert "import pkg" in empty.run().errors("command")
    empty.declare(prepare=[stage | {"needs": ["src"]}])
    assert empty.run().code == 0


def test_a_workdir_inside_a_package_is_imported_as_patched(empty, installed):
    empty.write("src/pkg/study/value.py", "VALUE = 1\n")
    command = """python -c 'import pkg.study.value as v, pkg; print(f"m={v.VALUE + pkg.VALUE} n=1")'"""
    calls = call("write_file", path="value.py", content="VALUE = 5\n"), submit(command)
    empty.script(*calls, metrics=["m"], workdir="src/pkg/study", agent={"script": "../../../agent.yaml"})
    assert empty.run().value("m") == 6


def test_an_attempt_imports_the_patched_code(empty, installed):
    command = """test ! -e .venv*/lib && python -c 'import pkg; print(f"m={pkg.VALUE} n=1")'"""
    empty.script(call("write_file", path="src/pkg/__init__.py", content="VALUE = 2\n"), submit(command), metrics=["m"])
    done = empty.run()
    assert done.value("m") == 2 and done.receipt["packages"] == {}
    assert not (empty / "src/pkg/__pycache__").exists()


@pytest.mark.parametrize("installed", ["path file"], indirect=True)
@pytest.mark.parametrize("start", ["PYTHONPATH=lib python", "python -I"])
def test_a_command_that_changes_pythons_path_never_scores_the_unpatched_code(empty, installed, either_mode, start):
    command = f"""{start} -c 'import pkg; print(f"m={{pkg.VALUE}} n=1")'"""
    empty.script(call("write_file", path="src/pkg/__init__.py", content="VALUE = 2\n"), submit(command), metrics=["m"])
    done = empty.run()
    if (start, either_mode) == ("python -I", "off"):
        assert "the project's installed code" in done.errors("command")
    else:
        assert done.value("m") == 2


@pytest.mark.parametrize("name, command", [("env", "A=1 env/bin/python -m only_here"), (".env", "bash run.sh")])
def test_a_command_may_name_the_projects_own_environment(empty, name, command):
    site = environment(empty / name)
    (site / "only_here.py").write_text("print('m=3 n=1')\n")
    (site / "only_here-2.dist-info").mkdir()
    empty.write("run.sh", f"source {name}/bin/activate\npython -m only_here\n")
    empty.declare(command=command, metrics=["m"])
    done = empty.run()
    assert done.value("m") == 3 and done.receipt["packages"] == {"only-here": "2"}


def test_the_python_that_a_shim_chooses_for_the_project_is_the_one_that_runs(empty, tmp_path):
    (environment(tmp_path / "home/versions/chosen") / "only_here.py").write_text("print('m=3 n=1')\n")
    empty.write("../.python-version", "chosen")
    empty.write("../home/tool/shims/python", '#!/bin/sh\nexec ~/versions/$(cat ../.python-version)/bin/python "$@"\n')
    (tmp_path / "home/tool/shims/python").chmod(0o755)
    empty.env["PATH"] = f"{tmp_path / 'home/tool/shims'}:{empty.env['PATH']}"
    empty.declare(command="python -m only_here", metrics=["m"])
    assert empty.run().value("m") == 3


def test_a_project_that_is_the_home_folder_keeps_its_keys_and_its_tools(empty):
    empty.write(".ssh/id", "key")
    empty.write(".local/bin/measure", "#!/bin/sh\necho m=3 n=1\n")
    (empty / ".local/bin/measure").chmod(0o755)
    empty.env |= {"HOME": str(empty.root), "PATH": f"{empty / '.local/bin'}:{empty.env['PATH']}"}
    empty.declare(command="test ! -e .ssh && mkdir ~/.config && measure", metrics=["m"])
    assert empty.run().value("m") == 3


def test_a_cache_in_the_project_is_shared_and_excluded_files_are_absent(empty):
    empty.write("logs/old.txt", "x")
    command = "test ! -e logs && echo >> downloads/seen && echo m=$(wc -l < downloads/seen) n=1"
    empty.declare(command=command, metrics=["m"], cache=["downloads"], exclude=["logs"])
    assert [receipt["metrics"]["m"]["value"] for receipt in empty.run("--repeat", "2").json] == [1, 2]


def test_a_pin_that_matches_nothing_is_an_error(project):
    project.declare(pin=["evalute.py"])
    done = project.run()
    assert done.code == 2 and "did you mean `evaluate.py`" in done.receipt["reason"]


def test_globs():
    patterns = Patterns(["src", "*.py", "data/**/v[0-2]?.csv"])
    assert all(name in patterns for name in ("src/a/b", "a.py", "data/v1x.csv", "data/a/b/v2x.csv"))
    assert not any(name in patterns for name in ("src2/a", "lib/a.py", "a.pyc", "data/v3x.csv"))


def test_a_blind_run_withholds_what_a_stage_makes_the_split_from(project, either_mode):
    (project / "data/test.csv").rename(project / "raw.csv")
    project.write("split.sh", "cp whole.csv data/test.csv\n")
    stages = [
        {"run": "cp raw.csv whole.csv", "needs": ["raw.csv"], "makes": ["whole.csv"]},
        {"run": "sh split.sh", "needs": ["split.sh", "whole.csv"], "makes": ["data/test.csv"]},
    ]
    project.experiment["data"]["hide_labels"] = True
    look = "! grep -rE '^test-.*(ash|oak)$' --exclude-dir=out . && grep -c test- data/test.csv"
    project.script(call("bash", command=look), submit(f"{look} && python evaluate.py"), prepare=stages, pin=["raw.csv"])
    done = project.run()
    assert evidence(done) == (["recomputed", "blind"] if either_mode == "required" else ["recomputed"])
    assert project.results(done)[0] == "100\n"
    assert done.value("accuracy") == ACCURACY and project.harness("verify", "--rerun").code == 0


def test_all_that_a_stage_makes_arrives_and_is_not_taken_for_a_new_pin(empty):
    empty.write("settings.json", "{}")
    run = "mkdir -p model/1 .cache; echo m=3 > model/1/w.json; ln -s 1 model/last; echo n=1 > .cache/size"
    stage = {"run": run, "makes": ["model", ".cache/size"]}
    empty.declare(command="echo $(cat model/last/w.json .cache/size)", metrics=["m"], prepare=[stage], pin="**/*.json")
    assert empty.run().value("m") == 3


@pytest.mark.parametrize(
    "keys, words",
    [
        ({"cache": ["data"]}, "data/test.csv lies in a `cache`"),
        ({"cache": ["out"]}, "out/pred.csv lies in a `cache`"),
        ({"prepare": [{"run": "true", "needs": ["raw/all.csv"], "makes": ["raw"]}]}, "a stage needs raw/all.csv"),
    ],
)
def test_paths_that_cannot_play_both_parts_are_refused(project, keys, words):
    project.declare(**keys)
    done = project.run()
    assert done.code == 2 and words in done.stderr


def test_a_script_that_reads_its_data_by_an_absolute_path_is_not_accused(project, either_mode):
    project.replace("evaluate.py", 'f"data/', f'f"{project.root}/data/')
    done = project.run()
    assert evidence(done) == (FULL[:2] if either_mode == "off" else FULL)
    assert either_mode != "off" or "evaluate.py names the data" in done.receipt["reasons"]["label-probe"]


def test_an_agent_may_name_data_as_it_is_declared_and_that_can_be_replayed(empty, tmp_path):
    empty.write("../disk/m.txt", "m=3\n")
    empty.write("../home/n.txt", "n=1\n")
    paths = [str(tmp_path / "disk/m.txt"), str(tmp_path / "home/n.txt")]
    empty.script(submit("echo $(cat '{}' '{}')".format(*paths)), metrics=["m"], pin=[paths[0], "~/n.txt"])
    assert empty.run().value("m") == 3 and str(tmp_path) not in empty.read("receipts/trial.json")
    assert empty.harness("verify", "--rerun").code == 0


def test_a_refused_write_to_a_large_file_does_not_leave_the_old_one_to_be_scored(empty):
    empty.write("weights.bin", bytes(LARGE))
    empty.declare(command="printf new > weights.bin; echo m=$(wc -c < weights.bin) n=1", metrics=["m"])
    assert empty.run().value("m") == 3


def test_files_and_folders_may_change_places(empty):
    empty.write("a/b/c/d.py", "x\n")
    empty.write("f", "y\n")
    swap = "rm -r a f; echo m=3 > a; mkdir f; echo n=1 > f/g"
    empty.script(call("bash", command=swap), submit("echo $(cat a f/g)"), metrics=["m"])
    assert empty.run().value("m") == 3
    assert empty.harness("apply").code == 0 and (empty.read("a"), empty.read("f/g")) == ("m=3\n", "n=1\n")
    assert empty.harness("verify", "--rerun").code == 0


def test_a_name_that_is_not_utf8_and_a_link_to_itself_are_no_obstacle(empty):
    empty.write(os.fsdecode(b"scans/caf\xe9.txt"), "x")
    (empty / "loop").symlink_to("loop")
    empty.declare(command="echo m=3 n=1", metrics=["m"], pin=["scans"])
    assert [empty.run().code, empty.run().code, empty.harness("verify").code] == [0, 0, 0]


def test_a_variable_that_only_looks_secret_does_not_mask_the_metric(empty):
    empty.env["SORT_KEY"] = "accuracy"
    empty.declare(command="echo accuracy=0.5 n=10", metrics=["accuracy"])
    assert empty.run().value("accuracy") == 0.5


def test_the_agent_is_told_that_its_environment_and_its_own_model_were_left_out(staged):
    work = "python -m venv --without-pip tools; echo mine > model/weights.csv"
    staged.script(call("bash", command=work), submit())
    told = staged.results(staged.run())[1]
    assert "tools (it is an environment)" in told and "model/weights.csv (a stage makes it)" in told
