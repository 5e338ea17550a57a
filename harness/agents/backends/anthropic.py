"""The `anthropic` back end: the SDK's client with its credentials, and a conversation on the Messages API."""

import json
import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from harness.agents.backends.bridge import Bridge
from harness.agents.backends.failures import MAX_TOKENS, Failure
from harness.agents.backends.loop import Reply, Stop, ToolCall, converse
from harness.agents.backends.providers import CLOUDS, custom_headers, service_of
from harness.agents.session import Session, ToolAnswer
from harness.declaration.agent import Agent
from harness.errors import HarnessError

_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE", "ANTHROPIC_FEDERATION_RULE_ID")
_CLOUD_PACKAGES = {"bedrock": "botocore", "vertex": "google.auth"}
_STOPS: dict[str, Stop] = {
    "max_tokens": "cut off",
    "schema_enforcement_failed": "cut off",
    "pause_turn": "paused",
    "refusal": "refused",
}
USAGE = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_CACHED = {"cache_control": {"type": "ephemeral"}}


def credentials(agent: Agent) -> str | None:
    service = service_of(agent)
    if service.provider == "anthropic" and not agent.key_env and _sdk_has_credentials():
        return None
    return service.lacking


def drive(session: Session) -> None:
    Bridge(session).run(_converse)


async def _converse(bridge: Bridge, opening: str) -> None:
    async with _client(bridge.session.agent) as client:
        await converse(bridge, Messages(client, bridge.session), opening)


def _client(agent: Agent) -> Any:
    """The client's own retries are off, because they neither last minutes nor cover a stream that breaks."""
    import anthropic

    service = service_of(agent)
    options: dict[str, Any] = {"base_url": agent.base_url, "max_retries": 0}
    if agent.key_env:
        options["api_key"] = service.key
    try:
        if service.provider in CLOUDS:
            _require_package(service.provider)
            return getattr(anthropic, f"AsyncAnthropic{service.provider.title()}")(**options)
        withheld = custom_headers("ANTHROPIC_CUSTOM_HEADERS") if service.is_unknown else []
        headers: dict[str, Any] = dict.fromkeys(withheld, anthropic.omit)
        if agent.key_env:
            headers["Authorization"] = f"Bearer {service.key}"
        elif service.is_unknown or not _sdk_has_credentials():
            # The empty key stops the client from looking for one in the environment, or for the login on disk.
            options["api_key"], headers["Authorization"] = "", anthropic.omit
        return anthropic.AsyncAnthropic(**options, default_headers=headers)
    except (anthropic.AnthropicError, ValueError) as error:
        raise HarnessError(f"the client for {service.provider or agent.base_url} cannot be set up: {error}") from None


def _sdk_has_credentials() -> bool:
    """Looks where the SDK would, without the second that it takes to import."""
    folder = Path(os.environ.get("ANTHROPIC_CONFIG_DIR") or os.path.expanduser("~/.config/anthropic"))
    login = any(os.path.isfile(folder / name) for name in ("active_config", "configs/default.json"))
    return any(map(os.environ.get, _VARIABLES)) or login


def _require_package(cloud: str) -> None:
    module = _CLOUD_PACKAGES.get(cloud)
    if module and not (find_spec(module.partition(".")[0]) and find_spec(module)):
        raise HarnessError(f"the provider `{cloud}` needs {module}", help=f"pip install 'anthropic[{cloud}]'")


