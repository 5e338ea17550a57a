"""Pinned files: what they were when the run began, and how they have changed."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from harness.workspace import digests
from harness.workspace.copy import Copy
from harness.workspace.layout import Layout, Patterns
from harness.workspace.tree import Content, File


@dataclass(frozen=True)
class PinReport:
    """What the `file-hash` check is told. Each map goes from a file's name to how it differs."""

    count: int = 0
    against_stored: dict[str, str] = field(default_factory=dict)
    redeclared: dict[str, str] = field(default_factory=dict)  # pins added to or dropped from the declaration
    accepting: bool = False
    in_copy: dict[str, str] = field(default_factory=dict)  # by the step or the command
    in_project: dict[str, str] = field(default_factory=dict)  # the originals, while the run was under way
    beyond_edit: list[str] = field(default_factory=list)  # files of the patch that `edit` does not allow
    fixed: list[str] = field(default_factory=list)  # files of the patch that the sealed split is made with
    answer_keys: dict[str, int] = field(default_factory=dict)  # files of the patch, and the labelled rows they hold


def declared(layout: Layout) -> list[str]:
    return [layout.shown(pattern) for pattern in layout.pins.patterns]


def against_stored(
    layout: Layout,
    now: Mapping[str, str],
    stored: Mapping[str, str],
    pins: list[str],
    path: Callable[[str], str | Path],
) -> PinReport:
    """`now` has the digest of each pinned file, by name. `stored` and `pins` are a receipt's `files` and `pins`."""
    report = PinReport(count=len(now))
    stored = {name: digest for name, digest in stored.items() if not layout.is_paper(name)}  # from before `papers`
    if now == stored:
        return report
    names = {layout.shown(name): name for name in now}
    were, are = Patterns(pins), Patterns(declared(layout))
    for shown, name in names.items():
        if shown not in stored and shown in were:
            report.against_stored[shown] = "is new since the stored receipt"
        elif shown not in stored:
            report.redeclared[shown] = "is pinned now, and was not in the stored receipt"
        elif stored[shown] != now[name]:
            endings = digests.only_line_endings(str(path(name)), stored[shown])
            report.against_stored[shown] = "differs from the stored receipt" + (" only in line endings" * endings)
    for shown in sorted(stored.keys() - names.keys()):
        if shown in are:
            report.against_stored[shown] = "is missing, and the stored receipt has it"
        else:
            report.redeclared[shown] = "was pinned in the stored receipt, and is not now"
    return report


def in_copy(copy: Copy, expected: Mapping[str, str], every_byte: bool) -> dict[str, str]:
    """Return how a copy's pinned files have changed. Without `every_byte`, an untouched file is not read."""
    layout, (present, _) = copy.layout, copy.survey()
    changes, paths = {}, {}
    for name in expected:
        if copy.untouched(name, present.get(name)):
            if every_byte:
                paths[name] = f"{copy.folder}/{name}"
        elif path := copy.regular(name):
            paths[name] = path
        else:
            changes[name] = "was replaced" if name in present else "was removed"
    for name, digest in digests.of_files(paths).items():
        if digest != expected[name]:
            changes[name] = "was changed"
        elif not every_byte and name in present:
            copy.trust(name, present[name])
    # `**/*.json` pins the project's files, and not those in a folder that a later stage makes.
    made = [path for stage in layout.experiment.prepare if not layout.makes(stage, layout.pins) for path in stage.makes]
    free = layout.patterns([*made, *layout.experiment.written])
    for name in present.keys() - expected.keys():
        if name in layout.pins and not (name in free or name in copy.tree.environments or layout.is_paper(name)):
            changes[name] = "was added among the pinned files"
    return dict(sorted(changes.items()))


def in_project(originals: Mapping[str, Content], expected: Mapping[str, str]) -> dict[str, str]:
    changes = {}
    for name, file in originals.items():
        if not isinstance(file, File):
            continue
        if not os.path.isfile(file.path):
            changes[name] = "was removed"
        elif File.at(file.path) != file and digests.of_file(file.path) != expected[name]:
            changes[name] = "was changed"
    return changes
