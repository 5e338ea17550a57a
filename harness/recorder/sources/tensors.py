"""Reading torch's tensors without making the script wait for a CUDA device. Other accelerators are waited for."""

import functools
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from types import FrameType, ModuleType
from typing import Any

import numpy as np

from ..runtime.calls import variables

torch: Any = sys.modules["torch"]

WIDEST = 1024  # cells of a row that its digest is made of, by which it is known if no loader numbers it
MOST_CELLS = 1 << 22  # of one tensor that is read, or of all that one pass keeps
_MOST_ITEMS = 32  # of a container that is searched for tensors

lock = threading.RLock()
_waiting: deque[tuple[list[Any], Callable[..., None], list[Any]]] = deque()


def later(use: Callable[..., None], *tensors: Any) -> None:
    """Call `use` with these tensors as arrays, after all the uses that were asked for before.

    On the CPU that is at once, and the arrays share the tensors' memory. From a GPU the copies are only started, and a
    later call finds them done. So the recorder's books lag behind the script, and never hold it up.
    """
    events: list[Any] = []
    _waiting.append((events, use, [_start_copy(tensor, events) for tensor in tensors]))
    catch_up(wait=False)


def catch_up(wait: bool = True) -> None:
    while _waiting and (wait or all(event.query() for event in _waiting[0][0])):
        events, use, copies = _waiting.popleft()
        for event in events:
            event.synchronize()
        with np.errstate(all="ignore"):
            use(*(copy.numpy() if is_tensor(copy) else copy for copy in copies))


def _start_copy(tensor: Any, events: list[Any]) -> Any:
    if not is_tensor(tensor):
        return tensor
    tensor = tensor.detach() if tensor.requires_grad else tensor
    if tensor.dtype.is_floating_point and tensor.dtype.itemsize < 4:  # NumPy has no bfloat16
        tensor = tensor.float()
    if not tensor.is_cuda:
        return tensor.cpu().clone() if _waiting else tensor.cpu()
    copy = tensor.to("cpu", non_blocking=True)
    events.append(torch.cuda.current_stream(tensor.device).record_event())
    return copy


def is_tensor(value: Any) -> bool:
    return issubclass(type(value), torch.Tensor)


def is_plain(value: Any) -> bool:
    """Is it a dense tensor of real numbers that holds data? Keras builds its layers on tensors that hold none."""
    if not _is_plain_class(value.__class__) or value.layout is not torch.strided:
        return False
    return not (value.is_meta or value.is_nested or value.is_quantized or value.dtype.is_complex or 0 in value.shape)


@functools.cache
def _is_plain_class(kind: Any) -> bool:
    if not issubclass(kind, torch.Tensor) or issubclass(kind, torch.nn.parameter.UninitializedTensorMixin):
        return False
    return kind.__torch_dispatch__ is torch.Tensor.__torch_dispatch__


def tensors_in(value: Any, name: str = "", depth: int = 2) -> Iterator[tuple[str, Any]]:
    """Each plain tensor in a batch, an argument or an output, with the key that it stands under."""
    if is_tensor(value):
        if is_plain(value):
            yield name, value
    elif depth and isinstance(value, (tuple, list)):
        for item in value[:_MOST_ITEMS]:
            yield from tensors_in(item, name, depth - 1)
    elif depth and isinstance(value, Mapping) and len(value) <= _MOST_ITEMS:
        for key, item in value.items():
            yield from tensors_in(item, str(key), depth - 1)
    elif depth and type(value).__module__.startswith("torch_geometric.data"):
        yield from tensors_in(value.to_dict(), name, depth)


def cells_of(tensor: Any) -> Any:
    """A row for each entry of the first dimension, with evenly spread cells of it."""
    flat = tensor if tensor.ndim == 2 else tensor.reshape(tensor.shape[0], -1)
    return flat if flat.shape[1] <= WIDEST else flat[:, :: -(-flat.shape[1] // WIDEST) | 1]


def at_hand(frames: list[FrameType]) -> list[Any]:
    """The tensors and the numeric arrays among the variables of the script's frames, and their attributes."""
    found: dict[int, Any] = {}
    for value in variables(frames):
        if type(value) is np.ndarray and value.dtype.kind in "biuf" and value.size:
            found[id(value)] = value
        elif type(value) is not list and not callable(value):  # a list mostly holds batches, or earlier outputs
            is_holder = type(value).__dictoffset__ and not isinstance(value, (ModuleType, Mapping, torch.Tensor))
            for held in value, vars(value) if is_holder else None:
                found.update((id(tensor), tensor) for _, tensor in tensors_in(held, depth=1 + bool(is_holder)))
    return [each for each in found.values() if each.ndim]
