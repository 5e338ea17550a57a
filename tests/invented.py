"""Invented receipts, for the tests of what reads them."""

from harness.records.receipt import Finding, Metric, Receipt, Step


def receipt(status="passed", value=0.8, **fields):
    usual = {
        "id": "run-1",
        "experiment": "trial",
        "attempts": 1,
        "command": "python evaluate.py",
        "metrics": {"accuracy": Metric(value=value, n=120, evidence=["printed"], interval=(0.72, 0.86))},
        "checks": {"command": "passed", "split": "passed" if status in ("passed", "differs") else "failed"},
    }
    return Receipt(status=status, **usual | fields)


def finding(check="split", message="80 rows, not 120", severity="error", attempt=1, **fields):
    return Finding(check=check, severity=severity, attempt=attempt, message=message, **fields)


def step(number, tool="submit", subject="python evaluate.py", ok=True, **fields):
    return Step(number=number, tool=tool, subject=subject, ok=ok, **fields)
