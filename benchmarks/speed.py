"""The harness's overhead, as ratios to a baseline that is measured in the same run.

    python -m benchmarks.speed [WORD]

With WORD, only the parts whose names hold it are run. `dvc` and `inspect` are measured too if they are on PATH.
It needs about 3 GiB of temporary space.
"""

import argparse
import json
import shutil
import statistics
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from benchmarks import recorder_cost
from benchmarks.timing import HARNESS, Command, Cost, declare, python, side_by_side

_HASH_LOOP = """
import hashlib, os
for folder, _, names in os.walk("data"):
    for name in names:
        with open(os.path.join(folder, name), "rb") as file:
            hashlib.file_digest(file, "sha256").hexdigest()
"""
_READ_AND_HASH = """
import pandas as pd
for name in ("train.csv", "test.csv"):
    pd.util.hash_pandas_object(pd.read_csv(name), index=False)
"""
_INSPECT_TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import exact

@task
def smallest():
    return Task([Sample(input="1", target="1")], solver=[], scorer=exact())
"""


def build(kind: str, folder: Path, *sizes: int) -> Path:
    """In a process of its own: a child's peak memory starts from that of its parent."""
    with get_context("spawn").Pool(1) as pool:
        return pool.apply(_build, (kind, folder, *sizes))


def _build(kind: str, folder: Path, *sizes: int) -> Path:
    from benchmarks import workloads

    getattr(workloads, kind)(folder, *sizes)
    return folder


def run(folder: Path) -> Command:
    return Command([HARNESS, "run"], folder)


def row(work: str, baseline: str, target: float, costs: dict[str, Cost]) -> str:
    base, ours = costs.pop("baseline"), costs.pop("harness")
    ratio = ours.seconds / base.seconds
    peers = ", ".join(f"{name} {cost.seconds / base.seconds:.1f}x" for name, cost in costs.items())
    verdict = f"{target}x" + ("" if ratio <= target else ", **missed**")
    return (
        f"| {work} | {baseline}, {base.seconds:.2f} s | {ratio:.2f}x | {verdict} | {ours.mebibytes:.0f} MiB | {peers} |"
    )


def smallest(folder: Path) -> Iterator[str]:
    commands = {"baseline": python("import pandas", declare(folder)), "harness": run(folder)}
    (peer := folder.with_name("peer")).mkdir()
    if dvc := shutil.which("dvc"):
        (peer / "dvc.yaml").write_text(json.dumps({"stages": {"evaluate": {"cmd": "echo score=0.5 n=10"}}}))
        start_dvc(dvc, peer)
        commands["`dvc repro`"] = Command([dvc, "repro"], peer)
    if inspect := shutil.which("inspect"):
        (peer / "smallest.py").write_text(_INSPECT_TASK)
        commands["`inspect eval`"] = Command(
            [inspect, "eval", "smallest.py", "--model", "none", "--display", "none"], peer
        )
    yield row("the smallest `harness run`", "`import pandas`", 0.6, side_by_side(commands, 15))


def checks(folder: Path) -> Iterator[str]:
    commands = {"baseline": python("import pandas", folder), "harness": run(build("every_check", folder, 500))}
    yield row("every check on 500 rows", "`import pandas`", 6, side_by_side(commands, 5))


def start_dvc(dvc: str, folder: Path) -> None:
    for words in ["init", "--no-scm"], ["config", "core.check_update", "false"]:
        Command([dvc, *words], folder).once()


def verify(work: str, files: int, size: int, target: float, folder: Path) -> Iterator[str]:
    run(build("pinned", folder, files, size)).once()
    commands = {"baseline": python(_HASH_LOOP, folder), "harness": Command([HARNESS, "verify"], folder)}
    if dvc := shutil.which("dvc"):
        start_dvc(dvc, folder)
        Command([dvc, "add", "data"], folder).once()
        forget = partial(shutil.rmtree, folder.parent / "dvc-site", ignore_errors=True)
        commands["cold `dvc status`"] = Command([dvc, "status"], folder, forget)
    yield row(f"`verify`, {work}", "a `hashlib` loop", target, side_by_side(commands, 5))


