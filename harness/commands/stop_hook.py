"""Which changes to an experiment's code no passing run, and no giving up, has covered. The Stop hook asks this."""

import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress

from harness.errors import HarnessError
from harness.project import Project
from harness.records.comparison_record import differing
from harness.records.receipt import Receipt
from harness.records.store import Store
from harness.text import decode_output
from harness.workspace import inputs, references
from harness.workspace.layout import Layout, is_code


def unchecked(project: Project, store: Store, name: str, before: Mapping[str, str] | None) -> list[str]:
    """`before` is what `sources` gave when the agent began. Without it, git or the latest receipt stands in."""
    layout = project.layout(name)
    now = inputs.sources(layout)
    if now == before:
        return []
    receipts = _verdicts(store, name)
    seen = [receipt.files | receipt.code for receipt in receipts]
    if before is not None:
        changed = set(differing(before, now))
    elif (uncommitted := _uncommitted(layout)) is not None:
        changed = uncommitted
    else:
        changed = set(differing(seen[-1], now)) if seen else set()
    own = _reachable(layout, now.keys() | changed, [receipt.command for receipt in receipts])
    if any(own.isdisjoint(differing(digests, now)) for digests in seen):
        return []
    return sorted(own & changed)


def _verdicts(store: Store, name: str) -> list[Receipt]:
    found = [receipt for receipt in store.runs(name, damaged=[]) if receipt.checked or receipt.status == "gave-up"]
    with suppress(HarnessError):  # a damaged receipt covers nothing
        found[:0] = filter(None, [store.stored(name)])
    return found


def _uncommitted(layout: Layout) -> set[str] | None:
    def names(*words: str) -> set[str]:
        done = subprocess.run(
            ["git", "--no-optional-locks", *words], cwd=layout.workdir, capture_output=True, check=True
        )
        return {name for name in decode_output(done.stdout).split("\0") if name and not layout.protected(name)}

    try:
        return names("diff", "-z", "--name-only", "--relative", "HEAD") | names("ls-files", "-zo", "--exclude-standard")
    except (OSError, subprocess.SubprocessError):
        return None


def _reachable(layout: Layout, names: Iterable[str], submitted: list[str]) -> set[str]:
    """The source files that the commands name, those that these name, and so on: a chain of imports in any language.

    Where the commands name none, as `make` and `pytest` do, all of them count.
    """
    experiment, edit = layout.experiment, layout.patterns(layout.experiment.edit or [])
    left = {name for name in names if is_code(name) or name in edit}
    commands = [experiment.command or "", *submitted]
    if not (fresh := _named(left, commands)):
        return left
    fresh |= _named(left, [stage.run for stage in experiment.prepare])
    fresh |= {name for name in left if name in edit or name in layout.needs or name in layout.pins}
    found: set[str] = set()
    while fresh:
        found |= fresh
        paths = [path for path in map(layout.path, fresh) if path.is_file()]
        # Source is only searched for names, so a comment in another encoding must not stop the hook.
        fresh = _named(left - found, [decode_output(path.read_bytes()) for path in paths])
    return found


def _named(names: set[str], texts: list[str]) -> set[str]:
    return references.named(names, references.words(" ".join(texts)))
