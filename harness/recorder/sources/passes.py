"""The books of a network's steps. A pass is the steps that one line takes with the same weights, through some rows.

Passes are kept in memory and written as the process ends. So only those are written that a result can rest on.
"""

from __future__ import annotations

import copy
import itertools
import time
from collections import Counter, defaultdict, deque

import numpy as np

from ..runtime.journal import journal
from . import loaders, measures, weights
from .digests import key_of
from .predictions import renames
from .tables import vector, written
from .tensors import MOST_CELLS, WIDEST, catch_up, lock
from .weights import joined

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from .measures import Term
    from .weights import Network, Rows

# Of each line's passes, the latest are kept, and fewer of those with their predictions. So are the best.
_LATEST, _LATEST_IN_FULL = 100, 3
_MOST_ROW_SETS = 12  # of one line's earlier passes: rows that are drawn at random are others each time
_MOST_STEPS, _MOST_PARTS = 200_000, 12
_MONTE_CARLO = 3  # draws for one batch

lines: dict[object, Line] = {}
_recent: deque[Pass] = deque(maxlen=4)
_champions: dict[object, tuple[float, str]] = {}  # the value and the weights that lead each contest
_draws: Counter[tuple[str, str]] = Counter()  # how often each batch went through the same weights with dropout on
_serial = itertools.count()


class Line:
    """A place in the script, with the calls that led there, that calls a network."""

    def __init__(self, site: dict[str, Any]) -> None:
        self.site, self.trains = site, False
        self.masks = False  # only some rows of its steps are scored, as a graph's nodes are
        self.open: dict[Network, Pass] = {}
        self.closed: list[Summary] = []
        self.last_epoch: Pass | None = None  # of a training, no earlier one is kept
        self.row_sets: dict[str, dict[str, Any]] = {}

    def close(self, network: Network) -> None:
        ended = self.open.pop(network)
        ended.latest.owner = None
        if ended.trains and not ended.is_cited:
            self.last_epoch = ended
            return
        self.closed += ended.summaries()
        kept = {key for _, key in _champions.values()}
        latest = list(dict.fromkeys(each.serial for each in reversed(self.closed)))
        recent = set(latest[:_LATEST])
        self.closed = [each for each in self.closed if each.serial in recent or each.weights in kept or each.is_cited]
        for each in self.closed:
            if each.is_whole and not (each.serial in latest[:_LATEST_IN_FULL] or each.weights in kept):
                each.drop_predictions(self.row_sets)


class Step:
    """One call of a network. It `follows` another if it was given that one's output, as a head is an encoder's."""

    def __init__(self, line: Line, network: Network, follows: Step | None) -> None:
        self.line, self.follows, self.at = line, follows, time.monotonic_ns()
        self.networks: list[Network] = [*(follows.networks if follows else ()), network]
        self.context: object = None  # differs between two steps if the script did more between them than loop
        self.noise: str = follows.noise if follows else ""  # "dropout" or "batch norm", if that was in training mode
        self.used: set[int] | None = None  # the ids of the parameters that it went through
        self.per_row = 1  # how many targets each row has, as a sequence's tokens are
        self.source = ""  # the name of an input whose cells cannot be read
        self.rows: Rows
        self.batch: loaders.Batch | None = None
        self.owner: Pass | None = None
        self.outputs: Any = None  # if there are few for each row
        self.taught: Any = None  # which rows had a gradient
        self.in_losses: list[Any] = follows.in_losses if follows else []  # the rows of each, or None for all
        self.truth: Any = None
        self.calls: Counter[object] = Counter()

    def arrive(self, same_input: Step | None, count: int, cells: Any, outputs: Any, *at_hand: Any) -> None:
        earlier, going_on = self.follows or same_input, self.line.open.get(self.networks[-1])
        self.batch = None if earlier else loaders.take(count, cells)
        latest = going_on.latest if going_on and not earlier and not self.line.trains else None
        if latest and loaders.is_latest(latest.batch) and self.batch in (None, latest.batch):
            earlier = latest if latest.rows.count == count else None  # another view of the same batch
        if earlier:
            self.rows, self.batch = earlier.rows, earlier.batch
        else:
            # A script may fill one tensor again and again, but a loader makes a new one for each batch.
            self.rows = weights.Rows(count, cells if cells is None or self.batch else cells.copy())
            if self.batch and self.batch.indices is not None and self.batch.has(count):
                self.rows.source, self.rows.indices = self.batch.iteration.source, self.batch.indices
            elif self.source:
                self.rows.source, self.rows.indices = self.source, np.arange(count)
            self.rows.are_known = cells is not None or self.rows.indices is not None
        columns = [each for each in self.batch.arrays[1:] if each.size == len(each) == count] if self.batch else []
        self.truth = columns[0].reshape(count) if columns else None
        if self.follows and self.follows.owner:
            self.follows.owner.feeds_another = True
        self.follows, line, network = None, self.line, self.networks[-1]
        if network in line.open and not line.open[network].goes_on_with(self):
            line.close(network)
        for other in [each for each in line.open if each.module() is None and each is not network]:
            line.close(other)
        self.owner = line.open.get(network) or line.open.setdefault(network, Pass(self, at_hand))
        self.owner.add(self, outputs)
        if not _recent or _recent[-1] is not self.owner:
            if self.owner in _recent:
                _recent.remove(self.owner)
            _recent.append(self.owner)

    def on_learned(self, lesson: weights.Lesson) -> None:
        if self.owner:
            self.owner.learned[lesson] = lesson.count
            self.owner.trains = True


