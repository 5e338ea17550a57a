"""However a command sets PYTHONPATH, its Python still starts with the harness's code, and finds the person's folder."""

import sys

import pytest

STARTUP = "import builtins; builtins.started = 'started'"
CHILD = "import os, subprocess, sys\nsubprocess.run([sys.executable, 'x.py'], env={**os.environ, 'PYTHONPATH': 'src'})"


@pytest.fixture(autouse=True)
def _sources(empty):
    empty.write("src/settings.py", "FOUND = 'found'\n")
    empty.write("x.py", "import settings\nprint(started, settings.FOUND)\n")


@pytest.mark.parametrize("python", ["python", sys.executable], ids=["on PATH", "by its path"])
@pytest.mark.parametrize(
    "command, files",
    [
        ("env PYTHONPATH=src PY x.py", {}),
        ('PYTHONPATH="$PWD/src:$PYTHONPATH" PY x.py', {}),
        ("unset PYTHONPATH; cp src/settings.py .; PY x.py", {}),
        ("sh run.sh", {"run.sh": "export PYTHONPATH='src'\nPY x.py\n"}),
        ("bash run.sh", {"run.sh": "source env/vars.sh\nPY x.py\n", "env/vars.sh": "export PYTHONPATH=src"}),
        ("make -s", {"Makefile": "export PYTHONPATH := $(CURDIR)/src\nall:\n\tPY x.py\n"}),
        ("make -s", {"Makefile": "export PYTHONPATH ?= src\nall:\n\tPY x.py\n"}),
        ("make -s", {"Makefile": "all:\n\tPYTHONPATH=src PY x.py\n"}),
        ("PY parent.py", {"parent.py": CHILD}),
    ],
)
def test_the_startup_code_runs(shell, empty, either_mode, python, command, files):
    for name, text in files.items():
        empty.write(name, text.replace("PY ", f"{python} "))
    empty.declare()
    assert shell(command.replace("PY ", f"{python} "), startup=STARTUP).text == "started found\n"


def test_an_empty_value_does_not_put_the_working_folder_on_the_path(shell):
    assert shell("PYTHONPATH= python -P -c 'print(started); import x'", startup=STARTUP).text.count("No module") == 1


def test_python_code_within_a_command_stays_valid(shell):
    assert shell("python -c 'print(dict(PYTHONPATH=1), dict(a=1, PYTHONPATH=2))'").ok


def test_a_pinned_script_is_as_it_was_afterwards_and_is_no_output(empty):
    empty.write("run.sh", "export PYTHONPATH=src\npython -c 'import settings' && echo loss=0.3 n=40 | cat\n")
    empty.declare(command="sh run.sh", metrics=["loss"], pin=["run.sh"])
    done = empty.run()
    assert done.code == 0 and "kept" not in done.stderr
