"""All that a back end sees of a run: a prompt, tools to call, and whether to go on.

A back end is one function, `drive(session)`. It passes on what the model does until `session.over`, and raises
ServiceError if the model service fails. Limits and the transcript are applied here, and the verdict is the run's own,
so they are the same on every back end.
"""

import json
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from harness.declaration.agent import Agent
from harness.engine.run import Run
from harness.errors import HarnessError, ToolError
from harness.records.events import Spent
from harness.records.receipt import Status, Step, Tokens
from harness.text import count, cut, nearest, one_line, plain

RESULT_LIMIT = 30_000
ERROR_LIMIT = 9_000  # one route cuts longer errors
FEW_STEPS = 5  # from here on, every answer says how many are left
NOT_DONE = (
    "Nothing has passed the checks yet, so the task is not done. Go on: call `submit` with the command that "
    "produces the metrics, or call `give_up` with the reason."
)


class ToolAnswer(NamedTuple):
    """Never empty. A failure's text says that it failed, because some routes drop the flag."""

    text: str
    is_error: bool = False


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    arguments: type[BaseModel]
    function: Callable[..., str]

    @cached_property
    def schema(self) -> dict[str, Any]:
        return self.arguments.model_json_schema()

    def __call__(self, arguments: object) -> str:
        try:
            valid = self.arguments.model_validate(arguments)
        except ValidationError as error:
            problems = "; ".join(f"{'.'.join(map(str, e['loc'])) or 'arguments'}: {e['msg']}" for e in error.errors())
            raise ToolError(f"{problems}. Call it as {self.name}({', '.join(self.arguments.model_fields)}).") from None
        return self.function(**dict(valid))


@dataclass
class Session:
    run: Run
    agent: Agent
    system: str
    prompt: str
    tools: Mapping[str, Tool]
    scratch: Path  # an empty folder for a back end's own files; it is removed after the run
    after_step: Callable[[str], str]  # returns the text of any objection to the step that called this tool
    on_step: Callable[[Step], None]
    reopening: Callable[[], str]  # the first message of a conversation that takes over from a full one
    _turn: threading.Lock = field(default_factory=threading.Lock)
    _opened_at: int = 0  # the steps that had been made when this conversation began

    @property
    def interrupted(self) -> threading.Event:
        return self.run.stop

    @property
    def steps(self) -> int:
        return len(self.run.history.steps)

    @property
    def ending(self) -> tuple[Status, str] | None:
        return self.run.closing

    @property
    def over(self) -> bool:
        """Once this is true, the model must not be called again."""
        limits, late = self.run.experiment.limits, self.run.forced_ending()
        if self.interrupted.is_set():
            self.end("error", "interrupted")
        elif self.steps >= limits.steps:
            self.end("limit", f"all {limits.steps} steps were used (limits.steps)")
        elif self.run.history.tokens.total >= limits.tokens:
            self.end("limit", f"all {limits.tokens:,} tokens were used (limits.tokens)")
        elif late:
            self.end(*late)
        return self.ending is not None

    def end(self, status: Status, reason: str = "") -> None:
        """End the conversation. The first reason stands."""
        self.run.close(status, reason)

    def redact(self, text: str) -> str:
        return self.run.journal.redact.secrets(text)

    def record(self, entry: dict[str, Any]) -> None:
        self.run.journal.transcribe(entry)

    def spend(self, input: int = 0, output: int = 0, cache_read: int = 0, cache_write: int = 0) -> None:
        used = Tokens(input=input, output=output, cache_read=cache_read, cache_write=cache_write)
        self.run.journal.add(Spent(tokens=used))

    def start_afresh(self) -> str | None:
        """The model's window is full. Returns the first message of a new conversation, or ends the run."""
        if self.steps == self._opened_at:  # the first message alone was too much
            self.end("limit", "the model's context window is full")
        if self.over:
            return None
        self._opened_at, message = self.steps, self.redact(self.reopening())
        self.run.announce("the model's window is full, so a new conversation takes over")
        self.record({"prompt": message})
        return message

    def say(self, text: str) -> None:
        """Record what the model said beside its tool calls. That is not a step."""
        if text.strip():
            self.record({"said": text})

    def reply(self, text: str, answer: str = NOT_DONE) -> str:
        """A reply without a tool call is a step. Returns what to tell the model."""
        with self._turn:
            if self.ending is None:
                self.record({"step": self.steps + 1, "said": text, "result": answer})
                self.on_step(Step(number=self.steps + 1, tool="reply", subject=one_line(self.redact(text)), ok=True))
        return answer

    def call(self, name: str, arguments: object) -> ToolAnswer:
        """Run one tool. It blocks, may be called from any thread, and takes calls one at a time."""
        with self._turn:
            # A call whose tokens are already paid for is still run: it may be the submit that passes.
            must_stop = self.steps >= self.run.experiment.limits.steps or self.interrupted.is_set()
            if self.ending or (must_stop and self.over):
                return as_result(name, "the run is over, and no more tools are run.", True)
            number, began = self.steps + 1, time.monotonic()
            result = self._answer(name, arguments, number)
            self.record({"step": number, "tool": name, "arguments": arguments, **result._asdict()})
            self.on_step(
                Step(
                    number=number,
                    tool=name,
                    subject=one_line(self.redact(_subject(arguments)), 200),
                    ok=not result.is_error,
                    outcome=one_line(result.text.removeprefix(f"{name} failed: "), 200) if result.is_error else "",
                    seconds=round(time.monotonic() - began, 3),
                )
            )
            return result

    def _answer(self, name: str, arguments: object, number: int) -> ToolAnswer:
        try:
            text, failed = use_tool(self.tools, name, arguments)
            if self.ending is None and name in self.tools and (objection := self.after_step(name)):
                text, failed = f"a check objected.\n{objection}\n\nThe tool's own result:\n{text}", True
        except (HarnessError, OSError) as error:  # an SDK would swallow it, and the run would go on
            self.end("error", str(error))
            text, failed = "the harness cannot go on, and the run is over.", True
        left = self.run.experiment.limits.steps - number
        if self.ending is None and left <= FEW_STEPS:
            text += f"\n\n(You have {count(left, 'step')} left.)"
        return as_result(name, self.redact(text), failed)


def use_tool(tools: Mapping[str, Tool], name: str, arguments: object) -> tuple[str, bool]:
    """Call a tool, and return what it says and whether it failed."""
    if name not in tools:
        return f"there is no such tool; {nearest(name, tools)}", True
    try:
        text, failed = plain(tools[name](arguments)), False
    except ToolError as error:
        text, failed = plain(str(error)), True
    return text if text.strip() else f"{name} gave no output.", failed


def as_result(tool: str, text: str, failed: bool) -> ToolAnswer:
    if failed:
        return ToolAnswer(cut(f"{tool} failed: {text}", ERROR_LIMIT), True)
    return ToolAnswer(cut(text, RESULT_LIMIT))


def _subject(arguments: object) -> str:
    if isinstance(arguments, dict):
        for key in ("command", "path", "reason"):
            if key in arguments:
                return str(arguments[key])
        return " ".join(
            f"{key}={json.dumps(value, ensure_ascii=False, default=str)}" for key, value in arguments.items()
        )
    return str(arguments)
