"""SHA-256 of every byte."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress

from harness.workspace.tree import Blob, Content, File, SourceChanged

_CHUNK = 1 << 20


def of_bytes(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def of_file(path: str) -> str:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        digest = hashlib.sha256(os.read(descriptor, 1 << 16))
        while chunk := os.read(descriptor, _CHUNK):
            digest.update(chunk)
    finally:
        os.close(descriptor)
    return f"sha256:{digest.hexdigest()}"


def of_files(paths: Mapping[str, str]) -> dict[str, str]:
    """Threads pay for large files, since hashlib lets go of the interpreter; for small ones they only cost."""
    sample = list(paths.values())[:: max(1, len(paths) // 50)]
    if len(paths) < 2 or sum(map(os.path.getsize, sample)) < len(sample) * _CHUNK:
        return {name: of_file(path) for name, path in paths.items()}
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        return dict(zip(paths, pool.map(of_file, paths.values()), strict=True))


class Digests:
    """Reads each source of a run once. A copy that a command has run in is hashed with `of_files` instead."""

    def __init__(self) -> None:
        self._known: dict[File, str] = {}

    def known(self, file: File) -> str | None:
        return self._known.get(file)

    def __call__(self, files: Mapping[str, Content]) -> dict[str, str]:
        """Return the digest of each file as it was when it was stamped. Raises SourceChanged if that cannot be had."""
        new = {name: file for name, file in files.items() if isinstance(file, File) and file not in self._known}
        found: dict[str, str] = {}
        with suppress(FileNotFoundError):
            found = of_files({file.path: file.path for file in new.values()})
        for name, file in new.items():
            if not file.unchanged:
                raise SourceChanged(name)
        self._known |= {file: found[file.path] for file in new.values()}
        return {
            name: of_bytes(content.data) if isinstance(content, Blob) else self._known[content]
            for name, content in sorted(files.items())
        }


def only_line_endings(path: str, digest: str) -> bool:
    """Return whether the file would have this digest with LF, or with CRLF, throughout."""
    unix, windows = hashlib.sha256(), hashlib.sha256()
    with open(path, "rb") as file:
        while chunk := file.read(_CHUNK):
            if b"\0" in chunk:
                return False
            lines = (chunk + file.readline(_CHUNK)).replace(b"\r\n", b"\n")
            unix.update(lines)
            windows.update(lines.replace(b"\n", b"\r\n"))
    return digest.removeprefix("sha256:") in (unix.hexdigest(), windows.hexdigest())
