"""`harness init --claude-code`, and its hook: called directly, and by the CLI that the Claude Agent SDK bundles."""

import json
import subprocess

import pytest
from lab import Done
from model_server import call, say
from runtimes import claude_cli

from harness.cli.claude_code import install
from harness.errors import HarnessError

SETTINGS = ".claude/settings.json"


@pytest.fixture
def lab(empty):
    empty.write("evaluate.py", "from model import speed\nprint(f'speed={speed} n=4')\n")
    empty.write("model/__init__.py", "speed = 2.5\n")
    empty.declare(command="python evaluate.py", metrics=["speed"])
    return empty


def hook(lab, name="Stop", raw=None, **event):
    event = {"session_id": "one", "hook_event_name": name, "cwd": str(lab.root), **event}
    with lab.start("hook", stdin=subprocess.PIPE) as process:
        stdout, stderr = process.communicate(json.dumps(event) if raw is None else raw)
    return Done(process.returncode, stdout, stderr)


def prompt(lab):
    assert hook(lab, "UserPromptSubmit") == Done(0, "", "")


def test_the_settings_keep_what_was_there_and_a_second_time_changes_nothing(lab):
    own = {"hooks": [{"type": "command", "command": "make lint"}]}
    lab.write(SETTINGS, "\ufeff" + json.dumps({"model": "é", "hooks": {"Stop": [own]}}))
    lab.write(".mcp.json", json.dumps({"mcpServers": {"other": {"command": "other"}}}))
    assert install(lab.root) == [lab / ".mcp.json", lab / SETTINGS]
    settings = json.loads(lab.read(SETTINGS))
    assert (settings["model"], settings["hooks"]["Stop"][0], len(settings["hooks"]["Stop"])) == ("é", own, 2)
    assert list(json.loads(lab.read(".mcp.json"))["mcpServers"]) == ["other", "harness"]
    assert install(lab.root) == []


@pytest.mark.parametrize(
    "damaged", ["{,}", "[]", '{"hooks": []}', '{"hooks": {"Stop": 1}}', '{"a": 1, "a": 2}', b"\xff"]
)
def test_damaged_settings_are_refused_and_nothing_is_written(lab, damaged):
    lab.write(SETTINGS, damaged)
    before = (lab / SETTINGS).read_bytes()
    with pytest.raises(HarnessError, match=SETTINGS):
        install(lab.root)
    assert (lab / SETTINGS).read_bytes() == before and not (lab / ".mcp.json").exists()


def test_done_is_refused_until_a_passing_run_covers_that_very_code(lab):
    prompt(lab)
    lab.write("model/__init__.py", "speed = 3.5\n")
    refused = hook(lab, cwd=str(lab / "model"))
    assert refused.code == 2 and "`trial` (model/__init__.py)" in refused.stderr
    assert lab.run().code == 0
    lab.write("model/__init__.py", "speed = 'fast'\n")
    assert lab.run().code == 1
    assert hook(lab).code == 2
    lab.write("model/__init__.py", "speed = 3.5\n")
    assert hook(lab) == Done(0, "", "")


def test_unrelated_work_and_the_persons_own_edits_are_left_alone(lab):
    assert lab.run().code == 0
    lab.write("model/__init__.py", "speed = 3.5\n")
    prompt(lab)
    lab.write("README.md", "How to evaluate the model.")
    lab.write("plot.py", "import evaluate\n")
    assert hook(lab) == Done(0, "", "")


def test_it_refuses_once_then_tells_the_person_and_does_not_bring_it_up_again(lab):
    prompt(lab)
    (lab / "model/__init__.py").unlink()
    prompt(lab)  # the turn was interrupted
    assert hook(lab).code == 2
    again = hook(lab, stop_hook_active=True)
    assert again.code == 0 and "model/__init__.py" in again.json["systemMessage"]
    prompt(lab)
    assert hook(lab) == Done(0, "", "")


def test_a_stop_to_wait_for_a_submit_is_let_through_and_the_next_is_judged(lab):
    prompt(lab)
    lab.write("model/__init__.py", "speed = 3.5  # caf\xe9\n".encode("latin-1"))
    shell = {"id": "b1", "type": "shell", "status": "running", "command": "sleep 100"}
    submit = {"id": "k1", "type": "MCP task", "status": "running", "server": "harness", "tool": "submit"}
    assert hook(lab, background_tasks=[shell, submit]) == Done(0, "", "")
    assert hook(lab, background_tasks=[shell, submit | {"server": "forms"}]).code == 2


def test_where_the_command_names_no_file_all_source_counts(lab):
    lab.declare(command="make")
    prompt(lab)
    lab.write("plot.py", "")
    assert hook(lab).code == 2


@pytest.mark.parametrize("record", ["git", "receipt"])
def test_with_no_note_of_the_start_git_or_the_receipt_tells_what_changed(lab, record):
    if record == "git":
        commands = "git init -q && git add . && git -c user.name=Test -c user.email=test@localhost commit -qm Start"
        subprocess.run(commands, shell=True, cwd=lab.root, env=lab.env, check=True)
    else:
        assert lab.run().code == 0
    assert hook(lab).code == 0
    lab.replace("evaluate.py", "n=4", "n=5")
    assert hook(lab).code == 2


def test_its_own_trouble_never_holds_the_agent(lab):
    assert hook(lab, raw="not JSON").code == 1
    lab.write("experiments.yaml", "experiments: [")
    done = hook(lab)
    assert done.code == 1 and "experiments.yaml" in done.stderr
    (lab / "experiments.yaml").unlink()
    assert hook(lab) == Done(0, "", "")


@pytest.mark.parametrize(
    "answer, statuses",
    [
        (call("submit", experiment="trial", command="python evaluate.py", summary="Ran it."), ["passed"]),
        (call("give_up", experiment="trial", reason="Unfinished."), ["gave-up"]),
        (say("Still done."), []),
    ],
    ids=["submits", "gives up", "insists"],
)
def test_claude_code_is_refused_once_and_then_stops(lab, model, answer, statuses):
    cli = claude_cli()
    assert lab.harness("init", "--claude-code").code == 0
    model.play(call("Bash", command="echo 'speed = 3.5' > model/__init__.py"), say("Done."), answer, say("Done now."))
    env = lab.env | {
        "ANTHROPIC_BASE_URL": model.url,
        "ANTHROPIC_API_KEY": "dummy-key-for-tests",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "120000",  # or a scripted model is done before the server has started
        "CLAUDE_CODE_TMPDIR": lab.env["HOME"],
        "ENABLE_TOOL_SEARCH": "false",
    }
    argv = [cli, "-p", "Make it faster.", "--model", "scripted", "--permission-mode", "dontAsk"]
    argv += ["--output-format", "stream-json", "--verbose", "--allowedTools", "Bash", "Edit", "mcp__harness"]
    done = subprocess.run(argv, cwd=lab.root, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert ["no passing run covers" in json.dumps(request) for request in model.requests[:3]] == [False, False, True]
    assert len(model.requests) == 3 + len(statuses)
    assert [
        json.loads(path.read_text())["status"] for path in lab.root.glob(".harness/runs/*/receipt.json")
    ] == statuses
    assert (b"covers the changed code" in done.stdout) == (not statuses)
