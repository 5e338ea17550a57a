"""A scripted model service on loopback. It speaks the Messages API, and OpenAI's chat completions and Responses.

Like a real service, it answers 400 to a history with an unanswered tool call, an empty message and the like.
"""

import json
import threading
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from model_apis import APIS, blocks_of, text_of


def call(tool, **arguments):
    return {"type": "tool_use", "name": tool, "input": arguments}


def garbled(tool, text):
    """A call whose arguments are exactly `text`."""
    return {"type": "tool_use", "name": tool, "input": text}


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
    details: dict | None = None
    error: dict | None = None  # what a reply that is broken by an "error" says, in place of an outage


@dataclass
class Failure:
    status: int
    retry_after: float | None = 0.01
    message: str = "scripted outage"
    body: object = None  # all that is sent, in place of an error with that message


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
        self.turns, self.requests, self.headers, self.paths, self.refused = turns, [], [], [], []

    def result(self, turn, position=0):
        """(is_error, text) of the answer to a tool call of turn `turn`, which counts requests from 0."""
        wanted = _call_id(turn, position)
        for message in (message for request in self.requests for message in history(request)):
            if message.get("type") == "function_call_output" and message["call_id"] == wanted:
                return False, text_of(message["output"])
            if message.get("tool_call_id") == wanted:
                return False, text_of(message["content"])
            for block in blocks_of(message):
                if block.get("tool_use_id") == wanted:
                    return bool(block.get("is_error")), text_of(block["content"])
        raise AssertionError(f"the model never got an answer to turn {turn}")

    def answer(self, path, headers, request):
        api = next((api for end, api in APIS.items() if path.partition("?")[0].endswith(end)), None)
        if api is None:
            return Failure(404)
        problem_of, body_of = api
        if problem := problem_of(request):
            self.refused.append(problem)
            return Failure(400, message=problem)
        with self._lock:
            index = len(self.requests)
            self.headers.append(headers)
            self.paths.append(path)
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
        reply = replace(reply, blocks=blocks, stop=reply.stop or ("tool_use" if calls else "end_turn"))
        return body_of(reply, request, index), reply.broken


def history(request):
    return request.get("messages") or request["input"]


def _call_id(turn, position):
    return f"toolu_{turn}_{position}"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = self.server.model.answer(self.path, headers, request)
        failure = answer if isinstance(answer, Failure) else None
        if failure:
            kind = "invalid_request_error" if failure.status == 400 else "api_error"
            answer = failure.body or {"type": "error", "error": {"type": kind, "message": failure.message}}, ""
        body, broken = answer
        payload = (body if isinstance(body, str) else json.dumps(body)).encode()
        try:
            self.send_response(failure.status if failure else 200)
            self.send_header("Content-Type", "text/event-stream" if isinstance(body, str) else "application/json")
            self.send_header("Content-Length", str(len(payload) + (broken == "drops")))
            if failure and failure.retry_after is not None:
                self.send_header("Retry-After", f"{failure.retry_after:.0f}")
                self.send_header("Retry-After-Ms", f"{failure.retry_after * 1000:.0f}")
            self.end_headers()
            self.wfile.write(payload)
        except ConnectionError:
            pass  # the client has been stopped, which some tests are about

    def log_message(self, *_):
        pass
