"""The source that loads the recorder into a command's Python, and the files by which it replays another run."""

import ast
import json
import marshal
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from harness.recorder.tape import Playback, write_replies

# Python's warnings pass over the frames of a file with `importlib._bootstrap` in its name, so with such a name a
# library's warning still points at the script. The flag is that of `from __future__ import annotations`.
_LOADER = """
import builtins, sys
modules = {}

def load(name):
    if name not in modules:
        module = modules[name] = type(sys)("harness_recorder." + name)
        module.__builtins__ = dict(vars(builtins), __import__=find)
        file = "<harness recorder: %s, hidden as importlib._bootstrap is>" % name
        exec(compile(texts[name], file, "exec", 0x1000000, True), vars(module))
    return modules[name]

def find(name, globals=None, locals=None, fromlist=(), level=0):
    if not level:
        return builtins.__import__(name, globals, locals, fromlist)
    package = globals["__name__"].split(".")[1:-level]
    if name:
        return load(".".join([*package, name]))
    return type("package", (), {each: load(".".join([*package, each])) for each in fromlist})

try:
    load("runtime.start").start(folder, entropy, secrets, watched, load)
except Exception:
    pass  # the script goes on unrecorded, and the checks say so
"""


def prepare(folder: Path, replay: Path | None, entropy: int | None = None, secrets: Sequence[str] = ()) -> str:
    """Make an empty folder ready for a recording, and return the source that each Python process runs at its start.

    With `replay`, the folder of an earlier recording, the command gets that run's splits.
    `secrets` names the variables whose values must stay out of the recording and off the tape.
    """
    for process, steps in _splits(replay).items() if replay else ():
        (folder / f"replay.{process}").write_bytes(marshal.dumps(steps, 4))
    texts = _texts()
    declared = {name: re.findall(r"^MODULES \+?= (\[.*\])", text, re.MULTILINE) for name, text in texts.items()}
    watched = {module: name for name, lines in declared.items() for line in lines for module in ast.literal_eval(line)}
    given = f"folder, entropy, secrets = {str(folder)!a}, {entropy}, {list(secrets)!a}"
    return f"{given}\nwatched = {watched!a}\ntexts = {texts!a}\n{_LOADER}"


def prepare_calls(folder: Path, playback: Playback, seed: int | None) -> None:
    """Tell the recorder what answers the calls to a model. `sources/model_calls.py` reads these files."""
    (folder / "tape-settings").write_text(json.dumps({"missing": playback.missing, "code": playback.code}))
    if playback.tapes:
        write_replies(playback.calls(seed), folder / "tape-replies")


def choose_entropy(folder: Path, replay: Path | None, of_tape: object) -> int:
    """Return and record the number from which a script's unseeded generators and the order of its sets follow.

    It is drawn anew, unless the run replays a recording or a tape. Then it must make the same prompts again.
    """
    earlier = str(of_tape)
    with suppress(OSError, ValueError):
        earlier = (replay / "entropy").read_text() if replay else earlier
    entropy = int(earlier) if re.fullmatch(r"[0-9]{1,9}", earlier) else 1 + int.from_bytes(os.urandom(4)) % 999_999_999
    (folder / "entropy").write_text(str(entropy))
    return entropy


@cache
def _texts() -> dict[str, str]:
    files = sorted(Path(__file__).parent.glob("*/[a-z]*.py"))
    future = "from __future__ import annotations"
    return {f"{file.parent.name}.{file.stem}": file.read_text("utf-8").replace(future, "") for file in files}


def _splits(folder: Path) -> dict[str, dict[str, Any]]:
    """By process, the sides of each split that a splitter made, and the state in which it left its generator."""
    from harness.recorder.journals import Journals, process_of

    journals = Journals(folder)
    found: dict[str, dict[str, Any]] = {}
    for event in [event for event in journals.of_kind("split") if "step" in event]:
        sides = [side and journals.array(side).tobytes() for side in event["sides"]]
        found.setdefault(process_of(event), {})[event["step"]] = {"state": event["state"], "sides": sides}
    return found
