"""All that a back end sees of a run: a prompt, tools to call, and whether to go on.

A back end is one function, `drive(session)`. It passes on what the model does until `session.over`, and raises
ServiceError if the model service fails. Limits, the transcript and the verdict are kept here, so they are the same
on every back end.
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
from harness.declaration.experiment import Limits
from harness.errors import HarnessError, ToolError
from harness.records.receipt import Status, Step, Tokens
from harness.text import cut, nearest, one_line, plain

RESULT_LIMIT = 30_000
ERROR_LIMIT = 9_000  # one route cuts longer errors
NOT_DONE = (
    "Nothing has passed the checks yet, so the task is not done. Go on: call `submit` with the command that "
    "produces the metrics, or call `give_up` with the reason."
)


class Result(NamedTuple):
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
    agent: Agent
    limits: Limits
    system: str
    prompt: str
    tools: Mapping[str, Tool]
    folder: Path  # where `agent.script` is looked for
    scratch: Path  # an empty folder for a back end's own files; it is removed after the run
    deadline: float  # on the clock of time.monotonic
    after_step: Callable[[str], str] = lambda tool: ""  # returns the text of any objection to that step
    on_step: Callable[[Step], None] = lambda step: None
    record: Callable[[dict[str, Any]], None] = lambda entry: None
    redact: Callable[[str], str] = lambda text: text
    interrupted: threading.Event = field(default_factory=threading.Event)
    steps: int = 0
    tokens: Tokens = field(default_factory=Tokens)
    ending: tuple[Status, str] | None = None
    _turn: threading.Lock = field(default_factory=threading.Lock)

    @property
    def seconds_left(self) -> float:
        return max(0.0, self.deadline - time.monotonic())

    @property
    def over(self) -> bool:
        """Once this is true, the model must not be called again."""
        if self.interrupted.is_set():
            self.end("error", "interrupted")
        elif self.steps >= self.limits.steps:
            self.end("limit", f"all {self.limits.steps} steps were used (limits.steps)")
        elif self.tokens.total >= self.limits.tokens:
            self.end("limit", f"all {self.limits.tokens:,} tokens were used (limits.tokens)")
        elif not self.seconds_left:
            self.end("limit", f"all {self.limits.seconds:g} seconds were used (limits.seconds)")
        return self.ending is not None

    def end(self, status: Status, reason: str = "") -> None:
        """The first ending stands."""
        self.ending = self.ending or (status, reason)

    def spend(self, input: int = 0, output: int = 0, cache_read: int = 0, cache_write: int = 0) -> None:
        self.tokens.input += input
        self.tokens.output += output
        self.tokens.cache_read += cache_read
        self.tokens.cache_write += cache_write

    def say(self, text: str) -> None:
        """Record what the model said beside its tool calls. That is not a step."""
        if text.strip():
            self.record({"said": text})

    def reply(self, text: str, answer: str = NOT_DONE) -> str:
        """A reply without a tool call is a step. Returns what to tell the model."""
        with self._turn:
            if self.ending is None:
                self.steps += 1
                self.record({"step": self.steps, "said": text, "result": answer})
                self.on_step(Step(number=self.steps, tool="reply", subject=one_line(self.redact(text)), ok=True))
        return answer

    def call(self, name: str, arguments: object) -> Result:
        """Run one tool. It blocks, may be called from any thread, and takes calls one at a time."""
        with self._turn:
            # A call whose tokens are already paid for is still run: it may be the submit that passes.
            if self.ending or ((self.steps >= self.limits.steps or self.interrupted.is_set()) and self.over):
                return Result(f"{name} failed: the run is over, and no more tools are run.", True)
            self.steps += 1
            began = time.monotonic()
            result = self._answer(name, arguments)
            self.record({"step": self.steps, "tool": name, "arguments": arguments, **result._asdict()})
            outcome = one_line(result.text.removeprefix(f"{name} failed: "), 200) if result.is_error else ""
            subject, seconds = one_line(self.redact(_subject(arguments)), 200), round(time.monotonic() - began, 3)
            self.on_step(
                Step(
                    number=self.steps,
                    tool=name,
                    subject=subject,
                    ok=not result.is_error,
                    outcome=outcome,
                    seconds=seconds,
                )
            )
            return result

    def _answer(self, name: str, arguments: object) -> Result:
        failed = False
        try:
            if name not in self.tools:
                raise ToolError(f"there is no such tool; {nearest(name, self.tools)}")
            try:
                text = plain(self.tools[name](arguments))
            except ToolError as error:
                text, failed = plain(str(error)), True
            text = text if text.strip() else f"{name} gave no output."
            if self.ending is None and (objection := self.after_step(name)):
                text, failed = f"a check objected.\n{objection}\n\nThe tool's own result:\n{text}", True
        except ToolError as error:
            text, failed = str(error), True
        except (HarnessError, OSError) as error:  # an SDK would swallow it, and the run would go on
            self.end("error", str(error))
            text, failed = "the harness cannot go on, and the run is over.", True
        text = self.redact(text)
        return Result(cut(f"{name} failed: {text}", ERROR_LIMIT), True) if failed else Result(cut(text, RESULT_LIMIT))


def _subject(arguments: object) -> str:
    if isinstance(arguments, dict):
        for key in ("command", "path", "reason"):
            if key in arguments:
                return str(arguments[key])
        return " ".join(
            f"{key}={json.dumps(value, ensure_ascii=False, default=str)}" for key, value in arguments.items()
        )
    return str(arguments)
