"""Run a command beside a scripted stand-in for a model's API, so that the example needs no key.

It multiplies the last two numbers of a prompt, and drops a ten whenever the product has four digits and is odd.
"""

import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        prompt = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]["content"]
        first, second = map(int, re.findall(r"\d+", prompt)[-2:])
        product = first * second
        said = product - 10 if product > 999 and product % 2 else product
        choice = {"message": {"role": "assistant", "content": str(said)}, "finish_reason": "stop"}
        usage = {"prompt_tokens": len(prompt.split()), "completion_tokens": 1}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"model": "scripted", "choices": [choice], "usage": usage}).encode())

    def log_message(self, *args):
        pass


server = HTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
address = f"http://127.0.0.1:{server.server_port}/v1"
sys.exit(subprocess.call(sys.argv[1:], env=os.environ | {"MODEL_URL": address, "no_proxy": "127.0.0.1"}))
