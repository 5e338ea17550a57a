"""The books of a network's steps. A pass is the steps that one line takes with the same weights, through some rows.

Passes are kept in memory and written as the process ends. So only those are written that a result can rest on.
"""

from __future__ import annotations

import copy
import itertools
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..runtime.journal import journal
from . import loaders, measures, weights
from .digests import key_of
from .measures import Term
from .predictions import follows, guesses, renames
from .tables import vector, written
from .tensors import MOST_CELLS, WIDEST, catch_up, lock
from .weights import Lesson, Network, Rows, joined

Terms = dict[tuple[Any, ...], list[Term]]  # of each score, by a key that starts with its name

# Of each line's passes, the latest are kept, and fewer of those with their predictions. So are the best.
_LATEST, _LATEST_IN_FULL = 100, 3
_MOST_ROW_SETS = 12  # of one line's earlier passes: rows that are drawn at random are others each time
_MOST_STEPS, _MOST_PARTS = 200_000, 12
_MONTE_CARLO = 3  # draws for one batch

lines: dict[object, Line] = {}
_recent: deque[Pass] = deque(maxlen=4)
_best: dict[object, tuple[float, str]] = {}  # for each score of each line, its best value and the weights that gave it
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
        self.row_sets: dict[str, tuple[Any, ...]] = {}

    def pass_for(self, step: Step, at_hand: tuple[Any, ...]) -> Pass:
        network = step.networks[-1]
        if network in self.open and not self.open[network].goes_on_with(step):
            self.close(network)
        for deleted in [each for each in self.open if each.module() is None and each is not network]:
            self.close(deleted)
        return self.open.get(network) or self.open.setdefault(network, Pass(step, at_hand))

    def close(self, network: Network) -> None:
        ended = self.open.pop(network)
        ended.latest.owner = None
        if ended.trains and not ended.name:
            self.last_epoch = ended
            return
        self.closed += ended.summaries()
        best = {key for _, key in _best.values()}
        latest = list(dict.fromkeys(each.serial for each in reversed(self.closed)))
        recent = set(latest[:_LATEST])
        self.closed = [each for each in self.closed if each.serial in recent or each.weights in best or each.name]
        for each in self.closed:
            if each.is_whole and not (each.serial in latest[:_LATEST_IN_FULL] or each.weights in best):
                each.drop_predictions(self.row_sets)


