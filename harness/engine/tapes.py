"""Where tapes lie: one for each execution, one for a run that passed, and the stored receipt's in the project."""

import json
import os
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path

from harness.errors import HarnessError, ReadError
from harness.project import Project
from harness.recorder.tape import Playback, parse_call, read_calls
from harness.records.receipt import Calls, Receipt, Tokens
from harness.records.store import Store
from harness.results.attempt import Attempt
from harness.text import MARK
from harness.workspace.outputs import require_writable

TAPE = "tape.jsonl"  # in the folder of a run that passed, with the calls of all its seeds
_HEAD = json.dumps({"tape": 1, "mark": MARK}).encode() + b"\n"
_ATTEMPTS = ("attempt-*", "trials/*", "baseline")  # the folders of a run that hold a submission's records


def earlier_tapes(runs: Sequence[Path], below_attempt: Path) -> list[Path]:
    """Return the tapes that lie at this place in any attempt or trial of these runs."""
    return [tape for run in runs for folder in _ATTEMPTS for tape in run.glob(f"{folder}/{below_attempt}")]


def made_calls(run: Path) -> bool:
    return any(tape.stat().st_size for tape in earlier_tapes([run], Path("**/calls.jsonl")))


def account(attempts: Sequence[Attempt], replay_of: str, tape: str = "") -> Calls | None:
    """Return what the calls of one submission came to, over its seeds."""
    tallies = [attempt.calls for attempt in attempts]
    if not any(tally.requests for tally in tallies):
        return None
    return Calls(
        requests=sum(tally.requests for tally in tallies),
        replayed=sum(tally.replayed for tally in tallies),
        failed=sum(len(tally.failures) for tally in tallies),
        repeated=sum(tally.repeated for tally in tallies),
        tokens=Tokens(**sum((tally.tokens for tally in tallies), Counter[str]())),
        models=sorted({model for tally in tallies for model in tally.models}),
        tape=tape,
        replay_of=replay_of,
    )


def save(attempts: Sequence[Attempt], run: Path) -> str:
    """Write the run's tape, and return its digest. Without calls there is neither."""
    if not any(attempt.calls.requests for attempt in attempts):
        return ""
    with open(run / TAPE, "wb") as file:
        file.write(_HEAD)
        for attempt in attempts:
            for call in read_calls(attempt.record.tape):
                line = json.dumps({"seed": attempt.record.seed} | call.entry, ensure_ascii=False)
                file.write(line.encode(errors="backslashreplace") + b"\n")
    return digest(run / TAPE)


def digest(tape: Path) -> str:
    """Git or an editor may change the line endings, which is no change to the tape."""
    summed = sha256()
    for line in _lines(tape):
        summed.update(line + b"\n")
    return f"sha256:{summed.hexdigest()}"


def declared_tape(project: Project, name: str) -> Path | None:
    declared = project.experiments[name].tape
    return project.workdir(name) / declared if declared else None


def require_tapes_writable(project: Project, names: Sequence[str], force: bool) -> None:
    for tape in filter(None, (declared_tape(project, name) for name in names)):
        require_writable(Path(os.path.relpath(tape)), force)


def stored_tape(project: Project, stored: Receipt) -> Path | None:
    """Return the tape of a receipt that made calls, or None if it is not here. Raises ReadError for a damaged one."""
    assert stored.calls
    places = declared_tape(project, stored.cell), Store(project.root).folder(stored.id) / TAPE
    tape = next((path for path in places if path and path.is_file()), None)
    if tape and digest(tape) != stored.calls.tape:
        raise ReadError(
            f"{os.path.relpath(tape, project.root)} {_damage(tape)}",
            help="restore it from git, or call the service and store that run: harness run --accept",
        )
    return tape


def playback_of(project: Project, stored: Receipt, otherwise: str) -> Playback:
    """Return how a replay of this receipt is answered. `otherwise` is the advice if its tape is not here."""
    tape = stored.calls and stored_tape(project, stored)
    if stored.calls and not tape:
        declared = project.experiments[stored.cell].tape
        where = f"{declared} is not there" if declared else "its tape is not here, since no `tape` is declared"
        raise HarnessError(f"the stored receipt made calls to a model, and {where}", help=otherwise)
    return Playback([tape] if tape else [], "end")


def keep_declared(project: Project, name: str, force: bool = False) -> None:
    """Make the declared `tape` that of the stored receipt, if that is in its run's folder."""
    store, target = Store(project.root), declared_tape(project, name)
    if target is None:
        return
    with store.lock(name):
        stored = store.stored(name)
        if not (stored and stored.calls and (store.folder(stored.id) / TAPE).is_file()):
            return
        if target.is_file() and digest(target) == stored.calls.tape:
            return
        require_writable(target, force)
        unfinished = target.with_name(f".{target.name}.part")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            os.replace(shutil.copyfile(store.folder(stored.id) / TAPE, unfinished), target)
        except OSError as error:
            message = f"the receipt is stored, but {target} cannot be written: {error.strerror}"
            raise HarnessError(message, help="once it can be, `harness accept` writes it") from None


def _damage(tape: Path) -> str:
    for number, line in enumerate(_lines(tape), 1):
        if number == 1 and line != _HEAD.rstrip():
            return "is a Git LFS pointer, and not the tape" if b"git-lfs" in line else "does not begin as a tape does"
        if number > 1 and not parse_call(line):
            return f"is damaged: line {number} is not a recorded call"
    return "is not the tape of the stored receipt: it was edited, cut short, or saved by another run"


def _lines(tape: Path) -> Iterator[bytes]:
    with open(tape, "rb") as file:
        yield from (line.rstrip(b"\r\n") for line in file if line.strip())