class Messages:
    def __init__(self, client: Any, session: Session) -> None:
        self.client, self.session = client, session
        self.history: list[dict[str, Any]] = []

    def add_message(self, text: str) -> None:
        self.history.append({"role": "user", "content": text})

    def add_results(self, results: list[tuple[ToolCall, ToolAnswer]]) -> None:
        blocks = [
            {"type": "tool_result", "tool_use_id": call.id, "content": result.text, "is_error": result.is_error}
            for call, result in results
        ]
        self.history.append({"role": "user", "content": blocks})

    async def ask(self, max_tokens: int | None) -> Reply:
        try:
            message = await self._stream(max_tokens or MAX_TOKENS)
        except Failure as failure:
            if failure.status != 401 or not getattr(self.client, "credentials", None):
                raise
            message = await self._stream(max_tokens or MAX_TOKENS)  # the client has dropped the login's stale token
        reason = message.stop.get("stop_reason")
        if not reason:
            raise Failure("the reply ended early", reached=bool(message.usage))
        if reason == "model_context_window_exceeded":
            raise Failure("the context window is full")

        blocks, calls = list(message.blocks.values()), []
        for block in blocks:
            if block["type"] == "tool_use":
                text = block.pop("partial_json", "") or json.dumps(block.get("input") or {})
                calls.append(ToolCall(block["id"], block["name"], text))
                block["input"] = calls[-1].arguments
        content = _acceptable(blocks)
        if content:
            self.history.append({"role": "assistant", "content": content})
        said = "\n".join(block["text"] for block in blocks if block["type"] == "text")
        category = (message.stop.get("stop_details") or {}).get("category")
        return Reply(said, calls, _STOPS.get(reason, "finished"), category)

    async def _stream(self, max_tokens: int) -> "_Streamed":
        from anthropic import APIConnectionError, APIStatusError

        session, message = self.session, _Streamed()
        tools = [
            {"name": t.name, "description": t.description, "input_schema": t.schema} for t in session.tools.values()
        ]
        request = {"model": session.agent.model, "max_tokens": max_tokens, "system": session.system, "tools": tools}
        try:
            async with await self.client.messages.create(**request, **self._cached_history(), stream=True) as stream:
                async for event in stream:
                    message.add(event.to_dict(warnings=False))
        except APIStatusError as error:
            status = None if error.status_code == 200 else error.status_code
            raise Failure(error.message, status, error.response.headers) from None
        except APIConnectionError as error:
            problem = f"the connection to {self.client.base_url.host} failed: {error.__cause__ or error}"
            raise Failure(problem, reached=bool(message.usage)) from None
        except (ValueError, KeyError) as error:
            raise Failure(f"the reply is malformed: {error!r}") from None
        finally:  # a stream that broke is paid for too
            session.spend(*(message.usage.get(name, 0) for name in USAGE))
        return message

    def _cached_history(self) -> dict[str, Any]:
        """Bedrock and Vertex are asked to cache on the last block, which every version of the API understands."""
        if self.session.agent.provider not in ("bedrock", "vertex"):
            return {"messages": self.history, **_CACHED}
        *earlier, last = self.history
        blocks = [{"type": "text", "text": last["content"]}] if isinstance(last["content"], str) else last["content"]
        return {"messages": [*earlier, last | {"content": [*blocks[:-1], blocks[-1] | _CACHED]}]}


class _Streamed:
    """A reply as far as it has come. The SDK's own helper raises on arguments that are not JSON, and guesses at the
    rest of those that are incomplete."""

    def __init__(self) -> None:
        self.blocks: dict[int, dict[str, Any]] = {}
        self.usage: dict[str, int] = {}
        self.stop: dict[str, Any] = {}

    def add(self, event: dict[str, Any]) -> None:
        usage = event.get("message", event).get("usage") or {}
        self.usage |= {name: usage[name] for name in USAGE if usage.get(name)}  # each count is the total so far
        if event["type"] == "content_block_start":
            self.blocks[event["index"]] = event["content_block"]
        elif event["type"] == "content_block_delta":
            block = self.blocks[event["index"]]
            for part in event["delta"].keys() & {"text", "partial_json", "thinking", "signature"}:
                block[part] = (block.get(part) or "") + event["delta"][part]
        elif event["type"] == "message_delta":
            self.stop = event["delta"]


def _acceptable(blocks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Drop what the API refuses: blank text, thinking without its signature, and thinking that ends a reply."""
    kept = [
        block
        for block in blocks
        if (block["type"] != "text" or block["text"].strip())
        and (block["type"] != "thinking" or block.get("signature"))
    ]
    while kept and kept[-1]["type"] in ("thinking", "redacted_thinking"):
        kept.pop()
    return kept
