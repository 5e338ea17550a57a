"""Every command tells of today's declaration, files and receipts, whatever was run here before."""

import io
import json
import shutil
import signal
import sys

import pytest
import yaml
from invented import receipt
from readers import UNPROBED, counting, kill, lacking, page, reports, results

from harness.commands.run import run
from harness.compare.today import Today
from harness.engine.batch import Interrupted
from harness.engine.journal import Watcher
from harness.loader import load
from harness.records.store import read_receipt
from harness.reports import terminal, wording
from harness.reports.account import Account, CellAccount
from harness.reports.html import unbroken
from harness.reports.progress import Progress
from harness.text import columns_of, fit

ECHO = "echo accuracy=0.5 n=2"


def declare(lab, **experiments):
    shared = lab.experiment | {"metrics": ["accuracy"], "checks": UNPROBED}
    declared = {name: shared | keys for name, keys in experiments.items()}
    lab.write("experiments.yaml", yaml.safe_dump({"experiments": declared}, sort_keys=False))
    return load(lab / "experiments.yaml")


@pytest.mark.parametrize("changed", ["rows.txt", "its `command`"])
def test_an_out_of_date_baseline_is_not_subtracted_until_the_advice_is_followed(empty, changed):
    empty.write("rows.txt", "1")
    base = {"command": "echo accuracy=0.$(cat rows.txt) n=9", "pin": ["rows.txt"]}
    model = {"command": "echo accuracy=0.5 n=9", "pin": ["rows.txt"], "baseline": "base"}
    run(declare(empty, base=base, model=model))
    if changed == "rows.txt":
        empty.write("rows.txt", "7")
    else:
        declare(empty, base=base | {"command": "echo accuracy=0.7 n=9"}, model=model)
    told = reports(empty, "model", accept=True)
    assert len(lacking(told, "vs base")) == len(told)
    assert lacking(told, "not compared: it is out of date", "harness run -e base --preview") == []
    assert f"since {changed} changed" in told["terminal"]
    empty.harness("run", "-e", "base", "--preview")
    assert empty.harness("accept", "-e", "base").code == 0 and "vs base -0.2000" in results(empty)


def test_a_difference_says_so_if_its_baseline_has_just_printed_another_value(empty):
    empty.write("base.sh", "echo accuracy=0.6 n=2")
    run(declare(empty, base={"command": "sh base.sh"}, model={"command": ECHO, "baseline": "base"}))
    assert "not from its latest run" not in results(empty)
    empty.write("base.sh", "echo accuracy=0.1 n=2")
    run(empty / "experiments.yaml", "base")
    assert lacking(reports(empty, "model"), "vs base -0.1000", "not from its latest run") == []


def test_a_baseline_on_another_number_of_rows_is_not_subtracted(empty):
    declare(empty, base={"command": "echo accuracy=0.6 n=50"}, model={"command": ECHO, "baseline": "base"})
    told = reports(empty) | {"page": results(empty)}
    assert lacking(told, "its accuracy has n=50, against 2 here") == [] and len(lacking(told, "vs base")) == len(told)


def test_the_difference_is_the_same_without_the_local_runs(empty):
    base = {"command": counting(empty) + "echo accuracy=0.$((5 + n)) n=9", "metrics": {"accuracy": {"tolerance": 1}}}
    project = declare(empty, base=base, model={"command": "echo accuracy=0.72 n=9", "baseline": "base"})
    run(project, "base", repeat=3)
    assert lacking(reports(empty, "model"), "vs base +0.1200") == []
    shutil.rmtree(empty / ".harness")
    assert "vs base +0.1200" in results(empty)


def test_a_restored_receipt_is_the_one_that_counts(empty):
    empty.write("score.sh", "echo accuracy=0.8 n=9")
    project = declare(empty, trial={"command": "sh score.sh"})
    run(project)
    committed = (empty / "receipts/trial.json").read_text()
    empty.write("score.sh", "echo accuracy=0.9 n=9")
    run(project, accept=True)
    assert "accepted, was 0.8" in results(empty) and "since this run" not in results(empty)
    empty.write("receipts/trial.json", committed)
    assert "first receipt" in results(empty) and "accepted" not in results(empty)
    assert empty.harness("report", "--json").json[0]["cells"][0]["results"]["accuracy"]["value"] == 0.8
    assert f"is now run {json.loads(committed)['id']}, with accuracy 0.8" in empty.harness("show").stdout
    (empty / "receipts/trial.json").unlink()
    assert "no receipt is stored any more" in results(empty)


