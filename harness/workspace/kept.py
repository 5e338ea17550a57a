"""A run's `kept/` folder, which holds whatever its final attempt wrote in its copy."""

import json
import os
import re
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.errors import HarnessError
from harness.workspace import digests
from harness.workspace.copy import Copy, take_out
from harness.workspace.layout import TOOL_CACHES, Layout, escape_parents, restore_parents
from harness.workspace.process import deferred
from harness.workspace.scratch import RESCUE_NOTE


def folder_for(kept: Path, seed: int) -> Path:
    """Return where one seed's files lie until `merge_seeds`."""
    return kept / f"seed={seed}"


@contextmanager
def keeping(copy: Copy, folder: Path | None, stop: threading.Event) -> Iterator[None]:
    """Save what a command writes in this copy during the block, however that ends.

    If the harness is killed, a note beside the copy lets `scratch.sweep` do it.
    """
    if folder is None:
        yield
        return
    copy.aside.mkdir(exist_ok=True)
    note = copy.aside / RESCUE_NOTE
    note.write_text(json.dumps([str(copy.root), str(copy.folder), str(copy.layout.root), str(folder)]))
    try:
        yield
    finally:
        with deferred(stop):
            save(copy, folder)
            note.unlink()


def save(copy: Copy, folder: Path) -> None:
    """Save what a command wrote in this copy. If the folder cannot take it, it is left in TMPDIR."""
    try:
        _save(copy, folder)
    except OSError as error:
        refuge = Path(tempfile.mkdtemp(prefix="harness-kept-", dir=copy.root.parent.parent))
        _save(copy, refuge)
        message = f"cannot keep the command's outputs in .harness/ ({error.strerror}), so they are in {refuge}"
        raise HarnessError(message, help="free some space, or declare `keep: false`") from None


def _save(copy: Copy, folder: Path) -> None:
    named = copy.layout.patterns(copy.layout.experiment.keep or [])
    for name, now in copy.survey(skip=TOOL_CACHES)[0].items():
        is_written = not copy.untouched(name, now)
        if (is_written or name in named) and copy.regular(name):
            # An input is never linked to, since the copy's next command could change it.
            take_out(copy.path(name), folder / escape_parents(name), link=is_written)
    for name, path in files(copy.elsewhere).items():
        # Hidden files there are tools' settings and caches, and empty ones are the sandbox's mount points.
        if "/." not in name and not path.is_symlink() and path.is_file() and path.stat().st_size:
            take_out(path, folder / "(outside)" / name, link=True)


def files(folder: Path) -> dict[str, Path]:
    """Return the files below a folder, by their names in it."""
    paths = sorted(Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return {str(path.relative_to(folder)): path for path in paths}


def merge_seeds(kept: Path, seeds: list[int]) -> None:
    """Put the seeds' files together. A name that several seeds have gets `seed-N/`."""
    by_seed = {seed: files(folder_for(kept, seed)) for seed in seeds}
    times = Counter(name for own in by_seed.values() for name in own)
    for seed, own in by_seed.items():
        for name, path in own.items():
            target = kept / (f"seed-{seed}/{name}" if times[name] > 1 else name)
            with suppress(OSError):  # a file whose place is taken stays where it is
                if not target.exists():
                    os.renames(path, target)


def named_digests(kept: Path, layout: Layout) -> dict[str, str]:
    """Return the digests of the files that `keep` names."""
    named = layout.patterns(layout.experiment.keep or [])
    paths = {restore_parents(name): str(path) for name, path in files(kept).items()}
    return digests.of_files(
        {name: path for name, path in paths.items() if name in named or re.sub(r"^seed.-?\d+/", "", name) in named}
    )
