"""The states of random generators: recorded in the reported run, and put back in a run that replays it."""

from __future__ import annotations

import marshal
import os

from ..runtime.journal import journal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MODULES = ["random", "numpy.random"]
REPLAY_FILE = "replay"
# The module that holds each global generator: its class of generators, and its functions that get and set the state.
_GLOBAL = {"random": ("Random", "getstate", "setstate"), "numpy.random": ("RandomState", "get_state", "set_state")}

_loaded: dict[str, Any] = {}


def replayed(step: str) -> Any:
    """What this process did at this step of the reported run, or None."""
    path = f"{journal.folder}/{REPLAY_FILE}.{journal.number}"
    if not _loaded and os.path.exists(path):
        with open(path, "rb") as file:
            _loaded.update(marshal.load(file))
    return _loaded.get(step)


def patch(module: Any) -> None:
    """Record or replay the state of a global generator, which the system has just seeded."""
    new, get, put = (getattr(module, name) for name in _GLOBAL[module.__name__])
    earlier = replayed(module.__name__)
    if earlier:
        put(earlier["state"])
    elif journal.entropy is not None:  # as random as the system's seed, and a tape can give it again
        seeded = new((journal.entropy + 1_000_000_007 * journal.number) % 2**32)
        put(getattr(seeded, get.__name__)())
    journal.write("generator", step=module.__name__, state=get())
