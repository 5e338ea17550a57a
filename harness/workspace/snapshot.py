"""The project's files, set aside when a run begins, so that later edits reach no digest and no copy."""

import os
from dataclasses import replace
from pathlib import Path

from harness.workspace.copy import LARGE, cannot_copy, duplicate, set_mode_and_time
from harness.workspace.tree import Blob, Content, File, Tree


def snapshot(tree: Tree, folder: Path) -> Tree:
    """The same tree with its files in `folder`, less any that has vanished, such as an editor's swap file.

    A large file is only linked to, since it would be copied twice. A copy refuses one that has changed since.
    """
    files: dict[str, Content] = {}
    for name, content in tree.files.items():
        path = f"{folder}/{name.replace('../', '(up)/')}"
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            files[name] = _set_aside(content, path)
        except FileNotFoundError:
            continue
        except OSError as error:
            raise cannot_copy(name, error) from None
    return replace(tree, files=files)


def _set_aside(content: Content, path: str) -> File:
    if isinstance(content, Blob):
        Path(path).write_bytes(content.data)
        set_mode_and_time(path, content, os.stat(path).st_mtime_ns - 10**9)
    elif content.size >= LARGE:
        os.symlink(content.path, path)
        return File(path, content.stamp)
    else:
        duplicate(content.path, path, content.size)
        set_mode_and_time(path, content, content.stamp[2])
    return File.at(path)
