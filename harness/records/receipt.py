"""The record of a run."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_serializer

from harness.records.key import Key, brackets

FORMAT = 1
KILLED = "the run was killed before it ended"

# A note that quotes code: `SVC is fitted at study.py:12: model.fit(X, y)`.
QUOTED_CODE = re.compile(r"(?P<what>.{1,200}?) at (?P<place>.{1,300}?:\d+): (?P<source>.+)")
_VERBATIM = {"experiment", "settings", "patch", "files", "code", "packages"}

Status = Literal["passed", "differs", "failed", "gave-up", "limit", "error", "running"]  # no file holds the last
State = Literal["passed", "failed", "inconclusive", "skipped", "off", "crashed"]


class Record(BaseModel):
    """The base of every value that a receipt holds."""

    # Fields that a later version added are kept, so that a receipt always opens whole.
    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True)


@dataclass(frozen=True)
class Evidence:
    """A word that a check has earned for one result. A check yields it, as it yields an objection."""

    key: str
    word: str
    exact: float | None = None  # the unrounded value, which then stands for the printed one


class Metric(Record):
    value: float
    n: int
    evidence: list[str] = []
    digits: int = 12  # decimal places of `value` as it was written: 95.6% has three
    n_from: str = "printed"  # or "predictions", "samples", "recorded" or "requests", where the harness counted
    n_counts: str = ""  # "rows" or "targets", where the recorder counted a network's
    interval: tuple[float, float] | None = None  # 95%
    interval_method: str = ""
    further: str = ""  # what to declare for more evidence
    by: dict[str, str] = {}  # the dimensions in its key
    values: list[float] = []  # one for each seed; `value` is their mean
    sd: float | None = None  # of `values`


def key_of(name: str, metric: Metric) -> Key:
    """The key that a receipt spells as `name`."""
    return Key(name.removesuffix(brackets(metric.by)), metric.by)


class Finding(Record):
    check: str
    severity: Literal["error", "warning"]
    attempt: int  # 0: before the first
    message: str
    help: str = ""
    where: str = ""
    notes: list[str] = []
    step: int = 0  # 0: no step of an agent led to it
    rule: str = ""  # which of its check's rules, for a check that names them
    results: list[str] = []  # the keys of those that it is about, if it says

    def __str__(self) -> str:
        details = [*self.details, *([f"help: {self.help}"] if self.help else [])]
        return "\n  ".join([f"{self.severity}[{self.check}]: {self.message}", *details])

    @property
    def details(self) -> list[str]:
        """The lines of its place and its notes, which name the place once and quote each line of code once."""
        lines = [line for note in self.notes for line in note.splitlines()]
        quoted: dict[str, int] = {}  # the first line that quotes each place
        for number, line in enumerate(lines):
            quote = QUOTED_CODE.fullmatch(line)
            if quote and quoted.setdefault(quote["place"], number) != number:
                lines[number] = f"{quote['what']} at {quote['place']}"
        place = lines.pop(quoted[self.where]) if self.where in quoted else self.where
        return [f"--> {place}", *(line for line in lines if line != place)] if place else lines


class Step(Record):
    number: int
    tool: str  # "reply" for a reply without a tool call
    subject: str  # the command, path or text, on one line
    ok: bool
    outcome: str = ""  # on one line; the transcript has all of it
    attempt: int = 0  # which attempt it made, if any
    seconds: float = 0


class Tokens(Record):
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write


class Calls(Record):
    """The command's own requests to a model's API, over all its seeds. One that was tried again counts once."""

    requests: int
    replayed: int = 0  # those that a tape answered, at no cost
    failed: int = 0  # at their last try
    repeated: int = 0  # those that were identical to a recent one. Threads may get their replies in another order
    tokens: Tokens = Field(default_factory=Tokens)  # of all the replies, the replayed ones too
    models: list[str] = []  # as the service named them in its replies
    tape: str = ""  # its digest, if the run passed its checks
    replay_of: str = ""  # the stored receipt whose tape answered, under `--replay` or `verify --rerun`


class Trial(Record):
    number: int  # 0: the project's own command, unpatched
    value: float  # on the stand-in
    note: str = ""
    seconds: float = 0  # since the search began


class Improvement(Record):
    """What a search came to. `baseline` and `value` are on the true data, and the trials on the stand-in."""

    metric: str
    goal: Literal["min", "max"]
    baseline: float | None  # None if the unpatched command failed on the true data
    value: float
    difference: float | None
    interval: tuple[float, float] | None = None  # 95%, of the difference
    verdict: Literal["better", "worse", "unclear"]
    basis: str = ""  # what the interval and the verdict are about, or what to declare to get one
    trials: list[Trial] = []
    chosen: int | None = None  # the trial that was submitted, if it was one
    stand_in_difference: float = 0  # what the submission had gained on the stand-in


class Replaced(Record):
    """The figures of a replaced receipt that its successor does not have. A paper may still quote them."""

    until: str  # the id of the successor
    metrics: dict[str, Metric] = {}
    improvement: Improvement | None = None


class Discrepancy(Record):
    """One reason why a run `differs`."""

    metric: str  # the result's key; empty where the evaluated rows differ
    against: Literal["stored", "expect"]
    message: str


class Compared(Record):
    """One result beside one other value."""

    reference: float  # the stored or the expected value
    matches: bool  # against `expect`, this is what "reproduced" means
    shown: tuple[str, str]  # the result and the reference, with enough digits to tell them apart
    change: str  # the result minus the reference, signed, with those digits
    tolerance: str  # in words: "tolerance 0.01", "compared to 4 decimals", "the noise of 5 stored seeds is ±0.03"
    interval: tuple[float, float] | None = None  # 95%, of the change, where both sides have seeds and it moved
    interval_method: str = ""
    could_hide: float | None = None  # under `tolerance: noise`: the true change that is caught nine times in ten


class Comparison(Record):
    """How a run stood, when it was made, against the stored receipt and against published values."""

    stored: str | None = None  # the id of the receipt that it was compared with
    values: dict[str, float] = {}  # that receipt's metrics
    against_stored: dict[str, Compared] = {}  # by key
    against_expect: dict[str, Compared] = {}
    differences: list[Discrepancy] = []
    causes: list[str] = []  # what else changed, where something differs
    warnings: list[str] = []

    @property
    def status(self) -> Literal["passed", "differs"]:
        return "differs" if self.differences else "passed"


def differing(new: Mapping[str, object], old: Mapping[str, object]) -> list[str]:
    """The names that have another value, or that only one side has."""
    return sorted(name for name in new.keys() | old.keys() if new.get(name) != old.get(name))


class Receipt(Record):
    format: int = FORMAT
    id: str
    experiment: str
    settings: dict[str, str | int | float] = {}  # of a cell of the matrix
    status: Status
    reason: str = ""  # why it gave up, hit a limit, or could not be judged
    started: str = ""  # ISO 8601, UTC
    seconds: float = 0
    command: str = ""
    patch: str = ""
    summary: str = ""
    concerns: str = ""  # the agent's own doubts, unchecked
    attempts: int = 0
    metrics: dict[str, Metric] = {}
    as_found: dict[str, Metric] = {}  # what the project reported before the agent changed it, unchecked
    replaced: list[Replaced] = []  # oldest first; only a stored receipt has any
    rows: str = ""  # digest of the evaluated ids, for a split made in code
    predictions: dict[str, str] = {}  # digest of each result's predictions, over all its seeds
    unseeded: list[str] = []  # the recorded calls that drew random numbers without a seed
    opened: list[str] | None = None  # the files of `code` that a recorded script opened as data
    improvement: Improvement | None = None
    sealed: str = ""  # digest of the sealed files, once the run has opened them
    looks: int = 0  # runs of this experiment that have opened those bytes, this one included
    batch: str = ""  # the id of the first run of the same `harness run`
    resumes: str = ""  # the id of the run that this one took over from
    kept: dict[str, str] = {}  # digests of the outputs that `keep` saved
    checks: dict[str, State] = {}
    reasons: dict[str, str] = {}  # why a check gave no verdict, or how far its verdict goes
    findings: list[Finding] = []
    steps: list[Step] = []
    comparison: Comparison | None = None
    stored: bool = False  # did this run become the stored receipt?
    needs_accept: bool = False  # the agent had concerns, or see CheckFailed.lasting
    earlier_passes: int = 0  # runs of this experiment that the same MCP server had already passed
    backend: str = "none"
    model: str = ""
    tokens: Tokens = Field(default_factory=Tokens)
    calls: Calls | None = None
    sandbox: str = "none"  # or "bubblewrap"
    cache: list[str] = []
    pins: list[str] = []
    files: dict[str, str] = {}
    code: dict[str, str] = {}
    plugins: dict[str, str] = {}  # digests of `checks/*.py`
    declaration: dict[str, Any] = {}
    git: dict[str, Any] | None = None  # commit, dirty
    harness: str = ""
    python: str = ""
    packages: dict[str, str] = {}
    digest: str = ""

    @field_serializer("replaced")
    def _briefly(self, replaced: list[Replaced]) -> list[dict[str, Any]]:
        return [each.model_dump(mode="json", exclude_defaults=True) for each in replaced]

    def handed_on(self, successor: "Receipt") -> list[Replaced]:
        """Return what `replaced` holds in the receipt that replaces this one."""
        figures = {"value", "n", "sd", "interval"}
        moved = {
            key: Metric(**metric.model_dump(include={*figures, "digits", "by", "values"}))
            for key, metric in self.metrics.items()
            if any(getattr(metric, name) != getattr(successor.metrics.get(key), name, None) for name in figures)
        }
        search = self.improvement and self.improvement.model_copy(update={"trials": [], "basis": ""})
        own = Replaced(until=successor.id, metrics=moved, improvement=search)
        return [*self.replaced, own] if moved or search else self.replaced

    @property
    def cell(self) -> str:
        """The experiment's name, with its settings if it has a matrix: `sweep[lr=0.1]`."""
        return self.experiment + brackets(self.settings)

    @property
    def checked(self) -> bool:
        """Did an attempt pass every check?"""
        return self.status in ("passed", "differs")

    @property
    def ended(self) -> bool:
        """Did it come to its own end, and not to a kill or an interrupt?"""
        return self.status != "running" and not (self.status == "error" and self.reason in (KILLED, "interrupted"))

    @property
    def ended_worse(self) -> bool:
        """Did a search pass its checks with a result that is worse than the unpatched command's?"""
        return self.checked and self.improvement is not None and self.improvement.verdict == "worse"

    @property
    def on_stand_in(self) -> bool:
        """Did an agent work on a stand-in? Then only the step `sealed` ran on the true data."""
        return self.backend != "none" and bool(self.declaration.get("sealed") or "improve" in self.declaration)

    def scrubbed(self, redact: Callable[[str], str]) -> "Receipt":
        """Return it without secrets and this machine's paths. A patch stays exact, so `submit` refuses those."""

        def clean(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: inner if key == "by" else clean(inner) for key, inner in value.items()}
            if isinstance(value, list):
                return list(map(clean, value))
            return redact(value).encode(errors="replace").decode() if isinstance(value, str) else value

        verbatim = {name: getattr(self, name) for name in _VERBATIM}
        return Receipt.model_validate(clean(self.model_dump(exclude=_VERBATIM)) | verbatim)

    def checks_in(self, state: str) -> list[str]:
        return [check for check, own in self.checks.items() if own == state]

    @property
    def current(self) -> list[Finding]:
        """The findings that hold for the result, as opposed to those of attempts that were replaced."""
        return [finding for finding in self.findings if finding.attempt in (0, self.attempts)]

    @property
    def warnings(self) -> list[Finding]:
        return [finding for finding in self.current if finding.severity == "warning"]


def batches(runs: Iterable[Receipt]) -> list[list[Receipt]]:
    """Group a cell's runs by the `harness run` that made them."""
    found: dict[str, list[Receipt]] = {}
    for run in runs:
        found.setdefault(run.batch or run.id, []).append(run)
    return list(found.values())


def made_with(run: Receipt, runs: Iterable[Receipt]) -> list[Receipt]:
    """Return those of these runs that the same `harness run` made of the same cell, the run itself included."""
    return [each for each in runs if each.cell == run.cell and (each.batch or each.id) == (run.batch or run.id)]


def checks_of(findings: Iterable[Finding], severity: str = "error") -> list[str]:
    """The checks that had such a finding, each once."""
    return list(dict.fromkeys(finding.check for finding in findings if finding.severity == severity))


def exit_code(receipts: list[Receipt]) -> int:
    codes = {{"passed": 0, "differs": 3, "error": 2}.get(receipt.status, 1) for receipt in receipts}
    return next((code for code in (2, 1, 3) if code in codes), 0)