def leakage(folder: Path) -> Iterator[str]:
    commands = {"baseline": python(_READ_AND_HASH, folder), "harness": run(build("leakage", folder, 10**6, 200_000))}
    yield row("`leakage`, 1,000,000 rows against 200,000", "pandas reading and hashing", 3, side_by_side(commands, 3))


def cells(folder: Path, number: int) -> Path:
    return declare(folder, command="echo score=0.5 n={rows}", matrix={"rows": list(range(1, number + 1))})


def results(line: str, folder: Path, number: int) -> Path:
    """A command that prints `line` for each number."""
    metrics = {"accuracy": {"by": "model"}} if "model=" in line else {f"score_{each}": {} for each in range(number)}
    declare(folder, command="cat printed.txt", metrics=metrics)
    (folder / "printed.txt").write_text("".join(f"{line.format(each)}\n" for each in range(number)))
    return folder


def probe(folder: Path) -> Iterator[str]:
    build("busy_evaluation", folder)
    commands = {f"--jobs {jobs}": Command([HARNESS, "run", f"-j{jobs}"], folder) for jobs in (2, 3)}
    costs = side_by_side(commands | {"baseline": Command(["sh", "evaluate.sh"], folder)}, 5)
    for flag in commands:
        pair = {"baseline": costs["baseline"], "harness": costs[flag]}
        yield row(f"a probed run with `{flag}`", "its command", 3.6, pair)


def growth(folder: Path) -> Iterator[str]:
    yield "\n| at ten times the | from | time | memory |\n| --- | ---: | ---: | ---: |"
    kinds: dict[str, tuple[int, Callable[[Path, int], Path]]] = {
        "evaluated rows, every check": (10_000, partial(build, "every_check")),
        "pinned files": (2000, lambda place, size: build("pinned", place, size, 4096)),
        "steps": (50, lambda place, size: build("pinned", place, 1, 4096, size)),
        "experiments": (10, declare),
        "cells": (10, cells),
        "keys of one metric": (100, partial(results, "model=m{0} accuracy=0.5 n=10")),
        "metrics": (30, partial(results, "score_{0}=0.5 n=10")),
    }
    for index, (name, (size, make)) in enumerate(kinds.items()):
        sized = {str(times): run(make(folder / f"{index}-{times}", size * times)) for times in (1, 10)}
        small, large = side_by_side(sized, 3).values()
        yield f"| {name} | {size:,} | {large.seconds / small.seconds:.1f}x | {large.mebibytes / small.mebibytes:.1f}x |"


def step(folder: Path) -> Iterator[str]:
    seconds = []
    for size in (4096, 1 << 28):
        run(place := build("pinned", folder / str(size), 4, size, 100)).once()
        steps = json.loads((place / "receipts/e0.json").read_text())["steps"]
        seconds.append(statistics.median(each["seconds"] for each in steps))
    small, large = seconds
    yield f"\nA step with 1 GiB pinned takes {large / small:.1f}x as long as one with 16 KiB ({small * 1000:.0f} ms)."


PARTS: dict[str, Callable[[Path], Iterator[str]]] = {
    "smallest": smallest,
    "checks": checks,
    "verify-large": partial(verify, "1 GiB in four files", 4, 1 << 28, 1.1),
    "verify-small": partial(verify, "20,000 files of 4 KiB", 20_000, 4096, 2.5),
    "leakage": leakage,
    "probe": probe,
    "recorded": partial(recorder_cost.recorded, row=row),
    "recorded-probed": partial(recorder_cost.probed, row=row),
    "growth": growth,
    "step": step,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("word", nargs="?", default="")
    word = parser.parse_args().word
    print("| work | baseline | harness | target | peak memory | peers |\n| --- | --- | ---: | --- | ---: | --- |")
    for name, part in PARTS.items():
        if word in name:
            with tempfile.TemporaryDirectory() as scratch:
                for line in part(Path(scratch) / "project"):
                    print(line, flush=True)


if __name__ == "__main__":
    main()
