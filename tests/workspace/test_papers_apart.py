"""A declared paper is in no copy and no patch, and is never pinned."""

import pytest
from model_server import call, submit


@pytest.fixture
def written_up(empty):
    empty.write("README.md", "The loss was 0.4321.\n")
    empty.write("paper/main.tex", "The loss was 0.4321. \\input{table}\n")
    for name in ("paper/table.tex", "paper/main.pdf", "paper/draft.tex"):
        empty.write(name, "0.4321\n")
    empty.write("evaluate.sh", "echo loss=0.5 n=9\n")
    empty.declare(command="sh evaluate.sh", metrics=["loss"])
    return empty


def declare_papers(lab):
    lab.write("experiments.yaml", lab.read("experiments.yaml") + "papers: [paper/main.tex, README.md]\n")


def test_an_agent_can_neither_read_nor_overwrite_one(written_up):
    look = call("bash", command="grep -r 4321 .; ls; echo 1 > README.md; echo 1 > paper/table.tex")
    written_up.script(look, submit("sh evaluate.sh"))
    declare_papers(written_up)
    done = written_up.run()
    listing, answer = written_up.results(done)
    assert "evaluate.sh" in listing and "4321" not in listing
    assert (done.code, done.receipt["patch"]) == (0, "") and "README.md (that name is reserved" in answer


@pytest.mark.parametrize("pin", [["."], ["paper", "README.md"]])
def test_editing_one_changes_no_run(written_up, pin):
    written_up.declare(pin=pin)
    assert "README.md" in written_up.run().receipt["files"]
    declare_papers(written_up)
    for name in ("README.md", "paper/main.tex", "paper/table.tex", "paper/main.pdf", "paper/new.tex"):
        written_up.write(name, "Rewritten.\n")
    written_up.write("paper/.main.tex.swp", "An editor has it open.\n")
    done = written_up.run()
    assert (done.code, done.receipt["findings"], written_up.harness("verify").code) == (0, [], 0)


def test_a_command_that_needs_one_is_told_why_it_is_absent(written_up):
    written_up.declare(command="cat README.md")
    declare_papers(written_up)
    assert "README.md, which is one of the `papers`" in written_up.run().errors("command")


def test_what_a_paper_inputs_is_part_of_it_wherever_it_lies(written_up):
    written_up.write("paper/main.tex", "\\input{../tables/loss}\n")
    written_up.write("tables/loss.tex", "0.4321\n")
    written_up.write("tables/rows.csv", "a\n")
    written_up.declare(pin=["tables"])
    declare_papers(written_up)
    assert list(written_up.run().receipt["files"]) == ["tables/rows.csv"]
