"""The probe's and the drill's runs call no service unless the person says so."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

ASK = "import urllib.request\ndef ask(): return urllib.request.urlopen({url!r}).read()\n"
GUESS = "accuracy = sum("


@pytest.fixture
def calls(project):
    """Gives the script `ask()`, which calls a service on loopback. Holds an entry for each call."""
    seen = []

    class Service(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.path)
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Service) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        project.write(
            "evaluate.py", ASK.format(url=f"http://127.0.0.1:{server.server_port}") + project.read("evaluate.py")
        )
        yield seen
        server.shutdown()


def test_a_script_that_needs_its_service_calls_it_once_until_more_is_allowed(project, calls, either_mode):
    project.replace("evaluate.py", GUESS, f"ask()\n{GUESS}")
    project.declare(checks={"label-probe": {"seconds": 200}})
    receipt = project.run().receipt
    assert (receipt["status"], receipt["checks"]["label-probe"], len(calls)) == ("passed", "inconclusive", 1)
    assert "label-probe: true" in receipt["reasons"]["label-probe"]
    project.declare(checks={"label-probe": {"seconds": 200, "network": True}})
    assert "probed" in project.run().receipt["metrics"]["accuracy"]["evidence"] and len(calls) == 5


def test_a_script_that_swallows_the_outage_is_not_accused(project, calls, confined):
    swallow = "try: ask()\nexcept OSError: print(f'accuracy=0.9900 n={len(rows)}'); sys.exit()\n"
    project.replace("evaluate.py", GUESS, swallow + GUESS)
    project.declare(predictions=None)
    receipt = project.run().receipt
    assert (receipt["status"], receipt["findings"], len(calls)) == ("passed", [], 1)
    assert "no network" in receipt["reasons"]["label-probe"]


@pytest.mark.parametrize("fallback", ["0", "random.uniform(0.48, 0.52)"])
def test_a_score_that_falls_for_want_of_the_network_is_not_probed(project, calls, confined, fallback):
    fall = f"print(f'accuracy={{{fallback}:.6f}} n={{len(rows)}}')"
    project.replace("evaluate.py", GUESS, f"import random\ntry: ask()\nexcept OSError: {fall}; sys.exit()\n{GUESS}")
    project.declare(predictions=None)
    receipt = project.run().receipt
    assert (receipt["status"], receipt["checks"]["label-probe"], len(calls)) == ("passed", "inconclusive", 1)
    assert receipt["metrics"]["accuracy"]["evidence"] == ["printed"]
    assert fallback != "0" or "no network" in receipt["reasons"]["label-probe"]
    project.declare(checks={"label-probe": True})
    assert "probed" in project.run().receipt["metrics"]["accuracy"]["evidence"]


def test_a_secret_stops_the_probe_only_where_there_is_no_sandbox(project, either_mode):
    project.env["LAB_TOKEN"] = "dummy-0123456789"
    project.declare(env=["LAB_TOKEN"])
    assert project.run().receipt["checks"]["label-probe"] == {"required": "passed", "off": "skipped"}[either_mode]


def test_the_drill_has_the_network_only_when_told(project, calls, either_mode):
    project.replace("evaluate.py", GUESS, f"ask()\n{GUESS}")
    project.declare(checks={"label-probe": False})
    refused = project.harness("drill")
    assert (refused.code, calls) == (2, []) and "--network" in refused.stdout
    assert "caught by file-hash" in project.harness("drill", "--network").stdout and calls


def test_what_a_stage_made_in_a_drill_serves_no_run(project, calls, confined):
    project.write("fetch.py", project.read("evaluate.py").partition("import csv")[0] + "ask()")
    stage = {"run": "python fetch.py; echo $? > fetched", "needs": ["fetch.py"], "makes": ["fetched"]}
    project.declare(prepare=[stage], checks={"label-probe": False})
    project.harness("drill")
    assert not calls and project.run().code == 0 and len(calls) == 1
