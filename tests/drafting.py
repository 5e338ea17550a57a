"""`harness init` and `harness run` inside the test's own process, which has pandas loaded already."""

import argparse
import contextlib
import io
import os
from unittest import mock

import yaml

import harness
from harness.cli import init as command


@contextlib.contextmanager
def _inside(lab):
    with contextlib.chdir(lab.root), mock.patch.dict(os.environ, lab.env, clear=True):
        yield


def init(lab, *words):
    """The drafted experiment, and what was printed."""
    with _inside(lab), contextlib.redirect_stdout(io.StringIO()) as said:
        assert command.main(argparse.Namespace(evaluation=list(words), seconds=600, claude_code=False, env=[])) == 0
    (experiment,) = yaml.safe_load(lab.read("experiments.yaml"))["experiments"].values()
    return experiment, said.getvalue()


def drafted(lab, *words):
    return init(lab, *words)[0]


def run(lab):
    with _inside(lab):
        (receipt,) = harness.run()
    return receipt
