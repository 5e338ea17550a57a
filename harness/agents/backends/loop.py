"""The harness's own loop: ask the model, run its tool calls, and send back the results."""

import json
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from harness.agents.backends.bridge import CUT_OFF, Bridge
from harness.agents.backends.failures import Failure
from harness.agents.session import ToolAnswer, as_result

Stop = Literal["finished", "cut off", "paused", "refused"]


class ToolCall(NamedTuple):
    id: str
    name: str
    text: str  # the arguments as the model wrote them, which need not be JSON

    @property
    def arguments(self) -> dict[str, object]:
        """What the history holds of the arguments. Services refuse a history with anything but an object there."""
        try:
            value = json.loads(self.text)
        except (ValueError, RecursionError):
            return {}
        return value if isinstance(value, dict) else {}


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    stop: Stop = "finished"
    category: str | None = None  # of a refusal


class Conversation(Protocol):
    """A history in the form of one API. It is only appended to: caches and signed thinking depend on that."""

    async def ask(self, max_tokens: int | None) -> Reply:
        """Send the history, count the tokens, and append the reply. Raises Failure unless a whole reply came."""

    def add_message(self, text: str) -> None: ...

    def add_results(self, results: list[tuple[ToolCall, ToolAnswer]]) -> None: ...


async def converse(bridge: Bridge, conversation: Conversation, opening: str) -> None:
    session, max_tokens, steps_before = bridge.session, bridge.max_tokens, bridge.session.steps
    conversation.add_message(opening)
    while not session.over:
        try:
            reply = await conversation.ask(max_tokens)
        except Failure as failure:
            # Room that the history has taken is given up for this conversation only; the bridge sees to the rest.
            if session.steps > steps_before and (shorter := failure.shorter_reply(max_tokens)):
                max_tokens = shorter
            else:
                await bridge.wait_out(failure)
        else:
            bridge.answered()
            await _respond(bridge, conversation, reply)


async def _respond(bridge: Bridge, conversation: Conversation, reply: Reply) -> None:
    session = bridge.session
    if reply.stop == "refused":
        session.say(reply.text)
        bridge.refused(reply.category)
    elif reply.stop == "cut off":
        session.reply(reply.text, CUT_OFF)
        if reply.calls:
            conversation.add_results([(call, as_result(call.name, CUT_OFF, True)) for call in reply.calls])
        else:
            conversation.add_message(CUT_OFF)
    elif reply.calls:
        session.say(reply.text)
        conversation.add_results([(call, await _run(bridge, call)) for call in reply.calls])
    elif reply.stop == "paused":
        session.reply(reply.text, "")
    else:
        conversation.add_message(session.reply(reply.text))


async def _run(bridge: Bridge, call: ToolCall) -> ToolAnswer:
    try:
        arguments = json.loads(call.text.strip() or "{}")
    except (ValueError, RecursionError) as error:
        answer = f"{call.name} failed: its arguments are not valid JSON ({error}), so it was not run. Send it again."
        await bridge.rejected(call.name, call.text, answer)
        return ToolAnswer(answer, True)
    return await bridge.call(call.name, arguments)
