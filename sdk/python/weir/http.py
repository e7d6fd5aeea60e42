"""Blocking HTTP requests, to what the step's `allow.http` lists. This is `urllib.request` with less ceremony."""

import json
import urllib.error
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass
from email.message import Message
from typing import Any

Headers = Mapping[str, str] | None


@dataclass(frozen=True)
class Response:
    status: int
    # Its names match in any case.
    headers: Message
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode(self.headers.get_content_charset("utf-8"))

    def json(self) -> Any:
        return json.loads(self.body)


def request(method: str, url: str, body: bytes | str | None = None, *, headers: Headers = None) -> Response:
    """Follows redirects, and gives the answer whatever its status. Without an answer it raises an `OSError`."""
    data = body.encode() if isinstance(body, str) else body
    asked = urllib.request.Request(url, data, dict(headers or {}), method=method)
    if asked.type not in ("http", "https"):
        raise ValueError(f"a URL must start with http:// or https://, and {url!r} does not")
    if data is not None and not asked.has_header("Content-type"):
        # urllib would call it a form.
        asked.add_header("Content-type", "application/octet-stream")
    try:
        answer = urllib.request.urlopen(asked)
    except urllib.error.HTTPError as error:
        answer = error
    with answer:
        return Response(answer.status, answer.headers, answer.read())


def get(url: str, *, headers: Headers = None) -> Response:
    return request("GET", url, headers=headers)


def post(url: str, body: bytes | str, *, headers: Headers = None) -> Response:
    return request("POST", url, body, headers=headers)