class Step:
    """One call of a network. It goes on from `before` if it was given that one's output, as a head is an encoder's."""

    def __init__(self, line: Line, network: Network, before: Step | None) -> None:
        self.line, self.before, self.at = line, before, time.monotonic_ns()
        self.networks: list[Network] = [*(before.networks if before else ()), network]
        self.context: object = None  # differs between two steps if the script did more between them than loop
        self.noise: str = before.noise if before else ""  # "dropout" or "batch norm", if that was in training mode
        self.used: set[int] = set()  # the ids of the parameters that it went through
        self.per_row = 1  # how many targets each row has, as a sequence's tokens are
        self.numbers: Any = None  # of the rows of an input whose cells cannot be read
        self.rows: Rows
        self.batch: loaders.Batch | None = None
        self.owner: Pass | None = None
        self.taught: Any = None  # which rows had a gradient
        self.in_losses: list[Any] = before.in_losses if before else []  # the rows of each, or None for all
        self.truth: Any = None
        self.calls: Counter[object] = Counter()  # how often each line has scored it

    def arrive(self, same_input: Step | None, count: int, cells: Any, outputs: Any, *at_hand: Any) -> None:
        self._find_rows(self.before or same_input, count, cells)
        columns = [each for each in self.batch.arrays[1:] if each.size == len(each) == count] if self.batch else []
        self.truth = columns[0].reshape(count) if columns else None
        if self.before and self.before.owner:
            self.before.owner.feeds_another = True
        self.before, self.owner = None, self.line.pass_for(self, at_hand)
        self.owner.add(self, outputs)
        if self.owner in _recent:
            _recent.remove(self.owner)
        _recent.append(self.owner)

    def _find_rows(self, earlier: Step | None, count: int, cells: Any) -> None:
        batch, going_on = None if earlier else loaders.take(count, cells), self.line.open.get(self.networks[-1])
        latest = going_on.latest if going_on and not earlier and not self.line.trains else None
        if latest and loaders.is_latest(latest.batch) and batch in (None, latest.batch) and latest.rows.count == count:
            earlier = latest  # another view of the same batch
        if earlier:
            self.rows, self.batch = earlier.rows, earlier.batch
            return
        numbers = batch.numbers if batch and batch.numbers is not None and batch.has(count) else self.numbers
        # A script may fill one tensor again and again, but a loader makes a new one for each batch.
        self.rows, self.batch = Rows(count, cells if cells is None or batch else cells.copy(), numbers), batch

    def on_gradient(self, reached: Any) -> None:
        """`reached` says which rows a backward pass has a gradient for, or is None."""
        if reached is not None:
            self.taught = reached.copy() if self.taught is None else self.taught | reached
        self.networks[-1].await_update(self._teach)

    def _teach(self) -> None:
        line, lessons = self.line, self.networks[-1].lessons
        line.trains, lesson = True, lessons.get(line) or lessons.setdefault(line, Lesson(line.site))
        if self.rows.are_known and not lesson.has(self.rows):
            chosen = np.arange(self.rows.count) if self.taught is None else np.flatnonzero(self.taught)
            if self.in_losses and all(places is not None for places in self.in_losses):  # and not just their neighbours
                chosen = np.intersect1d(chosen, np.concatenate(self.in_losses))
            lesson.add(self.rows, chosen, self.truth)
        if self.owner:
            self.owner.learned[lesson], self.owner.trains = lesson.count, True


class _Turn:
    """What a pass keeps of a step."""

    def __init__(self, step: Step, outputs: Any, keeps_cells: bool) -> None:
        self.rows, self.context, self.at, self.outputs = step.rows, step.context, step.at, outputs
        is_lesson = step.line.trains and step.rows.numbers is not None  # whose rows need no digests
        if is_lesson or not keeps_cells:
            self.rows = copy.copy(step.rows)
            self.rows.cells = None
            if not is_lesson:
                self.rows.digests = step.rows.digests


