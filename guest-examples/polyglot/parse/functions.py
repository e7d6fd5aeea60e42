"""Reads the lines of a web server's log."""

import re
from dataclasses import dataclass

import weir

REQUEST = re.compile(r'"[A-Z]+ (?P<url>\S+) [^"]*" \d{3} (?P<size>\d+|-)')


@dataclass
class Request:
    url: str
    size: int


@weir.map
def parse(line: str) -> Request:
    found = REQUEST.search(line)
    if found is None:
        raise ValueError("this is not a line of an access log")
    return Request(found["url"], 0 if found["size"] == "-" else int(found["size"]))
