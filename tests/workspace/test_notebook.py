"""A command that is one notebook."""

import json
import os
import threading

import pytest
from notebooks import notebook

from harness.declaration.experiment import Experiment
from harness.workspace import sandbox
from harness.workspace.copy import Copy
from harness.workspace.layout import Layout
from harness.workspace.notebook import cleared, saved_outputs, shell_command
from harness.workspace.scratch import scratch
from harness.workspace.shell import Shell
from harness.workspace.tree import scan


def layout_of(folder, command, **keys):
    experiment = Experiment.model_validate({"command": command, "metrics": "accuracy", **keys})
    return Layout(folder / "experiments.yaml", folder, experiment)


def run(folder, command, **keys):
    layout = layout_of(folder, command, **keys)
    with scratch(folder) as temporary:
        shell = Shell(layout, temporary, threading.Event())
        copy = Copy(shell.scratch / "notebook", shell.layout)
        copy.sync(cleared(layout, scan(layout)))
        return shell.run(copy, shell_command(command), 300)


@pytest.mark.parametrize("command", ["python a.py", "jupyter execute a.ipynb", "echo 'a.ipynb"])
def test_other_commands_are_left_alone(command):
    assert shell_command(command) == command


def test_a_notebook_runs_in_its_own_folder_and_shows_only_its_new_outputs(tmp_path):
    pytest.importorskip("nbclient")
    (tmp_path / "my work").mkdir()
    (tmp_path / "my work/seven.txt").write_text("7")
    (tmp_path / "json.py").write_text("raise SystemExit('shadowed')")
    cells = [("x = int(open('seven.txt').read())  # accuracy=0.1", "accuracy=0.2"), ("", ""), ("x / 8", "0.3")]
    cells.append(("import os\nprint('once', end='')\nos.system('true')", ""))
    (tmp_path / "my work/a.ipynb").write_text(notebook(*cells))
    keys = {} if sandbox.obstacle(os.environ["PATH"]) else {"network": False}
    outcome = run(tmp_path, "'my work/a.ipynb'", **keys)
    assert (outcome.code, outcome.text) == (0, "[cell 2]\n0.875\n[cell 3]\nonce\n0\n")


def test_a_cell_that_raises_ends_the_run_and_is_named(tmp_path):
    pytest.importorskip("nbclient")
    (tmp_path / "a.ipynb").write_text(notebook(("x = 0", ""), ("1 / x", ""), ("print('later')", "")))
    outcome = run(tmp_path, "a.ipynb", sandbox="off")
    assert outcome.code == 1 and outcome.text.endswith("a.ipynb, cell 2 raised ZeroDivisionError\n")
    assert "later" not in outcome.text and "\x1b" not in outcome.text


def test_a_file_that_is_no_notebook_is_refused(tmp_path):
    pytest.importorskip("nbclient")
    (tmp_path / "a.ipynb").write_text("[1, 2]")
    outcome = run(tmp_path, "a.ipynb")
    assert outcome.code == 1 and "cannot read a.ipynb as a notebook" in outcome.text


def test_a_python_without_the_extra_is_told_what_to_install(tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("import sys\nsys.modules['nbclient'] = None\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    (tmp_path / "a.ipynb").write_text(notebook(("1", "")))
    outcome = run(tmp_path, "a.ipynb")
    assert outcome.code == 1 and "experiment-harness[notebook]" in outcome.text and "Traceback" not in outcome.text


def test_a_copy_holds_no_saved_output_of_a_notebook_that_is_run(tmp_path):
    text = notebook(("score()", "0.9312"))
    for name in ("a.ipynb", "stage.ipynb", "other.ipynb"):
        (tmp_path / name).write_text(text)
    layout = layout_of(tmp_path, "./a.ipynb", prepare=[{"run": "stage.ipynb", "makes": ["model"]}])
    files = {name: content.read() for name, content in cleared(layout, scan(layout)).files.items()}
    assert [name for name in files if b"0.9312" in files[name]] == ["other.ipynb"]
    assert json.loads(files["a.ipynb"])["cells"][1]["source"] == "score()"
    assert saved_outputs(files["other.ipynb"]) == {"[cell 1]": "0.9312\n"}


@pytest.mark.parametrize("line", ["!exit 3", "!false | cat", "lines = !exit 3", "%run broken.py"])
def test_a_shell_line_that_fails_ends_the_run(tmp_path, line):
    pytest.importorskip("nbclient")
    (tmp_path / "broken.py").write_text("1 / 0")
    (tmp_path / "a.ipynb").write_text(notebook((line, ""), ("print('later')", "")))
    outcome = run(tmp_path, "a.ipynb")
    assert outcome.code == 1 and "cell 1 raised" in outcome.text and "later" not in outcome.text


def test_shell_lines_take_variables_and_markdown_is_read(tmp_path):
    pytest.importorskip("nbclient")
    cells = [
        "def say(word):\n    !echo {word} $word\nsay('a')",
        "!yes | head -1\nlines = !echo b\nlines",
        "from IPython.display import Markdown\ndisplay(Markdown('accuracy: **0.75**'))",
    ]
    (tmp_path / "a.ipynb").write_text(notebook(*((cell, "") for cell in cells)))
    assert run(tmp_path, "a.ipynb").text == "[cell 1]\na a\n[cell 2]\ny\n['b']\n[cell 3]\naccuracy: **0.75**\n"