class Pass:
    def __init__(self, first: Step, at_hand: tuple[Any, ...]) -> None:
        self.serial, self.line, self.networks, self.latest = next(_serial), first.line, first.networks, first
        self.first_batch, self.iteration = first.batch, first.batch and first.batch.iteration
        self.trains, self.feeds_another = first.line.trains, False
        self.name = ""  # by which a metric of scikit-learn refers to it, if one does
        self.weights, self.noise = self._weights(), ""
        self.learned = {lesson: count for each in self.networks for lesson, count in each.learned().items()}
        self.origin = weights.origin_of(self.networks, first.used)
        self.at_hand = [] if first.batch else [each.copy() for each in at_hand if each.size == len(each)][:5]
        self._beside = at_hand  # what its first step is set against, if no loader gives labels
        self.turns: list[_Turn] = []
        self.count = self.cells = 0
        self.seen: set[int] = set()
        self.called: Terms = defaultdict(list)  # by name, the line that computed it, and its turn on that line
        self.inferred: Terms = defaultdict(list)  # by name, what the outputs were taken for, and the labels' place

    @property
    def last_turn(self) -> range:
        return range(len(self.turns) - 1, len(self.turns))

    def _weights(self) -> str:
        return "".join(each.key + "+" * bool(each.updates) for each in self.networks)

    def goes_on_with(self, step: Step) -> bool:
        if (step.batch and step.batch.iteration) is not self.iteration or len(self.turns) >= _MOST_STEPS:
            return False
        if step.batch and step.batch is self.first_batch and len(self.turns) > 1:
            return False
        if self.trains:  # without a loader, an epoch is over when a row comes again
            return bool(self.iteration) or int(step.rows.digests[0]) not in self.seen
        starts_again = not self.iteration and step.rows.key == self.turns[0].rows.key != self.turns[-1].rows.key
        return step.networks == self.networks and self._weights() == self.weights and not starts_again

    def add(self, step: Step, outputs: Any) -> None:
        rows, self.latest, self.noise, kept = step.rows, step, self.noise or step.noise, None
        if self.feeds_another or outputs is None or len(outputs) != rows.count:
            outputs = None
        elif outputs.ndim <= 2 and outputs[0].size <= WIDEST:
            kept = (outputs if (self.count + rows.count) * outputs[0].size <= MOST_CELLS else guesses(outputs)).copy()
        if step.noise and not self.trains:
            copies = np.unique(rows.digests, return_counts=True)[1]  # a batch may hold all its draws
            _draws[self.weights, rows.key] += copies[0] if (copies == copies[0]).all() else 1
        if not self.iteration and (self.trains or not self.turns):
            self.seen.update(rows.digests.tolist())
        self.cells += rows.count * (rows.cells.shape[1] if rows.cells is not None else 1)
        last = self.turns[-1].rows if self.turns else None
        if last is rows or (last and not self.iteration and rows.count > 1 and last.key == rows.key):
            self.turns[-1].outputs, self.turns[-1].at = kept, step.at  # a further draw, as in Monte Carlo dropout
            return
        self.turns.append(_Turn(step, kept, self.cells <= MOST_CELLS))
        self.count += rows.count
        beside, self._beside = step.batch.arrays if step.batch else self._beside, ()
        for place, labels in enumerate(beside) if outputs is not None and not self.trains else ():
            for name, taken_for, term in measures.against(outputs, labels) if len(labels) == rows.count else ():
                self.keep(self.inferred[name, taken_for, place], term, self.last_turn)

    def keep(self, terms: list[Term], term: Term, steps: range) -> None:
        term.steps = steps
        if term.predicted is not None and self.count * term.predicted[0].size > MOST_CELLS:
            term.predicted = None
        terms.append(term)

    def guesses(self) -> Any:
        return joined([guesses(turn.outputs) for turn in self.turns])

    def gives(self, predicted: Any, exactly: bool) -> bool:
        """Are these its guesses? Or else its classes under other names, or its chances of the second of two?"""
        given, own = guesses(predicted), self.guesses()
        if exactly or own is None or own.shape != given.shape:
            return np.array_equal(given, own)
        outputs = joined([turn.outputs for turn in self.turns])
        margins = [outputs[:, 1] - outputs[:, 0], outputs[:, 1]] if np.shape(outputs)[1:] == (2,) else []
        is_varied = (given != given[0]).any()
        return any(follows(given, each) for each in [own, *margins]) or (is_varied and renames(own, given))

    def summaries(self) -> list[Summary]:
        """The whole pass and each set of rows that it may be made of. Of a training, a script prints the last batch."""
        every = range(len(self.turns))
        edges = [] if self.iteration or self.trains else [at for at in every[1:] if self._starts_a_set(at)]
        parts = [range(*ends) for ends in zip([0, *edges], [*edges, len(every)])]  # noqa: B905
        parts = parts if 1 < len(parts) <= _MOST_PARTS else [self.last_turn] * (self.trains and len(every) > 1)
        found = [Summary(self, steps) for steps in [every, *parts]]
        found = [each for each in found if each.scores or each.at_hand or each.name]
        for summary in [] if self.trains else found:
            self._compete(summary)
        return found

    def _starts_a_set(self, at: int) -> bool:
        """Batches are many, of one size but for the last, and hold other labels than the one before."""
        before, turn = self.turns[at - 1], self.turns[at]
        if len(self.turns) == 2 or turn.context != before.context or turn.rows.count > before.rows.count:
            return True
        scores = (*self.called.values(), *self.inferred.values())
        own = [terms for terms in scores if len(terms) == len(self.turns) and terms[at].size > 16]
        return any(each[at].truth is not None and np.array_equal(each[at - 1].truth, each[at].truth) for each in own)

    def _compete(self, summary: Summary) -> None:
        """The weights that do best by some score may be the result, and so may the last of each training."""
        training = self.line, tuple(summary.learned)
        _best[training] = (0, self.weights)
        for place, score in enumerate(summary.scores):
            value = score["values"]["pooled"] * (1 if score["name"].endswith("accuracy") else -1)
            for tie, leads in ("first", value.__gt__), ("last", value.__ge__):
                contest = training, place, score["n"], tie
                if contest not in _best or leads(_best[contest][0]):
                    _best[contest] = (value, self.weights)


