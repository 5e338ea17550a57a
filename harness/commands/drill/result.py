"""What a drill found."""

from typing import Literal

from pydantic import BaseModel

from harness.records.receipt import Finding


class FaultResult(BaseModel):
    fault: str
    outcome: Literal["caught", "missed", "not planted", "error"]
    planted: str = ""  # what exactly was done
    checks: list[str] = []  # those that failed the run
    warned: list[str] = []  # for a miss, those that warned of it
    message: str = ""  # the first finding; or why it was not planted, or not judged
    help: list[str] = []  # for a miss, what to declare


class Drill(BaseModel):
    experiment: str
    command: str = ""
    error: str = ""  # why no fault was planted
    findings: list[Finding] = []  # of an honest run that failed
    faults: list[FaultResult] = []
    unverified: list[str] = []  # metrics that are only printed


def exit_code(drills: list[Drill]) -> int:
    outcomes = {result.outcome for drill in drills for result in drill.faults}
    return 2 if "error" in outcomes or any(drill.error for drill in drills) else int("missed" in outcomes)
