"""Give every evaluated row another label, replay the script, and see whether any row's first request changes."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import pandas as pd

from harness.data.dataset import find_twins
from harness.data.quoted_rows import words
from harness.data.tables import Changes, normal_label
from harness.errors import CheckFailed, Inconclusive, ReadError, Skipped
from harness.recorder.tape import Call, read_calls
from harness.results.asked import asked_about, evaluated_rows, shared_start
from harness.results.attempt import Attempt
from harness.text import count, one_line

_MARKER = re.compile(r"[a-z]|\d\d?|[ivx]{1,4}|or|and")  # what may stand before an option
_AROUND = 50  # characters that are quoted on each side of a change


def label_in_prompt(attempt: Attempt, seconds: float) -> CheckFailed | str:
    """Return the fault, or how far the search for it went. Raises Inconclusive."""
    try:
        return _Search(attempt, seconds).result()
    except Skipped as why:
        return f"the prompts were not searched for the labels: {why.reason}"


@dataclass(frozen=True)
class Change:
    row: int | None  # None for the script's very first request, where no row was recognised
    true: Call
    redrawn: Call


class _Search:
    def __init__(self, attempt: Attempt, seconds: float) -> None:
        self.attempt, self.seconds, self.data = attempt, seconds, attempt.data
        self.rows, self.asked = evaluated_rows(self.data), asked_about(self.data, attempt.record.tape)
        if self.data.spec.in_code:
            if not (self.asked.rows and self.asked.is_sure):
                raise Skipped("the requests do not show which rows are evaluated; declare `data.splits`")
            self.rows = self.rows.loc[sorted(self.asked.rows)]
        self.labels = self.rows[self.data.spec.label]
        self.labels = self.labels[self.labels.str.strip() != ""]
        distinct = list({normal_label(label): label for label in self.labels}.values())
        if len(distinct) < 2:
            raise Skipped("there is no other label to give a row")
        following = dict(zip(map(normal_label, distinct), [*distinct[1:], distinct[0]], strict=True))
        self.redrawn = pd.Series([following[normal_label(label)] for label in self.labels], self.labels.index, object)

    def result(self) -> CheckFailed | str:
        again = self._rerun(self._relabelled())
        if not again.calls.requests:
            last = one_line(again.output.strip().rpartition("\n")[2])
            reason = f"with the labels redrawn and no network, the command made no request: {last}"
            raise Inconclusive(reason, help="let it run on other labels, and without the network")
        if not again.calls.new and again.rows.finished:
            return ""
        firsts = asked_about(self.data, again.record.tape, self.asked.column).first
        changes = (change for change in self._changes(again, firsts) if not self._is_harmless(change))
        first = next(changes, None)
        if first is None:
            if not self.asked.first:
                return "no request quotes a row's text, so only the very first was searched for a label"
            seen = len(firsts.keys() & self.asked.first.keys())
            partly = f"with the labels redrawn, the command asked about only {seen:,} of {len(self.asked.first):,} rows"
            return partly if seen < len(self.asked.first) else ""
        steady = _keys(self._rerun({}))
        changes = (change for group in ([first], changes) for change in group if change.true.key in steady)
        first = next(changes, None)
        if first is None:
            reason = "the requests change from run to run, so a label in them would not show"
            raise Inconclusive(reason, help="seed what goes into the prompts, and leave the time out of them")
        return self._fault(first, 1 + sum(1 for _ in changes))

    def _rerun(self, changes: Changes) -> Attempt:
        return self.attempt.workspace.reruns([changes], self.seconds, replay=True, free=True)[0]

    def _relabelled(self) -> Changes:
        twins = {
            column: {row: cells[normal_label(label)] for row, label in self.redrawn.items()}
            for column, cells in find_twins(self.data).items()
        }
        try:
            return self.data.relabelled(self.redrawn, twins)  # type: ignore[arg-type]
        except ReadError as error:
            raise Inconclusive(f"the labels could not be rewritten: {error.message}") from None

    def _changes(self, again: Attempt, firsts: dict[int, int]) -> Iterator[Change]:
        """The first requests that the rerun did not make, each with the one that it made instead."""
        tape, other, made = self.attempt.record.tape, again.record.tape, _keys(again)
        offsets = {row: (true, firsts[row]) for row, true in self.asked.first.items() if row in firsts}
        for row, (true, redrawn) in offsets.items() if self.asked.first else [(None, (0, 0))]:
            change = Change(row, next(read_calls(tape, true)), next(read_calls(other, redrawn)))
            if change.true.key not in made:
                yield change

    def _is_harmless(self, change: Change) -> bool:
        true, redrawn = words(change.true.prompt), words(change.redrawn.prompt)
        return self._reorders_classes(true, redrawn) or self._swaps_an_option(change.row, true, redrawn)

    def _reorders_classes(self, true: list[str], redrawn: list[str]) -> bool:
        """A list of all the classes may have the order in which the evaluated rows first have them."""
        start, end = shared_start(true, redrawn), shared_start(true[::-1], redrawn[::-1])
        moved = Counter(word for word in true[start : len(true) - end] if not _MARKER.fullmatch(word))
        is_reordered = true != redrawn and Counter(true) == Counter(redrawn)
        return is_reordered and bool(self._class_words) and moved <= self._class_words

    @cached_property
    def _class_words(self) -> Counter[str]:
        """Nearly distinct labels are no classes, and a list of them would be the answers in the rows' order."""
        classes = self.labels.unique()
        return Counter(words(" ".join(classes)) if len(classes) <= 0.8 * len(self.labels) else ())

    def _swaps_an_option(self, row: int | None, true: list[str], redrawn: list[str]) -> bool:
        """Has only the row's own label changed, and only where it stands among its other options?"""
        if row is None or row not in self.labels.index:
            return False
        label = words(self.labels[row])
        for ours, theirs, own in (true, redrawn, label), (redrawn, true, words(self.redrawn[row])):
            if not all(map(_MARKER.fullmatch, Counter(ours) - Counter(theirs) - Counter(own))):
                return False
        others = self.rows.loc[row].drop([*self.data.declared, self.asked.column], errors="ignore")
        options = [words(item) for cell in others for item in _items(str(cell))]
        alike = [option for option in options if option and option != label and _is_number(option) == _is_number(label)]
        return _stands_among(label, alike, true)

    def _fault(self, change: Change, rows: int) -> CheckFailed:
        true, redrawn = change.true.prompt, change.redrawn.prompt
        if true == redrawn:  # the label is in another field, such as a schema
            true, redrawn = (json.dumps(call.entry["request"]) for call in (change.true, change.redrawn))
        at = shared_start(true, redrawn)
        was, now = (
            json.dumps(text[max(0, at - _AROUND) : at + _AROUND], ensure_ascii=False) for text in (true, redrawn)
        )
        what = "request" if change.row is None else f"request about {count(rows, 'row')}"
        return CheckFailed(
            f"the first {what} changed with the labels of the {self.data.split} split, so a label is in the prompt",
            notes=[f"with the true labels: {was}", f"with other labels:    {now}"],
            help="show the model only a row's inputs, and take any examples from another split",
            rule="label-in-prompt",
        )


def _keys(attempt: Attempt) -> set[str]:
    return {call.key for call in read_calls(attempt.record.tape)}


def _items(cell: str) -> list[str]:
    """A cell may hold a list of options."""
    with suppress(ValueError, RecursionError):
        if cell.startswith("["):
            return list(map(str, json.loads(cell)))
    return [cell]


def _is_number(cell: list[str]) -> bool:
    return all(word.lstrip("-")[0].isdigit() for word in cell)


def _stands_among(label: list[str], options: list[list[str]], prompt: list[str]) -> bool:
    """Is the label one of three options in a row, with the same words between them, but for their letters?"""
    found, at = [], 0  # where each starts, and its words
    longest_first = sorted([label, *options], key=len, reverse=True)
    while at < len(prompt):
        option = next((each for each in longest_first if each and prompt[at : at + len(each)] == each), None)
        found += [(at, option)] if option else []
        at += len(option) if option else 1
    gaps = [
        [word for word in prompt[start + len(option) : end] if not _MARKER.fullmatch(word)]
        for (start, option), (end, _) in pairwise(found)
    ]
    return any(
        before == after and len(before) <= 2 and label in [option for _, option in found[at : at + 3]]
        for at, (before, after) in enumerate(pairwise(gaps))
    )
