"""Which rows a network's weights have learned from.

History follows the weights and not the object that holds them: each matrix is known by a digest of some of its values,
so a copy, a checkpoint and a compiled model keep their history, and a reset loses it.
"""

from __future__ import annotations

import functools
import itertools
import weakref
from collections import Counter, deque

import numpy as np

from ..runtime.journal import journal
from .digests import key_of, row_digests
from .loaders import streams
from .tables import table
from .tensors import MOST_CELLS, is_plain, later, torch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Protocol

    class Step(Protocol):
        """One call of a network, as `passes` keeps it."""

        line: Any
        rows: Rows
        taught: Any
        in_losses: list[Any]
        truth: Any

        def on_learned(self, lesson: Lesson) -> None: ...


_SAMPLE = 32  # values of each matrix
_MOST_KNOWN = 100_000  # matrices
_MOST_ROWS = 1 << 21  # of one lesson
_MOST_UNNUMBERED = 1 << 17  # rows of one lesson that no dataset numbers. Noise makes new ones in every epoch
_MOST_SOURCES = 64
_MOST_PENDING = 4096  # steps whose gradients wait for an update

_known: dict[str, History] = {}  # by the digest of a matrix
_unknown = itertools.count(1)  # tells apart the steps whose rows are not known
_trained_shapes: set[tuple[Any, ...]] = set()
_unsettled: dict[Network, None] = {}  # that have had gradients since their weights were last read
networks: weakref.WeakSet[Network] = weakref.WeakSet()
saved: deque[tuple[str, History]] = deque(maxlen=64)  # what another process may load


