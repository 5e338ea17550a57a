"""What recording adds to a call to a model, and how a replay grows with its tape. The service is scripted.

python -m benchmarks.model_calls
"""

import json
import statistics
import sys
import tempfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing import get_context
from pathlib import Path

from benchmarks.timing import HARNESS, Command, Cost, declare

ROUNDS, TIMED_CALLS, SIZES = 5, 2000, (10_000, 100_000)
CLIENTS = {
    "httpx": "import httpx\nclient = httpx.Client()\npost = lambda body: client.post(URL, json=body).json()",
    "urllib": """from urllib.request import urlopen
post = lambda body: json.load(urlopen(URL, json.dumps(body).encode()))""",
}
# Each prompt has about 1,000 characters. The script times its own loop, so that start-up is not counted.
SCRIPT = """\
import csv, json, time
URL = {url!r}
{client}
right, began = 0, time.perf_counter()
for n, row in enumerate(csv.DictReader(open("rows.csv")), 1):
    prompt = "Answer with one word and nothing else. " * 25 + row["question"]
    reply = post({{"model": "m", "messages": [{{"role": "user", "content": prompt}}]}})
    right += reply["choices"][0]["message"]["content"] == row["answer"]
print(f"accuracy={{right / n:.4f}} n={{n}}")
print((time.perf_counter() - began) / n, file=open("seconds.txt", "w"))
"""


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm, wbufsize = "HTTP/1.1", True, -1

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        choice = {"message": {"role": "assistant", "content": "yes"}, "finish_reason": "stop"}
        body = json.dumps({"model": "m", "choices": [choice], "usage": {"prompt_tokens": 250}}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args: object, **kwargs: object) -> None:
        pass


def project(folder: Path, url: str, client: str, calls: int) -> Path:
    declare(folder, command="python ask.py", record=True, metrics=["accuracy"], tape="tape.jsonl")
    (folder / "ask.py").write_text(SCRIPT.format(url=url, client=CLIENTS[client]))
    with open(folder / "rows.csv", "w") as file:
        file.write("question,answer\n")
        file.writelines(f"Is {row} a multiple of three?,{'no' if row % 3 else 'yes'}\n" for row in range(calls))
    return folder


def recording(folder: Path) -> str:
    bare, recorded = [], []
    for _ in range(ROUNDS):
        Command([sys.executable, "ask.py"], folder).once()
        bare.append(float((folder / "seconds.txt").read_text()))
        Command([HARNESS, "run"], folder).once()
        recorded.append(float(max(folder.glob(".harness/runs/*/kept/seconds.txt")).read_text()))
    before, after = (1000 * statistics.median(seconds) for seconds in (bare, recorded))
    return f"{after / before:.2f}x a bare call of {before:.2f} ms, so {after - before:.2f} ms more (the target is 2)"


def replays(folder: Path) -> dict[str, Cost]:
    Command([HARNESS, "run"], folder).once()
    replay = Command([HARNESS, "run", "--replay"], folder)
    alone = replay.once()
    data = {"splits": {"test": "rows.csv"}, "label": "answer"}
    keys = {"command": "python ask.py", "record": True, "metrics": ["accuracy"], "tape": "tape.jsonl", "data": data}
    declare(folder, 1, **keys, checks={"label-probe": False})
    return {"a replay": alone, "with the search for labels in the prompts": replay.once()}


def main() -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    url = f"http://127.0.0.1:{server.server_port}/v1/chat/completions"
    serving = get_context("fork").Process(target=server.serve_forever, daemon=True)
    serving.start()
    with tempfile.TemporaryDirectory() as scratch:
        for client in CLIENTS:
            print(f"recording, {client}: {recording(project(Path(scratch, client), url, client, TIMED_CALLS))}")
        small, large = (replays(project(Path(scratch, str(size)), url, "urllib", size)) for size in SIZES)
    for work, cost in large.items():
        time = f"{cost.seconds / small[work].seconds:.1f}x the time ({cost.seconds:.0f} s)"
        memory = f"{cost.mebibytes / small[work].mebibytes:.2f}x the memory ({cost.mebibytes:.0f} MiB)"
        print(f"{work}, {SIZES[1]:,} calls against {SIZES[0]:,}: {time}, {memory}")
    serving.terminate()


if __name__ == "__main__":
    main()