@pytest.mark.parametrize(
    "before, after, changed",
    [
        ({"data": {"splits": {"test": "a.csv"}}}, {"data": {"splits": {"test": "b.csv"}}}, "its `data`"),
        ({"pin": ["a.csv"]}, {"pin": ["b.csv"]}, "its `pin`"),
        ({"pin": ["a.csv"]}, {"pin": ["*.csv"]}, ""),
        ({"command": None, "results": "a.log"}, {"results": "b.log"}, "its `results`"),
        ({"command": f"{ECHO} # /scratch/1/model.pt"}, {"command": f"{ECHO} # /scratch/2/model.pt"}, "its `command`"),
        ({"command": f"{ECHO} # {sys.prefix}/bin/python"}, {"command": f"{ECHO} # /elsewhere/bin/python"}, ""),
        ({}, {"workdir": "sub"}, "its `workdir`"),
        ({}, {"metrics": ["f1"]}, "its `metrics`"),
        ({}, {"metrics": {"accuracy": {"n": 5}}}, "its `metrics`"),
        ({}, {"metrics": {"accuracy": {"tolerance": 0.1}, "f1": {}}}, ""),
    ],
)
def test_a_run_of_another_declaration_is_not_todays(empty, before, after, changed):
    for name in "a", "b", "sub/a":
        empty.write(f"{name}.csv", "id\n1\n2\n")
        empty.write(f"{name}.log", "accuracy=0.5 n=2\n")
    project = declare(empty, trial={"command": ECHO} | before)
    (made,) = run(project)
    assert made.checked and Today(project).changed_since(made) == ""
    assert Today(declare(empty, trial={"command": ECHO} | before | after)).changed_since(made) == changed


def test_the_source_of_a_pinned_file_that_a_stage_makes_stands_for_it(empty):
    empty.write("source.txt", "1")
    stage = {"run": "cp source.txt rows.txt", "needs": ["source.txt"], "makes": ["rows.txt"]}
    project = declare(empty, trial={"command": ECHO, "pin": ["rows.txt"], "prepare": [stage]})
    (made,) = run(project)
    assert Today(project).changed_since(made) == ""
    empty.write("source.txt", "22")
    assert Today(project).changed_since(made) == "source.txt"


def test_a_killed_sweep_is_not_ranked(empty):
    project = declare(empty, trial={"command": "echo accuracy=0.{k} n=9", "matrix": {"k": [1, 2, 3]}})
    run(project)
    assert "best accuracy" in results(empty)
    kill(empty, run(project, ["trial[k=1]", "trial[k=2]"])[-1])
    assert "best" not in results(empty) and "(1 unfinished)" in results(empty)


@pytest.mark.parametrize("declared, repeat", [({"matrix": {"k": [1, 2, 3]}}, 1), ({"matrix": {"k": [1]}}, 3)])
def test_a_batch_that_is_interrupted_between_two_runs_is_unfinished(empty, declared, repeat):
    class Impatient(Watcher):
        seen = 0

        def ended(self, run):
            self.seen += 1
            if self.seen == 2:
                signal.raise_signal(signal.SIGINT)

    project = declare(empty, trial={"command": "echo accuracy=0.{k} n=9", **declared})
    with pytest.raises(Interrupted) as stopped:
        run(project, repeat=repeat, watcher=Impatient())
    assert [each.ended for each in stopped.value.receipts] == [True, True, False]
    assert "best" not in results(empty) and "(1 unfinished)" in results(empty)


def test_a_sweep_is_not_ranked_before_every_cell_has_run(empty):
    project = declare(empty, trial={"command": "echo accuracy=0.{k} n=9", "matrix": {"k": [1, 2, 3]}})
    run(project, ["trial[k=1]", "trial[k=2]"])
    assert "best" not in results(empty)
    run(project, "trial[k=3]")
    assert "best accuracy" in results(empty)


def test_accepting_a_run_of_files_that_were_since_restored_is_told_before_the_paper_is_rewritten(empty):
    empty.write("paper.md", "Accuracy is 0.912.")
    project = declare(empty, trial={"command": "cat out.txt", "pin": ["out.txt"]})
    for value in "0.912", "0.700":
        empty.write("out.txt", f"accuracy={value} n=1000")
        run(project, preview=value == "0.700")
    empty.write("out.txt", "accuracy=0.912 n=1000")
    assert "it is now stored with accuracy 0.700" in empty.harness("accept").stdout
    assert "the receipt of trial is out of date" in empty.harness("paper", "paper.md").stdout


