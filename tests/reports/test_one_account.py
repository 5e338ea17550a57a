"""The terminal, the page, JUnit and Markdown say the same of the same runs."""

import re

import pytest
import yaml
from invented import finding, receipt
from lab import until
from readers import UNPROBED, counting, lacking, page, reports, with_baseline, words

from harness.commands.run import run
from harness.engine.finalize import accept
from harness.loader import load
from harness.records.receipt import Improvement, Metric, Trial
from harness.records.store import Store, with_digest
from harness.reports import junit, markdown, paper_table, terminal
from harness.reports.account import Account, CellAccount, accounts_of

DOUBT = """\
from harness import Inconclusive, check
@check("doubt")
def doubt(attempt):
    raise Inconclusive("too few")
"""


def test_repeats_without_an_agent_count_the_runs_that_crashed(empty):
    command = counting(empty) + "case $n in 1) echo m=0.2 n=9;; 5) echo m=0.4 n=9;; *) exit 1;; esac"
    empty.declare(command=command, metrics={"m": {"tolerance": 0.5}}, checks=UNPROBED)
    assert lacking(reports(empty, repeat=5), "2 of 5 runs passed the checks (3 failed)", "0.3000", "0.1414") == []
    assert "2 of 5" not in reports(empty)["page"]


def test_a_baseline_that_differs_and_was_not_accepted_is_not_compared_with(empty):
    with_baseline(empty, counting(empty) + "guess $((n > 1 ? 20 : 10))", "guess 6")
    (stored,) = run(empty / "experiments.yaml", "base")
    assert run(empty / "experiments.yaml", "base")[0].status == "differs"
    assert lacking(reports(empty, "model"), "+0.1000", "p = 0.12", stored.id) == []
    assert lacking(reports(empty), "vs base +0.1000", f"{stored.id}, the stored receipt") == []


def test_what_was_switched_off_or_left_undecided_stands_beside_the_status(empty):
    empty.write("checks/doubt.py", DOUBT)
    off = {"recompute": False, "label-probe": False, "printed-n": False}
    empty.declare(command="echo accuracy=0.99 n=9", metrics=["accuracy"], checks=off)
    told = reports(empty)
    beside = r"doubt inconclusive; (?:(?:recompute|label-probe|printed-n),? ){3}off"
    assert re.search(f"passed, but {beside}", told["terminal"]) and re.search(f"passed but {beside}", told["page"])
    assert re.search(f"passed, but `{beside}", told["markdown"])
    assert re.search(f'"reservations" value="{beside}', told["junit"])
    assert lacking(told, "doubt is inconclusive: too few") == [] and "Needs attention" in told["page"]


def test_a_clean_pass_has_no_reservation_and_needs_no_attention(empty):
    empty.declare(command="echo m=0.5 n=9", metrics=["m"])
    told = reports(empty)
    assert "trial (no agent): passed\n" in told["terminal"] and "Needs attention" not in told["page"]


def test_a_killed_run_is_the_latest_run_and_the_earlier_pass_is_not(empty):
    empty.declare(command="echo m=0.5 n=9", metrics=["m"])
    run(empty / "experiments.yaml")
    (gate := empty.root.parent / "gate").mkdir()
    empty.declare(command=f"echo begun; until [ -e {gate}/open ]; do sleep 0.1; done", cache=[str(gate)])
    with empty.start("run") as process:
        try:
            until(lambda: len(list(empty.root.glob(".harness/runs/*/logs/*.log"))) == 2)
            meanwhile = page(empty)
            assert "the run is still under way" in meanwhile and '"badge running">1 running' in meanwhile
            assert "badge error" not in meanwhile and "Needs attention" not in meanwhile
        finally:
            process.kill()
            (gate / "open").touch()
    until(lambda: "killed" in page(empty))
    top = words(page(empty)).partition("What the words mean")[0]
    assert "the run was killed before it ended" in top and "no checked value" in top and "0.5" not in top
    assert "the run was killed before it ended" in empty.harness("show", "trial").stdout


def test_an_accepted_value_is_said_to_be_accepted(empty):
    empty.declare(command="echo m=0.50 n=9", metrics=["m"])
    run(empty / "experiments.yaml")
    empty.declare(command="echo m=0.75 n=9")
    assert lacking(reports(empty), "≠ stored 0.50 (+0.25)", "harness accept -e trial") == []
    accept(load(empty / "experiments.yaml"), "trial")
    text = words(page(empty))
    assert "accepted, was 0.50 (+0.25)" in text and "≠" not in text and "Needs attention" not in text


