"""What an agent is told, what its tools do, and how its run ends."""

import json

import pytest
from model_server import call, say, submit

ADD_N = call("edit_file", path="evaluate.py", old="{accuracy:.4f}", new="{accuracy:.4f} n={len(rows)}")


def test_a_model_is_corrected_inside_the_loop(project, model, either_mode):
    project.replace("evaluate.py", " n={len(rows)}", "")
    source = project.read("evaluate.py")
    model.play(say("Done."), submit("python evaluate.py val"), ADD_N, submit())
    project.use(model)
    done = project.run()
    failed, text = model.result(1)
    assert failed and "error[printed-n]" in text and "exactly the val split" in text and "4 attempts left" in text
    assert (done.code, done.receipt["attempts"], len(model.requests), done.receipt["backend"]) == (0, 2, 4, "anthropic")
    assert [(step["tool"], step["ok"], step["attempt"]) for step in done.receipt["steps"]] == [
        ("reply", True, 0),
        ("submit", False, 1),
        ("edit_file", True, 0),
        ("submit", True, 2),
    ]
    assert project.read("evaluate.py") == source and not (project / "out").exists()


def test_it_sees_no_expected_value_no_receipt_and_no_key(project, model, either_mode):
    project.write(".env", "PASSWORD=in-the-env-file\n")
    project.write("checks/_notes.py", "# only for the person\n")
    project.run()
    project.harness("report", "--out", "summary.html")
    project.env |= {"DATABASE_URL": "postgres://me:hunter2@db/x", "TOKENIZERS_PARALLELISM": "false"}
    model.play(call("bash", command="env; find . -type f; grep -r 0.85 . | grep -v csv; git status; true"), submit())
    project.use(model, metrics={"accuracy": {"expect": "0.7777", "tolerance": 0.0123}})
    assert (project.run().code, len(model.requests)) == (3, 2)
    seen = json.dumps(model.requests)
    assert "TOKENIZERS_PARALLELISM" in seen and "./evaluate.py" in seen and "not a git repository" in seen
    for secret in (
        "0.7777",
        "0.0123",
        "0.85",
        "hunter2",
        "ANTHROPIC_API_KEY",
        ".env",
        "_notes",
        "trial.json",
        "experiments.yaml",
    ):
        assert secret not in seen.replace("grep -r 0.85", "")


def test_each_tool_failure_says_what_to_do(project):
    project.write("image.bin", b"\xff\xfe")
    failures = {
        "did you mean `bash`": call("bsah", command="ls"),
        "Call it as bash(command)": call("bash", cmd="ls"),
        "exited with code 3": call("bash", command="ln -s /etc away; exit 3"),
        "did you mean `evaluate.py`": call("read_file", path="evaluat.py"),
        "It holds: test.csv": call("read_file", path="data"),
        "not UTF-8": call("read_file", path="image.bin"),
        "outside the workspace": call("read_file", path="away/hostname"),
        "is outside the": call("write_file", path=str(project / "evaluate.py"), content=""),
        "is a folder": call("write_file", path="data", content=""),
        "closest line is: import csv": call("edit_file", path="evaluate.py", old="import cvs, os, sys", new=""),
        "times in evaluate.py": call("edit_file", path="evaluate.py", old="row", new=""),
        "not counted": submit(" "),
        "absolute path": submit(f"python {project / 'evaluate.py'}"),
        "is empty": call("give_up", reason=""),
    }
    project.script(*failures.values(), submit())
    done = project.run()
    for words, text in zip(failures, project.results(done), strict=False):
        assert words in text and " failed: " in text
    assert (done.code, done.receipt["attempts"]) == (0, 1)


def test_an_edit_keeps_windows_line_ends(empty):
    empty.write("said.txt", "a\r\nm=1\r\n")
    empty.script(
        call("edit_file", path="said.txt", old="a\nm=1", new="a\nm=1 n=2"), submit("cat said.txt"), metrics=["m"]
    )
    assert "-m=1\r\n+m=1 n=2\r\n" in empty.run().receipt["patch"]


