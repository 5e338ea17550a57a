"""The folders where wandb and MLflow keep earlier runs. They grow without end, and an experiment seldom reads them."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

_RUN_ID = "[0-9a-f]{32}"
_MLFLOW = ("*/meta.yaml", "*/" + "[0-9a-f]" * 32, "*/models/m-*")
_RUNS = {"wandb": ("run-[0-9]*", "offline-run-[0-9]*"), "mlruns": _MLFLOW, "mlartifacts": _MLFLOW}
_READING = re.compile(r"\bsearch_runs\b|\bmodels:/|\b(?:mlruns|mlartifacts)/[\w*{]|\bwandb/(?:\*|(?:\w+-)?run\b)")


def is_log_folder(path: str) -> bool:
    """It is known by what it holds, since a package may be called `wandb` and MLflow's folder may have any name."""
    name = "mlruns" if os.path.isdir(f"{path}/.trash") else os.path.basename(path)
    return any(next(Path(path).glob(pattern), None) for pattern in _RUNS.get(name, ()))


def is_read(path: str, sources: Iterable[str]) -> bool:
    """Whether any of these texts reads from the folder: by a search, a path, a registered model or a run's id."""
    for text in sources:
        ids = set(re.findall(rf"\b{_RUN_ID}\b", text)) if "run" in text.lower() else ()
        if _READING.search(text) or any(next(Path(path).glob(f"*/{run}"), None) for run in ids):
            return True
    return False
