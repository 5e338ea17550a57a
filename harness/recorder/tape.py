"""A tape: one line of JSON for each try of a request to a model, in the order in which the tries ended.

It lies beside the trace and not in it, since a tape is read as a stream and must outlive a kill.
"""

from __future__ import annotations

import json
import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from harness.recorder import replies
from harness.recorder.replies import Reply
from harness.text import one_line

NOT_ON_TAPE = "was ended at a request that is not on the tape"
_FIELDS = {"key": str, "id": int, "began": int, "ended": int, "host": str, "path": str, "request": dict}
_OPTIONAL = {"status": int, "type": str, "reply": str, "error": str, "source": str}
_RECENT = 256  # requests
_FEW_TOKENS = 16  # a request for no more than these is meant to be cut off


@dataclass(frozen=True, eq=False)
class Call:
    """One line of a tape. `sources/model_calls.py` writes its fields."""

    entry: dict[str, Any]
    offset: int  # of the line in its file
    size: int

    @property
    def key(self) -> str:
        """The same for requests with the same path and JSON body."""
        return str(self.entry["key"])

    @property
    def source(self) -> str:
        """What answered it: "service", "tape" or "empty"; or "missing" if the process was ended for want of a reply."""
        return str(self.entry.get("source", "service"))

    @property
    def is_embedding(self) -> bool:
        return "embed" in self.entry["path"].rpartition("/")[2].rpartition(":")[2].lower()

    @cached_property
    def prompt(self) -> str:
        return replies.prompt_of(self.entry["request"])

    @cached_property
    def asked(self) -> int:
        """The same for requests that put the same prompt to the same model, whatever their settings."""
        return hash((self.entry["path"], str(self.entry["request"].get("model")), self.prompt or self.key))

    @cached_property
    def reply(self) -> Reply:
        return replies.read_reply(self.entry.get("reply", ""))

    @cached_property
    def failure(self) -> str:
        """Why it got no answer. A stream that the script itself stopped reading is no failure."""
        status, reply = self.entry.get("status", 0), self.reply
        if status >= 400 or reply.error:
            said = reply.error or one_line(self.entry.get("reply", ""), 200)
            return f"HTTP {status}: {said}" if said else f"HTTP {status}"
        if reply.is_whole or (reply.parsed and self.entry.get("closed")):
            return ""
        otherwise = "the reply broke off" if reply.parsed else "the reply is not JSON" if status else "no reply came"
        return str(self.entry.get("error") or otherwise)

    def quoted(self) -> str:
        """The end of a prompt, where its question usually is."""
        end = one_line(self.prompt[-100:], 101)
        return f'"{"…" * (len(self.prompt) > 100)}{end}"'


def read_calls(path: Path | None, offset: int = 0) -> Iterator[Call]:
    """Read a line at a time. The script can write to its tape, and a kill cuts a line short: those are passed over."""
    if path is None:
        return
    with suppress(FileNotFoundError), open(path, "rb") as file:
        file.seek(offset)
        for line in file:
            call = parse_call(line, offset)
            offset += len(line)
            if call:
                yield call


def parse_call(line: bytes, offset: int = 0) -> Call | None:
    try:
        entry = json.loads(line)
        fits = all(isinstance(entry[name], kind) for name, kind in _FIELDS.items())
        fits = fits and all(isinstance(entry.get(name, kind()), kind) for name, kind in _OPTIONAL.items())
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return Call(entry, offset, len(line)) if fits else None


@dataclass(frozen=True)
class Failure:
    ended: int
    reason: str
    prompt: str  # quoted


@dataclass(frozen=True)
class CutOff:
    limit: float
    replies: int
    prompt: str  # quoted


