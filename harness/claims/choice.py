"""Choose each declared result's claim, or refuse and quote the candidates."""

from __future__ import annotations

import json
import math
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

from harness.claims.candidates import FOREIGN, UNNAMED, Candidate, by_key, by_label, by_pattern, pattern_for
from harness.claims.claim import Claim, LeftOut, Unread
from harness.claims.labels import MetricIndex, Wanted
from harness.claims.reader import Claims
from harness.claims.values import count_of, within_rounding
from harness.declaration.metric import MetricOptions
from harness.errors import ReadError
from harness.records.key import Key
from harness.text import nearest, one_line, some

if TYPE_CHECKING:
    from harness.declaration.experiment import Experiment

QUOTED = 6
_MOST_SUGGESTIONS = 10  # each costs another walk of the output
_ANY_PATTERN = "declare a `pattern` with the groups `value` and `n`"


class Chosen(dict[Key, Claim | Unread]):
    """Each result's claim. An `Unread` under a metric's bare name says why one with `by` has no results."""

    def __init__(self) -> None:
        self.left_out: dict[str, LeftOut] = {}  # for a metric with `by`, the values that are in none of its results


def choose(claims: Claims, name: str, options: MetricOptions, split: str | None) -> Chosen:
    """Return the results of one metric. `split` is the evaluated split."""
    return choose_many(claims, {name: options}, split)


def choose_all(experiment: Experiment, output: Claims, files: Mapping[str, Path]) -> Chosen:
    """Return every declared result, in the declared order. `files` are those that `results` matched, by name."""
    split, metrics = experiment.evaluated if experiment.data else experiment.split, experiment.metrics
    printed = {name: options for name, options in metrics.items() if options.pattern or not experiment.results}
    written = {name: options for name, options in metrics.items() if name not in printed}
    parts = [choose_many(output, printed, split), choose_many(Claims.of_files(files), written, split)]
    chosen, order = Chosen(), {name: place for place, name in enumerate(metrics)}
    chosen.update(sorted([*parts[0].items(), *parts[1].items()], key=lambda entry: order[entry[0].metric]))
    chosen.left_out = parts[0].left_out | parts[1].left_out
    return chosen


def choose_many(claims: Claims, metrics: Mapping[str, MetricOptions], split: str | None) -> Chosen:
    """Return the results of several metrics, from one walk of the claims."""
    chosen, read = Chosen(), cache(lambda: _Chooser(claims, metrics, split))
    for name, options in metrics.items():
        try:
            read().add_results(name, options, chosen)
        except ReadError as error:
            chosen[Key(name)] = Unread(f"{name} could not be read: {error.message}", error.help)
    return chosen


def wanted_split(name: str, split: str | None) -> str:
    """Return the split that a metric is about: its name's, or else the evaluated one. Empty for any held-out rows."""
    return Wanted.of(name, split).split or ""


