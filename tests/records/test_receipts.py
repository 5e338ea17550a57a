"""What a receipt holds, when it is stored, and the commands that work on it."""

import json
import os
import shutil
from hashlib import sha256

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from lab import ACCURACY, ROOT
from model_server import call, submit

import harness
from harness.errors import ReadError
from harness.records.receipt import Finding, Metric, Receipt
from harness.records.store import read_receipt, seal, with_digest

WORSE = ('train = load("train")', 'train = load("train")[:4]')
STORED = "receipts/trial.json"

numbers = st.floats(allow_nan=False, allow_infinity=False)
receipts = st.builds(
    Receipt,
    id=st.text(),
    experiment=st.text(),
    status=st.just("passed"),
    patch=st.text(),
    metrics=st.dictionaries(
        st.text(), st.builds(Metric, value=numbers, n=st.integers(), interval=st.tuples(numbers, numbers))
    ),
    findings=st.lists(
        st.builds(Finding, check=st.text(), severity=st.just("error"), attempt=st.just(1), message=st.text())
    ),
)


@settings(derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(receipt=receipts)
def test_a_receipt_reads_back_as_it_was_written(tmp_path, receipt):
    (tmp_path / "r.json").write_bytes(seal(receipt))
    assert read_receipt(tmp_path / "r.json").model_dump() == with_digest(receipt).model_dump()


def test_reformatting_is_no_edit_but_a_changed_value_is(tmp_path):
    path = tmp_path / "r.json"
    text = seal(
        Receipt(id="x", experiment="é", status="passed", metrics={"m": Metric(value=1.0, n=7)}, later=[1])
    ).decode()
    path.write_bytes(
        b"\xef\xbb\xbf" + json.dumps(json.loads(text), indent=4).replace("1.0", "1").replace("\n", "\r\n").encode()
    )
    assert read_receipt(path).later == [1]
    for old, new, words in [
        ('"n": 7', '"n": 8', "edited"),
        ('"format": 1', '"format": 2', "newer"),
        ("{", "<<<<<<< {", "merge conflict"),
        ("{", "{,", "not JSON"),
    ]:
        path.write_text(text.replace(old, new))
        with pytest.raises(ReadError, match=words):
            read_receipt(path)


def test_a_receipt_of_the_first_format_opens_whole():
    path = ROOT / "tests/receipts/format-1.json"
    written, opened = json.loads(path.read_text()), read_receipt(path).model_dump(mode="json", exclude_unset=True)
    assert opened == written


def test_the_first_pass_is_stored_and_a_match_leaves_it_alone(project):
    first = project.run()
    stored = project.read(STORED)
    assert (first.code, first.value("accuracy"), json.loads(stored)) == (0, ACCURACY, first.receipt)
    assert (
        first.receipt["files"]["data/val.csv"]
        == f"sha256:{sha256((project / 'data/val.csv').read_bytes()).hexdigest()}"
    )
    assert list(first.receipt["code"]) == ["evaluate.py"] and "pytest" in first.receipt["packages"]
    second = project.harness("run")
    assert second.code == 0 and "= stored receipt" in second.stdout and project.read(STORED) == stored


def test_a_difference_is_explained_and_stands_until_it_is_accepted(project):
    project.run()
    project.replace("evaluate.py", *WORSE)
    done = project.run()
    assert (done.code, done.receipt["comparison"]["causes"]) == (3, ["changed in code: evaluate.py"])
    compared = project.harness("compare", "--json")
    assert compared.code == 3 and compared.json[0]["paired"]
    assert project.harness("compare", STORED, f".harness/runs/{done.receipt['id']}/receipt.json").code == 3
    assert [project.harness(command).code for command in ("accept", "compare", "run")] == [0, 0, 0]
    assert json.loads(project.read(STORED))["status"] == "passed"


def test_a_run_that_failed_cannot_be_accepted(project):
    project.declare(command="python evaluate.py val")
    assert (project.run("--accept").code, project.harness("accept", "-e", "trial").code) == (1, 1)
    assert not (project / "receipts").exists()


def test_a_value_other_than_the_published_one_differs_and_is_not_stored(empty):
    empty.declare(command="echo bleu=27.1 n=3003", metrics={"bleu": {"expect": "28.4"}})
    done = empty.run()
    assert done.code == 3 and "28.4" in done.stderr and not (empty / "receipts").exists()


def test_locked_neither_writes_nor_does_without_a_stored_receipt(project):
    assert project.run("--locked").code == 1 and not (project / "receipts").exists()
    project.run()
    assert (project.run("--locked").code, project.harness("run", "--locked", "--accept").code) == (0, 2)


def test_a_damaged_stored_receipt_stops_every_command_and_stays(project):
    project.run()
    project.replace(STORED, '"n": 100', '"n": 101')
    damaged = project.read(STORED)
    for words in (["run"], ["run", "--accept"], ["verify"], ["verify", "--rerun"]):
        done = project.harness(*words)
        assert done.code == 2 and STORED in done.text
    assert project.read(STORED) == damaged


def test_verify_reads_every_byte_and_names_what_changed(project):
    project.write("lib/a.txt", "a\n")
    project.declare(pin=["lib"])
    assert project.harness("verify").code == 1
    project.run()
    project.replace("evaluate.py", *WORSE)
    done = project.harness("verify")
    assert done.code == 0 and "evaluate.py" in done.stdout and project.harness("verify", "--rerun").code == 3
    before = (project / "data/test.csv").stat()
    project.replace("data/test.csv", "oak", "ash")
    os.utime(project / "data/test.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    project.replace("data/val.csv", "\n", "\r\n")
    project.write("lib/b.txt", "b\n")
    (project / "lib/a.txt").unlink()
    done = project.harness("verify", "--json")
    assert done.code == 1 and sorted(done.json[0]["problems"]) == [
        "data/test.csv differs from the stored receipt",
        "data/val.csv differs from the stored receipt only in line endings",
        "lib/a.txt is missing, and the stored receipt has it",
        "lib/b.txt is new since the stored receipt",
    ]


def test_a_changed_pin_fails_before_any_attempt_and_a_redeclared_one_only_warns(project):
    project.write("notes.txt", "x")
    project.run()
    project.declare(pin=["notes.txt"])
    done = project.run()
    assert done.code == 0 and "notes.txt" in done.warnings("file-hash")
    project.write("data/train.csv", project.read("data/train.csv") + "extra,6.5,oak\n")
    done = project.run()
    assert (done.code, done.receipt["attempts"]) == (1, 0) and "data/train.csv" in done.errors("file-hash")
    assert "--preview" in project.harness("accept").stderr
    assert (project.run("--accept").code, project.run().code) == (0, 0)


@pytest.fixture
def repaired(project):
    """After a run whose patch changes one file, adds one and removes one."""
    project.replace("evaluate.py", " n={len(rows)}", "")
    project.write("old.txt", "old\n")
    project.script(
        call("edit_file", path="evaluate.py", old="{accuracy:.4f}", new="{accuracy:.4f} n={len(rows)}"),
        call("bash", command="rm old.txt; mkdir bin; echo 'python evaluate.py' > bin/go; chmod +x bin/go"),
        submit("bin/go"),
    )
    assert project.run().code == 0
    return project


def test_a_patch_is_replayed_before_and_after_it_is_applied(repaired):
    assert repaired.harness("verify", "--rerun").code == 0
    assert "bin/go" in repaired.harness("apply").stdout
    assert os.access(repaired / "bin/go", os.X_OK) and not (repaired / "old.txt").exists()
    assert "already" in repaired.harness("apply", "trial").stdout
    assert (repaired.harness("verify", "--rerun").code, repaired.run("--no-agent").code) == (0, 0)


def test_a_patch_that_does_not_fit_changes_no_file(repaired):
    repaired.write("old.txt", "edited since\n")
    done = repaired.harness("apply")
    assert done.code == 1 and "old.txt" in done.stderr
    assert "n={" not in repaired.read("evaluate.py") and not (repaired / "bin").exists()
    assert repaired.harness("verify", "--rerun").code == 1


def test_a_write_that_fails_undoes_the_ones_before_it(repaired):
    (repaired / ".evaluate.py.part").mkdir()
    assert repaired.harness("apply").code == 2
    assert repaired.read("old.txt") == "old\n" and not (repaired / "bin").exists()


def test_show_has_the_steps_the_checks_and_the_patch(repaired):
    run = repaired.harness("show", "--json").json["id"]
    text = repaired.harness("show", run[-8:]).stdout
    assert all(part in text for part in ("scripted", "3 submit", "label-probe", "+python evaluate.py"))
    shutil.rmtree(repaired / ".harness")
    assert "+python evaluate.py" in repaired.harness("show", "trial").stdout
    assert repaired.harness("show", "nothing").code == 2


def test_a_receipt_holds_no_secret_and_no_path_of_this_machine(project, either_mode):
    project.env["HF_TOKEN"] = "a-secret-value"
    project.write(
        "bad.py", "import json, os\nprint(os.getcwd(), os.environ['HF_TOKEN'], os.environ['HOME'])\njson.loads('')\n"
    )
    project.script(
        submit("python bad.py"), call("give_up", reason=f"{project.root}/bad.py is broken"), env=["HF_TOKEN"]
    )
    done = project.run()
    saved = "".join(path.read_text() for path in (project / ".harness").rglob("*") if path.is_file())
    assert "[HF_TOKEN]" in done.errors("command") and "a-secret-value" not in done.text + saved
    assert not any(start in done.stdout for start in ('"/', " /", '\\"/'))


def test_the_commit_is_recorded_and_runs_leave_git_clean(project):
    def git(*words):
        return project.git(*words).strip()

    git("init", "-q"), git("add", "."), git("commit", "-qm", "Start")
    assert project.run().receipt["git"] == {"commit": git("rev-parse", "HEAD"), "dirty": False}
    assert git("status", "--short") == "?? receipts/"
    project.write("evaluate.py", project.read("evaluate.py") + "\n")
    assert project.run().receipt["git"]["dirty"]


def test_python_gets_the_same_receipts(project, capfd):
    (receipt,) = harness.run(project / "experiments.yaml")
    assert receipt.model_dump(mode="json") == json.loads(project.read(STORED))
    assert capfd.readouterr() == ("", "")


def test_clean_keeps_stored_receipts_their_runs_and_the_latest(empty):
    empty.declare(command="cat made", metrics=["m"], prepare=[{"run": "echo m=1 n=1 > made", "makes": ["made"]}])
    first, _, _, last = (receipt["id"] for receipt in empty.run("--repeat", "4").json)
    stored = empty.read(STORED)
    assert "would remove 2 runs and 1 stage cache" in empty.harness("clean", "--dry-run").stdout
    assert "removed 2 runs and 1 stage cache" in empty.harness("clean").stdout
    assert sorted(os.listdir(empty / ".harness/runs")) == [first, last] and not os.listdir(empty / ".harness/stages")
    assert empty.read(STORED) == stored and empty.run().code == 0
