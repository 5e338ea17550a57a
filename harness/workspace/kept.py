"""A run's `kept/` folder, which holds whatever its final attempt wrote in its copy."""

import os
import re
import shutil
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

from harness.errors import HarnessError
from harness.workspace import digests
from harness.workspace.copy import Copy, duplicate
from harness.workspace.layout import Layout, escape_parents, restore_parents


def folder_for(kept: Path, seed: int) -> Path:
    """Return where one seed's files lie until `merge_seeds`."""
    return kept / f"seed={seed}"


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
    present, named = copy.survey()[0], copy.layout.patterns(copy.layout.experiment.keep or [])
    for name, now in present.items():
        source = copy.regular(name) if name in named or not copy.untouched(name, now) else None
        if source is None:
            continue
        target = folder / escape_parents(name)
        target.parent.mkdir(parents=True, exist_ok=True)
        # An input is never linked to, since the copy's next command could change it.
        if source == str(copy.path(name)) and not copy.untouched(name, now):
            with suppress(OSError):  # the folder is on another disk
                os.link(source, target)
        if not target.exists():
            duplicate(source, str(target), os.path.getsize(source))
            shutil.copystat(source, target)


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
