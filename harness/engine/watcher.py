"""How a run tells whoever is watching what happens. This one tells nobody."""

from harness.records.receipt import Finding, Receipt, Step


class Watcher:
    """Its methods may be called from several threads at once."""

    def planned(self, runs: list[Receipt], at_once: bool) -> None:
        """The runs that are to come, of which only the id and the experiment are known."""

    def began(self, run: Receipt) -> None:
        """Now its back end is known too."""

    def noted(self, run: Receipt, text: str) -> None:
        """Something about the machine, which is said once."""

    def stepped(self, run: Receipt, step: Step | None, findings: list[Finding]) -> None:
        """Without a step, the findings are those from before the first."""

    def ended(self, run: Receipt) -> None:
        """It has been compared, and its receipt is written."""
