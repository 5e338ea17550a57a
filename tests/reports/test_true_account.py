"""The account is about the runs that it says it is about, and stays true when the project moves on."""

import re

import pytest
import yaml
from invented import receipt
from readers import UNPROBED, counting, kill, lacking, page, reports, results, with_baseline, words

from harness.commands.run import run
from harness.engine.finalize import accept
from harness.loader import load
from harness.records.receipt import Improvement, Metric
from harness.records.store import seal
from harness.reports import terminal
from harness.reports.account import Account, CellAccount
from harness.reports.rows import rows_of
from harness.reports.wording import number


def declare(lab, **experiments):
    lab.write("experiments.yaml", yaml.safe_dump({"experiments": experiments}, sort_keys=False))


def test_with_repeats_the_value_its_n_and_its_difference_are_all_about_the_mean(empty):
    """The first run is below the baseline, and the mean above it."""
    noisy = counting(empty) + "echo m=0.$((2 + 2 * n)) n=$((100 + n))"
    shared = empty.experiment | {"metrics": ["m"], "checks": UNPROBED}
    declare(empty, base=shared | {"command": "echo m=0.5 n=101"}, model=shared | {"command": noisy, "baseline": "base"})
    run(empty / "experiments.yaml", "base")
    told = reports(empty, "model", repeat=3) | {"page": results(empty), "show": empty.harness("show").stdout}
    assert lacking(told, "0.6000 ± 0.2000", "101 to 103", "vs base +0.1000") == []
    assert [reader for reader, text in told.items() if "-0.1" in text] == []
    assert "when stored" not in told["terminal"] + told["page"] and "run #3 of 3" in told["show"]
    warned = ["only the stored run" in empty.harness("table", "-e", name).stderr for name in ("base", "model")]
    assert warned == [False, True]
    (cell,) = empty.harness("report", "--json", "-e", "model").json[0]["cells"]
    assert (cell["results"]["m"]["value"], cell["results"]["m"]["against_baseline"]["difference"]) == pytest.approx(
        (0.6, 0.1)
    )


def test_repeats_of_both_sides_set_the_variants_mean_against_the_stored_receipt(empty):
    count = counting(empty)
    with_baseline(empty, count + "guess $((9 + n))", count + "guess $((10 - n))")
    told = reports(empty, repeat=3)
    assert lacking(told, "0.7250 ± 0.0250", "0.8750 ± 0.0250", "vs base +0.1250", "one side is a single run") == []


def test_a_difference_follows_the_baselines_new_receipt(empty):
    with_baseline(empty, counting(empty) + "guess $((n > 1 ? 2 : 10))", "guess 6")
    assert lacking(reports(empty), "vs base +0.1000") == []
    run(empty / "experiments.yaml", "base")
    assert "vs base +0.1000" in results(empty)
    accept(load(empty / "experiments.yaml"), "base")
    told = {"page": words(page(empty)), "show": empty.harness("show", "model").stdout}
    assert lacking(told, "vs base -0.1000") == [] and "+0.1000" not in told["page"]


def test_clean_does_not_change_how_many_runs_failed(empty):
    command = counting(empty) + "case $n in 2|3) exit 1;; *) echo m=0.$n n=9;; esac"
    empty.declare(command=command, metrics={"m": {"tolerance": 0.5}}, checks=UNPROBED)
    run(empty / "experiments.yaml", repeat=5)
    before = results(empty)
    assert "removed 3 runs" in empty.harness("clean").stdout
    assert "3 of 5 runs passed the checks (2 failed)" in before and results(empty) == before


@pytest.mark.parametrize("changed", ["its task", "its command", "rows.txt", None])
def test_a_run_from_before_a_change_is_not_todays_result(empty, changed):
    empty.write("rows.txt", "1\n")
    command = f"cat {empty.root}/rows.txt rows.txt /dev/null; echo m=0.5 n=9"
    empty.script({"name": "submit", "input": {"command": command}}, command=command, metrics=["m"], pin=["rows.txt"])
    assert run(empty / "experiments.yaml")[0].status == "passed"
    empty.write("rows.txt", "2\n" if changed == "rows.txt" else "1\n")
    empty.declare(**{"its task": {"task": "Do more."}, "its command": {"command": "true"}}.get(changed, {}))
    text = results(empty)
    assert (f"out of date: {changed} changed since its last run, which gave m 0.5" in text) == bool(changed)
    assert ("first receipt" in text, "1 passed" in text) == (not changed, not changed)


@pytest.mark.parametrize("changed", ["task", "pinned files"])
def test_earlier_runs_of_another_question_are_in_no_figure_or_plot(empty, changed):
    empty.write("rows.txt", "1\n")
    empty.script({"name": "submit", "input": {"command": "echo m=0.5 n=9"}}, metrics=["m"], pin=["rows.txt"])
    run(empty / "experiments.yaml")
    empty.declare(task="Do more.") if changed == "task" else empty.write("rows.txt", "2\n")
    for _ in range(2):
        run(empty / "experiments.yaml", accept=True)
    markup = page(empty)
    assert "All 2 runs of this agent" in markup and "m in 2 checked runs" in markup
    assert len(re.findall(f">of (?:an)?other {changed}<", markup)) == 1


