"""Which rows a network's weights have learned from.

History follows the weights and not the object that holds them: each matrix is known by a digest of some of its values,
so a copy, a checkpoint and a compiled model keep their history, and a reset loses it.
"""

from __future__ import annotations

import functools
import itertools
import weakref
from collections import Counter, deque
from collections.abc import Callable
from typing import Any

import numpy as np

from ..runtime.journal import journal
from .digests import file_number, key_of, row_digests, weights
from .loaders import write_numbers
from .tables import table
from .tensors import MOST_CELLS, is_plain, later, torch

_SAMPLE = 32  # values of each matrix
_MOST_KNOWN = 100_000  # matrices
_MOST_ROWS = 1 << 21  # of one lesson
_MOST_UNNUMBERED = 1 << 17  # rows of one lesson that no dataset numbers. Noise makes new ones in every epoch
_MOST_DATASETS = 64  # of one lesson
_MOST_PENDING = 4096  # steps whose gradients wait for an update

_known: dict[str, History] = {}  # by the digest of a matrix
_unknown = itertools.count(-1, -1)  # tells apart the steps whose rows are not known
_trained_shapes: set[tuple[Any, ...]] = set()
_unsettled: dict[Network, None] = {}  # that have had gradients since their weights were last read
networks: weakref.WeakSet[Network] = weakref.WeakSet()
saved: deque[tuple[str, History]] = deque(maxlen=64)  # what another process may load


class Rows:
    """The rows of one step. They are known by the `numbers` that `loaders` gives them, or else by their `cells`."""

    def __init__(self, count: int, cells: Any, numbers: Any) -> None:
        self.count, self.cells, self.numbers = count, cells, numbers
        self.are_known = cells is not None or numbers is not None

    @functools.cached_property
    def digests(self) -> Any:
        if self.cells is not None:
            return row_digests(self.cells)
        numbers = self.numbers if self.are_known else (next(_unknown) << 32) + np.arange(self.count)
        return numbers.astype(np.uint64) * weights(1)

    @functools.cached_property
    def key(self) -> str:
        return key_of(self.digests)

    def numbering(self) -> Any:
        """Without a loader, the input is its own dataset, as all the nodes of a graph are."""
        is_own = self.numbers is None and self.cells is not None
        return (file_number(self.key) << 32) + np.arange(self.count) if is_own else self.numbers


