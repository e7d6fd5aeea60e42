"""Sends `urllib.request`'s requests through wasi:http. The host does TLS, and urllib follows redirects."""

import io
import re
from collections.abc import Iterable
from http.client import HTTPMessage, responses
from typing import Any
from urllib.error import URLError
from urllib.request import AbstractHTTPHandler, Request
from urllib.response import addinfourl

from componentize_py_types import Err
from wit_world.imports import outgoing_handler, streams
from wit_world.imports import wasi_http_types as wasi

# The host sets these itself, and refuses them from a guest.
HOSTS_OWN = {"host", "connection", "keep-alive", "transfer-encoding", "upgrade", "te"}
READ_BYTES = 1 << 16


class WasiHandler(AbstractHTTPHandler):
    # Before the handler that uses sockets.
    handler_order = 400

    def http_request(self, request: Request) -> Request:
        return self.do_request_(request)

    def http_open(self, request: Request) -> addinfourl:
        try:
            return _exchange(request)
        except Err as error:
            reason = _reason(error.value)
        raise URLError(f"{reason}, at {request.host}")

    https_request, https_open = http_request, http_open


def _exchange(request: Request) -> addinfourl:
    fields = [(name, str(value).encode("latin-1")) for name, value in request.header_items()]
    outgoing = wasi.OutgoingRequest(wasi.Fields.from_list([it for it in fields if it[0].lower() not in HOSTS_OWN]))
    method = request.get_method()
    known = getattr(wasi, f"Method_{method.title()}", None)
    outgoing.set_method(known() if known and known is not wasi.Method_Other else wasi.Method_Other(method))
    outgoing.set_scheme(wasi.Scheme_Https() if request.type == "https" else wasi.Scheme_Http())
    outgoing.set_authority(request.host)
    outgoing.set_path_with_query(request.selector if request.selector.startswith("/") else f"/{request.selector}")
    body = outgoing.body()
    # A resource must be dropped before the one that it came from, so each has a `with`.
    with outgoing_handler.handle(outgoing, _options(request.timeout)) as future, future.subscribe() as answered:
        _send(body, request.data)
        answered.block()
        answer = future.get().value
        if isinstance(answer, Err):
            raise answer
    with answer.value as response:
        headers = HTTPMessage()
        with response.headers() as received:
            for name, value in received.entries():
                headers[name] = value.decode("latin-1")
        status = response.status()
        result = addinfourl(_receive(response), headers, request.full_url, status)
    vars(result).update(msg=responses.get(status, ""), reason=responses.get(status, ""))
    return result


def _options(timeout: object) -> Any:
    if not isinstance(timeout, int | float):
        return None
    options = wasi.RequestOptions()
    for setter in options.set_connect_timeout, options.set_first_byte_timeout, options.set_between_bytes_timeout:
        setter(int(timeout * 1e9))
    return options


def _send(body: Any, data: Any) -> None:
    """Gives up quietly if the other side does, since the answer then says why."""
    pieces: Iterable[bytes] = [data.read()] if hasattr(data, "read") else data or []
    rest = memoryview(data if isinstance(data, bytes | bytearray | memoryview) else b"".join(pieces))
    try:
        with body.write() as stream, stream.subscribe() as writable:
            while rest:
                writable.block()
                room = stream.check_write()
                stream.write(bytes(rest[:room]))
                rest = rest[room:]
        wasi.OutgoingBody.finish(body, None)
    except Err:
        pass


def _receive(response: Any) -> io.BytesIO:
    pieces = []
    with response.consume() as body, body.stream() as stream:
        try:
            while True:
                pieces.append(stream.blocking_read(READ_BYTES))
        except Err as error:
            if not isinstance(error.value, streams.StreamError_Closed):
                with error.value.value as failure:
                    raise URLError(f"the answer broke off: {failure.to_debug_string()}") from None
    return io.BytesIO(b"".join(pieces))


def _reason(code: Any) -> str:
    """Such as "connection refused" for `ErrorCode_ConnectionRefused`."""
    if code is None:
        return "the method or the URL is not valid"
    name = type(code).__name__.replace("ErrorCode_", "").replace("Error_", "")
    words = re.sub(r"(?<=.)(?=[A-Z])", " ", name).lower()
    return f"{words}: {detail}" if isinstance(detail := getattr(code, "value", None), str) else words