class _Turn:
    """What a pass keeps of a step."""

    def __init__(self, step: Step, keeps_cells: bool) -> None:
        self.rows, self.context, self.at, self.outputs = step.rows, step.context, step.at, step.outputs
        is_lesson = step.line.trains and step.rows.indices is not None  # whose rows are known by their indices
        if is_lesson or not keeps_cells:
            self.rows = copy.copy(step.rows)
            self.rows.cells = None
            if not is_lesson:
                self.rows.digests = step.rows.digests


class Pass:
    def __init__(self, first: Step, at_hand: tuple[Any, ...]) -> None:
        self.serial, self.line, self.networks, self.latest = next(_serial), first.line, first.networks, first
        self.first_batch, self.iteration = first.batch, first.batch.iteration if first.batch else None
        self.trains, self.feeds_another, self.is_cited = first.line.trains, False, False
        self.weights, self.noise = self._weights(), ""
        self.learned = {lesson: count for each in self.networks for lesson, count in each.learned().items()}
        self.histories = [history for each in self.networks for history in each.histories.values()]
        used = first.used or ()
        self.used = [history for at, history in self.networks[-1].histories.items() if at in used]
        self.at_hand = [] if first.batch else [each.copy() for each in at_hand if each.size == len(each)][:5]
        self.turns: list[_Turn] = []
        self.count = self.cells = 0
        self.seen: set[int] = set()
        # The terms of each score: by a call's line, or by what the outputs were set against.
        self.terms: dict[tuple[Any, ...], list[Term]] = defaultdict(list)
        self.sites: dict[tuple[Any, ...], dict[str, Any]] = {}
        self.calls: set[object] = set()
        self._beside = () if first.batch else at_hand

    def _weights(self) -> str:
        return "".join(each.key + "+" * bool(each.updates) for each in self.networks)

    def goes_on_with(self, step: Step) -> bool:
        if (step.batch.iteration if step.batch else None) is not self.iteration or len(self.turns) >= _MOST_STEPS:
            return False
        if step.batch and step.batch is self.first_batch and len(self.turns) > 1:
            return False
        if self.trains:  # without a loader, an epoch is over when a row comes again
            return bool(self.iteration) or int(step.rows.digests[0]) not in self.seen
        starts_again = not self.iteration and step.rows.key == self.turns[0].rows.key != self.turns[-1].rows.key
        return step.networks == self.networks and self._weights() == self.weights and not starts_again

    def add(self, step: Step, outputs: Any) -> None:
        rows, self.latest, self.noise = step.rows, step, self.noise or step.noise
        if self.feeds_another or outputs is None or len(outputs) != rows.count:
            outputs = None
        if step.noise and not self.trains:
            copies = np.unique(rows.digests, return_counts=True)[1]  # a batch may hold all its draws
            _draws[self.weights, rows.key] += copies[0] if (copies == copies[0]).all() else 1
        if not self.iteration:
            self.seen.update(rows.digests.tolist() if self.trains or not self.turns else ())
        self.cells += rows.count * (rows.cells.shape[1] if rows.cells is not None else 1)
        if outputs is not None and outputs.ndim <= 2 and outputs[0].size <= WIDEST:
            fits = (self.count + rows.count) * outputs[0].size <= MOST_CELLS
            step.outputs = outputs.copy() if fits else measures.guesses(outputs).copy()
        last = self.turns[-1].rows if self.turns else None
        is_repeat = last is rows or (last and not self.iteration and rows.count > 1 and last.key == rows.key)
        if is_repeat:  # as in Monte Carlo dropout
            self.turns[-1].outputs, self.turns[-1].at = step.outputs, step.at
            return
        self.turns.append(_Turn(step, self.cells <= MOST_CELLS))
        self.count += rows.count
        beside, self._beside = step.batch.arrays if step.batch else self._beside, ()
        for place, labels in enumerate(beside) if outputs is not None and not self.trains else ():
            if len(labels) == rows.count:
                for name, taken_for, term in measures.against(outputs, labels):
                    self.keep((name, taken_for, place), term, range(len(self.turns) - 1, len(self.turns)))

    def keep(self, key: tuple[Any, ...], term: Term, steps: range) -> None:
        term.steps = steps
        if term.predicted is not None and self.count * term.predicted[0].size > MOST_CELLS:
            term.predicted = None
        self.terms[key].append(term)

    def guesses(self) -> Any:
        return joined([measures.guesses(turn.outputs) for turn in self.turns])

    def gives(self, predicted: Any, exactly: bool) -> bool:
        """Are these its guesses? Or else its classes under other names, or its chances of the second of two?"""
        given, own = measures.guesses(predicted), self.guesses()
        if exactly or own is None or own.shape != given.shape:
            return np.array_equal(given, own)
        outputs = joined([turn.outputs for turn in self.turns])
        margins = [outputs[:, 1] - outputs[:, 0], outputs[:, 1]] if np.shape(outputs)[1:] == (2,) else []
        is_varied = (given != given[0]).any()
        return any(measures.follows(given, each) for each in [own, *margins]) or (is_varied and renames(own, given))

    def summaries(self) -> list[Summary]:
        """The whole pass and each set of rows that it may be made of. Of a training, a script prints the last batch."""
        every = range(len(self.turns))
        edges = [] if self.iteration or self.trains else [at for at in every[1:] if self._starts_a_set(at)]
        parts = [range(*ends) for ends in zip([0, *edges], [*edges, len(every)])]  # noqa: B905
        parts = parts if 1 < len(parts) <= _MOST_PARTS else [every[-1:]] * (self.trains and len(every) > 1)
        found = [Summary(self, steps) for steps in [every, *parts]]
        return [each for each in found if each.scores or each.at_hand or each.is_cited]

    def _starts_a_set(self, at: int) -> bool:
        """Batches are many, of one size but for the last, and hold other labels than the one before."""
        before, turn = self.turns[at - 1], self.turns[at]
        if len(self.turns) == 2 or turn.context != before.context or turn.rows.count > before.rows.count:
            return True
        own = [terms for terms in self.terms.values() if len(terms) == len(self.turns) and terms[at].size > 16]
        return any(each[at].truth is not None and np.array_equal(each[at - 1].truth, each[at].truth) for each in own)


