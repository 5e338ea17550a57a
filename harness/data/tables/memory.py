"""How large a table may be. Tables are read into memory, so one that cannot fit is refused before it fills it."""

import os
import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from harness.errors import ReadError

MAX_BYTES = 4 * 2**30  # of one file, once unpacked
_COPIES = 3  # the least that reading takes, in sizes of the file: its bytes, its cells, and room to parse them
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_HELP = "`pin` it instead, and declare a table of its ids and labels"


def require_room(name: str, size: int) -> None:
    """Raise ReadError if a file that holds at least `size` bytes is past the limit, or cannot fit in memory."""
    if size > MAX_BYTES:
        message = f"{name} holds more than {MAX_BYTES / 2**30:g} GiB, the limit for one file of a table"
        raise ReadError(message, help=_HELP)
    if size * _COPIES > memory():
        raise ReadError(
            f"{name} does not fit in memory: it holds {size / 2**20:,.0f} MiB or more, reading takes {_COPIES} times "
            f"that, and this process may use {memory() / 2**20:,.0f} MiB",
            help=_HELP,
        )


@contextmanager
def naming_memory_errors(name: object) -> Iterator[None]:
    """Say which table was being read when memory ran out."""
    try:
        yield
    except MemoryError:
        raise ReadError(f"{name} does not fit in memory", help=_HELP) from None


@cache
def memory() -> int:
    """Return the bytes that this process may use: the least of the machine's, the container's and `ulimit`'s."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limit for limit in limits if limit > 0)
