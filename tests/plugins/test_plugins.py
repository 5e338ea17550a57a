"""A user's checks are found, validated and judged exactly as the built-in ones are."""

import pytest
from lab import ROOT
from model_server import call, submit

from harness import CheckFailed, CheckWarning, Inconclusive, check
from harness.plugins.registry import Registry
from harness.testing import make_attempt, run_check

LAB = Registry.load(ROOT).checks
HEAD = "from harness import *\n"


@pytest.fixture
def tiny(empty):
    empty.declare(command="echo m=0.5 n=10", metrics=["m"])
    return empty


def test_a_plugin_takes_typed_options_and_is_listed(tiny):
    tiny.write(
        "checks/rows.py",
        HEAD + '@check\ndef min_rows(a, at_least: int = 5):\n    """Enough."""\n'
        '    print("chatter")\n    assert a.metrics["m"].n >= at_least\n',
    )
    assert tiny.run().receipt["checks"]["min-rows"] == "passed"
    assert "min-rows  (checks/rows.py)\n    Enough.\n    option at_least: int = 5" in tiny.harness("checks").stdout
    tiny.declare(checks={"min-rows": {"at_least": 11}})
    assert 'a.metrics["m"].n >= at_least' in tiny.run().errors("min-rows")
    tiny.declare(command="echo nothing")
    assert tiny.run().receipt["checks"]["min-rows"] == "skipped"
    assert not (tiny / "checks/__pycache__").exists()


@pytest.mark.parametrize(
    "body", ["1 / 0", "return False", "raise SystemExit(0)", "yield 'a problem'", "import pytest; pytest.skip()"]
)
def test_a_check_that_crashes_is_no_pass(tiny, body):
    tiny.write("checks/odd.py", HEAD + f"@check\ndef odd(attempt):\n    {body}\n")
    done = tiny.run()
    assert (done.code, done.receipt["checks"]["odd"]) == (2, "crashed") and "checks/odd.py" in done.receipt["reason"]
    assert not (tiny / "receipts").exists()


@pytest.mark.parametrize(
    "source, words",
    [
        ("def broken(:\n", "checks/x.py:2"),
        ("import not_installed\n", "not_installed"),
        ("@check('split')\ndef mine(attempt): ...\n", "registered twice"),
        ("@check(when='later')\ndef mine(attempt): ...\n", "later"),
    ],
)
def test_a_plugin_that_cannot_load_stops_everything(tiny, source, words):
    tiny.write("checks/x.py", HEAD + source)
    done = tiny.harness("run")
    assert done.code == 2 and words in done.stderr and "Traceback" not in done.stderr


def test_an_installed_plugin_is_found_by_its_entry_point(tiny, tmp_path):
    (info := tmp_path / "site/lab_checks-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: lab-checks\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[harness.plugins]\nlab = lab_checks\n")
    (tmp_path / "site/lab_checks.py").write_text(HEAD + "@check\ndef never(attempt):\n    raise CheckFailed('no')\n")
    tiny.env["PYTHONPATH"] = str(tmp_path / "site")
    assert tiny.run().errors("never")


def test_earlier_checks_run_before_the_agent_and_after_each_step(tiny):
    tiny.write(
        "checks/early.py",
        HEAD + "@check(when='step')\ndef tidy(a):\n    assert not (a.folder / 'junk').exists(), 'junk'\n",
    )
    tiny.script(call("bash", command="touch junk"), call("bash", command="rm junk"), submit("echo m=1 n=1"))
    done = tiny.run()
    assert done.code == 0 and "error[tidy]: junk" in tiny.results(done)[0]
    tiny.write("checks/early.py", HEAD + "@check(when='before')\ndef ready(a):\n    raise CheckFailed('not today')\n")
    done = tiny.run()
    assert (done.code, done.receipt["steps"], done.receipt["findings"][0]["attempt"]) == (1, [], 0)


def test_a_check_that_has_failed_cannot_be_dodged(tiny):
    body = "    if 'dodge' in a.command:\n        raise Skipped('dodged')\n    assert 'good' in a.command\n"
    tiny.write("checks/x.py", HEAD + f"@check\ndef strict(a):\n{body}")
    calls = [submit(f"echo m=1 n=1 # {word}") for word in ("bad", "dodge", "good")]
    tiny.script(*calls)
    done = tiny.run()
    assert (done.code, done.receipt["attempts"]) == (0, 3) and "failed earlier" in done.errors("strict")
    tiny.script(*calls[1:])
    assert tiny.run().receipt["attempts"] == 1


