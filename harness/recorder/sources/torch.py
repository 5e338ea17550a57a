"""PyTorch, and with it Lightning, Hugging Face's Trainer and Keras on torch.

Only single calls are watched, never a whole training. No module gets a hook and no mode is entered, since either would
turn off fast paths. The watchers here look at tensors, and leave the books to `passes` and `weights`.
"""

from __future__ import annotations

import atexit
import functools
import inspect
import os
import sys
import threading
import weakref

from ..runtime.calls import _site, is_installed, open_calls
from ..runtime.journal import journal
from . import loaders, measures, passes, predictions, weights
from .tables import ByIdentity, table
from .tensors import MOST_CELLS, at_hand, cells_of, is_plain, is_tensor, later, lock, tensors_in, torch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

MODULES = ["torch", "torch._dynamo.eval_frame"]

# Each loss, and the metric that it is.
_LOSSES = {
    **dict.fromkeys(("cross_entropy", "nll_loss", "binary_cross_entropy"), "log_loss"),
    "binary_cross_entropy_with_logits": "log_loss",
    "mse_loss": "mse",
    "l1_loss": "mae",
    **dict.fromkeys(("smooth_l1_loss", "huber_loss", "poisson_nll_loss", "soft_margin_loss"), "loss"),
}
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
_signature = functools.cache(inspect.signature)
_process: dict[str, Any] = {"id": os.getpid(), "is_one_of_ranks": False}


class _Input:
    """The latest step, and the input that it started from."""

    def __init__(self, step: passes.Step, count: int, first: Any) -> None:
        self.step, self.shape = step, (count,) if first is None else first.shape
        is_tracked = first is not None and not first.is_inference()
        self._tensor: Any = weakref.ref(first) if is_tracked else None
        self._version = first._version if is_tracked else 0

    def is_still(self, first: Any) -> bool:
        return (
            first is not None
            and self._tensor is not None
            and self._tensor() is first
            and first._version == self._version
        )

    def may_have_become(self, first: Any) -> bool:
        """Could this be what a network has made of it? Two networks that get the same input are not one."""
        return (
            first is not None
            and first.is_floating_point()
            and len(first) == self.shape[0]
            and first.shape != self.shape
        )


class _Thread(threading.local):
    is_busy = False  # within the recorder, or within a watched function that calls another
    called: list[Any] | None = None  # the modules within the outermost one, while that runs
    losses: tuple[Any, ...] = ()  # that were computed within it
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
    for name in _LOSSES:
        _wrap(functional, name, _loss)
    for name in *_DROPOUTS, "batch_norm":
        _wrap(functional, name, _noise)
    for owner, name in (torch.Tensor, "__eq__"), (torch.Tensor, "eq"), (torch, "eq"):
        _wrap(owner, name, _comparison)
    torch.jit._builtins._register_builtin(torch.eq, "aten::eq")
    for name in _RANDOM_INITS:
        _wrap(torch.nn.init, name, _initialising)
    _wrap(torch.nn.Module, "state_dict", _saving)
    _wrap(torch.nn.Module, "load_state_dict", _loading)
    _after(loader.DataLoader, "__init__", lambda _, made, *rest: loaders.sites.set(made, _place(_frames())[1]))
    for name in "__init__", "_reset":
        _after(loader._BaseDataLoaderIter, name, lambda _, iterator, made, *rest: loaders.begin(iterator, made))
    _after(loader._BaseDataLoaderIter, "_next_index", lambda indices, iterator: loaders.on_indices(iterator, indices))
    _after(loader._BaseDataLoaderIter, "__next__", lambda data, iterator: loaders.on_batch(iterator, data))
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


