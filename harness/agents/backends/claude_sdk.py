"""The Claude Agent SDK's loop, with the harness's tools as an in-process MCP server and none of its own."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from harness.agents.backends import anthropic
from harness.agents.backends.bridge import RETRIES, Bridge
from harness.agents.session import NOT_DONE, Session
from harness.declaration.agent import Agent

if TYPE_CHECKING:
    from claude_agent_sdk import ClaudeAgentOptions, HookJSONOutput, Message

DEFAULT_MODEL = anthropic.DEFAULT_MODEL
_CREDENTIALS = (
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
    *("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"),
)
_SETTINGS = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_ENVIRONMENT_INFO": "1",  # it would name the CLI's folder, which is not the workspace
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_MAX_RETRIES": str(RETRIES),
    "ENABLE_TOOL_SEARCH": "false",
    # Each of these makes model calls that the harness did not ask for, or cannot count.
    "CLAUDE_CODE_DISABLE_REFUSAL_RETRY": "1",
    "CLAUDE_CODE_DISABLE_REFUSAL_FALLBACK": "1",
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
    "DISABLE_AUTO_COMPACT": "1",
}
_FOLDERS = ("CLAUDE_CONFIG_DIR", "CLAUDE_CODE_TMPDIR", "XDG_CACHE_HOME")  # all that the CLI writes to
_USAGE = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def credentials(agent: Agent) -> str | None:
    return None if agent.base_url or any(map(os.environ.get, _CREDENTIALS)) else "ANTHROPIC_API_KEY"


def drive(session: Session) -> None:
    Bridge(session).run(lambda bridge: _Conversation(bridge).run())


class _Conversation:
    def __init__(self, bridge: Bridge) -> None:
        self.bridge, self.session = bridge, bridge.session
        self.counted = asyncio.Event()  # the latest reply's tokens are in the session
        self.accepted: set[str] = set()  # the calls that the CLI passes on to the harness
        self.broken = 0  # failures since the last whole reply

    async def run(self) -> None:
        from claude_agent_sdk import ClaudeSDKClient

        prompt = self.session.prompt
        async with ClaudeSDKClient(self._options()) as client:
            try:
                while not self.session.over:
                    await client.query(prompt)
                    await self._follow(client.receive_response())
                    prompt = NOT_DONE
            finally:
                with suppress(Exception):  # Ctrl-C in a terminal has already ended the CLI
                    await asyncio.wait_for(client.interrupt(), 2)

    async def _follow(self, messages: AsyncIterator[Message]) -> None:
        """Keep the books until the model stops talking, or must be stopped."""
        from claude_agent_sdk import ResultMessage, StreamEvent, SystemMessage

        text, calls = "", False
        usage: dict[str, Any] = {}
        async for message in messages:
            if isinstance(message, SystemMessage) and message.subtype == "api_retry":
                self.bridge.outage = f"{message.data.get('error_status') or 'no reply'}: {message.data.get('error')}"
            elif isinstance(message, ResultMessage) and message.is_error and not self.session.ending:
                self.bridge.outage = message.result or "; ".join(message.errors or [message.subtype])
                self.broken += 1
                # The CLI has retried every failure but an error in mid-stream.
                if not usage or usage.get("stop_reason") or self.broken > RETRIES:
                    raise self.bridge.failure(self.bridge.outage)
            match message.event if isinstance(message, StreamEvent) else None:
                case {"type": "message_start", "message": start}:
                    text, calls, usage = "", False, dict(start.get("usage") or {})
                case {"type": "content_block_delta", "delta": {"text": more}}:
                    text += more
                case {"type": "content_block_start", "content_block": {"type": "tool_use"}}:
                    self.session.say(text)
                    text, calls = "", True
                case {"type": "message_delta", "delta": delta, "usage": final}:
                    usage |= {name: count for name, count in final.items() if count} | delta
                case {"type": "message_stop"}:
                    self.session.spend(*(usage.get(name) or 0 for name in _USAGE))
                    self.counted.set()
                    if usage.get("stop_reason"):
                        self.broken = 0
                        self.bridge.stopped(usage["stop_reason"])
                        if calls or self.session.ending:
                            self.session.say(text)
                        else:
                            self.session.reply(text)
                    if not calls and self.session.over:
                        return

    async def _before_call(self, event: Any, *_: object) -> HookJSONOutput:
        self.accepted.add(event["tool_use_id"])
        return {}

    async def _after_calls(self, event: Any, *_: object) -> HookJSONOutput:
        """The last word before the CLI asks the model again."""
        with suppress(TimeoutError):  # hooks overtake the stream, and a broken stream may never end
            await asyncio.wait_for(self.counted.wait(), 2)
        self.counted.clear()
        for call in event["tool_calls"]:
            if call["tool_use_id"] not in self.accepted:
                await self.bridge.rejected(call["tool_name"], call["tool_input"], str(call.get("tool_response")))
        self.accepted.clear()
        return {"continue_": not self.session.over}

    def _options(self) -> ClaudeAgentOptions:
        from claude_agent_sdk import ClaudeAgentOptions, HookMatcher

        from harness.agents.mcp.server import NAME, server

        session = self.session
        env = _SETTINGS | dict.fromkeys(_FOLDERS, str(session.scratch))
        if session.agent.base_url:
            env["ANTHROPIC_BASE_URL"] = session.agent.base_url
        if not any(map(os.environ.get, _CREDENTIALS)):
            env["ANTHROPIC_API_KEY"] = "none"  # a local model needs no key, but the CLI does
        hooks: Any = {
            "PreToolUse": [HookMatcher(hooks=[self._before_call])],
            "PostToolBatch": [HookMatcher(hooks=[self._after_calls])],
        }
        tools = server(session.tools.values(), self.bridge.call)
        return ClaudeAgentOptions(
            model=session.agent.model or DEFAULT_MODEL,
            system_prompt=f"{session.system}\n\nEvery tool's name starts with `mcp__{NAME}__`.",
            mcp_servers={NAME: {"type": "sdk", "name": NAME, "instance": tools}},
            allowed_tools=[f"mcp__{NAME}"],
            permission_mode="dontAsk",
            hooks=hooks,
            include_partial_messages=True,
            # Nothing reaches past the workspace: no built-in tool, no settings or other server, no `@file` in a task.
            tools=[],
            setting_sources=[],
            strict_mcp_config=True,
            verbatim_prompts=True,
            cwd=session.scratch,
            env=env,
            max_buffer_size=64 << 20,
            stderr=lambda line: None,
        )
