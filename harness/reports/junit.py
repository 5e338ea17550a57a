"""Results as JUnit XML: a suite for each run, with a case for its result and one for each check."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from harness.records.receipt import Receipt
from harness.reports import repeats
from harness.reports.paired import describe_baseline
from harness.reports.terminal import row_line
from harness.reports.view import CellView, ExperimentView
from harness.reports.wording import agent
from harness.text import MARK, one_line, plain

_OUTCOMES = {"failed": "failure", "crashed": "error", "skipped": "skipped", "inconclusive": "skipped", "off": "skipped"}
_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render(views: Sequence[ExperimentView]) -> str:
    seconds = sum(run.seconds for view in views for run in view.runs)
    root = Element("testsuites", name="harness", time=f"{seconds:.3f}")
    for cell in (cell for view in views for cell in view.cells):
        for number, run in enumerate(cell.runs, 1):
            name = f"{cell.name} #{number}" if len(cell.runs) > 1 else cell.name  # CI merges equal names
            root.append(_suite(run, name, cell))
    _count(root)
    del root.attrib["skipped"]  # which Jenkins' schema allows only on a suite
    for element in root.iter():
        element.text = element.text and _legal(element.text)
        element.attrib = {key: _legal(text) for key, text in element.attrib.items()}
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n<!-- {MARK} -->\n{tostring(root, encoding="unicode")}\n'


def _suite(run: Receipt, name: str, cell: CellView) -> Element:
    own = ExperimentView(name, [cell]) if len(cell.runs) == 1 else ExperimentView.of_run(run)
    seconds = f"{run.seconds:.3f}"
    suite = Element("testsuite", {"timestamp": run.started} if run.started else {}, name=name, time=seconds)
    properties = SubElement(suite, "properties")
    facts = {"run": run.id, "status": run.status, "agent": agent(run), "reservations": own.reservations}
    for key in filter(facts.get, facts):
        SubElement(properties, "property", name=key, value=facts[key])
    result = SubElement(suite, "testcase", classname=name, name="result", time=seconds)
    if run.status != "passed":
        causes = [notice.whole for _, notice in own.notices if notice.level != "note"] or [run.status]
        tag = "error" if run.status == "error" else "failure"
        SubElement(result, tag, type=run.status, message=one_line(causes[0], 200)).text = "\n".join(causes)
    output = [*map(row_line, own.cells[0].rows), *(notice.whole for _, notice in own.notices)]
    SubElement(result, "system-out").text = "\n".join(output + (_of_all_runs(cell) if run is cell.runs[0] else []))
    for check, state in run.checks.items():
        case = SubElement(suite, "testcase", classname=name, name=f"check {check}")
        if state in _OUTCOMES:
            errors = (str(found) for found in run.current if (found.check, found.severity) == (check, "error"))
            causes = list(errors) if state in ("failed", "crashed") else []
            message = one_line(": ".join(filter(None, [state, run.reasons.get(check) or "".join(causes)])), 200)
            SubElement(case, _OUTCOMES[state], message=message).text = "\n".join(causes)
    _count(suite)
    return suite


def _of_all_runs(cell: CellView) -> list[str]:
    lines = [cell.headline, repeats.describe(cell.runs)] if len(cell.runs) > 1 else []
    return lines + ([describe_baseline(cell.baseline)] if cell.baseline else [])


def _count(element: Element) -> None:
    for name, tag in _COUNTS.items():
        element.set(name, str(len(list(element.iter(tag)))))


def _legal(text: str) -> str:
    """XML has no way to write some characters, and ElementTree writes them regardless."""
    return re.sub("[\ufffe\uffff]", "", plain(text))
