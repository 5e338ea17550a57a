"""Watchers of splits and resamplers. In a run that replays another, a splitter yields that run's indices."""

from __future__ import annotations

from collections import Counter

import numpy as np

from ..runtime.calls import open_calls
from ..runtime.journal import journal
from . import generators, predictions
from .tables import key, table, vector, written

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from ..runtime.calls import Call, Watching

_SPLITTING = ("split", "cross_validate", "cross_predict")
_uses: Counter[str] = Counter()


def split(call: Call) -> Watching:
    """`train_test_split`, which returns two sides of each of its arguments."""
    wholes = [table(data) for data in call.args]
    with generators.noting_unseeded(call, call.name):
        yield
    known = [at for at, whole in enumerate(wholes) if whole]
    if not known:
        return
    sizes = [np.shape(side)[0] if hasattr(side, "shape") else len(side) for side in call.result[2 * known[0] :][:2]]
    unshuffled = np.split(np.arange(sum(sizes)), sizes[:1])
    sides = next(iter(folds_within(call)), unshuffled)
    made: list[list[str | None]] = [[], []]
    for at, whole in enumerate(wholes):
        for side, positions in enumerate(sides if whole else ()):
            assert whole
            found = table(call.result[2 * at + side], derived=True, digests=whole.digests[positions])
            made[side].append(key(found))
            if found and found.width == 1:
                predictions.labels.add(found.key)
    saved = [journal.array(np.asarray(positions, np.int32)) for positions in sides]
    call.write("split", wholes=[whole.key for whole in wholes if whole], sides=saved, made=made, series=None)


def folds(call: Call) -> Watching:
    """A splitter's `split`, as the script calls it."""
    wholes = [found.key for found in (table(call.argument(1, "X")), table(call.argument(2, "y"))) if found]
    yield
    call.result = _Folds(call, call.result, wholes).each()


def nested_folds(call: Call) -> Watching:
    """The first splitter within `train_test_split`, a cross-validation or a search is the script's own."""
    outer = call.within[0] if call.within else None
    if outer is None or "folds" in outer.notes or outer.site is None:
        return
    searching = outer.role == "fit" and hasattr(outer.args[0], "_run_search")
    if searching or (outer.role in _SPLITTING and all(each.role in _SPLITTING for each in call.within)):
        outer.notes["folds"] = []
        yield
        call.result = _Folds(call, call.result, [], outer.notes["folds"]).each()


def folds_within(call: Call) -> list[tuple[Any, Any]]:
    """The training and test positions of each split that a call made."""
    return list(call.notes.get("folds", ()))


class _Folds:
    def __init__(self, call: Call, pairs: Any, wholes: list[str], seen: list[Any] | None = None) -> None:
        self.call, self.pairs, self.wholes, self.seen = call, iter(pairs), wholes, seen
        splitter, data = call.args[0], call.argument(1, "X")
        seed = getattr(splitter, "random_state", None)
        self.generator: Any = seed if isinstance(seed, np.random.RandomState) else np.random
        self.count = data.shape[0] if hasattr(data, "shape") else len(data if data is not None else ())
        use = f"{type(splitter).__name__} {self.count} {seed if isinstance(seed, (int, np.integer)) else ''}"
        _uses[use] += 1
        self.name = f"{journal.number} {use} {_uses[use]}"

    def each(self) -> Iterator[Any]:
        number = 0
        while True:
            before = self._state()
            token = open_calls.set((*open_calls.get(), self.call))  # a splitter that calls another is one split
            try:
                pair = next(self.pairs, None)
            finally:
                open_calls.reset(token)
            if pair is None:
                return
            try:
                pair = self._record(f"{self.name} {number}", pair, before)
            except Exception as error:
                journal.problem("split", error)
            number += 1
            yield pair

    def _record(self, name: str, pair: Any, before: Any) -> Any:
        if earlier := generators.replayed(name):
            train, test = (side and np.frombuffer(side, np.int32).astype(np.intp) for side in earlier["sides"])
            pair = (self._rest(test) if train is None else train, test)
            if earlier["state"]:  # with other labels, a stratified split draws other numbers
                self.generator.set_state(generators.restored(earlier["state"]))
        train, test = (np.asarray(side, np.int32) for side in pair)
        after = self._state()
        # Leaving one out would otherwise save the square of the rows.
        sides = [None if np.array_equal(train, self._rest(test)) else journal.array(train), journal.array(test)]
        journal.write(
            "generator", key=name, sides=sides, state=generators.saved(after) if _moved(before, after) else None
        )
        if self.seen is not None:
            self.seen.append(pair)
        elif self.wholes:
            self.call.write("split", wholes=self.wholes, sides=sides, made=[[], []], series=self.name)
        return pair

    def _rest(self, test: Any) -> Any:
        return np.delete(np.arange(self.count), test) if self.count else np.arange(0)

    def _state(self) -> Any:
        state = self.generator.get_state(legacy=False)
        if state["bit_generator"] != "MT19937":
            return None
        return ("MT19937", state["state"]["key"], state["state"]["pos"], state["has_gauss"], state["gauss"])


def _moved(before: Any, after: Any) -> bool:
    return bool(before and after and (before[2] != after[2] or (before[1] != after[1]).any()))


def resample(call: Call) -> Watching:
    """imbalanced-learn's `fit_resample`."""
    sampler, rows, labels = call.args[0], table(call.argument(1, "X")), vector(call.argument(2, "y"))
    with generators.noting_unseeded(call, type(sampler).__name__):
        yield
    if rows and (made := table(call.result[0], derived=True)):
        chosen = getattr(sampler, "sample_indices_", ())
        call.write(
            "resample",
            name=type(sampler).__name__,
            rows=rows.key,
            labels=written(labels),
            made=made.key,
            chosen=journal.array(np.asarray(chosen, np.int32)) if len(chosen) == made.count else None,
        )


def redraw(call: Call) -> Watching:
    """scikit-learn's `resample` and `shuffle`."""
    rows = table(call.argument(0))
    yield
    if rows and (made := table(call.result[0] if len(call.args) > 1 else call.result)):
        call.write("redraw", name=call.name, rows=rows.key, made=made.key)
