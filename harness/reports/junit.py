"""Receipts as JUnit XML: a suite for each run, with a case for its result and one for each check."""

import re
from collections import Counter
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from harness.records.receipt import Receipt
from harness.reports.terminal import value
from harness.reports.wording import agent, bounds, verdict
from harness.text import MARK, one_line, plain

_OUTCOMES = {"failed": "failure", "crashed": "error", "skipped": "skipped", "inconclusive": "skipped", "off": "skipped"}
_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render(receipts: Sequence[Receipt]) -> str:
    root = Element("testsuites", name="harness", time=f"{sum(receipt.seconds for receipt in receipts):.3f}")
    runs, seen = Counter(receipt.experiment for receipt in receipts), Counter[str]()
    for receipt in receipts:
        name = receipt.experiment
        seen[name] += 1
        root.append(_suite(receipt, f"{name} #{seen[name]}" if runs[name] > 1 else name))  # CI merges equal names
    _count(root)
    for element in root.iter():
        element.text = element.text and _legal(element.text)
        element.attrib = {key: _legal(text) for key, text in element.attrib.items()}
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n<!-- {MARK} -->\n{tostring(root, encoding="unicode")}\n'


def _suite(receipt: Receipt, name: str) -> Element:
    seconds = f"{receipt.seconds:.3f}"
    suite = Element("testsuite", {"timestamp": receipt.started} if receipt.started else {}, name=name, time=seconds)
    properties = SubElement(suite, "properties")
    for key, text in {"run": receipt.id, "status": receipt.status, "agent": agent(receipt)}.items():
        SubElement(properties, "property", name=key, value=text)
    result = SubElement(suite, "testcase", classname=name, name="result", time=seconds)
    if receipt.status != "passed":
        causes = verdict(receipt) + ([] if receipt.checked else _findings(receipt, "error"))
        message = one_line(": ".join([receipt.status, *causes[:1]]), 200)
        tag = "error" if receipt.status == "error" else "failure"
        SubElement(result, tag, type=receipt.status, message=message).text = "\n".join(causes)
    SubElement(result, "system-out").text = "\n".join(_output(receipt))
    for check, state in receipt.checks.items():
        case = SubElement(suite, "testcase", classname=name, name=f"check {check}")
        if state in _OUTCOMES:
            causes = _findings(receipt, "error", check) if state in ("failed", "crashed") else []
            message = one_line(": ".join(filter(None, [state, receipt.reasons.get(check) or "".join(causes)])), 200)
            SubElement(case, _OUTCOMES[state], message=message).text = "\n".join(causes)
    _count(suite)
    return suite


def _findings(receipt: Receipt, severity: str, check: str | None = None) -> list[str]:
    return [str(f) for f in receipt.current if f.severity == severity and check in (None, f.check)]


def _output(receipt: Receipt) -> list[str]:
    unchecked = "" if receipt.checked else "(did not pass the checks)"
    lines = [
        " ".join(filter(None, [name, value(m), f"n={m.n}", bounds(m), unchecked or ", ".join(m.evidence)]))
        for name, m in receipt.metrics.items()
    ]
    return lines + _findings(receipt, "warning") + (receipt.comparison.warnings if receipt.comparison else [])


def _count(element: Element) -> None:
    for name, tag in _COUNTS.items():
        element.set(name, str(len(list(element.iter(tag)))))


def _legal(text: str) -> str:
    """XML has no way to write some characters, and ElementTree writes them regardless."""
    return re.sub("[\ufffe\uffff]", "", plain(text))