def test_the_runs_of_a_killed_batch_are_not_counted(empty):
    empty.script({"name": "submit", "input": {"command": "echo m=0.5 n=9"}}, metrics=["m"])
    kill(empty, run(empty / "experiments.yaml", repeat=3)[-1])
    text = results(empty)
    assert "1 unfinished" in text and "no value that counts" in text and "runs passed the checks" not in text
    run(empty / "experiments.yaml", repeat=2)
    assert "2 of 2 runs passed the checks" in results(empty) and "runs of this agent" not in page(empty)


def test_a_killed_sweep_names_the_cells_that_it_did_not_reach(empty):
    empty.declare(command="echo m={k} n=9", metrics=["m"], matrix={"k": [1, 2, 3]})
    run(empty / "experiments.yaml")
    kill(empty, run(empty / "experiments.yaml", ["trial[k=1]", "trial[k=2]"])[-1])
    assert "has not reached [k=3], which" in results(empty)


def test_a_search_that_ended_worse_is_not_counted_among_the_green(empty):
    found = Improvement(metric="accuracy", goal="max", baseline=0.9, value=0.8, difference=-0.1, verdict="worse")
    declare(empty, **{name: {"command": "true", "metrics": ["accuracy"]} for name in ("trial", "other")})
    empty.write("receipts/trial.json", seal(receipt(improvement=found)))
    empty.write("receipts/other.json", seal(receipt(id="run-2", experiment="other")))
    markup = page(empty)
    assert '"badge worse">1 worse' in markup and '"badge passed">1 passed' in markup
    assert markup.count('<li class="good">') == 1


def test_repeated_searches_have_their_verdicts_counted_and_only_their_mean_change():
    searches = [
        Improvement(metric="accuracy", goal="max", baseline=0.5, value=0.5 + gain, difference=gain, verdict=verdict)
        for gain, verdict in [(0.3, "better"), (0.2, "better"), (-0.2, "worse")]
    ]
    cell = CellAccount("trial", [receipt(value=each.value, improvement=each, patch="a patch") for each in searches])
    text = terminal.table([Account("trial", [cell])])
    assert "verdicts: 2 better, 1 worse; on the sealed data, the mean change is +0.1000" in text
    assert "-0.2" not in text and "harness apply" not in text


def test_a_value_just_short_of_one_is_not_shown_as_one(empty):
    assert [number(value) for value in (0.9999996, 99.99996, 0.1 + 0.2 + 0.7)] == ["0.9999996", "99.99996", "1"]
    assert rows_of([receipt(metrics={"m": Metric(value=0.9999996, n=9)})])[0].value == "0.9999996"
    empty.declare(command="echo m=0.5000000 n=9", metrics=["m"])
    run(empty / "experiments.yaml")
    empty.declare(command="echo m=0.9999996 n=9")
    told = reports(empty)
    assert lacking(told, "0.9999996") == [] and "1.0000" not in "".join(told.values())


def test_the_page_numbers_runs_as_the_terminal_does(empty):
    empty.declare(command="echo m=0.5 n=9", metrics=["m"])
    run(empty / "experiments.yaml")
    shown = re.findall(r"trial #\d", empty.harness("run", "--repeat", 2).stderr)
    assert re.findall(r"<summary><b>(trial.*?)</b>", page(empty)) == [*shown[::-1], "trial"] and len(shown) == 2


@pytest.mark.parametrize("printed, beside", [("m=0.9", "0.9"), ("m=0.9 n=4", "0.9 (n=4)"), ("m=0.5", None)])
def test_the_value_as_found_stands_beside_the_repaired_one(empty, printed, beside):
    empty.write("score.sh", f"echo {printed}\n")
    calls = {
        "bash": {"command": "sh score.sh"},
        "write_file": {"path": "score.sh", "content": "echo m=0.5 n=9\n"},
        "submit": {"command": "sh score.sh"},
    }
    empty.script(*({"name": name, "input": sent} for name, sent in calls.items()), command="sh score.sh", metrics=["m"])
    told = reports(empty) | {"page": results(empty)}
    assert len(lacking(told, f"as found {beside}" if beside else "as found")) == (0 if beside else len(told))


@pytest.mark.parametrize(
    "metric, step, said",
    [
        ("loss", 2, "best loss: [k=1] leads [k=2] beyond noise"),
        ("accuracy", 2, "best accuracy: [k=3] leads [k=2] beyond noise"),
        ("accuracy", 0.01, "best accuracy: [k=3] leads [k=2] within noise"),
        ("size", 2, None),
    ],
)
def test_a_sweep_names_its_best_setting_and_whether_noise_explains_its_lead(empty, metric, step, said):
    formula = f"(({{k}} * {step} * 10) + ({{seed}} + {{k}}) % 3) / 100"
    command = f"awk 'BEGIN {{ printf \"{metric}=%.4f n=9\", {formula} }}'"
    empty.declare(command=command, metrics=[metric], matrix={"k": [1, 2, 3]}, seeds=[0, 1, 2], checks=UNPROBED)
    told = reports(empty)
    assert len(lacking(told, said or f"best {metric}")) == (0 if said else len(told))
