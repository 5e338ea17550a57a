"""What a receipt says of its surroundings, and the removal of what it must not say."""

import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.records.receipt import Receipt
from harness.text import decode_output
from harness.workspace.layout import repository

_VERBATIM = {"experiment", "settings", "patch", "files", "code", "packages"}


def git(root: Path) -> dict[str, Any] | None:
    if repository(root) is None:
        return None
    with suppress(OSError, subprocess.SubprocessError):
        argv = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--", ":/", ":!receipts"]
        status = subprocess.run(argv, cwd=root, capture_output=True, timeout=60, check=True)
        lines = decode_output(status.stdout).splitlines()
        commit = next(line.split()[-1] for line in lines if line.startswith("# branch.oid"))
        return {"commit": None if commit == "(initial)" else commit, "dirty": any(line[0] != "#" for line in lines)}
    return None


def scrubbed(receipt: Receipt, redact: Callable[[str], str]) -> Receipt:
    """A patch must stay exact, so `submit` refuses one that holds a secret."""

    def clean(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: inner if key == "by" else clean(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return list(map(clean, value))
        return redact(value).encode(errors="replace").decode() if isinstance(value, str) else value

    fields = receipt.model_dump(exclude=_VERBATIM)
    return Receipt.model_validate(clean(fields) | {name: getattr(receipt, name) for name in _VERBATIM})
