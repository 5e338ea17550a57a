"""The CPU time and peak memory of a probed run on a large table, beside those of an earlier commit.

python -m benchmarks.large_table [--rows 1000000] [--against COMMIT]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).parent.parent
# It takes about a second for a million rows, so nearly all of a run's time is the harness's.
_EVALUATE = """\
awk -F, 'NR == 1 { print "id,prediction" > "pred.csv"; next }
{ guess = $2 > 0; right += guess == $NF; print $1 "," guess > "pred.csv" }
END { printf "accuracy=%.4f n=%d\\n", right / (NR - 1), NR - 1 }' test.csv
"""


def write_project(folder: Path, rows: int) -> None:
    """Write `rows` test rows and a fifth as many training rows, each with an id, four numbers, a text and a label."""
    random, total = np.random.default_rng(0), rows + rows // 5
    frame = pd.DataFrame(random.normal(size=(total, 4)).round(4), columns=list("abcd"))
    frame.insert(0, "id", [f"r{row}" for row in range(total)])
    frame["text"] = [f"word{a} word{b} word{c} word{d}" for a, b, c, d in random.integers(5000, size=(total, 4))]
    frame["label"] = (frame["a"] + random.normal(size=total) > 0).astype(int)
    frame[:rows].to_csv(folder / "test.csv", index=False)
    frame[rows:].to_csv(folder / "train.csv", index=False)
    (folder / "evaluate.sh").write_text(_EVALUATE)
    data = {"splits": {"train": "train.csv", "test": "test.csv"}, "id": "id", "label": "label"}
    experiment = {"command": "sh evaluate.sh", "data": data, "predictions": "pred.csv", "metrics": ["accuracy"]}
    (folder / "experiments.yaml").write_text(json.dumps({"experiments": {"large": experiment}}))


def measure(source: Path, project: Path) -> tuple[float, float]:
    """Return the CPU seconds of a run with the harness in `source`, its commands included, and its peak in MiB."""
    for earlier in (".harness", "receipts"):
        shutil.rmtree(project / earlier, ignore_errors=True)
    env = {"PATH": os.environ["PATH"], "HOME": str(project.parent), "PYTHONPATH": str(source), "OMP_NUM_THREADS": "1"}
    argv = [sys.executable, "-m", "harness", "run", "--json"]
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(argv, cwd=project, env=env, stdout=output)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        output.seek(0)
        (receipt,) = json.load(output)
    if receipt["status"] != "passed" or "probed" not in receipt["metrics"]["accuracy"]["evidence"]:
        raise SystemExit(f"the run was not probed: {receipt['reason']} {receipt['reasons']}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--against", metavar="COMMIT")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        project, sources = Path(scratch, "project"), {"this checkout": ROOT}
        project.mkdir()
        # In another process, since a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_project, project, arguments.rows).result()
        if arguments.against:
            archive = Path(scratch, "earlier.zip")
            subprocess.run(["git", "archive", "-o", archive, arguments.against, "harness"], cwd=ROOT, check=True)
            shutil.unpack_archive(archive, earlier := Path(scratch, "earlier"))
            sources[arguments.against] = earlier
        costs = {name: measure(source, project) for name, source in sources.items()}
    for name, (seconds, mebibytes) in costs.items():
        print(f"{name}: {seconds:.1f} s of CPU, {mebibytes:,.0f} MiB")
    if arguments.against:
        now, then = costs.values()
        print(f"ratio: {now[0] / then[0]:.2f} of the time, {now[1] / then[1]:.2f} of the memory")


if __name__ == "__main__":
    main()
