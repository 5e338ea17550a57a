"""Stages, environments, links and large files: projects as they are."""

import shutil
import subprocess
import sys

import pytest
from lab import Lab, small_classifier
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


@pytest.mark.parametrize("how", ["PYTHONPATH", "path file", "import hook"])
def test_an_attempt_imports_the_patched_code(empty, how):
    site = environment(empty / ".venv")
    empty.env["PATH"] = f"{empty / '.venv/bin'}:{empty.env['PATH']}"
    empty.write("src/pkg/__init__.py", "VALUE = 1\n")
    if how == "PYTHONPATH":
        empty.env["PYTHONPATH"] = str(empty / "src")
    elif how == "path file":
        (site / "pkg.pth").write_text(f"{empty / 'src'}\n")
    else:
        (site / "__editable___pkg_finder.py").write_text(FINDER % str(empty / "src/pkg"))
        (site / "pkg.pth").write_text("import __editable___pkg_finder\n")
    command = """test ! -e .venv*/lib && python -c 'import pkg; print(f"m={pkg.VALUE} n=1")'"""
    empty.script(call("write_file", path="src/pkg/__init__.py", content="VALUE = 2\n"), submit(command), metrics=["m"])
    done = empty.run()
    assert done.value("m") == 2 and done.receipt["packages"] == {}
    assert not (empty / "src/pkg/__pycache__").exists()


def test_a_command_may_name_the_projects_own_environment(empty):
    (environment(empty / "env") / "only_here.py").write_text("print('m=3 n=1')\n")
    empty.declare(command="env/bin/python -m only_here", metrics=["m"])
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
