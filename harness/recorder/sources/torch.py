"""PyTorch, and with it Lightning, Hugging Face's Trainer and Keras on torch.

Only single calls are watched, never a whole training. No module gets a hook and no mode is entered, since either would
turn off fast paths. The watchers here look at tensors, and leave the books to `passes` and `weights`.
"""

import atexit
import functools
import inspect
import os
import sys
import threading
import weakref
from collections.abc import Callable
from math import prod
from types import FrameType
from typing import Any

import numpy as np

from ..runtime.calls import is_installed, open_calls, signature, site_of
from ..runtime.journal import journal
from . import loaders, measures, passes, predictions, weights
from .tables import ByIdentity, write_source
from .tensors import MOST_CELLS, at_hand, cells_of, is_plain, is_tensor, later, lock, tensors_in, torch

MODULES = ["torch", "torch._dynamo.eval_frame"]

_DROPOUTS = ("dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout", "feature_alpha_dropout")
_RANDOM = ("uniform_", "normal_", "trunc_normal_", "orthogonal_")
_RANDOM_INITS = (*_RANDOM, *(f"{kind}_{name}" for kind in ("xavier", "kaiming") for name in _RANDOM[:2]))
_NO_INPUTS = ("label", "target", "mask", "type_ids", "position")  # in the name of an argument
_LARGEST_TABLE = 1 << 26  # cells

_networks, _tables = ByIdentity(), ByIdentity()
# For a `state_dict()`, its line and the backward passes before it: by its last matrix, and by that one's memory.
_states = ByIdentity()
_latest_states: dict[int, tuple[dict[str, Any], int]] = {}
_sites: dict[object, tuple[dict[str, Any], list[Any]]] = {}
_is_own = functools.cache(lambda file: not is_installed(file))
_wrappers: set[Any] = set()  # their code
_process: dict[str, Any] = {"id": os.getpid(), "is_one_of_ranks": False}


class _Input:
    """The latest step, and the input that it started from."""

    def __init__(self, step: passes.Step, count: int, first: Any) -> None:
        self.step, self.shape = step, (count,) if first is None else first.shape
        is_tracked = first is not None and not first.is_inference()
        self._tensor: Any = is_tracked and weakref.ref(first)
        self._version = is_tracked and first._version

    def is_still(self, first: Any) -> bool:
        return bool(self._tensor and self._tensor() is first and first._version == self._version)

    def may_have_become(self, first: Any) -> bool:
        """Could this be what a network has made of it? Two networks that get the same input are not one."""
        return bool(first.is_floating_point() and len(first) == self.shape[0] and first.shape != self.shape)


class _Thread(threading.local):
    is_busy = False  # within the recorder, or within a watched function that calls another
    called: list[Any] | None = None  # the modules within the outermost one, while that runs
    losses: tuple[Any, ...] = ()  # that were computed within it: the targets of each, and what measures it for a step
    noise = ""
    ignored = measures.IGNORED  # by the latest loss
    batches = 0  # that loaders had given by the latest step
    latest: Any = None  # an `_Input`
    may_go_on = False  # nothing has been made of its output yet, so the next step may be given that


_thread = _Thread()