class Summary:
    """Some steps of a pass that has ended, as they will be written."""

    def __init__(self, whole: Pass, steps: range) -> None:
        turns = whole.turns[steps.start : steps.stop]
        self.serial, self.is_cited = whole.serial, whole.is_cited and len(turns) == len(whole.turns)
        self.weights, self.is_whole = f"training {whole.serial}" if whole.trains else whole.weights, True
        self.learned, self.first = {each: n for each, n in whole.learned.items() if n}, turns[0].rows.key
        self.sizes = np.cumsum([0, *(turn.rows.count for turn in turns)])
        self.outputs = joined([turn.outputs for turn in turns])
        self.at_hand = whole.at_hand if self.outputs is not None else []
        self.scores = list(self._scores(whole, steps))
        numbered = [turn.rows.numbering() for turn in turns] if whole.iteration or len(turns) == 1 else []
        is_numbered = len({source for source, _ in numbered}) == 1 and numbered[0][0]
        self.rows: dict[str, Any] | None = {
            "digests": np.concatenate([turn.rows.digests for turn in turns]),
            "cells": weights.padded([turn.rows.cells for turn in turns]),
            "source": is_numbered or "",
            "indices": np.concatenate([indices for _, indices in numbered]) if is_numbered else None,
        }
        if not all(turn.rows.are_known for turn in turns):
            self.rows = None
        self.in_any_order = bool(whole.iteration) and not self.is_cited
        remarks = [history.remark for history in whole.histories if history.remark]
        origins = {history.origin for history in whole.histories}
        # Earlier layers may be random on purpose, under a last one that was solved for.
        is_fresh = any(each.origin == "fresh" for each in whole.used[0 if remarks else -1 :])
        self.fields = {
            "site": whole.line.site,
            "at": turns[-1].at,
            "model": "+".join(each.name for each in whole.networks),
            "weights": self.weights,
            "noise": whole.noise,
            "origin": "fresh" if is_fresh else max(origins - {"fresh"}, default="loaded"),
            "loaded": list({each.digest: None for each in whole.histories if each.origin == "loaded"})[-4:],
            "load": remarks[-1] if remarks else None,
        }
        iteration = whole.iteration
        if iteration and iteration.size > iteration.kept == self.sizes[-1] and not whole.trains:
            self.fields["dropped"] = {"site": iteration.site, "size": iteration.size}
        self._compete(whole)

    def _scores(self, whole: Pass, steps: range) -> Iterator[dict[str, Any]]:
        groups = {
            key: [term for term in terms if term.steps.start in steps and term.steps.stop <= steps.stop]
            for key, terms in whole.terms.items()
        }
        inferred = {key: terms for key, terms in groups.items() if key not in whole.sites and len(terms) == len(steps)}
        called = {key: terms for key, terms in groups.items() if key in whole.sites and terms}
        for key in [key for key in called if len(steps) > 1 and called[key][0].steps == steps[-1:]]:
            if any(name == key[0] for name, *_ in inferred):  # which has the last batch alone among its formulas
                del called[key]
        iteration = whole.iteration
        size = iteration.size if iteration and iteration.size > iteration.kept == self.sizes[-1] else 0
        sums = [(key[0], sum(term.total for term in terms)) for key, terms in called.items()]
        totals = {key: sum(term.total for term in terms) for key, terms in inferred.items()}
        others = [key for key in totals if not any(name == key[0] and np.isclose(totals[key], to) for name, to in sums)]
        others = [key for key in others if key[1] != "logits" or (key[0], "probabilities", key[2]) not in inferred]
        for key, terms in [*((key, inferred[key]) for key in others), *called.items()]:
            total = sum(term.total for term in terms)
            if key[0] == "loss" and any(name != "loss" and np.isclose(total, other, 1e-6) for name, other in sums):
                continue  # the network has returned the loss that it computed
            is_doubtful = key in others and len({each[2] for each in others if each[0] == key[0]}) > 1
            truth, predicted = joined([term.truth for term in terms]), joined([term.predicted for term in terms])
            places = self._places(terms, steps)
            if key[0] == "accuracy" and key in called:
                labels = [joined([term.truth for term in each]) for each in inferred.values()]
                own = measures.guesses(self.outputs) if places is not None else None
                own = own if own is None or places is True else own[places]
                truth, predicted = measures.in_order(truth, predicted, own, labels if whole.iteration else [])
            yield {
                "name": key[0],
                "site": whole.sites.get(key),
                "n": sum(term.n for term in terms),
                "unit": max(term.unit for term in terms),
                "meaning": key[2] + 1 if is_doubtful else 0,  # which of several tensors it takes for the labels
                "values": measures.formulas(terms, size, whole.trains),
                "places": places,
                "truth": truth,
                "predicted": predicted,
            }

    def _places(self, terms: list[Term], steps: range) -> Any:
        """Where a score's rows are among those of these steps: True for all, and None if that is not known."""
        if not all(term.steps for term in terms):
            return None
        edges = [
            (self.sizes[each.steps.start - steps.start], self.sizes[each.steps.stop - steps.start]) for each in terms
        ]
        parts = [np.arange(*ends) if t.places is None else ends[0] + t.places for ends, t in zip(edges, terms)]  # noqa: B905
        places = np.concatenate(parts)
        return True if np.array_equal(places, np.arange(self.sizes[-1])) else places

    def _compete(self, whole: Pass) -> None:
        """The weights that do best by some score may be the result, and so may the last of each training."""
        if whole.trains or not (self.scores or self.at_hand or self.is_cited):
            return
        _champions[whole.line, tuple(self.learned)] = (0, self.weights)
        for place, score in enumerate(self.scores):
            value = score["values"]["pooled"] * (1 if score["name"].endswith("accuracy") else -1)
            contest = whole.line, tuple(self.learned), place, score["n"]
            for tie, leads in ("first", value.__gt__), ("last", value.__ge__):
                if (*contest, tie) not in _champions or leads(_champions[(*contest, tie)][0]):
                    _champions[(*contest, tie)] = (value, self.weights)

    def drop_predictions(self, row_sets: dict[str, dict[str, Any]]) -> None:
        """The same rows are then kept once for all of a line's passes."""
        self.is_whole, self.outputs, self.at_hand = False, None, []
        for score in self.scores:
            score["truth"] = score["predicted"] = None
        if self.rows is None:
            return
        in_any_order = self.in_any_order and all(score["places"] is True for score in self.scores)
        key = key_of(np.sort(self.rows["digests"]) if in_any_order else self.rows["digests"])
        if len(row_sets) < _MOST_ROW_SETS:
            row_sets.setdefault(key, self.rows)
        self.rows = row_sets.get(key)

    def write(self, arrays: dict[str, Any]) -> None:
        def array(values: Any) -> Any:
            if not isinstance(values, np.ndarray):
                return values
            key = key_of(values)
            return arrays.get(key) or arrays.setdefault(key, journal.array(values.astype(np.int32)))

        scores = [
            score
            | {"places": array(score["places"])}
            | {side: written(vector(score[side])) for side in ("truth", "predicted")}
            for score in self.scores
        ]
        rows = self.rows and {
            "key": weights.write_rows(self.rows["digests"], self.rows["cells"]),
            "source": "" if self.rows["source"] in loaders.streams else self.rows["source"],
            "indices": array(self.rows["indices"]),
        }
        is_monte_carlo = self.fields["noise"] == "dropout" and _draws[self.weights, self.first] >= _MONTE_CARLO
        journal.write(
            "pass",
            **self.fields | ({"noise": ""} if is_monte_carlo else {}),
            name=name_of(self.serial) if self.is_cited else None,
            rows=rows,
            lessons=[[lesson.write(), count] for lesson, count in self.learned.items()],
            scores=scores,
            outputs=written(vector(self.outputs)) if self.at_hand else None,
            at_hand=[written(vector(each)) for each in self.at_hand],
        )


