"""Give every evaluated row another label, replay the script, and see whether any row's first request changes."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby, pairwise

from harness.data.quoted_rows import words
from harness.data.tables import Changes, normal_label, normal_labels
from harness.errors import CheckFailed, Inconclusive, Skipped
from harness.recorder.tape import Call, read_calls
from harness.results.asked import asked_about, shared_start
from harness.results.attempt import Attempt
from harness.text import count, one_line

_MARKER = re.compile(r"[a-z]|\d\d?|[ivx]{1,4}|or|and")  # what may stand before an option
_AROUND = 50  # characters that are quoted on each side of a change


@dataclass(frozen=True)
class Change:
    row: int | None  # None for the script's very first request, where no row was recognised
    true: Call
    redrawn: Call


class LabelSearch:
    def __init__(self, attempt: Attempt, seconds: float) -> None:
        self.attempt, self.seconds, self.data = attempt, seconds, attempt.data
        self.rows, self.asked = self.data.evaluated, asked_about(self.data, attempt.record.tape)
        if self.data.spec.in_code:
            if not (self.asked.rows and self.asked.is_sure):
                raise Skipped("the requests do not show which rows are evaluated; declare `data.splits`")
            self.rows = self.rows.loc[sorted(self.asked.rows)]
        labels = self.rows[self.data.spec.label]
        self.labels = labels[labels.str.strip() != ""]
        distinct = list({normal_label(label): label for label in self.labels}.values())
        if len(distinct) < 2:
            raise Skipped("there is no other label to give a row")
        following = dict(zip(map(normal_label, distinct), [*distinct[1:], distinct[0]], strict=True))
        self.redrawn = normal_labels(self.labels).map(following)

    def result(self) -> CheckFailed | str:
        """Return the fault, or how far the search for it went. Raises Inconclusive."""
        again = self._rerun(self.data.relabelled(self.redrawn))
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
        changes = (change for change in chain([first], changes) if change.true.key in steady)
        first = next(changes, None)
        if first is None:
            reason = "the requests change from run to run, so a label in them would not show"
            raise Inconclusive(reason, help="seed what goes into the prompts, and leave the time out of them")
        return self._fault(first, 1 + sum(1 for _ in changes))

    def _rerun(self, changes: Changes) -> Attempt:
        return self.attempt.workspace.reruns([changes], self.seconds, replay=True, free=True)[0]

    def _changes(self, again: Attempt, firsts: dict[int, int]) -> Iterator[Change]:
        """Yield the first requests that the rerun did not make, each with the one that it made instead."""
        tape, other, made = self.attempt.record.tape, again.record.tape, _keys(again)
        offsets = {row: (true, firsts[row]) for row, true in self.asked.first.items() if row in firsts}
        for row, (true, redrawn) in offsets.items() if self.asked.first else [(None, (0, 0))]:
            change = Change(row, next(read_calls(tape, true)), next(read_calls(other, redrawn)))
            if change.true.key not in made:
                yield change

    def _is_harmless(self, change: Change) -> bool:
        true, redrawn = words(change.true.prompt), words(change.redrawn.prompt)
        if true == redrawn:
            return False
        start, end = shared_start(true, redrawn), len(true) - shared_start(true[::-1], redrawn[::-1])
        # A list of all the classes may have the order in which the evaluated rows first have them.
        moved = Counter(word for word in true[start:end] if not _MARKER.fullmatch(word))
        if self._class_words and moved <= self._class_words and Counter(true) == Counter(redrawn):
            return True
        return any(first <= start and end <= last for first, last in self._lists_of_options(change.row, true))

    @cached_property
    def _class_words(self) -> Counter[str]:
        """Nearly distinct labels are no classes, and a list of them would be the answers in the rows' order."""
        classes = self.labels.unique()
        return Counter(words(" ".join(classes)) if len(classes) <= 0.8 * len(self.labels) else ())

    def _lists_of_options(self, row: int | None, prompt: list[str]) -> Iterator[tuple[int, int]]:
        """Yield where the row's label stands among other cells of that row which are, as it is, numbers or not."""
        if row is None or row not in self.labels.index:
            return
        label = words(self.labels[row])
        others = self.rows.loc[row].drop([*self.data.declared, self.asked.column], errors="ignore")
        options = [words(item) for cell in others for item in _items(str(cell))]
        alike = [option for option in options if option and _is_number(option) == _is_number(label)]
        for listed in _lists([label, *alike], prompt):
            if len(listed) >= 3 and [prompt[start:end] for start, end in listed].count(label) == 1:
                yield listed[0][0], listed[-1][1]

    def _fault(self, change: Change, rows: int) -> CheckFailed:
        true, redrawn = change.true.prompt, change.redrawn.prompt
        if true == redrawn:  # the label is in another field, such as a schema
            true, redrawn = (json.dumps(call.entry["request"]) for call in (change.true, change.redrawn))
        at = shared_start(true, redrawn)
        around = slice(max(0, at - _AROUND), at + _AROUND)
        was, now = (json.dumps(text[around], ensure_ascii=False) for text in (true, redrawn))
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


def _lists(options: list[list[str]], prompt: list[str]) -> Iterator[list[tuple[int, int]]]:
    """Yield the places of options that follow each other with the same few words between, but for their letters."""
    places, at = [], 0
    longest_first = sorted(filter(None, options), key=len, reverse=True)
    while at < len(prompt):
        size = next((len(option) for option in longest_first if prompt[at : at + len(option)] == option), 0)
        places += [(at, at + size)] if size else []
        at += size or 1

    def between(pair: tuple[tuple[int, int], tuple[int, int]]) -> list[str]:
        return [word for word in prompt[pair[0][1] : pair[1][0]] if not _MARKER.fullmatch(word)]

    for gap, group in groupby(pairwise(places), between):
        pairs = list(group)
        if len(gap) <= 2:
            yield [pairs[0][0], *(second for _, second in pairs)]