def _after(owner: Any, name: str, note: Callable[..., None]) -> None:
    def watcher(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        _quietly(note, result, *args)
        return result

    _wrap(owner, name, watcher)


def _quietly(work: Callable[..., Any], *args: Any) -> Any:
    """Do some of the recorder's own work, unseen by tensor subclasses, tracers and the script."""
    if _thread.is_busy or _process["is_one_of_ranks"] or _is_traced():
        return None
    _thread.is_busy = True
    try:
        with lock, torch._C.DisableTorchFunction():
            return work(*args)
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
    path = tuple([(id(frame.f_code), frame.f_lasti) for frame in frames])
    if path not in _sites:
        _sites[path] = _site(frames), [frame.f_code for frame in frames]  # so that no other code gets their ids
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
        _quietly(_stepped, network, args, kwargs, output, between)
    finally:
        thread.called, thread.losses, thread.noise = None, (), ""
    return output


def _network_of(module: Any) -> weights.Network | None:
    """None for a module without weights, for a call within a backward pass, and within an estimator's own `fit`."""
    if open_calls.get() or torch._C._current_graph_task_id() != -1 or vars(module).get("_is_replica"):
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


def _stepped(network: weights.Network, args: Any, kwargs: Any, output: Any, noise_before: str) -> None:
    thread, frames = _thread, _frames()
    module, given = thread.called[0], [*tensors_in(args, depth=3), *tensors_in(kwargs, depth=3)]  # type: ignore[index]
    results = list(tensors_in(output))
    targets = {target.data_ptr() for *_, target in thread.losses}
    inputs = [tensor for name, tensor in given if tensor.ndim and not any(word in name for word in _NO_INPUTS)]
    inputs = inputs[:1] + [tensor for tensor in inputs[1:] if tensor.data_ptr() not in targets]
    main = next((tensor for _, tensor in sorted(results, key=lambda each: each[0] != "logits") if tensor.ndim), None)
    if not results or (main is None and not inputs):
        return
    count, first = _rows_of(inputs, main)
    path, site = _place(frames)
    key = (path, module.training, torch.is_grad_enabled())
    line = passes.lines.get(key)
    if line is None:
        line = passes.lines[key] = passes.Line(site)
        _write_tables(frames, first)
    is_new = network.visit((line, loaders.progress["iterations"]), line.trains)
    has_loader, thread.batches = thread.batches != loaders.progress["batches"], loaders.progress["batches"]
    if not network.parameters:
        return

    latest = thread.latest
    earlier, is_same = latest and latest.step, latest and latest.is_still(first)
    follows = thread.may_go_on and network not in earlier.networks and latest.may_have_become(first)
    step = passes.Step(line, network, earlier if follows else None)
    thread.latest, thread.may_go_on = latest if follows else _Input(step, count, first), not thread.losses
    thread.latest.step = step
    if first is None and args:  # the rows of a sparse matrix or a graph are known by position, if it comes again
        is_named, name = loaders.is_named(args[0]), loaders.name_of(args[0], count)
        step.source = name if is_named else ""
    step.noise = step.noise or thread.noise or (noise_before if follows else "")
    step.per_row = 1 if main is None else _targets_per_row(main, count, first)
    beside = []
    if not line.trains:
        step.noise = step.noise or _noise_in(module, thread.called or [])
        if not has_loader:
            step.context = journal._events, [v for each in frames[:4] for v in each.f_locals.values() if type(v) is str]
        if is_new:
            parts = thread.called if len(thread.called or ()) > 1 else module.modules()
            step.used = {id(each) for part in parts or () for each in part._parameters.values()}
            beside = [] if has_loader else _labels_at_hand(frames, main, count)
    is_read = main is not None and step.per_row == 1 and main.numel() <= MOST_CELLS and (line.masks or not line.trains)
    mask = next((tensor for name, tensor in given if name == "attention_mask"), None)
    cells = None if follows or is_same or first is None else _cells(first, inputs, mask)
    later(
        functools.partial(step.arrive, earlier if is_same else None, count), cells, main if is_read else None, *beside
    )

    returned = [tensor for name, tensor in results if not tensor.ndim and tensor.is_floating_point()][:1]
    for loss in thread.losses:
        _measure_loss(step, *loss)
    if returned:
        _measure_returned(step, site, returned[0], count, given)
    for tensor in [*([] if main is None else [main]), *returned] or [tensor for _, tensor in results]:
        if tensor.grad_fn is not None:
            by_row = tensor.output_nr if tensor.ndim and len(tensor) == count and step.per_row == 1 else None
            tensor.grad_fn.register_prehook(functools.partial(_quietly, _on_gradient, network, step, by_row))


def _on_gradient(network: weights.Network, step: passes.Step, by_row: int | None, gradients: Any) -> None:
    gradient: Any = None if by_row is None else gradients[by_row]
    _thread.may_go_on = False
    network.on_gradient(step, gradient.reshape(gradient.shape[0], -1).any(dim=1) if is_plain(gradient) else None)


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


def _write_tables(frames: list[FrameType], first: Any) -> None:
    """Record the script's whole tables, in which the rows of a step can be found again."""

    def write(cells: Any) -> None:
        found = table(cells)
        if found:
            journal.write("array", site=None, rows=found.key)

    cells = first.numel() // len(first) if first is not None else 0
    alike = [each for each in at_hand(frames) if each.ndim > 1 and _size(each) == cells * len(each) <= _LARGEST_TABLE]
    for each in sorted(alike, key=len, reverse=True)[:4]:
        if len(each) > len(first) and not (_tables.get(each) or getattr(each, "requires_grad", False)):
            _tables.set(each, True)
            later(write, cells_of(each))


def _labels_at_hand(frames: list[FrameType], main: Any, count: int) -> list[Any]:
    """The variables that could be the labels of a step's rows, or of a table that holds them."""
    if main is None or count < predictions.FEWEST:
        return []
    found = [each for each in at_hand(frames) if count <= len(each) and _size(each) <= MOST_CELLS]
    found = [each for each in found if _size(each) == len(each) or tuple(each.shape) == tuple(main.shape)]
    found = [each for each in found if not getattr(each, "requires_grad", False) and "bool" not in str(each.dtype)]
    return [each if is_tensor(each) else each.copy() for each in sorted(found, key=len)[:8]]


def _size(values: Any) -> int:
    return int(values.numel() if is_tensor(values) else values.size)


def _noise(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not _thread.noise and len(args) + len(kwargs):
        if function.__name__ == "batch_norm":
            is_training = args[5] if len(args) > 5 else kwargs.get("training")
            keeps_statistics = (args[1] if len(args) > 1 else kwargs.get("running_mean")) is not None
            _thread.noise = "batch norm" if is_training is True and keeps_statistics else ""
        else:
            share = args[1] if len(args) > 1 else kwargs.get("p", 0.5)
            is_training = args[2] if len(args) > 2 else kwargs.get("training", "alpha" not in function.__name__)
            _thread.noise = "dropout" if is_training is True and isinstance(share, float) and share > 0 else ""
    return function(*args, **kwargs)


def _noise_in(module: Any, called: list[Any]) -> str:
    """Recurrent layers and attention drop out within one operation, and a compiled module shows none of its calls."""
    is_opaque = len(called) == 1
    for part in module.modules() if is_opaque else called:
        if part.training:
            kind = weights.class_name(part)
            is_stacked = isinstance(part, torch.nn.RNNBase) and part.num_layers > 1
            if (is_stacked or isinstance(part, torch.nn.MultiheadAttention)) and part.dropout:
                return "dropout"
            if (
                kind in ("Dropout", "Dropout1d", "Dropout2d", "Dropout3d")
                and is_opaque
                and float(getattr(part, "p", 0))
            ):
                return "dropout"
            if kind.startswith("BatchNorm") and is_opaque and getattr(part, "running_mean", None) is not None:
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
    given = {**dict(zip(_signature(function).parameters, args)), **kwargs}  # noqa: B905
    outputs, targets = given["input"], given["target"]
    if not (_thread.latest or _thread.called) or torch._C._current_graph_task_id() != -1 or open_calls.get():
        return
    if not all(map(is_plain, (result, outputs, targets))):
        return
    options = {
        "shape": tuple(outputs.shape),
        "target shape": tuple(targets.shape),
        "of classes": function.__name__ in ("cross_entropy", "nll_loss") and not targets.is_floating_point(),
        "ignore_index": given.get("ignore_index", measures.IGNORED),
        "reduction": "sum" if given.get("size_average") is False or result.ndim else given.get("reduction", "mean"),
    }
    is_plain_loss = all(given.get(name) is None for name in ("weight", "pos_weight")) and not given.get(
        "label_smoothing"
    )
    options["metric"] = _LOSSES[function.__name__] if is_plain_loss else "loss"
    frames, _thread.ignored = _frames(), options["ignore_index"]
    loss = (
        function.__name__,
        _place(frames),
        options,
        result.detach().sum() if result.ndim else result,
        outputs,
        targets,
    )
    if _thread.called is not None:
        _thread.losses += (loss,)
    else:
        _measure_loss(None, *loss, *_masks(frames, outputs))


def _measure_loss(step: Any, name: str, place: Any, options: Any, result: Any, *tensors: Any) -> None:
    def keep(result: Any, outputs: Any, targets: Any, *masks: Any) -> None:
        term = measures.of_loss(name, options, result, outputs, targets)
        passes.measured(options["metric"], *place, term, step, *masks)

    outputs, targets, *masks = tensors
    latest, _thread.may_go_on = step or _thread.latest.step, False
    is_wanted = latest.per_row == 1 and outputs.ndim <= 2 and (masks or not latest.line.trains)
    outputs = outputs if is_wanted and outputs.numel() <= MOST_CELLS else None
    later(keep, result, outputs, targets if targets.numel() <= MOST_CELLS else None, *masks)


def _measure_returned(step: passes.Step, site: dict[str, Any], loss: Any, count: int, given: list[Any]) -> None:
    """A loss that the network returns. Where no call shows its targets, they are its last argument of integers."""
    inner = [targets for *_, targets in _thread.losses]
    labels = inner or [tensor for name, tensor in given[1:] if not tensor.is_floating_point() and "mask" not in name]

    def keep(value: Any, targets: Any) -> None:
        size = count if targets is None or step.per_row == 1 else int((targets >= 0).sum())
        term = measures.Term(float(value) * size, size, count)
        term.n, term.unit = size, "rows" if size == count else "targets"
        passes.measured("loss", step.line, site, term if size else None, step)

    later(keep, loss, labels[-1] if labels and labels[-1].numel() <= MOST_CELLS else None)


def _comparison(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    result = function(*args, **kwargs)
    thread = _thread
    is_candidate = thread.latest and thread.called is None and len(args) == 2 and is_tensor(args[1])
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


def _initialising(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    _quietly(weights.replacing)
    result = function(*args, **kwargs)
    _quietly(weights.register, [result], "fresh")
    return result


def _saving(function: Any, module: Any, /, *args: Any, **kwargs: Any) -> Any:
    def note() -> None:
        weights.read_all()
        site = _place(_frames())[1]
        for tensor in [each for each in state.values() if is_plain(each) and each.ndim > 1][-1:]:
            _latest_states[tensor.data_ptr()] = site, weights.backwards_through(tensor)
            _states.set(tensor, _latest_states[tensor.data_ptr()])

    state = function(module, *args, **kwargs)
    if not args and "destination" not in kwargs:  # which a module passes to its parts
        _quietly(note)
    return state


def _loading(function: Any, module: Any, /, *args: Any, **kwargs: Any) -> Any:
    def note() -> None:
        remark = {"site": _place(_frames())[1], "missed": len(result.missing_keys)}
        for tensor in filter(is_plain, (args[0] if args else kwargs["state_dict"]).values()):
            taken = _states.get(tensor) or _latest_states.get(tensor.data_ptr())  # `.cpu()` copies nothing there
            if taken and weights.backwards_through(tensor) > taken[1]:
                remark["live"] = taken[0]  # a state that is not copied goes on learning
        weights.register(list(module.parameters()), "loaded", remark if remark["missed"] or "live" in remark else None)

    _quietly(weights.replacing)
    result = function(module, *args, **kwargs)
    _quietly(note)
    return result
