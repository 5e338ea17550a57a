"""The states of random generators: recorded in the reported run, and put back in a run that replays it."""

from __future__ import annotations

import marshal

from ..runtime.journal import journal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MODULES = ["random", "numpy.random"]
REPLAY_FILE = "replay"
# The module that holds each global generator, and its functions that get and set the state.
_GLOBAL = {"random": ("getstate", "setstate"), "numpy.random": ("get_state", "set_state")}

_loaded: list[dict[str, Any]] = []


def replayed(key: str) -> Any:
    """What this process did at this point of the reported run, or None."""
    if not _loaded:
        try:
            with open(f"{journal.folder}/{REPLAY_FILE}.{journal.number}", "rb") as file:
                _loaded.append(marshal.load(file))
        except FileNotFoundError:
            _loaded.append({})
    return _loaded[0].get(key)


def patch(module: Any) -> None:
    """Record or replay the state of a global generator, which the system has just seeded."""
    get, put = (getattr(module, name) for name in _GLOBAL[module.__name__])
    if earlier := replayed(module.__name__):
        put(restored(earlier["state"]))
    journal.write("generator", key=module.__name__, state=saved(get()))


def saved(state: Any) -> list[Any]:
    return [part.tolist() if hasattr(part, "tolist") else part for part in state]


def restored(state: list[Any]) -> tuple[Any, ...]:
    return tuple(tuple(part) if isinstance(part, list) else part for part in state)
