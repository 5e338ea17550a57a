"""Watchers of splits and resamplers. In a run that replays another, a splitter yields that run's indices."""

import contextlib
import functools
import itertools
import marshal
import os
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..runtime.calls import Call, Watching
from ..runtime.journal import journal
from . import predictions
from .tables import key, table, vector, written

_SPLITTING = ("split", "cross_validate", "cross_predict")
_uses: Counter[str] = Counter()


def split(call: Call) -> Watching:
    """`train_test_split`, which returns two sides of each of its arguments."""
    wholes = {at: whole for at, whole in enumerate(map(table, call.args)) if whole}
    with noting_unseeded(call, call.name):
        yield
    if not wholes:
        return
    train, test = map(_length, call.result[2 * min(wholes) :][:2])
    sides = next(iter(folds_within(call)), (np.arange(train), train + np.arange(test)))  # or else it did not shuffle
    made = [
        [table(call.result[2 * at + side], True, whole.digests[sides[side]]) for at, whole in wholes.items()]
        for side in (0, 1)
    ]
    predictions.labels.update(each.key for side in made for each in side if each and each.width == 1)
    keys = {"wholes": list(map(key, wholes.values())), "made": [list(map(key, side)) for side in made]}
    call.write("split", sides=list(map(saved_positions, sides)), **keys)


def folds(call: Call) -> Watching:
    """A splitter's `split`, as the script calls it."""
    wholes = [found.key for found in (table(call.argument(1, "X")), table(call.argument(2, "y"))) if found]
    yield
    call.result = _Folds(call, wholes).each(iter(call.result))


def nested_folds(call: Call) -> Watching:
    """The first splitter within `train_test_split`, a cross-validation or a search is the script's own."""
    outer = call.within[0] if call.within else None
    if outer is None or "folds" in outer.notes or outer.site is None:
        return
    searching = outer.role == "fit" and hasattr(outer.args[0], "_run_search")
    if searching or all(each.role in _SPLITTING for each in call.within):
        outer.notes["folds"] = call.notes["folds"] = []
        yield
        call.result = _Folds(call, []).each(iter(call.result))


def folds_within(call: Call) -> list[tuple[Any, Any]]:
    """The training and test positions of each split that a call made."""
    return list(call.notes.get("folds", ()))


def saved_positions(positions: Any) -> Any:
    return journal.array(np.asarray(positions, np.int32))


class _Folds:
    """One use of a splitter. Its `name` is the same in a run that replays this one."""

    def __init__(self, call: Call, wholes: list[str]) -> None:
        self.call, self.wholes, self.count = call, wholes, _length(call.argument(1, "X"))
        seed = getattr(call.args[0], "random_state", None)
        self.generator: Any = seed if isinstance(seed, np.random.RandomState) else np.random.mtrand._rand
        use = f"{type(call.args[0]).__name__} {self.count} {seed if isinstance(seed, (int, np.integer)) else ''}"
        _uses[use] += 1
        self.name = f"{journal.number} {use} {_uses[use]}"

    def each(self, pairs: Iterator[Any]) -> Iterator[Any]:
        for number in itertools.count():
            before = _position(self.generator)
            with self.call:  # a splitter that calls another is one split
                pair = next(pairs, None)
            if pair is None:
                return
            try:
                pair = self._record(f"{self.name} {number}", pair, before)
            except Exception as error:
                journal.problem("split", error)
            yield pair

    def _record(self, step: str, pair: Any, before: object) -> Any:
        earlier = _replayed(journal.number).get(step)
        if earlier:
            train, test = (side and np.frombuffer(side, np.int32).astype(np.intp) for side in earlier["sides"])
            pair = (self._rest(test) if train is None else train, test)
            if earlier["state"]:  # with other labels, a stratified split draws other numbers
                self.generator.set_state(earlier["state"])
        train, test = (np.asarray(side, np.int32) for side in pair)
        # Leaving one out would otherwise save the square of the rows.
        sides = [None if np.array_equal(train, self._rest(test)) else journal.array(train), journal.array(test)]
        state = None if _position(self.generator) == before else self.generator.get_state()
        self.call.write("split", step=step, state=state, sides=sides, wholes=self.wholes, series=self.name)
        self.call.notes.get("folds", []).append(pair)
        return pair

    def _rest(self, test: Any) -> Any:
        return np.delete(np.arange(self.count), test) if self.count else np.arange(0)


@functools.cache
def _replayed(process: int) -> Any:
    """The splits that this process made in the run that is replayed, as `launch` wrote them."""
    if not os.path.exists(f"{journal.folder}/replay.{process}"):
        return {}
    with open(f"{journal.folder}/replay.{process}", "rb") as file:
        return marshal.load(file)


def _length(data: Any) -> int:
    return int(data.shape[0]) if hasattr(data, "shape") else len(data if data is not None else ())


def _position(generator: Any) -> tuple[int, int] | None:
    """How far a `RandomState` has come. None for one that is not of the usual kind."""
    state = generator._bit_generator.state
    return (state["state"]["pos"], state["state"]["key"][0]) if state["bit_generator"] == "MT19937" else None


@contextlib.contextmanager
def noting_unseeded(call: Call, name: str) -> Iterator[None]:
    """Within a watcher, note a call that draws from NumPy's global generator while the script has not seeded that."""
    generator: Any = np.random.mtrand._rand
    before = _position(generator)
    yield
    # `seed` drops the seed sequence that the generator was made with. Putting a state back leaves it.
    if _position(generator) != before and generator._bit_generator._seed_seq is not None:
        call.write("unseeded", name=name)


def resample(call: Call) -> Watching:
    """imbalanced-learn's `fit_resample`."""
    name, rows, labels = type(call.args[0]).__name__, table(call.argument(1, "X")), vector(call.argument(2, "y"))
    with noting_unseeded(call, name):
        yield
    made = rows and table(call.result[0], derived=True)
    if rows and made:
        indices = getattr(call.args[0], "sample_indices_", ())
        chosen = saved_positions(indices) if len(indices) == made.count else None
        call.write("resample", name=name, rows=rows.key, labels=written(labels), made=made.key, chosen=chosen)


def redraw(call: Call) -> Watching:
    """scikit-learn's `resample` and `shuffle`."""
    rows = table(call.argument(0))
    yield
    made = rows and table(call.result[0] if len(call.args) > 1 else call.result)
    if rows and made:
        call.write("redraw", name=call.name, rows=rows.key, made=made.key)
