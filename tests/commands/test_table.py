"""The paper's table: what it holds, that text stays text, and that it goes stale loudly."""

import argparse
import csv
import io
import shutil
import subprocess

import pytest

import harness
from harness.cli import table
from harness.errors import HarnessError
from harness.loader import load
from harness.records.receipt import Metric
from harness.reports.paper_table import TableRow, latex, markdown, spreadsheet

HOSTILE = ["[1] a_b & 5% #{x} $y$", r"*\input{z} ~^ <i>|</i>", '--x `q` "r"', "=1+1", "@me\nand\tyou", "_x_"]


def rows_named(names):
    return [TableRow("trial", {"name": name}, {"m": Metric(value=-0.5, digits=1, n=3)}, "id") for name in names]


@pytest.fixture
def tabled(empty, capsys, monkeypatch):
    """Stores a sweep over two levels, two models and two seeds. Returns a function that runs `harness table`."""
    empty.write("t.sh", 'echo "svm: loss=$1$2 n=50"; echo "tree: loss=${1}5 n=50"\n')
    keys = {"matrix": {"level": [0.1, 0.2]}, "seeds": [1, 3], "pin": ["t.sh"], "sandbox": "off"}
    empty.declare(command="sh t.sh {level} {seed}", metrics={"loss": {"by": "model"}}, **keys)
    assert [receipt.status for receipt in harness.run(load(empty.root))] == ["passed"] * 2
    monkeypatch.chdir(empty.root)

    def run(*words):
        parser = argparse.ArgumentParser()
        table.arguments(parser)
        return table.main(parser.parse_args(words)), "".join(capsys.readouterr())

    return run


def test_settings_and_models_are_rows_and_a_cell_without_a_receipt_is_named(tabled, empty):
    stored = sorted(empty.root.glob("receipts/*/*.json"))
    stored[1].unlink()
    code, text = tabled()
    head, _, svm, tree, lacking = (line for line in text.splitlines() if line.startswith("|"))
    assert code == 0 and head == "| level | model | loss | n | seeds | receipt |"
    assert svm.startswith("| 0.1 | svm | 0.12 ± 0.01 | 50 | 2 | ") and svm.split()[-2] in stored[0].read_text()
    assert tree.startswith("| 0.1 | tree | 0.15 ± 0.00 |")
    assert lacking == "| 0.2 |  |  |  |  | no stored receipt |" and "no values for trial[level=0.2]" in text
    stored[0].unlink()
    with pytest.raises(HarnessError, match="harness run -e trial"):
        tabled()


def test_check_writes_nothing_and_fails_on_a_table_that_is_missing_or_stale(tabled, empty):
    assert tabled("--out", "paper/t.tex", "--check")[0] == 3 and not (empty / "paper").exists()
    assert tabled("--out", "paper/t.tex")[0] == 0 and r"$0.12 \pm 0.01$" in empty.read("paper/t.tex")
    empty.replace("paper/t.tex", "\n", "\r\n")
    assert tabled("--out", "paper/t.tex", "--check")[0] == 0
    empty.replace("paper/t.tex", "0.12", "0.11")
    code, text = tabled("--out", "paper/t.tex", "--check")
    assert code == 3 and "+0.1 & svm & $0.12" in text and "0.11" in empty.read("paper/t.tex")


def test_what_cannot_be_meant_is_refused(tabled, empty):
    receipt = str(next(empty.root.glob("receipts/*/*.json")))
    for path in ("experiments.yaml", "t.sh", receipt):
        with pytest.raises(HarnessError, match="the harness did not write it"):
            tabled("--out", path)
    with pytest.raises(HarnessError, match="--out"):
        tabled("--check")


def test_a_written_table_is_in_no_copy_of_the_project(tabled, empty):
    for name in ("t.md", "t.tex", "t.csv"):
        tabled("--out", name)
    empty.declare(command="echo loss=1 n=$(ls t.* | wc -l)", metrics=["loss"], matrix=None, seeds=None)
    assert harness.run(load(empty.root))[0].metrics["loss"].n == 1


def test_metrics_are_columns_with_their_own_n_where_that_differs():
    first = {"f1_macro": Metric(value=0.8, digits=1, n=50), "ms": Metric(value=12.3456789, digits=7, n=3)}
    second = {"f1_macro": Metric(value=0.8083, digits=4, n=50, sd=0.00002)}
    lines = markdown(
        [TableRow("a", {"k": "1"}, first, "x"), TableRow("a", {"k": "2"}, second, "y"), TableRow("b", {}, first, "z")]
    )
    assert [line for line in lines.splitlines()[2:] if "---" not in line] == [
        "| experiment | k | f1_macro | n of f1_macro | ms | n of ms | receipt |",
        "| a | 1 | 0.80000 | 50 | 12.35 | 3 | x |",
        "| a | 2 | 0.80830 ± 0.00002 | 50 |  |  | y |",
        "| b |  | 0.8 | 50 | 12.35 | 3 | z |",
    ]


def test_text_stays_text_in_markdown():
    assert [line.removesuffix(" | -0.5 | 3 | id |")[2:] for line in markdown(rows_named(HOSTILE)).splitlines()[4:]] == [
        r"\[1\] a_b &amp; 5% #{x} \$y\$",
        r"\*\\input{z} \~^ &lt;i&gt;\|&lt;/i&gt;",
        r'--x \`q\` "r"',
        "=1+1",
        "@me and you",
        r"\_x\_",
    ]


def test_a_spreadsheet_gets_numbers_as_numbers_and_no_formula():
    _, *rows = csv.reader(io.StringIO(spreadsheet(rows_named(["=1+1", " @x", "-2+3", "-0.1", 'a,"b"']))))
    assert [row[0] for row in rows] == ["'=1+1", "' @x", "'-2+3", "-0.1", 'a,"b"']
    assert {row[1] for row in rows} == {"-0.5"}


def test_text_stays_text_in_latex():
    assert [line.partition(" & $-0.5$")[0] for line in latex(rows_named(HOSTILE[:3])).splitlines()[5:8]] == [
        r"{[}1{]} a\_b \& 5\% \#\{x\} \$y\$",
        r"{*}\textbackslash{}input\{z\} \textasciitilde{}\textasciicircum{} \textless{}i\textgreater{}\textbar{}"
        r"\textless{}/i\textgreater{}",
        r"-{}-x {`}q{`} \texttt{\char34}r\texttt{\char34}",
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs TeX")
def test_the_latex_compiles(tmp_path):
    body = latex(rows_named(HOSTILE))
    (tmp_path / "paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, input=b"", capture_output=True)
    assert done.returncode == 0, done.stdout.decode(errors="replace")


def test_a_value_just_short_of_one_is_not_rounded_to_one():
    assert "| 0.9999996 |" in markdown([TableRow("a", {}, {"m": Metric(value=0.9999996, digits=7, n=3)}, "x")])