def test_only_an_expect_that_a_run_met_is_called_reproduced(empty):
    empty.declare(command="echo m=0.50 n=9", metrics=["m"])
    run(empty / "experiments.yaml")
    empty.declare(metrics={"m": {"expect": 0.9}})
    text = words(page(empty))
    assert "expect for m was declared after this run" in text and "0.9" not in text
    assert lacking(reports(empty), "≠ expected 0.9") == []
    empty.declare(metrics={"m": {"expect": 0.5}})
    assert lacking(reports(empty), "reproduced 0.5") == []


def test_the_one_metric_that_moved_is_marked_with_its_change_and_tolerance(empty):
    command = "for name in a b c; do echo $name=0.5 n=9; done; echo d={} n=9"
    empty.declare(command=command.format("0.345679"), metrics=list("abcd"))
    run(empty / "experiments.yaml")
    empty.declare(command=command.format("0.345700"))
    told = reports(empty)
    assert lacking(told, "0.345700", "≠ stored 0.345679 (+0.000021)", "compared to 6 decimals") == []
    assert {text.count("= stored receipt") for text in told.values()} == {3}
    assert (page(empty).count('<tr class="moved"'), page(empty).count('<circle class="moved"')) == (1, 1)


def test_a_finding_is_repaired_by_the_attempt_that_passed_its_check_and_not_by_one_that_crashed(empty):
    commands = "echo m=0.5", "exit 1", "echo m=0.5 n=9"
    empty.script(*({"name": "submit", "input": {"command": command}} for command in commands), metrics=["m"])
    text = reports(empty)["page"]
    assert "Then step 2 (submit exit 1), step 3 (submit echo m=0.5 n=9): repaired" in text
    assert "(submit exit 1): repaired" not in text


def test_the_agents_concerns_reach_every_reader_with_why_the_run_is_not_stored(empty):
    sent = {"command": "echo m=0.5 n=9", "concerns": "A column leaks.\ntrial: passed"}
    empty.script({"name": "submit", "input": sent}, metrics=["m"])
    told = reports(empty)
    said = "in its own words and unchecked: A column leaks."
    assert lacking(told, said, "not stored: the agent has concerns", "harness accept -e trial") == []
    assert "\ntrial: passed" not in told["terminal"]


def test_a_sweep_is_one_table_with_its_spread_its_baseline_and_what_could_have_hidden(empty):
    shared = {"seeds": [1, 2, 4], "metrics": {"m": {"tolerance": "noise"}}}
    sweep = {"command": "echo m={k}{seed}{seed} n=9", "matrix": {"k": [0.5, 0.7]}, "baseline": "base"}
    experiments = {"base": shared | {"command": "echo m=0.4{seed}0 n=9"}, "sweep": shared | sweep}
    empty.write("experiments.yaml", yaml.safe_dump({"experiments": experiments}))
    assert "stored in receipts/sweep/" in reports(empty)["terminal"]
    told = reports(empty)
    assert lacking(told, "0.7257 ± 0.0168", "+0.3023 [+0.2985, +0.3061]", "could have hidden", "over 3 seeds") == []
    lines = told["terminal"].partition("sweep (no agent): 2 of 2 cells passed\n")[2].splitlines()
    assert [line.split()[0] for line in lines] == ["[k=0.5]", "[k=0.7]", "noise:", "baseline", "mean"]
    assert page(empty).count('<svg class="spread"') == 2


def table_of(*runs, **fields):
    return terminal.table([Account("trial", [CellAccount("trial", runs, **fields)])])


@pytest.mark.parametrize("origin, word", [("recorded", "recorded"), ("samples", "samples"), ("predictions", "counted")])
def test_an_n_that_was_not_printed_says_where_it_came_from(origin, word):
    assert f"72 ({word})" in table_of(receipt(metrics={"m": Metric(value=0.5, n=72, n_from=origin)}))


def test_kept_files_are_named():
    account = Account.of_run(receipt(kept={"out/model.pkl": "digest"}))
    assert ["kept: out/model.pkl" in terminal.table([account], verbose) for verbose in (False, True)] == [False, True]


