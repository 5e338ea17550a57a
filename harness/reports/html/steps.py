"""What a step opens to show: all that the agent said, sent and was told, from the run's folder."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from harness.errors import HarnessError
from harness.records.attempt_record import records_in
from harness.records.receipt import Receipt
from harness.records.store import Store
from harness.reports.view.on_disk import redactor
from harness.text import cut

PART_LIMIT = 20_000  # characters of one command, reply, edit or output
EXPERIMENT_LIMIT = 1_000_000  # and of all those of one experiment


class Part(NamedTuple):
    title: str
    text: str


class StepTexts:
    """Those of one experiment's runs, which share one allowance."""

    def __init__(self, store: Store) -> None:
        self._store, self._redact, self._left = store, redactor(store).everything, EXPERIMENT_LIMIT

    def of(self, run: Receipt) -> dict[int, list[Part]]:
        """By the number of the step."""
        found = {number: [*self._fitted(parts)] for number, parts in self._transcribed(run)}
        attempts = {step.number: step.attempt for step in run.steps} or {1: run.attempts}
        for number, attempt in attempts.items():
            if attempt and number not in found:  # the harness made it, so it is in no transcript
                found[number] = [*self._fitted(self._of_attempt(run, attempt))]
        return found

    def _fitted(self, parts: list[Part]) -> Iterator[Part]:
        for title, text in parts:
            if self._left <= 0:
                yield Part("left out", "The page has no room for more of this experiment. The run's folder has it all.")
                return
            shown = cut(self._redact(text), PART_LIMIT)
            self._left -= len(shown)
            yield Part(title, shown)

    def _transcribed(self, run: Receipt) -> Iterator[tuple[int, list[Part]]]:
        parts: list[Part] = []
        for entry in self._entries(run):
            parts += [Part("the agent said", str(entry["said"]))] if entry.get("said") else []
            if isinstance(number := entry.get("step"), int):
                sent = entry.get("arguments", {})
                for name, value in sent.items() if isinstance(sent, dict) else [("arguments", sent)]:
                    parts.append(Part(name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)))
                parts.append(Part("output", str(entry.get("text") or entry.get("result") or "")))
                yield number, [part for part in parts if part.text or part.title == "new"]
                parts = []

    def _entries(self, run: Receipt) -> Iterator[dict[str, Any]]:
        """A fresh clone has no transcript, and a kill may have cut its last line short."""
        with suppress(OSError), open(self._store.folder(run.id) / "transcript.jsonl", "rb") as file:
            for line in file:
                with suppress(ValueError, RecursionError):
                    if isinstance(entry := json.loads(line), dict):
                        yield entry

    def _of_attempt(self, run: Receipt, attempt: int) -> list[Part]:
        parts = [Part("command", run.command)] if attempt == run.attempts else []
        with suppress(OSError, ValueError, HarnessError):
            records = records_in(self._store.folder(run.id) / f"attempt-{attempt}", run.declaration.get("seeds", []))
            parts += [Part("output" + ("" if r.seed is None else f", seed {r.seed}"), r.output) for r in records]
        return parts
