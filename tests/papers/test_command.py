"""`harness paper`, `table --check` and the Stop hook, after real runs."""

import json
import shutil
import subprocess

import pytest

SCRIPT = "from helper import SCORE\nprint(f'accuracy={SCORE:.4f} n=250')\n"


@pytest.fixture
def study(empty):
    empty.write("score.py", SCRIPT)
    empty.write("helper.py", "SCORE = 0.844\n")
    empty.write("c.json", "1")
    empty.write("figures.py", "print()\n")
    empty.write("data/rows.csv", "x\n1\n")
    empty.write("paper.md", "Accuracy is 84.4%.\nIt took 30 days.\n")
    empty.declare(command="python score.py --config=./c.json", pin=["data"], metrics=["accuracy"])
    empty.write("experiments.yaml", empty.read("experiments.yaml") + "papers: [paper.md]\n")
    assert empty.run().code == 0
    return empty


def test_a_moved_result_is_stale_without_the_runs_or_git_until_it_is_fixed(study):
    assert study.harness("paper").code == 0
    study.replace("helper.py", "0.844", "0.812")
    study.run("--accept")
    shutil.rmtree(study / ".harness")
    done = study.harness("paper")
    assert done.code == 3 and done.stdout.splitlines() == [
        "stale     paper.md:1  84.4%  accuracy is now 81.2%",
        "unbacked  paper.md:2     30",
        "2 numbers: 0 backed, 1 stale, 1 unbacked; --fix rewrites 1",
    ]
    first = study.harness("paper", "--json").json[0]
    assert first.items() >= {"path": "paper.md", "line": 1, "text": "84.4%", "key": "accuracy", "value": 0.812}.items()
    assert study.harness("paper", "--fix", "--strict").code == 0 and "81.2%" in study.read("paper.md")
    study.write("notes.txt", "Accuracy is 0.99.")
    assert [study.harness("paper", "notes.txt", *more).code for more in ([], ["--strict"])] == [0, 3]


@pytest.mark.parametrize(
    ("name", "old", "new", "named"),
    [
        ("helper.py", "\n", "  # the score\n", "helper.py"),
        ("c.json", "1", "2", "c.json"),
        ("data/rows.csv", "1", "2", "data/rows.csv"),
        ("experiments.yaml", "score.py", "score.py -u", "its `command`"),
    ],
)
def test_a_receipt_is_out_of_date_from_a_change_until_a_run_matches(study, name, old, new, named):
    study.replace(name, old, new)
    done = study.harness("paper")
    assert done.code == 3 and f"out of date: {named} changed" in done.stdout
    assert study.run("--preview").receipt["checks"]["printed-n"] == "passed"
    assert study.harness("paper").code == 0


def test_code_that_the_command_does_not_load_leaves_a_receipt_as_it_is(study):
    study.harness("table", "--out", "table.tex")
    study.write("figures.py", "print(1)\n")
    study.write("new.py", "print(2)\n")
    assert study.harness("paper").code == study.harness("table", "--out", "table.tex", "--check").code == 0


def test_a_missing_pinned_file_is_a_change_unless_git_ignores_it(study):
    study.git("init", "-q")
    shutil.rmtree(study / "data")
    assert study.harness("paper").code == 3
    study.write(".gitignore", "data/\n")
    assert study.harness("paper").code == 0


def test_a_paper_in_a_pinned_folder_is_no_input(study):
    study.write("data/notes.md", "Accuracy is 0.844.")
    assert study.harness("paper", "data/notes.md").code == 0 and study.harness("paper").code == 3


def test_a_latest_run_that_differs_fails_both_checks_and_is_told_to_the_person_once(study):
    def stop():
        event = json.dumps({"session_id": "s", "hook_event_name": "Stop", "cwd": str(study.root)})
        done = subprocess.run(["harness", "hook"], input=event, env=study.env, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout or "{}").get("systemMessage", "")

    study.harness("table", "--out", "table.tex")
    assert stop() == ""
    study.replace("helper.py", "0.844", "0.812")
    assert study.run().code == 3
    for command in ["paper"], ["table", "--out", "table.tex", "--check"]:
        done = study.harness(*command)
        assert done.code == 3 and "its latest run differs: accuracy is 0.8120, and was 0.8440" in done.stdout
    assert "accuracy is 0.8120, and was 0.8440" in stop() and stop() == ""
    study.harness("accept")
    assert "1 stale number: 84.4% at paper.md:1" in stop()


def test_without_a_paper_or_a_receipt_it_says_what_to_do(empty):
    empty.declare(command="true", metrics=["accuracy"])
    empty.write("paper.md", "Accuracy is 0.9.")
    for arguments, advice in ([], "papers: ["), (["paper.md"], "harness run"):
        done = empty.harness("paper", *arguments)
        assert done.code == 2 and advice in done.stderr
