"""An interrupt must not cost a run its receipt."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def deferred(stop: threading.Event) -> Iterator[None]:
    """Within the block, a signal that would raise KeyboardInterrupt only sets `stop`."""
    main = threading.current_thread() is threading.main_thread()
    raising = [number for number in SIGNALS if main and signal.getsignal(number) is signal.default_int_handler]
    for number in raising:
        signal.signal(number, lambda *_: stop.set())
    try:
        yield
    finally:
        for number in raising:
            signal.signal(number, signal.default_int_handler)
