"""JUnit XML and the Markdown summary, read back by real parsers."""

from xml.etree.ElementTree import fromstring

import pytest
from invented import finding, receipt
from markdown_it import MarkdownIt

from harness.records.receipt import Comparison, Discrepancy
from harness.reports import junit, markdown
from harness.reports.account import Account, CellAccount
from harness.reports.wording import chance, number, signed

AWKWARD = "a | b <b>bold</b> ``` [link](there) \x1b[31mred\x00 \uffff ]]> \n# heading"
MOVED = Comparison(
    stored="run-0",
    values={"accuracy": 0.75},
    differences=[Discrepancy(metric="accuracy", against="stored", message="accuracy is 0.8, and was 0.75")],
    causes=["evaluate.py changed"],
)


def accounts(*receipts):
    """The runs of one experiment count as made together."""
    names = dict.fromkeys(run.experiment for run in receipts)
    return [Account(name, [CellAccount(name, [r for r in receipts if r.experiment == name])]) for name in names]


def parsed(*receipts):
    return fromstring(junit.render(accounts(*receipts)).encode())


def shown(*receipts):
    return MarkdownIt("commonmark").enable("table").render(markdown.render(accounts(*receipts)))


@pytest.mark.parametrize(
    "status, tags",
    [("passed", []), ("error", ["error"]), *((s, ["failure"]) for s in ("differs", "failed", "gave-up", "limit"))],
)
def test_only_a_pass_is_green_in_junit(status, tags):
    result = parsed(receipt(status)).find(".//testcase[@name='result']")
    assert [child.tag for child in result if child.tag != "system-out"] == tags


def test_a_check_that_gave_no_verdict_is_no_pass_in_junit():
    checks = {"a": "passed", "b": "failed", "c": "crashed", "d": "skipped", "e": "inconclusive", "f": "off"}
    root = parsed(receipt("error", checks=checks, reasons={"d": "declare `data`"}))
    assert [root.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["7", "1", "2", None]
    assert root.find(".//testcase[@name='check d']/skipped").get("message") == "skipped: declare `data`"


def test_repeated_runs_get_names_of_their_own_in_junit():
    suites = parsed(receipt(), receipt(), receipt(experiment="other"))
    assert [suite.get("name") for suite in suites] == ["trial #1", "trial #2", "other"]


def test_junit_stays_well_formed_whatever_was_printed():
    root = parsed(receipt("failed", findings=[finding(message=AWKWARD)]))
    assert "<b>bold</b>" in root.find(".//failure").text


@pytest.mark.parametrize("render", [junit.render, markdown.render])
def test_a_difference_comes_with_its_cause(render):
    text = render(accounts(receipt("differs", comparison=MOVED)))
    assert "was 0.75" in text
    assert "evaluate.py changed" in text


@pytest.mark.parametrize("render", [junit.render, markdown.render])
def test_findings_that_were_repaired_are_left_out(render):
    text = render(
        accounts(receipt("limit", attempts=2, findings=[finding(message="old"), finding(message="new", attempt=2)]))
    )
    assert "error[split]: new" in text
    assert "error[split]: old" not in text


def test_markdown_sets_a_metric_beside_its_interval_and_stored_value():
    row = "| `trial` | **differs** | `accuracy` | 0.8000 | 120 | [0.7200, 0.8600] | **≠ stored 0.7500** | `printed` |"
    assert row in markdown.render(accounts(receipt("differs", comparison=MOVED)))


def test_markdown_shows_no_number_that_failed_its_checks():
    assert "0.8000" not in markdown.render(accounts(receipt("failed")))


def test_other_peoples_text_is_no_markup_in_markdown():
    page = shown(receipt("gave-up", experiment=AWKWARD, reason=AWKWARD, model=AWKWARD, backend="anthropic"))
    assert page.count("<td") == 8
    assert not [tag for tag in ("<b>", "<a ", "<h1>", "\x1b") if tag in page]


@pytest.mark.parametrize(
    "value, text",
    [(0.95614, "0.9561"), (1.0, "1"), (2900.194, "2,900.19"), (0.00001234, "1.234e-05"), (float("inf"), "inf")],
)
def test_a_number_keeps_enough_digits(value, text):
    assert number(value) == text


def test_signs_and_chances_are_spelt_out():
    assert [signed(0.25), signed(-0.25), chance(0.0312), chance(1e-9)] == [
        "+0.2500",
        "-0.2500",
        "p = 0.031",
        "p < 0.0001",
    ]