class Lesson:
    """The rows with which one line has moved a network's weights, each once, in the order in which they first came."""

    def __init__(self, site: dict[str, Any]) -> None:
        self.site, self.count, self.event = site, 0, ""
        self.parts: list[list[Any]] = []  # the digests, cells, numbers and labels of each step's new rows
        self.times: Counter[int] = Counter()  # how often each digest came
        self.datasets: set[int] = set()
        self.numbers: set[int] = set()  # of the rows that those have given
        self.given_by: dict[int, int] = {}  # the first dataset with each digest
        self.batches: set[str] = set()  # the keys of the steps whose rows have no numbers
        self.twins: set[int] = set()  # the digests that came twice in one of those

    def has(self, rows: Rows) -> bool:
        return rows.numbers is not None and self.numbers.issuperset(rows.numbers.tolist())

    def add(self, rows: Rows, chosen: Any, labels: Any) -> None:
        """Add the rows at the `chosen` positions of a step."""
        numbers = rows.numbering() if len(chosen) < rows.count else rows.numbers
        dataset = 0 if numbers is None else int(numbers[0] >> 32)
        if dataset and dataset not in self.datasets and len(self.datasets) < _MOST_DATASETS:
            if self.times.keys() >= set(rows.digests[chosen].tolist()):  # Keras makes a dataset for each epoch
                return
            self.datasets.add(dataset)
        if dataset in self.datasets:
            new = self._new_by_number(rows, chosen, numbers, dataset)
        else:
            new, numbers = self._new_by_digest(rows, chosen), np.full(rows.count, -1)
        if new:
            self.count += len(new)
            columns = rows.digests, rows.cells, numbers, labels
            self.parts.append([each[new] if _fits(each, self.count) else None for each in columns])

    def _new_by_number(self, rows: Rows, chosen: Any, numbers: Any, dataset: int) -> list[int]:
        given = dict(zip(numbers[chosen].tolist(), chosen.tolist()))  # noqa: B905
        if self.count >= _MOST_ROWS or self.numbers.issuperset(given):
            return []
        digests = rows.digests.tolist()  # the same rows may come again as another dataset
        new = [at for number, at in given.items() if number not in self.numbers]
        new = [at for at in new if self.given_by.setdefault(digests[at], dataset) == dataset]
        self.numbers.update(given)
        self.times.update(digests[at] for at in new)
        return new

    def _new_by_digest(self, rows: Rows, chosen: Any) -> list[int]:
        if rows.key in self.batches or max(self.count, len(self.batches)) >= _MOST_UNNUMBERED:
            return []
        self.batches.add(rows.key)
        given = rows.digests[chosen].tolist()
        new = {digest: at for digest, at in zip(given, chosen.tolist()) if digest not in self.times}  # noqa: B905
        if len(set(given)) < len(given):
            self.twins.update(digest for digest, times in Counter(given).items() if times > 1)
        self.times.update(given)
        return list(new.values())

    def write(self) -> str:
        """A row without a number is written again at the end for each twin, going by how much more often it came."""
        if not self.event:
            digests, cells, numbers, labels = zip(*self.parts)  # noqa: B905
            columns = joined(digests), padded(cells), joined(numbers), joined(labels)
            usual = max(np.quantile(list(self.times.values()), 0.1), sum(self.times.values()) / _MOST_ROWS)
            copies = [max(round(self.times[each] / usual) - 1, each in self.twins) for each in columns[0].tolist()]
            twins = np.repeat(np.arange(self.count), np.where(columns[2] < 0, copies, 0))
            order = np.concatenate([np.arange(self.count), twins])
            *rows, truth = (each[order] if _fits(each, len(order)) else None for each in columns)
            saved = {"twins": journal.array(twins), "labels": journal.array(truth)}
            self.event = journal.write("lesson", site=self.site, **write_rows(*rows), **saved)
        return self.event


def _fits(column: Any, count: int) -> bool:
    """Is there such an array, and may so many rows of it be kept?"""
    return column is not None and (column.ndim == 1 or column.shape[1] * count <= 2 * MOST_CELLS)


class History:
    """What one matrix has been through. `origin` is "fresh", "loaded", or "untraced" if it changed unseen."""

    def __init__(self, origin: str, digest: str, lessons: dict[Lesson, int] | None = None) -> None:
        self.origin, self.digest = origin, digest  # of the matrix before its lessons
        self.lessons = lessons or {}  # with how many rows each had by then
        self.remark: dict[str, Any] = {}  # on the `load_state_dict` that missed it, or that restored nothing

    def after(self, lessons: list[Lesson]) -> History:
        origin = self.origin if lessons else "untraced"
        return History(origin, self.digest, {**self.lessons, **{each: each.count for each in lessons}})


