"""What was submitted, and what its command did. An attempt's folder holds all of it, so it can be judged again."""

import json
import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal

from harness.text import decode_output
from harness.workspace.pins import PinReport
from harness.workspace.process import Outcome

ViewName = Literal["true", "hidden", "stand-in", "redrawn"]


@dataclass(frozen=True)
class Submission:
    """What every route hands in: an agent, the MCP server, a replay, or the declaration alone."""

    command: str
    patch: str = ""
    summary: str = ""
    concerns: str = ""
    also_changed: tuple[str, ...] = ()  # over MCP, the checkout's changed files that the patch does not hold


@dataclass(frozen=True)
class AttemptRecord:
    submission: Submission = field(default=Submission(""))
    outcome: Outcome | None = None  # None where no command has run
    seed: int | None = None
    view: ViewName = "true"  # which data the copy held
    touched: list[str] = field(default_factory=list)  # the files that the patch adds, changes or removes
    outputs: dict[str, Path] = field(default_factory=dict)  # the declared ones, saved where no command reaches them
    missing: list[str] = field(default_factory=list)  # declared outputs that were not written
    given: list[str] = field(default_factory=list)  # declared outputs that were there before the command ran
    recording: Path | None = None
    tape: Path | None = None  # of its calls to a model, if it made any
    pins: PinReport = field(default_factory=PinReport)
    code: dict[str, str] = field(default_factory=dict)  # digests of what ran
    secrets: list[str] = field(default_factory=list)  # names of the secret variables that `env` handed over
    confined: bool = False  # did it run in the sandbox?

    @property
    def output(self) -> str:
        return self.outcome.text if self.outcome else ""

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "output.txt").write_bytes(self.output.encode(errors="replace"))
        fields = asdict(replace(self, outcome=self.outcome and replace(self.outcome, text="")))
        (folder / "record.json").write_text(json.dumps(fields, default=lambda path: os.path.relpath(path, folder)))

    @classmethod
    def load(cls, folder: Path) -> "AttemptRecord":
        fields = json.loads((folder / "record.json").read_bytes())
        fields.pop("beside", None)  # which earlier releases wrote
        submission, outcome = fields["submission"], fields["outcome"]
        values = {
            "submission": Submission(**submission | {"also_changed": tuple(submission["also_changed"])}),
            "outcome": outcome and Outcome(**outcome | {"text": decode_output((folder / "output.txt").read_bytes())}),
            **{kind: folder / fields[kind] for kind in ("recording", "tape") if fields.get(kind)},
            "pins": PinReport(**fields["pins"]),
            "outputs": {name: folder / path for name, path in fields["outputs"].items()},
        }
        return cls(**fields | values)


def folder_of(submission: Path, seed: int | None) -> Path:
    """Where one seed's record is, in the folder of its submission."""
    return submission if seed is None else submission / f"seed-{seed}"


def records_in(submission: Path, seeds: list[int]) -> list[AttemptRecord]:
    folders = [folder_of(submission, seed) for seed in seeds] or [submission]
    return list(map(AttemptRecord.load, folders))
