"""No output replaces a file that the harness did not write."""

import pytest

from harness.text import MARK

WRITERS = [
    ("run --junit", "out.xml"),
    ("run --markdown", "out.txt"),
    ("report --out", "out.html"),
    ("table --out", "out.md"),
    ("table --out", "out.tex"),
    ("table --out", "out.csv"),
    *(("simulate --plot", f"out.{kind}") for kind in ("png", "svg", "pdf")),
]


@pytest.fixture
def stored(empty):
    empty.declare(command="echo loss=0.3 n=40", metrics=["loss"])
    assert empty.run().code == 0
    return empty


@pytest.mark.parametrize("command, name", WRITERS)
def test_only_its_own_file_is_replaced_without_force(stored, command, name):
    words = [*command.split(), name]
    stored.write(name, "Years of work.\n")
    refused = stored.harness(*words)
    assert (refused.code, stored.read(name)) == (2, "Years of work.\n") and "--force" in refused.stderr
    assert len(list(stored.root.glob(".harness/runs/*"))) == 1
    assert [stored.harness(*words, "--force").code, stored.harness(*words).code] == [0, 0]


def test_an_empty_file_is_written_and_one_with_a_pasted_table_is_not(stored):
    stored.write("table.md", "")
    assert stored.harness("table", "--out", "table.md").code == 0
    stored.write("README.md", "# Results\n\n" + stored.read("table.md"))
    assert MARK in stored.read("README.md") and stored.harness("table", "--out", "README.md").code == 2
    stored.write("table.md", "\ufeff" + stored.read("table.md").replace("\n", "\r\n"))
    assert stored.harness("table", "--out", "table.md", "--check").code == 0
    assert stored.harness("table", "--out", "table.md").code == 0


def test_a_report_is_in_no_copy_whatever_its_name(stored):
    assert stored.harness("run", "--markdown", "summary").code == 0
    stored.declare(command="test ! -e summary && echo loss=0.3 n=40")
    assert stored.run().code == 0
