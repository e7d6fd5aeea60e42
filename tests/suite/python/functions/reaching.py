"""The functions that reach out."""

import socket
from dataclasses import dataclass
from pathlib import Path

import weir
import weir.http


def text_of(response: weir.http.Response) -> str:
    if response.status != 200:
        raise ValueError(f"status {response.status}")
    return response.text


@weir.map
def fetch(url: str) -> str:
    return text_of(weir.http.get(url))


@dataclass
class Letter:
    url: str
    body: str


@weir.map
def post(letter: Letter) -> str:
    return text_of(weir.http.post(letter.url, letter.body, headers={"x-suite": "yes"}))


@dataclass
class Address:
    host: str
    port: weir.Int32


@weir.map
class Ask:
    def open(self, config: Address) -> None:
        self.connection = socket.create_connection((config.host, config.port))
        self.answers = self.connection.makefile("rb")

    def __call__(self, question: str) -> str:
        self.connection.sendall(f"{question}\n".encode())
        answer = self.answers.readline()
        if not answer.endswith(b"\n"):
            raise weir.TemporaryError("the connection has closed")
        return answer[:-1].decode()

    def close(self) -> None:
        self.answers.close()
        self.connection.close()


@weir.map
def contents(path: str) -> str:
    return Path(path).read_bytes().decode()
