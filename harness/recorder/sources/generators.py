"""The global generators of `random` and NumPy. They start from the run's entropy, which a replay uses again."""

from __future__ import annotations

from ..runtime.journal import journal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MODULES = ["random", "numpy.random"]


def patch(module: Any) -> None:
    """Set the state and do not call `seed`, so that it can still be told whether the script has seeded NumPy."""
    if journal.entropy is not None:
        seed = (journal.entropy + 1_000_000_007 * journal.number) % 2**32
        if module.__name__ == "random":
            module.setstate(module.Random(seed).getstate())
        else:
            module.set_state(module.RandomState(seed).get_state())
