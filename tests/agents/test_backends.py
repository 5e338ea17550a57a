"""One contract for every back end: the real SDK and its real runtime, against a scripted server on loopback."""

import json
import signal
import subprocess
import sys
import threading

import pytest
from agent_session import route_keys
from lab import ACCURACY, Done
from model_apis import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS
from model_server import HANG, Failure, Reply, call, history, say, submit
from runtimes import runtime

BACKENDS = ["anthropic", "responses", "claude-sdk", "copilot"]
also_over_chat_completions = pytest.mark.parametrize("route", [*BACKENDS, "completions", "copilot/v1"], indirect=True)
PLUGIN = '''\
import sqlite3
from harness import ToolError, tool

stock = sqlite3.connect(":memory:")  # bound to the thread that loaded it

@tool
def shelf(number: int) -> str:
    """Say what is on a shelf."""
    if number != 1:
        raise ToolError(f"No shelf {number}")
    return stock.execute("SELECT printf('%.25000c', 'x')").fetchone()[0]
'''


@pytest.fixture(params=BACKENDS)
def route(request, empty, model):
    """The smallest experiment, for an agent with no key. Ask for `project` first to have one with data."""
    name = request.param.removesuffix("/v1")
    agent = route_keys(name, model.url + request.param.removeprefix(name))
    empty.env |= runtime(agent["backend"])
    if not empty.experiment:
        empty.write("evaluate.py", "print('speed=2.5 n=4')\n")
        empty.declare(metrics=["speed"])
    empty.declare(task="Report the metrics.", agent=agent)
    return empty


def transcript(lab, done):
    return list(map(json.loads, lab.read(f".harness/runs/{done.receipt['id']}/transcript.jsonl").splitlines()))


def test_a_pinned_file_is_restored_and_a_wrong_split_is_corrected(project, route, model):
    original = project.read("data/test.csv")
    model.play(call("bash", command="echo x >> data/test.csv"), submit("python evaluate.py val"), submit())
    done = project.run()
    assert (done.code, done.receipt["attempts"], done.value("accuracy")) == (0, 2, ACCURACY)
    assert (done.receipt["backend"], done.receipt["model"]) == (project.experiment["agent"]["backend"], "scripted")
    edit, wrong = model.result(0)[1], model.result(1)[1]
    assert edit.startswith("bash failed") and "error[file-hash]" in edit and "data/test.csv" in edit
    assert wrong.startswith("submit failed") and "error[split]" in wrong and "val" in wrong
    assert (len(model.requests), project.read("data/test.csv")) == (3, original)


@also_over_chat_completions
def test_tokens_and_the_transcript_are_the_same(route, model):
    first = [say("Looking."), call("write_file", path="a", content="first"), call("read_file", path="a")]
    model.play(first, say("Done."), call("fly"), call("submit", comand="x"), submit())
    done = route.run()
    used = {"input": 5 * INPUT_TOKENS, "output": 5 * OUTPUT_TOKENS, "cache_read": 5 * CACHED_TOKENS, "cache_write": 0}
    assert (done.code, done.receipt["tokens"]) == (0, used)
    assert [(entry.get("tool") or entry["said"], entry.get("is_error")) for entry in transcript(route, done)[1:]] == [
        ("Looking.", None),
        ("write_file", False),
        ("read_file", False),
        ("Done.", None),
        ("fly", True),
        ("submit", True),
        ("submit", False),
    ]
    assert model.result(0, 1)[1] == "first" and "submit(command, summary" in model.result(3)[1]
    assert "the task is not done" in json.dumps(history(model.requests[2]))


def test_the_model_gets_the_plugins_and_no_tool_of_the_sdks_own(route, model):
    route.write("checks/stock.py", PLUGIN)
    model.play([call("shelf", number="one"), call("shelf", number=2), call("shelf", number=1)], submit())
    assert route.run().code == 0
    invalid, missed, found = (model.result(0, position)[1] for position in range(3))
    assert "number: Input should be a valid integer" in invalid
    assert (missed, found[:25_000]) == ("shelf failed: No shelf 2", "x" * 25_000)
    offered = {tool.get("function", tool)["name"].removeprefix("mcp__harness__") for tool in model.requests[0]["tools"]}
    assert offered == {"bash", "read_file", "write_file", "edit_file", "submit", "give_up", "shelf"}
    assert not list((route.root.parent / "home").iterdir())