class _Chooser:
    def __init__(self, claims: Claims, metrics: Mapping[str, MetricOptions], split: str | None) -> None:
        self._claims, self._suggestions = claims, 0
        self._wanted = {name: Wanted.of(name, split, options.by) for name, options in metrics.items()}
        # In plain text `n_key` is a printed name, which is looked for as a metric is. Elsewhere it is a path.
        self._documents = {} if claims.text else {document.name: document for document in claims.documents}
        has_text = claims.text or any(document.text for document in self._documents.values())
        n_keys = {(options.n_key, tuple(options.by)) for options in metrics.values() if options.n_key and has_text}
        self._counts = {(n_key, by): Wanted.of(n_key, split, dict.fromkeys(by)) for n_key, by in n_keys}
        self._search = MetricIndex([*self._wanted.values(), *self._counts.values()], split)
        self._labelled = by_label(claims, self._search)

    def add_results(self, name: str, options: MetricOptions, chosen: Chosen) -> None:
        wanted, last = self._wanted[name], options.take == "last"
        candidates = self._candidates(wanted, options)
        rows: Mapping[Key, Sequence[Candidate] | Unread] = {Key(name): candidates}
        if wanted.by:
            from harness.claims.dimensions import ResultTable

            table = ResultTable(wanted, candidates)
            candidates, rows = table.candidates, table.rows
            chosen.left_out |= table.left_out
        if not any(each.rank for each in candidates):
            chosen[Key(name)] = self._missing(wanted, options, [each.claim for each in candidates[-QUOTED:]])
            return
        count = self._counts.get((options.n_key or "", tuple(options.by)))
        counts = self._counts_by_result(count, list(rows), last) if count else {}
        for key, own in rows.items():
            result = own if isinstance(own, Unread) else self._one(key, own, last)
            if count and isinstance(result, Claim):
                result = _with_count(key, result, count.name, counts)
            chosen[key] = result

    def _candidates(self, wanted: Wanted, options: MetricOptions) -> list[Candidate]:
        if self._claims.text:
            pattern = options.pattern
            return by_pattern(self._claims.text, pattern, wanted, self._search) if pattern else self._labelled[wanted]
        found = list(by_key(self._claims, options.key, wanted, self._search)) if options.key else self._labelled[wanted]
        return [self._with_n_key(each, options.n_key) for each in found] if options.n_key else found

    def _with_n_key(self, found: Candidate, n_key: str) -> Candidate:
        document = self._documents[found.claim.place.file]
        if document.text:
            return found
        return replace(found, claim=replace(found.claim, n=document.count_for(n_key, found.claim)))

    def _one(self, name: str, candidates: Sequence[Candidate], last: bool) -> Claim | Unread:
        """Return the one result among the candidates of the highest rank."""
        best = max(each.rank for each in candidates)
        top = [each for each in candidates if each.rank == best][-1 if last else 0 :]
        rivals = [each.claim for each in top]
        claim = max(reversed(rivals), key=lambda each: (each.digits, each.n is not None))
        counts = {each.n for each in rivals} - {None}
        if len(counts) > 1 or not all(_agree(claim, other) for other in rivals):
            return self._ambiguous(name, top)
        if claim.doubt:
            message = f"{name} cannot be read with certainty: {claim.text} {claim.doubt}"
            return Unread(message, "write it as one plain number", str(claim.place), declare=self._remedy(claim))
        if not math.isfinite(claim.value):
            help = "look for an empty set of rows, a division by zero or a missing value"
            return Unread(f"{name} is {claim.text}, which is not a finite number", help, str(claim.place))
        # `Accuracy: 0.9561` above a report that gives 0.96 on 114 rows is one result, printed twice.
        alike = (each.claim for each in candidates if each.rank >= min(best, UNNAMED))
        counts = counts or {other.n for other in alike if _agree(claim, other)} - {None}
        n = counts.pop() if len(counts) == 1 else None
        split = claim.split if top[rivals.index(claim)].split == claim.split else None  # a `key` or a name overrules it
        is_foreign = best == FOREIGN and not claim.loose_split
        split = None if best == FOREIGN and not is_foreign else split
        earlier = tuple(each.claim for each in candidates[: candidates.index(top[rivals.index(claim)])] if each.rank)
        return replace(claim, n=n, split=split, other_split=is_foreign, earlier=earlier)

    def _ambiguous(self, name: str, top: Sequence[Candidate]) -> Unread:
        rivals = tuple(each.claim for each in top)
        distinct = list({(claim.text, claim.n): claim for claim in rivals}.values())[-QUOTED:]
        same_value = len({claim.text for claim in distinct}) == 1
        shown = [f"{claim.text} (n={claim.n})" if same_value else claim.text for claim in distinct]
        ways = ["declare `take: last` if the last is the result", self._remedy(rivals[-1])]
        splits = [claim.split for claim in distinct if claim.split not in (None, "train")]
        if top[0].wanted.split is None and splits:
            ways.insert(0, f"declare `split: {splits[-1]}`")
        ways.append("declare `by`, with all that tells them apart, if each is a result")
        return Unread(
            f"{name} has several different values: {some(shown, QUOTED)}",
            "report it once, or give the others names of their own",
            notes=[str(claim.place) for claim in distinct],
            declare=", or ".join(filter(None, ways)),
            rivals=() if top[0].rank == FOREIGN else rivals,
        )

    def _counts_by_result(self, count: Wanted, keys: list[Key], last: bool) -> dict[frozenset[str], Claim | Unread]:
        """Return the n that `n_key` names, on lines of their own. One that names its result serves only that."""
        values = {value for key in keys for value in key.by.values()}
        groups = defaultdict(list)
        for each in self._labelled[count]:
            if each.rank:
                groups[frozenset([*each.by.values(), *values.intersection(each.names)])].append(each)
        return {group: self._one(count.name, own, last) for group, own in groups.items()}

    def _remedy(self, claim: Claim) -> str:
        """Return the option that would single this claim out."""
        if self._claims.text is None:
            return f"declare `key: {json.dumps(claim.place.key, ensure_ascii=False)}`" if claim.place.key else ""
        self._suggestions += 1
        pattern = pattern_for(claim, self._claims.text) if self._suggestions <= _MOST_SUGGESTIONS else None
        return f"declare `pattern: '{pattern}'`" if pattern else _ANY_PATTERN

    def _missing(self, wanted: Wanted, options: MetricOptions, relatives: Sequence[Claim]) -> Unread:
        """Say why nothing was read, when there are at most claims about the metric's relatives."""
        name, text = wanted.name, self._claims.text
        notes = list(dict.fromkeys(str(claim.place) for claim in relatives))
        if text is None:
            return self._missing_from_files(name, options.key, notes, self._remedy(relatives[-1]) if relatives else "")
        hits = deque(wanted.hint.finditer(text.text), QUOTED)
        naming = list(dict.fromkeys(str(text.line_at(hit.start(), None, before=60)[1]) for hit in hits))
        last_lines = text.text[-2000:].strip().splitlines()
        ending = [f"the output ends: {one_line(last_lines[-1])}" if last_lines else "the command printed nothing"]
        if options.pattern:
            message = f"the `pattern` of {name} matches nothing in the output"
            return Unread(message, f"print a line that matches {options.pattern}", notes=naming or ending)
        fields = "".join(f"{dimension}={dimension.upper()} " for dimension in wanted.by)
        help = f"print a line such as `{fields}{name}=VALUE n=COUNT`"
        if relatives:
            message = f"no value for {name} itself was found in the output, only for something related"
            declare = f"if one of these is meant, declare it under the name it has, or {self._remedy(relatives[-1])}"
            return Unread(message, help, notes=notes, declare=declare)
        if naming:
            declare = f"if one of these lines has it, {_ANY_PATTERN}"
            return Unread(f"no value for {name} could be read from the output", help, notes=naming, declare=declare)
        return Unread(f"no value for {name} was found in the output", help, notes=ending)

    def _missing_from_files(self, name: str, key: str | None, notes: list[str], remedy: str) -> Unread:
        files = some(self._documents, 3)
        keys = list(dict.fromkeys(path for document in self._documents.values() for path in document.paths()))
        notes = notes or [f"it has: {some(keys, 20) or 'no keys'}"]
        if key:
            message = f"{files} has no number at `{key}`, the `key` of {name}"
            return Unread(message, "write it there", notes=notes, declare=nearest(key, keys))
        declare = remedy or "if it is there under another name, declare that name, or its `key`"
        return Unread(f"no value for {name} was found in {files}", f"write `{name}` and `n` there", "", notes, declare)


def _agree(a: Claim, b: Claim) -> bool:
    """Return whether two claims are one value, perhaps rounded differently."""
    if a.text == b.text or a.value == b.value:
        return True
    digits = min(a.digits, b.digits)
    # Python prints an exact 0.8 with one digit, so that is no rounding of 0.81.
    return digits >= 2 and a.digits != b.digits and within_rounding(a.value, b.value, digits)


def _with_count(key: Key, claim: Claim, name: str, counts: Mapping[frozenset[str], Claim | Unread]) -> Claim | Unread:
    values = list(key.by.values())
    subsets = (frozenset(part) for size in range(len(values), -1, -1) for part in combinations(values, size))
    count = next((counts[subset] for subset in subsets if subset in counts), None)
    if isinstance(count, Unread):
        return replace(count, message=f"{key} has no certain n, because {count.message}", rivals=())
    if count is None or count.other_split:
        help = f"print the number of rows scored, as in `{name}=COUNT`"
        return Unread(f"{key} has no n: `{name}`, which `n_key` names, was not found", help, str(claim.place))
    n = count_of(repr(count.value))
    if n is None:
        return Unread(f"{key} has no n: `{name}` is not a count", f"print `{name}` as a whole number", str(count.place))
    return replace(claim, n=n)
