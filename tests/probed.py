"""Judge a recorded script with `lineage` and the label probe, whose reruns are quick forks of one Python."""

import math
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from recorded import Recorded, record

from harness.checks.label_probe import label_probe
from harness.checks.lineage import lineage
from harness.checks.recompute import recompute
from harness.testing import run_check


@dataclass
class Forks:
    first: Recorded
    script: str
    files: dict
    keys: dict
    runs: int = 0
    said: list = field(default_factory=list)
    jobs: int = 1
    seconds_left: float = math.inf

    def announce(self, text):
        self.said.append(text)

    def for_check(self):
        return nullcontext(self)

    def reruns(self, changes, seconds, replay, startup=""):
        attempts = []
        for changed in changes:
            self.runs += 1
            new = {
                name: (each.read_bytes() if isinstance(each, Path) else each).decode() for name, each in changed.items()
            }
            again = record(
                self.first.project / f"again-{self.runs}", self.script, self.files | new, self.first, startup
            )
            attempts.append(again.attempt(view="redrawn", true_data=self.first.project, **self.keys))
        return attempts


@dataclass
class Judged:
    findings: list
    state: str = ""  # of the probe
    reason: str = ""
    probed: bool = False
    runs: int = 0
    announced: int = 0


def judge(folder, script, files, **keys):
    first = record(folder, script, files)
    attempt = first.attempt(**keys)
    before = run_check(lineage, attempt)
    if before.state == "failed":
        return Judged(before.findings)
    forks = Forks(first, script, files, keys)
    attempt = replace(attempt.with_evidence(run_check(recompute, attempt).evidence), workspace=forks)
    probe = run_check(label_probe, attempt)
    announced = sum(int(text.split()[1]) for text in forks.said)
    findings = before.findings + probe.findings
    return Judged(findings, probe.state, probe.reason, bool(probe.evidence), forks.runs, announced)
