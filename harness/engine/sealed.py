"""A sealed run: the agent works on a stand-in, and the true data is scored once, after the conversation has ended."""

from dataclasses import replace

from harness.engine.policy import FirstPass, end_with, harness_step
from harness.engine.run import Attempted, Run
from harness.engine.stand_in import stand_in_view
from harness.records import events
from harness.records.attempt_record import Submission
from harness.records.observation import Evidence
from harness.workspace.digests import of_bytes


class Sealed(FirstPass):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.view = stand_in_view(run.runner, run.true)

    def finish(self) -> None:
        if self.passed is None:
            super().finish()
            return
        self.open_true_data()
        end_with(self.run, self.on_true_data(self.passed.submission), " on the sealed data")

    def open_true_data(self) -> None:
        """Count the look before it is taken, so that a kill cannot hide it. The final runs get the whole time again."""
        run, runner = self.run, self.run.runner
        files = run.true.tree.only(runner.layout.patterns(run.experiment.sealed_paths)).files
        digest = of_bytes(" ".join(sorted(runner.commands.digests(files).values())).encode())
        with run.store.lock(run.request.name):
            histories = run.store.histories(run.project.cell(run.request.name).experiment)
            here = [e.looks for history in histories for e in history.all(events.Opened) if e.sealed == digest]
            stored = run.store.stored(run.request.name)
            before = max([len(here), *here, stored.looks if stored and stored.sealed == digest else 0])
            run.journal.add(events.Opened(sealed=digest, looks=before + 1))
        run.clock.allow(run.experiment.limits.seconds)

    def on_true_data(self, submission: Submission) -> Attempted:
        run = self.run
        last = harness_step(run, "sealed", submission, lambda: run.attempt(submission, run.view))
        if not last.judgement.passed:
            return last
        attempts = [
            a.with_evidence([Evidence(key, "sealed") for key in a.observations]) for a in last.judgement.attempts
        ]
        return replace(last, judgement=replace(last.judgement, attempts=attempts))
