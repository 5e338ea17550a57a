"""The `openai` back end, for OpenAI and for every server that speaks one of its two APIs.

Replies are not streamed. Each goes back into the history as it came, with whatever its server added and expects to
see again: encrypted reasoning, or Gemini's thought signatures.
"""

from __future__ import annotations

import json
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from harness.agents.backends.bridge import Bridge
from harness.agents.backends.failures import Failure
from harness.agents.backends.loop import Reply, ToolCall, converse
from harness.agents.backends.providers import custom_headers, service_of
from harness.agents.session import Session, ToolAnswer
from harness.declaration.agent import Agent

if TYPE_CHECKING:
    from openai import AsyncOpenAI


def credentials(agent: Agent) -> str | None:
    return service_of(agent).lacking


def drive(session: Session) -> None:
    Bridge(session).run(_converse)


async def _converse(bridge: Bridge, opening: str) -> None:
    session, steps = bridge.session, bridge.session.steps
    responses_first = service_of(session.agent).api == "responses"
    usual, other = (Responses, ChatCompletions) if responses_first else (ChatCompletions, Responses)
    system, opening = bridge.first_messages(opening)
    async with _client(session.agent) as client:
        try:
            await converse(bridge, usual(client, session, system), opening)
        except Failure as failure:
            # A gateway may lack the Responses API, or serve a model that says it needs it.
            wrong_api = failure.status in (404, 405) if responses_first else "/responses" in failure.message
            if session.agent.api or session.steps > steps or not wrong_api:
                raise
            await converse(bridge, other(client, session, system), opening)


def _client(agent: Agent) -> AsyncOpenAI:
    from openai import AsyncOpenAI, Timeout, omit

    service = service_of(agent)
    address = agent.base_url if service.provider == "openai" else service.address  # None heeds OPENAI_BASE_URL
    if service.provider == "azure" and address and not urlsplit(address).path.strip("/"):
        address = address.rstrip("/") + "/openai/v1"
    key = service.key or "none"  # a local model needs no key, but the client does
    headers: dict[str, Any] = {}
    if service.provider != "openai":  # the client fills these from the user's OPENAI_ variables
        theirs = ["OpenAI-Organization", "OpenAI-Project", *custom_headers("OPENAI_CUSTOM_HEADERS")]
        headers = dict.fromkeys(theirs, omit) | {"Authorization": f"Bearer {key}"}
    return AsyncOpenAI(
        base_url=address,
        api_key=key,
        default_headers=headers,
        max_retries=0,
        timeout=Timeout(600 if service.provider else None, connect=10),  # a local model may be very slow
    )


class _Conversation:
    def __init__(self, client: AsyncOpenAI, session: Session, system: str) -> None:
        self.client, self.session, self.system = client, session, system
        self.history: list[dict[str, Any]] = []
        self.functions = [
            {"name": tool.name, "description": tool.description, "parameters": tool.schema}
            for tool in session.tools.values()
        ]

    def add_message(self, text: str) -> None:
        self.history.append({"role": "user", "content": text})

    async def _send(self, request: Awaitable[Any], input: str, output: str) -> dict[str, Any]:
        """Return the body of the answer, once its tokens are counted. `input` and `output` name this API's counts."""
        from openai import APIConnectionError, APIStatusError

        try:
            response = (await request).http_response
        except APIStatusError as error:
            # The exception's own text lacks the error's code, what a router passes on, and all of Gemini's list.
            problem = f"Error code: {error.status_code} - {error.body}"
            raise Failure(problem, error.status_code, error.response.headers) from None
        except APIConnectionError as error:
            problem = f"the connection to {self.client.base_url.host} failed: {error.__cause__ or error}"
            raise Failure(problem, reached=False) from None
        try:
            body = dict(response.json())
        except (ValueError, TypeError):  # an empty body may be a broken connection, and a page is a wrong address
            raise Failure(f"the reply is not JSON: {response.text}", 200 if response.text.strip() else None) from None
        usage = body.get("usage") or {}
        details = usage.get(f"{input}_details") or {}
        cached = [details.get(name) or 0 for name in ("cached_tokens", "cache_write_tokens")]
        read = usage.get(input) or 0
        total = usage.get("total_tokens") or 0  # Gemini counts its thinking only here
        written = max(usage.get(output) or 0, total - read)
        self.session.spend(max(0, read - sum(cached)), written, *cached)
        _raise_any_error(body)
        return body


