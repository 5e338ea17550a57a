"""The states of random generators: recorded in the reported run, and put back in a run that replays it."""

from __future__ import annotations

import marshal
import sys

from ..runtime.journal import journal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..runtime.calls import Call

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
    elif journal.entropy is not None:  # as random as the system's seed, and a tape can give it again
        seed = (journal.entropy + 1_000_000_007 * journal.number) % 2**32
        put(module.Random(seed).getstate() if module.__name__ == "random" else module.RandomState(seed).get_state())
    journal.write("generator", key=module.__name__, state=saved(get()))


class noting_unseeded:  # a class, since this file may not import `contextlib` before the script does
    """Within a watcher, note a call that draws from NumPy's global generator while the script has not seeded that."""

    def __init__(self, call: Call, name: str) -> None:
        self.call, self.name = call, name

    def __enter__(self) -> None:
        self.before = _unseeded_state()

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None and self.before and _unseeded_state() not in (None, self.before):
            self.call.write("unseeded", name=self.name)


def _unseeded_state() -> tuple[int, int] | None:
    """`seed` drops the seed sequence that the generator was made with. Putting a state back leaves it."""
    random = sys.modules.get("numpy.random")
    generator = random and random.mtrand._rand._bit_generator
    if generator is None or generator._seed_seq is None or type(generator).__name__ != "MT19937":
        return None
    state = generator.state["state"]
    return int(state["pos"]), int(state["key"][0])


def saved(state: Any) -> list[Any]:
    return [part.tolist() if hasattr(part, "tolist") else part for part in state]


def restored(state: list[Any]) -> tuple[Any, ...]:
    return tuple(tuple(part) if isinstance(part, list) else part for part in state)