def patch(module: Any) -> None:
    if module is not torch:  # `torch.compile` is to pass over the wrappers, as it does over what they wrap
        for code in _wrappers:
            module.skip_code(code)
        return
    functional, loader = torch.nn.functional, torch.utils.data.dataloader
    _wrap(torch.nn.Module, "__call__", _forward)
    for name in measures.LOSSES:
        _wrap(functional, name, _loss)
    for name in *_DROPOUTS, "batch_norm":
        _wrap(functional, name, _noise)
    for owner, name in (torch.Tensor, "__eq__"), (torch.Tensor, "eq"), (torch, "eq"):
        _wrap(owner, name, _comparison)
    torch.jit._builtins._register_builtin(torch.eq, "aten::eq")
    for name in _RANDOM_INITS:
        _after(torch.nn.init, name, lambda tensor, *_, **__: weights.register([tensor], "fresh"), weights.replacing)
    _after(torch.nn.Module, "state_dict", _saved)
    _after(torch.nn.Module, "load_state_dict", _loaded, weights.replacing)
    _after(loader.DataLoader, "__init__", lambda _, made, *rest, **__: loaders.sites.set(made, _place(_frames())[1]))
    for name in "__init__", "_reset":
        _after(loader._BaseDataLoaderIter, name, loaders.on_start)
    _after(loader._BaseDataLoaderIter, "_next_index", loaders.on_indices)
    _after(loader._BaseDataLoaderIter, "__next__", loaders.on_batch)
    predictions.networks.append(passes.behind)
    atexit.register(_finish)
    _wrap(os, "_exit", _leaving)


def _wrap(owner: Any, name: str, watcher: Callable[..., Any]) -> None:
    """The watcher is given the function and its arguments, and makes the call."""
    function, is_compiling = getattr(owner, name), torch.compiler.is_compiling
    set_compiler, thread, own = torch._C._dynamo.eval_frame.set_eval_frame, _thread, globals()

    def wrapper(*args: Any, **kwargs: Any) -> Any:  # it names no global, which the compiler would try to import
        if is_compiling():
            return function(*args, **kwargs)
        compiler = set_compiler(None)  # there is one between two graphs of compiled code
        set_compiler(compiler)
        try:
            if compiler is not None or thread.is_busy:
                return function(*args, **kwargs)
            return watcher(function, *args, **kwargs)
        except BaseException as error:
            while error.__traceback__ and error.__traceback__.tb_frame.f_globals is own:  # no frame of ours is shown
                error.__traceback__ = error.__traceback__.tb_next
            raise

    functools.update_wrapper(wrapper, function)
    if inspect.isbuiltin(function):
        wrapper.__qualname__ = name  # where `pickle` looks for it
    else:
        wrapper.__prepare_scriptable__ = lambda: function  # type: ignore[attr-defined]
    _wrappers.add(wrapper.__code__)
    setattr(owner, name, wrapper)


