"""What a failed command looked for in its copy, and would have found in the project."""

import glob
import os
import re
from collections.abc import Callable, Iterator

from harness.workspace.copy import Copy
from harness.workspace.layout import inside

NOT_FOUND = re.compile(
    r"no such file|not found|not exist|can(?:not|'t|’t) (?:open|find)|no module named", re.IGNORECASE
)
_MODULE = re.compile(r"No module named '(\w+)")
_PATH = re.compile(r"""'([^']+)'|"([^"]+)"|‘([^’]+)’|([^\s'"‘’:,()]+)""")


def absent(copy: Copy, output: str, hidden: Callable[[str], bool]) -> list[str]:
    """Return the paths that the output's last complaints name. `hidden` says if the sandbox hides a path."""
    layout, found = copy.layout, []
    for line in filter(NOT_FOUND.search, output[-4000:].splitlines()):
        for path in _paths(line, str(layout.workdir)):
            if os.path.isabs(path) and inside(path, copy.root.parent):
                path = os.path.relpath(path, copy.folder)
            name = layout.name(path)
            if os.path.isabs(path) and inside(name, ".."):
                lacking = hidden(path) and os.path.exists(path)
            else:
                lacking = os.path.exists(layout.path(name)) and not os.path.exists(copy.path(name))
            # Outputs and data are absent by design, and no declaration should bring them back.
            if lacking and name not in layout.outputs and name not in layout.tables:
                found.append(path if os.path.isabs(path) and inside(name, "..") else name)
    return list(dict.fromkeys(found))


def _paths(line: str, workdir: str) -> Iterator[str]:
    module = _MODULE.search(line)
    if module:  # the error does not say where Python looked
        for pattern in (f"../{module[1]}", f"../*/{module[1]}", f"../../{module[1]}"):
            yield from (path for end in (".py", "/") for path in sorted(glob.glob(pattern + end, root_dir=workdir)))
    else:
        spelt = ("".join(groups) for groups in _PATH.findall(line))
        yield from (path for path in spelt if re.search(r"/\w|\.\w", path) and "\0" not in path)
