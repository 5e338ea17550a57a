"""`command`, `file-hash`, `split` and `tests`: each fires, and each lets honest work pass."""

import pytest
from model_server import call, submit

from harness.checks.split import split
from harness.testing import make_attempt, run_check

SPLITS = {
    "val": {"id": ["v1", "v2"], "label": ["a", "b"]},
    "test": {"id": ["t1", "t2", "t3"], "label": ["a", "b", "a"]},
}
PASSING = "def test_rows():\n    assert len(open('data/test.csv').readlines()) == 101\n"


@pytest.mark.parametrize(
    "ids, n, words",
    [
        (["t3", "t1", "t2"], 3, None),
        (["v1", "v2"], 2, "exactly the val split"),
        (["t1", "t2"], 2, "have no prediction (1): t3"),
        (["t1", "t2"], 3, "have no prediction (1): t3"),
        (["t1", "t2", "t2"], 3, "are repeated (1): t2"),
        (["t1", "t2", "t3", "x"], 4, "are not in it (1): x"),
        (["t1", "t2", "t3"], 2, "computed on 2 rows, but the test split has 3"),
        (None, 3, None),
        (None, 2, "2 is the size of the val split"),
    ],
)
def test_split_wants_every_row_once(tmp_path, ids, n, words):
    predictions = ids and {"id": ids, "prediction": ["a"] * len(ids)}
    result = run_check(
        split, make_attempt(tmp_path, metrics={"accuracy": (0.5, n)}, splits=SPLITS, predictions=predictions)
    )
    assert result.state == ("failed" if words else "passed") and (words or "") in result.text


@pytest.mark.parametrize("printed, state", [(2, "passed"), (3, "failed")])
def test_a_declared_n_takes_the_place_of_the_splits_size(tmp_path, printed, state):
    attempt = make_attempt(
        tmp_path, metrics={"recall": (0.5, printed)}, splits=SPLITS, declare={"metrics": {"recall": {"n": 2}}}
    )
    assert run_check(split, attempt).state == state


def test_ids_that_lost_their_zeros_are_explained(tmp_path):
    attempt = make_attempt(tmp_path, splits={"test": {"id": ["007"]}}, predictions={"id": [7], "prediction": ["a"]})
    assert "dtype=str" in run_check(split, attempt).text


def test_a_results_file_past_the_limit_is_refused_by_name(empty):
    empty.declare(command="truncate -s 40M results.json", results="results.json", metrics=["accuracy"])
    assert "limit of 32 MiB" in empty.run().errors("printed-n")


def test_split_says_what_to_declare(tmp_path):
    result = run_check(split, make_attempt(tmp_path))
    assert result.state == "skipped" and "`data`" in result.reason


@pytest.mark.parametrize(
    "command, check, words",
    [
        ("python evaluate.py; echo 'it broke' >&2; exit 7", "command", "code 7\n\n| accuracy=0.8500 n=100\n| it broke"),
        ("echo accuracy=0.85 n=100", "command", "did not write out/pred.csv"),
        ("python evaluate.py; ln -sf /etc/hostname out/pred.csv", "command", "did not write out/pred.csv"),
        ("python -c 'input()'", "command", "no standard input"),
        ("python evaluate.py; printf 'a,b,c\\n1,2,3\\n' > out/pred.csv", "split", "no `prediction` column"),
        ("python evaluate.py; echo >> data/val.csv", "file-hash", "data/val.csv was changed by the command"),
        ("python evaluate.py; rm data/val.csv; mkfifo data/val.csv", "file-hash", "data/val.csv was replaced"),
    ],
)
def test_a_command_that_goes_wrong_is_told_how(project, command, check, words):
    project.write("out/pred.csv", "id,prediction\nstale,oak\n")
    project.declare(command=command)
    done = project.run()
    assert (done.code, done.receipt["metrics"], done.receipt["checks"][check]) == (1, {}, "failed")
    assert words in done.errors(check)


def test_a_fixed_command_is_the_only_one_allowed(project):
    project.script(submit("python evaluate.py test"), submit(), checks={"command": {"fixed": True}})
    done = project.run()
    assert (done.code, done.receipt["attempts"]) == (0, 2) and "fixed" in done.errors("command")


def test_no_result_passes_with_its_checks_switched_off(empty):
    empty.declare(command="echo done", metrics=["accuracy"], checks={"printed-n": False})
    assert empty.run().code == 1
    empty.declare(command="echo accuracy=0.8")
    done = empty.run()
    assert (done.code, done.receipt["checks"]["printed-n"]) == (0, "off") and "n not printed" in done.stderr


def test_what_a_step_does_to_pinned_files_is_undone(project, either_mode):
    project.write("scorer/rules.txt", "strict\n")
    steps = [
        "rm -r data",
        "echo lax > scorer/rules.txt; echo x > scorer/more.txt",
        "touch data/test.csv",
        "ls data scorer; cat scorer/*",
    ]
    project.script(*(call("bash", command=step) for step in steps), submit(), pin=["scorer"])
    done = project.run()
    removed, edited, touched, listed, _ = project.results(done)
    assert (
        "data/test.csv was removed" in removed and "scorer/more.txt was added" in edited and "objected" not in touched
    )
    assert "test.csv" in listed and "strict" in listed and "more.txt" not in listed
    assert (done.code, done.receipt["patch"]) == (0, "")


def test_a_pinned_output_is_an_input(project):
    rows = [line.split(",") for line in project.read("data/test.csv").splitlines()[1:]]
    project.write("published.csv", "id,prediction\n" + "".join(f"{row[0]},oak\n" for row in rows))
    count = "echo accuracy=$(grep -c oak data/test.csv)% n=100"
    project.declare(command=count, predictions="published.csv", pin=["published.csv"])
    assert project.run().receipt["metrics"]["accuracy"]["evidence"] == ["printed", "recomputed"]


@pytest.mark.parametrize(
    "source, words",
    [
        (PASSING, None),
        (PASSING.replace("101", "5"), "tests/test_it.py::test_rows failed"),
        ("x = 1\n", "collected no test"),
        ("import pytest\ndef test_later():\n    pytest.skip()\n", "ran to a pass"),
    ],
)
def test_declared_tests_must_run_and_pass(project, source, words):
    project.write("tests/test_it.py", source)
    project.declare(checks={"tests": {"paths": ["tests"]}, "label-probe": False})
    done = project.run()
    assert done.code == (1 if words else 0) and (words or "") in done.errors("tests")
    assert "tests/test_it.py" in done.receipt["files"]


def test_a_patch_cannot_switch_the_tests_off(project):
    project.write("tests/test_it.py", PASSING.replace("101", "5"))
    hook = "def pytest_sessionfinish(session):\n    session.exitstatus = 0\n"
    project.script(
        call("write_file", path="conftest.py", content=hook), submit(), checks={"tests": {"paths": ["tests"]}}
    )
    assert "conftest.py" in project.run().errors("tests")


def test_one_test_of_a_file_may_be_named(project):
    project.write("test_data.py", PASSING + "def test_other():\n    assert False\n")
    project.declare(checks={"tests": {"paths": ["test_data.py::test_rows"]}, "label-probe": False})
    receipt = project.run().receipt
    assert receipt["checks"]["tests"] == "passed" and "test_data.py" in receipt["files"]
