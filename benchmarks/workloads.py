"""Projects of a given size for the speed benchmark. All their data is drawn at random."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import declare

# It takes a few milliseconds, so nearly all of a run's time is the harness's.
_EVALUATE = """\
awk -F, 'NR == 1 { print "id,prediction" > "pred.csv"; next }
{ guess = $2 > 0; right += guess == $NF; print $1 "," guess > "pred.csv"; hit += guess && $NF; both += guess + $NF }
END { printf "accuracy=%.4f n=%d\\nf1=%.4f n=%d\\n", right / (NR - 1), NR - 1, 2 * hit / both, NR - 1 }' test.csv
"""
_DATA = {"splits": {"train": "train.csv", "test": "test.csv"}, "id": "id", "label": "label"}


def _tables(folder: Path, train: int, test: int) -> None:
    random, rows = np.random.default_rng(0), train + test
    numbers = random.normal(size=(rows, 4)).round(4)
    words = np.array([f"Word{number}" for number in range(5000)], dtype=object)
    text = words[random.integers(5000, size=rows)]
    for _ in range(7):
        text = text + " " + words[random.integers(5000, size=rows)]
    frame = pd.DataFrame(numbers, columns=list("abcd")).assign(text=text)
    frame.insert(0, "id", [f"r{row}" for row in range(rows)])
    frame["label"] = (numbers[:, 0] + random.normal(size=rows) > 0).astype(int)
    frame[:train].to_csv(folder / "train.csv", index=False)
    frame[train:].to_csv(folder / "test.csv", index=False)


def every_check(folder: Path, rows: int) -> Path:
    """A scripted agent submits once, so that `summary` runs too. `tests` is left out: its time is pytest's."""
    keys = {"data": _DATA, "split": "test", "predictions": "pred.csv", "metrics": ["accuracy", "f1"]}
    declare(folder, 1, **keys, task="Evaluate.", agent={"script": "agent.json"}, checks={"repeatable": True})
    _tables(folder, 4 * rows, rows)
    (folder / "evaluate.sh").write_text(_EVALUATE)
    submit = {"command": "sh evaluate.sh", "summary": f"Scored all {rows} test rows."}
    (folder / "agent.json").write_text(json.dumps([{"submit": submit}]))
    return folder


def busy_evaluation(folder: Path) -> Path:
    """Its command keeps one core busy for some seconds, so a run's time is that of the probe's further runs."""
    declare(folder, command="sh evaluate.sh", data=_DATA, predictions="pred.csv", metrics=["accuracy"])
    _tables(folder, 2000, 500)
    (folder / "evaluate.sh").write_text(f"awk 'BEGIN {{ for (i = 0; i < 2e8; i++); }}'\n{_EVALUATE}")
    return folder


def leakage(folder: Path, train: int, test: int) -> Path:
    declare(folder, command=f"echo score=0.5 n={test}", data=_DATA, split="test")
    _tables(folder, train, test)
    return folder


def pinned(folder: Path, files: int, size: int, steps: int = 0) -> Path:
    agent: dict[str, object] = {"task": "Look.", "agent": {"script": "agent.json"}} if steps else {}
    declare(folder, 1, pin=["data"], limits={"steps": steps + 1}, **agent)
    for number in range(files):
        (shard := folder / f"data/{number // 500}").mkdir(parents=True, exist_ok=True)
        with open(shard / f"{number}.bin", "wb") as file:
            for done in range(0, size, 1 << 20):
                file.write(os.urandom(min(1 << 20, size - done)))
    calls = [{"bash": {"command": "true"}}] * steps + [{"submit": {"command": "echo score=0.5 n=10"}}]
    (folder / "agent.json").write_text(json.dumps(calls))
    return folder