class ChatCompletions(_Conversation):
    def add_results(self, results: list[tuple[ToolCall, ToolAnswer]]) -> None:
        self.history += [{"role": "tool", "tool_call_id": call.id, "content": result.text} for call, result in results]

    async def ask(self, max_tokens: int | None) -> Reply:
        request: dict[str, Any] = {
            "model": self.session.agent.model,
            "messages": [{"role": "system", "content": self.system}, *self.history],
            "tools": [{"type": "function", "function": function} for function in self.functions],
        }
        if max_tokens:  # OpenAI's models refuse the old name, and Ollama knows no other
            renamed = service_of(self.session.agent).provider in ("openai", "azure")
            request["max_completion_tokens" if renamed else "max_tokens"] = max_tokens
        sent = self.client.chat.completions.with_raw_response.create(**request)
        body = await self._send(sent, "prompt_tokens", "completion_tokens")
        if not body.get("choices"):
            raise Failure(f"the reply has no choices: {body}", 200)
        choice = body["choices"][0]
        _raise_any_error(choice)
        # Services refuse empty fields in a history, but DeepSeek refuses a turn without its `reasoning_content`.
        fields = (choice.get("message") or {}).items()
        message = {name: value for name, value in fields if value or name == "reasoning_content"}
        text, finish = _text(message.get("content")), choice.get("finish_reason") or ""
        if finish == "error":
            raise Failure("the reply ended in an error")
        if finish.startswith("content_filter"):
            return Reply(text, stop="refused", category=finish)
        if "refusal" in message:
            return Reply(message["refusal"], stop="refused")
        calls: list[ToolCall] = []
        for entry in message.get("tool_calls", []):
            entry["id"] = entry.get("id") or f"call_{len(self.history)}_{len(calls)}"
            calls.append(_take_call(entry["id"], entry["function"]))
        # Some chat templates need the roles to take turns, and some services refuse a message without content.
        self.history.append(message | {"role": "assistant"} | ({} if calls or text else {"content": "(no reply)"}))
        return Reply(text, calls, "cut off" if finish == "length" else "finished")


class Responses(_Conversation):
    def add_results(self, results: list[tuple[ToolCall, ToolAnswer]]) -> None:
        self.history += [
            {"type": "function_call_output", "call_id": call.id, "output": result.text} for call, result in results
        ]

    async def ask(self, max_tokens: int | None) -> Reply:
        request: dict[str, Any] = {
            "model": self.session.agent.model,
            "instructions": self.system,
            "input": self.history,
            # A strict tool, the default here, could have no optional argument.
            "tools": [{"type": "function", "strict": False, **function} for function in self.functions],
            "store": False,
            "include": ["reasoning.encrypted_content"],
        }
        if max_tokens:
            request["max_output_tokens"] = max_tokens
        sent = self.client.responses.with_raw_response.create(**request)
        body = await self._send(sent, "input_tokens", "output_tokens")
        if body.get("output") is None:
            raise Failure(f"the reply has no output: {body}", 200)
        items = [{name: value for name, value in item.items() if value is not None} for item in body["output"]]
        parts = [part for item in items if item["type"] == "message" for part in item["content"]]
        text, incomplete = _text(parts), (body.get("incomplete_details") or {}).get("reason")
        if incomplete == "content_filter":
            return Reply(text, stop="refused", category=incomplete)
        refusal = "".join(part.get("refusal") or "" for part in parts)
        if refusal:
            return Reply(refusal, stop="refused")
        calls = [_take_call(item["call_id"], item) for item in items if item["type"] == "function_call"]
        while items and items[-1]["type"] == "reasoning":  # the API refuses reasoning with nothing after it
            items.pop()
        self.history += items
        return Reply(text, calls, "cut off" if body.get("status") == "incomplete" else "finished")


def _take_call(id: str, function: dict[str, Any]) -> ToolCall:
    """Read a call, and leave valid JSON in its place: vLLM refuses a history that holds anything else."""
    written = function.get("arguments") or "{}"
    call = ToolCall(id, function["name"], written if isinstance(written, str) else json.dumps(written))
    function["arguments"] = call.text if call.arguments else "{}"
    return call


def _text(content: str | list[dict[str, Any]] | None) -> str:
    return content if isinstance(content, str) else "".join(part.get("text") or "" for part in content or [])


def _raise_any_error(body: dict[str, Any]) -> None:
    """OpenRouter, and a response that failed, report an error under status 200."""
    error = body.get("error")
    if error:
        code = error.get("code") if isinstance(error, dict) else None
        may_pass = code in (None, "server_error", "rate_limit_exceeded")
        raise Failure(str(error), code if isinstance(code, int) else None if may_pass else 400)
