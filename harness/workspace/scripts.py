"""Shell scripts and makefiles, adapted for the length of one command so that they do not undo its guards.

Python finds the recorder, and the redirection of editable installs, through the first folder of PYTHONPATH. So each
assignment to that variable gets this folder in front, whichever program then starts whichever interpreter. And only
bash can tell that a program has failed before a pipe, so a script that has a pipe gets the `sh` that is bash.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.workspace.copy import Copy
from harness.workspace.tree import Stamp, stamp

# It stands first on PATH. Where the system's `echo` expands backslashes, as dash's does, this one does too.
SH = r"""#!/bin/sh
case $(echo '\n') in ?*) exec bash "$@" ;; *) exec bash -O xpg_echo "$@" ;; esac
"""
_MAKE_WITH_SH = "\n\nSHELL := $(patsubst /bin/sh,sh,$(SHELL))\n"
PIPE = re.compile(r"(?<!\|)\|(?!\|)")
_MAKEFILE = re.compile(r"(?:^|/)(?:gnu)?makefile$|\.mk$", re.IGNORECASE)
# After a comma or a function's name it is an argument in Python code that the script holds.
_ASSIGNMENT = re.compile(r"(?<![\w${,])(?<!, )(?<!\w\()PYTHONPATH=")
_MAKE_ASSIGNMENT = re.compile(rf"(?<![\w({{])PYTHONPATH(?:[ \t]+:*|[ \t]*(?::+|\?))=[ \t]*|{_ASSIGNMENT.pattern}")
_NO_VALUE = re.compile(r"""(?:""|'')?(?:[\s;&|)]|$)""")
_UNSET = re.compile(r"\bunset (?:-v )?PYTHONPATH(?=[ \t]*(?:[;&\n]|$))|(?<=env )-u ?PYTHONPATH(?= +[^- ])")
_SHELL_LINE = re.compile(r"#!.*\b(?:ba|da|z)?sh\b")
_LARGEST = 1 << 20


def keeping_imports(text: str, assignment: re.Pattern[str] = _ASSIGNMENT) -> str:
    """Return shell or make code in which PYTHONPATH always starts with the folder that HARNESS_IMPORTS names."""

    def with_folder(match: re.Match[str]) -> str:
        return match[0] + "${HARNESS_IMPORTS}" + ("" if _NO_VALUE.match(match.string, match.end()) else ":")

    text = _UNSET.sub(lambda match: "export PYTHONPATH=" if match[0].startswith("unset") else "PYTHONPATH=", text)
    return assignment.sub(with_folder, text)


def in_copy(copy: Copy) -> dict[str, str]:
    """Return the text of each shell script and makefile that is as the copy was given it, by its name."""
    texts = {}
    for name, content in copy.tree.files.items():
        is_named = name.endswith((".sh", ".bash", ".sbatch", ".slurm")) or _MAKEFILE.search(name)
        if content.size < _LARGEST and (is_named or (content.executable and "." not in os.path.basename(name))):
            with suppress(OSError):
                path = copy.path(name)
                text = os.fsdecode(path.read_bytes())  # which gives the same bytes back
                if (is_named or _SHELL_LINE.match(text)) and copy.untouched(name, stamp(path.lstat())):
                    texts[name] = text
    return texts


@contextmanager
def adapted(copy: Copy, texts: dict[str, str], has_path: bool) -> Iterator[None]:
    """Adapt these scripts in the copy, and afterwards put back each that the command has left alone.

    `has_path` says whether the person has a PYTHONPATH of their own.
    """
    changes = {
        name: _adapted_makefile(text, has_path) if _MAKEFILE.search(name) else _adapted_script(text)
        for name, text in texts.items()
    }
    written = {name: _rewrite(copy.path(name), new) for name, new in changes.items() if new != texts[name]}
    try:
        yield
    finally:
        for name, before in written.items():
            if copy.regular(name) and stamp(copy.path(name).lstat()) == before:
                copy.trust(name, _rewrite(copy.path(name), texts[name]))


def _rewrite(path: Path, text: str) -> Stamp:
    """Write a file and keep its time, or make would take whatever depends on it for outdated."""
    modified = path.stat().st_mtime_ns
    path.write_bytes(os.fsencode(text))
    os.utime(path, ns=(modified, modified))
    return stamp(path.lstat())


def _adapted_makefile(text: str, has_path: bool) -> str:
    """Every line keeps its number. A makefile that chooses another shell keeps that."""
    if not has_path:  # `?=` would take the harness's folder for the person's choice
        text = re.sub(r"\b(PYTHONPATH[ \t]*)\?=", r"\1:=", text)
    return keeping_imports(text, _MAKE_ASSIGNMENT) + (_MAKE_WITH_SH if PIPE.search(text) else "")


def _adapted_script(text: str) -> str:
    if PIPE.search(text):
        text = re.sub(r"\A#! ?/bin/sh(?= -)", "#!/usr/bin/env -S sh", text)
        text = re.sub(r"\A#! ?/bin/sh\b", "#!/usr/bin/env sh", text)
    return keeping_imports(text)
