"""What every form of table shares: a file that may be compressed, and the ways to read it and write it again."""

from __future__ import annotations

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import resource
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, Self

import pandas as pd
import pyarrow as pa

from harness.data.tables import Changes
from harness.errors import ReadError
from harness.text import decode_file

NewColumns = Mapping[str, "pd.Series[Any]"]  # for each column, the new texts by rising position. None empties a cell

TOO_LARGE = "`pin` it instead, and declare a table of its ids and labels"
MAX_BYTES = 4 * 2**30  # of one file, once unpacked
_COPIES = 3  # the least that reading takes, in sizes of the file: its bytes, its cells, and room to parse them
_DAMAGED = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class Source(ABC):
    """An opened table, whose rows are named by position. No method writes to disk."""

    @property
    @abstractmethod
    def frame(self) -> pd.DataFrame:
        """The table with every cell as text. A missing value is the empty text."""

    @abstractmethod
    def with_cells(self, columns: NewColumns) -> Changes:
        """Return this table's files with other values in some cells."""

    @abstractmethod
    def with_rows(self, rows: Sequence[tuple[Self, Sequence[int]]]) -> Changes:
        """Return this table's files with exactly these rows: its own, or those of other tables of the same form."""

    @property
    def form(self) -> type[Source]:
        """Tables of one form can take each other's rows."""
        return type(self)

    @property
    def stray_quotes(self) -> str:
        """Where a reader that honours every quote would join rows that are read apart here, if anywhere."""
        return ""

    def pieces(self, positions: Sequence[int]) -> Sequence[tuple[Source, Sequence[int]]]:
        """Return these rows as `with_rows` takes them. A table of shards names the shard that holds each."""
        return [(self, positions)]


def text_frame(columns: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(cells, dtype=str) for name, cells in columns.items()})


class _Zstd:
    """Arrow's codec, which refuses a file that was cut short, in the shape of the standard library's."""

    open = partial(pa.CompressedInputStream, compression="zstd")
    compress = partial(pa.compress, codec="zstd", asbytes=True)


_CODECS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": _Zstd, ".zstd": _Zstd}


@dataclass
class TableFile:
    name: str  # as declared
    path: Path
    changes: Changes = field(default_factory=dict)  # it is read as it would be after these

    @property
    def given(self) -> bytes | None:
        """The bytes to read in place of those at `path`, if there are any."""
        new = self.changes.get(self.name)
        return new if isinstance(new, bytes) else None

    @property
    def compression(self) -> str:
        last = PurePosixPath(self.name).suffix.lower()
        return last if last in _CODECS or last == ".zip" else ""

    @property
    def suffix(self) -> str:
        """The suffix that says how the rows are written: `.csv` for `test.CSV.gz`."""
        if self.compression == ".zip":
            return PurePosixPath(self._member).suffix.lower()
        return PurePosixPath(self.name.lower().removesuffix(self.compression)).suffix

    @cached_property
    def content(self) -> bytes:
        try:
            require_room(self.name, self.path.stat().st_size if self.given is None else len(self.given))
            with self._open() as stored:
                content = self._unpack(stored) if self.compression else stored.read()
        except _DAMAGED as error:
            raise self._unreadable(error) from None
        if content.startswith(b"version https://git-lfs"):
            raise ReadError(f"{self.name} is a Git LFS pointer, not the data", help="run `git lfs pull`")
        return content

    @cached_property
    def utf8(self) -> bytes:
        """The content, once it is known to be UTF-8."""
        if not self.content.isascii():
            decode_file(self.content, self.name)
        return self.content

    @property
    def mark(self) -> bytes:
        """The byte order mark, if the file starts with one."""
        return codecs.BOM_UTF8 if self.content.startswith(codecs.BOM_UTF8) else b""

    @cached_property
    def newline(self) -> str:
        found = re.search(rb"\r*\n|\r", self.content)
        return found.group().decode() if found else "\n"

    def lines(self, *, breaks: str = "") -> io.TextIOWrapper:
        """Iterate over lines with their ends. `str.splitlines` would also break at U+2028 and form feeds."""
        return io.TextIOWrapper(io.BytesIO(self.utf8), encoding="utf-8-sig", newline=breaks)

    def holding(self, new: str | bytes) -> Changes:
        """Return this file with other content, and the byte order mark and compression that it had."""
        if isinstance(new, str):
            new = self.mark + new.encode()
        return {self.name: self._pack(new) if self.compression else new}

    @cached_property
    def _member(self) -> str:
        try:
            with self._open() as stored, zipfile.ZipFile(stored) as archive:
                names = [n for n in archive.namelist() if not n.endswith("/") and not n.startswith("__MACOSX/")]
        except _DAMAGED as error:
            raise self._unreadable(error) from None
        if len(names) != 1:
            raise ReadError(f"{self.name} holds {len(names)} files, not one", help="unpack it in a `prepare` stage")
        return names[0]

    def _open(self) -> BinaryIO:
        return self.path.open("rb") if self.given is None else io.BytesIO(self.given)

    def _pack(self, content: bytes) -> bytes:
        """No time stamp is written, since it would defeat the cache of stages."""
        if self.compression == ".zip":
            packed = io.BytesIO()
            with zipfile.ZipFile(packed, "w") as archive:
                archive.writestr(zipfile.ZipInfo(self._member), content, zipfile.ZIP_DEFLATED)
            return packed.getvalue()
        if self.compression == ".gz":
            return gzip.compress(content, compresslevel=1, mtime=0)
        return bytes(_CODECS[self.compression].compress(content))

    def _unpack(self, stored: BinaryIO) -> bytes:
        codec, whole = _CODECS.get(self.compression), io.BytesIO()
        with codec.open(stored) if codec else zipfile.ZipFile(stored).open(self._member) as stream:
            while chunk := stream.read(2**24):
                whole.write(chunk)
                require_room(self.name, whole.tell())
        return whole.getvalue()

    def _unreadable(self, error: Exception) -> ReadError:
        return ReadError(f"{self.name} cannot be read: {getattr(error, 'strerror', None) or error}")


def require_room(name: str, size: int) -> None:
    """Raise ReadError if a file that holds at least `size` bytes is past the limit, or cannot fit in memory."""
    if size > MAX_BYTES:
        message = f"{name} holds more than {MAX_BYTES / 2**30:g} GiB, the limit for one file of a table"
        raise ReadError(message, help=TOO_LARGE)
    if size * _COPIES > memory():
        raise ReadError(
            f"{name} does not fit in memory: it holds {size / 2**20:,.0f} MiB or more, reading takes {_COPIES} times "
            f"that, and this process may use {memory() / 2**20:,.0f} MiB",
            help=TOO_LARGE,
        )


@cache
def memory() -> int:
    """Return the bytes that this process may use: the least of the machine's, the container's and `ulimit`'s."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limit for limit in limits if limit > 0)
