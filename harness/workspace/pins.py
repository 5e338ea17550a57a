"""Pinned files: what they were when the run began, and how they have changed."""

from dataclasses import dataclass, field


@dataclass
class PinReport:
    """What the `file-hash` check is told. Each map goes from a file's name to how it differs."""

    count: int = 0
    against_stored: dict[str, str] = field(default_factory=dict)
    redeclared: dict[str, str] = field(default_factory=dict)  # pins added to or dropped from the declaration
    accepting: bool = False
    in_copy: dict[str, str] = field(default_factory=dict)  # by the step or the command
    in_project: dict[str, str] = field(default_factory=dict)  # the originals, while the run was under way
