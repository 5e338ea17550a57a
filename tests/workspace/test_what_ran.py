"""Which files and packages a receipt names as those of a run."""

import os
import threading

import pytest
from model_server import call, submit

from harness.loader import load
from harness.workspace import inputs, references
from harness.workspace.digests import Digests
from harness.workspace.shell import Shell

PRINT = "echo accuracy=0.8 n=120"


RUN = "0123456789abcdef" * 2
LOGS = [
    *("wandb/run-20260101_120000-abc/files/config.yaml", "wandb/offline-run-20260102_120000-def/files/code/train.py"),
    *("mlruns/0/meta.yaml", f"mlruns/0/{RUN}/meta.yaml", f"mlartifacts/0/{RUN}/artifacts/conda.yaml"),
    *("tracking/.trash/x", "tracking/1/meta.yaml", f"with_database/mlruns/1/{RUN}/artifacts/conda.yaml"),
]


def files_and_code(lab, script, **keys):
    for name in [*LOGS, "src/wandb/__init__.py"]:
        lab.write(name, "")
    lab.write("evaluate.py", script)
    lab.declare(command="python evaluate.py", metrics=["accuracy"], **keys)
    tree = inputs.project_files(layout := load(lab.root).layout("trial"))
    return set(tree.files), set(inputs.code(layout, tree, Digests()))


def test_a_trackers_logs_are_neither_copied_nor_code(empty):
    own = {"evaluate.py", "src/wandb/__init__.py"}
    assert files_and_code(empty, "mlflow.set_tracking_uri('./mlruns')  # github.com/wandb/examples") == (own, own)
    assert LOGS[3] in files_and_code(empty, "", pin=["mlruns/0"])[0]


@pytest.mark.parametrize("script", [f"run = '{RUN}'", "open('mlruns/0/x')", "mlflow.search_runs()", "'models:/best/1'"])
def test_logs_that_the_code_reads_are_copied_and_covered(empty, script):
    files, code = files_and_code(empty, script)
    assert LOGS[3] in files & code


def test_logs_that_an_agents_trial_leaves_are_in_no_patch(empty):
    empty.declare(metrics=["accuracy"])
    empty.script(call("bash", command=f"mkdir -p {os.path.dirname(LOGS[0])}; echo a > {LOGS[0]}"), submit(PRINT))
    done = empty.run()
    assert (done.code, done.receipt["patch"], done.receipt["packages"]) == (0, "", {})


SOURCES = {
    "evaluate.py": "from lib import (\n    model,\n)\nrows = read('test')\nload('conf/base.yaml')\n",
    "lib/__init__.py": "",
    "lib/model.py": "import gone",
    "conf/base.yaml": "_target_: heads.Linear",
    "heads.py": "",
    "train.py": "",
    "plot.sh": "python train.py",
}


@pytest.mark.parametrize(
    "text, patch, never",
    [
        ("python evaluate.py", "", {"train.py", "plot.sh"}),
        ("bash plot.sh && python evaluate.py", "", set()),
        ("pytest", "", set()),
        ("python evaluate.py", "--- a/heads.py\n+++ b/heads.py\n@@ -0,0 +1 @@\n+import train\n", {"plot.sh"}),
    ],
)
def test_source_files_that_a_command_never_runs_are_told_apart(empty, text, patch, never):
    for name, content in SOURCES.items():
        empty.write(name, content)
    empty.declare(command=text, metrics=["accuracy"])
    patch = f"diff --git a/heads.py b/heads.py\n{patch}" if patch else ""
    names = [*SOURCES, "gone.py", "prompts.txt"]
    assert references.never_run(load(empty.root).layout("trial"), text, patch, names) == never


@pytest.mark.parametrize(
    "text, uses_python",
    [
        *[("awk -f score.awk log.txt", False), ("Rscript plain.R", False), ("Rscript bridge.R", True)],
        *[("python3 -c 1", True), ("pytest", True), ("make", True), ("./outer.sh", True), ("./tool", True)],
    ],
)
def test_only_a_command_that_runs_python_has_pythons_packages(empty, shell, tmp_path, text, uses_python):
    files = {"score.awk": "{ print }", "log.txt": "python", "plain.R": "cat(1)", "bridge.R": "library(reticulate)"}
    files |= {
        "Makefile": "all:\n\t./outer.sh",
        "outer.sh": "sh inner.sh",
        "inner.sh": "python x",
        "tool": "#!/bin/python",
    }
    for name, content in files.items():
        empty.write(name, content)
    python = Shell(load(empty.root).layout("trial"), tmp_path, threading.Event()).python_of(text)
    assert bool(python.version) == bool(python.packages()) == uses_python


def test_a_difference_is_not_blamed_on_a_script_that_never_runs(empty):
    empty.write("evaluate.py", "from model import score\nprint(f'accuracy={score} n=120')\n")
    empty.write("model.py", "score = 0.8\n")
    empty.write("plot.py", "")
    empty.declare(command="python evaluate.py", metrics=["accuracy"])
    assert empty.run().receipt["packages"]
    empty.write("model.py", "score = 0.7\n")
    empty.write("plot.py", "import model\n")
    receipt = empty.run().receipt
    assert receipt["comparison"]["causes"] == ["changed in code: model.py"] and "plot.py" in receipt["code"]