@dataclass
class Tally:
    """What one execution's calls came to. A request that was tried again counts once."""

    tape: Path | None = None
    answered: int = 0
    replayed: int = 0
    new: int = 0  # requests of a replayed rerun that were not on the tape, and got an empty reply
    missing: str = ""  # the request, quoted, that was not on the tape and ended a replay
    replies: int = 0  # one for each choice, and none for an embedding
    repeated: int = 0  # requests that were identical to a recent one, as further samples are
    models: set[str] = field(default_factory=set)
    tokens: Counter[str] = field(default_factory=Counter)
    waited: float = 0  # seconds for which the service was being waited for, and which a replay saves
    _failures: dict[int, list[Failure]] = field(default_factory=dict)  # by what was asked, until it is asked again
    _cut_off: dict[int, list[CutOff]] = field(default_factory=dict)  # likewise, until it is given more tokens
    _recent: deque[str] = field(default_factory=lambda: deque(maxlen=_RECENT))  # keys
    _offset: int = 0
    _latest: int = 0  # when a try last ended

    @property
    def failures(self) -> list[Failure]:
        """Of the requests that failed at their last try."""
        return [failure for failures in self._failures.values() for failure in failures]

    @property
    def cut_off(self) -> list[CutOff]:
        return [each for tries in self._cut_off.values() for each in tries]

    @property
    def requests(self) -> int:
        return self.answered + self.new + len(self.failures)

    @property
    def progress(self) -> str:
        counts = {"calls done": self.answered + self.new, "failed": len(self.failures), "replayed": self.replayed}
        shown = [f"{number:,} {what}" for what, number in counts.items() if number or what == "calls done"]
        return ", ".join(shown) if self.requests else ""

    def update(self) -> Tally:
        """Count the lines that have been finished since the last update."""
        for call in read_calls(self.tape, self._offset):
            self._offset = call.offset + call.size
            self._add(call)
        return self

    def _add(self, call: Call) -> None:
        if call.source == "missing":
            self.missing = self.missing or f"{call.entry['path']} {call.quoted()}"
        elif call.source == "empty":
            self.new += 1
        else:
            self.waited += max(0, call.entry["ended"] - max(call.entry["began"], self._latest)) / 1e9
            self._latest = call.entry["ended"]
            self._follow_tries(call)
            if not call.failure:
                self._add_answer(call)

    def _follow_tries(self, call: Call) -> None:
        """A try is the next of a failed one if it began after that, and asks the same model the same thing."""
        if not (self._failures or call.failure):
            return
        failures = self._failures.pop(call.asked, [])
        if failures and failures[0].ended <= call.entry["began"]:
            del failures[0]
        if call.failure:
            failures.append(Failure(call.entry["ended"], call.failure, call.quoted()))
        if failures:
            self._failures[call.asked] = failures

    def _add_answer(self, call: Call) -> None:
        reply = call.reply
        self.answered += 1
        self.replayed += call.source == "tape"
        self.replies += 0 if call.is_embedding else max(1, len(reply.stop_reasons))
        self.tokens.update(reply.tokens)
        if reply.model:
            self.models.add(one_line(reply.model, 200))
        self.repeated += call.key in self._recent
        self._recent.append(call.key)
        if self._cut_off or reply.cut_off:
            self._follow_limits(call)

    def _follow_limits(self, call: Call) -> None:
        """A reply that was cut off no longer counts once its prompt has been asked again with a higher limit."""
        declared, tries = replies.token_limit(call.entry["request"]), self._cut_off.pop(call.asked, [])
        limit = math.inf if declared is None else declared
        if tries and tries[0].limit < limit:
            self.replies -= tries.pop(0).replies
        if call.reply.cut_off and limit > _FEW_TOKENS:
            tries.append(CutOff(limit, call.reply.cut_off, call.quoted()))
        if tries:
            self._cut_off[call.asked] = tries


@dataclass(frozen=True)
class Playback:
    """Which tapes answer an execution's requests, and what becomes of a request that is on none of them."""

    tapes: Sequence[Path] = ()
    missing: Literal["send", "empty", "end"] = "send"  # it is sent, gets an empty reply, or ends the command
    code: str = ""  # a digest of what is to be run

    @property
    def is_free(self) -> bool:
        return self.missing != "send"

    def entropy(self, seed: int | None) -> object:
        """That of the run which made the first of these calls, since a prompt may hold examples drawn at random."""
        return next((call.entry.get("entropy") for call in self.calls(seed)), None)

    def calls(self, seed: int | None) -> Iterator[Call]:
        """The calls that may answer. Where the service can be asked, only answers do.

        A stream that was left early serves only the same code, since other code may read on.
        """
        for call in (call for tape in self.tapes for call in read_calls(tape)):
            real = call.source in ("service", "tape") and call.entry.get("seed", seed) == seed
            is_enough = call.reply.is_whole or (self.code and call.entry.get("code") == self.code)
            if real and (self.is_free or (is_enough and not call.failure)):
                yield call


def write_replies(calls: Iterable[Call], path: Path) -> None:
    """Make the database in which the script's processes look up each request, without holding a tape in memory."""
    import sqlite3

    examples: dict[str, Call] = {}  # by the form of the request

    def rows() -> Iterator[tuple[object, ...]]:
        for call in calls:
            entry = {name: value for name, value in call.entry.items() if name != "request"}
            yield call.key, bool(call.failure), entry["id"], entry["host"], json.dumps(entry)
            form = f"{entry['path']} {bool(call.entry['request'].get('stream'))}"
            # A reply that calls a tool could keep an agent's loop going for ever.
            if not call.failure and (form not in examples or replies.calls_a_tool(examples[form].entry["reply"])):
                examples[form] = call

    with closing(sqlite3.connect(path)) as database:
        database.executescript("""
            PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF;
            CREATE TABLE replies (key, failed, id, host, entry, UNIQUE (key, failed, id));
            CREATE TABLE empty (form, entry);
        """)
        database.executemany("INSERT OR IGNORE INTO replies VALUES (?, ?, ?, ?, ?)", rows())
        for form, call in examples.items():
            empty = {"status": 200, "type": call.entry.get("type", ""), "reply": replies.emptied(call.entry["reply"])}
            database.execute("INSERT INTO empty VALUES (?, ?)", (form, json.dumps(empty)))
        database.commit()