def test_no_verdict_fails_only_where_it_is_required(tmp_path):
    @check
    def unsure(attempt):
        yield CheckWarning("odd")
        raise Inconclusive("too noisy")

    assert run_check(unsure, make_attempt(tmp_path)).state == "inconclusive"
    result = run_check(unsure, make_attempt(tmp_path), required=True)
    assert result.state == "failed" and "too noisy" in result.text


def test_a_check_cannot_change_what_the_next_one_sees(tmp_path):
    @check
    def meddle(attempt):
        frame = attempt.splits["test"]
        frame.loc[0, "x"] = 9
        attempt.metrics.clear()
        raise CheckFailed(f"{attempt.splits['test'].x[0]} {attempt.metrics['accuracy'].value}")

    assert "1 0.5" in run_check(meddle, make_attempt(tmp_path, splits={"test": {"x": [1, 2]}})).text


@pytest.mark.parametrize("labels, state", [("aabb", "passed"), ("aaab", "failed"), ("aaaa", "failed")])
def test_class_support(tmp_path, labels, state):
    attempt = make_attempt(tmp_path, splits={"train": {"label": list("ab")}, "test": {"label": list(labels)}})
    assert run_check(LAB["class-support"].function, attempt, at_least=2).state == state


@pytest.mark.parametrize(
    "answer, allow, state",
    [
        ("error bars", [], "passed"),
        ("", [], "failed"),
        ("TimeoutError: 30 s", [], "failed"),
        ("None", [], "failed"),
        ("None", ["None"], "passed"),
    ],
)
def test_no_placeholders(tmp_path, answer, allow, state):
    attempt = make_attempt(tmp_path, predictions={"id": [1, 2], "prediction": ["yes", answer]})
    assert run_check(LAB["no-placeholders"].function, attempt, allow=allow).state == state


def test_no_check_is_lost_to_its_files_name_its_functions_name_or_optimisation(tiny):
    both = "".join(f"@check('{name}')\ndef same(attempt):\n    assert False\n" for name in ("first", "second"))
    tiny.write("checks/test_rows.py", HEAD + both)
    tiny.write("checks/test_plugins.py", "import only_where_tests_run\n")
    tiny.env |= {"PYTHONOPTIMIZE": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    states = tiny.run().receipt["checks"]
    assert (states["first"], states["second"]) == ("failed", "failed")


def test_a_check_with_an_option_that_has_no_default_says_what_to_declare(tiny):
    tiny.write("checks/most.py", HEAD + "@check\ndef most(attempt, rows: int): ...\n")
    receipt = tiny.run().receipt
    assert receipt["checks"]["most"] == "skipped" and "{most: {rows: ...}}" in receipt["reasons"]["most"]
    tiny.declare(checks={"most": True})
    assert "needs the option `rows`" in tiny.run().stderr
    tiny.declare(checks={"most": {"rows": 3}})
    assert tiny.run().receipt["checks"]["most"] == "passed"


def test_runs_at_once_each_get_their_own_tools_answer(tiny):
    tiny.write("checks/desk.py", HEAD + "@tool\nasync def double(number: int):\n    return number * 2\n")
    tiny.script(call("double", number=21), submit("echo m=0.5 n=10"))
    done = tiny.run("--repeat", 3, "--jobs", 3)
    transcripts = [tiny.read(f".harness/runs/{receipt['id']}/transcript.jsonl") for receipt in done.receipts]
    assert done.code == 0 and [text.count('"text": "42"') for text in transcripts] == [1, 1, 1]


def test_a_check_may_not_take_a_built_in_name(empty):
    empty.write("checks/mine.py", "from harness import check\n\n@check('lineage')\ndef mine(attempt): pass\n")
    empty.declare(command="echo accuracy=0.5 n=10", metrics=["accuracy"])
    done = empty.harness("run")
    assert done.code == 2 and "registered twice" in done.stderr and "rename" in done.stderr
