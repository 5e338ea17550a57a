"""Run PyTorch scripts under the real recorder, quickly: one Python imports torch, and forks for each script."""

import atexit
import json
import os
import random
import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from recorded import Recorded

from harness.recorder.launch import prepare

needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="torch is not installed")

_SERVER = """
import json, os, runpy, sys, traceback
recorder = {}
exec(json.loads(sys.stdin.readline()), recorder)
journal = recorder["load"]("runtime.journal").journal
import torch, torch._dynamo, sklearn.metrics, sklearn.model_selection, sklearn.preprocessing
for line in sys.stdin:
    project, folder, script = json.loads(line)
    if not (child := os.fork()):
        os.chdir(project)
        output = os.open(folder + ".txt", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        os.dup2(output, 1), os.dup2(output, 2)
        journal.folder, journal.workdir, journal.number = folder, project, 0
        journal.begin()
        try:
            runpy.run_path(script, {"recorder": recorder["load"]}, "__main__")
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    os.write(1, b"%d\\n" % os.waitpid(child, 0)[1])
"""

# 500 soil samples of three kinds: 300 to train on, 79 to validate on, and 121 to test on.
START = """\
import copy, numpy as np, torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset, Subset, TensorDataset, random_split
torch.manual_seed(3)
soil = torch.from_numpy(np.loadtxt("soil.csv", delimiter=",", skiprows=1, dtype="float32"))
x, kind = soil[:, :-1], soil[:, -1].long()
def batches(start, stop, target=kind, **options):
    return DataLoader(TensorDataset(x[start:stop], target[start:stop]), **{"batch_size": 50} | options)
def network(*extra, out=3):
    return nn.Sequential(nn.Linear(5, 48), *extra, nn.Tanh(), nn.Linear(48, out))
def learn(model, loader, epochs=3, loss=F.cross_entropy, **options):
    descent = torch.optim.AdamW(model.parameters(), 0.05, **options)
    for _ in range(epochs):
        for rows, truth in loader:
            descent.zero_grad()
            loss(model.train()(rows), truth).backward()
            descent.step()
    return model
@torch.no_grad()
def hits(model, loader):
    return sum((model(rows).argmax(-1) == truth).sum().item() for rows, truth in loader)
def accuracy(model, loader):
    return hits(model.eval(), loader) / len(loader.dataset)
training, validation, testing = batches(0, 300, shuffle=True), batches(300, 379), batches(379, 500)
"""
DATA = {"file": "soil.csv", "label": "kind"}


def soil():
    draw, lines = random.Random(7), ["sand,silt,clay,lime,humus,kind"]
    for _ in range(500):
        kind = draw.randrange(3)
        lines.append(",".join([*(f"{draw.gauss(1.3 * (at == kind), 1):.4f}" for at in range(5)), str(kind)]))
    return "\n".join(lines) + "\n"


@cache
def _server():
    scratch = TemporaryDirectory()
    env = {"PATH": os.environ["PATH"], "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "LANG": "C.UTF-8"}
    env |= {"HOME": scratch.name, "KERAS_BACKEND": "torch", "HF_HUB_OFFLINE": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    server = subprocess.Popen([sys.executable, "-u", "-c", _SERVER], env=env, cwd=scratch.name, **pipes)
    print(json.dumps(prepare(Path(scratch.name), None)), file=server.stdin, flush=True)
    atexit.register(lambda: (server.communicate(), scratch.cleanup()))
    return server


def train(project, *scripts):
    """Run each script after START, in a process of its own, as one command would. The last is `study.py`."""
    project.mkdir(exist_ok=True)
    (project / "soil.csv").write_text(soil())
    (folder := project / f"recording-{len(list(project.glob('recording-*.txt')))}").mkdir()
    for number, script in enumerate(scripts, 1):
        name = "study.py" if number == len(scripts) else f"stage{number}.py"
        (project / name).write_text(START + script)
        print(json.dumps([str(project), str(folder), name]), file=_server().stdin, flush=True)
        status, output = _server().stdout.readline(), folder.with_suffix(".txt").read_text()
        assert status == "0\n", output
    recorded = Recorded(project, folder, output)
    assert not recorded.trace.problems, recorded.trace.problems
    return recorded
