"""Take a command's declared outputs out of its copy, to where no later command reaches them."""

import os
import shutil
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.workspace import digests
from harness.workspace.copy import Copy, duplicate
from harness.workspace.layout import Patterns
from harness.workspace.tree import Stamp


@dataclass(frozen=True)
class Outputs:
    copy: Copy

    def find(self, declared: str, folders: bool = False) -> dict[str, str]:
        """The name in the copy of each file that a path or glob matches, by the name that a record gives it."""
        name = self.copy.layout.name(declared)
        if self.copy.regular(name):
            return {declared: name}
        if self.copy.path(name).is_dir() and not folders:
            return {}
        wanted = Patterns([name])
        return {other: other for other in self._present if other in wanted and self.copy.regular(other)}

    def was_there(self, name: str) -> bool:
        """Is it as the harness placed it, before the command ran?"""
        return self.copy.untouched(name, self._present.get(name))

    def save(self, names: dict[str, str], folder: Path, link: bool = False) -> dict[str, Path]:
        """With `link`, a file that the command wrote is not copied. `folder` must then be beside the copy."""
        saved = {}
        for key, name in names.items():
            source, target = str(self.copy.regular(name)), folder / name.replace("../", "")
            target.parent.mkdir(parents=True, exist_ok=True)
            if not target.exists():
                if link and source == str(self.copy.path(name)) and not self.was_there(name):
                    os.link(source, target)
                else:
                    duplicate(source, str(target), os.path.getsize(source))
            saved[key] = target
        return saved

    @cached_property
    def _present(self) -> dict[str, Stamp]:
        return dict(sorted(self.copy.survey()[0].items()))


def keep(by_seed: dict[int | None, dict[str, Path]], folder: Path) -> dict[str, str]:
    """Move outputs into a run's folder, and return their digests. A name that several seeds have gets `seed-N/`."""
    times = Counter(name for own in by_seed.values() for name in own)
    files = {
        f"seed-{seed}/{name}" if times[name] > 1 else name: path
        for seed, own in by_seed.items()
        for name, path in own.items()
    }
    targets = {name: folder / os.path.normpath(name).replace("../", "") for name in files}
    for name, target in targets.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(files[name], target)
    return digests.of_files({name: str(target) for name, target in targets.items()})
