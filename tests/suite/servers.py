"""Small servers on loopback, for functions to reach."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import BaseRequestHandler, StreamRequestHandler, ThreadingTCPServer
from typing import Any
from urllib.parse import unquote

HOST = "127.0.0.1"
PAGES = {"/text": "grüß \U0001f30a\n", "/empty": "", "/large": "aé日" * 50_000}


class Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64
    connections = 0

    def verify_request(self, request: Any, client_address: Any) -> bool:
        self.connections += 1
        return True

    @property
    def port(self) -> int:
        return self.server_address[1]

    @property
    def address(self) -> str:
        return f"{HOST}:{self.port}"


@contextmanager
def serving(handler: type[BaseRequestHandler]) -> Iterator[Server]:
    with Server((HOST, 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Lines(StreamRequestHandler):
    """Answers each line with its number in the connection, and the line."""

    def handle(self) -> None:
        for number, line in enumerate(self.rfile):
            self.wfile.write(b"%d %s" % (number, line))


class Pages(BaseHTTPRequestHandler):
    """Has PAGES, `/chunked`, `/echo?QUERY` and `/redirect?LOCATION`, and answers a POST with what it was sent."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        if path == "/chunked":
            self.start(200, {"transfer-encoding": "chunked"})
            # A character spans the two chunks.
            self.wfile.write(b"2\r\na\xc3\r\n2\r\n\xa9b\r\n0\r\n\r\n")
        elif path == "/redirect":
            self.start(302, {"location": unquote(query), "content-length": "0"})
        elif path == "/echo":
            self.answer(200, query.encode())
        else:
            self.answer(200 if path in PAGES else 404, PAGES.get(path, "no such page").encode())

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        while self.headers["transfer-encoding"] == "chunked":
            size = int(self.rfile.readline(), 16)
            body += self.rfile.read(size + 2)[:size]
            if size == 0:
                break
        self.answer(200 if self.path == "/echo" else 404, f"{self.headers['x-suite']} ".encode() + body)

    def start(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def answer(self, status: int, body: bytes) -> None:
        self.start(status, {"content-type": "text/plain; charset=utf-8", "content-length": str(len(body))})
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass
