"""Runs a back end's conversation so that interrupts, the deadline, outages and a full window are the same on all.

The SDK gets an event loop on a thread of its own, so the caller may have one already. Tools run on the caller's
thread, one at a time: that is where Ctrl-C arrives, and where a plugin opened its database.
"""

import asyncio
import queue
import re
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from harness.agents.backends.failures import Failure, Outage
from harness.agents.backends.providers import service_of
from harness.agents.session import Session, ToolAnswer
from harness.errors import HarnessError, ServiceError
from harness.text import one_line

CUT_OFF = "Your reply was cut off or malformed, so no tool call in it was run. Send it again, in smaller pieces."
_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")

T = TypeVar("T")
# Holds one conversation, from its opening message until the run is over. It raises Failure if it cannot go on.
Converse = Callable[["Bridge", str], Awaitable[None]]


class Bridge:
    def __init__(self, session: Session) -> None:
        for name in session.tools:
            if not _TOOL_NAME.fullmatch(name):
                raise HarnessError(
                    f"model services refuse a tool that is named `{name}`",
                    help="rename it, with up to 64 ASCII letters, digits, `_` and `-`",
                )
        self.session = session
        self.max_tokens = session.agent.max_tokens
        self._outage: Outage | None = None
        self._failure: Failure | None = None  # the latest, unless a reply has come since
        self._ever_reached = False
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = queue.SimpleQueue()

    def first_messages(self, opening: str) -> tuple[str, str]:
        """Return the system message and the first user message, for a server that speaks OpenAI's protocol.

        When its window is full, Ollama drops the oldest messages but the system's, and reports nothing. So at an
        unknown address the task is part of the system message.
        """
        if service_of(self.session.agent).is_unknown:
            return f"{self.session.system}\n\n{opening}", "Begin the task that the system message gives."
        return self.session.system, opening

    async def call(self, name: str, arguments: object) -> ToolAnswer:
        return await self._on_callers_thread(lambda: self.session.call(name, arguments))

    async def rejected(self, name: str, arguments: object, answer: str) -> None:
        """A call that never reached its tool is still a step, or a model could repeat it for ever."""
        if name.rpartition("__")[2] in self.session.tools:
            self.session.reply(f"{name}({arguments})", answer)
        else:
            await self.call(name, arguments)

    def answered(self) -> None:
        """Note a whole reply, which ends any outage."""
        self._outage, self._failure, self._ever_reached = None, None, True

    def refused(self, category: str | None = None) -> None:
        why = f" ({one_line(category)})" if category else ""
        self.session.end("failed", f"the model refused to go on{why}")

    def failed(self, failure: Failure) -> Outage:
        """Note a failed request, also one that an SDK will retry by itself."""
        if failure.may_pass and not (self._failure and self._failure.may_pass):
            problem = self._quote(failure, 100)
            self.session.run.announce(f"the model service failed, and is being tried again: {problem}")
        self._outage, self._failure = self._outage or Outage(), failure
        self._ever_reached |= failure.reached
        return self._outage

    async def wait_out(self, failure: Failure) -> None:
        """Return when the request may be sent again, or raise the failure if waiting cannot help."""
        pause = self.failed(failure).next_pause(failure, self._ever_reached)
        if not failure.may_pass or pause is None or pause > self.session.run.clock.seconds_left:
            raise failure
        await asyncio.sleep(pause)

    def run(self, converse: Converse) -> None:
        """Return when the run is over and the SDK has cleaned up."""
        loop = asyncio.new_event_loop()
        task = loop.create_task(self._conversations(converse))

        def main() -> None:
            try:
                with asyncio.Runner(loop_factory=lambda: loop) as runner:
                    runner.run(asyncio.wait([task]))
            finally:
                self._jobs.put(None)

        thread = threading.Thread(target=main, daemon=True)
        thread.start()
        try:
            self._serve()
        except KeyboardInterrupt:
            self.session.interrupted.set()
            raise
        finally:
            with suppress(RuntimeError):  # the conversation has ended, and its loop is closed
                loop.call_soon_threadsafe(task.cancel)
            thread.join()
        if self.session.interrupted.is_set():
            raise KeyboardInterrupt
        # Time that ran out during an outage is the service's failure too.
        error = (None if task.cancelled() else task.exception()) or self._failure
        if self.session.ending is None and error:
            if isinstance(error, HarnessError):
                raise error
            raise ServiceError(f"the model service failed: {self._quote(error, 400)}", help=self._advice(error))

    def _advice(self, error: BaseException) -> str:
        service = service_of(self.session.agent)
        if isinstance(error, Failure) and error.status in (401, 403) and service.is_unknown and not service.key:
            return (
                "no key was sent, since `agent.base_url` is no known provider's: name its variable in `agent.key_env`"
            )
        return "check the key, `agent.model` and `agent.base_url`, or try later; `--no-agent` needs no model"

    async def _conversations(self, converse: Converse) -> None:
        """Hold one conversation, and a fresh one each time that the model's window is full."""
        opening: str | None = self.session.prompt
        while opening is not None and not self.session.over:
            steps = self.session.steps
            try:
                await converse(self, opening)
            except Failure as failure:
                if failure.policy:
                    self.refused(failure.policy)
                elif self.session.steps == steps and (shorter := failure.shorter_reply(self.max_tokens)):
                    self.max_tokens = shorter
                elif failure.window_is_full:
                    self.answered()
                    opening = await self._on_callers_thread(self.session.start_afresh)
                else:
                    raise

    async def _on_callers_thread(self, function: Callable[[], T]) -> T:
        answer: Future[T] = Future()
        self._jobs.put((function, answer))
        return await asyncio.wrap_future(answer)

    def _serve(self) -> None:
        """Run tools until the conversation ends, the time is up, or the run is interrupted."""
        while self.session.run.clock.seconds_left and not self.session.interrupted.is_set():
            try:
                job = self._jobs.get(timeout=0.1)
            except queue.Empty:
                continue
            if job is None:
                return
            function, answer = job
            if answer.set_running_or_notify_cancel():
                answer.set_result(function())

    def _quote(self, error: BaseException, limit: int) -> str:
        return one_line(self.session.redact(str(error)), limit)
