"""torch's `DataLoader`: which rows of which dataset each batch holds. It is watched in the main process only."""

from __future__ import annotations

import itertools
from collections import deque

import numpy as np

from .tables import ByIdentity
from .tensors import cells_of, later, tensors_in, torch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

sites = ByIdentity()  # where the script made each loader
_iterations = ByIdentity()  # by iterator
_datasets = ByIdentity()  # a name for each dataset, at each length that it has had
_names = itertools.count(1)
_COMPARED, _MOST_LABELS = 4, 1024  # of each batch, and of each dataset

streams: set[str] = set()  # the datasets that gave other labels for one index
_first_labels: dict[str, dict[int, bytes]] = {}
progress = {"iterations": 0, "batches": 0}
_recent: deque[Batch] = deque(maxlen=3)  # accelerate fetches a batch ahead


class Iteration:
    """One walk through a loader."""

    def __init__(self, loader: Any) -> None:
        self.site = sites.get(loader)
        self.indices: deque[Any] = deque()  # of the batches that workers are still making
        self.subsets: list[Any] = []
        self.is_followed = True  # otherwise its batches are stored, or used far later than they are made
        self.source, self.size, self.kept = "", 0, 0
        dataset, batches = loader.dataset, loader.batch_sampler
        if batches is None or isinstance(dataset, torch.utils.data.IterableDataset) or not hasattr(dataset, "__len__"):
            return
        if getattr(batches, "drop_last", False) and hasattr(getattr(batches, "sampler", None), "__len__"):
            self.size = len(batches.sampler)
            self.kept = self.size - self.size % batches.batch_size
        while isinstance(dataset, torch.utils.data.Subset):
            self.subsets.append(np.asarray(dataset.indices))
            dataset = dataset.dataset
        self.source = name_of(dataset if type(dataset).__weakrefoffset__ else loader, len(dataset))

    def next_indices(self) -> Any:
        found = np.asarray(self.indices.popleft()) if self.source and self.indices else None
        if found is None or found.ndim != 1 or found.dtype.kind not in "iu":
            return None
        for subset in self.subsets:
            found = subset[found]
        return found.astype(np.int64)


class Batch:
    def __init__(self, iteration: Iteration, data: Any) -> None:
        self.iteration, self.indices = iteration, iteration.next_indices()
        self.tensors = [tensor for _, tensor in tensors_in(data) if tensor.ndim]
        self.arrays: tuple[Any, ...] = ()
        self.is_taken = False

    def arrive(self, *arrays: Any) -> None:
        self.arrays, self.tensors = arrays, []
        if len(_recent) == _recent.maxlen and not _recent[0].is_taken:
            _recent[0].iteration.is_followed = False
        _recent.append(self)
        if self.indices is not None and arrays and len(arrays[-1]) == len(self.indices):
            self._compare_labels(arrays[-1])

    def _compare_labels(self, labels: Any) -> None:
        """Augmentation keeps a row's label. A dataset that draws its rows anew does not, so its indices name none."""
        first = _first_labels.setdefault(self.iteration.source, {})
        for at, index in enumerate(self.indices[:_COMPARED].tolist()):
            if index in first or len(first) < _MOST_LABELS:
                label = labels[at].ravel()[:1].tobytes()
                if first.setdefault(index, label) != label:
                    streams.add(self.iteration.source)

    def holds(self, cells: Any) -> bool:
        """Are its first row and its last those of some tensor here?"""
        ends = slice(None, None, len(cells) - 1 or 1)
        own = (cells_of(array[ends]).astype(cells.dtype) for array in self.arrays if len(array) == len(cells))
        return cells[ends].tobytes() in (each.tobytes() for each in own)

    def has(self, count: int) -> bool:
        return len(self.indices) == count if self.indices is not None else count in map(len, self.arrays)


def name_of(dataset: Any, size: int) -> str:
    """A dataset that is switched from one split to another gets another name."""
    names = _datasets.get(dataset) or {}
    _datasets.set(dataset, names)
    return str(names.setdefault(size, next(_names)))


def is_named(dataset: Any) -> bool:
    return _datasets.get(dataset) is not None


def begin(iterator: Any, loader: Any) -> None:
    progress["iterations"] += 1
    iteration = Iteration(loader)
    iteration.source *= getattr(loader, "in_order", True)
    _iterations.set(iterator, iteration)


def on_indices(iterator: Any, indices: Any) -> None:
    iteration = _iterations.get(iterator)
    if iteration and iteration.source:
        iteration.indices.append(indices)


def on_batch(iterator: Any, data: Any) -> None:
    iteration = _iterations.get(iterator)
    if iteration:
        progress["batches"] += 1
        batch = Batch(iteration, data)
        later(batch.arrive, *batch.tensors)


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