def name_of(serial: int) -> str:
    return f"{journal.number}.pass {serial}"


def measured(name: str, call: object, site: dict[str, Any], term: Term | None, step: Step | None, *masks: Any) -> None:
    """Add a loss or a comparison to the pass whose outputs it was given. A loss within a network has its `step`."""
    if term is None or not _recent:
        return
    owner, steps = (step.owner, None) if step else _source_of(term, call, name == "accuracy", masks)
    if owner is None:
        return
    step, last = owner.latest, range(len(owner.turns) - 1, len(owner.turns))
    if step.per_row > 1 and (name == "accuracy" or term.unit == "targets" or term.size != step.rows.count):
        term.n, term.unit, term.size, steps = term.count, "targets", step.rows.count, steps or last
        term.truth = term.predicted = None
    elif steps is None:
        term.places = _places_of_labels(term, step.rows.count, masks)
        steps = last if term.size == step.rows.count or term.places is not None else last[:0]
    if name != "accuracy":
        step.in_losses.append(term.places)
    if name != "accuracy" and steps == last and step.truth is None and term.truth is not None:
        step.truth = np.zeros(step.rows.count, term.truth.dtype)
        step.truth[slice(None) if term.places is None else term.places] = term.truth
    step.calls[call] += 1  # one line may score a graph's training nodes and then its test nodes
    key = (name, call, step.calls[call])
    owner.sites[key] = site
    owner.calls.add(call)
    owner.keep(key, term, steps)


