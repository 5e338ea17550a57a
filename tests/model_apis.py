"""What the scripted model service sends on each API, and the histories that the real service would refuse."""

import json

INPUT_TOKENS, OUTPUT_TOKENS, CACHED_TOKENS = 100, 10, 40  # of every reply


def text_of(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def blocks_of(message):
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _arguments(block):
    return block["input"] if isinstance(block["input"], str) else json.dumps(block["input"])


def _events(events):
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def messages_problem(request):
    waiting = set()
    for number, message in enumerate(request["messages"]):
        blocks = blocks_of(message)
        kinds = [block["type"] for block in blocks]
        answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if not blocks or any(block["type"] == "text" and not block["text"].strip() for block in blocks):
            return f"messages.{number}: content is empty"
        if any(block["type"] == "thinking" and not block.get("signature") for block in blocks):
            return f"messages.{number}: thinking has no signature"
        if kinds[-1] == "thinking":
            return f"messages.{number}: the final block cannot be thinking"
        if any(block["type"] == "tool_use" and not isinstance(block["input"], dict) for block in blocks):
            return f"messages.{number}: input should be an object"
        if any(block["type"] == "text" and "parsed_output" in block for block in blocks):
            return f"messages.{number}: extra inputs are not permitted"
        if sorted(answered) != sorted(waiting):
            return f"messages.{number}: every tool_use needs exactly one tool_result in the next message"
        if set(kinds[: len(answered)]) - {"tool_result"}:
            return f"messages.{number}: tool_result blocks must come first"
        waiting = {block["id"] for block in blocks if block["type"] == "tool_use"}
    return "the last tool_use has no tool_result" if waiting else None


def message(reply, request, index):
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "cache_read_input_tokens": CACHED_TOKENS}
    head = {"id": f"msg_{index}", "type": "message", "role": "assistant", "model": request.get("model")}
    stop = {"stop_reason": reply.stop, "stop_sequence": None, "stop_details": reply.details}
    if not request.get("stream"):
        return {**head, **stop, "content": reply.blocks, "usage": usage}
    opening = {**head, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    events = [{"type": "message_start", "message": opening}]
    for position, block in enumerate(reply.blocks):
        if block["type"] == "tool_use":
            whole = _arguments(block)
            halves = whole[: len(whole) // 2], whole[len(whole) // 2 :]
            start, deltas = {**block, "input": {}}, [{"type": "input_json_delta", "partial_json": h} for h in halves]
        elif block["type"] == "thinking":
            start, deltas = (
                {**block, "thinking": "", "signature": ""},
                [{"type": "thinking_delta", "thinking": block["thinking"]}],
            )
            deltas += [{"type": "signature_delta", "signature": block["signature"]}]
        else:
            start, deltas = {**block, "text": ""}, [{"type": "text_delta", "text": block["text"]}]
        events += [{"type": "content_block_start", "index": position, "content_block": start}]
        events += [{"type": "content_block_delta", "index": position, "delta": delta} for delta in deltas]
        events += [{"type": "content_block_stop", "index": position}]
    if not reply.broken:
        events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    elif reply.broken == "error":
        error = reply.error or {"type": "overloaded_error", "message": "scripted outage"}
        events[-2:] = [{"type": "error", "error": error}]
    else:
        del events[-2:]
    return _events(events)


def _calls_problem(calls, answered):
    """`calls` maps each id to its arguments."""
    if sorted(calls) != sorted(answered):
        return "every tool call needs exactly one result"
    try:
        return None if all(isinstance(json.loads(text), dict) for text in calls.values()) else "not an object"
    except ValueError:
        return "the arguments of a tool call are not JSON"


def completion_problem(request):
    messages = request["messages"]
    if any(m["role"] == "assistant" and not (m.get("content") or m.get("tool_calls")) for m in messages):
        return "an assistant message needs content or tool calls"
    calls = {call["id"]: call["function"]["arguments"] for m in messages for call in m.get("tool_calls") or []}
    return _calls_problem(calls, [m["tool_call_id"] for m in messages if m["role"] == "tool"])


def completion(reply, request, index):
    said = {"role": "assistant", "content": text_of(reply.blocks) or None}
    for position, block in enumerate(block for block in reply.blocks if block["type"] == "tool_use"):
        function = {"name": block["name"], "arguments": _arguments(block)}
        entry = {"index": position, "id": block["id"], "type": "function", "function": function}
        said.setdefault("tool_calls", []).append(entry | block.get("extra", {}))
    thoughts = [block["thinking"] for block in reply.blocks if block["type"] == "thinking"]
    if thoughts:
        said["reasoning_content"] = "".join(thoughts)
    prompt = INPUT_TOKENS + CACHED_TOKENS
    total = prompt + OUTPUT_TOKENS + len("".join(thoughts).split())  # as Gemini counts: thinking is only in the total
    usage = {"prompt_tokens": prompt, "completion_tokens": OUTPUT_TOKENS, "total_tokens": total}
    usage["prompt_tokens_details"] = {"cached_tokens": CACHED_TOKENS}
    body = {"id": f"chat_{index}", "created": 0, "model": request["model"], "usage": usage}
    if reply.broken == "error":
        return body | {"error": reply.error or {"code": 502, "message": "scripted outage"}}
    finishes = {"tool_use": "tool_calls", "max_tokens": "length", "refusal": "content_filter"}
    choice = {"index": 0, "finish_reason": finishes.get(reply.stop, "stop")}
    if not request.get("stream"):
        return {**body, "object": "chat.completion", "choices": [{**choice, "message": said}]}
    chunk = {**body, "object": "chat.completion.chunk", "choices": [{**choice, "delta": said}]}
    return f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"


def response_problem(request):
    items = request["input"]
    for item, following in zip(items, [*items[1:], {"role": "user"}], strict=True):
        if item.get("type") == "reasoning" and (following.get("role") == "user" or "output" in following):
            return "reasoning was provided without its required following item"
        if item.get("type") == "reasoning" and not request.get("store", True) and not item.get("encrypted_content"):
            return "items are not persisted when `store` is false"
    calls = {item["call_id"]: item["arguments"] for item in items if item.get("type") == "function_call"}
    return _calls_problem(calls, [item["call_id"] for item in items if item.get("type") == "function_call_output"])


def response(reply, request, index):
    output = []
    for position, block in enumerate(reply.blocks):
        if block["type"] == "tool_use":
            item = {"type": "function_call", "call_id": block["id"], "name": block["name"]}
            item |= {"arguments": _arguments(block)}
        elif block["type"] == "thinking":
            wanted = "reasoning.encrypted_content" in request.get("include", [])
            item = {"type": "reasoning", "summary": [], "encrypted_content": "sealed" if wanted else None}
        else:
            content = [{"type": "output_text", "text": block["text"], "annotations": []}]
            item = {"type": "message", "role": "assistant", "status": "completed", "content": content}
        output.append(item | {"id": f"item_{index}_{position}"})
    used = INPUT_TOKENS + CACHED_TOKENS
    usage = {"input_tokens": used, "output_tokens": OUTPUT_TOKENS, "total_tokens": used + OUTPUT_TOKENS}
    usage |= {
        "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    body = {"id": f"resp_{index}", "object": "response", "created_at": 0, "model": request["model"], "usage": usage}
    body |= {"output": output, "status": "completed", "error": None}
    if reason := {"max_tokens": "max_output_tokens", "refusal": "content_filter"}.get(reply.stop):
        body |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
    if reply.broken == "error":
        body |= {"status": "failed", "error": reply.error or {"code": "server_error", "message": "scripted outage"}}
    if not request.get("stream"):
        return body
    events = [{"type": "response.created", "response": body | {"output": [], "status": "in_progress"}}]
    for position, item in enumerate(output):
        events += [
            {"type": f"response.output_item.{s}", "output_index": position, "item": item} for s in ("added", "done")
        ]
    events += [{"type": f"response.{body['status']}", "response": body}]
    return _events(event | {"sequence_number": number} for number, event in enumerate(events))


APIS = {
    "/v1/messages": (messages_problem, message),
    ":streamRawPredict": (messages_problem, message),  # Vertex
    "/invoke-with-response-stream": (messages_problem, message),  # Bedrock
    "/chat/completions": (completion_problem, completion),
    "/responses": (response_problem, response),
}
