"""Compare two runs of a script line by line, to find where their tables part."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness.recorder.graph import Site
from harness.recorder.journals import Journals


@dataclass(frozen=True)
class Snapshot:
    """A table as `sources.snapshots` saw it: after a line, or without a `site` as a library was handed it."""

    site: Site | None
    count: int
    width: int
    rows: str  # a digest of which rows of a file it holds, if that is known
    whole: str  # a digest of its cells
    columns: dict[str, str]  # and of each column, if they have names


Snapshots = dict[object, Snapshot]  # in the order of the run, by line, variable and turn


def startup(watched: Iterable[int] = ()) -> str:
    """The source that makes a recorded run take snapshots: of these positions in the data, or else of every row."""
    return f"load('sources.snapshots').start({list(map(int, watched))})"


def read_snapshots(folder: Path | None, until: float = math.inf) -> Snapshots:
    """Those that were taken before the time `until`."""
    found, turns = Snapshots(), Counter[object]()
    for event in Journals(folder).of_kind("snapshot") if folder else ():
        if event["at"] > until:
            break
        with suppress(LookupError, TypeError):  # the script can write to its recording
            site = event["site"] and Site(**event["site"])
            turns[site, event["variable"]] += 1
            fields = {name: event[name] for name in ("count", "width", "rows", "whole", "columns")}
            found[site, event["variable"], turns[site, event["variable"]]] = Snapshot(site, **fields)
    return found


def first_with_other_values(true: Snapshots, other: Snapshots, label: str) -> tuple[Site, str] | None:
    """The first line after which a column that reaches the model differs, with that column's name if it has one.

    The snapshots end where the model predicted. Its columns are known by their names in the last frame
    that a library was handed. Where there are none, it is the first table of the model's width that differs.
    """
    handed = [(ours, theirs) for ours, theirs in _pairs(true, other) if ours.site is None]
    width = handed[-1][0].width if handed else 0
    moved = (_moved(ours, theirs) - {label} for ours, theirs in reversed(handed) if ours.width >= min(width, 2))
    reaching = next(filter(None, moved), set())
    for ours, theirs in _pairs(true, other):
        if ours.site and reaching & _moved(ours, theirs):
            return ours.site, min(reaching & _moved(ours, theirs))
    site = _first(true, other, lambda ours, theirs: ours.width == width and ours.whole != theirs.whole, label)
    return (site, "") if site else None


def first_with_other_rows(true: Snapshots, other: Snapshots, fewest: int) -> Site | None:
    """The first line after which a table of at least so many rows holds other rows."""

    def differs(ours: Snapshot, theirs: Snapshot) -> bool:
        return ours.count >= fewest and (ours.count, ours.rows) != (theirs.count, theirs.rows)

    return _first(true, other, differs)


def _first(
    true: Snapshots, other: Snapshots, differs: Callable[[Snapshot, Snapshot], bool], without: str | None = None
) -> Site | None:
    pairs = (pair for pair in _pairs(true, other) if without not in pair[0].columns)
    return next((ours.site for ours, theirs in pairs if ours.site and differs(ours, theirs)), None)


def _pairs(true: Snapshots, other: Snapshots) -> Iterator[tuple[Snapshot, Snapshot]]:
    return ((ours, other[key]) for key, ours in true.items() if key in other)


def _moved(ours: Snapshot, theirs: Snapshot) -> set[str]:
    """The columns that differ. One that the other run lacks was chosen by the labels."""
    return {name for name, digest in ours.columns.items() if theirs.columns.get(name) != digest}
