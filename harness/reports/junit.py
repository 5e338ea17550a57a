"""Results as JUnit XML: a suite for each run, with a case for its result and one for each check."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from harness.records.receipt import Receipt
from harness.reports import terminal
from harness.reports.account import Account
from harness.reports.paired import change_line
from harness.reports.wording import agent
from harness.text import MARK, one_line, plain

_OUTCOMES = {"failed": "failure", "crashed": "error", "skipped": "skipped", "inconclusive": "skipped", "off": "skipped"}
_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render(accounts: Sequence[Account]) -> str:
    seconds = sum(run.seconds for account in accounts for run in account.runs)
    root = Element("testsuites", name="harness", time=f"{seconds:.3f}")
    for account in accounts:
        for cell in account.cells:
            about_sweep = account.about_sweep if cell is account.cells[0] else ()
            told = [terminal.table([Account(account.name, [cell], about_sweep=about_sweep)], verbose=True)]
            told += [f"  {change_line(row.change)}" for row in cell.rows if row.change]
            for number, run in enumerate(cell.runs, 1):
                name = f"{cell.name} #{number}" if len(cell.runs) > 1 else cell.name  # CI merges equal names
                root.append(_suite(run, name, "\n".join(told) if number == 1 else ""))
    _count(root)
    del root.attrib["skipped"]  # which Jenkins' schema allows only on a suite
    for element in root.iter():
        element.text = element.text and _legal(element.text)
        element.attrib = {key: _legal(text) for key, text in element.attrib.items()}
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n<!-- {MARK} -->\n{tostring(root, encoding="unicode")}\n'


def _suite(run: Receipt, name: str, output: str) -> Element:
    """The first run of a cell has the `output`, which is the account of them all."""
    own, seconds = Account.of_run(run), f"{run.seconds:.3f}"
    suite = Element("testsuite", {"timestamp": run.started} if run.started else {}, name=name, time=seconds)
    properties = SubElement(suite, "properties")
    facts = {"run": run.id, "status": run.status, "agent": agent(run), "reservations": own.reservations}
    for key in filter(facts.get, facts):
        SubElement(properties, "property", name=key, value=facts[key])
    result = SubElement(suite, "testcase", classname=name, name="result", time=seconds)
    if run.status != "passed":
        causes = list(map(str, own.concerning)) or [run.status]
        tag = "error" if run.status == "error" else "failure"
        SubElement(result, tag, type=run.status, message=one_line(causes[0], 200)).text = "\n".join(causes)
    SubElement(result, "system-out").text = output
    for check, state in run.checks.items():
        case = SubElement(suite, "testcase", classname=name, name=f"check {check}")
        if state in _OUTCOMES:
            errors = (str(found) for found in run.current if (found.check, found.severity) == (check, "error"))
            causes = list(errors) if state in ("failed", "crashed") else []
            message = one_line(": ".join(filter(None, [state, run.reasons.get(check) or "".join(causes)])), 200)
            SubElement(case, _OUTCOMES[state], message=message).text = "\n".join(causes)
    _count(suite)
    return suite


def _count(element: Element) -> None:
    for name, tag in _COUNTS.items():
        element.set(name, str(len(list(element.iter(tag)))))


def _legal(text: str) -> str:
    """XML has no way to write some characters, and ElementTree writes them regardless."""
    return re.sub("[\ufffe\uffff]", "", plain(text))