def _after(owner: Any, name: str, note: Callable[..., None], before: Callable[[], None] | None = None) -> None:
    """Give `note` the result and the arguments of each call."""

    def watcher(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if before:
            _quietly(before)
        result = function(*args, **kwargs)
        _quietly(note, result, *args, **kwargs)
        return result

    _wrap(owner, name, watcher)


def _quietly(work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Do some of the recorder's own work, unseen by tensor subclasses, tracers and the script."""
    if _thread.is_busy or _process["is_one_of_ranks"] or _is_traced():
        return None
    _thread.is_busy = True
    try:
        with lock, torch._C.DisableTorchFunction():
            return work(*args, **kwargs)
    except Exception as error:
        journal.problem("watching torch", error)
        return None
    finally:
        _thread.is_busy = False


def _is_traced() -> bool:
    """Are operations being turned into a graph, or run for many inputs at once?"""
    if torch._C._get_tracing_state() or torch._C._len_torch_dispatch_stack():
        return True
    is_captured = torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()
    return bool(is_captured or torch._C._functorch.peek_interpreter_stack())


def _is_inner_work() -> bool:
    """Is this within a backward pass, or within an estimator's own `fit`?"""
    return bool(open_calls.get() or torch._C._current_graph_task_id() != -1)


def _finish() -> None:
    if _process["id"] == os.getpid():  # a loader's worker has a copy of its parent's books
        _quietly(passes.write_all)


def _leaving(function: Any, /, *args: Any, **kwargs: Any) -> None:
    """A forked worker ends without `atexit`."""
    _finish()
    function(*args, **kwargs)


def _frames() -> list[FrameType]:
    """The script's frames, the innermost first. An installed program has only its first."""
    own, frame = [], sys._getframe(1)
    while frame.f_back:
        if _is_own(frame.f_code.co_filename):
            own.append(frame)
        frame = frame.f_back
    return [*own, frame] if _is_own(frame.f_code.co_filename) or not own else own


def _place(frames: list[FrameType]) -> tuple[object, dict[str, Any]]:
    """The path of calls that led here, and its site."""
    path = tuple([(id(frame.f_code), frame.f_lasti) for frame in frames])
    if path not in _sites:
        _sites[path] = site_of(frames), [frame.f_code for frame in frames]  # so that no other code gets their ids
    return path, _sites[path][0]


def _forward(function: Any, module: Any, /, *args: Any, **kwargs: Any) -> Any:
    thread = _thread
    if thread.called is not None:
        thread.called.append(module)
        return function(module, *args, **kwargs)
    network = _quietly(_network_of, module)
    if not network:
        return function(module, *args, **kwargs)
    between, thread.called, thread.losses, thread.noise = thread.noise, [module], (), ""
    try:
        output = function(module, *args, **kwargs)
        _quietly(_stepped, network, thread.called, args, kwargs, output, between)
    finally:
        thread.called, thread.losses, thread.noise = None, (), ""
    return output


def _network_of(module: Any) -> weights.Network | None:
    """None for a module without weights, and for a call that is not the script's."""
    if _is_inner_work() or vars(module).get("_is_replica"):
        return None
    if _process["id"] != os.getpid():
        if torch.utils.data.get_worker_info():
            return None
        _process["id"] = os.getpid()  # its parent writes the passes that came before the fork
        passes.lines.clear()
    network: weights.Network | None = _networks.get(module)
    if network is None and next(module.parameters(), None) is not None:
        ranks = torch.distributed.is_available() and torch.distributed.is_initialized()
        if ranks and torch.distributed.get_world_size() > 1:
            _process["is_one_of_ranks"] = True
            journal.write("problem", text="it cannot join the ranks of `torch.distributed`; score in a single process")
            return None
        network = weights.Network(module)
        _networks.set(module, network)
    return network


def _stepped(network: weights.Network, called: list[Any], args: Any, kwargs: Any, output: Any, noise: str) -> None:
    """Note a network's call. `called` are the modules that ran in it, and `noise` is what ran since the call before."""
    thread, frames = _thread, _frames()
    given, results = [*tensors_in(args, depth=3), *tensors_in(kwargs, depth=3)], list(tensors_in(output))
    targets = {target.data_ptr() for target, _ in thread.losses}
    inputs = [tensor for name, tensor in given if tensor.ndim and not any(word in name for word in _NO_INPUTS)]
    inputs = inputs[:1] + [tensor for tensor in inputs[1:] if tensor.data_ptr() not in targets]
    main = next((tensor for _, tensor in sorted(results, key=lambda each: each[0] != "logits") if tensor.ndim), None)
    if not results or (main is None and not inputs):
        return
    count, first = _rows_of(inputs, main)
    line = _line_at(frames, called[0].training, first)
    is_new = network.visit((line, loaders.progress["iterations"]), line.trains)
    has_loader, thread.batches = thread.batches != loaders.progress["batches"], loaders.progress["batches"]
    if not network.parameters:
        return

    latest: Any = None if first is None else thread.latest
    same_input = latest.step if latest and latest.is_still(first) else None
    goes_on = latest and thread.may_go_on and network not in latest.step.networks and latest.may_have_become(first)
    step = passes.Step(line, network, latest.step if goes_on else None)
    thread.latest, thread.may_go_on = latest if goes_on else _Input(step, count, first), not thread.losses
    thread.latest.step = step
    if first is None and args:  # the rows of a sparse matrix or a graph are known by position, if it comes again
        came_before, dataset = loaders.datasets.get(args[0]), loaders.number_of(args[0], count)
        step.numbers = (dataset << 32) + np.arange(count) if came_before else None
    step.noise = step.noise or thread.noise or (noise if goes_on else "")
    step.per_row = 1 if main is None else _targets_per_row(main, count, first)
    beside = []
    if not line.trains:
        step.noise = step.noise or _unseen_noise(called)
        if not has_loader:
            step.context = journal._events, [v for each in frames[:4] for v in each.f_locals.values() if type(v) is str]
        if is_new:
            parts = called if len(called) > 1 else called[0].modules()
            step.used = {id(each) for part in parts for each in part._parameters.values()}
            beside = [] if has_loader else _labels_at_hand(frames, main, count)
    is_read = main is not None and step.per_row == 1 and main.numel() <= MOST_CELLS and (line.masks or not line.trains)
    cells = None if goes_on or same_input or first is None else _cells(first, inputs, dict(given).get("attention_mask"))
    later(functools.partial(step.arrive, same_input, count), cells, main if is_read else None, *beside)

    for _, measure in thread.losses:
        measure(step)
    returned = [tensor for name, tensor in results if not tensor.ndim and tensor.is_floating_point()][:1]
    if returned:
        _measure_returned(step, returned[0], count, given)
    for tensor in [*([] if main is None else [main]), *returned] or [tensor for _, tensor in results]:
        if tensor.grad_fn is not None:
            by_row = tensor.output_nr if tensor.ndim and len(tensor) == count and step.per_row == 1 else None
            tensor.grad_fn.register_prehook(functools.partial(_quietly, _on_gradient, step, by_row))


def _on_gradient(step: passes.Step, by_row: int | None, gradients: Any) -> None:
    gradient: Any = None if by_row is None else gradients[by_row]
    _thread.may_go_on = False
    step.networks[-1].on_backward()
    later(step.on_gradient, gradient.reshape(gradient.shape[0], -1).any(dim=1) if is_plain(gradient) else None)


def _line_at(frames: list[FrameType], is_training: bool, first: Any) -> passes.Line:
    """At a line's first step, the script's whole tables are recorded, in which the step's rows can be found again."""
    path, site = _place(frames)
    key = (path, is_training, torch.is_grad_enabled())
    if key not in passes.lines:
        passes.lines[key] = passes.Line(site)
        width = 0 if first is None else prod(first.shape[1:])
        alike = [each for each in at_hand(frames) if each.ndim > 1 and prod(each.shape[1:]) == width]
        for each in sorted((each for each in alike if width * len(each) <= _LARGEST_TABLE), key=len, reverse=True)[:4]:
            if len(each) > len(first) and not (_tables.get(each) or getattr(each, "requires_grad", False)):
                _tables.set(each, True)
                later(write_source, cells_of(each))
    return passes.lines[key]


def _rows_of(inputs: list[Any], main: Any) -> tuple[int, Any]:
    """How many rows a step has, and its first input with those along the first dimension."""
    if not inputs:
        return len(main), None
    first = inputs[0]
    if main is not None and main.ndim <= 2 and len(main) != len(first):
        if first.ndim > 1 and first.shape[1] == len(main):  # the time steps of a sequence come first
            return len(main), first.transpose(0, 1)
        if len(main) % len(first):  # the nodes of many graphs give a row for each graph
            return len(main), None
    return len(first), first


def _targets_per_row(main: Any, count: int, first: Any) -> int:
    """More than one for the tokens of a text, and for the pixels of an image."""
    if main.ndim <= 2:
        return len(main) // count or 1
    return main.shape[1] if first is None or not first.is_floating_point() else 1


def _cells(first: Any, inputs: list[Any], mask: Any) -> Any:
    """A row is its first input. Where that says too little, as a user's number does, others belong to it."""
    if mask is not None and mask.shape == first.shape:  # a text is the same however it is padded
        return cells_of(first.detach() * mask)
    count = len(first)
    columns = [each.reshape(count, 1) for each in inputs if each.numel() == len(each) == count]
    if first.numel() != count:  # categories come with numbers
        numbers = [each for each in inputs[1:] if each.ndim == 2 and len(each) == count and each.is_floating_point()]
        columns = [first, *numbers] if first.ndim == 2 and not first.is_floating_point() else []
    if len(columns) > 1:
        return cells_of(torch.cat([column.detach().to(first.device, torch.float32) for column in columns], dim=1))
    return cells_of(first.detach() if first.requires_grad else first)


def _labels_at_hand(frames: list[FrameType], main: Any, count: int) -> list[Any]:
    """The variables that could be the labels of a step's rows, or of a table that holds them."""
    if main is None or count < predictions.FEWEST:
        return []
    found = [each for each in at_hand(frames) if count <= len(each) and prod(each.shape) <= MOST_CELLS]
    found = [each for each in found if prod(each.shape) == len(each) or tuple(each.shape) == tuple(main.shape)]
    found = [each for each in found if not getattr(each, "requires_grad", False) and "bool" not in str(each.dtype)]
    return [each if is_tensor(each) else each.copy() for each in sorted(found, key=len)[:8]]


def _noise(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not _thread.noise and function.__name__ == "batch_norm":
        is_training = args[5] if len(args) > 5 else kwargs.get("training")
        keeps_statistics = (args[1] if len(args) > 1 else kwargs.get("running_mean")) is not None
        _thread.noise = "batch norm" if is_training is True and keeps_statistics else ""
    elif not _thread.noise:
        share = args[1] if len(args) > 1 else kwargs.get("p", 0.5)
        is_training = args[2] if len(args) > 2 else kwargs.get("training", "alpha" not in function.__name__)
        _thread.noise = "dropout" if is_training is True and isinstance(share, float) and share > 0 else ""
    return function(*args, **kwargs)


def _unseen_noise(called: list[Any]) -> str:
    """Recurrent layers and attention drop out within one operation, and a compiled module shows none of its calls."""
    is_opaque = len(called) == 1
    for part in [part for part in (called[0].modules() if is_opaque else called) if part.training]:
        kind = weights.class_name(part) if is_opaque else ""
        is_stacked = isinstance(part, torch.nn.RNNBase) and part.num_layers > 1
        drops_within = (is_stacked or isinstance(part, torch.nn.MultiheadAttention)) and part.dropout
        if drops_within or (kind.lower() in _DROPOUTS and float(getattr(part, "p", 0))):
            return "dropout"
        if kind.startswith("BatchNorm") and getattr(part, "running_mean", None) is not None:
            return "batch norm"
    return ""


def _loss(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    _thread.is_busy = True
    try:
        result = function(*args, **kwargs)
    finally:
        _thread.is_busy = False
    _quietly(_note_loss, function, args, kwargs, result)
    return result


def _note_loss(function: Any, args: Any, kwargs: Any, result: Any) -> None:
    """A loss within a network is measured once that has returned, when its step is known."""
    given = {**dict(zip(signature(function).parameters, args)), **kwargs}  # noqa: B905
    outputs, targets = given["input"], given["target"]
    if not (_thread.latest or _thread.called) or _is_inner_work() or not all(map(is_plain, (result, outputs, targets))):
        return
    frames, loss = _frames(), measures.Loss(function.__name__, given, result)
    place, total, _thread.ignored = _place(frames), result.detach().sum() if result.ndim else result, loss.ignored

    def keep(step: passes.Step | None, total: Any, outputs: Any, targets: Any, *masks: Any) -> None:
        term = loss.term(total, outputs, targets)
        passes.measured(loss.metric, *place, term, step, *masks)

    def measure(step: passes.Step | None, *masks: Any) -> None:
        latest, _thread.may_go_on = step or _thread.latest.step, False
        is_wanted = latest.per_row == 1 and outputs.ndim <= 2 and (masks or not latest.line.trains)
        later(functools.partial(keep, step), total, _small(outputs) if is_wanted else None, _small(targets), *masks)

    if _thread.called is not None:
        _thread.losses += ((targets, measure),)
    else:
        measure(None, *_masks(frames, outputs))


def _small(tensor: Any) -> Any:
    return tensor if tensor.numel() <= MOST_CELLS else None


def _measure_returned(step: passes.Step, loss: Any, count: int, given: list[Any]) -> None:
    """A loss that the network returns. Where no call shows its targets, they are its last argument of integers."""
    inner = [targets for targets, _ in _thread.losses]
    labels = inner or [tensor for name, tensor in given[1:] if not tensor.is_floating_point() and "mask" not in name]

    def keep(value: Any, targets: Any) -> None:
        size = count if targets is None or step.per_row == 1 else int((targets >= 0).sum())
        term = measures.Term(float(value) * size, size, count)
        term.n, term.unit = size, "rows" if size == count else "targets"
        passes.measured("loss", step.line, step.line.site, term if size else None, step)

    later(keep, loss, _small(labels[-1]) if labels else None)


def _comparison(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    result = function(*args, **kwargs)
    is_candidate = _thread.latest and _thread.called is None and len(args) == 2 and is_tensor(args[1])
    if is_candidate and _is_own(sys._getframe(2).f_code.co_filename):
        _quietly(_note_comparison, *args)
    return result


def _note_comparison(left: Any, right: Any) -> None:
    """A script may leave out of its tokens' accuracy the padding that its loss ignores."""
    padding = _thread.ignored
    has_padding = padding != measures.IGNORED and _thread.latest.step.per_row > 1

    def keep(left: Any, right: Any, *masks: Any) -> None:
        passes.measured("accuracy", *place, measures.of_comparison(left, right), None, *masks)
        for side, labels in enumerate((left, right)) if has_padding and left.shape == right.shape else ():
            term = measures.of_comparison(left[labels != padding], right[labels != padding])
            passes.measured("accuracy", (place[0], side), place[1], term, None)

    is_pair = is_plain(left) and is_plain(right) and left is not right and left.numel() == right.numel() <= MOST_CELLS
    if is_pair and (left.ndim or _thread.latest.shape[0] == 1):
        frames = _frames()
        place, _thread.may_go_on = _place(frames), False
        later(keep, left, right, *_masks(frames, left))


def _masks(frames: list[FrameType], scored: Any) -> list[Any]:
    """The variables that could have chosen these rows from among the latest step's, or be the labels of all those."""
    step, count = _thread.latest.step, _thread.latest.shape[0]
    if not scored.ndim or len(scored) >= count or step.per_row > 1:
        return []
    step.line.masks = True
    return [each for each in at_hand(frames) if each.ndim == 1 and len(each) in (count, len(scored))]


def _saved(state: Any, module: Any, /, *args: Any, **options: Any) -> None:
    if args or "destination" in options:  # which a module passes to its parts
        return
    weights.read_all()
    for tensor in [each for each in state.values() if is_plain(each) and each.ndim > 1][-1:]:
        _latest_states[tensor.data_ptr()] = _place(_frames())[1], weights.backwards_through(tensor)
        _states.set(tensor, _latest_states[tensor.data_ptr()])


def _loaded(result: Any, module: Any, /, state_dict: Any, *args: Any, **options: Any) -> None:
    """A load is worth a remark if it missed some weights, or if its state was no copy and so went on learning."""
    site = _place(_frames())[1]
    remark = {"load": site} if result.missing_keys else {}
    for tensor in filter(is_plain, state_dict.values()):
        taken = _states.get(tensor) or _latest_states.get(tensor.data_ptr())  # `.cpu()` copies nothing there
        if taken and weights.backwards_through(tensor) > taken[1]:
            remark = {"load": site, "live": taken[0]}
    weights.register(list(module.parameters()), "loaded", remark)
