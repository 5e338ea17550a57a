"""One call to a model's API, whichever HTTP library makes it: answered from a tape, or sent and written to one."""

from __future__ import annotations

import _thread
import atexit
import contextlib
import hashlib
import json
import os
import re
import sys
import time
import zlib
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from ..runtime.journal import append_to, journal

# The files of the recording's folder that are about calls.
_TAPE, _SETTINGS, _REPLIES = (f"{journal.folder}/{name}" for name in ("tape", "tape-settings", "tape-replies"))

# How the path of each API ends, and the fields of which its request has at least one.
_APIS = {
    r"/(?:completions|embeddings|responses)": {"messages", "prompt", "input"},
    r"/messages|:(?:rawPredict|streamRawPredict)": {"messages"},
    r":(?:generateContent|streamGenerateContent|embedContent|batchEmbedContents)": {"contents", "content", "requests"},
    r"/api/(?:chat|generate|embed|embeddings)": {"model"},
}
_KEPT_IN_QUERY = ("alt", "api-version", "beta")  # any other parameter may be a key
_HOLDS_KEY = re.compile(r"(?i)auth|key|token|secret|sig|code|pass")  # the name of a header or a parameter
_SHORTEST_KEY = 12  # a local server's `not-needed` is no key, and may be a word of a prompt
_OUTCOME = ("id", "status", "type", "reply", "error", "closed", "code")  # what a replayed call takes from the tape

_settings: dict[str, Any] = {"missing": "send", "code": ""}
with contextlib.suppress(FileNotFoundError), open(_SETTINGS, encoding="utf-8") as _file:
    _settings = json.load(_file)
_HAS_REPLIES = os.path.exists(_REPLIES)
_unfinished: set[ModelCall] = set()
_failed: dict[tuple[str, int], int] = {}  # the id of each try that failed, by its key and its caller


