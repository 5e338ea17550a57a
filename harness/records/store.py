"""Runs in `.harness/runs/`, and stored receipts in `receipts/`. Each receipt's file holds a digest of itself."""

import json
import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from harness.errors import HarnessError, ReadError
from harness.records import events
from harness.records.history import History
from harness.records.receipt import FORMAT, KILLED, Receipt, Trial
from harness.text import some
from harness.workspace.digests import of_bytes
from harness.workspace.locks import ignored_by_git, locked, write_whole
from harness.workspace.scratch import in_use, remove
from harness.workspace.secrets import Redactor

# These fields of a receipt say what was asked. All the others but `metrics` may change with any run.
_DECLARED = ("format", "experiment", "settings", "declaration", "pins", "files", "plugins")

_clock, _latest = threading.Lock(), [datetime.fromtimestamp(0, UTC)]


def new_id() -> str:
    """Ids sort in the order in which they were given out."""
    with _clock:
        now = _latest[0] = max(datetime.now(UTC), _latest[0] + timedelta(microseconds=1))
    return f"{now:%Y%m%d-%H%M%S}-{now.microsecond:05x}{os.urandom(2).hex()[:3]}"


class Store:
    def __init__(self, root: Path) -> None:
        self.root, self.home = root, root / ".harness"

    def folder(self, run: str) -> Path:
        return self.home / "runs" / run

    def kept(self, run: str) -> Path:
        return self.folder(run) / "kept"

    def stored_path(self, name: str) -> Path:
        return self.root / self.stored_name(name)

    @staticmethod
    def stored_name(name: str) -> str:
        """A cell's receipt lies in its experiment's folder. A digest keeps odd settings apart on any disk."""
        experiment, _, settings = name.removesuffix("]").partition("[")
        if not settings:
            return f"receipts/{name}.json"
        spelt = re.sub(r"[^a-z0-9=,._-]+", "_", settings.lower())[:100]
        suffix = "" if spelt == settings else f"-{sha256(settings.encode(errors='replace')).hexdigest()[:8]}"
        return f"receipts/{experiment}/{spelt}{suffix}.json"

    def all_stored(self) -> list[Path]:
        return sorted([*self.root.glob("receipts/*.json"), *self.root.glob("receipts/*/*.json")])

    def stored(self, name: str) -> Receipt | None:
        path = self.stored_path(name)
        if not path.exists():
            return None
        receipt = read_receipt(path, self.stored_name(name))
        if not receipt.checked:
            raise ReadError(f"{self.stored_name(name)} is of a run that did not pass", help="delete it, or restore it")
        return receipt

    def ids(self) -> list[str]:
        """Return the runs' ids, oldest first. A run that was killed has a folder, and no receipt."""
        with suppress(FileNotFoundError, NotADirectoryError):
            return sorted(entry.name for entry in os.scandir(self.home / "runs") if entry.is_dir())
        return []

    def runs(self, experiment: str | None = None, damaged: list[str] | None = None) -> list[Receipt]:
        """Return the runs that have a folder and a receipt, oldest first."""
        return list(self._read(self.ids(), experiment, damaged))

    def known(self, damaged: list[str]) -> list[Receipt]:
        """Return every run, oldest first: also the unfinished, the cleaned, and those stored on another machine."""
        elsewhere = self.read_all([*self.home.glob("cleaned/*.json"), *self.all_stored()], damaged)
        runs = {run.id: run for run in (*self.unfinished(), *self.runs(damaged=damaged), *elsewhere)}
        return [runs[run] for run in sorted(runs)]

    def unfinished(self) -> list[Receipt]:
        """Return the runs that have events and no receipt, as they were killed or are under way. None has a result."""
        histories = (self.history(run) for run in self.ids() if not (self.folder(run) / "receipt.json").exists())
        runs = [history.receipt() for history in histories if history.latest(events.Started)]
        # A run that is over may wait for another of its batch, before its receipt is written.
        busy = {run.batch or run.id for run in runs if in_use(self.folder(run.id))}
        ending = {False: ("error", KILLED), True: ("running", "the run is still under way")}
        for place, run in enumerate(runs):
            status, reason = ending[(run.batch or run.id) in busy]
            runs[place] = run.model_copy(update={"status": status, "reason": reason, "metrics": {}})
        return [run.scrubbed(self.redact) for run in runs]

    def retire(self, run: Receipt) -> None:
        """Keep the receipt of a run whose folder is to be removed, so that it still counts in every account."""
        (self.home / "cleaned").mkdir(exist_ok=True)
        write_whole(self.home / "cleaned" / f"{run.id}.json", seal(run))

    @cached_property
    def redact(self) -> Callable[[str], str]:
        """Events and transcripts hold this machine's paths, which a receipt and a report do not."""
        return Redactor({str(self.root.resolve()): ".", str(Path.home()): "~"}).everything

    def trials(self, run: Receipt) -> list[Trial]:
        """A search that failed or was killed has its trials only in its events."""
        if run.improvement or "improve" not in run.declaration:
            return run.improvement.trials if run.improvement else []
        return [tried.trial for tried in self.history(run.id).all(events.Tried)]

    def latest(self, experiment: str | None = None) -> Receipt | None:
        return next(self._read(self.ids()[::-1], experiment, None), None)

    def history(self, run: str) -> History:
        """A run's events. A killed run has those, and no receipt; a run of an early release has none."""
        return History(events.read_events(self.folder(run)))

    def histories(self, experiment: str) -> Iterator[History]:
        """Yield the events of this experiment's runs in every cell, newest first."""
        for run in reversed(self.ids()):
            first = next(events.read_events(self.folder(run)), None)
            if isinstance(first, events.Started) and first.experiment == experiment:
                yield self.history(run)

    def find(self, wanted: str | None) -> Receipt:
        """Find a run by its receipt's path, its experiment's name or any part of its id; or else the latest."""
        if wanted and wanted.endswith(".json"):
            return read_receipt(Path(wanted))
        if wanted and (Path(wanted) / "receipt.json").exists():
            return read_receipt(Path(wanted) / "receipt.json")
        if found := self.latest(wanted) or (self.stored(wanted) if wanted else None):
            return found
        matches = list(self._read([run for run in self.ids() if wanted and wanted in run], None, None))
        if len(matches) > 1:
            raise HarnessError(f"`{wanted}` fits several runs: {some(receipt.id for receipt in matches)}")
        if not matches:
            what = f"there is no run `{wanted}`" if wanted else "there is no run yet"
            raise HarnessError(what, help="give a run's id, an experiment's name or a receipt's path")
        return matches[0]

    def create(self, run: str) -> None:
        try:
            remove(self.folder(run))  # left by a worker that died on this same run
            self.folder(run).mkdir(parents=True)
            ignored_by_git(self.home)
        except OSError as error:
            raise HarnessError(f"cannot write to .harness/ beside the declaration: {error.strerror}") from None

    def save(self, receipt: Receipt) -> None:
        if not self.folder(receipt.id).is_dir():
            self.create(receipt.id)
        write_whole(self.folder(receipt.id) / "receipt.json", seal(receipt))

    def lock(self, name: str) -> AbstractContextManager[None]:
        return locked(self.home / "locks" / f"{name.partition('[')[0]}.lock")

    def keep(self, receipt: Receipt) -> None:
        """Make it the stored receipt, in one rename, so that a kill leaves the old one or the new. Hold the lock."""
        path = self.stored_path(receipt.cell)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, seal(receipt))
        except OSError as error:
            raise HarnessError(f"cannot write {self.stored_name(receipt.cell)}: {error.strerror}") from None

    def read_all(self, paths: Iterable[Path], damaged: list[str] | None) -> Iterator[Receipt]:
        """A damaged receipt is an error, unless there is a list to name it in."""
        for path in filter(Path.exists, paths):
            try:
                yield read_receipt(path, str(path.relative_to(self.root)))
            except ReadError as error:
                if damaged is None:
                    raise ReadError(error.message, help="delete that run's folder") from None
                damaged.append(error.message)

    def _read(self, ids: list[str], experiment: str | None, damaged: list[str] | None) -> Iterator[Receipt]:
        runs = self.read_all((self.folder(run) / "receipt.json" for run in ids), damaged)
        return (run for run in runs if experiment in (None, run.experiment, run.cell))


