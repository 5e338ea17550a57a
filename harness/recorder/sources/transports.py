"""The HTTP libraries under every SDK. Each hands its POSTs to `model_calls`, which is loaded with the first of them.

vcrpy is not used. It needs Python 3.11, wrapt and PyYAML in the user's interpreter, holds a cassette in memory,
searches it from the start for each request, and saves it whole.
"""

from __future__ import annotations

import _thread
import functools
import io
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import AsyncIterator, Callable, Iterator
    from typing import Any

    from .model_calls import ModelCall

MODULES = ["httpx", "httpx2", "requests.adapters", "urllib.request", "aiohttp"]
_loading = _thread.RLock()


def patch(module: Any) -> None:
    others = {"requests.adapters": _patch_requests, "urllib.request": _patch_urllib, "aiohttp": _patch_aiohttp}
    others.get(module.__name__, _patch_httpx)(module)


def _begin(method: str, url: object, headers: Any, body: Any) -> ModelCall | None:
    if method.upper() != "POST":
        return None
    with _loading:  # the recorder's own loader would hand a second thread half a module
        from .model_calls import begin

    return begin(str(url), headers.items(), body)


def _replace(owner: Any, method: Any) -> Any:
    """Put a function in the place of the method with its name, and return that method."""
    original = getattr(owner, method.__name__)
    setattr(owner, method.__name__, functools.wraps(original)(method))
    return original


def _patch_httpx(httpx: Any) -> None:
    class Tee(httpx.SyncByteStream, httpx.AsyncByteStream):  # type: ignore[misc]
        def __init__(self, call: ModelCall, stream: Any) -> None:
            self.call, self.stream = call, stream

        def __iter__(self) -> Iterator[bytes]:
            return self.call.passing_on(self.stream)

        async def __aiter__(self) -> AsyncIterator[bytes]:
            with self.call.noting_failure():
                async for chunk in self.stream:
                    self.call.chunks.append(chunk)
                    yield chunk
            self.call.finish()

        def close(self) -> None:
            self.call.close()
            self.stream.close()

        async def aclose(self) -> None:
            self.call.close()
            await self.stream.aclose()

    def replayed(call: ModelCall) -> Any:
        if call.error:
            raise httpx.ConnectError(call.error)
        return httpx.Response(call.status, headers=call.headers, stream=httpx.ByteStream(call.body))

    def recorded(call: ModelCall, response: Any) -> Any:
        call.receive(response.status_code, response.headers)
        response.stream = Tee(call, response.stream)
        return response

    def handle_request(self: Any, request: Any) -> Any:
        call = _begin(request.method, request.url, request.headers, getattr(request, "_content", None))
        if call is None or call.answered:
            return replayed(call) if call else send(self, request)
        with call.noting_failure():
            return recorded(call, send(self, request))

    async def handle_async_request(self: Any, request: Any) -> Any:
        call = _begin(request.method, request.url, request.headers, getattr(request, "_content", None))
        if call is None or call.answered:
            return replayed(call) if call else await send_async(self, request)
        with call.noting_failure():
            return recorded(call, await send_async(self, request))

    send = _replace(httpx.HTTPTransport, handle_request)
    send_async = _replace(httpx.AsyncHTTPTransport, handle_async_request)