def test_an_attempt_has_only_the_patch_and_the_agent_is_told_what_was_left_out(project):
    make = (
        "printf '\\0' > model.bin; head -c 2000000 /dev/zero | tr '\\0' x > big.txt; mkdir checks; echo > checks/lax.py"
    )
    project.script(
        call("bash", command=f"{make}; python evaluate.py; python -m compileall -q ."),
        submit("cat model.bin"),
        submit(),
    )
    done = project.run()
    told = project.results(done)[1]
    assert "No such file" in told and all(f"{name} (" in told for name in ("model.bin", "big.txt", "checks/lax.py"))
    assert "pycache" not in told and (done.code, done.receipt["patch"]) == (0, "")


def test_one_attempt_leaves_nothing_for_the_next(empty, either_mode):
    leave = "echo m=1 n=1 | tee left ../left $TMPDIR/left kept.txt; false"
    empty.write("kept.txt", "m=2 n=1\n")
    empty.script(submit(leave), submit("cat left ../left $TMPDIR/left kept.txt 2>/dev/null; true"), metrics=["m"])
    assert empty.run().value("m") == 2


def test_a_patch_beyond_edit_fails_until_it_is_undone(project):
    project.script(
        call("bash", command="echo > extra.py"), submit(), call("bash", command="rm extra.py"), submit(), edit=["*.csv"]
    )
    done = project.run()
    assert (done.code, done.receipt["attempts"]) == (0, 2) and "extra.py" in done.errors("file-hash")


@pytest.mark.parametrize(
    "limits, turn",
    [
        ({"steps": 2}, say("All done.")),
        ({"attempts": 2}, submit("false")),
        ({"tokens": 200}, call("bash", command="true")),
        ({"seconds": 4}, call("bash", command="sleep 60")),
    ],
)
def test_a_limit_ends_the_run_and_is_named(empty, model, limits, turn):
    model.play(turn)
    empty.use(model, metrics=["m"], limits=limits)
    done = empty.run()
    assert (done.code, done.receipt["status"]) == (1, "limit") and f"limits.{next(iter(limits))}" in done.receipt[
        "reason"
    ]
    assert len(model.requests) <= 2


def test_without_a_key_a_script_is_played_and_called_scripted(project):
    project.declare(task="Report it.")
    done = project.run()
    assert done.code == 2 and "ANTHROPIC_API_KEY" in done.text and "--no-agent" in done.text
    project.script(call("bash", command="true"))
    done = project.run()
    assert (done.code, done.receipt["backend"]) == (1, "scripted") and "scripted" in done.stderr


def test_control_codes_do_not_reach_the_terminal(empty):
    hostile = "\x1b]0;title\x07\x1b[2J\x9b31m\rgone"
    empty.script(
        submit(f"echo '{hostile}'; false"),
        call("write_file", path="f", content=hostile),
        submit("false"),
        call("give_up", reason=hostile),
        metrics=["m"],
    )
    text = empty.harness("run").text + empty.harness("show").text + empty.harness("show", "--json").text
    assert "gone" in text and not set(text) & set("\x1b\x07\x9b")


def test_a_blind_run_quotes_no_label_and_no_score(project, either_mode):
    project.write(
        "checks/leaky.py",
        "from harness import *\n@check\ndef leaky(a):\n"
        "    assert 'twice' in a.command, a.scored.label.iloc[0] + str(a.metrics)\n",
    )
    (project / "alias.csv").symlink_to("data/test.csv")
    project.replace("evaluate.py", 'row["label"] for guess', 'row.get("label") for guess')
    project.script(
        call("bash", command="cat data/test.csv alias.csv"),
        submit(),
        submit("python evaluate.py # twice"),
        data=project.experiment["data"] | {"hide_labels": True},
    )
    done = project.run()
    told = "".join(project.results(done))
    assert (
        "test-99" in told
        and "error[leaky]" in told
        and not any(word in told for word in ("oak", "ash,", "ash\n", "0.85"))
    )
    assert (done.code, done.value("accuracy")) == (0, 0.85)


def test_a_blind_metric_that_could_mean_several_things_is_refused_before_the_agent_starts(project):
    project.replace("evaluate.py", 'row["label"] for guess', 'row.get("label") for guess')
    project.script(submit(), data=project.experiment["data"] | {"hide_labels": True}, metrics=["f1"])
    done = project.run()
    assert (done.code, done.receipt["steps"]) == (2, []) and "scorer" in done.receipt["reason"]
    project.declare(metrics={"f1": {"scorer": "f1:oak"}})
    assert project.run().code == 0
