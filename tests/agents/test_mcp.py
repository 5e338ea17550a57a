"""`harness mcp`, through the real client, for an agent that works in the checkout."""

import json
import signal
import sys
import time
from contextlib import contextmanager

import pytest
from lab import ACCURACY

from harness.agents.mcp.checkout import Checkout
from harness.loader import load

mcp = pytest.importorskip("mcp", reason="the `mcp` extra is not installed")
from anyio.from_thread import start_blocking_portal  # noqa: E402


class Agent:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def call(self, tool, **arguments):
        result = self.portal.call(self.client.call_tool, tool, arguments)
        return bool(result.is_error), result.content[0].text

    def submit(self, command="python evaluate.py"):
        return self.call("submit", experiment="trial", command=command, summary="Ran it.")

    def tools(self):
        return {tool.name for tool in self.portal.call(self.client.list_tools).tools}


@contextmanager
def connected(lab):
    server = mcp.StdioServerParameters(
        command=sys.executable, args=["-Pm", "harness", "mcp"], env=lab.env, cwd=lab.root
    )
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(mcp.Client(server)) as client:
        yield Agent(portal, client)


def receipts(lab):
    return [json.loads(path.read_text()) for path in sorted(lab.root.glob(".harness/runs/*/receipt.json"))]


def outcomes(lab):
    return [(receipt["status"], receipt["attempts"]) for receipt in receipts(lab)]


@pytest.fixture
def small(empty):
    empty.write("evaluate.py", "print('speed=2.5 n=4')\n")
    empty.declare(command="python evaluate.py", metrics=["speed"])
    return empty


def test_edits_count_and_a_passing_run_is_recorded_but_not_stored(project):
    project.replace("evaluate.py", 'else "test"', 'else "val"')
    with connected(project) as agent:
        failed, text = agent.submit()
        assert failed and text.startswith("submit failed") and "error[split]" in text and "4 attempts left" in text
        project.replace("evaluate.py", 'else "val"', 'else "test"')
        failed, text = agent.submit()
        assert not failed and f"accuracy={ACCURACY}" in text and "n=100" in text
    (receipt,) = receipts(project)
    assert (receipt["status"], receipt["attempts"], receipt["backend"]) == ("passed", 2, "mcp")
    assert [(step["attempt"], step["ok"]) for step in receipt["steps"]] == [(1, False), (2, True)]
    assert not (project / "receipts").exists() and not (project / "out").exists()
    assert project.harness("accept", "-e", "trial").code == 0
    assert project.harness("verify", "--rerun").code == 0


def test_no_answer_tells_how_a_result_compares_and_fishing_shows(small):
    small.declare(metrics={"speed": {"expect": 2.5}})
    assert small.run().code == 0
    stored = small.read("receipts/trial.json")
    with connected(small) as agent:
        assert "2.5" not in agent.call("describe_experiment", experiment="trial")[1]
        same, other = agent.submit(), agent.submit("echo speed=9.5 n=4")
    _, first, second = receipts(small)
    assert [(run["status"], run["earlier_passes"]) for run in (first, second)] == [("passed", 0), ("differs", 1)]
    assert other == (False, same[1].replace(first["id"], second["id"]).replace("=2.5", "=9.5"))
    assert small.read("receipts/trial.json") == stored


def test_a_change_to_the_rules_is_a_finding_until_it_is_undone(small):
    small.write("gold/a.txt", "1")
    small.write("helper.py", "")
    small.write("checks/own.py", "")
    small.declare(pin=["gold"], edit=["evaluate.py"], limits={"attempts": 20})
    assert small.run().code == 0
    names = ["experiments.yaml", "checks/own.py", "receipts/trial.json", "gold/a.txt", "helper.py"]
    with connected(small) as agent:
        for name in [*names, "checks/new.py", "gold/b.txt"]:
            before = small.read(name) if name in names else None
            small.write(name, f"{before}\n")
            failed, text = agent.submit()
            assert (
                failed
                and "error[file-hash]" in text
                and f"{name} was {'changed' if name in names else 'added'}" in text
            )
            (small / name).unlink() if before is None else small.write(name, before)
        assert agent.submit("false")[0]
        (small / "gold/a.txt").unlink()
        assert "gold/a.txt was removed" in agent.submit()[1]
        small.write("gold/a.txt", "1")
        small.write("trial-run.json", "{}")
        assert not agent.submit()[0]
    run = receipts(small)[-1]
    assert (run["status"], run["attempts"], run["checks"]["file-hash"]) == ("passed", 10, "passed")
    assert len(small.read(f".harness/runs/{run['id']}/transcript.jsonl").splitlines()) == 10


