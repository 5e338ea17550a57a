"""One planned run, as a plain value that a thread or a worker can carry out."""

from dataclasses import dataclass, field
from typing import Any, Literal

from harness.declaration.settings import typed
from harness.project import Project
from harness.records.receipt import Receipt, Status
from harness.records.store import new_id


@dataclass(frozen=True)
class Request:
    name: str  # of the cell
    no_agent: bool = False
    accept: bool = False  # are today's pinned files to replace those of the stored receipt?
    locked: bool = False
    preview: bool = False  # today's pinned files are taken, and nothing is stored
    replay: bool = False  # the stored receipt's patch and command, with no model
    from_tape: Literal["never", "if-it-called", "always"] = "never"  # does the stored receipt's tape answer its calls?
    force: bool = False  # may the declared `tape` replace a file that the harness did not write?
    batch: str = ""  # the id of the first request of the same plan
    resumes: str = ""  # the id of the run to take over from
    agent: dict[str, Any] = field(default_factory=dict)  # what replaces the declared back end or model
    jobs: int = 1  # how many of its commands, such as its seeds, may run at once
    variables: dict[str, str | None] = field(default_factory=dict)  # what replaces a worker's own environment
    id: str = field(default_factory=new_id)

    def receipt(self, project: Project, status: Status, reason: str = "") -> Receipt:
        """All that is known of a run that has not begun."""
        cell = project.cell(self.name)
        settings = {name: typed(value) for name, value in cell.settings.items()}
        return Receipt(
            id=self.id, experiment=cell.experiment, settings=settings, batch=self.batch, status=status, reason=reason
        )
