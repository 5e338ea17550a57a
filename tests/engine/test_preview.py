"""`harness run --preview` takes today's pinned files, and stores nothing."""

import pytest


@pytest.fixture
def counted(empty):
    empty.write("rows.txt", "a\nb\n")
    empty.declare(command="echo size=$(wc -l < rows.txt) n=7", pin=["rows.txt"], metrics=["size"])
    return empty


def test_not_even_a_first_run_is_stored(counted):
    done = counted.harness("run", "--preview")
    assert done.code == 0 and "harness accept -e trial" in done.text and not (counted / "receipts").exists()


def test_it_shows_what_moved_and_accept_stores_it(counted):
    counted.run()
    stored = counted.read("receipts/trial.json")
    counted.write("rows.txt", "a\nb\nc\n")
    assert counted.run().code == 1 and "--preview" in counted.harness("accept").text
    done = counted.run("--preview")
    assert (done.code, done.value("size"), done.receipt["comparison"]["values"]) == (3, 3, {"size": 2})
    assert "rows.txt differs" in done.warnings("file-hash") and counted.read("receipts/trial.json") == stored
    assert counted.harness("accept").code == 0 and counted.run().code == 0


def test_it_cannot_also_be_accepted(counted):
    done = counted.harness("run", "--preview", "--accept")
    assert done.code == 2 and "--preview forbids" in done.text
