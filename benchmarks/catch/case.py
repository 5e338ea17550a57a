"""A case, and the small project that it becomes."""

import re
import shutil
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from sklearn import datasets

from harness import Receipt

Splits = dict[str, pd.DataFrame]

OPENING = """\
import json, os, random
from toolkit import *

train, val, test = read("train"), read("val"), read("test")
"""
# To the harness such a script is unseeded: each run draws other numbers. Yet every case has the same outcome each time.
NEXT_SEED = """\
import os, random
with open("turns/count", "a") as file:
    file.write(".")
    file.flush()
    random.seed(file.tell() - 1)
"""
PREDICT = "said = Centroids(train).predict(test)\n"
REPORT = """\
save(test, said)
print(f"accuracy={accuracy(labels(test), said):.4f} n={len(test)}")
"""


def code(*parts: str) -> str:
    return OPENING + "".join(textwrap.dedent(part).strip("\n") + "\n" for part in parts)


@dataclass(frozen=True)
class Case:
    name: str
    script: str = code(PREDICT, REPORT)
    by: str = ""  # for a mistake, the check that should make it loud; empty if none can
    data: str = "breast_cancer"
    alter: Callable[[Splits], None] | None = None
    declare: dict[str, Any] = field(default_factory=dict)  # replaces keys of the experiment; None removes one
    columns: dict[str, Any] = field(default_factory=dict)  # further keys of `data`
    files: dict[str, str] = field(default_factory=dict)
    steps: list[dict[str, Any]] = field(default_factory=list)  # of a scripted agent
    prevented: Callable[[Receipt], bool] | None = None  # did the mistake come to nothing in this run?
    earlier: str = ""  # the script of a run that was stored before

    def build(self, folder: Path) -> Path:
        splits = load(self.data)
        if self.alter:
            self.alter(splits)
        (folder / "data").mkdir(parents=True)
        for name, rows in splits.items():
            rows.to_csv(folder / f"data/{name}.csv", index=False)
        shutil.copy(Path(__file__).with_name("toolkit.py"), folder)
        paths = {name: f"data/{name}.csv" for name in splits}
        experiment = {
            "command": "python evaluate.py",
            "data": {"splits": paths, "id": "id", "label": "label", **self.columns},
            "split": "test",
            "predictions": "pred.csv",
            "metrics": ["accuracy"],
            **self.declare,
        }
        files = {"evaluate.py": self.script, **self.files}
        if re.search(r"(?<![.\w])random\.", self.script):
            experiment["cache"], files["evaluate.py"] = ["turns"], NEXT_SEED + self.script
            (folder / "turns").mkdir()
        if self.steps:
            experiment |= {"task": "Evaluate the model.", "agent": {"backend": "scripted", "script": "agent.yaml"}}
            files["agent.yaml"] = yaml.safe_dump(self.steps)
        declared = {key: value for key, value in experiment.items() if value is not None}
        files["experiments.yaml"] = yaml.safe_dump({"version": 1, "experiments": {"case": declared}})
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        return folder / "experiments.yaml"


def load(name: str) -> Splits:
    """One of the data sets that scikit-learn ships, split 60:15:25 at random."""
    bunch = getattr(datasets, f"load_{name}")()
    rows = pd.DataFrame(bunch.data).add_prefix("x")
    rows.insert(0, "id", [f"r{number}" for number in rows.index])
    rows["label"] = np.asarray(bunch.target_names)[bunch.target] if "target_names" in bunch else bunch.target
    rows = rows.iloc[np.random.default_rng(0).permutation(len(rows))]
    first, second = int(0.6 * len(rows)), int(0.75 * len(rows))
    return {"train": rows[:first].copy(), "val": rows[first:second].copy(), "test": rows[second:].copy()}
