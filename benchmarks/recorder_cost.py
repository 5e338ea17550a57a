"""What recording costs, as ratios to the bare command in the same run.

python -m benchmarks.recorder_cost
"""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from benchmarks.timing import HARNESS, Command, Cost, declare, side_by_side

# Nothing is seeded, and the split is stratified, so the probe can pass it only by replaying the reported run.
STUDY = """\
import pandas as pd
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import accuracy_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

table = pd.read_csv("table.csv")
X, y = table.drop(columns="label"), table["label"]
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y)
scaler = StandardScaler().fit(X_train)
model = SGDClassifier(max_iter=5, tol=None).fit(scaler.transform(X_train), y_train)
print(accuracy_score(y_test, model.predict(scaler.transform(X_test))))
"""

# A forest on which the script's time goes to the fit. `SEED` stands for its `random_state`.
FOREST = """\
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import accuracy_score
from sklearn.model_selection import train_test_split

table = pd.read_csv("table.csv")
X, y = table.drop(columns="label"), table["label"]
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=SEED)
model = RandomForestClassifier(random_state=SEED).fit(X_train, y_train)
print(accuracy_score(y_test, model.predict(X_test)))
"""

Row = Callable[[str, str, float, dict[str, Cost]], str]  # makes a line of the table, as `speed.row` does


def write_table(path: Path, rows: int, columns: int) -> None:
    import numpy as np
    import pyarrow as pa
    from pyarrow import csv

    random = np.random.default_rng(0)
    inputs = random.normal(size=(columns, rows)).round(4)
    labels = (inputs[:3].sum(axis=0) + random.normal(size=rows) > 0).astype(int)
    csv.write_csv(pa.table({f"x{at}": column for at, column in enumerate(inputs)} | {"label": labels}), path)


def commands(folder: Path, script: str, rows: int, columns: int, **keys: object) -> dict[str, Command]:
    declare(folder, 1, command="python study.py", record=True, metrics=["accuracy"], **keys)
    (folder / "study.py").write_text(script)
    with get_context("spawn").Pool(1) as pool:  # a child's peak memory starts from that of its parent
        pool.apply(write_table, (folder / "table.csv", rows, columns))
    # Each run draws other rows, so it would differ from a stored receipt.
    forget = partial(shutil.rmtree, folder / "receipts", ignore_errors=True)
    bare = Command([sys.executable, "study.py"], folder)
    return {"baseline": bare, "harness": Command([HARNESS, "run"], folder, forget)}


def recorded(folder: Path, row: Row) -> Iterator[str]:
    costs = side_by_side(commands(folder, STUDY, 500_000, 40), 3)
    yield row("a recorded run, 500,000 rows by 40 columns", "the bare command", 2, costs)


def probed(folder: Path, row: Row) -> Iterator[str]:
    scripts = {
        "a seeded forest on 10,000 rows": (FOREST.replace("SEED", "0"), 10_000),
        "an unseeded forest on 10,000 rows": (FOREST.replace("SEED", "None"), 10_000),
        "an unseeded linear model on 2,000 rows": (STUDY, 2000),
    }
    for number, (name, (script, rows)) in enumerate(scripts.items()):
        place = folder.with_name(f"{folder.name}-{number}")
        costs = side_by_side(commands(place, script, rows, 10, data={"file": "table.csv", "label": "label"}), 5)
        if '"probed"' not in (place / "receipts/e0.json").read_text():
            raise SystemExit("the run was not probed, so its time says nothing")
        yield row(f"recorded and probed, {name}", "the bare command", 2.6, costs)


def main() -> None:
    def row(work: str, baseline: str, target: float, costs: dict[str, Cost]) -> str:
        base, ours = costs["baseline"], costs["harness"]
        times = f"{ours.seconds / base.seconds:.2f}x {baseline} ({base.seconds:.2f} s; the target is {target}x)"
        return f"{work}: {times}, and {ours.mebibytes:.0f} MiB against {base.mebibytes:.0f}"

    for part in recorded, probed:
        with tempfile.TemporaryDirectory() as scratch:
            print(*part(Path(scratch) / "project", row), sep="\n", flush=True)


if __name__ == "__main__":
    main()