def test_a_tie_has_no_best_cell(empty):
    declare(empty, trial={"command": f"{ECHO} # {{k}}", "matrix": {"k": [1, 2, 3]}})
    assert lacking(reports(empty), "a tie between [k=1], [k=2], [k=3]") == [] and ">best<" not in page(empty)


def test_a_cell_whose_runs_failed_is_not_the_best(empty):
    command = counting(empty) + "[ $n = 5 ] && exit 1; echo accuracy=0.{k}$n n=9"
    declare(empty, trial={"command": command, "matrix": {"k": [1, 2, 3]}})
    told = reports(empty, repeat=2)
    assert lacking(told, "best accuracy: [k=2] leads [k=1]", "not ranked: [k=3]") == []
    assert "2 of 3 cells passed the checks in every run (1 failed, 2 differed)" in told["terminal"]


def test_every_command_tells_of_the_repeats_that_failed(empty):
    declare(empty, trial={"command": counting(empty) + "[ $n = 2 ] && exit 1; echo accuracy=0.$n n=9"})
    done = empty.harness("run", "--repeat", 3, "--json", "--markdown", "summary.md")
    assert done.stderr.count("error[command]") == 1 and f"`harness show {done.json[2]['id']}`" in done.stderr
    assert (empty / "summary.md").read_text().count("for more evidence") == 1
    for printed in done.json[0], empty.harness("show", "--json").json:
        assert printed["account"]["results"]["accuracy"]["value"] == pytest.approx(0.2)
    empty.write("saved.json", json.dumps(done.json[0]))
    assert read_receipt(empty / "saved.json").id == done.json[0]["id"]
    assert "1 of 3 did not pass the checks" in empty.harness("table").stderr
    told = {command: empty.harness(command).stdout for command in ("compare", "accept")}
    assert lacking(told, "2 of 3 runs passed the checks", "0.2000 ± 0.1414") == []


def test_compare_and_table_tell_of_a_changed_pin(empty):
    empty.write("rows.txt", "1")
    run(declare(empty, trial={"command": ECHO, "pin": ["rows.txt"]}))
    assert empty.harness("table").stderr == ""
    empty.write("rows.txt", "2")
    told = {command: empty.harness(command).text for command in ("compare", "table")}
    assert lacking(told, "out of date: rows.txt changed") == [] and "= stored" not in told["compare"]


def test_a_killed_batch_is_not_offered_or_accepted(empty):
    project = declare(empty, trial={"command": counting(empty) + "echo accuracy=0.$n n=9"})
    run(project)
    kill(empty, run(project, repeat=2)[-1])
    compared = empty.harness("compare").stdout
    assert "unfinished" in compared and "harness accept" not in compared
    empty.harness("clean")
    refused = empty.harness("accept")
    assert refused.code == 1 and "is unfinished" in refused.stderr


def test_repeats_say_once_how_often_the_sealed_data_was_opened():
    text = terminal.table([Account("trial", [CellAccount("trial", [receipt(looks=2), receipt(looks=3)])])])
    assert text.count("has been opened") == 1 and "opened 3 times" in text


def test_lines_fit_the_terminal(empty, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    assert max(map(columns_of, fit("精度の実験 " * 30 + "精" * 70, io.StringIO()).split("\n"))) == 60
    empty.env["COLUMNS"] = "60"
    declare(empty, **{"a" * 55: {"command": ECHO}})
    assert max(len(line) for each in ("checks", "verify") for line in empty.harness(each).stdout.split("\n")) <= 60


def test_one_long_name_does_not_pad_the_others():
    runs, stream = [receipt(id="1"), receipt(id="2", experiment="long" * 20)], io.StringIO()
    progress = Progress(stream)
    progress.planned(runs, at_once=False)
    progress.ended(runs[0])
    assert stream.getvalue().startswith("trial  ✓")


def test_numbers_keep_their_digits_and_stay_on_one_line(empty):
    assert [wording.bounds(each) for each in [(0.963, 1), (2, 3)]] == ["[0.9630, 1.0000]", "[2, 3]"]
    assert unbroken("1 ± 1e-07 <") == '1 <span class="whole">± 1e-07</span> &lt;'
    declare(empty, base={"command": ECHO}, model={"command": ECHO, "baseline": "base"})
    assert lacking(reports(empty), "vs base 0.0000") == []
