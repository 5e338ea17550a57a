"""A conversation on Anthropic's Messages API."""

import json
from typing import Any

from harness.agents.backends.failures import MAX_TOKENS, Failure
from harness.agents.backends.loop import Call, Reply, Stop
from harness.agents.session import Result, Session

_STOPS: dict[str, Stop] = {
    "max_tokens": "cut off",
    "schema_enforcement_failed": "cut off",
    "pause_turn": "paused",
    "refusal": "refused",
}
USAGE = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_CACHED = {"cache_control": {"type": "ephemeral"}}


class Messages:
    def __init__(self, client: Any, session: Session) -> None:
        self.client, self.session = client, session
        self.history: list[dict[str, Any]] = []

    def add_message(self, text: str) -> None:
        self.history.append({"role": "user", "content": text})

    def add_results(self, results: list[tuple[Call, Result]]) -> None:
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
                calls.append(Call(block["id"], block["name"], text))
                block["input"] = calls[-1].arguments
        if content := _acceptable(blocks):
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
    """The API refuses blank text, thinking that was cut off before its signature, and thinking that ends a reply."""
    kept = [
        block
        for block in blocks
        if (block["type"] != "text" or block["text"].strip())
        and (block["type"] != "thinking" or block.get("signature"))
    ]
    while kept and kept[-1]["type"] in ("thinking", "redacted_thinking"):
        kept.pop()
    return kept