class Summary:
    """Some steps of a pass that has ended, as they will be written."""

    def __init__(self, whole: Pass, steps: range) -> None:
        turns, iteration = whole.turns[steps.start : steps.stop], whole.iteration
        rows = [turn.rows for turn in turns]
        self.serial, self.name = whole.serial, whole.name if len(turns) == len(whole.turns) else ""
        self.weights, self.is_whole = f"training {whole.serial}" if whole.trains else whole.weights, True
        self.learned, self.first = {each: n for each, n in whole.learned.items() if n}, rows[0].key
        self.edges = np.cumsum([0, *(each.count for each in rows)])
        self.outputs = joined([turn.outputs for turn in turns])
        self.at_hand = whole.at_hand if self.outputs is not None else []
        self.in_any_order = bool(iteration) and not self.name
        self.rows: tuple[Any, ...] | None = None  # their digests, cells and numbers
        if all(each.are_known for each in rows):
            numbers = joined([each.numbers for each in rows]) if len(rows) > 1 else rows[0].numbering()
            self.rows = joined([each.digests for each in rows]), weights.padded([each.cells for each in rows]), numbers
        size = iteration.size if iteration and iteration.size > iteration.kept == self.edges[-1] else 0
        self.scores = list(self._scores(whole, steps, size))
        self.fields = {
            "site": whole.line.site,
            "at": turns[-1].at,
            "model": "+".join(each.name for each in whole.networks),
            "noise": whole.noise,
            **whole.origin,
            **({"loader": iteration.site, "size": size} if iteration and size and not whole.trains else {}),
        }

    def _scores(self, whole: Pass, steps: range, size: int) -> Iterator[dict[str, Any]]:
        """The scores that the script's calls gave, and those that its outputs give if no call gave the same."""
        inferred = {key: terms for key, terms in _within(whole.inferred, steps) if len(terms) == len(steps)}
        names = {name for name, *_ in inferred} if len(steps) > 1 else ()
        # An inferred score has the last batch alone among its formulas, and so stands for a call after the loop.
        called = _within(whole.called, steps)
        called = [(key, terms) for key, terms in called if key[0] not in names or terms[0].steps != steps[-1:]]
        totals = [(key[0], _total(terms)) for key, terms in called]
        further = [
            ((name, taken_for, place), terms)
            for (name, taken_for, place), terms in inferred.items()
            if not any(name == other and np.isclose(_total(terms), total) for other, total in totals)
            and not (taken_for == "logits" and (name, "probabilities", place) in inferred)
        ]
        for (name, _, place), terms in [*further, *called]:
            if name == "loss" and any(other != name and np.isclose(_total(terms), to, 1e-6) for other, to in totals):
                continue  # the network has returned the loss that it computed
            site, places = terms[0].site, self._places(terms, steps)
            is_doubtful = not site and any(key[0] == name and key[2] != place for key, _ in further)
            truth, predicted = joined([term.truth for term in terms]), joined([term.predicted for term in terms])
            if name == "accuracy" and site:
                labels = [joined([term.truth for term in each]) for each in inferred.values() if whole.iteration]
                own = guesses(self.outputs) if places is not None else None
                own = own if own is None or places is True else own[places]
                truth, predicted = measures.in_order(truth, predicted, own, labels)
            yield {
                "name": name,
                "site": site,
                "n": sum(term.n for term in terms),
                "unit": max(term.unit for term in terms),
                "meaning": place + 1 if is_doubtful else 0,  # which of several tensors it takes for the labels
                "values": measures.formulas(terms, size, whole.trains),
                "of_all_rows": places is True,
                "vectors": {"places": None if places is True else places, "truth": truth, "predicted": predicted},
            }

    def _places(self, terms: list[Term], steps: range) -> Any:
        """Where a score's rows are among those of these steps: True for all, and None if that is not known."""
        if not all(term.steps for term in terms):
            return None
        parts = []
        for term in terms:
            start, stop = self.edges[term.steps.start - steps.start], self.edges[term.steps.stop - steps.start]
            parts.append(np.arange(start, stop) if term.places is None else start + term.places)
        return True if np.array_equal(joined(parts), np.arange(self.edges[-1])) else joined(parts)

    def drop_predictions(self, row_sets: dict[str, tuple[Any, ...]]) -> None:
        """The same rows are then kept once for all of a line's passes."""
        self.is_whole, self.outputs, self.at_hand = False, None, []
        for score in self.scores:
            score["vectors"].update(truth=None, predicted=None)
        if self.rows:
            in_any_order = self.in_any_order and all(score["of_all_rows"] for score in self.scores)
            key = key_of(np.sort(self.rows[0]) if in_any_order else self.rows[0])
            if len(row_sets) < _MOST_ROW_SETS:
                row_sets.setdefault(key, self.rows)
            self.rows = row_sets.get(key)

    def write(self) -> None:
        if self.fields["noise"] == "dropout" and _draws[self.weights, self.first] >= _MONTE_CARLO:
            self.fields["noise"] = ""
        for score in self.scores:
            score.update({name: written(vector(values)) for name, values in score.pop("vectors").items()})
        journal.write(
            "pass",
            **self.fields,
            **(weights.write_rows(*self.rows) if self.rows else {"rows": None}),
            name=self.name,
            weights=self.weights,
            lessons={lesson.write(): count for lesson, count in self.learned.items()},
            scores=self.scores,
            outputs=written(vector(self.outputs)) if self.at_hand else None,
            at_hand=[written(vector(each)) for each in self.at_hand],
        )


