"""A search for a better score: trials on the stand-in, and then one verdict on the true data."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count
from statistics import mean
from typing import Literal

from harness.compare.difference import Difference, Side, difference
from harness.declaration.rules import goal_of
from harness.engine.judge import Verdict
from harness.engine.policy import harness_step
from harness.engine.run import Attempted, Run
from harness.engine.runner import without_files
from harness.engine.sealed import Sealed
from harness.engine.views import View
from harness.errors import CheckFailed, HarnessError
from harness.records import events
from harness.records.attempt_record import Submission, records_in
from harness.records.receipt import Evidence, Improvement, Step, Trial
from harness.results.attempt import Attempt
from harness.text import one_line

_CHECKED_SCORING = {"recomputed", "recorded"}  # evidence that does not rest on the command's own scoring
_FEWEST_TARGETS = 0.95  # of trial 0's: how a text is cut into batches decides how much of its end is left over
_T_OF_ONE_RERUN = 12.7  # Student's t for 95%, with one degree of freedom


@dataclass(frozen=True)
class TrialResult:
    attempted: Attempted
    trial: Trial | None = None  # None if a check objected; that costs no trial
    gain: Difference | None = None  # over the best before it


class Search(Sealed):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        assert run.experiment.improve
        self.key, self.limit = run.experiment.improved, run.experiment.improve.trials
        self.goal: Literal["min", "max"] = goal_of(run.experiment) or "max"
        self.unpatched = Submission(run.experiment.command or "")
        self._began = time.monotonic()
        self._attempts: list[list[Attempt]] = []  # of each trial, for each seed
        # A trial that a check objects to gets no number, but it does get a folder.
        self._folders = (number for number in count() if not (run.folder / f"trials/{number}").exists())

    @property
    def trials(self) -> list[events.Tried]:
        return self.run.history.all(events.Tried)

    @property
    def ranked(self) -> list[events.Tried]:
        """The best first. Of equals, the earlier."""
        return sorted(self.trials, key=lambda tried: tried.trial.value * (1 if self.goal == "min" else -1))

    @property
    def trials_left(self) -> int:
        return self.limit - (len(self.trials) - 1)

    def start(self) -> None:
        """Make trial 0, unless it was taken over from an earlier run. Without it there is nothing to improve on."""
        run = self.run
        if self.trials:
            self._began -= self.trials[-1].trial.seconds
            self._attempts = list(map(self._read_again, self.trials))
            run.earlier += chain.from_iterable(self._attempts)
            return
        result = self.trial(self.unpatched, "the project's own command")
        if result.trial is None:
            run.note(result.attempted.judgement, attempt=0)
            run.journal.tell_findings()
            why = " to the project's own command on the stand-in, so there is no score to improve"
            run.fail(result.attempted.judgement, why)
            return
        step = Step(number=0, tool="trial", subject=one_line(self.unpatched.command, 200), ok=True)
        run.journal.add(events.Stepped(step=self.step_of(result, step), in_receipt=False))

    def trial(self, submission: Submission, note: str) -> TrialResult:
        number, folder = len(self.trials), f"trials/{next(self._folders)}"
        attempted = self.run.run_and_judge(submission, self.view, folder)
        if attempted.judgement.crash:
            raise HarnessError(attempted.judgement.crash)
        if not attempted.judgement.passed:
            return TrialResult(attempted)
        attempts = attempted.judgement.attempts
        lost = self._lost_evidence(self._attempts[0], attempts) if number else ""
        if lost:
            return TrialResult(_refused(attempted, f"{self.key} is no longer {lost}, as it was in trial 0"))
        best = self._attempts[self.ranked[0].trial.number] if number else None
        gain = difference(side_of(best, self.key), side_of(attempts, self.key)) if best else None
        seconds = round(time.monotonic() - self._began, 3)
        trial = Trial(number=number, value=self._value(attempts), note=one_line(note, 300), seconds=seconds)
        results = [attempt.results[self.key] for attempt in attempts]
        evidence = [tuple(Evidence(self.key, word, each.exact) for word in each.evidence) for each in results]
        self.run.journal.add(events.Tried(trial=trial, submission=submission, folder=folder, evidence=evidence))
        self._attempts.append(list(map(without_files, attempts)))
        return TrialResult(attempted, trial, gain)

    def step_of(self, result: TrialResult, step: Step) -> Step:
        """Return the step that made a trial, as the person sees it."""
        if result.trial is None:
            return step.model_copy(update={"outcome": ", ".join(result.attempted.judgement.objectors)})
        trial, best = result.trial, self.ranked[0].trial
        standing = "the best so far" if best.number == trial.number else f"best so far {best.value:.4g}"
        outcome = f"trial {trial.number}: {self.key} {trial.value:.4g} on the stand-in, {standing}"
        return step.model_copy(update={"outcome": outcome, "subject": trial.note or step.subject})

    def finish(self) -> None:
        run = self.run
        if self.passed is None and run.closing and run.closing[0] == "limit":
            self._submit_the_best(run.closing[1])
        if self.passed is None:
            super().finish()
            return
        self.open_true_data()
        chosen, before = self.passed.submission, None
        if not _same_work(chosen, self.unpatched):
            before = run.run_and_judge(self.unpatched, self._with_empty_caches(), "baseline")
        run.view = self._with_empty_caches()
        last = self.on_true_data(chosen)
        if last.judgement.passed:
            run.conclude(last, self._improvement(before or last, last))
        else:
            run.fail(last.judgement, " on the sealed data")

    def _with_empty_caches(self) -> View:
        """Return the true data for one final run. What others left in a cache must not be taken for its own work."""
        view = self.run.view
        caches = self.run.runner.commands.temporary("caches") if self.run.experiment.cache else None
        return replace(view, reach=replace(view.reach, caches=caches))

    def _submit_the_best(self, why: str) -> None:
        run = self.run
        run.announce(f"{why}, so the best trial that passes every check is submitted")
        run.clock.allow(run.experiment.limits.seconds)
        for submission in dict.fromkeys(tried.submission for tried in self.ranked):
            attempted = harness_step(run, "submit", submission, partial(run.attempt, submission, self.view))
            if attempted.judgement.crash:
                raise HarnessError(attempted.judgement.crash)
            if attempted.judgement.passed:
                self.passed = attempted
            if self.passed or not run.clock.seconds_left:
                return

    def _improvement(self, before: Attempted, after: Attempted) -> Improvement:
        assert self.passed
        submitted, value = self.passed.submission, self._value(after.judgement.attempts)
        on_stand_in = self._value(self.passed.judgement.attempts)
        alike = (each.trial for each in self.trials if _same_work(each.submission, submitted))
        chosen = next(alike, None)
        # Without seeds, a submission that differs from its own trial is random, and no interval covers that chance.
        spread = abs(on_stand_in - chosen.value) if chosen and not self.run.experiment.seeds else 0
        if before.judgement.passed:
            gain = difference(*(side_of(each.judgement.attempts, self.key) for each in (before, after)))
            verdict, basis = self._verdict(gain, spread, before, after)
        else:
            objectors = ", ".join(before.judgement.objectors) or before.judgement.crash
            gain, verdict = None, "unclear"
            basis = f"{objectors} objected to the project's own command on the sealed data"
        return Improvement(
            metric=self.key,
            goal=self.goal,
            baseline=gain.baseline if gain else None,
            value=value,
            difference=gain.difference if gain else None,
            interval=gain.interval if gain else None,
            verdict=verdict,
            basis=basis,
            trials=[tried.trial for tried in self.trials],
            chosen=chosen.number if chosen else None,
            stand_in_difference=on_stand_in - self.trials[0].trial.value,
        )

    def _verdict(
        self, gain: Difference, spread: float, before: Attempted, after: Attempted
    ) -> tuple[Literal["better", "worse", "unclear"], str]:
        """Return the verdict and its basis. A patch may change the measuring as well as what is measured."""
        old, new = before.judgement.attempts, after.judgement.attempts
        lost = self._lost_evidence(old, new)
        if lost:
            return "unclear", f"{self.key} is no longer {lost}, so the patch may have changed the measuring"
        if gain.interval and min(map(abs, gain.interval)) < _T_OF_ONE_RERUN * spread:
            return "unclear", (
                f"two runs of the submitted code on the stand-in differed by {spread:.4g}, so chance could explain "
                f"the difference; declare `seeds`, or fix the seed; {gain.basis}"
            )
        if before is after or self._evidence(old) & _CHECKED_SCORING:
            return gain.verdict(self.goal), gain.basis
        if self.run.experiment.edit is not None:
            return gain.verdict(self.goal), f"it rests on the command's own scoring; {gain.basis}"
        return "unclear", (
            f"the harness could neither recompute nor confirm {self.key}, so the patch may have changed the measuring; "
            f"declare `edit` without the code that scores, or `predictions` and a `scorer`; {gain.basis}"
        )

    def _evidence(self, attempts: Sequence[Attempt]) -> set[str]:
        """Return the evidence that the result to improve has under every seed."""
        return set.intersection(*(set(attempt.results[self.key].evidence) for attempt in attempts))

    def _lost_evidence(self, before: Sequence[Attempt], after: Sequence[Attempt]) -> str:
        """Return what the result was and no longer is. A network's n is the recorder's, and no data holds it."""
        lost = sorted(self._evidence(before) - self._evidence(after))
        old, new = (attempts[0].results[self.key].as_metric() for attempts in (before, after))
        fewest = old.n * (_FEWEST_TARGETS if old.n_counts == "targets" else 1)
        if not lost and old.n_counts and (new.n_counts != old.n_counts or new.n < fewest):
            return f"scored on {old.n:,} {old.n_counts}"
        return " or ".join(lost)

    def _value(self, attempts: Sequence[Attempt]) -> float:
        return mean(attempt.results[self.key].as_metric().value for attempt in attempts)

    def _read_again(self, tried: events.Tried) -> list[Attempt]:
        """Read an earlier run's trial from its folder, with the evidence that it earned, such as an unrounded value."""
        records = records_in(self.run.folder / tried.folder, self.view.experiment.seeds)
        attempts = [self.run.runner.read(record, self.view) for record in records]
        return [attempt.with_evidence(own) for attempt, own in zip(attempts, tried.evidence, strict=True)]


def _same_work(one: Submission, other: Submission) -> bool:
    return (one.command, one.patch) == (other.command, other.patch)


def _refused(attempted: Attempted, message: str) -> Attempted:
    """Fail a trial whose value cannot be set beside that of trial 0."""
    verdicts = attempted.judgement.verdicts
    objection = CheckFailed(message, help="compute, write and report it as the project's own command does")
    refusal = {"recompute": verdicts.get("recompute", Verdict()).objecting(objection)}
    return replace(attempted, judgement=replace(attempted.judgement, verdicts={**verdicts, **refusal}))


def side_of(attempts: Sequence[Attempt], key: str) -> Side:
    """Return one result of a submission, which has a judged attempt for each seed, as one side of a difference."""
    from harness.compare.saved_rows import rows_behind

    metrics = [attempt.results[key].as_metric() for attempt in attempts]
    return Side(
        metrics,
        seeds=[attempt.record.seed for attempt in attempts],
        rows=lambda: [rows_behind(attempt, key) for attempt in attempts],
    )
