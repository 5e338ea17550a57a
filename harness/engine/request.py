"""One planned run, as a plain value that a thread or a worker can carry out."""

from dataclasses import dataclass, field
from typing import Any

from harness.records.store import new_id


@dataclass(frozen=True)
class Request:
    name: str
    no_agent: bool = False
    accept: bool = False  # are today's pinned files to replace those of the stored receipt?
    locked: bool = False
    replay: bool = False  # the stored receipt's patch and command, with no model
    agent: dict[str, Any] = field(default_factory=dict)  # what replaces the declared back end or model
    jobs: int = 1  # how many of its commands, such as its seeds, may run at once
    variables: dict[str, str | None] = field(default_factory=dict)  # what replaces a worker's own environment
    id: str = field(default_factory=new_id)