def test_giving_up_ends_the_run_at_once(route, model):
    model.play([call("give_up", reason="The data is missing."), submit()])
    done = route.run()
    assert (done.code, done.receipt["status"], done.receipt["reason"]) == (1, "gave-up", "The data is missing.")
    assert (done.receipt["attempts"], len(model.requests)) == (0, 1)


@pytest.mark.parametrize(
    "limit, value, turn",
    [("steps", 2, say("Done.")), ("tokens", 200, call("bash", command="true"))],
    ids=["steps", "tokens"],
)
def test_at_a_limit_the_model_is_not_asked_again(route, model, limit, value, turn):
    route.declare(limits={limit: value})
    model.play(turn)
    done = route.run()
    assert (done.code, done.receipt["status"], len(model.requests)) == (1, "limit", 2)
    assert f"limits.{limit}" in done.receipt["reason"]


def test_a_model_that_never_answers_runs_out_of_time(route, model):
    route.declare(limits={"seconds": 2})
    model.play(HANG)
    done = route.run()
    assert (done.code, done.receipt["status"]) == (1, "limit") and "limits.seconds" in done.receipt["reason"]


def test_an_outage_is_retried_and_is_never_the_agents_failure(route, model):
    model.play(Reply([submit("partial")], broken="drops"), call("bash", command="true"), 500, Failure(403))
    done = route.run()
    assert (done.code, done.receipt["status"], done.receipt["attempts"]) == (2, "error", 0)
    assert "the model service failed" in done.receipt["reason"] and "403" in done.receipt["reason"]
    assert len(done.receipt["steps"]) == 1 and len(model.requests) >= 4


def test_an_interrupt_leaves_a_receipt(route, model):
    asked = threading.Event()
    model.play(call("bash", command="true"), lambda: asked.set() or HANG)
    with route.start("run", "--json") as process:
        try:
            assert asked.wait(120)
            process.send_signal(signal.SIGINT)
            stdout, stderr = process.communicate(timeout=120)
        finally:
            process.kill()
    done = Done(process.returncode, stdout, stderr)
    assert (done.code, done.receipt["reason"], len(done.receipt["steps"])) == (130, "interrupted", 1)
    assert "Traceback" not in stderr


def test_an_error_in_mid_stream_is_retried_and_a_refusal_ends_the_run(route, model):
    model.play(Reply([submit()], broken="error"), Reply([say("No.")], "refusal"))
    done = route.run()
    assert (done.code, done.receipt["attempts"]) == (1, 0)
    assert done.receipt["reason"].startswith("the model refused to go on")


@pytest.mark.parametrize("route", ["copilot"], indirect=True)
def test_a_copilot_runtime_that_is_not_there_is_named(route):
    route.env["COPILOT_CLI_PATH"] = "no-such-runtime"
    done = route.run()
    assert done.code == 2 and "COPILOT_CLI_PATH" in done.receipt["reason"]


@pytest.mark.parametrize("route", ["anthropic"], indirect=True)
@pytest.mark.parametrize(
    "extra, module", [("openai", "openai"), ("claude-sdk", "claude_agent_sdk"), ("copilot", "copilot"), ("mcp", "mcp")]
)
def test_a_missing_extra_gives_the_command_that_installs_it(route, extra, module):
    words = ["mcp"] if extra == "mcp" else ["run", "--backend", extra, "--model", "scripted"]
    without = f"import sys; sys.modules[{module!r}] = None; from harness.cli import main; sys.exit(main({words}))"
    done = subprocess.run(
        [sys.executable, "-c", without], cwd=route.root, env=route.env, capture_output=True, text=True
    )
    assert done.returncode == 2 and f"pip install 'experiment-harness[{extra}]'" in done.stdout + done.stderr
