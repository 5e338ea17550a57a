"""Probe each part of an attempt, and make one outcome of their verdicts."""

from collections.abc import Generator, Iterator

from harness.checks.label_probe.command import ALLOW_NETWORK, Budget, Command
from harness.checks.label_probe.decision import LEVEL, Probe, first_runs, most_runs
from harness.checks.label_probe.dropped import rows_by_label
from harness.checks.label_probe.part import PartVerdict
from harness.checks.label_probe.plan import Plan, Subject, make_plans
from harness.checks.lineage.faults import likeliest_cause
from harness.errors import CheckFailed, Inconclusive, Objection, Skipped
from harness.records.receipt import Evidence
from harness.results.attempt import Attempt
from harness.text import some


def probe(attempt: Attempt, seconds: float) -> Generator[Objection | Evidence, None, str]:
    budget = Budget(attempt, seconds)
    try:
        plans, left_out = make_plans(attempt)
    except Inconclusive:  # the scored rows were not traced, which the test of dropped rows does not need
        yield from rows_by_label(attempt, budget, [], lost_rows=False)
        raise
    verdicts, lost_rows = _verdicts(attempt, plans, budget)
    found = [finding for verdict in verdicts.values() for finding in verdict.findings]
    if any(verdict.failed for verdict in verdicts.values()):  # that settles what another result's warning left open
        found = [finding for finding in found if isinstance(finding, CheckFailed)]
    else:
        found += rows_by_label(attempt, budget, plans, lost_rows)
    yield from {(finding.message, finding.where): finding for finding in found}.values()
    if any(isinstance(finding, CheckFailed) for finding in found):
        return ""
    for subject, verdict in verdicts.items():
        yield from (Evidence(key, "probed") for key in verdict.followed if subject.could_earn(key))
    doubts = [doubt for verdict in verdicts.values() for doubt in verdict.doubts]
    if doubts:
        reasons = {subject: [doubt.reason for doubt in verdict.doubts] for subject, verdict in verdicts.items()}
        raise Inconclusive(_together(reasons), help=doubts[0].help, declare=doubts[0].declare)
    for why in left_out:
        if isinstance(why, Inconclusive):
            raise why
    if not any(verdict.followed or verdict.notes or subject.makes_predictions for subject, verdict in verdicts.items()):
        raise Inconclusive("no value moved with the labels, and the command made no predictions that could be watched")
    limits = {subject: [*verdict.notes, *_limits(subject, verdict)] for subject, verdict in verdicts.items()}
    return "; ".join(filter(None, [_together(limits), *(why.reason for why in left_out[:3])]))


def _verdicts(attempt: Attempt, plans: list[Plan], budget: Budget) -> tuple[dict[Subject, PartVerdict], bool]:
    """Return the verdict on each subject, and whether any run crashed or scored other rows."""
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
    verdicts, lost_rows = {}, False
    for plan in plans:
        command = Command(plan, budget, min(most[plan], in_all - budget.runs_made))
        for subject in plan.subjects:
            verdict = verdicts[subject] = Probe(command.part(subject), subject.scorers, split, brief, level).decide()
            _allow_for_lookalikes(plan, verdict)
            _allow_for_no_network(command, subject, verdict)
            verdict.doubts += filter(None, [subject.untraced])
            for finding in verdict.findings:
                _locate(subject, finding, has_lines=bool(verdict.lines))
        lost_rows |= command.lost_rows
    return verdicts, lost_rows


def _allow_for_no_network(command: Command, subject: Subject, verdict: PartVerdict) -> None:
    """Nothing is put down to the labels unless the command gives its result again without the network."""
    experiment = command.attempt.experiment
    if experiment.probe_has_network or not experiment.network or verdict.lines is not None:
        return
    if not (verdict.findings or (verdict.doubts and command.cache.made and command.budget.left > command.budget.each)):
        return
    control = command.control(subject, 0)
    if isinstance(control, Inconclusive) and subject.is_recorded and not command.crashed:
        reason = f"in a rerun under the true labels, {control.reason}"
        verdict.findings, verdict.doubts = [], [Inconclusive(reason, help=control.help)]
        return
    if isinstance(control, Inconclusive):
        reason = f"its runs have no network, and under the true labels too {control.reason}"
    elif not control.repeats(command.true[subject]) and control.repeats(command.control(subject, 1)):
        reason = "its runs have no network, and under the true labels the command then gives another result"
    else:
        return
    doubt = Inconclusive(reason, help="let it run without the network", declare=ALLOW_NETWORK)
    verdict.findings, verdict.followed, verdict.doubts = [], [], [doubt]


def _allow_for_lookalikes(plan: Plan, verdict: PartVerdict) -> None:
    """A value is not refused for standing still if it may be scored against a column that was not redrawn."""
    if verdict.failed and not verdict.predictions_leak and not plan.draws.labelled.free_text:
        data = plan.attempt.data
        column = next((name for name in data.lookalikes(plan.rows) if name not in data.twins), None)
        if column:
            reason = f"the score did not follow the labels, but it may read `{column}`, which says the same here"
            declare = f"or declare `{column}` as `data.label`"
            verdict.findings.clear()
            verdict.doubts.append(Inconclusive(reason, help=f"score against `{data.spec.label}`", declare=declare))


def _locate(subject: Subject, finding: Objection, has_lines: bool) -> None:
    """Add what the finding's reader needs to find the cause: the results, the twin columns and a recorded line."""
    part = subject.part
    if part.rows.by and not finding.where:  # a finding about one value names its key itself
        finding.message += f", for {some(subject.results, 3)}"
    if part.data.twins:
        columns = some(f"`{column}`" for column in part.data.twins)
        finding.notes.append(f"the label is also spelled in {columns}, which was redrawn with it and is no feature")
    nodes = [result.node for result in subject.results.values() if result.node]
    if part.results.trace and nodes and not has_lines:
        finding.where, notes = likeliest_cause(part.results.trace, nodes[0])
        finding.notes += notes


def _limits(subject: Subject, verdict: PartVerdict) -> Iterator[str]:
    """Say what a pass did not show."""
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
    """Join the texts, each once. One that is not true of every part says which results it is about."""
    said = []
    for text in list(dict.fromkeys(text for each in texts.values() for text in each))[:5]:
        subjects = [subject for subject in texts if text in texts[subject]]
        keys = [key for subject in subjects for key in subject.results]
        is_clear = len(subjects) == len(texts) or not keys or any(key in text for key in keys)
        said.append(text if is_clear else f"{some(keys, 3)}: {text}")
    return "; ".join(said)