def _within(scores: Terms, steps: range) -> list[tuple[tuple[Any, ...], list[Term]]]:
    """Each score that has terms of these steps, with those terms."""
    found = {
        key: [term for term in terms if term.steps.start in steps and term.steps.stop <= steps.stop]
        for key, terms in scores.items()
    }
    return [(key, terms) for key, terms in found.items() if terms]


def _total(terms: list[Term]) -> float:
    return sum(term.total for term in terms)


def measured(name: str, call: object, site: dict[str, Any], term: Term | None, step: Step | None, *masks: Any) -> None:
    """Add a loss or a comparison to the pass whose outputs it was given. A loss within a network has its `step`."""
    if term is None:
        return
    owner, steps = (step.owner, None) if step else _source_of(term, call, name == "accuracy", masks)
    if owner is None:
        return
    step, last, term.site = owner.latest, owner.last_turn, site
    if step.per_row > 1 and (name == "accuracy" or term.unit == "targets" or term.size != step.rows.count):
        term.n, term.unit, term.size, steps = term.count, "targets", step.rows.count, steps or last
        term.truth = term.predicted = None
    elif steps is None:
        term.places = _places_of_labels(term, step.rows.count, masks)
        steps = last if term.size == step.rows.count or term.places is not None else last[:0]
    if name != "accuracy":
        step.in_losses.append(term.places)
        if steps == last and step.truth is None and term.truth is not None:
            step.truth = np.zeros(step.rows.count, term.truth.dtype)
            step.truth[slice(None) if term.places is None else term.places] = term.truth
    step.calls[call] += 1  # one line may score a graph's training nodes and then its test nodes
    owner.keep(owner.called[name, call, step.calls[call]], term, steps)


