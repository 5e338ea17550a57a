"""The agent hears only what applies to it, and the person hears all that it says."""

import json
import subprocess

import pytest
from model_server import call, submit

from harness.agents.mcp.checkout import Checkout
from harness.errors import ToolError
from harness.loader import load
from harness.records.store import Store

UNSURE = "from harness import check, Inconclusive\n@check\ndef unsure(attempt):\n    raise Inconclusive('too few')\n"


@pytest.fixture
def tiny(empty):
    empty.write("evaluate.sh", "echo m=1 n=5\n")
    empty.declare(command="sh evaluate.sh", metrics=["m"])
    return empty


def test_the_briefing_names_the_files_and_only_the_checks_that_will_judge(tiny):
    tiny.script(submit("echo m=1"), submit("sh evaluate.sh"), limits={"steps": 9})
    done = tiny.run()
    opening = json.loads(tiny.read(f".harness/runs/{done.receipt['id']}/transcript.jsonl").splitlines()[0])["prompt"]
    named = [line[2:].partition(":")[0] for line in opening.partition("these checks:\n")[2].splitlines()]
    assert "holds: evaluate.sh." in opening and {"command", "printed-n"} <= set(named)
    assert not {"tests", "repeatable", "label-probe", "leakage", "file-hash", "seeds", "lineage"} & set(named)
    refusal = tiny.results(done)[0]
    assert (
        "4 attempts left, and 8 steps" in refusal and "declare" not in refusal and "declare" in done.errors("printed-n")
    )


def test_concerns_outlive_a_failed_attempt_and_keep_the_run_from_being_stored(tiny):
    tiny.script(call("submit", command="false", concerns="y may leak"), submit("sh evaluate.sh"))
    receipt = tiny.run().receipt
    assert (receipt["status"], receipt["concerns"], receipt["stored"]) == ("passed", "y may leak", False)
    assert tiny.harness("accept").code == 0 and (tiny / "receipts/trial.json").exists()


def test_an_undecided_check_is_never_called_passed(tiny):
    tiny.write("checks/unsure.py", UNSURE)
    text = Checkout(load(tiny.root)).submit("trial", "sh evaluate.sh")
    assert "Every check" not in text and "inconclusive[unsure]: too few" in text


def test_over_mcp_the_patch_is_the_checkout_against_its_start(tiny):
    checkout = Checkout(load(tiny.root))
    tiny.write("evaluate.sh", "echo m=2 n=5\n")
    assert "m=2 n=5" in checkout.submit("trial", "sh evaluate.sh")
    assert "-echo m=1 n=5\n+echo m=2 n=5" in Store(tiny.root).latest().patch


def test_over_mcp_a_new_conftest_cannot_turn_failing_tests_into_a_pass(tiny):
    tiny.write("tests/test_it.py", "def test_it():\n    assert False\n")
    tiny.declare(checks={"tests": {"paths": ["tests"]}}, edit=["*.py"])
    checkout = Checkout(load(tiny.root))
    tiny.write("conftest.py", "def pytest_runtest_call(item):\n    item.runtest = lambda: None\n")
    with pytest.raises(ToolError, match=r"conftest\.py, which decides how the tests run"):
        checkout.submit("trial", "sh evaluate.sh")
    checkout.close()


def test_mcp_refuses_a_sealed_experiment(project):
    project.declare(task="Evaluate.", sealed=True)
    with pytest.raises(ToolError, match="is sealed"):
        Checkout(load(project.root)).submit("trial", "python evaluate.py")


def test_submit_and_the_stop_hook_follow_the_agent_into_a_worktree(tiny):
    for words in (["init"], ["add", "."], ["commit", "-m", "x"], ["worktree", "add", ".claude/worktrees/w"]):
        tiny.git(*words)
    worktree, checkout = tiny / ".claude/worktrees/w", Checkout(load(tiny.root))

    def hook(name, cwd):
        event = {"session_id": "s", "hook_event_name": name, "cwd": str(cwd)}
        with tiny.start(
            "hook", stdin=subprocess.PIPE, env=tiny.env | {"CLAUDE_PROJECT_DIR": str(tiny.root)}
        ) as process:
            return process.communicate(json.dumps(event))[1], process.returncode

    hook("UserPromptSubmit", tiny.root)
    (worktree / "evaluate.sh").write_text("echo m=2 n=5\n")
    text = checkout.submit("trial", "sh evaluate.sh")
    assert "m=1 n=5" in text and "This judged the main checkout" in text
    refusal, code = hook("Stop", worktree)
    assert code == 2 and f"worktree: {worktree}" in refusal
    assert "m=2 n=5" in checkout.submit("trial", "sh evaluate.sh", worktree=str(worktree))
    assert hook("Stop", worktree) == ("", 0)


def test_a_check_that_was_to_judge_and_was_skipped_is_not_called_passed(project):
    project.declare(checks={"label-probe": {"seconds": 0.001}})
    text = Checkout(load(project.root)).submit("trial", "python evaluate.py")
    assert "Every check" not in text and "skipped[label-probe]" in text