def with_digest(receipt: Receipt) -> Receipt:
    return receipt.model_copy(update={"digest": _digest(receipt.model_dump(mode="json"))})


def seal(receipt: Receipt) -> bytes:
    """Return the receipt's file, which holds its digest.

    Each result has a line, and all that belongs to this one run is on the last. So a diff shows the results that
    moved, and the receipts of two runs conflict in one place.
    """
    fields, spelled = with_digest(receipt).model_dump(mode="json"), partial(json.dumps, ensure_ascii=False)
    declared = spelled({name: fields.pop(name) for name in _DECLARED}, indent=2).removesuffix("\n}")
    results = ",".join(f"\n    {spelled(key)}: {spelled(metric)}" for key, metric in fields.pop("metrics").items())
    text = f'{declared},\n  "metrics": {{{results}\n  }},\n  {spelled(fields)[1:-1]}\n}}\n'
    return text.encode(errors="backslashreplace")


def read_receipt(path: Path, shown: str = "") -> Receipt:
    shown = shown or str(path)
    advice = "restore it from git, or delete it so that the next passing run is stored"
    try:
        content = path.read_bytes()
        if re.search(rb"^<{7} ", content, re.MULTILINE):
            raise ReadError(
                f"{shown} has a merge conflict, and two receipts cannot be merged line by line",
                help="take one side whole with `git checkout --ours` or `--theirs`, then run again",
            )
        fields = json.loads(content)
        if isinstance(fields, dict) and isinstance(fields.get("format"), int) and fields["format"] > FORMAT:
            raise ReadError(f"{shown} has format {fields['format']}, which needs a newer harness", help="upgrade it")
        if isinstance(fields, dict):
            fields.pop("account", None)  # which `--json` prints with a receipt
        receipt = Receipt.model_validate(fields)
    except OSError as error:
        raise ReadError(f"cannot read {shown}: {error.strerror}") from None
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc'])) or 'the whole'}: {first['msg']}"
        raise ReadError(f"{shown} is not a receipt ({cause})", help=advice) from None
    except (ValueError, RecursionError) as error:
        raise ReadError(f"{shown} is damaged: it is not JSON ({error})", help=advice) from None
    if receipt.digest != _digest(fields):
        raise ReadError(f"{shown} was edited: it does not match its own digest", help=advice)
    return receipt


def _digest(fields: dict[str, Any]) -> str:
    """Digest the content, so that a formatter or a change of line endings does not count as an edit."""
    content = {key: value for key, value in fields.items() if key != "digest"}
    whole = json.loads(json.dumps(content), parse_float=lambda text: int(n) if (n := float(text)).is_integer() else n)
    return of_bytes(json.dumps(whole, sort_keys=True, separators=(",", ":")).encode())
