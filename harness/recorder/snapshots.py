"""Compare two runs of a script line by line, to find where their tables part."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from harness.recorder.graph import Site
from harness.recorder.journals import Journals


@dataclass(frozen=True)
class Snapshot:
    """A table as `sources.snapshots` saw it: after a line, or without a `site` as a library was handed it."""

    site: Site | None
    count: int  # of its distinct rows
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


def lines_with_other_values(true: Snapshots, other: Snapshots, label: str) -> dict[Site, str]:
    """For each column that reaches the model and differs, the first line after which it does, with its name.

    The snapshots end where the model predicted. Its columns are known by their names in the last frame that a library
    was handed. Where there are none, the line is that of the first table of the model's width that differs.
    """
    handed = [(ours, theirs) for ours, theirs in _pairs(true, other) if ours.site is None]
    width = handed[-1][0].width if handed else 0
    moved = (_moved(ours, theirs) - {label} for ours, theirs in reversed(handed) if ours.width >= min(width, 2))
    lines = _first_lines(_pairs(true, other), next(filter(None, moved), set()), label)
    differing = [ours for ours, theirs in _pairs(true, other) if ours.site and ours.whole != theirs.whole]
    # The first table to differ is the data as it was read, which holds the labels.
    unlabelled = (ours for ours in differing if label not in ours.columns and ours.whole != differing[0].whole)
    sites = [ours.site for ours in unlabelled if ours.site and ours.width == width]
    return lines or dict.fromkeys(sites[:1], "")


def line_with_other_rows(true: Snapshots, other: Snapshots, fewest: int) -> Site | None:
    """The first line after which a table of at least so many rows holds other rows."""
    large = (pair for pair in _pairs(true, other) if pair[0].count >= fewest)
    return next((ours.site for ours, theirs in large if ours.site and not _same_rows(ours, theirs)), None)


def lines_with_other_values_before(true: Snapshots, other: Snapshots, label: str, end: Site) -> dict[Site, str]:
    """As `lines_with_other_values`, for runs that keep other rows from the line `end` on, or crash after it."""
    handed = [ours for ours in true.values() if ours.site is None]
    named = [ours for ours in handed if ours.columns and ours.width == handed[-1].width]
    before = takewhile(lambda pair: pair[0].site != end, _pairs(true, other))
    comparable = (pair for pair in before if pair[0].rows and _same_rows(*pair))
    return _first_lines(comparable, set(named[-1].columns if named else ()), label)


def _first_lines(pairs: Iterable[tuple[Snapshot, Snapshot]], columns: set[str], label: str) -> dict[Site, str]:
    """The first line after which each of these columns differs, or the one that `get_dummies` made it from."""
    lines: dict[Site, str] = {}
    moved = [(ours.site, ours, _moved(ours, theirs) - {label}) for ours, theirs in pairs if ours.site]
    for column in sorted(columns):
        at = next((at for at, (_, _, names) in enumerate(moved) if column in names), None)
        if at is not None:
            site, made, _ = moved[at]
            replaced = (
                (line, name)
                for line, _, names in moved[:at]
                for name in sorted(names - made.columns.keys())
                if column.startswith(f"{name}_")
            )
            lines.setdefault(*next(replaced, (site, column)))
    return {site: lines[site] for site, _, _ in moved if site in lines}


def _same_rows(ours: Snapshot, theirs: Snapshot) -> bool:
    return (ours.count, ours.rows) == (theirs.count, theirs.rows)


def _pairs(true: Snapshots, other: Snapshots) -> Iterator[tuple[Snapshot, Snapshot]]:
    return ((ours, other[key]) for key, ours in true.items() if key in other)


def _moved(ours: Snapshot, theirs: Snapshot) -> set[str]:
    """The columns that differ. One that the other run lacks was chosen by the labels."""
    return {name for name, digest in ours.columns.items() if theirs.columns.get(name) != digest}
