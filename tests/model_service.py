"""A scripted service on loopback that names capitals, in the formats of OpenAI, Anthropic, Gemini and Ollama."""

import gzip
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-test-5f3a9c1e7b2d4a6c8e0f"
LANDS = 24


def capital(number):
    return f"Town{number * 7}"


class Service:
    """Asked for the capital of land N, it is wrong if N is a multiple of 4. Asked to compare two names, it does.

    `status`, `cut`, `wrong` and `text` are functions that a test may replace.
    """

    def __init__(self):
        self.requests, self.model, self.compress = [], "atlas-1", None
        self.status, self.cut = lambda land: 200, lambda land: False
        self.wrong, self.text = lambda land: land % 4 == 0, lambda text: text
        self.between_events = lambda sent: True  # with False, the stream ends there
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.service, self.server.daemon_threads = self, True
        self.server.socket.listen(128)
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.server.shutdown()
        self.server.server_close()

    def answer(self, path, request):
        """The status, and one reply or a list of events."""
        self.requests.append(asked := json.dumps(request))
        land = int([0, *re.findall(r"land (\d+)", asked)][-1])
        if (status := self.status(land)) != 200:
            return status, {"error": {"message": f"the key {KEY} must wait"}}
        text = "Nowhere" if self.wrong(land) else capital(land)
        if compared := re.search(r"Is (\w*) the same as (\w*)", asked):
            text = "yes" if compared[1] == compared[2] else "no"
        make = next(make for ending, make in _FORMATS.items() if re.search(ending, path))
        whole, events = make(self.model, self.text(text), self.cut(land))
        streamed = request.get("stream", "/api/" in path) or "streamGenerate" in path
        return 200, events if streamed and events else whole


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        service, request = self.server.service, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/notes":
            status, reply = 200, {"noted": request}
        elif KEY in f"{self.headers} {self.path}" or "/api/" in self.path:
            status, reply = service.answer(self.path, request)
        else:
            status, reply = 401, {"error": {"message": "no key"}}
        self.send_response(status)
        self.send_header("Retry-After-Ms", "1")
        self.send_header("Set-Cookie", "visit=private-cookie")
        (self.stream if isinstance(reply, list) else self.whole)(reply, service)

    def whole(self, reply, service):
        body = json.dumps(reply, ensure_ascii=False).encode()
        if service.compress and service.compress in self.headers.get("Accept-Encoding", ""):
            body = (gzip if service.compress == "gzip" else __import__("zstandard")).compress(body)
            self.send_header("Content-Encoding", service.compress)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def stream(self, events, service):
        lines = "/api/" in self.path
        self.send_header("Content-Type", "application/x-ndjson" if lines else "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for sent, event in enumerate(events):
            if not service.between_events(sent):
                break
            data = event if isinstance(event, str) else json.dumps(event)
            name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
            chunk = (f"{data}\n" if lines else f"{name}data: {data}\n\n").encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def handle(self):
        try:
            super().handle()
        except OSError:  # the client has stopped reading
            return

    def log_message(self, *args):
        pass


def _chat(model, text, cut):
    head, end = {"id": "c", "created": 1, "model": model}, {"index": 0, "finish_reason": "length" if cut else "stop"}
    usage = {"usage": {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12}}
    choice = {**end, "message": {"role": "assistant", "content": text}, "text": text}
    chunk = head | {"object": "chat.completion.chunk"}
    events = [chunk | {"choices": [{"index": 0, "delta": {"content": part}}]} for part in (text[:2], text[2:])]
    events += [chunk | usage | {"choices": [{**end, "delta": {}}]}, "[DONE]"]
    return head | usage | {"object": "chat.completion", "choices": [choice]}, events


def _responses(model, text, cut):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    whole = {"id": "r", "object": "response", "created_at": 1, "model": model, "error": None}
    whole["output"] = [{"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": content}]
    whole["usage"] = {"input_tokens": 10, "output_tokens": 2, "total_tokens": 12}
    whole["usage"] |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    whole["status"] = "incomplete" if cut else "completed"
    whole["incomplete_details"] = {"reason": "max_output_tokens"} if cut else None
    delta = {"type": "response.output_text.delta", "delta": text}
    return whole, [delta, {"type": f"response.{whole['status']}", "response": whole}]


def _anthropic(model, text, cut):
    head = {"id": "m", "type": "message", "role": "assistant", "model": model, "content": []}
    end = {"stop_reason": "max_tokens" if cut else "end_turn", "stop_sequence": None}
    events = [
        {"type": "message_start", "message": head | {"usage": {"input_tokens": 10, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": end, "usage": {"output_tokens": 2}},
        {"type": "message_stop"},
    ]
    usage = {"input_tokens": 10, "output_tokens": 2}
    return head | end | {"content": [{"type": "text", "text": text}], "usage": usage}, events


def _gemini(model, text, cut):
    def reply(part, **end):
        usage = {"promptTokenCount": 10, "candidatesTokenCount": 1, "thoughtsTokenCount": 1, "totalTokenCount": 12}
        candidate = {"content": {"role": "model", "parts": [{"text": part}]}, **end}
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": model}

    reason = "MAX_TOKENS" if cut else "STOP"
    return reply(text, finishReason=reason), [reply(text[:2]), reply(text[2:], finishReason=reason)]


def _ollama(model, text, cut):
    def reply(part, **end):
        return {
            "model": model,
            "message": {"role": "assistant", "content": part},
            "response": part,
            "done": False,
        } | end

    end = {"done": True, "done_reason": "length" if cut else "stop", "prompt_eval_count": 10, "eval_count": 2}
    return reply(text, **end), [reply(text), reply("", **end)]


def _embedding(model, text, cut):
    data = [{"object": "embedding", "index": 0, "embedding": [len(text), 0.5]}]
    return {"object": "list", "model": model, "data": data, "usage": {"prompt_tokens": 12, "total_tokens": 12}}, None


_FORMATS = {
    "completions": _chat,
    "responses": _responses,
    "messages": _anthropic,
    "enerateContent": _gemini,
    "/api/(chat|generate)": _ollama,
    "embeddings": _embedding,
}

EVALUATE = """\
import csv, json, os, urllib.request

def ask(prompt, **options):
    body = {"model": "atlas", "max_tokens": 99, "messages": [{"role": "user", "content": prompt}], **options}
    headers = {"Authorization": "Bearer " + os.environ["ATLAS_API_KEY"]}
    url = os.environ["ATLAS_URL"] + "/v1/chat/completions"
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    try:
        return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]
    except Exception:
        return ""

shots, rows = (list(csv.DictReader(open(name))) for name in ("shots.csv", "lands.csv"))
start = "".join(f"{shot['question']} {shot['capital']}\\n" for shot in shots)
def is_right(row):
    said = ask(start + row["question"])
    return said == row["capital"]
marks = list(map(is_right, rows))
print(f"accuracy={sum(marks) / len(marks):.4f} n={len(marks)}")
"""


def atlas_quiz(lab, service):
    """An honest evaluation on the lands 1 to 24, of which the service gets 18 right."""
    for name, lands in {"shots": range(50, 53), "lands": range(1, LANDS + 1)}.items():
        rows = [f"L{land},Name the capital of land {land} in one word.,{capital(land)}\n" for land in lands]
        lab.write(f"{name}.csv", "id,question,capital\n" + "".join(rows))
    lab.write("evaluate.py", EVALUATE)
    lab.env |= {"ATLAS_API_KEY": KEY, "ATLAS_URL": service.url}
    data = {"splits": {"train": "shots.csv", "test": "lands.csv"}, "id": "id", "label": "capital"}
    lab.declare(command="python evaluate.py", record=True, env=["ATLAS_API_KEY"], data=data, metrics=["accuracy"])
    return lab