def _source_of(term: Term, call: object, either_side: bool, masks: tuple[Any, ...]) -> tuple[Pass | None, range | None]:
    """The pass whose guesses a term was given, and which of its steps. Failing that, the latest pass."""
    passes = [each for each in reversed(_recent) if each.latest.owner and not each.feeds_another]
    # Two networks may agree on a batch, so a call stays with the pass that it scored at the batch before.
    scored = [each for each in passes if not each.latest.calls[call] and any(key[1] == call for key in each.called)]
    passes = scored[:1] or passes
    for each, predicted in itertools.product(passes, [term.predicted, *[term.truth] * either_side]):
        given, own = guesses(predicted), guesses(each.turns[-1].outputs)
        if given is None or own is None:
            continue
        if follows(given, own):
            return each, each.last_turn
        if len(each.turns) > 1 and len(given) == each.count and follows(given, each.guesses()):
            return each, range(len(each.turns))
        term.places = _places_of_guesses(given, own, masks)
        if term.places is not None:
            return each, each.last_turn
    latest = next(iter(passes), None)
    if latest and term.predicted is not None and not latest.trains:  # an ensemble has learned what its members have
        for member in latest.line.open.values():
            latest.learned.update(member.learned if member.latest.rows is latest.latest.rows else {})
    return latest, range(len(latest.turns)) if latest and term.size == latest.count else None


def _places_of_guesses(given: Any, own: Any, masks: tuple[Any, ...]) -> Any:
    """Which of a step's rows these guesses are, if just one of the script's masks, or else one slice, gives them."""
    size = len(given)
    starts = np.flatnonzero(own[: len(own) - size + 1] == given[0]).tolist() if 32 <= size < len(own) else []
    slices = [np.arange(at, at + size) for at in starts if np.array_equal(own[at : at + 32], given[:32])][:100]
    masked = [places for places in _choices(masks, len(own), size) if follows(given, own[places])]
    return _only(masked or [places for places in slices if follows(given, own[places])])


def _places_of_labels(term: Term, count: int, masks: tuple[Any, ...]) -> Any:
    """Where the script has gone on to mix the outputs, as along a graph's edges, the labels still show the mask."""
    pairs = [(labels, side) for labels in masks if len(labels) == count for side in (term.truth, term.predicted)]
    choices = _choices(masks, count, term.size)
    return _only(places for places in choices if any(np.array_equal(labels[places], side) for labels, side in pairs))


def _choices(masks: tuple[Any, ...], count: int, size: int) -> Iterator[Any]:
    """The positions that each array chooses, if it chooses `size` rows out of `count`."""
    for mask in masks if size < count else ():
        is_mask = mask.dtype == bool and len(mask) == count and mask.sum() == size
        if is_mask or (mask.dtype.kind == "i" and len(mask) == size and np.abs(mask).max() < count):
            yield np.arange(count)[mask]


def _only(candidates: Iterable[Any]) -> Any:
    distinct = list({key_of(places): places for places in candidates}.values())
    return distinct[0] if len(distinct) == 1 else None


def behind(predicted: Any, exactly: bool) -> str | None:
    """The name of the recent pass whose outputs give the predictions that a metric of scikit-learn was handed."""
    with lock:
        catch_up()
        for each in reversed(_recent):
            if each.latest.owner and each.gives(predicted, exactly):
                each.name = f"{journal.number}.pass {each.serial}"
                return each.name
    return None


def write_all() -> None:
    weights.read_all()
    catch_up()
    for line in lines.values():
        for network in list(line.open):
            line.close(network)
    for line in lines.values():
        for summary in [*line.closed, *(line.last_epoch.summaries() if line.last_epoch else ())]:
            summary.write()
    for digest, history in weights.saved:
        journal.write("weights", digest=digest, lessons={each.write(): n for each, n in history.lessons.items()})
    lines.clear()
    weights.saved.clear()
