"""How a run tells whoever is watching what happens."""

from pathlib import Path

from harness.records.receipt import Finding, Receipt, Step


class Watcher:
    """This one tells nobody. Its methods may be called from several threads at once."""

    def planned(self, runs: list[Receipt], at_once: bool) -> None:
        """These runs are to come. Only their ids, experiments and settings are known."""

    def began(self, run: Receipt) -> None:
        """A run has begun, and its back end is known."""

    def noted(self, run: Receipt, text: str) -> None:
        """There is something that the person should know now."""

    def running(self, run: Receipt, seconds: float, line: str, log: Path) -> None:
        """A command has run for this long, and printed this line last."""

    def stepped(self, run: Receipt, step: Step | None, findings: list[Finding]) -> None:
        """A step has ended. Without a step, the findings are those from before the first."""

    def ended(self, run: Receipt) -> None:
        """A run has been compared, and its receipt is written."""
