"""Unified diffs in git's form, written and applied exactly: line ends, a last line without one, and modes."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from harness.errors import HarnessError
from harness.workspace.tree import Blob, Content

_NO_NEWLINE = "\\ No newline at end of file\n"
_ABSENT = "0" * 40


class Conflict(HarnessError):
    """A file is neither what the patch starts from nor what it leads to."""


def diff(name: str, old: Blob | None, new: Blob | None) -> str:
    """Both are UTF-8 text. None is no file."""
    from difflib import unified_diff

    a, b = _quote(f"a/{name}"), _quote(f"b/{name}")
    head = [f"diff --git {a} {b}"]
    if old is None or new is None:
        head += [f"new file mode {_mode(new)}" if old is None else f"deleted file mode {_mode(old)}"]
    elif old.executable != new.executable:
        head += [f"old mode {_mode(old)}", f"new mode {_mode(new)}"]
    head += [f"index {_identify(old)}..{_identify(new)}"]
    body = list(unified_diff(_lines(old), _lines(new)))[2:]
    if body:
        end = "\t" if " " in name else ""
        head += [f"--- {'/dev/null' if old is None else a + end}", f"+++ {'/dev/null' if new is None else b + end}"]
    return "\n".join(head) + "\n" + "".join(line if line[-1] == "\n" else f"{line}\n{_NO_NEWLINE}" for line in body)


def touched(patch: str) -> list[str]:
    return [part.name for part in _parse(patch)]


def apply(patch: str, current: Callable[[str], Content | None]) -> dict[str, Blob | None]:
    """Return the new content of each file that the patch changes. A file that already has the change is left out."""
    changes: dict[str, Blob | None] = {}
    for part in _parse(patch):
        content = current(part.name)
        old = None if content is None else Blob(content.read(), content.executable)
        new = part.result(old)
        if new != old:
            changes[part.name] = new
    return changes


@dataclass
class _Hunk:
    start: int
    old: list[str] = field(default_factory=list)
    new: list[str] = field(default_factory=list)


@dataclass
class _Part:
    name: str
    before: str = ""
    after: str = ""
    executable: bool | None = None
    hunks: list[_Hunk] = field(default_factory=list)

    def result(self, old: Blob | None) -> Blob | None:
        executable = bool(old and old.executable) if self.executable is None else self.executable
        now = _identify(old)
        if now == self.after:
            return old and Blob(old.data, executable)
        if now == self.before and self.after == _ABSENT:
            return None
        if now == self.before or _ABSENT not in (now, self.before, self.after):
            lines = _lines(old)
            forward = _rewrite(lines, self.hunks)
            backward = _rewrite(lines, [_Hunk(hunk.start, hunk.new, hunk.old) for hunk in self.hunks])
            # A file that was edited since may fit both ways: the side with more lines is the better evidence.
            grows = sum(len(hunk.new) - len(hunk.old) for hunk in self.hunks) > 0
            if now != self.before and backward is not None and (forward is None or grows):
                forward = lines
            if forward is not None:
                return Blob("".join(forward).encode(errors="surrogateescape"), executable)
        raise Conflict(f"the patch does not fit {self.name}, which has changed since the run")


def _rewrite(lines: list[str], hunks: list[_Hunk]) -> list[str] | None:
    """Apply each hunk at the nearest place where all its lines match. Return None if one fits nowhere."""
    result: list[str] = []
    done = 0
    for hunk in hunks:
        size = len(hunk.old)
        places = range(done, len(lines) - size + 1) if size or not lines else range(0)
        if hunk.start in places and lines[hunk.start : hunk.start + size] == hunk.old:
            fits = [hunk.start]
        elif not (fits := [at for at in places if lines[at : at + size] == hunk.old]):
            return None
        at = min((abs(at - hunk.start), at) for at in fits)[1]
        result += lines[done:at] + hunk.new
        done = at + size
    return result + lines[done:]


def _parse(patch: str) -> Iterator[_Part]:
    for text in re.split(r"^diff --git ", patch, flags=re.MULTILINE)[1:]:
        head, *hunks = re.split(r"^@@ -(\d+).*\n", text, flags=re.MULTILINE)
        names = head.partition("\n")[0]
        first = names[: len(names) // 2]
        part = _Part((json.loads(first) if first.startswith('"') else first)[2:])
        ids = re.search(r"^index (\w+)\.\.(\w+)", head, re.MULTILINE)
        if ids:
            part.before, part.after = ids.groups()
        mode = re.search(r"^new (?:file )?mode (\d+)", head, re.MULTILINE)
        if mode:
            part.executable = mode[1] == "100755"
        for start, body in zip(hunks[::2], hunks[1::2], strict=True):
            hunk = _Hunk(max(0, int(start) - 1))
            part.hunks.append(hunk)
            for sign, line, bare in re.findall(r"([ +-])(.*)\n(\\.*\n)?", body):
                for side in {"-": [hunk.old], "+": [hunk.new]}.get(sign, [hunk.old, hunk.new]):
                    side.append(line if bare else f"{line}\n")
        yield part


def _lines(blob: Blob | None) -> list[str]:
    return re.findall(r".*\n|.+", blob.data.decode(errors="surrogateescape")) if blob else []


def _identify(blob: Blob | None) -> str:
    """Git's name for this content."""
    return hashlib.sha1(b"blob %d\0%b" % (blob.size, blob.data), usedforsecurity=False).hexdigest() if blob else _ABSENT


def _mode(blob: Blob | None) -> str:
    return "100755" if blob and blob.executable else "100644"


def _quote(path: str) -> str:
    return json.dumps(path, ensure_ascii=False) if re.search(r'["\\\x00-\x1f]', path) else path
