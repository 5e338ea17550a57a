"""torch's `DataLoader`: which rows of which dataset each batch holds. It is watched in the main process only.

A row's number has its dataset's in the high half, and its index there in the low half. It survives augmentation.
"""

from __future__ import annotations

import itertools
from collections import defaultdict, deque
from typing import Any

import numpy as np

from .tables import ByIdentity, vector, written
from .tensors import cells_of, later, tensors_in, torch

_COMPARED, _MOST_LABELS = 4, 1024  # of each batch, and of each dataset

sites = ByIdentity()  # where the script made each loader
datasets = ByIdentity()  # the number of each dataset, at each length that it has had
progress = {"iterations": 0, "batches": 0}
_iterations = ByIdentity()  # by iterator
_dataset_numbers = itertools.count(1)
_first_labels: dict[int, dict[int, bytes]] = defaultdict(dict)  # by dataset and row
_streams: set[int] = set()  # the datasets that gave other labels for one index
_recent: deque[Batch] = deque(maxlen=3)  # accelerate fetches a batch ahead


class Iteration:
    """One walk through a loader."""

    def __init__(self, loader: Any) -> None:
        self.site = sites.get(loader)
        self.indices: deque[Any] = deque()  # of the batches that workers are still making
        self.subsets: list[Any] = []
        self.is_followed = True  # otherwise its batches are stored, or used far later than they are made
        self.dataset = 0  # its number, if the batches' indices are known
        self.size = self.kept = 0  # how many rows it has and how many it gives, if it drops its last batch
        dataset, batches = loader.dataset, loader.batch_sampler
        if batches is None or isinstance(dataset, torch.utils.data.IterableDataset) or not hasattr(dataset, "__len__"):
            return
        if getattr(batches, "drop_last", False) and hasattr(getattr(batches, "sampler", None), "__len__"):
            self.size = len(batches.sampler)
            self.kept = self.size - self.size % batches.batch_size
        while isinstance(dataset, torch.utils.data.Subset):
            self.subsets.append(np.asarray(dataset.indices))
            dataset = dataset.dataset
        if getattr(loader, "in_order", True):
            self.dataset = number_of(dataset if type(dataset).__weakrefoffset__ else loader, len(dataset))

    def next_numbers(self) -> Any:
        found = np.asarray(self.indices.popleft() if self.indices else None)
        if found.ndim != 1 or found.dtype.kind not in "iu":
            return None
        for subset in self.subsets:
            found = subset[found]
        return found.astype(np.int64) + (self.dataset << 32)


class Batch:
    def __init__(self, iteration: Iteration) -> None:
        self.iteration, self.numbers = iteration, iteration.next_numbers()
        self.arrays: tuple[Any, ...] = ()
        self.is_taken = False  # by a step

    def arrive(self, *arrays: Any) -> None:
        self.arrays = arrays
        if len(_recent) == _recent.maxlen and not _recent[0].is_taken:
            _recent[0].iteration.is_followed = False
        _recent.append(self)
        if self.numbers is not None and arrays and len(arrays[-1]) == len(self.numbers):
            self._compare_labels(arrays[-1])

    def _compare_labels(self, labels: Any) -> None:
        """Augmentation keeps a row's label. A dataset that draws its rows anew does not, so its indices name none."""
        first = _first_labels[self.iteration.dataset]
        for at, number in enumerate(self.numbers[:_COMPARED].tolist()):
            if number in first or len(first) < _MOST_LABELS:
                label = labels[at].ravel()[:1].tobytes()
                if first.setdefault(number, label) != label:
                    _streams.add(self.iteration.dataset)

    def holds(self, cells: Any) -> bool:
        """Are its first row and its last those of some tensor here?"""
        ends = slice(None, None, len(cells) - 1 or 1)
        own = (cells_of(array[ends]).astype(cells.dtype) for array in self.arrays if len(array) == len(cells))
        return cells[ends].tobytes() in (each.tobytes() for each in own)

    def has(self, count: int) -> bool:
        return len(self.numbers) == count if self.numbers is not None else count in map(len, self.arrays)


def number_of(dataset: Any, size: int) -> int:
    """A dataset that is switched from one split to another gets another number."""
    numbers: dict[int, int] = datasets.get(dataset) or {}
    datasets.set(dataset, numbers)
    return numbers.setdefault(size, next(_dataset_numbers))


def write_numbers(numbers: Any) -> str | None:
    """Record some rows' numbers, with -1 for those that name no row."""
    return None if numbers is None else written(vector(np.where(np.isin(numbers >> 32, list(_streams)), -1, numbers)))


def on_start(_: Any, iterator: Any, loader: Any, *rest: Any, **options: Any) -> None:
    progress["iterations"] += 1
    _iterations.set(iterator, Iteration(loader))


def on_indices(indices: Any, iterator: Any) -> None:
    iteration = _iterations.get(iterator)
    if iteration and iteration.dataset:
        iteration.indices.append(indices)


def on_batch(data: Any, iterator: Any) -> None:
    iteration = _iterations.get(iterator)
    if iteration:
        progress["batches"] += 1
        later(Batch(iteration).arrive, *(tensor for _, tensor in tensors_in(data) if tensor.ndim))


def is_latest(batch: Batch | None) -> bool:
    return bool(_recent) and batch is _recent[-1]


def take(count: int, cells: Any) -> Batch | None:
    """The batch that holds a step's input. If the script has changed that, the next one that no step has taken."""
    recent = [batch for batch in _recent if batch.iteration.is_followed]
    untaken = [batch for batch in recent if not batch.is_taken]
    candidates = [*untaken, *(batch for batch in reversed(recent) if batch.is_taken)] if cells is not None else []
    found = next((batch for batch in candidates if batch.holds(cells)), None)
    if found is None:
        found = next((each for each in untaken if each.iteration is _recent[-1].iteration and each.has(count)), None)
    if found:
        for batch in recent[: recent.index(found) + 1]:  # those that the script has skipped
            batch.is_taken = batch.is_taken or batch.iteration is found.iteration
    return found