def test_a_thousand_keys_fit_a_screen_and_show_has_them_all():
    many = receipt(metrics={f"m[k={n}]": Metric(value=n, n=9, by={"k": str(n)}, further="more") for n in range(1000)})
    assert len(table_of(many).splitlines()) < 60 and "and 950 more" in table_of(many)
    assert terminal.whole(many, Account.of_run(many)).count("m[k=") == 1000


@pytest.mark.parametrize(
    "goal, sealed, stand_in, survived",
    [("max", 0.1, 0.4, "25%"), ("max", -0.1, 0.4, "none"), ("min", -0.5, -0.4, "all"), ("max", 0.1, 0, None)],
)
def test_a_search_ends_with_its_verdict_and_what_survived(goal, sealed, stand_in, survived):
    found = Improvement(
        metric="accuracy",
        goal=goal,
        baseline=0.5,
        value=0.5 + sealed,
        difference=sealed,
        interval=(sealed - 0.6, sealed + 0.6),
        verdict="unclear",
        basis="over 50 rows",
        trials=[Trial(number=0, value=0.5), Trial(number=1, value=0.5 + stand_in)],
        stand_in_difference=stand_in,
    )
    text = table_of(receipt(improvement=found, looks=2, patch="a patch"))
    said = (
        "against 0.5000 unpatched",
        f"{sealed + 0.6:+.4f}]",
        "unclear (over 50 rows)",
        "2 times",
        "harness apply run-1",
    )
    assert lacking({"terminal": text}, *said) == []
    assert f"and {survived} of that gain survived" in text if survived else "survived" not in text


def test_a_search_that_gave_up_still_shows_its_trials(project):
    calls = {"trial": {"command": "python -S evaluate.py", "note": "as it was"}, "give_up": {"reason": "no idea"}}
    script = ({"name": name, "input": sent} for name, sent in calls.items())
    project.script(*script, improve={"trials": 3}, command="python -S evaluate.py")
    told = reports(project)
    assert lacking(told, "1 trial and no verdict") == [] and "as it was" in told["page"]
    assert 'aria-label="1 trial on the stand-in' in page(project)


def stored_everywhere(lab, stored):
    """What each report and each table says of a stored receipt."""
    lab.declare(command="echo accuracy=0.8 n=120", metrics=["accuracy"])
    project = load(lab / "experiments.yaml")
    lab.write(Store.stored_name("trial"), with_digest(stored).model_dump_json())
    accounts, rows = accounts_of(project, [stored]), paper_table.stored_rows(project, ["trial"])
    told = {"terminal": terminal.table(accounts), "show": terminal.whole(stored, accounts[0]), "page": page(lab)}
    told |= {"junit": junit.render(accounts), "summary": markdown.render(accounts)}
    return told | {name: render(rows) for name, render in paper_table.FORMATS.items()}


@pytest.mark.parametrize("allow", [["chosen-on-scored-rows"], []])
def test_an_allowed_fault_stands_beside_its_number_and_no_other(empty, allow):
    metrics = {"accuracy": Metric(value=0.8, n=120, digits=2), "f1": Metric(value=0.7, n=120, digits=2)}
    warning = finding("lineage", "the best of 9", "warning", rule="chosen-on-scored-rows", results=["accuracy"])
    declaration = {"checks": {"lineage": {"allow": allow}}}
    told = stored_everywhere(empty, receipt(metrics=metrics, findings=[warning], declaration=declaration))
    for reader, text in told.items():
        beside = re.findall(r"(0\.[78])0?\W+warning: chosen-on-scored-rows", words(text))
        assert set(beside) == ({"0.8"} if allow else set()), reader


@pytest.mark.parametrize("verdict", ["worse", "better"])
def test_a_search_that_ended_worse_is_not_shown_as_a_success(empty, verdict):
    found = Improvement(metric="accuracy", goal="max", baseline=0.9, value=0.8, difference=-0.1, verdict=verdict)
    told = stored_everywhere(empty, receipt(improvement=found, patch="a patch"))
    worse = verdict == "worse"
    assert ('class="badge passed"' in told["page"]) != worse
    for reader in "terminal", "page", "junit", "summary":
        assert ("worse than the unpatched" in told[reader], "harness apply" in told[reader]) == (worse, not worse)
