"""The terminal says each thing once, in lines that fit."""

import io
import re
import shutil

import pytest
from invented import finding, receipt
from lab import ROOT

from harness.commands.run import run
from harness.engine.journal import Watcher
from harness.reports import terminal
from harness.reports.account import Account
from harness.text import fit


def test_five_examples_fit_a_hundred_columns_and_sixty_lines(empty):
    for name in ("examples", "checks", "receipts"):
        shutil.copytree(ROOT / name, empty / name)
    shutil.copy(ROOT / "experiments.yaml", empty.root)
    empty.env["COLUMNS"] = "100"
    done = empty.harness("run", *(f"-e{name}" for name in ("recorded", "tumour", "stump", "sweep", "improve")))
    waiting = ("running for", "its output is in", "label-probe: ")  # which only a slow machine prints
    lines = [line for line in done.text.splitlines() if not any(words in line for words in waiting)]
    assert done.code == 0 and len(lines) <= 60 and max(map(len, done.text.splitlines())) <= 100, done.text
    assert [done.text.count(value) for value in ("0.8611", "0.9649", "0.8404", "0.8754", "0.9200")] == [1] * 5


def test_a_run_that_passes_takes_three_lines_and_verbose_has_the_rest(project):
    project.run()
    heading, result, rest = project.harness("run").text.splitlines()
    assert (heading, result.split()[:2]) == ("trial (no agent): passed", ["accuracy", "0.8500"])
    assert re.match(r"  recomputed, probed; \d+ checks passed, \d+ skipped; kept 1 output \(.*/kept/$", rest)
    verbose = project.harness("run", "--verbose").text
    assert "more runs of the command" in verbose and re.search(r"repeatable +skipped +declare", verbose)


def test_a_lone_run_that_fails_gives_its_finding_once_and_whole(empty):
    empty.declare(command="echo m=0.5", metrics=["m"])
    done = empty.harness("run")
    assert done.text.count("error[printed-n]") == 1 and "--> output line 1" in done.stdout and "help:" in done.stdout
    assert "objected" not in done.text


def test_a_result_that_moved_is_shown_once(empty):
    for value in "0.9370629370629371", "0.9090909090909091":
        empty.declare(command=f"echo m={value} n=9", metrics=["m"])
        text = empty.harness("run").text
    assert "m  0.9091  n=9  ≠ stored 0.9371 (-0.0280); compared to" in text and "when stored" not in text


def test_a_help_that_several_findings_share_is_given_once():
    findings = [finding(message=message, help="predict each row") for message in ("80 rows", "a row twice")]
    text = terminal.table([Account.of_run(receipt("failed", findings=findings))])
    assert (text.count("error[split]"), text.count("help: predict each row")) == (2, 1)


@pytest.mark.parametrize("width", [20, 40, 100])
def test_lines_are_broken_to_the_width_and_lose_nothing(monkeypatch, width):
    text = "  a result  0.5  [0.4, 0.6]  " + "some words; " * 20 + "x" * 150 + "\n" + " " * 30 + "deep " * 30
    monkeypatch.setenv("COLUMNS", str(width))
    fitted = fit(text, io.StringIO())
    assert max(map(len, fitted.splitlines())) <= width and "".join(fitted.split()) == "".join(text.split())
    monkeypatch.delenv("COLUMNS")
    assert fit(text, io.StringIO()) == text


def test_a_finding_names_its_place_once_and_quotes_a_line_once():
    notes = ["SVC is fitted at a.py:12: s = fit(X).score(X)", "the score is computed at a.py:12: s = fit(X).score(X)"]
    assert str(finding(where="a.py:12", notes=notes)).splitlines()[1:] == [
        "  --> SVC is fitted at a.py:12: s = fit(X).score(X)",
        "  the score is computed at a.py:12",
    ]
    assert "--> a.py:3\n" in str(finding(where="a.py:3", notes=notes))


def test_progress_never_shows_the_score_on_redrawn_labels(project):
    class Lines(Watcher):
        def running(self, run, seconds, line, log):
            seen.add(line)

    seen = set()
    project.declare(command="python -S evaluate.py; sleep 1.3")
    assert "probed" in run(project / "experiments.yaml", watcher=Lines())[0].metrics["accuracy"].evidence
    assert {line for line in seen if "accuracy" in line} == {"accuracy=0.8500 n=100"}
    assert any("rerun" in line for line in seen)


def test_a_plain_benchmark_is_not_called_a_cross_validation(project):
    project.declare(data={"file": "data/test.csv", "id": "id", "label": "label"}, split=None)
    done = project.harness("run", "--verbose")
    assert done.code == 0 and "cross-validation" not in done.text + project.harness("show").text


def test_two_people_who_accept_different_runs_get_one_conflict(empty):
    git = empty.git

    def accept_on(branch, value):
        git("checkout", "-qb", branch, *["base"] * (branch != "base"))
        empty.write(f"{branch}.sh", "")
        empty.write("score.sh", f"echo a={value} n=9; echo b={value} n=9\n")
        assert run(empty / "experiments.yaml", accept=True)[0].stored
        git("add", "."), git("commit", "-qm", branch)

    empty.script({"name": "submit", "input": {"command": "sh score.sh"}}, metrics=["a", "b"])
    git("init", "-q")
    accept_on("base", 0.5), accept_on("ours", 0.6), accept_on("theirs", 0.7)
    git("merge", "ours", check=False)
    merged = empty.read("receipts/trial.json")
    assert merged.count("<<<<<<<") == 1
    empty.write("receipts/trial.json", re.sub(r"(?s)<{7}[^\n]*\n(.*)={7}\n.*>{7}[^\n]*\n", r"\1", merged))
    assert empty.harness("show", "receipts/trial.json", "--json").json["metrics"]["a"]["value"] == 0.7
