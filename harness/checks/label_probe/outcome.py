"""Probes each part of an attempt, and makes one outcome of their verdicts."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator
from typing import TYPE_CHECKING

from harness.checks.label_probe.command import ALLOW_NETWORK, Budget, Command
from harness.checks.label_probe.decision import LEVEL, Probe, first_runs, most_runs
from harness.checks.label_probe.dropped import rows_by_label
from harness.checks.label_probe.plan import Plan, Subject, make_plans
from harness.checks.label_probe.verdict import PartVerdict, point_at
from harness.errors import CheckFailed, Inconclusive, Objection, Skipped
from harness.recorder.snapshots import lines_with_other_values
from harness.records.receipt import Evidence
from harness.text import some

if TYPE_CHECKING:
    from harness.results.attempt import Attempt


def probe(attempt: Attempt, seconds: float) -> Generator[Objection | Evidence, None, str]:
    budget = Budget(attempt, seconds)
    try:
        plans, left_out = make_plans(attempt)
    except Inconclusive:  # the scored rows were not traced, which the test of dropped rows does not need
        yield from rows_by_label(attempt, budget, [], lost_rows=False)
        raise
    verdicts = dict(_verdicts(attempt, plans, budget))
    findings = (finding for verdict in verdicts.values() for finding in verdict.findings)
    yield from {(finding.message, finding.where): finding for finding in findings}.values()
    if any(verdict.failed for verdict in verdicts.values()):
        return ""
    of_dropped_rows = list(rows_by_label(attempt, budget, plans, any(each.lost_rows for each in verdicts.values())))
    yield from of_dropped_rows
    if any(isinstance(finding, CheckFailed) for finding in of_dropped_rows):
        return ""
    for subject, verdict in verdicts.items():
        yield from (Evidence(key, "probed") for key in verdict.followed if subject.could_earn(key))
    if doubts := {subject: verdict.doubts for subject, verdict in verdicts.items() if verdict.doubts}:
        reasons = {subject: [doubt.reason for doubt in doubts.get(subject, [])] for subject in verdicts}
        first = next(iter(doubts.values()))[0]
        raise Inconclusive(_together(reasons), help=first.help, declare=first.declare)
    if undecided := next((why for why in left_out if isinstance(why, Inconclusive)), None):
        raise undecided
    if not any(verdict.followed or verdict.notes or subject.makes_predictions for subject, verdict in verdicts.items()):
        raise Inconclusive("no value moved with the labels, and the command made no predictions that could be watched")
    limits = {subject: [*verdict.notes, *_limits(subject, verdict)] for subject, verdict in verdicts.items()}
    return "; ".join(filter(None, [_together(limits), *(why.reason for why in left_out[:3])]))


def _verdicts(attempt: Attempt, plans: list[Plan], budget: Budget) -> Iterator[tuple[Subject, PartVerdict]]:
    split = attempt.data.split
    plans = [plan for plan in plans if len(plan.draws.classes) > 1]
    if not plans:
        raise Skipped(f"the {split} split has only one label, so there is no other to draw")
    brief = not any(plan.could_earn for plan in plans)
    most = {plan: most_runs(plan.design, plan.has_predictions, brief, plan.is_recorded) for plan in plans}
    in_all = max(most.values()) if brief else sum(most.values())
    budget.announce(min(in_all, sum(first_runs(p.design, p.has_predictions, p.is_recorded) for p in plans)))
    # Each noisy model is another chance of a false alarm, so together they get the chance of one.
    level = LEVEL / max(1, sum(subject.scored is not None for plan in plans for subject in plan.subjects))
    for plan in plans:
        command = Command(plan, budget, min(most[plan], in_all - budget.runs_made))
        for subject in plan.subjects:
            verdict = Probe(command.part(subject), subject.scorers, split, brief, level).decide()
            _allow_for_lookalikes(plan, verdict)
            _allow_for_no_network(command, subject, verdict)
            verdict.doubts += filter(None, [subject.untraced])
            verdict.lost_rows = command.lost_rows
            for finding in verdict.findings:
                _locate(plan, subject, verdict, finding)
            yield subject, verdict


def _allow_for_no_network(command: Command, subject: Subject, verdict: PartVerdict) -> None:
    """Nothing is put down to the labels unless the command gives its result again without the network."""
    experiment = command.attempt.experiment
    if experiment.probe_has_network or not experiment.network or verdict.followed_lines is not None:
        return
    if not (verdict.findings or (verdict.doubts and command.cache.made and command.budget.left > command.budget.each)):
        return
    true, control = command.true[subject], command.control(subject, 0)
    if isinstance(control, Inconclusive) and subject.is_recorded and not command.crashed:
        verdict.findings.clear()
        verdict.doubts = [Inconclusive(f"in a rerun under the true labels, {control.reason}", help=control.help)]
        return
    if isinstance(control, Inconclusive):
        reason = f"its runs have no network, and under the true labels too {control.reason}"
    elif control.repeats(true) or not control.repeats(command.control(subject, 1)):
        return
    else:
        reason = "its runs have no network, and under the true labels the command then gives another result"
    verdict.findings.clear()
    verdict.followed.clear()
    verdict.doubts = [Inconclusive(reason, help="let it run without the network", declare=ALLOW_NETWORK)]


def _allow_for_lookalikes(plan: Plan, verdict: PartVerdict) -> None:
    """A value is not refused for standing still if it may be scored against a column that was not redrawn."""
    if verdict.failed and not verdict.predictions_leak and not plan.draws.labelled.free_text:
        data = plan.attempt.data
        if column := next((name for name in data.lookalikes(plan.rows) if name not in plan.twins), None):
            verdict.findings.clear()
            verdict.doubts.append(
                Inconclusive(
                    f"the score did not follow the labels, but it may read `{column}`, which says the same here",
                    help=f"score against `{data.spec.label}`",
                    declare=f"or declare `{column}` as `data.label`",
                )
            )


def _locate(plan: Plan, subject: Subject, verdict: PartVerdict, finding: Objection) -> None:
    """Adds what the finding's reader needs to find the cause: the results, the twin columns and a recorded line."""
    attempt = plan.attempt
    runs = verdict.followed_lines
    label = attempt.data.spec.label or ""
    found = lines_with_other_values(runs[0].snapshots, runs[1].snapshots, label) if runs else {}
    if subject.part.rows.by and not (finding.where or found):  # a finding about one value names its key itself
        finding.message += f", for {some(subject.results, 3)}"
    if plan.twins:
        columns = some(f"`{column}`" for column in plan.twins)
        finding.notes.append(f"the label is also spelled in {columns}, which was redrawn with it and is no feature")
    trace, nodes = attempt.results.trace, [result.node for result in subject.results.values() if result.node]
    if found:
        point_at(finding, found)
    elif trace and nodes:
        from harness.checks.lineage.faults import likeliest_cause

        finding.where, notes = likeliest_cause(trace, nodes[0])
        finding.notes += notes


