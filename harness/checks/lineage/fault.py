"""A fault that a trace shows, as every rule of `lineage` states it."""

from dataclasses import dataclass

from harness.recorder.graph import Site

Causes = tuple[tuple[Site, str], ...]  # each line, and what it does; the first is the one to change


@dataclass(frozen=True)
class Fault:
    rule: str  # one of `lineage.Rule`
    message: str  # follows the names of the results
    score: Site
    causes: Causes
    help: str
    declare: str = ""
    quote: str = ""  # of the output
    is_error: bool = True