def _source_of(term: Term, call: object, either_side: bool, masks: tuple[Any, ...]) -> tuple[Pass | None, range | None]:
    """The pass whose guesses a term was given, and which of its steps. Failing that, the latest pass."""
    passes = [each for each in reversed(_recent) if each.latest.owner and not each.feeds_another]
    # Two networks may agree on a batch, so a call stays with the pass that it scored at the batch before.
    passes = [each for each in passes if call in each.calls and not each.latest.calls[call]][:1] or passes
    for each, predicted in itertools.product(passes, [term.predicted, *[term.truth] * either_side]):
        if predicted is None or each.turns[-1].outputs is None:
            continue
        given, own, count = measures.guesses(predicted), measures.guesses(each.turns[-1].outputs), len(each.turns)
        if measures.follows(given, own):
            steps = range(count - 1, count)
        elif count > 1 and len(given) == each.count and measures.follows(given, each.guesses()):
            steps = range(count)
        else:
            term.places = _places_of(given, own, masks) if len(given) < len(own) else None
            if term.places is None:
                continue
            steps = range(count - 1, count)
        return each, steps
    latest = next(iter(passes), None)
    if latest and term.predicted is not None and not latest.trains:  # an ensemble has learned what its members have
        for member in latest.line.open.values():
            latest.learned.update(member.learned if member.latest.rows is latest.latest.rows else {})
    return latest, range(len(latest.turns)) if latest and term.size == latest.count else None