class Lesson:
    """The rows with which one line has moved a network's weights, each once, in the order in which they first came."""

    def __init__(self, site: dict[str, Any]) -> None:
        self.site, self.count, self.event = site, 0, ""
        self.parts: list[tuple[Any, ...]] = []  # digests, source, indices, cells and labels
        self.sources: dict[str, set[int]] = {}  # the indices that each dataset has given
        self.times: Counter[int] = Counter()  # how often each digest came without an index
        self.twins: set[int] = set()  # that came twice in one batch
        self.given_by: dict[int, str] = {}  # the first dataset with each digest
        self.batches: set[str] = set()

    def add(self, step: Step) -> None:
        rows = step.rows
        if not rows.are_known or (rows.source in self.sources and self.sources[rows.source] >= rows.index_set()):
            return
        chosen = np.arange(rows.count) if step.taught is None else np.flatnonzero(step.taught)
        if step.in_losses and all(places is not None for places in step.in_losses):  # and not just their neighbours
            chosen = np.intersect1d(chosen, np.concatenate(step.in_losses))
        is_numbered = rows.indices is not None or len(chosen) < rows.count
        source, indices = rows.numbering()
        source *= is_numbered
        if is_numbered and source not in self.sources and len(self.sources) < _MOST_SOURCES:
            if self.times.keys() >= set(rows.digests[chosen].tolist()):  # Keras makes a dataset for each epoch
                return
            self.sources[source] = set()
        if source in self.sources:
            seen, given = self.sources[source], dict(zip(indices[chosen].tolist(), chosen.tolist()))  # noqa: B905
            new = [at for index, at in given.items() if index not in seen and self.count < _MOST_ROWS]
            if new:
                seen.update(given)
                digests = rows.digests.tolist()  # the same rows may come again as another dataset
                new = [at for at in new if self.given_by.setdefault(digests[at], source) == source]
                self.times.update(digests[at] for at in new)
        else:
            new, source, indices = self._unnumbered(rows.digests, chosen), "", None
        if new:
            fits = rows.cells is not None and self.count * rows.cells.shape[1] < MOST_CELLS
            extras = indices, rows.cells if fits else None, step.truth
            self.parts.append((rows.digests[new], source, *(None if each is None else each[new] for each in extras)))
            self.count += len(new)

    def _unnumbered(self, digests: Any, chosen: Any) -> list[int]:
        key = key_of(digests)
        if key in self.batches or max(self.count, len(self.batches)) >= _MOST_UNNUMBERED:
            return []
        self.batches.add(key)
        given = digests[chosen].tolist()
        new = {digest: at for digest, at in zip(given, chosen.tolist()) if digest not in self.times}  # noqa: B905
        if len(set(given)) < len(given):
            self.twins.update(digest for digest, times in Counter(given).items() if times > 1)
        self.times.update(given)
        return list(new.values())

    def write(self) -> str:
        """A row without an index is written again at the end for each twin, going by how much more often it came."""
        if not self.event:
            digests, sources, indices, cells, labels = zip(*self.parts)  # noqa: B905
            usual = max(np.quantile(list(self.times.values()), 0.1), sum(self.times.values()) / _MOST_ROWS)
            every, sizes = np.concatenate(digests), list(map(len, digests))
            names = list(dict.fromkeys(sources))
            numbers = [np.full(size, -1) if each is None else each for size, each in zip(sizes, indices)]  # noqa: B905
            numbered = np.stack([np.repeat([names.index(each) for each in sources], sizes), np.concatenate(numbers)])
            copies = [max(round(self.times[each] / usual) - 1, each in self.twins) for each in every.tolist()]
            twins = np.repeat(np.arange(len(every)), np.where(numbered[1] < 0, copies, 0))
            order, table, truth = np.concatenate([np.arange(len(every)), twins]), padded(cells), joined(labels)
            self.event = journal.write(
                "lesson",
                site=self.site,
                rows=write_rows(
                    every[order],
                    table[order] if table is not None and table[:1].size * len(order) <= 2 * MOST_CELLS else None,
                ),
                sources=["" if name in streams else name for name in names],
                indices=journal.array(numbered[:, order].astype(np.int32)),
                twins=journal.array(twins),
                labels=None if truth is None else journal.array(truth[order]),
            )
        return self.event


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
        self.backwards = 0
        self.digests: dict[int, str] = {}  # by the id of each matrix
        self.histories: dict[int, History] = {}
        self.lessons: dict[object, Lesson] = {}  # by line, since its weights were last replaced
        self.updates = 0  # since they were last read
        self.key = ""  # of all its weights
        self._pending: deque[Step] = deque(maxlen=_MOST_PENDING)
        self._task = -1
        self._visited: object = None
        self._versioned: list[Any] = []
        self._witnesses: list[Any] = []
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

    def on_gradient(self, step: Step, reached: Any) -> None:
        """A backward pass has come to a step's output. `reached` says which rows it has a gradient for, or is None."""
        task = torch._C._current_graph_task_id()
        if task != self._task:
            self._settle()
            self._task, self.backwards, _unsettled[self] = task, self.backwards + 1, None
            torch.autograd.Variable._execution_engine.queue_callback(self._after_backward)
        later(functools.partial(self._await_update, step), reached)

    def _await_update(self, step: Step, reached: Any) -> None:
        if reached is not None:
            step.taught = reached.copy() if step.taught is None else step.taught | reached
        if not self._pending or self._pending[-1] is not step:
            self._pending.append(step)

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
        for step in self._pending if moved else ():
            line = step.line
            line.trains, self.updates = True, self.updates + 1
            lesson = self.lessons.get(line) or self.lessons.setdefault(line, Lesson(line.site))
            lesson.add(step)
            step.on_learned(lesson)
        if moved or not still_waiting:
            self._pending.clear()


def class_name(module: Any) -> str:
    return str(module.original_name if isinstance(module, torch.jit.ScriptModule) else type(module).__name__)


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


def write_rows(digests: Any, cells: Any) -> str:
    """With their cells, rows can be found in the script's other tables and in the declared data."""
    found = table(digests.view(np.uint32).reshape(-1, 2) if cells is None else cells, cells is None, digests)
    assert found
    return str(found.key)


class Rows:
    """The rows of one step."""

    def __init__(self, count: int, cells: Any) -> None:
        self.count, self.cells, self.are_known = count, cells, cells is not None
        self.source = ""  # the dataset that a loader took them from
        self.indices: Any = None  # and their indices there

    @functools.cached_property
    def digests(self) -> Any:
        if self.cells is not None:
            return row_digests(self.cells)
        source, indices = self.numbering()
        table = np.full(self.count, int(source) if source else -next(_unknown))
        return row_digests(np.stack([table, indices >> 16, indices & 0xFFFF], axis=1))

    @functools.cached_property
    def key(self) -> str:
        return key_of(self.digests)

    def index_set(self) -> set[int]:
        return set(self.numbering()[1].tolist())

    def numbering(self) -> tuple[str, Any]:
        """Without a loader, the input is its own dataset, as all the nodes of a graph are."""
        if self.indices is not None:
            return self.source, self.indices
        return "" if self.cells is None else self.key, np.arange(self.count)