def _patch_requests(adapters: Any) -> None:
    def send(self: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        call = _begin(request.method, request.url, request.headers, request.body)
        if call is None:
            return original(self, request, *args, **kwargs)
        if call.error:
            raise adapters.ConnectionError(call.error, request=request)
        if call.answered:
            body, make = io.BytesIO(call.body), sys.modules["urllib3"].HTTPResponse
            return self.build_response(request, make(body, call.headers, call.status, preload_content=False))
        with call.noting_failure():
            response = original(self, request, *args, **kwargs)
        call.receive(response.status_code, response.headers)
        stream = response.raw.stream
        response.raw.stream = lambda *args, **kwargs: call.passing_on(stream(*args, **kwargs))
        if call.status >= 300:
            _ = response.content  # a script may never read an error
        return response

    original = _replace(adapters.HTTPAdapter, send)


class _Socket(io.RawIOBase):
    """What `http.client` reads a response from."""

    def __init__(self, head: bytes, chunks: Iterator[bytes], to_close: tuple[Any, ...]) -> None:
        self.rest, self.chunks, self.to_close = memoryview(head), chunks, to_close

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.rest = self.rest or memoryview(next(self.chunks, b""))
        size = min(len(buffer), len(self.rest))
        buffer[:size], self.rest = self.rest[:size], self.rest[size:]
        return size

    def close(self) -> None:
        for each in self.to_close:
            each.close()
        super().close()


def _patch_urllib(urllib: Any) -> None:
    def response_of(request: Any, line: str, headers: Any, chunks: Iterator[bytes], *to_close: Any) -> Any:
        fields = [f"{name}: {value}" for name, value in headers.items() if name.lower() != "transfer-encoding"]
        head = "\r\n".join([f"HTTP/1.1 {line}", *fields, "", ""]).encode("latin-1")
        response = urllib.http.client.HTTPResponse(_Socket(head, chunks, to_close), method="POST")
        response.begin()
        response.url, response.msg = request.full_url, response.reason  # as `do_open` leaves them
        return response

    def do_open(self: Any, http_class: Any, req: Any, **options: Any) -> Any:
        call = _begin(req.get_method(), req.full_url, dict(req.header_items()), req.data)
        if call is None:
            return original(self, http_class, req, **options)
        if call.error:
            raise urllib.URLError(call.error)
        if call.answered:
            line = f"{call.status} {urllib.http.client.responses.get(call.status, '')}"
            return response_of(req, line, call.headers, iter([call.body]))
        with call.noting_failure():
            live = original(self, http_class, req, **options)
        call.receive(live.status, live.headers)
        chunks = call.passing_on(iter(live.read1, b""))
        if call.status >= 300:
            chunks = iter(list(chunks))  # a script may never read an error
        return response_of(req, f"{live.status} {live.reason}", live.headers, chunks, call, live)

    original = _replace(urllib.AbstractHTTPHandler, do_open)


class _NoConnection:
    """Stands for the protocol and the writer of a response that never had a connection."""

    connected, output_size = True, 0

    def __getattr__(self, name: str) -> Callable[..., None]:
        return lambda *args, **kwargs: None


def _patch_aiohttp(aiohttp: Any) -> None:
    calls: dict[int, ModelCall] = {}  # by the id of each `Tee`, since it has no room for an attribute

    class Tee(aiohttp.StreamReader):  # type: ignore[misc]
        __slots__ = ()

        def feed_data(self, data: bytes, *args: Any) -> Any:
            calls[id(self)].chunks.append(bytes(data))
            return super().feed_data(data, *args)

        def feed_eof(self) -> None:
            self.untee().finish()
            self.feed_eof()

        def set_exception(self, error: BaseException, *args: Any) -> None:
            # A response that is released gets a bare ClientConnectionError, also when a time-out is the cause.
            released = type(error) is aiohttp.ClientConnectionError
            self.untee().finish((sys.exc_info()[1] or GeneratorExit()) if released else error)
            self.set_exception(error, *args)

        def untee(self) -> ModelCall:
            self.__class__ = aiohttp.StreamReader
            return calls.pop(id(self))

    def tee(call: ModelCall, reader: Any) -> None:
        """Data is pushed into aiohttp's reader, and some is there already."""
        call.chunks += reader._buffer
        if reader.is_eof() or reader.exception() or call.status >= 300:
            call.finish(reader.exception())
        else:
            calls[id(reader)], reader.__class__ = call, Tee

    def replayed(call: ModelCall, session: Any, url: Any) -> Any:
        if call.error:
            raise aiohttp.ClientConnectionError(call.error)
        multidict, loop = sys.modules["multidict"], sys.modules["asyncio"].get_running_loop()
        headers = multidict.CIMultiDictProxy(multidict.CIMultiDict(call.headers))
        info = aiohttp.RequestInfo(url, "POST", multidict.CIMultiDictProxy(multidict.CIMultiDict()), url)
        given = {"request_info": info, "traces": [], "loop": loop, "session": session, "stream_writer": _NoConnection()}
        code = aiohttp.ClientResponse.__init__.__code__  # its keywords differ from one release to the next
        keywords = code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
        response = aiohttp.ClientResponse("POST", url, **{name: given.get(name) for name in keywords})
        response.version, response.status, response.reason = aiohttp.HttpVersion11, call.status, "replayed"
        response._headers = headers
        response._raw_headers = tuple((name.encode(), value.encode()) for name, value in headers.items())
        response.content = aiohttp.StreamReader(_NoConnection(), max(len(call.body), 1 << 16), loop=loop)
        response.content.feed_data(call.body)
        response.content.feed_eof()
        return response

    async def _request(self: Any, method: str, str_or_url: Any, **options: Any) -> Any:
        call, body = None, options.get("data") if options.get("json") is None else options["json"]
        if method.upper() == "POST":
            url = self._build_url(str_or_url).update_query(options.get("params") or {})
            headers = self._prepare_headers(options.get("headers"))
            call = _begin(method, url, headers, getattr(body, "_value", body))  # a Payload has its bytes there
        if call is None:
            return await original(self, method, str_or_url, **options)
        if call.answered:
            response = replayed(call, self, url)
        else:
            with call.noting_failure():
                response = await original(self, method, str_or_url, **{**options, "raise_for_status": False})
            call.receive(response.status, response.headers)
            tee(call, response.content)
        check = self._raise_for_status if options.get("raise_for_status") is None else options["raise_for_status"]
        if callable(check):
            await check(response)
        elif check:
            response.raise_for_status()
        return response

    original = _replace(aiohttp.ClientSession, _request)
