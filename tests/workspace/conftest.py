"""A command in a copy, without the cost of a whole run."""

import os
import threading

import pytest

from harness.loader import load
from harness.workspace import inputs
from harness.workspace.copy import Copy
from harness.workspace.scratch import scratch
from harness.workspace.shell import Shell


@pytest.fixture
def shell(empty, monkeypatch):
    """Returns a function that runs a command in a fresh copy of the project, in this process."""
    monkeypatch.setattr(os, "environ", empty.env)
    empty.declare(command="true", metrics=["accuracy"])

    def run(text, **options):
        layout = load(empty.root).layout("trial")
        with scratch(empty.root) as folder:
            shell = Shell(layout, folder, threading.Event())
            copy = Copy(folder / "copy-1", layout)
            copy.sync(inputs.project_files(layout))
            return shell.run(copy, text, 60, **options)

    return run
