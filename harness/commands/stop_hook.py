"""What the Stop hook asks: which changes to the code no run has covered, and what the person should hear of."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from harness.commands.paper import check_papers
from harness.compare.outdated import moved
from harness.errors import HarnessError
from harness.project import Project
from harness.records.receipt import Receipt, differing
from harness.records.store import Store
from harness.text import count, some
from harness.workspace import git, inputs, references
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


def news(project: Project, store: Store) -> Iterator[str]:
    """Yield each result that has moved from its receipt, and the stale numbers of the papers."""
    runs = store.runs(damaged=[])
    try:
        receipts = list(filter(None, map(store.stored, project.experiments)))
        for stored in receipts:
            differences = moved(project, stored, runs)
            if differences:
                yield f"`{stored.cell}` has moved from its receipt: {some(differences, 3)}"
        entries = check_papers(project).entries if project.papers and receipts else []
    except HarnessError as error:
        yield error.message
        return
    stale = [f"{entry.text} at {entry.path}:{entry.line}" for entry in entries if entry.state == "stale"]
    if stale:
        yield f"the paper has {count(len(stale), 'stale number')}: {some(stale, 3)}; see `harness paper`"


def _verdicts(store: Store, name: str) -> list[Receipt]:
    found = [receipt for receipt in store.runs(name, damaged=[]) if receipt.checked or receipt.status == "gave-up"]
    with suppress(HarnessError):  # a damaged receipt covers nothing
        found[:0] = filter(None, [store.stored(name)])
    return found


def _uncommitted(layout: Layout) -> set[str] | None:
    changed = git.ask(layout.workdir, "diff", "-z", "--name-only", "--relative", "HEAD")
    new = git.ask(layout.workdir, "ls-files", "-zo", "--exclude-standard")
    if changed is None or new is None:
        return None
    return {name for name in (changed + new).split("\0") if name and not layout.protected(name)}


def _reachable(layout: Layout, names: Iterable[str], submitted: list[str]) -> set[str]:
    """Return the source files that the commands lead to, and those under `edit`, `needs` or `pin`."""
    edit = layout.patterns(layout.experiment.edit or [])
    sources = {name for name in names if is_code(name) or name in edit}
    declared = [name for name in sources if name in edit or name in layout.needs or name in layout.pins]
    commands = [layout.experiment.command or "", *submitted]
    return references.reached(layout, sources, commands, lambda name: layout.path(name).read_bytes(), declared)
