"""A scripted model service on loopback. It speaks the Messages API and OpenAI's chat completions.

Like the real API, it answers 400 to a history with an unanswered tool call, results after text or an empty message.
"""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, OUTPUT_TOKENS, CACHED_TOKENS = 100, 10, 40  # of every reply


def call(tool, **arguments):
    return {"type": "tool_use", "name": tool, "input": arguments}


def submit(command="python evaluate.py", summary="Ran the evaluation."):
    return call("submit", command=command, summary=summary)


def say(text):
    return {"type": "text", "text": text}


def think(text, signature="signed"):
    return {"type": "thinking", "thinking": text, "signature": signature}


@dataclass
class Reply:
    """A turn in full. `broken` is how its stream goes wrong: "ends", "error" or "drops"."""

    blocks: list = field(default_factory=list)
    stop: str | None = None
    broken: str = ""


@dataclass
class Failure:
    status: int
    retry_after: float = 0.01
    message: str = "scripted outage"


HANG = object()  # a turn that is never answered


class ModelServer:
    """Answers each request with the next turn, and then repeats the last.

    A turn is a block, a list of blocks, a Reply, an HTTP status, a Failure, HANG, or a function that returns one.
    """

    def __init__(self):
        self.play()
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def play(self, *turns):
        self.turns, self.requests, self.headers, self.refused = turns, [], [], []

    def result(self, turn, position=0):
        """(is_error, text) of the answer to a tool call of turn `turn`, which counts requests from 0."""
        wanted = _call_id(turn, position)
        for message in (message for request in self.requests for message in request["messages"]):
            if message.get("tool_call_id") == wanted:
                return False, text_of(message["content"])
            for block in _blocks(message):
                if block.get("tool_use_id") == wanted:
                    return bool(block.get("is_error")), text_of(block["content"])
        raise AssertionError(f"the model never got an answer to turn {turn}")

    def answer(self, path, headers, request):
        openai = "/chat/completions" in path
        if problem := None if openai else _problem(request["messages"]):
            self.refused.append(problem)
            return Failure(400, message=problem)
        with self._lock:
            index = len(self.requests)
            self.headers.append(headers)
            self.requests.append(request)
        turn = self.turns[min(index, len(self.turns) - 1)]
        turn = turn() if callable(turn) else turn
        if turn is HANG:
            self._closing.wait()
            return Failure(500)
        if isinstance(turn, int | Failure):
            return Failure(turn) if isinstance(turn, int) else turn
        reply = turn if isinstance(turn, Reply) else Reply(turn if isinstance(turn, list) else [turn])
        # An SDK may offer `submit` as `mcp__harness__submit`.
        offered = [tool.get("function", tool)["name"] for tool in request.get("tools", [])]
        names = {name.rpartition("__")[2]: name for name in offered}
        blocks, calls = [], 0
        for block in reply.blocks:
            if block["type"] == "tool_use":
                block = {**block, "id": _call_id(index, calls), "name": names.get(block["name"], block["name"])}
                calls += 1
            blocks.append(block)
        reply = Reply(blocks, reply.stop or ("tool_use" if calls else "end_turn"), reply.broken)
        return (_completion if openai else _message)(reply, request, index), reply.broken


