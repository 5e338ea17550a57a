"""What the agent has done to its workspace, as a patch."""

import stat
from contextlib import suppress
from typing import NamedTuple

from harness.workspace import patch
from harness.workspace.copy import Copy
from harness.workspace.layout import Patterns, inside
from harness.workspace.tree import Blob, Content, File, Stamp, is_tracker_folder

FILE_LIMIT = 1 << 20
PATCH_LIMIT = 4 << 20
MOST_FILES = 1000


class Edits(NamedTuple):
    patch: str
    left_out: dict[str, str]  # and why


class _LeftOut(Exception):
    pass


def collect(copy: Copy) -> Edits:
    layout, base = copy.layout, copy.tree.files
    present, folders = copy.survey()
    logs = [name for name in folders if is_tracker_folder(str(copy.path(name)))]
    caches = Patterns([*map(layout.name, layout.experiment.cache), *logs])
    changed = [
        name
        for name in present.keys() | base.keys()
        if not copy.untouched(name, present.get(name))
        and not (name in layout.outputs or name in layout.pins or name in caches)
        and name not in copy.tree.environments
        and not inside(name, ".git")
    ]
    parts: dict[str, str] = {}
    left_out, size = {}, 0
    # If there is too much, what was there before and what is small is more likely to be the agent's real work.
    for name in sorted(changed, key=lambda name: (name not in base, present.get(name, (0,))[0], name)):
        try:
            if len(parts) >= MOST_FILES:
                raise _LeftOut(f"a patch holds at most {MOST_FILES} files")
            part = _part(copy, name, present.get(name))
            if part:
                if size + len(part) > PATCH_LIMIT:
                    raise _LeftOut(f"a patch holds at most {PATCH_LIMIT >> 20} MiB")
                parts[name], size = part, size + len(part)
        except _LeftOut as reason:
            left_out[name] = str(reason)
    return Edits("".join(parts[name] for name in sorted(parts)), left_out)


def _part(copy: Copy, name: str, now: Stamp | None) -> str:
    if copy.layout.protected(name):
        raise _LeftOut("that name is reserved for the person")
    if name in copy.layout.made:
        raise _LeftOut("a stage makes it")
    if name in copy.layout.excluded:
        raise _LeftOut("it is excluded from every copy")
    if inside(name, ".."):
        raise _LeftOut("it lies outside the workspace")
    if not name.isprintable():
        raise _LeftOut("its name is not plain text")
    if now and not stat.S_ISREG(now[1]):
        raise _LeftOut("it is an environment" if stat.S_ISDIR(now[1]) else "it is not a regular file")
    old, new = _text(copy.tree.files.get(name)), _text(File(str(copy.path(name)), now) if now else None)
    return "" if old == new else patch.diff(name, old, new)


def _text(content: Content | None) -> Blob | None:
    if content is None:
        return None
    if content.size > FILE_LIMIT:
        raise _LeftOut(f"it is larger than {FILE_LIMIT >> 20} MiB")
    try:
        data = content.read()
        if "\0" not in data.decode():
            return Blob(data, content.executable)
    except UnicodeDecodeError:
        pass
    except PermissionError:
        raise _LeftOut("it cannot be read") from None
    raise _LeftOut("it is not UTF-8 text")


def text_of(content: Content) -> Blob | None:
    """Return the content, if a patch can hold it."""
    with suppress(_LeftOut, OSError):
        return _text(content)
    return None