def _limits(subject: Subject, verdict: PartVerdict) -> Iterator[str]:
    """What a pass did not show."""
    only = "this shows only that the score reads the labels"
    if verdict.notes and not verdict.followed:  # the design's own note says it
        return
    if subject.scored is None:
        yield f"without `predictions`, {only}, and not whether the model does"
    elif not subject.makes_predictions:
        yield f"the command did not make the predictions, so {only}"
    elif not subject.scorers:
        yield "the predictions do not follow the labels; no metric is known to depend on them"
    else:
        if unconfirmed := [key for key in verdict.followed if not subject.could_earn(key)]:
            yield f"of {some(unconfirmed)}, which the predictions do not confirm, {only}"
        if unmoved := [key for key in subject.scorers if key not in verdict.followed]:
            yield f"the predictions do not follow the labels, but {some(unmoved)} was not seen to depend on them"


def _together(texts: dict[Subject, list[str]]) -> str:
    """Each text once. One that is not true of every part says which results it is about."""

    def about(text: str) -> Iterable[str]:
        subjects = [subject for subject in texts if text in texts[subject]]
        keys = [key for subject in subjects for key in subject.results]
        return [] if len(subjects) == len(texts) or any(key in text for key in keys) else keys

    distinct = dict.fromkeys(text for each in texts.values() for text in each)
    return "; ".join(f"{some(keys, 3)}: {text}" if (keys := about(text)) else text for text in list(distinct)[:5])
