"""The Claude Agent SDK's loop, with the harness's tools as an in-process MCP server and none of its own."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from harness.agents.backends.anthropic import USAGE
from harness.agents.backends.bridge import Bridge
from harness.agents.backends.failures import Failure
from harness.agents.backends.providers import CLOUD_SWITCHES, CLOUDS, service_of
from harness.agents.session import NOT_DONE, Session
from harness.declaration.agent import Agent

if TYPE_CHECKING:
    from claude_agent_sdk import ClaudeAgentOptions, HookJSONOutput, Message

_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
_SUBSCRIPTION = "CLAUDE_CODE_OAUTH_TOKEN"
_OTHER_CREDENTIALS = ("ANTHROPIC_CUSTOM_HEADERS", "ANTHROPIC_PROFILE", "ANTHROPIC_FEDERATION_RULE_ID")
_SETTINGS = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_ENVIRONMENT_INFO": "1",  # it would name the CLI's folder, which is not the workspace
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_MAX_RETRIES": "4",  # the bridge decides whether to go on after these
    "ENABLE_TOOL_SEARCH": "false",
    # Each of these makes model calls that the harness did not ask for, or cannot count.
    "CLAUDE_CODE_DISABLE_REFUSAL_RETRY": "1",
    "CLAUDE_CODE_DISABLE_REFUSAL_FALLBACK": "1",
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
    "DISABLE_AUTO_COMPACT": "1",
}
_FOLDERS = ("CLAUDE_CONFIG_DIR", "CLAUDE_CODE_TMPDIR", "XDG_CACHE_HOME")  # all that the CLI writes to


def credentials(agent: Agent) -> str | None:
    service = service_of(agent)
    if service.provider in CLOUDS and not agent.key_env:
        return None  # the CLI has several ways to find them
    env = os.environ | variables(agent)
    found = not agent.key_env and any(map(env.get, [*_KEYS, _SUBSCRIPTION, *CLOUD_SWITCHES.values()]))
    return None if found else service.lacking


def variables(agent: Agent) -> dict[str, str]:
    """Return the variables that send the CLI to the declared service. It inherits others, and ignores a blank one."""
    service, env = service_of(agent), dict[str, str]()
    if agent.names_service:
        env |= {name: "1" if cloud == service.provider else "" for cloud, name in CLOUD_SWITCHES.items()}
    prefix = f"ANTHROPIC_{service.provider.upper()}" if service.provider in CLOUDS else "ANTHROPIC"
    if agent.base_url:
        env |= {f"{prefix}_BASE_URL": agent.base_url, _SUBSCRIPTION: ""}
    if agent.key_env or service.provider != "anthropic":
        env |= dict.fromkeys([*_KEYS, _SUBSCRIPTION], "")
    if service.is_unknown:
        env |= dict.fromkeys(_OTHER_CREDENTIALS, "")
    if agent.key_env:
        env[f"{prefix}_API_KEY"] = service.key or ""
    elif not service.needs_key and not any(map((os.environ | env).get, _KEYS)):
        env["ANTHROPIC_API_KEY"] = "none"  # a local model needs no key, but the CLI does
    return env


def drive(session: Session) -> None:
    Bridge(session).run(lambda bridge, opening: _Conversation(bridge).run(opening))


class _Conversation:
    def __init__(self, bridge: Bridge) -> None:
        self.bridge, self.session = bridge, bridge.session
        self.counted = asyncio.Event()  # the latest reply's tokens are in the session
        self.accepted: set[str] = set()  # the calls that the CLI passes on to the harness
        self.usage: dict[str, Any] = {}  # the tokens of the reply that is coming, until they are counted

    async def run(self, prompt: str) -> None:
        from claude_agent_sdk import ClaudeSDKClient

        async with ClaudeSDKClient(self._options()) as client:
            try:
                while not self.session.over:
                    await client.query(prompt)
                    await self._follow(client.receive_response())
                    prompt = NOT_DONE
            finally:
                self._count_tokens()
                with suppress(Exception):  # Ctrl-C in a terminal has already ended the CLI
                    await asyncio.wait_for(client.interrupt(), 2)

    async def _follow(self, messages: AsyncIterator[Message]) -> None:
        """Keep the books until the model stops talking, or must be stopped."""
        from claude_agent_sdk import ResultMessage, StreamEvent, SystemMessage

        text, calls = "", False
        requested = False  # a request has gone out, and has had no whole reply
        stop: dict[str, Any] = {}
        async for message in messages:
            if isinstance(message, SystemMessage) and message.subtype == "api_retry":
                status, requested = message.data.get("error_status"), True
                problem = f"{status or 'no reply'}: {message.data.get('error')}"
                self.bridge.failed(Failure(problem, status, reached=bool(status)))
            elif isinstance(message, ResultMessage) and message.is_error and not self.session.ending:
                problem = message.result or "; ".join(message.errors or [message.subtype])
                if message.terminal_reason == "prompt_too_long":  # the CLI hides the service's own words
                    problem = "the prompt is too long, or max_tokens is too large"
                # An error that follows no request is the CLI's own, such as "Not logged in".
                status = message.api_error_status or (None if requested else 400)
                await self.bridge.wait_out(Failure(problem, status, reached=bool(status)))
            match message.event if isinstance(message, StreamEvent) else None:
                case {"type": "message_start", "message": start}:
                    self._count_tokens()  # of a stream that broke
                    requested = True
                    text, calls, stop, self.usage = "", False, {}, dict(start.get("usage") or {})
                case {"type": "content_block_delta", "delta": {"text": more}}:
                    text += more
                case {"type": "content_block_start", "content_block": {"type": "tool_use"}}:
                    self.session.say(text)
                    text, calls = "", True
                case {"type": "message_delta", "delta": stop, "usage": final}:
                    self.usage |= {name: count for name, count in final.items() if count}
                case {"type": "message_stop"}:
                    self._count_tokens()
                    self.counted.set()
                    if stop.get("stop_reason"):
                        requested = False
                        self._note_reply(text, calls, stop)
                    if not calls and self.session.over:
                        return

    def _note_reply(self, text: str, calls: bool, stop: dict[str, Any]) -> None:
        self.bridge.answered()
        if stop["stop_reason"] == "model_context_window_exceeded":
            raise Failure("the context window is full")
        if stop["stop_reason"] == "refusal":
            self.bridge.refused((stop.get("stop_details") or {}).get("category"))
        if calls or self.session.ending:
            self.session.say(text)
        else:
            self.session.reply(text)

    def _count_tokens(self) -> None:
        self.session.spend(*(self.usage.pop(name, 0) or 0 for name in USAGE))

    async def _before_call(self, event: Any, *_: object) -> HookJSONOutput:
        self.accepted.add(event["tool_use_id"])
        return {}

    async def _after_calls(self, event: Any, *_: object) -> HookJSONOutput:
        """Tell the CLI whether to ask the model again, once its calls have been answered."""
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
        env = _SETTINGS | dict.fromkeys(_FOLDERS, str(session.scratch)) | variables(session.agent)
        if self.bridge.max_tokens:
            env["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(self.bridge.max_tokens)
        hooks: Any = {
            "PreToolUse": [HookMatcher(hooks=[self._before_call])],
            "PostToolBatch": [HookMatcher(hooks=[self._after_calls])],
        }
        tools = server(session.tools.values(), self.bridge.call)
        return ClaudeAgentOptions(
            model=session.agent.model,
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