def _places_of_labels(term: Term, count: int, masks: tuple[Any, ...]) -> Any:
    """Where the script has gone on to mix the outputs, as along a graph's edges, the labels still show the mask."""
    every, sides = np.arange(count), [side for side in (term.truth, term.predicted) if side is not None]
    found = {
        key_of(places): places
        for places in (every[mask] for mask in masks if _fits(mask, count, term.size))
        if any(np.array_equal(labels[places], side) for labels in masks if len(labels) == count for side in sides)
    }
    return next(iter(found.values())) if len(found) == 1 else None


def _fits(mask: Any, count: int, size: int) -> bool:
    """Does this array choose `size` rows out of `count`?"""
    if mask.dtype == bool:
        return len(mask) == count and mask.sum() == size
    return bool(mask.dtype.kind == "i" and len(mask) == size < count and np.abs(mask).max() < count)


def _places_of(given: Any, own: Any, masks: tuple[Any, ...]) -> Any:
    """Which of a step's rows these guesses are, if just one of the script's masks, or one slice, gives them."""
    every, size = np.arange(len(own)), len(given)
    fitting = [mask for mask in masks if _fits(mask, len(own), size)]
    starts = np.flatnonzero(own[: len(own) - size + 1] == given[0]).tolist() if size >= 32 else []
    slices = [every[at : at + size] for at in starts if np.array_equal(own[at : at + 32], given[:32])]
    for candidates in [every[mask] for mask in fitting], slices[:100]:
        found = {key_of(places): places for places in candidates if measures.follows(given, own[places])}
        if found:
            return next(iter(found.values())) if len(found) == 1 else None
    return None


def behind(predicted: Any, exactly: bool) -> str | None:
    """The name of the recent pass whose outputs give the predictions that a metric of scikit-learn was handed."""
    with lock:
        catch_up()
        for each in reversed(_recent):
            if each.latest.owner and each.gives(predicted, exactly):
                each.is_cited = True
                return name_of(each.serial)
    return None


def write_all() -> None:
    weights.read_all()
    catch_up()
    for line in lines.values():
        for network in list(line.open):
            line.close(network)
    arrays: dict[str, Any] = {}
    for line in lines.values():
        for summary in [*line.closed, *(line.last_epoch.summaries() if line.last_epoch else ())]:
            summary.write(arrays)
    for digest, history in weights.saved:
        lessons = [[lesson.write(), count] for lesson, count in history.lessons.items()]
        journal.write("weights", site=None, digest=digest, lessons=lessons)
    lines.clear()
    weights.saved.clear()
