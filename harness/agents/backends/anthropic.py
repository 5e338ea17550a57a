"""The loop on the Messages API: ask the model, run its tool calls, and send back the results."""

from __future__ import annotations

import asyncio
import os
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from harness.agents.backends.bridge import CUT_OFF, RETRIES, Bridge
from harness.agents.session import Result, Session
from harness.declaration.agent import Agent

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic
    from anthropic.types import Message

DEFAULT_MODEL = "claude-sonnet-5-6"
MAX_TOKENS = 16_000
_CREDENTIALS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE", "ANTHROPIC_FEDERATION_RULE_ID")


def credentials(agent: Agent) -> str | None:
    return None if agent.base_url or any(map(os.environ.get, _CREDENTIALS)) else "ANTHROPIC_API_KEY"


def drive(session: Session) -> None:
    Bridge(session).run(_converse)


async def _converse(bridge: Bridge) -> None:
    session = bridge.session
    # Only ever appended to: the prompt cache and the signatures of thinking blocks depend on that.
    history: list[Any] = [{"role": "user", "content": session.prompt}]
    async with _client(session.agent) as client:
        while not session.over:
            message = await _ask(client, bridge, history)
            bridge.stopped(message.stop_reason)
            cut_off = message.stop_reason in ("max_tokens", "schema_enforcement_failed")
            text = "\n".join(block.text for block in message.content if block.type == "text")
            calls = [block for block in message.content if block.type == "tool_use"]
            if content := [block for block in message.content if _can_be_sent_back(block)]:
                history.append({"role": "assistant", "content": content})

            answer: str | list[dict[str, Any]]
            if session.ending:
                session.say(text)
                return
            if cut_off:
                session.reply(text, CUT_OFF)
                answer = [_result(call.id, Result(f"{call.name} failed: {CUT_OFF}", True)) for call in calls] or CUT_OFF
            elif calls:
                session.say(text)
                answer = [_result(call.id, await bridge.call(call.name, call.input)) for call in calls]
            elif message.stop_reason == "pause_turn":
                session.reply(text, "")
                continue
            else:
                answer = session.reply(text)
            history.append({"role": "user", "content": answer})


async def _ask(client: AsyncAnthropic, bridge: Bridge, history: list[Any]) -> Message:
    """One whole reply. The retries are here, because the client's own do not cover a stream that breaks."""
    from anthropic import APIConnectionError, APIStatusError

    session = bridge.session
    for retry in range(RETRIES + 1):
        pause = 0.5 * 2**retry
        try:
            async with client.messages.stream(
                model=session.agent.model or DEFAULT_MODEL,
                max_tokens=MAX_TOKENS,
                system=session.system,
                tools=[
                    {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
                    for tool in session.tools.values()
                ],
                messages=history,
                cache_control={"type": "ephemeral"},
            ) as stream:
                if [event async for event in stream if event.type == "message_start"]:
                    message = await stream.get_final_message()
                    _spend(session, message)
                    if message.stop_reason:
                        return message
            bridge.outage = "the reply ended early"
        except APIStatusError as error:
            bridge.outage = error.message
            if 300 <= error.status_code < 500 and error.status_code not in (408, 409, 429):
                break
            for header, unit in (("retry-after", 1), ("retry-after-ms", 0.001)):
                with suppress(KeyError, ValueError):
                    pause = float(error.response.headers[header]) * unit
        except APIConnectionError as error:
            bridge.outage = f"the connection to {client.base_url.host} failed: {error.__cause__ or error}"
        except ValueError as error:  # a tool call that is not JSON
            bridge.outage = str(error)
        if retry == RETRIES or pause > session.seconds_left:
            break
        await asyncio.sleep(pause)
    raise bridge.failure(bridge.outage)


def _client(agent: Agent) -> AsyncAnthropic:
    from anthropic import AsyncAnthropic, omit

    if any(map(os.environ.get, _CREDENTIALS)):
        return AsyncAnthropic(base_url=agent.base_url, max_retries=0)
    # A local model. The empty key stops the client from finding a login on disk and sending that.
    no_key: Any = {"Authorization": omit}
    return AsyncAnthropic(base_url=agent.base_url, max_retries=0, api_key="", default_headers=no_key)


def _spend(session: Session, message: Message) -> None:
    used = message.usage
    counts = used.input_tokens, used.output_tokens, used.cache_read_input_tokens, used.cache_creation_input_tokens
    session.spend(*(count or 0 for count in counts))


def _can_be_sent_back(block: Any) -> bool:
    """The API refuses blank text, and thinking that was cut off before its signature."""
    if block.type == "text":
        return bool(block.text.strip())
    return block.type != "thinking" or bool(block.signature)


def _result(call: str, result: Result) -> dict[str, Any]:
    return {"type": "tool_result", "tool_use_id": call, "content": result.text, "is_error": result.is_error}
