"""A runner that plants one fault in everything that it runs, the probe's reruns too."""

from dataclasses import replace
from typing import Any

from harness.commands.drill.faults import Planted
from harness.engine.execution import Executed, Execution
from harness.engine.runner import Runner
from harness.engine.views import View
from harness.plugins.attempt import Attempt
from harness.workspace.notebook import shell_command


class FaultyRunner(Runner):
    def __init__(self, planted: Planted, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.planted = planted

    def open(self) -> View:
        """As if the project had had the planted files from the start."""
        view = super().open()
        if not self.planted.files:
            return view
        changes = self.views.resolve(view.tree, self.planted.files)
        tree = self.set_aside(view.tree.changed(changes))
        self.originals, self.pinned = {}, self.commands.digests(tree.only(self.layout.pins).files)
        view = self.views.true(tree)
        return replace(view, replaced={**{name: tree.files.get(name) for name in changes}, **view.replaced})

    def execute(self, execution: Execution) -> Executed:
        planted, submission = self.planted, execution.submission
        command = f"(\n{shell_command(submission.command)}\n) && {planted.then}" if planted.then else submission.command
        faulty = replace(execution, submission=replace(submission, command=command), startup=planted.startup)
        done = super().execute(faulty)
        return replace(done, execution=execution, record=replace(done.record, submission=submission))

    def attempt(self, done: Executed) -> Attempt:
        attempt = super().attempt(done)
        if not (self.planted.tamper and attempt.finished):
            return attempt
        with attempt.for_check("attempt") as own:
            return replace(attempt, observed=self.planted.tamper(own).observed)