class Network:
    """A module that the script calls. Methods that take arrays run `later`, and the others as the script does."""

    def __init__(self, module: Any) -> None:
        self.module = weakref.ref(module)
        self.name = class_name(getattr(module, "_orig_mod", module))  # which `torch.compile` has wrapped
        self.parameters = [each for each in module.parameters() if is_plain(each)]
        self.is_read = False  # are `histories` those of its present weights, but for what it has been taught since?
        self.backwards = 0  # how many backward passes have reached it
        self.digests: dict[int, str] = {}  # by the id of each matrix
        self.histories: dict[int, History] = {}
        self.lessons: dict[object, Lesson] = {}  # by line, since its weights were last replaced
        self.updates = 0  # since they were last read
        self.key = ""  # of all its weights
        self._pending: deque[Callable[[], None]] = deque(maxlen=_MOST_PENDING)  # each teaches it one step's rows
        self._task = -1  # the latest backward pass
        self._visited: object = None
        self._versioned: list[Any] = []
        self._witnesses: list[Any] = []  # a few parameters, which show whether it has moved
        self._gradient: tuple[Any, int] = (None, 0)
        self._version, self._sample, self._has_versions = 0, None, False
        networks.add(self)

    def visit(self, place: object, trains: bool) -> bool:
        """Note a step, and return whether its weights had to be read: they may be a copy of any that were trained."""
        now = "training" if trains else (place, self._versions())
        is_new = not self.is_read or now != self._visited or (self in _unsettled and not trains)
        if is_new:
            self._read()
            self._visited = "training" if trains else (place, self._versions())
        return is_new

    def _versions(self) -> int:
        return sum([each._version for each in self._versioned])

    def _read(self) -> None:
        if self not in _unsettled:
            read_all()
        _unsettled.pop(self, None)
        self._settle()
        module = self.module()
        if module is not None:
            self.parameters = [each for each in module.parameters() if is_plain(each)]
        self._versioned = [each for each in self.parameters if not each.is_inference()]
        matrices = [each for each in self.parameters if each.ndim > 1] or self.parameters
        shapes = {id(each): tuple(each.shape) for each in matrices}
        later(functools.partial(self._identify, shapes), *map(_sample, matrices))
        self.is_read = True

    def _identify(self, shapes: dict[int, Any], *samples: Any) -> None:
        digests = {at: _digest(shapes[at], sample) for at, sample in zip(shapes, samples)}  # noqa: B905
        lessons, layout = [each for each in self.lessons.values() if each.count], tuple(shapes.values())
        if self.updates:
            _trained_shapes.add(layout)
        elif digests != self.digests:
            self.lessons = {}
        histories, taught = {}, {}
        for at, digest in digests.items():
            history = _known.pop(digest, None)
            if self.updates and digest != self.digests.get(at, digest):
                earlier = history or self.histories[at]
                history = taught[at] = earlier.after(lessons)
            changed_unseen = at in self.digests or layout in _trained_shapes  # as an average of weights does
            histories[at] = _known[digest] = history or History("untraced" if changed_unseen else "loaded", digest)
        saved.extend((digests[at], taught[at]) for at in list(taught)[-1:])
        while len(_known) > _MOST_KNOWN:
            del _known[next(iter(_known))]
        self.digests, self.histories, self.updates = digests, histories, 0
        self.key = key_of(np.frombuffer("".join(digests.values()).encode(), np.uint8))

    def learned(self) -> dict[Lesson, int]:
        """Each lesson that its weights have had, with how many rows that had by then."""
        found: dict[Lesson, int] = {}
        for history in self.histories.values():
            found.update((lesson, max(count, found.get(lesson, 0))) for lesson, count in history.lessons.items())
        return {**found, **{each: each.count for each in self.lessons.values() if each.count and self.updates}}

    def on_backward(self) -> None:
        """A backward pass has come to one of its outputs."""
        task = torch._C._current_graph_task_id()
        if task != self._task:
            self._settle()
            self._task, self.backwards, _unsettled[self] = task, self.backwards + 1, None
            torch.autograd.Variable._execution_engine.queue_callback(self._after_backward)

    def await_update(self, teach: Callable[[], None]) -> None:
        if not self._pending or self._pending[-1] != teach:
            self._pending.append(teach)

    def _after_backward(self) -> None:
        """Note what will show whether the weights moved, and whether the gradients were thrown away before that."""
        with torch._C.DisableTorchFunction():
            learning = [each for each in self.parameters if each.grad is not None] or self.parameters
            self._witnesses = [learning[0], learning[len(learning) // 2], learning[-1]]
            gradient = learning[-1].grad
            if gradient is not None and self._holds_gradient():  # `autograd.grad` leaves the weights' gradients alone
                later(self._forget_latest)
            self._gradient = (gradient, 0 if gradient is None else gradient._version)
            self._version = self._versions()
            # Neither a fused optimizer nor a change through `.data` moves a version, so then the values must tell.
            self._sample = None if self._has_versions else self._witnessed()

    def _forget_latest(self) -> None:
        if len(self._pending) > 1:
            self._pending.pop()

    def _holds_gradient(self) -> bool:
        gradient, version = self._gradient
        return gradient is not None and self._witnesses[-1].grad is gradient and gradient._version == version

    def _witnessed(self) -> Any:
        return torch.cat([_sample(each).to(self._witnesses[0].device) for each in self._witnesses])

    def _settle(self) -> None:
        """The rows whose gradients wait count as learned once the weights move, and not if those are cleared first."""
        if not self._witnesses:
            return
        version = self._versions()
        moved: Any = version != self._version and self.is_read
        self._has_versions = self._has_versions or moved
        if not moved and self._sample is not None and self.is_read:
            before, self._sample = self._sample, self._witnessed()
            moved = (self._sample != before).any()
        later(functools.partial(self._teach, self._holds_gradient()), moved)
        self._version = version

    def _teach(self, still_waiting: bool, moved: Any) -> None:
        for teach in self._pending if moved else ():
            self.updates += 1
            teach()
        if moved or not still_waiting:
            self._pending.clear()


def class_name(module: Any) -> str:
    return str(module.original_name if isinstance(module, torch.jit.ScriptModule) else type(module).__name__)


def origin_of(chain: list[Network], used: set[int]) -> dict[str, Any]:
    """Where these networks' weights came from. `used` are the ids of the last one's parameters that were called."""
    histories = [history for network in chain for history in network.histories.values()]
    remark = next((history.remark for history in reversed(histories) if history.remark), {})
    called = [history.origin for at, history in chain[-1].histories.items() if at in used]
    # Earlier layers may be random on purpose, under a last one that was solved for.
    is_fresh = "fresh" in (called if remark else called[-1:])
    origin = "untraced" if any(history.origin == "untraced" for history in histories) else "loaded"
    loaded = list({history.digest: None for history in histories if history.origin == "loaded"})
    return {"origin": "fresh" if is_fresh else origin, "loaded": loaded[-4:], **remark}


def read_all() -> None:
    """Read the weights that have been trained, before they are copied or replaced."""
    while _unsettled:
        next(iter(_unsettled))._read()


def replacing() -> None:
    """Some weights are about to be loaded or initialised."""
    read_all()
    for network in networks:
        network.is_read = False


def register(tensors: list[Any], origin: str, remark: dict[str, Any] | None = None) -> None:
    """Note where some matrices came from, unless their values are known already."""

    def note(shape: Any, sample: Any) -> None:
        digest = _digest(shape, sample)
        is_derived = origin == "loaded" and any(shape in layout for layout in _trained_shapes)  # as an average is
        _known.setdefault(digest, History("untraced" if is_derived else origin, digest)).remark = remark or {}

    for tensor in tensors:
        if is_plain(tensor) and tensor.ndim > 1:
            later(functools.partial(note, tuple(tensor.shape)), _sample(tensor))


def backwards_through(tensor: Any) -> int:
    """How many backward passes have reached the weights whose memory this tensor shares."""
    place = tensor.data_ptr()
    return sum(net.backwards for net in networks if any(each.data_ptr() == place for each in net.parameters))


def _sample(tensor: Any) -> Any:
    flat = tensor.detach().reshape(-1)
    return flat[:: len(flat) // _SAMPLE | 1].to(torch.float32, copy=True)


def _digest(shape: Any, sample: Any) -> str:
    return key_of(np.concatenate([shape, sample]))


def joined(parts: Any) -> Any:
    """The arrays end to end, or None if one is missing or they do not fit."""
    if not parts or any(part is None or part.shape[1:] != parts[0].shape[1:] for part in parts):
        return None
    return np.concatenate(parts)


def padded(parts: Any) -> Any:
    """The cells of batches end to end. Each batch of texts is as wide as its longest, and zeros change no digest."""
    if any(part is None for part in parts):
        return None
    width = max(part.shape[1] for part in parts)
    return np.concatenate([p if p.shape[1] == width else np.pad(p, [(0, 0), (0, width - p.shape[1])]) for p in parts])


def write_rows(digests: Any, cells: Any, numbers: Any) -> dict[str, str | None]:
    """With their cells, rows can be found in the script's other tables and in the declared data."""
    found = table(digests.view(np.uint32).reshape(-1, 2) if cells is None else cells, cells is None, digests)
    return {"rows": found.key if found else None, "numbers": write_numbers(numbers)}
