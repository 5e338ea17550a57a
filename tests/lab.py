"""A researcher's project, driven through the real command in a clean environment."""

import json
import os
import random
import subprocess
import sys
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

import yaml

ROOT = Path(__file__).parent.parent

EVALUATE = """\
import csv, os, sys

def load(split):
    with open(f"data/{split}.csv", newline="") as file:
        return list(csv.DictReader(file))

train = load("train")
rows = load(sys.argv[1] if sys.argv[1:] else "test")
sizes = {label: [float(r["size"]) for r in train if r["label"] == label] for label in ("ash", "oak")}
centres = {label: sum(values) / len(values) for label, values in sizes.items()}
guesses = [min(centres, key=lambda label: abs(centres[label] - float(row["size"]))) for row in rows]
accuracy = sum(guess == row["label"] for guess, row in zip(guesses, rows)) / len(rows)
os.makedirs("out", exist_ok=True)
with open("out/pred.csv", "w") as file:
    file.write("id,prediction\\n" + "".join(f"{row['id']},{guess}\\n" for row, guess in zip(rows, guesses)))
print(f"accuracy={accuracy:.4f} n={len(rows)}")
"""
SIZES = {"train": 200, "val": 60, "test": 100}
ACCURACY = 0.85  # what EVALUATE scores on the test split


@dataclass
class Done:
    code: int
    stdout: str
    stderr: str

    @property
    def text(self):
        return self.stdout + self.stderr

    @property
    def json(self):
        assert self.stdout, self.stderr
        return json.loads(self.stdout)

    receipts = json

    @property
    def receipt(self):
        assert len(self.json) == 1
        return self.json[0]

    def said(self, check, severity):
        findings = [f for f in self.receipt["findings"] if (f["check"], f["severity"]) == (check, severity)]
        return "\n".join(part for f in findings for part in (f["message"], f["where"], *f["notes"], f["help"]))

    def errors(self, check):
        return self.said(check, "error")

    def warnings(self, check):
        return self.said(check, "warning")

    def value(self, metric):
        return self.receipt["metrics"][metric]["value"]


class Lab:
    """Its one experiment is called `trial`."""

    def __init__(self, root: Path):
        self.root, self.experiment = root, {}
        root.mkdir(parents=True)
        (home := root.parent / "home").mkdir(exist_ok=True)
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self.env = {"PATH": path, "HOME": str(home), "LANG": "C.UTF-8"}

    def __truediv__(self, name):
        return self.root / name

    def write(self, name, content):
        (self / name).parent.mkdir(parents=True, exist_ok=True)
        (self / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, name):
        return (self / name).read_bytes().decode()

    def replace(self, name, old, new):
        assert old in self.read(name), f"{name} lacks {old!r}"
        self.write(name, self.read(name).replace(old, new))

    def declare(self, **keys):
        """Add or replace keys. None removes one."""
        self.experiment = {key: value for key, value in (self.experiment | keys).items() if value is not None}
        self.write("experiments.yaml", yaml.safe_dump({"experiments": {"trial": self.experiment}}, sort_keys=False))

    def use(self, model, **keys):
        """Give the experiment to an agent that talks to a ModelServer."""
        self.env["ANTHROPIC_API_KEY"] = "dummy-key-for-tests"
        agent = {"model": "scripted", "base_url": model.url}
        self.declare(**{"task": "Report the metrics.", "agent": agent} | keys)

    def script(self, *calls, **keys):
        """Give the experiment to a scripted agent. The calls are those of `model_server`."""
        self.write("agent.yaml", yaml.safe_dump([{call["name"]: call["input"]} for call in calls]))
        self.declare(**{"task": "Report the metrics.", "agent": {"script": "agent.yaml"}} | keys)

    def start(self, *args, **options):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        argv = [sys.executable, "-P", "-m", "harness", *map(str, args)]
        return subprocess.Popen(argv, **{"cwd": self.root, "env": self.env} | streams | options)

    def harness(self, *args, timeout=300, **options):
        with self.start(*args, **options) as process:
            try:
                stdout, stderr = process.communicate(timeout=timeout)
            finally:
                process.kill()
        assert "this is a bug in harness" not in stderr, stderr
        return Done(process.returncode, stdout, stderr)

    def run(self, *args):
        return self.harness("run", "--json", *args)

    def git(self, *words, check=True):
        """Run git in the project, and return what it printed."""
        argv = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *words]
        return subprocess.run(argv, cwd=self.root, env=self.env, check=check, capture_output=True, text=True).stdout

    def results(self, done):
        """What each tool call of a run returned, from its transcript."""
        lines = self.read(f".harness/runs/{done.receipt['id']}/transcript.jsonl").splitlines()
        return [entry["text"] for entry in map(json.loads, lines) if "tool" in entry]


def small_classifier(lab):
    """An honest nearest-centre evaluation on invented leaves, with the ids train-0, val-0, test-0 and so on."""
    draw = random.Random(7)
    for split, size in SIZES.items():
        labels = [draw.choice(["ash", "oak"]) for _ in range(size)]
        rows = [
            f"{split}-{i},{draw.gauss(5 + 2 * (label == 'oak'), 1):.6f},{label}\n" for i, label in enumerate(labels)
        ]
        lab.write(f"data/{split}.csv", "id,size,label\n" + "".join(rows))
    lab.write("evaluate.py", EVALUATE)
    lab.declare(
        command="python evaluate.py",
        data={"splits": {split: f"data/{split}.csv" for split in SIZES}, "id": "id", "label": "label"},
        split="test",
        predictions="out/pred.csv",
        metrics=["accuracy"],
    )


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


class Sleeper:
    """A `sleep` that can be told from every other on the machine."""

    def __init__(self):
        self.command = f"sleep 90.{uuid.uuid4().int % 10**9}"

    def count(self):
        return subprocess.check_output(["ps", "-eo", "args"], text=True).splitlines().count(self.command)
