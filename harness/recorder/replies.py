"""What a request to a model asks, and what its reply says, in the formats of OpenAI, Anthropic, Gemini and Ollama."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from harness.text import one_line

_CUT_OFF = ("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded", "MAX_TOKENS")
_LIMITS = (
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "options.num_predict"),
    *("generationConfig.maxOutputTokens", "generation_config.max_output_tokens"),
)
_PROMPT = (
    "system",
    "instructions",
    "systemInstruction",
    "messages",
    "prompt",
    "input",
    "contents",
    "content",
    "requests",
)
_NO_PART_OF_PROMPT = ("role", "type", "model", "data", "images", "url")
# Where each API counts tokens. A stream repeats its counts as they grow.
_TOKENS = {
    "input": ("usage.prompt_tokens", "usage.input_tokens", "usageMetadata.promptTokenCount", "prompt_eval_count"),
    "output": ("usage.completion_tokens", "usage.output_tokens", "usageMetadata.candidatesTokenCount", "eval_count"),
    "thoughts": ("usageMetadata.thoughtsTokenCount",),
    "cache_read": ("usage.cache_read_input_tokens",),
    "cache_write": ("usage.cache_creation_input_tokens",),
}
_SAID = re.compile(r'("(?:content|text|response|delta|thinking|reasoning|reasoning_content)"\s*:\s*)"(?:[^"\\]|\\.)*+"')
_CALLS_A_TOOL = re.compile(r'"(?:tool_use|function_call)"\s*[,}]|"functionCall"\s*:\s*\{|"tool_calls"\s*:\s*\[\s*\{')


@dataclass
class Reply:
    error: str = ""  # that the service reported, whatever the status
    parsed: bool = False  # was any of it JSON?
    streamed: bool = False
    model: str = ""
    stop_reasons: list[str] = field(default_factory=list)  # one for each choice that came to an end
    done: bool = False  # did a stream say that it was over?
    tokens: dict[str, int] = field(default_factory=dict)

    @property
    def cut_off(self) -> int:
        return sum(reason in _CUT_OFF for reason in self.stop_reasons)

    @property
    def is_whole(self) -> bool:
        return self.parsed and (not self.streamed or self.done or bool(self.stop_reasons))


def read_reply(text: str) -> Reply:
    """Read one JSON value, server-sent events, or a JSON value on each line. What is not understood is passed over."""
    reply = Reply()
    try:
        whole = json.loads(text)
        events = whole if isinstance(whole, list) else [whole]
    except (ValueError, RecursionError):
        events = list(_events(text))
        reply.streamed, reply.done = True, text.rstrip().endswith("[DONE]")
    for event in events:
        if isinstance(event, dict):
            reply.parsed = True
            _read_event(reply, event)
            # The streams of Anthropic and of OpenAI's Responses wrap the reply in their events.
            for name in ("message", "response", "delta") if "type" in event else ():
                if isinstance(event.get(name), dict):
                    _read_event(reply, event[name])
    reply.tokens["output"] = reply.tokens.get("output", 0) + reply.tokens.pop("thoughts", 0)
    return reply


def _events(text: str) -> Iterator[Any]:
    for line in text.split("\n"):
        if line.startswith(("data:", "{")):
            with suppress(ValueError, RecursionError):
                yield json.loads(line.removeprefix("data:"))


def _read_event(reply: Reply, event: dict[str, Any]) -> None:
    if event.get("error") or event.get("type") == "error":
        said = _at(event, "error.message") or event.get("error") or event.get("message")
        reply.error = one_line(str(said), 200)
    model = event.get("model") or event.get("modelVersion")
    reply.model = model if isinstance(model, str) else reply.model
    choices = event.get("choices") or event.get("candidates")
    choices = choices if isinstance(choices, list) else []
    reasons = [_at(choice, "finish_reason") or _at(choice, "finishReason") for choice in choices]
    reasons += [event.get("stop_reason"), event.get("done_reason"), _at(event, "incomplete_details.reason")]
    reply.stop_reasons += [reason for reason in reasons if reason and isinstance(reason, str)]
    reply.error = reply.error or "the reply ended in an error" * ("error" in reasons)
    reply.done |= event.get("done") is True or event.get("type") in ("response.completed", "message_stop")
    reply.done |= bool(_at(event, "promptFeedback.blockReason"))  # a refusal is a reply
    if "usage" in event or "usageMetadata" in event or "prompt_eval_count" in event or "eval_count" in event:
        for kind, paths in _TOKENS.items():
            number = _first_number(event, paths)
            if number:
                reply.tokens[kind] = max(number, reply.tokens.get(kind, 0))


def token_limit(request: dict[str, Any]) -> int | None:
    limit = _first_number(request, _LIMITS)
    return None if limit is None or limit < 0 else limit


def prompt_of(request: dict[str, Any]) -> str:
    """All the text that a request shows the model, in its order."""
    return "\n".join(_texts([request.get(name) for name in _PROMPT]))


def emptied(text: str) -> str:
    """The same reply, in which the model says nothing."""
    return _SAID.sub(r'\1""', text)


def calls_a_tool(text: str) -> bool:
    return _CALLS_A_TOOL.search(text) is not None


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts([inner for name, inner in value.items() if name not in _NO_PART_OF_PROMPT])
    elif isinstance(value, list):
        for inner in filter(None, value):
            yield from _texts(inner)


def _first_number(value: dict[str, Any], paths: tuple[str, ...]) -> int | None:
    return next((found for found in (_at(value, path) for path in paths) if isinstance(found, int)), None)


def _at(value: Any, path: str) -> Any:
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value
