"""Runs a back end's conversation so that interrupts, the deadline and outages are the same on all of them.

The SDK gets an event loop on a thread of its own, so the caller may have one already. Tools run on the caller's
thread, one at a time: that is where Ctrl-C arrives, and where a plugin opened its database.
"""

import asyncio
import queue
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress

from harness.agents.session import Result, Session
from harness.errors import HarnessError, ServiceError
from harness.text import one_line

RETRIES = 4
CUT_OFF = "Your reply was cut off or malformed, so no tool call in it was run. Send it again, in smaller pieces."


class Bridge:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.outage = ""  # the failure that is being retried, if any
        self._calls: queue.SimpleQueue[tuple[str, object, Future[Result]] | None] = queue.SimpleQueue()

    async def call(self, name: str, arguments: object) -> Result:
        answer: Future[Result] = Future()
        self._calls.put((name, arguments, answer))
        return await asyncio.wrap_future(answer)

    async def rejected(self, name: str, arguments: object, answer: str) -> None:
        """A call that the SDK refused by itself is still a step, or a model could repeat it for ever."""
        if name.rpartition("__")[2] in self.session.tools:
            self.session.reply(f"{name}({arguments})", answer)
        else:
            await self.call(name, arguments)

    def stopped(self, reason: str | None) -> None:
        """Take note that the model has answered, and of a stop reason after which it cannot go on."""
        self.outage = ""
        if reason == "refusal":
            self.session.end("failed", "the model refused to go on")
        elif reason == "model_context_window_exceeded":
            self.session.end("limit", "the model's context window is full")

    def failure(self, cause: object) -> ServiceError:
        return ServiceError(
            f"the model service failed: {one_line(self.session.redact(str(cause)), 400)}",
            help="check the key, `agent.model` and `agent.base_url`, or try later; `--no-agent` needs no model",
        )

    def run(self, converse: Callable[["Bridge"], Awaitable[None]]) -> None:
        """Returns when the conversation has ended and the SDK has cleaned up."""
        handle: Future[Callable[[], object]] = Future()
        errors: list[Exception] = []

        async def main() -> None:
            loop, task = asyncio.get_running_loop(), asyncio.ensure_future(converse(self))
            handle.set_result(lambda: loop.call_soon_threadsafe(task.cancel))
            try:
                with suppress(asyncio.CancelledError):
                    await task
            except Exception as error:
                errors.append(error)
            finally:
                self._calls.put(None)

        thread = threading.Thread(target=lambda: asyncio.run(main()), daemon=True)
        thread.start()
        finished = False
        try:
            finished = self._serve()
        except KeyboardInterrupt:
            self.session.interrupted.set()
            raise
        finally:
            if not finished:
                with suppress(RuntimeError):  # the loop has just closed
                    handle.result()()
            thread.join()
        if self.session.interrupted.is_set():
            raise KeyboardInterrupt
        if self.session.ending is None and (errors or self.outage):
            # Time that ran out during an outage is the service's failure too.
            error = errors[0] if errors else self.outage
            raise error if isinstance(error, HarnessError) else self.failure(error)

    def _serve(self) -> bool:
        """Run tools until the conversation ends. False if it must be cut short."""
        while self.session.seconds_left and not self.session.interrupted.is_set():
            try:
                job = self._calls.get(timeout=0.1)
            except queue.Empty:
                continue
            if job is None:
                return True
            name, arguments, answer = job
            if answer.set_running_or_notify_cancel():
                answer.set_result(self.session.call(name, arguments))
        return False
