"""What the harness asks git, and the stub of a repository that a copy gets in place of the real one."""

import hashlib
import os
import subprocess
import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path

from harness.workspace.layout import repository

_FARTHEST_TAG = 1000  # each commit since a tag costs a file


def ask(folder: Path, *words: str) -> str | None:
    """Return what a git command prints in this folder, or None if it fails."""
    env = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
    with suppress(OSError, subprocess.SubprocessError):
        argv = ["git", "--no-optional-locks", *words]
        return os.fsdecode(subprocess.check_output(argv, cwd=folder, env=env, stderr=subprocess.DEVNULL, timeout=60))
    return None


def state(root: Path) -> dict[str, str | bool | None] | None:
    """Return the commit and whether anything but a receipt has changed since, or None outside a repository."""
    status = repository(root) and ask(root, "status", "--porcelain=v2", "--branch", "--", ":/", ":!receipts")
    if not status:
        return None
    lines = status.splitlines()
    commit = next(line.split()[-1] for line in lines if line.startswith("# branch.oid"))
    return {"commit": None if commit == "(initial)" else commit, "dirty": any(line[0] != "#" for line in lines)}


def worktrees(root: Path) -> dict[Path, Path]:
    """Return the repository's other worktrees, each with the place in it that matches `root`."""
    lines = _line(root, "worktree", "list", "--porcelain").splitlines()
    tops = [Path(line.removeprefix("worktree ")).resolve() for line in lines if line.startswith("worktree ")]
    own = max((top for top in tops if root.is_relative_to(top)), key=lambda top: len(top.parts), default=None)
    return {top: top / root.relative_to(own) for top in tops if own and top != own and top.is_dir()}


def root_in_worktree(root: Path, folder: Path) -> Path | None:
    """Return where the project is in the other worktree that holds this folder, if one does."""
    others = {top: place for top, place in worktrees(root).items() if folder.resolve().is_relative_to(top)}
    top = max(others, key=lambda top: len(top.parts), default=None)
    if top is None or (root.is_relative_to(top) and folder.resolve().is_relative_to(root)):
        return None
    return others[top]


def make_stub(top: Path, folder: Path) -> None:
    """Write to `folder` a repository that knows the commit, branch and nearest tags of `top`, and no history.

    Scripts often log `git rev-parse HEAD` or `git describe`. The real repository would also hand them old receipts,
    hidden labels and commit messages. Here the commit is replaced (see `git replace`) by a blank one.
    """
    branch = _line(top, "symbolic-ref", "--quiet", "HEAD")
    head = _line(top, "log", "-1", "--no-show-signature", "--format=%H %cd", "--date=raw")
    if not (branch or head):
        return
    commit, _, date = head.partition(" ")
    algorithm, signature = "sha256" if len(commit) == 64 else "sha1", f"harness <> {date}"
    sha256 = "repositoryformatversion = 1\n[extensions]\nobjectformat = sha256" if algorithm == "sha256" else ""
    texts = {"config": f"[core]\nbare = false\nuseReplaceRefs = true\n{sha256}", "HEAD": f"ref: {branch}"}
    texts["info/exclude"] = "*"  # or `git clean` would remove the whole copy
    for name in ("objects", "refs/heads"):
        (folder / name).mkdir(parents=True)
    if commit:
        add, tags = partial(_add_object, folder, algorithm), _nearest_tags(top)
        tree, line = add("tree", ""), list[str]()  # blank commits, the newest first
        for _ in range(1 + max((distance for distance, _ in tags.values()), default=0)):
            parent = f"parent {line[0]}\n" if line else ""
            people = f"author {signature}\ncommitter {signature}\n"
            line.insert(0, add("commit", f"tree {tree}\n{parent}{people}\nA copy has no history.\n"))
        texts |= {f"refs/replace/{commit}": line[0], branch or "HEAD": commit}
        for name, (distance, annotated) in tags.items():
            target = line[distance] if distance else commit
            tag = f"object {target}\ntype commit\ntag {name}\ntagger {signature}\n\n"
            texts[f"refs/tags/{name}"] = add("tag", tag) if annotated else target
    for name, text in texts.items():
        _write(folder / name, os.fsencode(f"{text}\n"))


def _add_object(folder: Path, algorithm: str, kind: str, text: str) -> str:
    """Store an object as git does, and return its name."""
    body = os.fsencode(text)
    content = f"{kind} {len(body)}\0".encode() + body
    name = hashlib.new(algorithm, content, usedforsecurity=False).hexdigest()
    _write(folder / "objects" / name[:2] / name[2:], zlib.compress(content))
    return name


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def _nearest_tags(top: Path) -> dict[str, tuple[int, bool]]:
    """Return the tags that `git describe` names, with and without `--tags`: how far back, and whether annotated."""
    tags = {}
    for options in (["--tags"], []):
        described = _line(top, "describe", "--long", *options)
        if not described:
            break
        name, distance, _ = described.rsplit("-", 2)
        near = int(distance) <= _FARTHEST_TAG
        tags[name if near else described] = int(distance) if near else 0, not options
    return tags


def _line(top: Path, *words: str) -> str:
    return (ask(top, *words) or "").strip()
