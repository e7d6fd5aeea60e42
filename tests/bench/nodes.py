"""A broker of tests/services on loopback, which answers requests on its input."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from engines import SERVICES


@dataclass(frozen=True)
class Node:
    launcher: subprocess.Popen[str]
    pid: int

    def ask(self, **request: str | int) -> object:
        assert self.launcher.stdin and self.launcher.stdout
        print(json.dumps(request), file=self.launcher.stdin, flush=True)
        if not (answer := self.launcher.stdout.readline()).startswith('{"done"'):
            sys.exit(f"the broker refused {request}: {answer}")
        return json.loads(answer)["done"]


@contextmanager
def running_node(service: str, scratch: Path, port: int, *arguments: str, **variables: str) -> Iterator[Node]:
    command: list[str | Path] = [SERVICES / service / "broker", scratch / "broker", str(port), *arguments]
    log, pipe = scratch / "broker.log", subprocess.PIPE
    # It ends when its input closes.
    with (
        log.open("w") as errors,
        subprocess.Popen(command, env=os.environ | variables, stdin=pipe, stdout=pipe, stderr=errors, text=True) as run,
    ):
        if not (run.stdout and (ready := run.stdout.readline()).startswith("ready ")):
            sys.exit(f"the broker did not start:\n{log.read_text()}")
        yield Node(run, int(ready.split()[1]))