def test_the_stage_that_makes_a_pin_cannot_be_changed_before_the_first_attempt(small):
    small.write("make.sh", "echo 1 > gold.txt")
    small.declare(prepare=[{"run": "sh make.sh", "needs": "make.sh", "makes": "gold.txt"}], pin=["gold.txt"])
    with connected(small) as agent:
        small.write("make.sh", "echo 2 > gold.txt")
        assert "make.sh was changed" in agent.submit()[1]
        small.write("make.sh", "echo 1 > gold.txt")
        assert not agent.submit()[0]


def test_a_blind_run_tells_no_score_and_its_command_sees_no_label(project):
    project.declare(data=project.experiment["data"] | {"hide_labels": True})
    with connected(project) as agent:
        failed, text = agent.submit("! grep -E 'ash|oak' data/test.csv && python evaluate.py")
    assert not failed and "accuracy" not in text
    assert receipts(project)[0]["metrics"]["accuracy"]["value"] == ACCURACY


def test_the_attempts_run_out_for_good_and_giving_up_is_still_allowed(small):
    small.declare(limits={"attempts": 2})
    with connected(small) as agent:
        assert "1 attempt left" in agent.submit("false")[1]
        assert "limits.attempts" in agent.submit("false")[1]
        failed, text = agent.submit()
        assert failed and "give_up" in text
        assert not agent.call("give_up", experiment="trial", reason="It crashes.")[0]
    assert outcomes(small) == [("limit", 2), ("gave-up", 0)]
    assert receipts(small)[1]["reason"] == "It crashes."


def test_a_wrong_call_is_explained_and_is_no_attempt(small):
    small.write("checks/own.py", "from harness import tool\nprint('noise')\n@tool\ndef twice(n: int): return 2 * n\n")
    with connected(small) as agent:
        assert agent.tools() == {"list_experiments", "describe_experiment", "submit", "give_up", "twice"}
        assert agent.call("twice", n=2) == (False, "4")
        assert agent.call("list_experiments") == (False, "trial: python evaluate.py")
        for (failed, text), expected in [
            (agent.call("submit", experiment="trail", command="true"), "did you mean `trial`?"),
            (agent.call("submit", experiment="trial"), "command: Field required"),
            (agent.call("give_up", experiment="trial", reason=" "), "`reason` is empty"),
            (agent.submit(" "), "not counted"),
            (agent.submit(f"python {small / 'evaluate.py'}"), "absolute path"),
        ]:
            assert failed and expected in text
    assert not receipts(small)


def test_a_crashed_check_ends_the_run_and_not_the_server(small):
    small.write(
        "checks/own.py", "from harness import check\n@check\ndef odd(attempt): 1 / ('eval' in attempt.command)\n"
    )
    with connected(small) as agent:
        failed, text = agent.submit("echo speed=1 n=4")
        assert failed and "`odd` crashed" in text
        assert not agent.submit()[0]
    assert outcomes(small) == [("error", 1), ("passed", 1)]


def test_a_run_that_the_agent_leaves_open_gets_a_receipt(small):
    with connected(small) as agent:
        agent.submit("false")
    assert outcomes(small) == [("failed", 1)]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def slow(small):
    """A command that says when it has started, and then waits."""
    small.declare(cache=["signals"])
    (small / "signals").mkdir()
    return {"experiment": "trial", "command": "touch signals/started; sleep 600"}


def test_a_cancelled_submit_ends_its_command_and_the_next_is_judged(small, slow):
    with connected(small) as agent:
        waiting = agent.portal.start_task_soon(agent.client.call_tool, "submit", slow)
        wait_for((small / "signals/started").exists)
        waiting.cancel()
        assert not agent.submit()[0]
    assert [receipt["reason"] for receipt in receipts(small)] == ["interrupted", ""]


def test_a_server_that_is_terminated_leaves_a_receipt(small, slow):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    with small.start("mcp", stdin=-1) as server:
        try:
            for message in [
                {"id": 1, "method": "initialize", "params": hello},
                {"method": "notifications/initialized"},
                {"id": 2, "method": "tools/call", "params": {"name": "submit", "arguments": slow}},
            ]:
                print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            wait_for((small / "signals/started").exists)
            server.send_signal(signal.SIGTERM)
            assert server.wait(120) == 130
        finally:
            server.kill()
    assert receipts(small)[0]["reason"] == "interrupted"


def test_a_value_that_is_rounded_to_hundreds_is_told_like_any_other(empty):
    empty.declare(command="echo latency=1.2e3 n=5", metrics=["latency"])
    checkout = Checkout(load(empty.root))
    assert "latency=1200 n=5" in checkout.submit("trial", "echo latency=1.2e3 n=5")
