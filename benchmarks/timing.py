"""Time commands side by side: they take turns, so that a busy moment costs them all alike."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

HARNESS = str(Path(sys.executable).with_name("harness"))


@dataclass(frozen=True)
class Cost:
    seconds: float
    mebibytes: float  # the peak of the largest process


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    folder: Path
    before: Callable[[], object] = lambda: None

    def once(self) -> Cost:
        self.before()
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        env = {"PATH": path, "HOME": str(self.folder.parent), "DVC_NO_ANALYTICS": "1", "LANG": "C.UTF-8"}
        env["DVC_SITE_CACHE_DIR"] = str(self.folder.parent / "dvc-site")
        with open(self.folder.parent / "log", "w+") as log:
            began = time.perf_counter()
            process = subprocess.Popen(self.argv, cwd=self.folder, env=env, stdout=log, stderr=log)
            _, status, usage = os.wait4(process.pid, 0)
            seconds, process.returncode = time.perf_counter() - began, status
            if status:
                log.seek(0)
                raise SystemExit(f"{' '.join(self.argv)} failed:\n{log.read()[-3000:]}")
        return Cost(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def side_by_side(commands: Mapping[str, Command], rounds: int) -> dict[str, Cost]:
    """The median of `rounds`, after one round that warms the caches and stores the receipt."""
    costs = [{name: command.once() for name, command in commands.items()} for _ in range(rounds + 1)][1:]
    return {
        name: Cost(statistics.median(each[name].seconds for each in costs), max(each[name].mebibytes for each in costs))
        for name in commands
    }


def python(source: str, folder: Path) -> Command:
    return Command([sys.executable, "-c", source], folder)


def declare(folder: Path, count: int = 1, **experiment: object) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    experiment = {"command": "echo score=0.5 n=10", "metrics": ["score"]} | experiment
    (folder / "experiments.yaml").write_text(json.dumps({"experiments": {f"e{i}": experiment for i in range(count)}}))
    return folder