class ModelCall:
    """If it is `answered`, the library makes its response from `status`, `headers` and `body`, or raises `error`.

    Otherwise the library sends the request, and passes on what arrives: `receive`, then `chunks`, then `finish`.
    """

    def __init__(self, url: str, headers: Iterable[tuple[Any, Any]], request: dict[str, Any]) -> None:
        parts = urlsplit(url)
        query = parse_qsl(parts.query)
        values = [str(value).rpartition(" ")[2] for name, value in (*headers, *query) if _HOLDS_KEY.search(str(name))]
        values += [unquote(parts.password or ""), *journal.secrets.values()]
        self.keys = sorted({value for value in values if len(value) >= _SHORTEST_KEY}, key=len, reverse=True)
        kept = urlencode([(name, value) for name, value in query if name in _KEPT_IN_QUERY])
        path = self._without_keys(unquote(parts.path) + f"?{kept}" * bool(kept))
        # The order of a schema's fields matters to a model, so only the top level is sorted.
        self.request = self._without_keys(_json(dict(sorted(request.items()))))
        began, key = time.time_ns(), hashlib.sha256(_encoded(f"{path} {self.request}")).hexdigest()[:32]
        self.caller = key, _caller()
        self.entry: dict[str, Any] = {
            "key": key,
            "id": _failed.pop(self.caller, began),  # orders identical requests. A further try, and a replay, keep it
            "began": began,
            "host": parts.netloc.rpartition("@")[2],
            "path": path,
            "entropy": journal.entropy,
        }
        self.form = f"{path} {bool(request.get('stream'))}"  # replies of one form can stand in for each other
        self.chunks: list[bytes] = []
        self.encoding = ""
        self.answered, self.status, self.body = False, 0, b""
        self.headers: dict[str, str] = {}
        self.error = ""  # why the service could not be reached, if that is what the tape has

    def look_up(self) -> None:
        """Take the next reply that the tape has for this request, or do what the settings say of a missing one."""
        found, source = self._earlier_reply() if _HAS_REPLIES else (None, "")
        if found is not None:
            self.entry.update({name: found[name] for name in _OUTCOME if name in found}, source=source)
            self.answered, self.status = True, found.get("status", 0)
            self.body = found.get("reply", "").encode("utf-8", "surrogateescape")
            self.error = "" if self.status else f"{found.get('error')}, when the tape was recorded"
            self.headers = {"Content-Type": found.get("type"), "Content-Length": str(len(self.body))}
            self.headers["x-should-retry"] = "false"  # an SDK then does not wait for a recorded failure to pass
            self._write()
        elif _settings["missing"] != "send":
            self.entry["source"] = "missing"
            self._write()
            os._exit(1)  # scripts swallow exceptions
        else:
            _unfinished.add(self)

    def receive(self, status: int, headers: Any) -> None:
        self.entry.update(status=status, type=headers.get("Content-Type", "application/json"))
        self.status, self.encoding = status, headers.get("Content-Encoding", "").lower()

    @contextlib.contextmanager
    def noting_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.finish(error)
            raise

    def passing_on(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """Hand each piece of a reply to the script as it arrives, and finish after the last."""
        with self.noting_failure():
            for chunk in chunks:
                self.chunks.append(chunk)
                yield chunk
        self.finish()

    def close(self) -> None:
        """The script has stopped reading, perhaps before the reply's end."""
        self.finish(GeneratorExit())

    def finish(self, error: BaseException | None = None) -> None:
        """Write the call to the tape, once. An error's text may hold the URL with its key, so only its type is kept."""
        try:
            _unfinished.remove(self)
        except KeyError:
            return
        if isinstance(error, GeneratorExit):
            self.entry.update(closed=True, code=_settings["code"])
        elif error:
            self.entry["error"] = type(error).__name__
        if self.status >= 400 or "error" in self.entry:
            _failed[self.caller] = self.entry["id"]
        reply = _decompressed(b"".join(self.chunks), self.encoding).decode("utf-8", "surrogateescape")
        self.entry["reply"] = self._without_keys(reply)
        if self.status not in range(300, 400):  # the request that follows a redirect is the call
            self._write()

    def _write(self) -> None:
        line = f'{_json(dict(self.entry, ended=time.time_ns()))[:-1]},"request":{self.request}}}\n'
        try:
            append_to(_TAPE, _encoded(line))
        except OSError as error:
            _end_process(f"its tape cannot be written ({error.strerror})")  # or it would pay for replies that are lost

    def _earlier_reply(self) -> tuple[Any, str]:
        """Each reply is given once, to whichever process asks first. A failure is given as often as it is retried."""
        import sqlite3

        # Where the service can be asked, another server's reply is not good enough. A tape may be replayed anywhere.
        host = self.entry["host"] if _settings["missing"] == "send" else None
        query = "SELECT rowid, failed, entry FROM replies WHERE key = ? AND host = ifnull(?, host) ORDER BY failed, id"
        # No connection is kept, so that threads and forked processes need no care.
        with contextlib.closing(sqlite3.connect(_REPLIES, timeout=600)) as replies, replies:
            replies.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY; BEGIN IMMEDIATE")
            for row, failed, entry in replies.execute(f"{query} LIMIT 1", (self.entry["key"], host)).fetchall():
                replies.execute("DELETE FROM replies WHERE rowid = ? AND NOT ?", (row, failed))
                return json.loads(entry), "tape"
            if _settings["missing"] != "empty":
                return None, ""
            found = replies.execute("SELECT entry FROM empty WHERE form = ?", (self.form,)).fetchone()
        return json.loads(found[0]) if found else {"status": 200, "type": "application/json", "reply": "{}"}, "empty"

    def _without_keys(self, text: str) -> str:
        for key in self.keys:
            text = text.replace(key, "[key]")
        return text


def begin(url: str, headers: Iterable[tuple[Any, Any]], body: Any) -> ModelCall | None:
    """The call that a POST makes, or None for other traffic. `body` is bytes, text or the value to send as JSON."""
    path = unquote(urlsplit(url).path).rstrip("/")
    fields = next((fields for ending, fields in _APIS.items() if re.search(f"(?:{ending})$", path)), None)
    if fields is None:
        return None
    try:
        request = json.loads(body if isinstance(body, (bytes, bytearray, str)) else json.dumps(body))
    except (ValueError, TypeError):
        return None
    if not isinstance(request, dict) or fields.isdisjoint(request):
        return None
    call = ModelCall(url, headers, request)
    try:
        call.look_up()
    except Exception as error:
        _end_process(f"its earlier replies cannot be read ({type(error).__name__}: {error})")
    return call


def _caller() -> int:
    """The task that is running, or else the thread."""
    try:
        return id(sys.modules["asyncio"].current_task())
    except (KeyError, AttributeError, RuntimeError):
        return _thread.get_ident()


def _decompressed(body: bytes, encoding: str) -> bytes:
    """A client asks only for the encodings whose modules it has imported. It may have decoded the body already."""
    for name in {"br": ("brotli", "brotlicffi"), "zstd": ("compression.zstd", "backports.zstd")}.get(encoding, ()):
        with contextlib.suppress(Exception):
            return bytes(sys.modules[name].decompress(body))
    with contextlib.suppress(Exception):
        if encoding == "zstd":
            decompressor = sys.modules["zstandard"].ZstdDecompressor()
            return bytes(decompressor.stream_reader(body, read_across_frames=True).read())
        if encoding in ("gzip", "deflate"):
            return zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(body)
    return body


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")  # which spells a lone surrogate as JSON does


def _end_process(why: str) -> None:
    os.write(2, f"harness: the process was ended, since {why}\n".encode())
    os._exit(1)


@atexit.register
def _close_unfinished() -> None:
    for call in list(_unfinished):
        call.close()


os.register_at_fork(after_in_child=_unfinished.clear)