def text_of(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def _call_id(turn, position):
    return f"toolu_{turn}_{position}"


def _blocks(message):
    content = message.get("content") or []
    return [say(content)] if isinstance(content, str) else content


def _problem(messages):
    """Why the Messages API would refuse this history."""
    waiting = set()
    for number, message in enumerate(messages):
        blocks = _blocks(message)
        kinds = [block["type"] for block in blocks]
        answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if not blocks or any(block["type"] == "text" and not block["text"].strip() for block in blocks):
            return f"messages.{number}: content is empty"
        if any(block["type"] == "thinking" and not block.get("signature") for block in blocks):
            return f"messages.{number}: thinking has no signature"
        if any(block["type"] == "text" and "parsed_output" in block for block in blocks):
            return f"messages.{number}: extra inputs are not permitted"
        if sorted(answered) != sorted(waiting):
            return f"messages.{number}: every tool_use needs exactly one tool_result in the next message"
        if set(kinds[: len(answered)]) - {"tool_result"}:
            return f"messages.{number}: tool_result blocks must come first"
        waiting = {block["id"] for block in blocks if block["type"] == "tool_use"}
    return "the last tool_use has no tool_result" if waiting else None


def _message(reply, request, index):
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "cache_read_input_tokens": CACHED_TOKENS}
    message = {"id": f"msg_{index}", "type": "message", "role": "assistant", "model": request["model"]}
    stop = {"stop_reason": reply.stop, "stop_sequence": None}
    if not request.get("stream"):
        return {**message, **stop, "content": reply.blocks, "usage": usage}
    opening = {**message, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    events = [{"type": "message_start", "message": opening}]
    for position, block in enumerate(reply.blocks):
        if block["type"] == "tool_use":
            whole = json.dumps(block["input"])
            halves = whole[: len(whole) // 2], whole[len(whole) // 2 :]
            start, deltas = {**block, "input": {}}, [{"type": "input_json_delta", "partial_json": h} for h in halves]
        elif block["type"] == "thinking":
            start, deltas = think("", ""), [{"type": "thinking_delta", "thinking": block["thinking"]}]
            deltas += [{"type": "signature_delta", "signature": block["signature"]}]
        else:
            start, deltas = say(""), [{"type": "text_delta", "text": block["text"]}]
        events += [{"type": "content_block_start", "index": position, "content_block": start}]
        events += [{"type": "content_block_delta", "index": position, "delta": delta} for delta in deltas]
        events += [{"type": "content_block_stop", "index": position}]
    if not reply.broken:
        events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    elif reply.broken == "error":
        events[-2:] = [{"type": "error", "error": {"type": "overloaded_error", "message": "scripted outage"}}]
    else:
        del events[-2:]
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def _completion(reply, request, index):
    calls = [block for block in reply.blocks if block["type"] == "tool_use"]
    message = {"role": "assistant", "content": text_of(reply.blocks) or None}
    for position, block in enumerate(calls):
        function = {"name": block["name"], "arguments": json.dumps(block["input"])}
        entry = {"index": position, "id": block["id"], "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(entry)
    prompt = INPUT_TOKENS + CACHED_TOKENS
    usage = {"prompt_tokens": prompt, "completion_tokens": OUTPUT_TOKENS, "total_tokens": prompt + OUTPUT_TOKENS}
    usage["prompt_tokens_details"] = {"cached_tokens": CACHED_TOKENS}
    body = {"id": f"chat_{index}", "created": 0, "model": request["model"], "usage": usage}
    choice = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    if not request.get("stream"):
        return {**body, "object": "chat.completion", "choices": [{**choice, "message": message}]}
    chunk = {**body, "object": "chat.completion.chunk", "choices": [{**choice, "delta": message}]}
    return f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        known = self.path.partition("?")[0].endswith(("/v1/messages", "/chat/completions"))
        answer = self.server.model.answer(self.path, headers, request) if known else Failure(404)
        failure = answer if isinstance(answer, Failure) else None
        if failure:
            kind = "invalid_request_error" if failure.status == 400 else "api_error"
            answer = {"type": "error", "error": {"type": kind, "message": failure.message}}, ""
        body, broken = answer
        payload = (body if isinstance(body, str) else json.dumps(body)).encode()
        try:
            self.send_response(failure.status if failure else 200)
            self.send_header("Content-Type", "text/event-stream" if isinstance(body, str) else "application/json")
            self.send_header("Content-Length", str(len(payload) + (broken == "drops")))
            if failure:
                self.send_header("Retry-After", f"{failure.retry_after:.0f}")
                self.send_header("Retry-After-Ms", f"{failure.retry_after * 1000:.0f}")
            self.end_headers()
            self.wfile.write(payload)
        except ConnectionError:
            pass  # the client has been stopped, which some tests are about

    def log_message(self, *_):
        pass
